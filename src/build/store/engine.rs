//! The Docker engine. Lookups and tags go straight to its socket, where it has one, since starting
//! `docker` for each would be most of a cached build; all else goes through that program.

use std::path::Path;
use std::sync::OnceLock;

use bytes::Bytes;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::buildkit::Buildx;
use super::engine_address::Address;
use crate::build::image_config::{ImageConfig, or_default};
use crate::build::output;
use crate::error::{Error, Result};
use crate::event::{Progress, RunningTask};
use crate::image::Reference;
use crate::platform;
use crate::program::Program;

/// The attestation that buildx adds by default holds the time of the build. Where the engine keeps
/// it, the same image gets a new id from each build, and pods would roll for nothing.
const NO_ATTESTATIONS: &str = "BUILDX_NO_DEFAULT_ATTESTATIONS";

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct LocalImage {
    pub id: String,
    #[serde(default)]
    pub os: String,
    #[serde(default)]
    pub architecture: String,
    #[serde(default)]
    pub size: u64,
    #[serde(default, deserialize_with = "or_default")]
    repo_tags: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub config: ImageConfig,
}

impl LocalImage {
    pub fn has_name(&self) -> bool {
        !self.repo_tags.is_empty()
    }
}

/// Does nothing until it is first used.
#[derive(Default)]
pub struct Engine {
    minikube_profile: Option<String>,
    pub(super) address: OnceCell<Address>,
    pub(super) buildx: OnceCell<Option<Buildx>>,
    pub(super) noticed_no_buildx: OnceLock<()>,
}

impl Engine {
    pub fn new(minikube_profile: Option<String>) -> Self {
        Self {
            minikube_profile,
            ..Self::default()
        }
    }

    /// Any program, pointed at this engine.
    pub async fn aim(&self, program: Program) -> Program {
        let is_unset = std::env::var_os(NO_ATTESTATIONS).is_none();
        (program.envs(is_unset.then_some((NO_ATTESTATIONS, "1"))))
            .envs(self.address().await.variables.iter().cloned())
    }

    pub async fn docker(&self) -> Program {
        self.aim(Program::new("docker")).await
    }

    pub async fn is_on_this_machine(&self) -> bool {
        self.address().await.socket.is_some()
    }

    pub async fn is_in_minikube(&self) -> bool {
        !self.address().await.variables.is_empty()
    }

    /// Whether the engine is known to keep its images outside containerd's store.
    pub async fn has_classic_store(&self) -> bool {
        let docker = self.docker().await;
        let status = docker.args(["info", "--format={{.DriverStatus}}"]).text();
        (status.await).is_ok_and(|status| !status.contains("io.containerd.snapshotter"))
    }

    /// `image` is an id, or a valid reference.
    pub async fn inspect(&self, image: &str) -> Result<Option<LocalImage>> {
        let unreadable = |error| {
            Error::new(format!(
                "cannot understand what Docker says of {image}: {error}"
            ))
        };
        match self.ask(Method::GET, format!("/images/{image}/json")).await {
            Some((StatusCode::OK, body)) => {
                return serde_json::from_slice(&body).map(Some).map_err(unreadable);
            }
            Some((StatusCode::NOT_FOUND, _)) => return Ok(None),
            _ => {}
        }
        match self
            .docker()
            .await
            .args(["image", "inspect", "--", image])
            .text()
            .await
        {
            Ok(text) => Ok(serde_json::from_str::<Vec<_>>(&text)
                .map_err(unreadable)?
                .pop()),
            Err(error) if error.notes().iter().any(|line| says_missing(line)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn tag(&self, image: &LocalImage, name: &Reference) -> Result<()> {
        let full_name = format!("{}:{}", name.name, name.tag_or_latest());
        if image.repo_tags.contains(&full_name) {
            return Ok(());
        }
        let path = format!(
            "/images/{}/tag?repo={}&tag={}",
            image.id,
            name.name,
            name.tag_or_latest()
        );
        if let Some((StatusCode::CREATED, _)) = self.ask(Method::POST, path).await {
            return Ok(());
        }
        self.docker()
            .await
            .args(["tag", "--", &image.id, &full_name])
            .text()
            .await
            .map(drop)
    }

    /// Removes a name, and with its last name the image. Fails if a container uses it.
    pub async fn remove(&self, image: &str, keeps_parents: bool) -> Result<()> {
        let docker = self.docker().await.args(["image", "rm"]);
        let docker = docker.args(keeps_parents.then_some("--no-prune"));
        docker.args(["--", image]).text().await.map(drop)
    }

    /// Gives the digest in the registry, if Docker names it.
    pub async fn push(&self, image: &Reference, task: &RunningTask) -> Result<Option<String>> {
        task.progress(Progress::Pushing(image.clone()));
        let printed = output::run_quietly(
            task,
            self.docker().await.args(["push", "--", &image.to_string()]),
        )
        .await?;
        let digest =
            |line: &String| Some(line.split_once("digest: ")?.1.split(' ').next()?.to_owned());
        Ok(printed.iter().rev().find_map(digest))
    }

    pub async fn pull(&self, image: &str) -> Result<()> {
        let pulled = self
            .docker()
            .await
            .args(["pull", "--quiet", "--", image])
            .text()
            .await;
        pulled
            .map(drop)
            .map_err(|error| error.about(format!("cannot pull {image}")))
    }

    /// Pulls the image unless the engine has it.
    pub async fn ensure(&self, image: &str) -> Result<LocalImage> {
        if let Some(found) = self.inspect(image).await? {
            return Ok(found);
        }
        self.pull(image).await?;
        self.inspect(image)
            .await?
            .ok_or_else(|| Error::new(format!("Docker has no image {image}")))
    }

    /// Reads an image archive, and gives the name or id of the image in it.
    pub async fn load(&self, archive: &Path) -> Result<String> {
        let printed = self
            .docker()
            .await
            .args(["load", "--quiet", "--input"])
            .arg(archive)
            .text()
            .await?;
        let loaded = printed
            .lines()
            .filter(|line| line.starts_with("Loaded image"))
            .find_map(|line| line.split_once(": "));
        loaded
            .map(|(_, image)| image.trim().to_owned())
            .ok_or_else(|| Error::new(format!("{} holds no image", archive.display())))
    }

    pub(super) async fn address(&self) -> &Address {
        self.address
            .get_or_init(|| Address::find(self.minikube_profile.as_deref()))
            .await
    }

    /// `None` on any trouble: `docker` then gets its turn, and explains it better.
    async fn ask(&self, method: Method, path: String) -> Option<(StatusCode, Bytes)> {
        let stream = platform::connect_socket(self.address().await.socket.as_ref()?)
            .await
            .ok()?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
            .await
            .ok()?;
        tokio::spawn(connection);
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("host", "docker");
        let response = sender
            .send_request(request.body(Empty::<Bytes>::new()).ok()?)
            .await
            .ok()?;
        Some((
            response.status(),
            response.into_body().collect().await.ok()?.to_bytes(),
        ))
    }
}

/// In the words of Docker and of Podman.
fn says_missing(line: &str) -> bool {
    let line = line.to_lowercase();
    line.contains("no such image") || line.contains("image not known")
}
