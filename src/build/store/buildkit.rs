//! Finds the program that drives BuildKit.

use super::Engine;
use crate::build::Task;
use crate::error::{Error, Result};
use crate::program::Program;

const STANDALONE: &str = "docker-buildx";

#[derive(Clone, Copy, PartialEq)]
pub enum Buildx {
    Plugin,
    /// On `PATH`, where package managers put it without telling Docker.
    Standalone,
}

impl Engine {
    /// A build by the engine itself, which can start from the images that it holds.
    pub async fn own_builder(&self, with_buildkit: bool, task: &Task) -> Program {
        let is_first = !self.buildx.initialized();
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
        match self.find_buildx().await {
            Some(Buildx::Plugin) => docker_build
                .args(["--progress=plain", "--load"])
                .envs([("DOCKER_BUILDKIT", "1")]),
            Some(Buildx::Standalone) => self.buildx_program(Buildx::Standalone).await.arg("--load"),
            None => {
                if is_first {
                    task.notice("buildx is not installed, so `docker build` may not use BuildKit");
                }
                docker_build
            }
        }
    }

    pub async fn buildx_builder(&self, name: &str) -> Result<Program> {
        let missing = || {
            Error::new(format!(
                "the builder `{name}` needs buildx, which was not found"
            ))
            .hint("install Docker's buildx plugin")
        };
        let buildx = self.find_buildx().await.ok_or_else(missing)?;
        Ok(self
            .buildx_program(buildx)
            .await
            .arg(format!("--builder={name}")))
    }

    async fn buildx_program(&self, buildx: Buildx) -> Program {
        let program = match buildx {
            Buildx::Plugin => Program::new("docker").arg("buildx"),
            Buildx::Standalone => Program::new(STANDALONE),
        };
        self.aim(program).await.args(["build", "--progress=plain"])
    }

    async fn find_buildx(&self) -> Option<Buildx> {
        let find = async || {
            // Podman answers to `buildx` too, but takes none of its flags.
            let version = Program::new("docker")
                .args(["buildx", "version"])
                .text()
                .await;
            if version.is_ok_and(|printed| printed.contains("buildx")) {
                return Some(Buildx::Plugin);
            }
            which::which(STANDALONE)
                .is_ok()
                .then_some(Buildx::Standalone)
        };
        *self.buildx.get_or_init(find).await
    }
}
