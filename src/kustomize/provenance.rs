//! The annotations that `buildMetadata` asks for: where an object came from, and what ran over it.

use super::resource::Resource;
use super::resources::Resources;
use super::session::Session;
use super::tree;
use crate::location::Location;
use crate::yaml::{self, Dialect};

pub const ORIGIN: &str = "config.kubernetes.io/origin";
pub const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";

/// A path from the top kustomization's folder, or nothing if no annotations are wanted.
#[derive(Clone)]
pub struct Origin(pub Option<String>);

fn line(key: &str, value: &str) -> String {
    if yaml::needs_quotes(value) {
        format!("{key}: {}", yaml::emit(&value.into()))
    } else {
        format!("{key}: {value}\n")
    }
}

fn configured(path: &str, fields: &[(&str, &str)]) -> String {
    let start = if path.is_empty() {
        String::new()
    } else {
        line("configuredIn", path)
    };
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    given.fold(start + "configuredBy:\n", |text, (key, value)| {
        text + "  " + &line(key, value)
    })
}

impl Origin {
    pub fn join(&self, name: &str) -> Self {
        Self(self.0.as_ref().map(|path| {
            let mut parts = Vec::new();
            for part in path.split('/').chain(name.split('/')) {
                match part {
                    "" | "." => {}
                    ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
                    _ => parts.push(part),
                }
            }
            let root = if path.is_empty() && name.starts_with('/') {
                "/"
            } else {
                ""
            };
            root.to_owned() + &parts.join("/")
        }))
    }

    /// The annotation for an object that was read from this path.
    pub fn of_file(&self) -> Option<String> {
        Some(line("path", self.0.as_ref()?))
    }

    /// The annotation for what a field of the kustomization at this path did.
    pub fn of_built_in(&self, kind: &str) -> Option<String> {
        Some(configured(
            self.0.as_ref()?,
            &[("apiVersion", "builtin"), ("kind", kind)],
        ))
    }
}

/// The annotation for what a generator's or transformer's config did.
pub fn of_config(config: &Resource) -> Option<String> {
    let origin = yaml::parse(
        config.annotation(ORIGIN)?,
        &Location::default(),
        Dialect::Kustomize,
    )
    .ok()?;
    let id = &config.id;
    let fields = [
        ("apiVersion", "builtin"),
        ("kind", &id.of.kind),
        ("name", &id.name),
        ("namespace", &id.namespace),
    ];
    Some(configured(tree::text_at(origin.first()?, "path"), &fields))
}

pub fn annotate(resource: &mut Resource, key: &str, text: &str) {
    let value = tree::string(text, &resource.at);
    resource.annotations_mut().insert(key, value);
}

/// Records on every object that a transformer ran.
pub fn note_transformer(resources: &mut Resources, origin: Option<String>, session: &Session) {
    let Some(origin) = origin else {
        return;
    };
    // kustomize converts all annotations to strings at this point, which affects later patches.
    for position in resources.take_touched() {
        if let Some(resource) = resources.get_mut(position) {
            tree::stringify_metadata(&mut resource.node, "annotations");
        }
    }
    if !session.lists_transformers.get() {
        return;
    }
    let item = format!("- {}\n", origin.trim_end().replace('\n', "\n  "));
    for position in resources.positions() {
        let Some(resource) = resources.get_mut(position) else {
            continue;
        };
        if resource.annotation(ORIGIN).is_none() {
            annotate(resource, ORIGIN, &origin);
        } else {
            let list = resource
                .annotation(TRANSFORMATIONS)
                .unwrap_or_default()
                .to_owned()
                + &item;
            annotate(resource, TRANSFORMATIONS, &list);
        }
    }
}
