//! The watches that cover the tracked objects.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Changed, Item, Reflector, Request, Resource};
use crate::deploy::live::Live;
use crate::deploy::marks::PROJECT_LABEL;
use crate::deploy::place::DesiredObject;
use crate::deploy::{DeployTarget, ProjectId};

/// A watch takes a connection, so a kind in more namespaces than this gets one for them all.
const FEW_NAMESPACES: usize = 3;

/// By kind, and then by namespace, which is empty for a watch of the whole cluster.
#[derive(Default)]
pub struct Watches(HashMap<Arc<Resource>, HashMap<String, Watch>>);

/// None once the server has refused it.
type Watch = Option<Reflector<Listed>>;

pub enum Observed {
    /// Its watch has not listed yet, or may be out of date.
    Unknown,
    /// It is deleted, or has lost the project's label.
    Unlisted,
    Listed(Arc<Listed>),
}

/// All that a watch keeps of an object.
#[derive(Deserialize)]
#[serde(from = "Value")]
pub struct Listed {
    key: String,
    resource_version: String,
    pub own_hash: String,
    pub content_hash: String,
}

impl From<Value> for Listed {
    fn from(object: Value) -> Self {
        let metadata = &object["metadata"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        // The watch selects by this label, so it names the project.
        let project = ProjectId::chosen(&text(&metadata["labels"][PROJECT_LABEL]));
        let live = project.map(|project| Live::of(&object, &project));
        Self {
            key: key(&text(&metadata["namespace"]), &text(&metadata["name"])),
            resource_version: text(&metadata["resourceVersion"]),
            own_hash: live.as_ref().map(super::own_hash).unwrap_or_default(),
            content_hash: live.as_ref().map(super::content_hash).unwrap_or_default(),
        }
    }
}

impl Item for Listed {
    fn name(&self) -> &str {
        &self.key
    }

    fn resource_version(&self) -> &str {
        &self.resource_version
    }
}

impl Listed {
    /// False for the versions of an aggregated API that are not numbers.
    pub fn is_older_than(&self, version: &str) -> bool {
        let number = |text: &str| text.parse::<u128>().ok();
        let both = number(&self.resource_version).zip(number(version));
        both.is_some_and(|(own, other)| own < other)
    }
}

fn key(namespace: &str, name: &str) -> String {
    format!("{namespace}/{name}")
}

impl Watches {
    /// Starts the watches that these objects need, and ends all others.
    pub fn cover<'a>(
        &mut self,
        target: &DeployTarget,
        objects: impl Iterator<Item = &'a DesiredObject>,
        changed: &Changed,
    ) {
        let mut wanted: HashMap<&Arc<Resource>, HashSet<&str>> = HashMap::new();
        for object in objects {
            let namespaces = wanted.entry(&object.resource).or_default();
            namespaces.insert(&object.id().namespace);
        }
        self.0.retain(|resource, _| wanted.contains_key(resource));
        let selector = format!("{PROJECT_LABEL}={}", target.project);
        for (resource, mut namespaces) in wanted {
            if namespaces.len() > FEW_NAMESPACES {
                namespaces = HashSet::from([""]);
            }
            let watches = self.0.entry(resource.clone()).or_default();
            watches.retain(|namespace, _| namespaces.contains(namespace.as_str()));
            for namespace in namespaces {
                let watch = watches.entry(namespace.to_owned()).or_insert_with(|| {
                    let request = Request::get(resource.path(namespace));
                    let request = request.query("labelSelector", &selector);
                    Some(Reflector::start(&target.cluster, request, changed))
                });
                watch.take_if(|reflector| is_refused(reflector));
            }
        }
    }

    pub fn observed(&self, object: &DesiredObject) -> Observed {
        let (id, watches) = (object.id(), self.0.get(&object.resource));
        let watch = watches.and_then(|all| all.get(&id.namespace).or_else(|| all.get("")));
        let Some(Some(reflector)) = watch else {
            return Observed::Unknown;
        };
        let contents = reflector.read();
        if !contents.listed || contents.error.is_some() {
            return Observed::Unknown;
        }
        let listed = contents.items.get(&key(&id.namespace, &id.name));
        listed.cloned().map_or(Observed::Unlisted, Observed::Listed)
    }
}

/// The user may not watch the kind, or the kind cannot be watched.
fn is_refused(reflector: &Reflector<Listed>) -> bool {
    let contents = reflector.read();
    (contents.error.as_ref()).is_some_and(|error| matches!(error.code, 403 | 405))
}
