//! A release's objects, as they should be in the cluster and as they are.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use crate::cluster::{ApiError, Cluster, Detail, Resource};
use crate::deploy::live_lookup::look_up_as;
use crate::deploy::place::{DesiredObject, Kinds};
use crate::error::Result;
use crate::helm::marks;
use crate::manifest::{Object, ObjectId};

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
    let wanted: Vec<_> = objects
        .into_iter()
        .map(|it| (it.id(), &*it.resource))
        .collect();
    let whole = |_: &Resource, object: &Value| object.clone();
    let mut found = HashMap::new();
    for (id, lookup) in look_up_as(cluster, wanted.into_iter(), labels, detail, whole).await {
        match lookup {
            Err(error) if error.is_forbidden() => {}
            lookup => found.extend(lookup?.map(|object| (id.clone(), object))),
        }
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
