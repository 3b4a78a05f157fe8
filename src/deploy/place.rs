//! Turns declared objects into desired ones: each with its path, namespace and final content.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::digest::digest;
use super::normalise::{normalise, pick_name};
use crate::cluster::{Cluster, Resource};
use crate::error::Result;
use crate::manifest::{Object, ObjectId};

/// An object as it should be in the cluster.
pub struct DesiredObject {
    pub object: Arc<Object>,
    pub resource: Arc<Resource>,
    pub digest: String,
}

impl DesiredObject {
    /// `occurrence` tells equal objects with `generateName` apart.
    pub fn new(
        declared: &Object,
        resource: Arc<Resource>,
        namespace: &str,
        project: &str,
        occurrence: usize,
    ) -> Result<Self> {
        let mut object = declared.clone();
        normalise(&mut object)?;
        if !resource.namespaced {
            object.set_namespace("");
        } else if object.id.namespace.is_empty() {
            object.set_namespace(namespace);
        }
        if object.has_generated_name() {
            pick_name(&mut object, project, occurrence);
        }
        for part in [&object.id.name, &object.id.namespace] {
            if matches!(part.as_str(), "." | "..") || part.contains(['/', '%']) {
                return Err(object
                    .error(format!("`{part}` cannot be a name"))
                    .hint("a name may not be . or .., nor have / or % in it"));
            }
        }
        Ok(Self {
            digest: digest(&object.body),
            object: Arc::new(object),
            resource,
        })
    }

    pub fn id(&self) -> &ObjectId {
        &self.object.id
    }

    pub fn path(&self) -> String {
        self.resource
            .object_path(&self.id().namespace, &self.id().name)
    }
}

/// The kinds that the cluster serves or that the project's own CRDs are about to add.
pub struct Kinds(HashMap<String, Vec<Arc<Resource>>>);

impl Kinds {
    pub async fn of<'a>(
        cluster: &Cluster,
        objects: impl Iterator<Item = &'a Object> + Clone,
    ) -> Result<Self> {
        let mut kinds = Self(HashMap::new());
        kinds.extend(
            objects
                .clone()
                .filter(|object| object.id.is_crd())
                .flat_map(defined_by)
                .map(Arc::new),
        );
        let undefined = objects.filter(|object| kinds.find(object).is_none());
        let versions: HashSet<_> = undefined
            .map(|object| (&object.id.group, &object.version))
            .collect();
        for served in join_all(
            versions
                .into_iter()
                .map(|(group, version)| cluster.served(group, version)),
        )
        .await
        {
            match served {
                Ok(served) => kinds.extend(served.iter().cloned()),
                // An aggregated API that is down may be one that this project brings up.
                Err(api_error) if api_error.code == 503 => {}
                Err(api_error) => return Err(api_error.into()),
            }
        }
        Ok(kinds)
    }

    pub fn find(&self, object: &Object) -> Option<&Arc<Resource>> {
        let mut same_name = self.0.get(&object.id.kind)?.iter();
        same_name.find(|resource| {
            resource.group == object.id.group && resource.version == object.version
        })
    }

    fn extend(&mut self, resources: impl Iterator<Item = Arc<Resource>>) {
        for resource in resources {
            self.0
                .entry(resource.kind.clone())
                .or_default()
                .push(resource);
        }
    }
}

/// The kind that a CRD adds, in each version that it serves.
pub fn defined_by(crd: &Object) -> Vec<Resource> {
    let spec = &crd.body["spec"];
    let versions = spec["versions"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|version| version["served"] != false);
    let resource = |version: &serde_json::Value| {
        let names = &spec["names"];
        let namespaced = spec["scope"] != "Cluster";
        Some(Resource::new(
            spec["group"].as_str()?,
            version["name"].as_str()?,
            names["kind"].as_str()?,
            names["plural"].as_str()?,
            namespaced,
        ))
    };
    versions.filter_map(resource).collect()
}

/// The id of the CRD that would define this kind.
pub fn definition_of(resource: &Resource) -> ObjectId {
    let name = format!("{}.{}", resource.plural, resource.group);
    ObjectId::new(
        "apiextensions.k8s.io",
        "CustomResourceDefinition",
        "",
        &name,
    )
}

/// Remembers the last pass's work, so that a pass in `dev` costs only what changed.
#[derive(Default)]
pub struct Resolver {
    previous: HashMap<usize, Placed>,
    current: HashMap<usize, Placed>,
    generated: HashMap<String, usize>,
}

struct Placed {
    /// Held so that no other object can get the address that is the key.
    _declared: Arc<Object>,
    namespace: String,
    desired: Arc<DesiredObject>,
}

impl Resolver {
    pub fn start_pass(&mut self) {
        self.previous = std::mem::take(&mut self.current);
        self.current.reserve(self.previous.len());
        self.generated.clear();
    }

    /// In place of [`Self::start_pass`], for a pass that places only some of the objects.
    pub fn start_edit(&mut self, outdated: &[Arc<Object>]) {
        for object in outdated {
            self.current.remove(&Arc::as_ptr(object).addr());
        }
        self.previous.clear();
        self.generated.clear();
    }

    pub fn place(
        &mut self,
        declared: &Arc<Object>,
        resource: &Arc<Resource>,
        namespace: &str,
        project: &str,
    ) -> Result<Arc<DesiredObject>> {
        let key = Arc::as_ptr(declared).addr();
        let known = (self.previous.remove(&key))
            .or_else(|| self.current.remove(&key))
            .filter(|placed| placed.namespace == namespace && placed.desired.resource == *resource);
        let placed = match known {
            Some(placed) => placed,
            None if declared.has_generated_name() => {
                let occurrence = self.generated.entry(digest(&declared.body)).or_default();
                *occurrence += 1;
                return Ok(Arc::new(DesiredObject::new(
                    declared,
                    resource.clone(),
                    namespace,
                    project,
                    *occurrence,
                )?));
            }
            None => Placed {
                _declared: declared.clone(),
                namespace: namespace.into(),
                desired: Arc::new(DesiredObject::new(
                    declared,
                    resource.clone(),
                    namespace,
                    project,
                    0,
                )?),
            },
        };
        Ok(self
            .current
            .entry(key)
            .insert_entry(placed)
            .get()
            .desired
            .clone())
    }
}
