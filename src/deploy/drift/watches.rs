//! The watches that cover the tracked objects.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Changed, Item, Reflector, Request, Resource};
use crate::deploy::live::Live;
use crate::deploy::marks::PROJECT_LABEL;
use crate::deploy::{DeployTarget, ProjectId};
use crate::helm::marks::MANAGED_BY_HELM;

/// A watch takes a connection, so a kind in more namespaces than this gets one for them all.
const FEW_NAMESPACES: usize = 3;

/// By kind and whether the objects are Helm's, and then by namespace, which is empty for a watch of
/// the whole cluster.
#[derive(Default)]
pub struct Watches(HashMap<(Arc<Resource>, bool), HashMap<String, Watch>>);

/// The objects that one list request would return.
pub struct Collection<'a> {
    pub resource: &'a Arc<Resource>,
    pub namespace: &'a str,
    /// The objects of releases have Helm's label, and not the project's.
    pub is_helm: bool,
}

/// None once the server has refused it.
type Watch = Option<Reflector<Listed>>;

pub enum Observed {
    /// Its watch has not listed yet, or may be out of date.
    Unknown,
    /// It is deleted, or has lost its label.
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
        // The project only names a field manager, and Helm's is found under any project.
        let label = metadata["labels"][PROJECT_LABEL].as_str();
        let project = ProjectId::chosen(label.unwrap_or("helm"));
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
    /// Starts the watches that these collections need, and ends all others.
    pub fn cover<'a>(
        &mut self,
        target: &DeployTarget,
        collections: impl Iterator<Item = Collection<'a>>,
        changed: &Changed,
    ) {
        let mut wanted: HashMap<(Arc<Resource>, bool), HashSet<&str>> = HashMap::new();
        for collection in collections {
            let kind = (collection.resource.clone(), collection.is_helm);
            wanted.entry(kind).or_default().insert(collection.namespace);
        }
        self.0.retain(|kind, _| wanted.contains_key(kind));
        let of_project = format!("{PROJECT_LABEL}={}", target.project);
        for ((resource, is_helm), mut namespaces) in wanted {
            // Across the cluster, Helm's label would select the releases of every team.
            if namespaces.len() > FEW_NAMESPACES && !is_helm {
                namespaces = HashSet::from([""]);
            }
            let selector = if is_helm {
                MANAGED_BY_HELM
            } else {
                &of_project
            };
            let watches = self.0.entry((resource.clone(), is_helm)).or_default();
            watches.retain(|namespace, _| namespaces.contains(namespace.as_str()));
            for namespace in namespaces {
                let watch = watches.entry(namespace.to_owned()).or_insert_with(|| {
                    let request = Request::get(resource.path(namespace));
                    let request = request.query("labelSelector", selector);
                    Some(Reflector::start(&target.cluster, request, changed))
                });
                watch.take_if(|reflector| is_refused(reflector));
            }
        }
    }

    pub fn observed(&self, collection: &Collection, name: &str) -> Observed {
        let watches = (self.0).get(&(collection.resource.clone(), collection.is_helm));
        let watch = watches.and_then(|all| all.get(collection.namespace).or_else(|| all.get("")));
        let Some(Some(reflector)) = watch else {
            return Observed::Unknown;
        };
        let contents = reflector.read();
        if !contents.listed || contents.error.is_some() {
            return Observed::Unknown;
        }
        let listed = contents.items.get(&key(collection.namespace, name));
        listed.cloned().map_or(Observed::Unlisted, Observed::Listed)
    }
}

/// The user may not watch the kind, or the kind cannot be watched.
fn is_refused(reflector: &Reflector<Listed>) -> bool {
    let contents = reflector.read();
    (contents.error.as_ref()).is_some_and(|error| matches!(error.code, 403 | 405))
}
