//! The order of a deploy, in words.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::waves;
use crate::config::model::ApplyMode;
use crate::error::Error;
use crate::manifest::{Object, ObjectId};

/// A module's share of a deploy. Its objects are placed.
pub struct Stage {
    /// None in a project of one module.
    pub title: Option<String>,
    pub mode: ApplyMode,
    /// In steps, each of which needs the one before.
    pub releases: Vec<Vec<ObjectId>>,
    pub objects: Vec<Object>,
}

/// The numbered steps, and an error for each object that `sequential` sends too early.
pub fn outline(stages: &[Stage]) -> (String, Vec<Error>) {
    let (mut text, mut too_early, mut step) = (String::new(), Vec::new(), 0);
    let containers = containers(stages);
    let mut sent = HashSet::new();
    for stage in stages
        .iter()
        .filter(|stage| !stage.objects.is_empty() || !stage.releases.is_empty())
    {
        let mut steps = Vec::new();
        if stage.mode == ApplyMode::Batch {
            steps.push(hoisted(stage, &containers, &mut sent));
        }
        let names =
            |step: &Vec<ObjectId>| step.iter().map(|release| format!("{release:#}")).collect();
        steps.extend(stage.releases.iter().map(names));
        let mut rest = Vec::new();
        for object in &stage.objects {
            for container in
                needed(&object.id, &containers).filter(|container| sent.insert(&container.id))
            {
                let error = object.error(format!(
                    "it needs {}, which is declared later, at {}",
                    container.id, container.at
                ));
                too_early.push(
                    error.hint("move that up, or use `--apply-mode batch`, which sends it first"),
                );
                rest.push(container);
            }
            if sent.insert(&object.id) {
                rest.push(object);
            }
        }
        let place: HashMap<_, _> = stage
            .objects
            .iter()
            .enumerate()
            .rev()
            .map(|(place, object)| (&object.id, place))
            .collect();
        rest.sort_by_key(|object| place.get(&object.id).copied().unwrap_or(usize::MAX));
        steps.extend(waves(&rest, stage.mode).iter().map(|wave| {
            wave.iter()
                .map(|index| format!("{:#}", rest[*index].id))
                .collect()
        }));
        text.extend(stage.title.iter().map(|title| format!("Module {title}\n")));
        for lines in steps.iter().filter(|lines| !lines.is_empty()) {
            step += 1;
            for (index, line) in lines.iter().enumerate() {
                let number = if index == 0 {
                    format!("{step}.")
                } else {
                    String::new()
                };
                let _ = writeln!(text, "{number:>4} {line}");
            }
        }
    }
    (text, too_early)
}

/// Namespaces by name, and CRDs by the group and kind that they add.
type Containers<'a> = HashMap<(&'a str, &'a str), &'a Object>;

fn containers<'a>(stages: &'a [Stage]) -> Containers<'a> {
    let key = |object: &'a Object| match &object.body["spec"] {
        _ if object.id.is_namespace() => Some(("", &*object.id.name)),
        spec if object.id.is_crd() => spec["group"].as_str().zip(spec["names"]["kind"].as_str()),
        _ => None,
    };
    stages
        .iter()
        .flat_map(|stage| &stage.objects)
        .filter_map(|object| Some((key(object)?, object)))
        .collect()
}

fn needed<'a>(id: &'a ObjectId, containers: &Containers<'a>) -> impl Iterator<Item = &'a Object> {
    let definition = (!id.is_built_in()).then_some((&*id.group, &*id.kind));
    [Some(("", &*id.namespace)), definition]
        .into_iter()
        .filter_map(|key| containers.get(&key?).copied())
}

fn hoisted<'a>(
    stage: &'a Stage,
    containers: &Containers<'a>,
    sent: &mut HashSet<&'a ObjectId>,
) -> Vec<String> {
    let (mut lines, mut passes_others) = (Vec::new(), !stage.releases.is_empty());
    for id in stage
        .releases
        .iter()
        .flatten()
        .chain(stage.objects.iter().map(|object| &object.id))
    {
        for container in needed(id, containers).filter(|container| sent.insert(&container.id)) {
            lines.push(format!(
                "{}  (hoisted from {}: {id} needs it)",
                container.id, container.at
            ));
        }
        if !id.is_namespace() && !id.is_crd() {
            passes_others = true;
        } else if sent.insert(id) {
            lines.push(if passes_others {
                format!("{id}  (hoisted: Namespaces and CRDs go first)")
            } else {
                id.to_string()
            });
        }
    }
    lines
}
