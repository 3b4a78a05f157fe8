//! A release's objects, as they should be in the cluster and as they are.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, stream};
use indexmap::IndexMap;
use serde_json::Value;

use crate::cluster::{ApiError, Cluster, Detail, Resource};
use crate::deploy::IN_FLIGHT;
use crate::deploy::place::{DesiredObject, Kinds};
use crate::error::Result;
use crate::helm::marks;
use crate::manifest::{Object, ObjectId};

/// Up to this many objects of a kind are fetched by name: a list makes the server read them all.
const FETCHED_BY_NAME: usize = 3;

#[derive(Clone, Default)]
pub struct Placed {
    pub objects: Vec<Arc<DesiredObject>>,
    /// Those of a kind that neither the cluster nor the release defines.
    pub unknown: Vec<Object>,
}

/// Finds each object's kind. Those that are not hooks get the marks of `release`.
pub async fn place(
    cluster: &Cluster,
    objects: Vec<Object>,
    release: Option<&ObjectId>,
    revision: u64,
) -> Result<Placed> {
    let mut kinds = Kinds::of(cluster, objects.iter()).await?;
    let unknown = objects.iter().filter(|object| kinds.find(object).is_none());
    let versions: HashSet<_> = unknown.map(|it| (&it.id.group, &it.version)).collect();
    if !versions.is_empty() {
        // Another release may have added them since the cluster was last asked.
        for (group, version) in versions {
            cluster.forget(group, version);
        }
        kinds = Kinds::of(cluster, objects.iter()).await?;
    }
    let (mut placed, mut unknown) = (IndexMap::new(), Vec::new());
    for mut object in objects {
        let Some(resource) = kinds.find(&object).cloned() else {
            unknown.push(object);
            continue;
        };
        if let Some(release) = release {
            marks::mark(&mut object.body, release);
        }
        // A hook with `generateName` gets a new name in each revision.
        let occurrence = release.map_or(revision as usize, |_| 0);
        let desired = DesiredObject::new(&object, resource, "", "", occurrence)?;
        placed.insert(desired.id().clone(), Arc::new(desired));
    }
    let objects = placed.into_values().collect();
    Ok(Placed { objects, unknown })
}

/// Those of the objects that exist. Lists narrowed by `labels` save requests for the ones that have
/// them. An object that the user may not read counts as absent: its write will tell what is wrong.
pub async fn find<'a>(
    cluster: &Cluster,
    objects: impl IntoIterator<Item = &'a Arc<DesiredObject>>,
    labels: &str,
    detail: Detail,
) -> Result<HashMap<ObjectId, Value>, ApiError> {
    let mut groups: HashMap<(&Resource, &str), Vec<&ObjectId>> = HashMap::new();
    for desired in objects {
        let key = (&*desired.resource, &*desired.id().namespace);
        groups.entry(key).or_default().push(desired.id());
    }
    let list = async |((resource, namespace), ids): (&(&Resource, &str), &Vec<&ObjectId>)| {
        let named = |item: Value| (item["metadata"]["name"].as_str().map(str::to_owned), item);
        match ids.len() > FETCHED_BY_NAME {
            true => Some(
                cluster
                    .list(resource, namespace, labels, detail, named)
                    .await,
            ),
            false => None,
        }
    };
    let find_group = async |group: (&(&Resource, &str), &Vec<&ObjectId>)| {
        let ((resource, namespace), ids) = group;
        let (mut listed, is_complete) = match list(group).await {
            Some(Ok(items)) => (HashMap::from_iter(items), labels.is_empty()),
            Some(Err(error)) if error.is_outage() => return Err(error),
            _ => (HashMap::<_, _>::new(), false),
        };
        let lookups = ids.iter().map(|id| {
            let item = listed.remove(&Some(id.name.clone()));
            async move {
                if item.is_some() || is_complete {
                    return (*id, Ok(item));
                }
                (
                    *id,
                    cluster.get(resource, namespace, &id.name, detail).await,
                )
            }
        });
        let mut found = Vec::new();
        let mut lookups = stream::iter(lookups).buffer_unordered(IN_FLIGHT);
        while let Some((id, lookup)) = lookups.next().await {
            match lookup {
                Err(error) if error.is_forbidden() => {}
                lookup => found.extend(lookup?.map(|object| (id.clone(), object))),
            }
        }
        Ok(found)
    };
    let mut found = HashMap::new();
    for group in join_all(groups.iter().map(find_group)).await {
        found.extend(group?);
    }
    Ok(found)
}

/// Enough of an object to find and delete it.
pub fn stub(id: &ObjectId, version: &str) -> Result<Object> {
    let api_version = match &*id.group {
        "" => version.to_owned(),
        group => format!("{group}/{version}"),
    };
    let body = serde_json::json!({"apiVersion": api_version, "kind": id.kind, "metadata": {"name": id.name}});
    let mut object = Object::new(body, &Default::default())?;
    object.set_namespace(&id.namespace);
    Ok(object)
}
