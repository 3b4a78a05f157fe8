//! `docs/reference/config.md`.

use std::collections::VecDeque;

use indexmap::IndexMap;
use schemars::generate::SchemaSettings;

use super::schema::{self, Shape};
use super::{code, link, listed, publish, table};
use crate::config::model::Config;
use crate::config::rules::{self, EXCLUSIVE, NATIVE_ONLY, REQUIRED};

const START: &str = "\
# Config reference

Every field of `devloop.yaml` and of the newest `skaffold.yaml`. [The config](../config.md) explains profiles, modules
and templates, and `devloop schema` prints the same fields as a JSON Schema for editors.

An empty or null field counts as unset, and any scalar is good as a string. A section that can stand in several places
is described once, under the first of them.

";
const ONLY_NATIVE: &str = "Only in `devloop/v1`.";

/// Each section's type, with the shortest path that leads to it.
type Paths<'a> = IndexMap<&'a str, String>;

#[test]
fn the_published_config_reference_is_current() {
    let document = schema::of::<Config>(SchemaSettings::draft2020_12());
    let root = Shape::root(&document);
    let paths = shortest_paths(root);
    let mut page = format!("{START}## Top level\n\n{}", section("Config", root, &paths));
    add_sections(root, "", &paths, &mut page);
    publish("config.md", &page);
}

/// The sections directly inside this one, with their type names and paths.
fn inner_sections<'a>(shape: Shape<'a>, path: &str) -> Vec<(&'a str, String, Shape<'a>)> {
    let inner = shape.fields().into_iter().filter_map(|(field, shape)| {
        let shape = shape.item().unwrap_or(shape);
        let path = format!("{path}.{field}").trim_start_matches('.').to_owned();
        (!shape.fields().is_empty()).then_some((shape.name?, path, shape))
    });
    inner.collect()
}

fn shortest_paths(root: Shape<'_>) -> Paths<'_> {
    let mut paths = Paths::new();
    let mut queue = VecDeque::from(inner_sections(root, ""));
    while let Some((name, path, shape)) = queue.pop_front() {
        if !paths.contains_key(name) {
            queue.extend(inner_sections(shape, &path));
            paths.insert(name, path);
        }
    }
    paths
}

fn add_sections(outer: Shape, path: &str, paths: &Paths, page: &mut String) {
    for (name, inner_path, shape) in inner_sections(outer, path) {
        if paths[name] == inner_path {
            let level = if path.is_empty() { "##" } else { "###" };
            *page += &format!("{level} `{inner_path}`\n\n{}", section(name, shape, paths));
            add_sections(shape, &inner_path, paths, page);
        }
    }
}

fn section(name: &str, shape: Shape, paths: &Paths) -> String {
    let type_name = |field: Shape| field.type_name(&|it| link("section", &paths[it.name.unwrap()]));
    let (described, others): (Vec<_>, Vec<_>) =
        (shape.fields().into_iter()).partition(|(_, field)| field.is_described());

    let mut text = shape.type_description();
    let has = |name: &&&str| described.iter().any(|(field, _)| field == *name);
    let exclusive = Vec::from_iter(rules::fields(EXCLUSIVE, name).iter().filter(has));
    if !exclusive.is_empty() {
        text += &format!(" At most one of {} may be set.", listed(exclusive, "and"));
    }
    let rows = described.iter().map(|&(field, shape)| {
        let (mut description, mut default) = without_default(&shape.description());
        if rules::fields(REQUIRED, name).contains(&field) {
            default = "required".into();
        } else if default.is_empty() && shape.kind() == Some("boolean") && !shape.is_nullable() {
            default = "false".into();
        }
        for (word, meaning) in shape.words().iter().filter(|it| !it.1.is_empty()) {
            description += &format!("<br>`{word}`: {}.", meaning.trim_end_matches('.'));
        }
        if rules::fields(NATIVE_ONLY, name).contains(&field) && !description.contains(ONLY_NATIVE) {
            description += &format!(" {ONLY_NATIVE}");
        }
        [code(field), type_name(shape), default, description]
    });
    text += "\n\n";
    text += &table(["Field", "Type", "Default", "Description"], rows);
    if !others.is_empty() {
        let others = others.iter();
        let others = others.map(|&(field, shape)| format!("`{field}` ({})", type_name(shape)));
        text += &format!("Also accepted: {}.\n\n", Vec::from_iter(others).join(", "));
    }
    text
}

/// Takes the sentence "Default: ..." out of a doc comment.
fn without_default(description: &str) -> (String, String) {
    let Some((before, rest)) = description.split_once("Default: ") else {
        return (description.into(), String::new());
    };
    let last = (rest.strip_suffix('.').unwrap_or(rest), "");
    let (default, after) = rest.split_once(". ").unwrap_or(last);
    (format!("{before}{after}").trim().into(), default.into())
}
