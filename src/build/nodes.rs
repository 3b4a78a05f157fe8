//! What a cluster's nodes run, as far as that bears on a build.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::Platform;
use crate::cluster::{Cluster, Detail, Resource};
use crate::image::Reference;

/// Empty if the user may not list them.
#[derive(Default)]
pub struct Nodes {
    pub platforms: Vec<Platform>,
    /// Whether Docker runs the containers of every node. `None` if no node says.
    pub run_docker: Option<bool>,
    /// The images that every node has.
    images: HashSet<String>,
}

impl Nodes {
    pub async fn read(cluster: &Cluster, with_status: bool) -> Self {
        let detail = if with_status {
            Detail::Whole
        } else {
            Detail::Metadata
        };
        let resource = Resource::new("", "v1", "Node", "nodes", false);
        let summary = |node: Value| (platform_of(&node), runs_docker(&node), images_of(&node));
        let listed = cluster.list(&resource, "", "", detail, summary).await;
        let (platforms, runtimes, images): (BTreeSet<_>, Vec<_>, Vec<_>) =
            listed.unwrap_or_default().into_iter().collect();
        Self {
            platforms: platforms.into_iter().flatten().collect(),
            run_docker: runtimes.into_iter().flatten().reduce(|all, own| all && own),
            images: images
                .into_iter()
                .reduce(|common, own| &common & &own)
                .unwrap_or_default(),
        }
    }

    pub fn all_have(&self, image: &Reference) -> bool {
        ["", "docker.io/", "docker.io/library/"]
            .iter()
            .any(|prefix| self.images.contains(&format!("{prefix}{image}")))
    }
}

fn platform_of(node: &Value) -> Option<Platform> {
    let label = |name: &str| node["metadata"]["labels"][name].as_str();
    format!(
        "{}/{}",
        label("kubernetes.io/os")?,
        label("kubernetes.io/arch")?
    )
    .parse()
    .ok()
}

fn runs_docker(node: &Value) -> Option<bool> {
    let runtime = node["status"]["nodeInfo"]["containerRuntimeVersion"].as_str()?;
    (!runtime.is_empty()).then(|| runtime.starts_with("docker://"))
}

fn images_of(node: &Value) -> HashSet<String> {
    let images = node["status"]["images"].as_array().into_iter().flatten();
    let names = images.flat_map(|image| image["names"].as_array().into_iter().flatten());
    names.filter_map(Value::as_str).map(str::to_owned).collect()
}
