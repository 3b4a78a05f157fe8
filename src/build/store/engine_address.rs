//! Finds the engine that the `docker` program would use.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::program::Program;

const DEFAULT_CONTEXT: &str = "default";
const DEFAULT_SOCKET: &str = "/var/run/docker.sock";

pub struct Address {
    /// Points other programs at the engine. Empty for the user's own.
    pub variables: Vec<(String, String)>,
    /// The name of the Docker context.
    pub context: String,
    /// Present if the engine is behind a socket on this machine.
    pub socket: Option<PathBuf>,
}

impl Address {
    /// The engine inside a minikube profile, if that has one; else the user's own.
    pub async fn find(minikube_profile: Option<&str>) -> Self {
        let variables = match minikube_profile {
            Some(profile) => minikube_variables(profile).await,
            None => Vec::new(),
        };
        if !variables.is_empty() {
            return Self {
                variables,
                context: DEFAULT_CONTEXT.to_owned(),
                socket: None,
            };
        }
        let context = current_context();
        Self {
            variables,
            socket: socket_of(&context),
            context,
        }
    }
}

/// With containerd, `docker-env` works too, but leads to a stand-in for Docker that has no BuildKit.
async fn minikube_variables(profile: &str) -> Vec<(String, String)> {
    let file = minikube_profile_file(profile);
    let runtime = file.and_then(|file| field(&file, "/KubernetesConfig/ContainerRuntime"));
    if runtime
        .as_ref()
        .is_some_and(|it| !matches!(&**it, "" | "docker"))
    {
        return Vec::new();
    }
    let asked = Program::new("minikube").args([
        "docker-env",
        "--shell=none",
        &format!("--profile={profile}"),
    ]);
    let printed = asked
        .text()
        .await
        .inspect_err(|error| tracing::info!("{error:#}"))
        .unwrap_or_default();
    // Only that stand-in is reached over SSH by default.
    if runtime.is_none() && printed.contains("DOCKER_HOST=ssh://") {
        return Vec::new();
    }
    let pairs = printed
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once('='));
    pairs
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

pub fn minikube_profile_file(profile: &str) -> Option<PathBuf> {
    let mut home = (variable("MINIKUBE_HOME").map(PathBuf::from)).or_else(std::env::home_dir)?;
    if !home.ends_with(".minikube") {
        home.push(".minikube");
    }
    Some(home.join("profiles").join(profile).join("config.json"))
}

pub fn config_folder() -> Option<PathBuf> {
    variable("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".docker")))
}

fn current_context() -> String {
    let chosen =
        || variable("DOCKER_CONTEXT").or_else(|| setting("config.json", "/currentContext"));
    let context = variable("DOCKER_HOST").is_none().then(chosen).flatten();
    context
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| DEFAULT_CONTEXT.to_owned())
}

fn socket_of(context: &str) -> Option<PathBuf> {
    let host = match variable("DOCKER_HOST") {
        // Which of the two wins depends on the client's version.
        Some(_) if variable("DOCKER_CONTEXT").is_some() => return None,
        Some(host) => host,
        None if context == DEFAULT_CONTEXT => return Some(DEFAULT_SOCKET.into()),
        None => setting(
            &format!(
                "contexts/meta/{}/meta.json",
                hex::encode(Sha256::digest(context))
            ),
            "/Endpoints/docker/Host",
        )?,
    };
    host.strip_prefix("unix://").map(PathBuf::from)
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn setting(file: &str, pointer: &str) -> Option<String> {
    field(&config_folder()?.join(file), pointer)
}

fn field(file: &Path, pointer: &str) -> Option<String> {
    let json: Value = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
    Some(json.pointer(pointer)?.as_str()?.to_owned())
}
