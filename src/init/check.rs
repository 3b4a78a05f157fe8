//! Tries a config the way that `dev` will read it, with no cluster.

use std::collections::BTreeSet;
use std::path::Path;

use super::candidate::Candidate;
use super::config_text;
use crate::config::{self, Project, Selection, Version};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::image::{Images, Reference};
use crate::location::absolute;
use crate::manifest::Object;
use crate::plan::{self, Scopes};
use crate::render::{self, Renderer};

/// `file` need not exist.
pub async fn load(file: &Path, text: &str) -> Result<Project> {
    let selection = Selection {
        file: Some(file.to_owned()),
        text: Some(text.to_owned()),
        ..Selection::default()
    };
    let (project, _) = config::load(&selection, &Reporter::default()).await;
    project.map_err(|error| without_place_in(&absolute(file), error))
}

pub async fn render(project: &Project) -> Result<Vec<Object>> {
    let mut renderer = Renderer::new(render::Options {
        offline: true,
        template_releases: true,
        ..render::Options::default()
    });
    let (images, quiet) = (Images::default(), Reporter::default());
    let rendered = renderer.render(project, &images, &quiet).await;
    let rendered = rendered.map_err(|error| without_place_in(&project.file, error))?;
    Ok(rendered.objects().map(|it| Object::clone(it)).collect())
}

pub async fn render_alone(candidate: &Candidate) -> Result<Vec<Object>> {
    let mut config = config_text::empty("", Version::native());
    config_text::add(&mut config, candidate);
    render(&load(Path::new("devloop.yaml"), &config_text::of(&[config])?).await?).await
}

/// A line in a file that is not written would only mislead.
fn without_place_in(file: &Path, error: Error) -> Error {
    if error.location().and_then(|at| at.file()) != Some(file) {
        return error;
    }
    let plain = Error::of(error.code(), error.message());
    let plain = error.notes().iter().fold(plain, Error::note);
    error.next_step().into_iter().fold(plain, Error::hint)
}

/// What would keep these objects from running on an empty cluster.
pub fn obstacles(project: &Project, objects: &[Object]) -> Vec<Error> {
    let scopes = Scopes::of(objects.iter());
    let placed: Vec<_> = objects
        .iter()
        .map(|it| scopes.placed(it, "default"))
        .collect();
    let mut found = plan::missing_dependencies(&Vec::from_iter(&placed), &["default"]);
    let artifacts = project
        .modules
        .iter()
        .flat_map(|it| &it.config.build.artifacts);
    let built: BTreeSet<_> = artifacts.map(|it| it.image.as_str()).collect();
    let pulling = objects.iter().filter(|it| always_pulls(&it.body, &built));
    found.extend(pulling.take(1).map(|object| {
        let error = object.error("with `imagePullPolicy: Always`, a local build is not found");
        error.hint("change it to `IfNotPresent`, or push the images with --default-repo")
    }));
    found.extend(objects.iter().filter_map(removed_version).take(1));
    found
}

fn always_pulls(value: &serde_json::Value, built: &BTreeSet<&str>) -> bool {
    let image = value["image"]
        .as_str()
        .and_then(|it| Reference::parse(it).ok());
    match value {
        serde_json::Value::Array(items) => items.iter().any(|it| always_pulls(it, built)),
        serde_json::Value::Object(fields) => {
            value["imagePullPolicy"] == "Always"
                && image.is_some_and(|it| built.contains(&*it.name))
                || fields.values().any(|it| always_pulls(it, built))
        }
        _ => false,
    }
}

/// No Kubernetes since 1.26 serves a beta version of these groups.
fn removed_version(object: &Object) -> Option<Error> {
    let is_old_group = matches!(
        &*object.id.group,
        "extensions" | "apps" | "batch" | "policy" | "autoscaling" | "rbac.authorization.k8s.io"
    );
    (is_old_group && object.version.contains("beta")).then(|| {
        let version = format!("{}/{}", object.id.group, object.version);
        let error = object.error(format!("Kubernetes no longer serves {version}"));
        error.hint("move it to the kind's current apiVersion")
    })
}
