//! Asks the API server, by access reviews, whether the user may do what a deploy does.

mod permissions;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use indexmap::{IndexMap, IndexSet};
pub use permissions::{Denial, Purpose};
use permissions::{Needs, Permission, merged};
use serde_json::json;

use super::apply::unknown_kind;
use super::parts::likely_inventory_namespaces;
use super::place::{DesiredObject, Kinds};
use super::{DeployTarget, IN_FLIGHT, Settings, inventory};
use crate::cluster::{Detail, Request, Resource};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::manifest::Object;
use crate::render::Rendered;

const INVENTORY_VERBS: [&str; 3] = ["list", "create", "update"];
const WORKLOADS: [&str; 7] = [
    "Pod",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "Job",
    "CronJob",
];

#[derive(Default)]
pub struct AccessReport {
    /// Those in which something is needed.
    pub namespaces: BTreeSet<String>,
    /// Those of them that neither exist nor are created by the project.
    pub missing_namespaces: Vec<String>,
    pub unknown_kinds: Vec<Error>,
    pub denials: Vec<Denial>,
}

/// What is known of the project. With nothing, devloop's own needs in one namespace are reviewed.
#[derive(Default)]
pub struct Declared<'a> {
    pub project: Option<&'a Project>,
    pub rendered: Option<&'a Rendered>,
    /// The objects of Helm releases, each with the namespace that its release names.
    pub in_releases: &'a [(Arc<Object>, Option<String>)],
}

/// Objects by their kind and the namespace that they go to.
type Groups<'a> = IndexMap<(Arc<Resource>, String), Vec<&'a Object>>;

impl DeployTarget {
    /// Reads and reviews, and writes nothing.
    pub async fn review_access(&self, declared: &Declared<'_>) -> Result<AccessReport> {
        let settings = declared.project.map(|it| Settings::of(it, &self.options));
        let settings = settings.transpose()?.unwrap_or_default();
        let scope = inventory::scope(None, &settings, &self.options);
        let main_namespace = scope.main_namespace();
        let mut report = AccessReport::default();
        let groups = self
            .group(declared, &settings, &mut report.unknown_kinds)
            .await?;
        let mut needs = self.needs(declared, &groups, main_namespace);

        // The inventory goes to another namespace if it must, so its own need not exist.
        let used = needs.0.iter().map(|(_, it)| it.namespace.clone());
        report.namespaces = used.filter(|name| !name.is_empty()).collect();
        needs.add(
            Purpose::Inventory,
            &INVENTORY_VERBS,
            ("", "configmaps"),
            main_namespace,
        );
        needs.add(
            Purpose::Cleanup,
            &["delete"],
            ("", "configmaps"),
            main_namespace,
        );
        let (denied, missing) = tokio::join!(
            self.denied(&needs),
            self.missing_namespaces(&report.namespaces, declared, &groups)
        );
        report.missing_namespaces = missing;
        report.namespaces.insert(main_namespace.to_owned());

        let fallbacks = likely_inventory_namespaces(self, &settings, declared.rendered);
        let confirmed = denied?.into_iter().map(async |(purpose, permission)| {
            let matters = match purpose {
                Purpose::Apply | Purpose::Cleanup => {
                    self.an_object_needs(&permission, &groups).await?
                }
                Purpose::Inventory => !self.can_keep_inventory(&fallbacks).await?,
                _ => true,
            };
            Ok::<_, Error>(matters.then_some((purpose, permission)))
        });
        let confirmed: Vec<_> = stream::iter(confirmed)
            .buffered(IN_FLIGHT)
            .try_collect()
            .await?;
        report.denials = merged(confirmed.into_iter().flatten());
        Ok(report)
    }

