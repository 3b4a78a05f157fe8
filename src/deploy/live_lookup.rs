//! Looks up many objects in few requests.

use std::collections::HashMap;

use futures::{StreamExt, stream};

use super::live::Live;
use super::marks::PROJECT_LABEL;
use super::{IN_FLIGHT, ProjectId};
use crate::cluster::{ApiError, Cluster, Detail, Resource};
use crate::manifest::ObjectId;

/// Up to this many objects of a kind are fetched by name: a list makes the server read them all.
const FETCHED_BY_NAME: usize = 3;

/// What is known of each object: None if there is none.
pub type Findings<'a> = HashMap<&'a ObjectId, Result<Option<Live>, ApiError>>;

pub async fn look_up<'a>(
    cluster: &Cluster,
    project: &ProjectId,
    objects: impl Iterator<Item = (&'a ObjectId, &'a Resource)>,
) -> Findings<'a> {
    let mut groups: HashMap<(&Resource, &str), Vec<&ObjectId>> = HashMap::new();
    for (id, resource) in objects {
        groups
            .entry((resource, &id.namespace))
            .or_default()
            .push(id);
    }
    let groups = groups.into_iter().map(|((resource, namespace), ids)| {
        look_up_group(cluster, project, resource, namespace, ids)
    });
    stream::iter(groups)
        .buffer_unordered(IN_FLIGHT)
        .flat_map(stream::iter)
        .collect()
        .await
}

async fn look_up_group<'a>(
    cluster: &Cluster,
    project: &ProjectId,
    resource: &Resource,
    namespace: &str,
    ids: Vec<&'a ObjectId>,
) -> Findings<'a> {
    let mut owned = HashMap::new();
    if ids.len() > FETCHED_BY_NAME {
        let labels = format!("{PROJECT_LABEL}={project}");
        let named = |item| {
            (
                Live::of(&item, project),
                item["metadata"]["name"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
            )
        };
        match cluster
            .list(resource, namespace, &labels, Detail::Whole, named)
            .await
        {
            Ok(found) => owned.extend(found.into_iter().map(|(live, name)| (name, live))),
            Err(refusal) if refusal.is_outage() => {
                return ids
                    .into_iter()
                    .map(|id| (id, Err(refusal.clone())))
                    .collect();
            }
            // The user may be allowed to get what they may not list.
            Err(_) => {}
        }
    }
    let lookups = ids.into_iter().map(|id| {
        let listed = owned.remove(&id.name);
        async move {
            match listed {
                Some(live) => (id, Ok(Some(live))),
                None => (id, fetch(cluster, project, resource, id).await),
            }
        }
    });
    stream::iter(lookups)
        .buffer_unordered(IN_FLIGHT)
        .collect()
        .await
}

async fn fetch(
    cluster: &Cluster,
    project: &ProjectId,
    resource: &Resource,
    id: &ObjectId,
) -> Result<Option<Live>, ApiError> {
    let found = cluster
        .get(resource, &id.namespace, &id.name, Detail::Whole)
        .await?;
    Ok(found.map(|object| Live::of(&object, project)))
}
