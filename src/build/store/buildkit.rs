//! Finds the program that drives BuildKit.

use std::path::PathBuf;

use super::Engine;
use super::engine_address::config_folder;
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::program::Program;

pub const GET_BUILDX: &str =
    "install Docker's buildx plugin: the package `docker-buildx-plugin` or `docker-buildx`";
const PROGRAM: &str = "docker-buildx";
/// Where Docker looks for plugins after the user's own folder.
const SYSTEM_PREFIXES: [&str; 4] = [
    "/usr/local/lib/docker",
    "/usr/local/libexec/docker",
    "/usr/lib/docker",
    "/usr/libexec/docker",
];

pub enum Buildx {
    /// Run by itself, which spares each build `docker`'s own start and its survey of plugins.
    At(PathBuf),
    /// Only `docker` knows where it is, or how to reach the engine.
    BehindDocker,
}

impl Engine {
    /// A build by the engine itself, which can start from the images that it holds.
    pub async fn own_builder(&self, with_buildkit: bool, task: &RunningTask) -> Program {
        let docker_build = self
            .docker()
            .await
            .arg("build")
            .without_env("BUILDX_BUILDER");
        if !with_buildkit {
            return docker_build
                .arg("--force-rm")
                .envs([("DOCKER_BUILDKIT", "0")]);
        }
        match self.buildx().await {
            Some(Buildx::BehindDocker) => docker_build
                .args(["--progress=plain", "--load"])
                .envs([("DOCKER_BUILDKIT", "1")]),
            // Each Docker context has a builder of its own name.
            Some(buildx) => self
                .buildx_program(buildx, &self.address().await.context)
                .await
                .arg("--load"),
            None => {
                let notice = "buildx is not installed, so `docker build` may not use BuildKit";
                (self.noticed_no_buildx).get_or_init(|| task.reporter().notice(notice));
                docker_build
            }
        }
    }

    pub async fn has_buildx(&self) -> bool {
        self.buildx().await.is_some()
    }

    pub(super) async fn buildx(&self) -> Option<&Buildx> {
        self.buildx
            .get_or_init(|| self.find_buildx())
            .await
            .as_ref()
    }

    pub async fn buildx_builder(&self, name: &str) -> Result<Program> {
        let missing = || {
            Error::new(format!(
                "the builder `{name}` needs buildx, which was not found"
            ))
            .hint(GET_BUILDX)
        };
        let buildx = self.buildx().await.ok_or_else(missing)?;
        Ok(self.buildx_program(buildx, name).await)
    }

    pub(super) async fn buildx_command(&self, buildx: &Buildx) -> Program {
        let program = match buildx {
            Buildx::At(path) => Program::new(path),
            Buildx::BehindDocker => Program::new("docker").arg("buildx"),
        };
        self.aim(program).await
    }

    async fn buildx_program(&self, buildx: &Buildx, builder: &str) -> Program {
        self.buildx_command(buildx).await.args([
            "build",
            "--progress=plain",
            &format!("--builder={builder}"),
        ])
    }

    async fn find_buildx(&self) -> Option<Buildx> {
        let prefixes = config_folder()
            .into_iter()
            .chain(SYSTEM_PREFIXES.map(PathBuf::from));
        let plugin = prefixes
            .map(|prefix| prefix.join("cli-plugins").join(PROGRAM))
            .find_map(|path| which::which(path).ok());
        let has_socket = self
            .address()
            .await
            .socket
            .as_ref()
            .is_some_and(|socket| socket.exists());
        if let Some(plugin) = plugin.filter(|_| has_socket) {
            return Some(Buildx::At(plugin));
        }
        // Podman answers to `buildx` too, but takes few of its flags.
        let version = Program::new("docker")
            .args(["buildx", "version"])
            .text()
            .await;
        if version.is_ok_and(|printed| printed.contains("buildx")) {
            return Some(Buildx::BehindDocker);
        }
        which::which(PROGRAM).ok().map(Buildx::At)
    }
}
