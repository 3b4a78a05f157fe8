//! Finds the ConfigMaps and Secrets that Flux's `substituteFrom` names: in the project, else in
//! the cluster.

use std::sync::Arc;

use serde_json::Value;

use crate::cluster::{Cluster, Detail, Resource, Target};
use crate::error::Result;
use crate::manifest::{Object, ObjectId};

pub struct Variables {
    declared: Vec<Arc<Object>>,
    target: Option<Target>,
    lookups: VariableLookups,
}

/// Each ConfigMap or Secret that a Flux entry asked for, and the declared object that it got.
#[derive(Default)]
pub struct VariableLookups(Vec<(ObjectId, Option<Arc<Object>>)>);

pub fn can_hold_variables(object: &Object) -> bool {
    object.id.is("", "ConfigMap") || object.id.is("", "Secret")
}

impl Variables {
    pub fn new(declared: Vec<Arc<Object>>, target: Option<Target>) -> Self {
        Self {
            declared,
            target,
            lookups: VariableLookups::default(),
        }
    }

    /// Blocks while it asks the cluster.
    pub fn find(&mut self, id: &ObjectId) -> Result<Option<Value>> {
        let declared = find_declared(&self.declared, id);
        self.lookups.0.push((id.clone(), declared.cloned()));
        match (declared, &self.target) {
            (Some(object), _) => Ok(Some(object.body.clone())),
            (None, None) => Ok(None),
            (None, Some(target)) => {
                let found = tokio::runtime::Handle::current().block_on(fetch(target, id));
                found.map_err(|error| {
                    let error = error.about(format!("cannot read {id:#} for `substituteFrom`"));
                    error.note("declare it in the project, or pass --offline to render without the cluster")
                })
            }
        }
    }

    pub fn lookups(self) -> VariableLookups {
        self.lookups
    }
}

impl VariableLookups {
    pub fn still_holds(&self, declared: &[Arc<Object>]) -> bool {
        self.0.iter().all(|(id, before)| {
            find_declared(declared, id).map(Arc::as_ptr) == before.as_ref().map(Arc::as_ptr)
        })
    }
}

/// An object that names no namespace could be deployed to any.
fn find_declared<'a>(declared: &'a [Arc<Object>], id: &ObjectId) -> Option<&'a Arc<Object>> {
    let same_name = |object: &&Arc<Object>| {
        object.id.kind == id.kind
            && object.id.name == id.name
            && (id.namespace.is_empty() || object.id.namespace.is_empty())
    };
    let exact = declared.iter().find(|object| object.id == *id);
    exact.or_else(|| declared.iter().find(same_name))
}

async fn fetch(target: &Target, id: &ObjectId) -> Result<Option<Value>> {
    let plural = format!("{}s", id.kind.to_lowercase());
    let resource = Resource::new("", "v1", &id.kind, &plural, true);
    let namespace = if id.namespace.is_empty() {
        &target.namespace
    } else {
        &id.namespace
    };
    let cluster = Cluster::connect(target).await?;
    Ok(cluster
        .get(&resource, namespace, &id.name, Detail::Whole)
        .await?)
}
