//! Looks up many objects in few requests.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::live::Live;
use super::marks::PROJECT_LABEL;
use super::{IN_FLIGHT, ProjectId};
use crate::cluster::{ApiError, Cluster, Detail, Resource};
use crate::manifest::ObjectId;

/// Up to this many objects of a kind are fetched by name: a list makes the server read them all.
const FETCHED_BY_NAME: usize = 3;

/// What is known of each object: None if there is none.
pub type Findings<'a, T = Live> = HashMap<&'a ObjectId, Result<Option<T>, ApiError>>;

pub async fn look_up<'a>(
    cluster: &Cluster,
    project: &ProjectId,
    objects: impl Iterator<Item = (&'a ObjectId, &'a Resource)>,
) -> Findings<'a> {
    let labels = format!("{PROJECT_LABEL}={project}");
    let read = |_: &Resource, object: &Value| Live::of(object, project);
    look_up_as(cluster, objects, &labels, Detail::Whole, read).await
}

/// What `read` makes of each object. Those that lack `labels` cost a request each.
pub async fn look_up_as<'a, T>(
    cluster: &Cluster,
    objects: impl Iterator<Item = (&'a ObjectId, &'a Resource)>,
    labels: &str,
    detail: Detail,
    read: impl Fn(&Resource, &Value) -> T,
) -> Findings<'a, T> {
    let mut groups: HashMap<(&Resource, &str), Vec<&ObjectId>> = HashMap::new();
    for (id, resource) in objects {
        groups
            .entry((resource, &id.namespace))
            .or_default()
            .push(id);
    }
    let groups = groups
        .into_iter()
        .map(|((resource, _), ids)| look_up_group(cluster, resource, ids, labels, detail, &read));
    stream::iter(groups)
        .buffer_unordered(IN_FLIGHT)
        .flat_map(stream::iter)
        .collect()
        .await
}

/// `ids` are of one kind and namespace.
async fn look_up_group<'a, T>(
    cluster: &Cluster,
    resource: &Resource,
    ids: Vec<&'a ObjectId>,
    labels: &str,
    detail: Detail,
    read: &impl Fn(&Resource, &Value) -> T,
) -> Findings<'a, T> {
    let (mut labelled, mut lists_all) = (HashMap::new(), false);
    if ids.len() > FETCHED_BY_NAME {
        let named = |item: Value| {
            let name = item["metadata"]["name"].as_str().unwrap_or_default();
            (name.to_owned(), read(resource, &item))
        };
        match cluster
            .list(resource, &ids[0].namespace, labels, detail, named)
            .await
        {
            Ok(found) => (labelled, lists_all) = (HashMap::from_iter(found), labels.is_empty()),
            Err(api_error) if api_error.is_outage() => {
                return ids
                    .into_iter()
                    .map(|id| (id, Err(api_error.clone())))
                    .collect();
            }
            // The user may be allowed to get what they may not list.
            Err(_) => {}
        }
    }
    let lookups = ids.into_iter().map(|id| {
        let listed = labelled.remove(&id.name);
        async move {
            if listed.is_some() || lists_all {
                return (id, Ok(listed));
            }
            let found = cluster.get(resource, &id.namespace, &id.name, detail).await;
            (
                id,
                found.map(|found| found.map(|object| read(resource, &object))),
            )
        }
    });
    stream::iter(lookups)
        .buffer_unordered(IN_FLIGHT)
        .collect()
        .await
}
