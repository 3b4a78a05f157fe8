//! A config and manifests for a Compose file, or for Dockerfiles alone.
//!
//! Both are read into [`service::Service`]s, from which everything else follows. Nothing is written
//! here. No value that may be secret reaches a message, or a file that is not marked as secret.

mod claims;
mod compose;
mod credentials;
mod dockerfiles;
mod environment;
mod images;
mod kustomization;
mod modules;
mod mounts;
mod names;
mod network;
mod notes;
mod secrets;
mod service;
mod sync;
mod units;
mod value;
mod workload;

use std::path::{Path, PathBuf};

pub use compose::compose_files;
use serde_json::Value as Json;

use self::claims::Claims;
use self::images::Images;
use self::kustomization::Generators;
use self::modules::Entry;
use self::names::{Names, label};
use self::network::Hosts;
use self::notes::Notes;
use self::secrets::Secrets;
use self::service::Service;
use self::value::Value;
use crate::config::model::{Artifact, Config};
use crate::config::write::{Comments, to_text};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::Node;

pub struct Context<'a> {
    /// The config's folder, as an absolute path. Paths in the result are relative to it.
    pub root: &'a Path,
    pub project: &'a str,
    /// Where the manifests go.
    pub folder: &'a str,
    /// Whether the config is in `devloop/v1`, and not in Skaffold's schema.
    pub native: bool,
}

pub struct Generated {
    /// In the order of their deploys. The first has every artifact and port forward.
    pub modules: Vec<Config>,
    pub files: Vec<NewFile>,
    /// What was not carried over, and what to do instead.
    pub notes: Vec<Error>,
    /// What became of secrets, volumes and mounts.
    pub notices: Vec<String>,
}

pub struct NewFile {
    pub path: String,
    pub text: String,
    /// Its text must not be shown. The `.gitignore` that covers it comes earlier in the list.
    pub is_secret: bool,
}

/// Later files override earlier ones, as with `docker compose -f`.
pub fn from_compose(files: &[PathBuf], context: &Context) -> Result<Generated> {
    let mut output = Output::new(context);
    let mut services = compose::read(files, &mut output)?;
    for service in &mut services {
        dockerfiles::complete(service, &mut output)?;
    }
    generate(services, output)
}

/// One workload for each artifact.
pub fn from_artifacts(artifacts: &[Artifact], context: &Context) -> Result<Generated> {
    let mut output = Output::new(context);
    let services = dockerfiles::services(artifacts, &mut output)?;
    generate(services, output)
}

/// What the steps add to, as they go through the services.
struct Output<'a> {
    context: &'a Context<'a>,
    project: String,
    files: Vec<NewFile>,
    notes: Notes,
    secrets: Secrets,
}

impl<'a> Output<'a> {
    fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            project: label(context.project),
            files: Vec::new(),
            notes: Notes::default(),
            secrets: Secrets::new(&context.root.join(context.folder)),
        }
    }

    /// A path in the manifests' folder.
    fn path(&self, name: &str) -> PathBuf {
        crate::location::absolute(self.context.root.join(self.context.folder).join(name))
    }

    fn relative(&self, path: &Path) -> String {
        relative(path, self.context.root)
    }

    /// Gives a file to a text that stands in the Compose file, and says whether that is a secret one.
    fn add_text(
        &mut self,
        service: &Service,
        name: &str,
        value: &Value,
        is_secret: bool,
    ) -> (PathBuf, bool) {
        let text = value.resolved();
        if is_secret || !value.variables.is_empty() || credentials::holds_secret(name, &text) {
            return (self.secrets.file(name, &text, "the Compose file"), true);
        }
        let name = format!("{}/files/{}", service.label, names::key(name));
        (self.add_file(&name, text), false)
    }

    fn add_file(&mut self, name: &str, text: String) -> PathBuf {
        let path = self.path(name);
        let relative = self.relative(&path);
        self.files.retain(|file| file.path != relative);
        self.files.push(NewFile {
            path: relative,
            text,
            is_secret: false,
        });
        path
    }
}

fn generate(mut services: Vec<Service>, mut output: Output) -> Result<Generated> {
    let mut names = Names::default();
    let hosts = Hosts::assign(&mut services, &mut names, &mut output.notes);
    let mut claims = Claims::default();
    let mut images = Images::of(&services);
    let mut entries = Vec::new();
    for service in &services {
        let mut generators = Generators::new(&service.label);
        let mounts = mounts::place(service, &mut claims, &mut generators, &mut output);
        let image = images.add(service, &mounts.sources, &mut output);
        let process = environment::process(service, &hosts, &mut generators, &mut output);
        let mut objects = hosts.services(service);
        objects.insert(0, workload::workload(service, &image, process, mounts));
        entries.push(write_service(service, &objects, &generators, &mut output));
    }
    let claims = claims.objects(&mut output.notes);
    let claims = (!claims.is_empty()).then(|| {
        let name = format!("{}.yaml", names.unique("volumes"));
        let path = output.add_file(&name, documents(&claims));
        output.relative(&path)
    });
    let mut modules = modules::in_order(&services, entries, claims, &mut output)?;
    modules[0].build.artifacts = images.into_artifacts();
    modules[0].port_forward = network::forwards(&services, &mut output.notes);
    secrets::finish(&services, &mut output);
    let (notes, notices) = output.notes.finish();
    Ok(Generated {
        modules,
        files: output.files,
        notes,
        notices,
    })
}

/// One file, or a folder with a kustomization if the service needs generators.
fn write_service(
    service: &Service,
    objects: &[Json],
    generators: &Generators,
    output: &mut Output,
) -> Entry {
    let (name, text) = (&service.label, documents(objects));
    let file = format!("{name}.yaml");
    if generators.is_empty() {
        let path = output.add_file(&file, text);
        return Entry::File(output.relative(&path));
    }
    let folder = output.path(name);
    let kustomization = generators.kustomization(&file, &folder);
    output.add_file(&format!("{name}/{file}"), text);
    output.add_file(
        &format!("{name}/kustomization.yaml"),
        documents(&[kustomization]),
    );
    Entry::Kustomization(output.relative(&folder))
}

fn documents(objects: &[Json]) -> String {
    let texts = objects.iter().map(|object| {
        let mut object = object.clone();
        drop_unset(&mut object);
        let node = Node::from_json(&object, &Location::default());
        to_text(&node, Comments::default())
    });
    Vec::from_iter(texts).join("---\n")
}

/// Removes the fields that are null, or an empty list or map.
fn drop_unset(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(drop_unset),
        Json::Object(fields) => fields.retain(|_, field| {
            drop_unset(field);
            let is_empty = field.as_array().is_some_and(Vec::is_empty)
                || field.as_object().is_some_and(serde_json::Map::is_empty);
            !(field.is_null() || is_empty)
        }),
        _ => {}
    }
}

/// The way from `base` to `path`, with `/` between the names; `.` for `base` itself.
fn relative(path: &Path, base: &Path) -> String {
    match crate::build::relative(path, base) {
        same if same.is_empty() => ".".to_owned(),
        other => other,
    }
}
