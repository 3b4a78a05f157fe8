//! Keeps a Namespace or CRD whose deletion would take someone else's objects with it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::future::try_join_all;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::{Doomed, Removal};
use crate::cluster::{ApiError, Detail, Resource};
use crate::deploy::IN_FLIGHT;
use crate::deploy::live::Live;
use crate::deploy::marks::PROJECT_LABEL;
use crate::error::Result;
use crate::manifest::ObjectId;

/// What a controller made for a deleted object goes a moment after it.
const COLLECTOR_LOOKS: usize = 10;
const COLLECTOR_POLL: Duration = Duration::from_millis(200);

struct Content {
    id: ObjectId,
    live: Live,
    has_owner: bool,
}

impl Removal<'_> {
    /// Why each of those among `doomed` that must stay does.
    pub(super) async fn blocked_containers(
        &self,
        doomed: &[&Doomed<'_>],
        has_failures: bool,
    ) -> Result<HashMap<ObjectId, String>> {
        let of_kind = |is: fn(&ObjectId) -> bool| doomed.iter().filter(move |doomed| is(doomed.id));
        let (namespaces, crds) = (of_kind(ObjectId::is_namespace), of_kind(ObjectId::is_crd));
        if has_failures {
            return Ok(namespaces
                .chain(crds)
                .map(|doomed| {
                    (
                        doomed.id.clone(),
                        "other objects could not be deleted".into(),
                    )
                })
                .collect());
        }
        let mut blocked = HashMap::new();
        let mut going = HashSet::new();
        for namespace in namespaces {
            match self.namespace_blocker(&namespace.id.name).await? {
                Some(reason) => drop(blocked.insert(namespace.id.clone(), reason)),
                None => drop(going.insert(&*namespace.id.name)),
            }
        }
        let own: HashSet<_> = doomed.iter().map(|doomed| doomed.id).collect();
        let is_going = |content: &Content| {
            content.live.terminating
                || own.contains(&content.id)
                || going.contains(&*content.id.namespace)
        };
        let checks = crds.map(async |crd| {
            self.crd_blocker(crd, &is_going)
                .await
                .map(|reason| Some((crd.id.clone(), reason?)))
        });
        blocked.extend(try_join_all(checks).await?.into_iter().flatten());
        Ok(blocked)
    }

    /// Objects that no devloop project claims go with a namespace that this one created.
    async fn namespace_blocker(&self, namespace: &str) -> Result<Option<String>> {
        for (other, home) in &self.others {
            if *home == namespace || other.objects.keys().any(|id| id.namespace == namespace) {
                return Ok(Some(format!(
                    "the deployment `{}` uses it",
                    other.selection.flags()
                )));
            }
        }
        let resources = self.target.cluster.all_resources().await?;
        let kinds = resources
            .iter()
            .filter(|resource| resource.namespaced && resource.kind != "Event");
        let mut lists = stream::iter(kinds)
            .map(|resource| self.contents(resource, namespace, PROJECT_LABEL))
            .buffered(IN_FLIGHT);
        while let Some(list) = lists.next().await {
            let contents = match list {
                Err(refusal) if refusal.is_outage() => return Err(refusal.into()),
                // Not every kind can be listed.
                other => other.unwrap_or_default(),
            };
            for Content { id, live, .. } in
                contents.iter().filter(|content| !content.live.terminating)
            {
                if let Some(owner) = live
                    .owner
                    .as_ref()
                    .filter(|_| !live.belongs_to(&self.target.project))
                {
                    return Ok(Some(format!("it holds {id} of project {owner}")));
                }
                if live.keep && !matches!(&*id.kind, "Endpoints" | "EndpointSlice") {
                    return Ok(Some(format!("it holds {id}, which is kept")));
                }
            }
        }
        Ok(None)
    }

    async fn crd_blocker(
        &self,
        crd: &Doomed<'_>,
        is_going: &impl Fn(&Content) -> bool,
    ) -> Result<Option<String>> {
        match self.foreign_resource(crd, is_going).await {
            Ok(found) => Ok(found.map(|id| format!("{id:#} would go with it"))),
            Err(refusal) if refusal.is_outage() => Err(refusal.into()),
            Err(refusal) => Ok(Some(format!(
                "cannot tell who else uses it: {}",
                refusal.message
            ))),
        }
    }

    async fn foreign_resource(
        &self,
        crd: &Doomed<'_>,
        is_going: &impl Fn(&Content) -> bool,
    ) -> Result<Option<ObjectId>, ApiError> {
        let Some((resource, _)) = &crd.object else {
            return Ok(None);
        };
        let definition = self
            .target
            .cluster
            .get(resource, "", &crd.id.name, Detail::Whole)
            .await?;
        let Some(defined) = definition.as_ref().and_then(stored_kind) else {
            return Ok(None);
        };
        let mut looks = 0;
        loop {
            let mut foreign = self.contents(&defined, "", "").await?;
            foreign.retain(|content| !is_going(content));
            looks += 1;
            if foreign.is_empty()
                || looks == COLLECTOR_LOOKS
                || foreign.iter().any(|content| !content.has_owner)
            {
                return Ok(foreign
                    .into_iter()
                    .min_by_key(|content| content.has_owner)
                    .map(|content| content.id));
            }
            tokio::time::sleep(COLLECTOR_POLL).await;
        }
    }

    async fn contents(
        &self,
        resource: &Resource,
        namespace: &str,
        labels: &str,
    ) -> Result<Vec<Content>, ApiError> {
        let content = |item: Value| {
            let text = |field: &str| item["metadata"][field].as_str().unwrap_or_default();
            Content {
                id: ObjectId::new(
                    &resource.group,
                    &resource.kind,
                    text("namespace"),
                    text("name"),
                ),
                live: Live::of(&item, &self.target.project),
                has_owner: item["metadata"]["ownerReferences"].is_array(),
            }
        };
        self.target
            .cluster
            .list(resource, namespace, labels, Detail::Metadata, content)
            .await
    }
}

/// The stored version if it is served, since that needs no conversion webhook.
fn stored_kind(crd: &Value) -> Option<Resource> {
    let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
    let served = spec["versions"]
        .as_array()?
        .iter()
        .filter(|version| version["served"] == true);
    let version = served.max_by_key(|version| version["storage"] == true)?;
    let namespaced = spec["scope"] != "Cluster";
    Some(Resource::new(
        spec["group"].as_str()?,
        version["name"].as_str()?,
        names["kind"].as_str()?,
        names["plural"].as_str()?,
        namespaced,
    ))
}
