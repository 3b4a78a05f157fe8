//! The registry that a local cluster names in `kube-public/local-registry-hosting`.

use serde_json::Value;

use crate::cluster::{Cluster, Detail, Resource};
use crate::image::Reference;

pub struct LocalRegistry {
    /// As this machine reaches it.
    pub host: String,
    /// As the nodes reach it, which differs with k3d.
    host_for_nodes: String,
}

impl LocalRegistry {
    pub async fn read(cluster: &Cluster) -> Option<Self> {
        let resource = Resource::new("", "v1", "ConfigMap", "configmaps", true);
        let name = "local-registry-hosting";
        let found = cluster.get(&resource, "kube-public", name, Detail::Whole);
        let found = found.await.ok()??;
        let hosting: Value =
            serde_yaml::from_str(found["data"]["localRegistryHosting.v1"].as_str()?).ok()?;
        let field = |name: &str| hosting[name].as_str().filter(|host| !host.is_empty());
        let host = field("host")?;
        Some(Self {
            host: host.to_owned(),
            host_for_nodes: field("hostFromContainerRuntime").unwrap_or(host).to_owned(),
        })
    }

    /// The name under which the nodes pull an image that was pushed from here.
    pub fn name_for_nodes(&self, image: &Reference) -> Reference {
        moved(image, &self.host, &self.host_for_nodes)
    }

    pub fn name_for_this_machine(&self, image: &Reference) -> Reference {
        moved(image, &self.host_for_nodes, &self.host)
    }
}

/// An image without a digest was not pushed, and keeps the name that it was loaded under.
fn moved(image: &Reference, from: &str, to: &str) -> Reference {
    let mut image = image.clone();
    let path = image.name.strip_prefix(from);
    if let Some(path) = path.filter(|path| path.starts_with('/') && image.digest.is_some()) {
        image.name = format!("{to}{path}");
    }
    image
}
