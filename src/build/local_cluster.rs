//! Clusters on this machine, which can run an image that no registry has.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde_json::Value;

use super::{Engine, Platform};
use crate::build::output;
use crate::cluster::{Cluster, Detail, Resource, Target};
use crate::error::Result;
use crate::event::{Progress, RunningTask};
use crate::image::Reference;
use crate::program::Program;

#[derive(Debug, Clone, PartialEq)]
pub enum LocalCluster {
    Kind(String),
    K3d(String),
    Minikube(String),
    /// Its nodes use the user's own engine, as Docker Desktop's do.
    SharedEngine,
}

impl LocalCluster {
    /// Goes by the context's name. `is_local` is the user's own word on it.
    pub fn detect(
        target: &Target,
        is_local: Option<bool>,
        finds_minikube_profiles: bool,
    ) -> Option<Self> {
        let context = target.context.as_str();
        let is_minikube = || {
            finds_minikube_profiles
                && minikube_home().is_some_and(|home| {
                    home.join("profiles")
                        .join(context)
                        .join("config.json")
                        .is_file()
                })
        };
        let known = Self::named(context, &target.cluster)
            .or_else(|| is_minikube().then(|| Self::Minikube(context.to_owned())));
        match is_local {
            Some(true) => known.or(Some(Self::SharedEngine)),
            Some(false) => None,
            None => known,
        }
    }

    fn named(context: &str, cluster: &str) -> Option<Self> {
        let of_kind = |name: &str| {
            name.strip_prefix("kind-")
                .or_else(|| name.strip_suffix("@kind"))
                .map(str::to_owned)
        };
        let of_k3d = |name: &str| name.strip_prefix("k3d-").map(str::to_owned);
        match context {
            "minikube" => Some(Self::Minikube(context.to_owned())),
            "docker-desktop" | "docker-for-desktop" => Some(Self::SharedEngine),
            _ if of_kind(context).is_some() => of_kind(cluster)
                .or_else(|| of_kind(context))
                .map(Self::Kind),
            _ if of_k3d(context).is_some() => {
                of_k3d(cluster).or_else(|| of_k3d(context)).map(Self::K3d)
            }
            _ => None,
        }
    }

    /// Where images for this cluster are built.
    pub fn engine(cluster: Option<&Self>) -> Engine {
        Engine::new(match cluster {
            Some(Self::Minikube(profile)) => Some(profile.clone()),
            _ => None,
        })
    }

    /// Copies an image from the engine to the nodes, unless they use that engine.
    pub async fn load(&self, image: &Reference, engine: &Engine, task: &RunningTask) -> Result<()> {
        let program = match self {
            Self::Kind(name) => {
                Program::new("kind").args(["load", "docker-image", &format!("--name={name}")])
            }
            Self::K3d(name) => {
                Program::new("k3d").args(["image", "import", &format!("--cluster={name}")])
            }
            Self::Minikube(profile) if !engine.is_in_minikube().await => {
                Program::new("minikube").args(["image", "load", &format!("--profile={profile}")])
            }
            Self::Minikube(_) | Self::SharedEngine => return Ok(()),
        };
        task.progress(Progress::Loading);
        let loaded = output::run_quietly(task, program.arg(image.to_string())).await;
        loaded
            .map(drop)
            .map_err(|error| error.about(format!("cannot load {} into the cluster", image.name)))
    }
}

fn minikube_home() -> Option<PathBuf> {
    let base = std::env::var_os("MINIKUBE_HOME")
        .map(PathBuf::from)
        .or_else(std::env::home_dir)?;
    Some(if base.ends_with(".minikube") {
        base
    } else {
        base.join(".minikube")
    })
}

/// Empty if the user may not list them.
#[derive(Default)]
pub struct Nodes {
    pub platforms: Vec<Platform>,
    /// The images that every node has.
    images: HashSet<String>,
}

impl Nodes {
    pub async fn read(cluster: &Cluster, with_images: bool) -> Self {
        let detail = if with_images {
            Detail::Whole
        } else {
            Detail::Metadata
        };
        let resource = Resource::new("", "v1", "Node", "nodes", false);
        let listed = cluster
            .list(&resource, "", "", detail, |node| {
                (platform_of(&node), images_of(&node))
            })
            .await;
        let (platforms, images): (BTreeSet<_>, Vec<_>) =
            listed.unwrap_or_default().into_iter().unzip();
        Self {
            platforms: platforms.into_iter().flatten().collect(),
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

fn images_of(node: &Value) -> HashSet<String> {
    let images = node["status"]["images"].as_array().into_iter().flatten();
    let names = images.flat_map(|image| image["names"].as_array().into_iter().flatten());
    names.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// The registry that a local cluster names in `kube-public/local-registry-hosting`.
pub async fn advertised_registry(cluster: &Cluster) -> Option<String> {
    let resource = Resource::new("", "v1", "ConfigMap", "configmaps", true);
    let found = cluster
        .get(
            &resource,
            "kube-public",
            "local-registry-hosting",
            Detail::Whole,
        )
        .await
        .ok()??;
    let hosting: Value =
        serde_yaml::from_str(found["data"]["localRegistryHosting.v1"].as_str()?).ok()?;
    hosting["host"]
        .as_str()
        .filter(|host| !host.is_empty())
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::LocalCluster::*;
    use super::*;

    #[test]
    fn a_context_is_known_by_its_name() {
        let cases = [
            ("kind-mine", "kind-dev", Some(Kind("dev".into()))),
            ("old@kind", "old", Some(Kind("old".into()))),
            ("k3d-dev", "k3d-dev", Some(K3d("dev".into()))),
            ("minikube", "minikube", Some(Minikube("minikube".into()))),
            ("docker-desktop", "docker-desktop", Some(SharedEngine)),
            ("kindly", "kind-dev", None),
        ];
        for (context, cluster, expected) in cases {
            assert_eq!(LocalCluster::named(context, cluster), expected, "{context}");
        }
    }
}
