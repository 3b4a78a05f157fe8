//! `patchesStrategicMerge` always applies before `patches`. Where a file lists them the other way
//! round and both set one field, the patch that stands last loses, which deserves a warning.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use crate::error::Error;
use crate::kustomize::kustomization::Kustomization;
use crate::kustomize::resource::Resource;
use crate::kustomize::tree;
use crate::location::Location;
use crate::yaml::{Node, Value};

/// Tracks which patch set each field, by the source location that every value keeps.
#[derive(Default)]
pub struct PatchOrderCheck {
    places: HashSet<Location>,
}

pub struct Setting {
    path: String,
    value: Option<Json>,
    at: Location,
}

impl PatchOrderCheck {
    /// Returns a tracker only if the file lists `patches` first.
    pub fn of(kustomization: &Kustomization) -> Option<Self> {
        let (general, strategic) = (
            kustomization.get("patches"),
            kustomization.get("patchesStrategicMerge"),
        );
        let is_reversed = general.at.file() == strategic.at.file()
            && (general.at.line, general.at.column) < (strategic.at.line, strategic.at.column);
        (general.is_set() && strategic.is_set() && is_reversed).then(Self::default)
    }

    pub fn note(&mut self, patch: &Node) {
        // A patch's id and the names of its items only say where it applies.
        let is_address = |path: &str| {
            ["apiVersion", "kind", "metadata.name", "metadata.namespace"].contains(&path)
                || path.ends_with("].name")
        };
        self.places.extend(
            settings(patch)
                .into_iter()
                .filter(|one| !is_address(&one.path))
                .map(|one| one.at),
        );
    }

    /// What `patchesStrategicMerge` set in the object.
    pub fn values_in(&self, resource: &Resource) -> Vec<Setting> {
        let mut all = settings(&resource.node);
        all.retain(|one| self.places.contains(&one.at));
        all
    }

    pub fn overwritten(
        &self,
        before: Vec<Setting>,
        resource: &Resource,
        patch: &Location,
    ) -> impl Iterator<Item = Error> {
        let after = settings(&resource.node);
        let surviving: HashSet<_> = after.iter().map(|one| &one.at).collect();
        let by_path: HashMap<_, _> = after.iter().map(|one| (&one.path, one)).collect();
        let warnings = before.iter().filter(|old| !surviving.contains(&old.at)).filter_map(|old| {
            let (verb, at) = match by_path.get(&old.path) {
                Some(new) if new.value == old.value => return None,
                Some(new) => ("overwrites", &new.at),
                None => ("removes", patch),
            };
            let message = format!("`patches` {verb} `{}`, which `patchesStrategicMerge` set at {}", old.path, old.at);
            Some(
                Error::new(message)
                    .about(&resource.id)
                    .at(at)
                    .note("`patchesStrategicMerge` always applies before `patches`, whatever their order in the file")
                    .hint("move that patch to the end of `patches` if it should win"),
            )
        });
        warnings.collect::<Vec<_>>().into_iter()
    }
}

fn settings(object: &Node) -> Vec<Setting> {
    fn collect(node: &Node, path: &str, all: &mut Vec<Setting>) {
        match &node.value {
            Value::Scalar(_) => all.push(Setting {
                path: path.trim_start_matches('.').into(),
                value: tree::to_json(node).ok(),
                at: node.at.clone(),
            }),
            Value::Map(map) => map
                .iter()
                .for_each(|(key, value)| collect(value, &format!("{path}.{key}"), all)),
            Value::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    match tree::text_at(item, "name") {
                        "" => collect(item, &format!("{path}[{index}]"), all),
                        name => collect(item, &format!("{path}[name={name}]"), all),
                    }
                }
            }
        }
    }
    let mut all = Vec::new();
    collect(object, "", &mut all);
    all
}
