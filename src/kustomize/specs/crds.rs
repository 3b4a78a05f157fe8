//! Takes field specs from the OpenAPI definitions that a kustomization's `crds` field names.

use std::sync::Arc;

use serde_json::Value as Json;

use super::{Config, Section, Spec};
use crate::error::{Error, Result};
use crate::kustomize::resource::Type;
use crate::kustomize::session::SourceText;

/// Limits the paths, of which recursive definitions can produce very many.
const MAX_FIELDS: usize = 100_000;

const MARKERS: [(&str, Section); 3] = [
    ("x-kubernetes-annotation", Section::Annotations),
    ("x-kubernetes-label-selector", Section::CommonLabels),
    ("x-kubernetes-identity", Section::Prefix),
];

pub fn read(source: &SourceText) -> Result<Config> {
    let all = source.json()?;
    let definitions = all
        .as_object()
        .filter(|all| all.values().all(|one| one.is_object() || one.is_null()));
    let Some(definitions) = definitions else {
        return Err(
            Error::new("`crds` takes a map of type names to OpenAPI definitions")
                .at(&source.start)
                .hint("list a CustomResourceDefinition under `resources`"),
        );
    };
    let mut config = Config::default();
    let mut fields = 0;
    for name in definitions.keys() {
        if !["apiVersion", "kind", "metadata"]
            .iter()
            .all(|key| properties(&all, name).get(key).is_some())
        {
            continue;
        }
        let owner = Type::new("", name.rsplit('.').next().unwrap_or_default());
        let mut pending = vec![(String::new(), vec![&**name])];
        while let Some((prefix, types)) = pending.pop() {
            for (key, property) in properties(&all, types[types.len() - 1])
                .as_object()
                .into_iter()
                .flatten()
            {
                fields += 1;
                if fields > MAX_FIELDS {
                    return Err(Error::new(format!(
                        "the definitions spell out more than {MAX_FIELDS} fields"
                    ))
                    .at(&source.start));
                }
                let path = format!("{prefix}{key}");
                add(&mut config, &owner, &path, property);
                if let Some(inner) = property["$ref"]
                    .as_str()
                    .filter(|inner| !types.contains(inner))
                {
                    pending.push((path + "/", [&types[..], &[inner]].concat()));
                }
            }
        }
    }
    Ok(config)
}

fn properties<'a>(all: &'a Json, name: &str) -> &'a Json {
    let definition = &all[name];
    &definition.get("Schema").unwrap_or(&definition["schema"])["properties"]
}

fn add(config: &mut Config, owner: &Type, path: &str, property: &Json) {
    let spec = |path: &str| Arc::new(Spec::new(owner.clone(), path, false));
    for (marker, section) in MARKERS {
        if property[marker].is_string() {
            config.sections[section as usize].push(spec(path));
        }
    }
    let reference = |key: &str| property[format!("x-kubernetes-object-ref-{key}")].as_str();
    if let (Some(version), Some(kind)) = (reference("api-version"), reference("kind")) {
        let mut target = Type::new("", kind);
        target.version = version.into();
        let name = reference("name-key").unwrap_or("name");
        config
            .references
            .push((target, vec![spec(&format!("{path}/{name}"))]));
    }
}