    /// The name that roles are bound to. Servers before 1.28 do not tell.
    pub async fn user_name(&self) -> Option<String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let reply = self
            .cluster
            .send(&Request::post(path.into(), &review))
            .await
            .ok()?;
        Some(
            reply.body["status"]["userInfo"]["username"]
                .as_str()?
                .to_owned(),
        )
    }

    async fn group<'a>(
        &self,
        declared: &Declared<'a>,
        settings: &[Settings],
        unknown_kinds: &mut Vec<Error>,
    ) -> Result<Groups<'a>> {
        let mut objects = Vec::new();
        let modules = declared.rendered.into_iter().flat_map(|it| &it.modules);
        for (module, settings) in modules.zip(settings) {
            objects.extend(
                module
                    .objects
                    .iter()
                    .map(|it| (&**it, settings.namespace())),
            );
        }
        for (object, namespace) in declared.in_releases {
            objects.push((
                &**object,
                namespace.as_deref().unwrap_or(&self.options.namespace),
            ));
        }
        let kinds = Kinds::of(&self.cluster, objects.iter().map(|(object, _)| *object)).await?;
        let (mut groups, mut unknown) = (Groups::new(), HashSet::new());
        for (object, default) in objects {
            let Some(resource) = kinds.find(object) else {
                if unknown.insert((&object.id.group, &object.version, &object.id.kind)) {
                    unknown_kinds.push(unknown_kind(&self.cluster, object).await);
                }
                continue;
            };
            let namespace = match &*object.id.namespace {
                _ if !resource.namespaced => "",
                "" => default,
                own => own,
            };
            let group = groups.entry((resource.clone(), namespace.to_owned()));
            group.or_default().push(object);
        }
        Ok(groups)
    }

    fn needs(&self, declared: &Declared, groups: &Groups, main_namespace: &str) -> Needs {
        let uses_exec = declared.project.is_none_or(|project| {
            let mut configs = project.modules.iter().map(|module| &module.config);
            configs.any(|it| !it.build.artifacts.is_empty() || crate::plan::has_hooks(&it.deploy))
        });
        let mut needs = Needs::default();
        for (kind, namespace) in groups.keys() {
            let resource = (&*kind.group, &*kind.plural);
            needs.add(
                Purpose::Apply,
                &["get", "create", "patch"],
                resource,
                namespace,
            );
            needs.add(Purpose::Cleanup, &["delete"], resource, namespace);
            if WORKLOADS.contains(&&*kind.kind) && ["", "apps", "batch"].contains(&&*kind.group) {
                needs.add(Purpose::Rollouts, &["list", "watch"], resource, namespace);
                needs.add_for_pods(namespace, uses_exec);
            }
        }
        if declared.rendered.is_none() {
            needs.add_for_pods(main_namespace, uses_exec);
        }
        for release in releases(declared).filter(|_| crate::helm::foreign_storage().is_none()) {
            let namespace = release.id(&self.options.namespace).namespace;
            needs.add(
                Purpose::Releases,
                &["get", "list", "create", "patch"],
                ("", "secrets"),
                &namespace,
            );
            needs.add(Purpose::Cleanup, &["delete"], ("", "secrets"), &namespace);
        }
        needs
    }

    async fn denied(&self, needs: &Needs) -> Result<Vec<(Purpose, Permission)>> {
        let distinct = IndexSet::<_>::from_iter(needs.0.iter().map(|(_, permission)| permission));
        let reviews = distinct.iter().map(|permission| self.may(permission, ""));
        let answers: Vec<_> = stream::iter(reviews)
            .buffered(IN_FLIGHT)
            .try_collect()
            .await?;
        let is_denied = |it: &Permission| distinct.get_index_of(&it).is_some_and(|at| !answers[at]);
        Ok(needs
            .0
            .iter()
            .filter(|(_, it)| is_denied(it))
            .cloned()
            .collect())
    }

    /// With no `name`, for every object of the kind.
    async fn may(&self, permission: &Permission, name: &str) -> Result<bool> {
        let Permission {
            namespace,
            group,
            resource,
            verb,
        } = permission;
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        // The server counts a Namespace as being in itself.
        let namespace = if resource == "namespaces" && group.is_empty() {
            name
        } else {
            namespace
        };
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {
                "namespace": namespace, "verb": verb, "group": group,
                "resource": resource, "subresource": subresource, "name": name,
            }},
        });
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let reply = self
            .cluster
            .send(&Request::post(path.into(), &review))
            .await?;
        Ok(reply.body["status"]["allowed"] == true)
    }

    /// A role may name single objects, and a deploy leaves alone what is as declared already.
    async fn an_object_needs(&self, permission: &Permission, groups: &Groups<'_>) -> Result<bool> {
        let found = groups.iter().find(|((kind, namespace), _)| {
            (namespace, &kind.group, &kind.plural)
                == (
                    &permission.namespace,
                    &permission.group,
                    &permission.resource,
                )
        });
        let Some(((kind, namespace), objects)) = found else {
            return Ok(true);
        };
        for object in objects {
            let project = self.project.as_str();
            let desired = DesiredObject::new(object, kind.clone(), namespace, project, 0)?;
            let is_used = match permission.verb {
                "create" => !matches!(self.fetch(&desired).await, Ok(Some(_))),
                "patch" => self.fetch_if_as_declared(&desired).await.is_none(),
                "delete" => {
                    !matches!(self.fetch(&desired).await, Ok(Some(live)) if live.owner.as_deref() != Some(project))
                }
                _ => true,
            };
            if is_used && !self.may(permission, &desired.id().name).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn can_keep_inventory(&self, namespaces: &[String]) -> Result<bool> {
        let mut needs = Needs::default();
        for namespace in namespaces {
            needs.add(
                Purpose::Inventory,
                &INVENTORY_VERBS,
                ("", "configmaps"),
                namespace,
            );
        }
        let denied = self.denied(&needs).await?;
        Ok(namespaces
            .iter()
            .any(|name| denied.iter().all(|(_, it)| it.namespace != *name)))
    }

    async fn missing_namespaces(
        &self,
        used: &BTreeSet<String>,
        declared: &Declared<'_>,
        groups: &Groups<'_>,
    ) -> Vec<String> {
        let objects = groups.values().flatten().filter(|it| it.id.is_namespace());
        let by_releases = releases(declared).filter(|release| release.creates_namespace());
        let created: HashSet<_> = (objects.map(|it| it.id.name.clone()))
            .chain(by_releases.map(|release| release.id(&self.options.namespace).namespace))
            .collect();
        let kind = Resource::new("", "v1", "Namespace", "namespaces", false);
        let lookups = used
            .iter()
            .filter(|name| !created.contains(*name))
            .map(async |name| {
                let found = self.cluster.get(&kind, "", name, Detail::Metadata).await;
                matches!(found, Ok(None)).then(|| name.clone())
            });
        let missing: Vec<_> = stream::iter(lookups).buffered(IN_FLIGHT).collect().await;
        missing.into_iter().flatten().collect()
    }
}

fn releases<'a>(
    declared: &Declared<'a>,
) -> impl Iterator<Item = &'a crate::helm::Release> + use<'a> {
    let modules = declared.rendered.into_iter().flat_map(|it| &it.modules);
    modules.flat_map(|module| &module.releases)
}
