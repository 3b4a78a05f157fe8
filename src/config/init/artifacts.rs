//! Which Dockerfile builds which image.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::config::de::{self, FieldChecks};
use crate::config::model::{Artifact, DockerBuild};
use crate::error::{Code, Error, Result};
use crate::location::Location;
use crate::yaml::Node;

pub struct Pairing {
    pub artifacts: Vec<Artifact>,
    /// The Dockerfiles that match no image, for the user to pair.
    pub dockerfiles: Vec<String>,
    pub images: Vec<String>,
}

/// Pairs by name, or else the only Dockerfile with the only image. `project` names the top folder.
pub fn pair_up(dockerfiles: &[String], images: &BTreeSet<String>, project: &str) -> Pairing {
    let mut pairing = Pairing {
        artifacts: Vec::new(),
        dockerfiles: dockerfiles.to_vec(),
        images: Vec::new(),
    };
    for image in images {
        let name = image.rsplit('/').next().unwrap_or(image);
        let is_alone = dockerfiles.len() == 1 && images.len() == 1;
        let exact = |file: &&String| is_alone || subject(file, project) == name;
        let near = |file: &&String| name.ends_with(&format!("-{}", subject(file, project)));
        let files = || dockerfiles.iter();
        match only(files().filter(exact)).or_else(|| only(files().filter(near))) {
            Some(file) => {
                pairing.artifacts.push(with_dockerfile(image, file));
                pairing.dockerfiles.retain(|other| other != file);
            }
            None => pairing.images.push(image.clone()),
        }
    }
    pairing
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// `web` for `web/Dockerfile`, `Dockerfile.web` and `web.Dockerfile`.
fn subject(dockerfile: &str, project: &str) -> String {
    let path = dockerfile.to_lowercase();
    let mut names = path.rsplit('/');
    let file = names
        .next()
        .unwrap_or_default()
        .replace("dockerfile", "")
        .replace("containerfile", "");
    match file.trim_matches(['.', '-', '_']) {
        "" => names
            .next()
            .map_or_else(|| project.to_lowercase(), str::to_owned),
        own => own.to_owned(),
    }
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

pub fn with_dockerfile(image: &str, path: &str) -> Artifact {
    let (folder, file) = split(path);
    Artifact {
        image: image.into(),
        context: folder.into(),
        docker: Some(DockerBuild {
            dockerfile: file.into(),
            ..DockerBuild::default()
        }),
        ..Artifact::default()
    }
}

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
        return Ok(with_dockerfile(image, path));
    }
    let given: ArtifactFlag = serde_json::from_str(text).map_err(|error| bad(&error))?;
    let path = given.payload["path"].as_str().unwrap_or("Dockerfile");
    let context = given
        .context
        .as_deref()
        .filter(|folder| !folder.is_empty())
        .unwrap_or(split(path).0);
    let (builder, settings) = match &*given.builder {
        "Docker" => {
            let absolute = crate::location::absolute;
            (
                "docker",
                json!({"dockerfile": pathdiff::diff_paths(absolute(path), absolute(context))}),
            )
        }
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
