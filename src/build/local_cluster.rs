//! Clusters on this machine, which can run an image that no registry has.

use super::store::minikube_profile_file;
use super::{Engine, Nodes};
use crate::build::output;
use crate::error::{Error, Result};
use crate::event::{Progress, RunningTask};
use crate::image::Reference;
use crate::program::Program;

#[derive(Debug, Clone, PartialEq)]
pub enum LocalCluster {
    Kind(String),
    K3d(String),
    Minikube(String),
    DockerDesktop,
    /// Colima, OrbStack or Rancher Desktop. Its nodes use the user's engine only if they run Docker.
    DesktopVm,
    /// The user says that its nodes use their engine.
    SharedEngine,
}

impl LocalCluster {
    /// Goes by the context's name. `is_local` is the user's own word on it.
    pub fn detect(
        context: &str,
        cluster: &str,
        is_local: Option<bool>,
        finds_minikube_profiles: bool,
    ) -> Option<Self> {
        let is_minikube = || {
            finds_minikube_profiles
                && minikube_profile_file(context).is_some_and(|file| file.is_file())
        };
        let known = Self::named(context, cluster)
            .or_else(|| is_minikube().then(|| Self::Minikube(context.to_owned())));
        match is_local {
            Some(true) => (known.filter(|it| *it != Self::DesktopVm)).or(Some(Self::SharedEngine)),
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
            "docker-desktop" | "docker-for-desktop" => Some(Self::DockerDesktop),
            "colima" | "orbstack" | "rancher-desktop" => Some(Self::DesktopVm),
            _ if context.starts_with("colima-") && cluster == context => Some(Self::DesktopVm),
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

    /// The program that gets images to the nodes, if it takes one.
    pub fn program(&self) -> Option<&'static str> {
        match self {
            Self::Kind(_) => Some("kind"),
            Self::K3d(_) => Some("k3d"),
            Self::Minikube(_) => Some("minikube"),
            _ => None,
        }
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
            _ => return Ok(()),
        };
        task.progress(Progress::Loading);
        let loaded = output::run_quietly(task, program.arg(image.to_string())).await;
        let checked = loaded.and_then(|printed| {
            // k3d only logs this, and then reports success.
            match printed
                .iter()
                .find(|line| line.contains("failed to import images"))
            {
                Some(line) => Err(Error::new("a node did not take it").note(line)),
                None => Ok(()),
            }
        });
        checked.map_err(|error| error.about(format!("cannot load {} into the cluster", image.name)))
    }

    /// A warning if the nodes are taken to see the engine's images, and there is a sign that they do not.
    pub async fn check_sharing(&self, nodes: &Nodes, engine: &Engine) -> Option<Error> {
        let is_kind = *self == Self::DockerDesktop && nodes.run_docker == Some(false);
        (is_kind && engine.has_classic_store().await).then(|| {
            Error::new("Docker Desktop's kind cluster cannot see images in the classic image store")
                .hint("turn on the containerd image store in Docker Desktop, or pass --push and --default-repo")
        })
    }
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
            ("docker-desktop", "docker-desktop", Some(DockerDesktop)),
            ("colima-work", "colima-work", Some(DesktopVm)),
            ("colima-prod", "gke_shop", None),
            ("kindly", "kind-dev", None),
        ];
        for (context, cluster, expected) in cases {
            assert_eq!(LocalCluster::named(context, cluster), expected, "{context}");
        }
    }
}
