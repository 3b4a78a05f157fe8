//! Looks at a deployment, and changes nothing.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::inventory::{self, Inventory};
use super::live_lookup::look_up_as;
use super::marks::PROJECT_LABEL;
use super::parts::likely_inventory_namespaces;
use super::release::Installed;
use super::{DeployTarget, Deployer, Results, Settings};
use crate::cluster::{Detail, Resource};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::event::{Event, Outcome, Reporter};
use crate::location::Location;
use crate::manifest::{Object, ObjectId};
use crate::observe::Deployment;
use crate::plan::ownership::Selection;

/// What the end of `dev` would do with one object or release.
#[derive(Serialize)]
pub struct ExitOutcome {
    object: String,
    deleted: bool,
    reason: Option<String>,
}

impl ExitOutcome {
    pub fn new(id: &ObjectId, deleted: bool, reason: Option<String>) -> Self {
        Self {
            object: id.to_string(),
            deleted,
            reason,
        }
    }

    pub fn keeps(&self, id: &ObjectId) -> bool {
        !self.deleted && self.object == id.to_string()
    }
}

impl Deployer {
    /// Each declared object, after the release that it is in.
    pub fn objects_by_release(&self) -> impl Iterator<Item = (Option<&ObjectId>, &Arc<Object>)> {
        let releases = self.release_objects.iter();
        let of_releases = releases.flat_map(|(id, all)| all.iter().map(move |it| (Some(id), it)));
        let plain = self.objects.iter().map(|object| (None, object));
        plain.chain(of_releases)
    }

    /// The declared objects that are in no release, and the releases.
    pub fn declared_ids(&self) -> Vec<ObjectId> {
        let plain = self.objects.iter().map(|object| &object.id);
        plain.chain(self.release_objects.keys()).cloned().collect()
    }

    pub fn has_failed_hooks(&self) -> bool {
        self.hooks.has_failed()
    }

    /// A dry run of [`Self::clean_up`]. It works on a copy, so deploys go on meanwhile.
    pub fn preview_exit(&self) -> impl Future<Output = Result<Vec<ExitOutcome>>> + use<> {
        let mut target = self.target.clone();
        target.reporter = Reporter::default();
        let (_, events) = target.reporter.subscribe();
        let mut results = Results::new(&target.reporter);
        let mut copy = Self::new(target);
        copy.scope.clone_from(&self.scope);
        copy.ever_declared.clone_from(&self.ever_declared);
        (copy.inventory_namespaces).clone_from(&self.inventory_namespaces);
        let declared = self.declared_ids();
        async move {
            copy.clean_up(true, &mut results).await?;
            let (mut outcomes, mut warning) = (Vec::new(), None);
            for event in events.take() {
                match event {
                    Event::Object {
                        id,
                        outcome,
                        reason,
                    } => {
                        let deleted = outcome == Outcome::Deleted;
                        outcomes.push(ExitOutcome::new(&id, deleted, reason.filter(|_| !deleted)));
                    }
                    Event::Warning(error) => warning = Some(error.message().to_owned()),
                    _ => {}
                }
            }
            // What another devloop has taken over gets a warning, and no line.
            let unlisted = declared.iter().filter(|id| results.outcome(id).is_none());
            let kept = unlisted.filter(|_| warning.is_some());
            outcomes.extend(kept.map(|id| ExitOutcome::new(id, false, warning.clone())));
            Ok(outcomes)
        }
    }
}

/// What the cluster has of the deployment that the flags choose. It needs no manifests.
pub async fn recorded(target: &DeployTarget, project: &Project) -> Result<Deployment> {
    let settings = Settings::of(project, &target.options)?;
    let scope = inventory::scope(Some(project), &settings, &target.options);
    let namespaces = likely_inventory_namespaces(target, &settings, None);
    let inventory = Inventory::read(target, &scope, namespaces).await?;
    inventory.find_deployment(None).await?;
    let records = inventory.records();
    let listed = Selection::for_delete(&scope, &records, None).everything(&records);

    let mut deployment = Deployment::default();
    let mut wanted = IndexMap::new();
    for (id, candidate) in listed {
        match id.is_release() {
            true => deployment.releases.push(id),
            false => drop(wanted.insert(id, (None, candidate.version))),
        }
    }
    let mut installed = Installed::read_all(target, &deployment.releases).await;
    for release in &deployment.releases {
        let Some(found) = installed.remove(release).transpose()?.flatten() else {
            deployment.missing.push(release.clone());
            continue;
        };
        let objects = found.objects.into_iter();
        wanted.extend(objects.map(|it| (it.id, (Some(release.clone()), it.version))));
    }
    let mut bodies = read_bodies(target, &wanted).await?;
    for (id, (release, version)) in wanted {
        let body = bodies.swap_remove(&id);
        deployment
            .missing
            .extend(body.is_none().then(|| id.clone()));
        let object = Object {
            id,
            version,
            body: body.unwrap_or_default(),
            at: Location::default(),
            entry: 0,
            list: None,
        };
        deployment.objects.push((release, Arc::new(object)));
    }
    Ok(deployment)
}

/// Of those that exist. The data of ConfigMaps and Secrets is not read.
async fn read_bodies<T>(
    target: &DeployTarget,
    wanted: &IndexMap<ObjectId, (T, String)>,
) -> Result<IndexMap<ObjectId, Value>> {
    let mut placed = Vec::new();
    for (id, (_, version)) in wanted {
        let resource = target.cluster.resource(&id.group, version, &id.kind);
        placed.extend(resource.await?.map(|resource| (id, resource)));
    }
    let labels = format!("{PROJECT_LABEL}={}", target.project);
    let is_data = |id: &ObjectId| id.is("", "ConfigMap") || id.is("", "Secret") || id.is_crd();
    let mut bodies = IndexMap::new();
    for detail in [Detail::Metadata, Detail::Whole] {
        let chosen = placed.iter();
        let chosen = chosen.filter(|(id, _)| is_data(id) == (detail == Detail::Metadata));
        let objects = chosen.map(|(id, resource)| (*id, &**resource));
        let copy = |_: &Resource, object: &Value| object.clone();
        for (id, found) in look_up_as(&target.cluster, objects, &labels, detail, copy).await {
            let found = match found {
                Err(error) if error.is_forbidden() => Some(Value::Null),
                found => found.map_err(|error| Error::from(error).about(id))?,
            };
            bodies.extend(found.map(|body| (id.clone(), body)));
        }
    }
    Ok(bodies)
}
