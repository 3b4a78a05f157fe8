//! A service, as a Compose file or a Dockerfile describes it.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::value::{Value, Variable};
use crate::build::dockerfile::Runtime;
use crate::config::model::Artifact;
use crate::location::Location;

#[derive(Default)]
pub struct Service {
    /// As the user wrote it.
    pub name: String,
    /// The name of its objects and files.
    pub label: String,
    pub at: Location,
    /// Other host names by which it is reached.
    pub aliases: Vec<String>,
    pub image: Option<String>,
    /// With no image name yet, if it comes from a Compose file.
    pub build: Option<Artifact>,
    /// The text of a Dockerfile that is not on disk yet.
    pub inline_dockerfile: Option<Value>,
    /// What its Dockerfile says; nothing for an image that is pulled.
    pub runtime: Runtime,
    pub entrypoint: Vec<Value>,
    pub command: Vec<Value>,
    pub environment: IndexMap<String, Value>,
    pub env_files: Vec<EnvFile>,
    pub ports: Vec<Port>,
    pub mounts: Vec<Mount>,
    pub health: Health,
    pub depends_on: Vec<Dependency>,
    /// It runs once.
    pub is_job: bool,
    /// This matters only for a Job.
    pub restart: Restart,
    pub replicas: Option<u32>,
    pub watches: Vec<Watch>,
    /// Fields of the container and of the pod that need no further work.
    pub container: Json,
    pub pod: Json,
}

#[derive(Default, PartialEq)]
pub enum Restart {
    #[default]
    Never,
    OnFailure,
    Always,
}

#[derive(Clone)]
pub struct EnvFile {
    pub path: PathBuf,
    pub variables: IndexMap<String, Variable>,
    /// kustomize reads the same values from it as Compose.
    pub is_plain: bool,
}

#[derive(Clone, PartialEq)]
pub struct Port {
    pub number: u16,
    /// As Kubernetes spells it.
    pub protocol: &'static str,
    /// The port on this machine, if it is published.
    pub local: Option<u16>,
    pub address: Option<String>,
}

pub struct Mount {
    pub target: String,
    pub source: MountSource,
    pub read_only: bool,
    pub at: Location,
}

pub enum MountSource {
    Volume {
        name: String,
        sub_path: Option<String>,
    },
    /// It only keeps the image's folder from being hidden by another mount.
    Anonymous,
    /// A file or folder of the project.
    Bind(PathBuf),
    /// Any other path of this machine.
    Host(String),
    /// With its size as a Kubernetes quantity.
    Memory(Option<String>),
    /// A Compose secret or config.
    File {
        name: String,
        content: Content,
        is_secret: bool,
    },
}

pub enum Content {
    Path(PathBuf),
    Text(Value),
}

/// What is not set here is taken from the Dockerfile, or else is Docker's default.
#[derive(Default)]
pub struct Health {
    /// An empty one switches the check off.
    pub command: Option<Vec<Value>>,
    pub interval: Option<Duration>,
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
}

pub struct Dependency {
    pub name: String,
    /// Its condition is `service_healthy`.
    pub needs_health: bool,
    pub at: Location,
}

/// An entry of `develop.watch`.
pub struct Watch {
    pub path: PathBuf,
    /// Where its files are copied. With none, a change rebuilds the image.
    pub target: Option<String>,
    pub restart: bool,
    pub command: Vec<String>,
}

impl Service {
    pub fn probe(&self) -> &[Value] {
        self.health.command.as_deref().unwrap_or_default()
    }

    /// Every text that its processes are given, with the variables filled in.
    pub fn settings(&self) -> impl Iterator<Item = String> {
        let words = self.entrypoint.iter().chain(&self.command);
        let values = words.chain(self.environment.values()).map(Value::resolved);
        let in_files = self.env_files.iter().flat_map(|it| it.variables.values());
        values.chain(in_files.map(|variable| variable.value.clone()))
    }
}

impl Mount {
    pub fn secret_file(&self) -> Option<&PathBuf> {
        match &self.source {
            MountSource::File {
                content: Content::Path(path),
                is_secret: true,
                ..
            } => Some(path),
            _ => None,
        }
    }
}
