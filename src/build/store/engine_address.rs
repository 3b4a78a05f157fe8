//! Finds the engine that the `docker` program would use.

use std::path::PathBuf;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::program::Program;

const DEFAULT_SOCKET: &str = "/var/run/docker.sock";

pub struct Address {
    /// Points other programs at the engine. Empty for the user's own.
    pub variables: Vec<(String, String)>,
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
        let socket = variables.is_empty().then(own_socket).flatten();
        Self { variables, socket }
    }
}

async fn minikube_variables(profile: &str) -> Vec<(String, String)> {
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
    let pairs = printed
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once('='));
    pairs
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

fn own_socket() -> Option<PathBuf> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let folder = variable("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".docker")))?;
    let field = |file: PathBuf, pointer| {
        let json: Value = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        Some(json.pointer(pointer)?.as_str()?.to_owned())
    };
    let host = match (variable("DOCKER_HOST"), variable("DOCKER_CONTEXT")) {
        // Which of the two wins depends on the client's version.
        (Some(_), Some(_)) => return None,
        (Some(host), None) => host,
        (None, context) => {
            let context = context.or_else(|| field(folder.join("config.json"), "/currentContext"));
            let Some(context) = context.filter(|name| !matches!(name.as_str(), "" | "default"))
            else {
                return Some(DEFAULT_SOCKET.into());
            };
            let meta = folder
                .join("contexts/meta")
                .join(hex::encode(Sha256::digest(context)));
            field(meta.join("meta.json"), "/Endpoints/docker/Host")?
        }
    };
    host.strip_prefix("unix://").map(PathBuf::from)
}
