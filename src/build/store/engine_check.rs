//! Asks the engine and buildx whether they work, and reads Docker's words for why they do not.

use serde_json::Value;

use super::Engine;
use super::engine_address::variable;
use crate::error::{Code, Error, Result};

impl Engine {
    pub async fn version(&self) -> Result<String> {
        let asked = self.docker().await.args(["version", "--format={{json .}}"]);
        let error = match asked.text().await {
            Ok(printed) => {
                let parts: Value = serde_json::from_str(&printed).unwrap_or_default();
                // Podman may have no server.
                let versions = ["Server", "Client"].map(|part| parts[part]["Version"].as_str());
                return Ok(versions
                    .into_iter()
                    .flatten()
                    .next()
                    .unwrap_or("unknown")
                    .to_owned());
            }
            Err(error) if error.code() == Code::ProgramMissing => return Err(error),
            Err(error) => error,
        };
        let said = error.notes().last().map_or(error.message(), |it| it);
        if said.contains("permission denied") {
            return Err(Error::new("you may not use the Docker engine's socket")
                .hint("run `sudo usermod -aG docker \"$USER\"`, and log in again"));
        }
        Err(Error::new(said).hint(self.how_to_start()))
    }

    pub fn how_to_start(&self) -> String {
        // Only minikube can take long to say where the engine is.
        let Some(address) = self.address.get().filter(|it| it.variables.is_empty()) else {
            return "start minikube with `minikube start`".to_owned();
        };
        match (&*address.context, std::env::consts::OS) {
            _ if variable("DOCKER_HOST").is_some() => {
                "start the engine that DOCKER_HOST names, or run `unset DOCKER_HOST`".to_owned()
            }
            ("default", "linux") => "start Docker with `sudo systemctl start docker`".to_owned(),
            ("default" | "desktop-linux", _) => {
                "start Docker with `docker desktop start`".to_owned()
            }
            (context, _) => format!(
                "start the engine of the Docker context {context}, or run `docker context use default`"
            ),
        }
    }

    /// `None` if buildx is not installed. With `builder`, that must exist too.
    pub async fn buildx_version(&self, builder: Option<&str>) -> Result<Option<String>> {
        let Some(buildx) = self.buildx().await else {
            return Ok(None);
        };
        let printed = self
            .buildx_command(buildx)
            .await
            .arg("version")
            .text()
            .await?;
        if let Some(name) = builder {
            let inspect = self
                .buildx_command(buildx)
                .await
                .args(["inspect", "--", name]);
            inspect.text().await.map_err(|error| {
                let said = error.notes().last().map_or(error.message(), |it| it);
                Error::new(said.trim_start_matches("ERROR: ")).hint(
                    "choose one from `docker buildx ls`, or add it with `docker buildx create`",
                )
            })?;
        }
        Ok(Some(
            printed
                .split_whitespace()
                .nth(1)
                .unwrap_or("unknown")
                .to_owned(),
        ))
    }
}
