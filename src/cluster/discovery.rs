//! Finds the path of a kind.
//!
//! Only the API versions in use are asked for, so an unrelated API that is down does no harm.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use futures::future::join_all;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::request::escape;
use super::{ApiError, Cluster, Request};

use crate::mutex::lock;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    pub fn new(group: &str, version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
        }
    }

    /// The path of the collection; with an empty `namespace`, across all of them.
    pub fn path(&self, namespace: &str) -> String {
        let (prefix, plural) = (
            version_path(&self.group, &self.version),
            escape(&self.plural),
        );
        if self.namespaced && !namespace.is_empty() {
            format!("{prefix}/namespaces/{}/{plural}", escape(namespace))
        } else {
            format!("{prefix}/{plural}")
        }
    }

    pub fn object_path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.path(namespace), escape(name))
    }
}

type Served = Arc<[Arc<Resource>]>;
type ByPath = HashMap<String, Arc<OnceCell<Served>>>;

#[derive(Default)]
pub struct Cache(Mutex<ByPath>);

impl Cache {
    fn entries(&self) -> MutexGuard<'_, ByPath> {
        lock(&self.0)
    }
}

impl Cluster {
    /// The kind, if this version of the group serves it.
    pub async fn resource(
        &self,
        group: &str,
        version: &str,
        kind: &str,
    ) -> Result<Option<Arc<Resource>>, ApiError> {
        Ok(self
            .served(group, version)
            .await?
            .iter()
            .find(|resource| resource.kind == kind)
            .cloned())
    }

    /// The kind in whichever version serves it, the preferred one first.
    pub async fn resource_in_any_version(
        &self,
        group: &str,
        kind: &str,
    ) -> Result<Option<Arc<Resource>>, ApiError> {
        if group.is_empty() {
            return self.resource("", "v1", kind).await;
        }
        let about = self.document(format!("/apis/{}", escape(group))).await?;
        for version in versions(&about) {
            if let Some(resource) = self.resource(group, version, kind).await? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// Lists every kind in one version each. APIs that are down are left out.
    pub async fn all_resources(&self) -> Result<Vec<Arc<Resource>>, ApiError> {
        let index = self.document("/apis".into()).await?;
        let groups = index["groups"].as_array().into_iter().flatten();
        let in_group = groups.flat_map(|group| {
            versions(group).map(|version| (group["name"].as_str().unwrap_or_default(), version))
        });
        let wanted: Vec<_> = in_group.chain([("", "v1")]).collect();
        let mut by_kind = HashMap::new();
        for served in join_all(
            wanted
                .iter()
                .map(|(group, version)| self.served(group, version)),
        )
        .await
        {
            let served = served.or_else(|api_error| {
                if api_error.is_outage() {
                    Err(api_error)
                } else {
                    Ok([].into())
                }
            })?;
            for resource in served.iter() {
                by_kind
                    .entry((resource.group.clone(), resource.kind.clone()))
                    .or_insert_with(|| resource.clone());
            }
        }
        Ok(by_kind.into_values().collect())
    }

    /// The kinds of one API version; none if the server does not know it. Cached.
    /// Of several paths for one kind, the one to use comes first.
    pub async fn served(&self, group: &str, version: &str) -> Result<Served, ApiError> {
        let path = version_path(group, version);
        let cell = self
            .kinds
            .entries()
            .entry(path.clone())
            .or_default()
            .clone();
        let fetch = || async {
            let list = self.document(path).await?;
            let mut items = Vec::from_iter(list["resources"].as_array().into_iter().flatten());
            items.sort_by_key(|item| !stores_objects(item));
            let resources = items.into_iter().filter_map(|item| {
                let plural = item["name"].as_str().filter(|name| !name.contains('/'))?;
                let (kind, namespaced) = (item["kind"].as_str()?, item["namespaced"] == true);
                Some(Resource::new(group, version, kind, plural, namespaced).into())
            });
            Ok(resources.collect())
        };
        cell.get_or_try_init(fetch).await.cloned()
    }

    /// Drops what is cached about an API version, which may have gained kinds.
    pub fn forget(&self, group: &str, version: &str) {
        self.kinds.entries().remove(&version_path(group, version));
    }

    async fn document(&self, path: String) -> Result<Value, ApiError> {
        match self.send(&Request::get(path)).await {
            Ok(reply) => Ok(reply.body),
            Err(api_error) if api_error.is_not_found() => Ok(Value::Null),
            Err(api_error) => Err(api_error),
        }
    }
}

/// A kind may also have a path that only computes an answer, as OpenShift's Template does.
fn stores_objects(resource: &Value) -> bool {
    let verbs = resource["verbs"].as_array();
    verbs.is_some_and(|verbs| verbs.contains(&"get".into()) && verbs.contains(&"patch".into()))
}

fn versions(group: &Value) -> impl Iterator<Item = &str> {
    let all = group["versions"].as_array().into_iter().flatten();
    let preferred = &group["preferredVersion"];
    std::iter::once(preferred)
        .chain(all.filter(move |version| *version != preferred))
        .filter_map(|version| version["version"].as_str())
}

fn version_path(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escape(version)),
        _ => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}
