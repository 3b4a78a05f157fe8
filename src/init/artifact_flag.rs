//! Reads the values of `--artifact`.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::dockerfile::{Dockerfile, artifact};
use super::paths;
use crate::config::de::{self, FieldChecks};
use crate::config::model::Artifact;
use crate::error::{Code, Error, Result};
use crate::location::Location;
use crate::yaml::Node;

/// Skaffold's JSON form of `--artifact`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArtifactFlag {
    builder: String,
    image: String,
    context: Option<String>,
    #[serde(default)]
    payload: Json,
}

/// `path/to/Dockerfile=image`, or JSON.
pub fn from_flag(text: &str) -> Result<Artifact> {
    let bad = |fault: &dyn std::fmt::Display| {
        Error::of(Code::Usage, format!("--artifact: {fault}")).hint(r#"write web/Dockerfile=IMAGE, or {"builder":"Docker","payload":{"path":"web/Dockerfile"},"image":"IMAGE"}"#)
    };
    if !text.trim_start().starts_with('{') {
        let (path, image) = text
            .split_once('=')
            .ok_or_else(|| bad(&"there is no `=`"))?;
        let path = paths::tidy(path);
        return Ok(match Dockerfile::read(&path, "") {
            Ok(file) => file.artifact(image),
            Err(_) => artifact(image, &path, paths::parent(&path)),
        });
    }
    let given: ArtifactFlag = serde_json::from_str(text).map_err(|error| bad(&error))?;
    let path = given.payload["path"].as_str().unwrap_or("Dockerfile");
    let context = given
        .context
        .as_deref()
        .filter(|folder| !folder.is_empty())
        .unwrap_or(paths::parent(path));
    let (builder, settings) = match &*given.builder {
        "Docker" => (
            "docker",
            json!({"dockerfile": paths::relative(path, context)}),
        ),
        "Jib Maven Plugin" | "Jib Gradle Plugin" => {
            ("jib", json!({"project": given.payload["project"]}))
        }
        "Buildpacks" => ("buildpacks", json!({"builder": given.payload["builder"]})),
        "Ko" => ("ko", json!({})),
        other => return Err(bad(&format!("there is no builder `{other}`"))),
    };
    let artifact = json!({"image": given.image, "context": context, builder: settings});
    // Reading it with serde_json would compile every section's reader a second time.
    let checks = FieldChecks {
        section: &|_, _| Ok(()),
        unknown_field: &Err,
    };
    let artifact = de::from_node(&Node::from_json(&artifact, &Location::default()), checks);
    artifact.map_err(|error| bad(&error.message()))
}
