//! Applies a row of the upgrade table to the paths and values of a profile's patches.

use super::table::{Change, Row};
use super::{apply, reshape};
use crate::config::tree::{self, get, set};
use crate::error::{Error, Result};
use crate::yaml::Node;

fn pointer(patch: &Node, field: &str) -> Vec<String> {
    let path = patch.get(field).and_then(Node::as_str).unwrap_or_default();
    path.split('/').skip(1).map(str::to_owned).collect()
}

fn point(patch: &mut Node, field: &str, steps: &[String]) {
    if let Some(node) = patch.get_mut(field) {
        *node = Node::string(format!("/{}", steps.join("/")), &node.at);
    }
}

/// Whether the path and the pattern match up to the end of the shorter one.
fn agree(path: &[String], pattern: &[&str]) -> bool {
    path.iter()
        .zip(pattern)
        .all(|(step, wanted)| step == wanted || *wanted == "*")
}

/// The patches that mean what `patch` meant. `base` is the module before this row changed it.
pub fn upgrade(
    mut patch: Node,
    row: &Row,
    base: &Node,
    warnings: &mut Vec<Error>,
) -> Result<Vec<Node>> {
    let (path, scope) = (pointer(&patch, "path"), tree::steps(row.scope));
    let field = tree::steps(row.field);
    let whole = [&scope[..], &field[..]].concat();
    move_pointer(&mut patch, "from", row);
    if path.is_empty() || !agree(&path, &whole) {
        return Ok(vec![patch]);
    }
    if path.len() <= scope.len() {
        let places = patch
            .get_mut("value")
            .map(|value| tree::select(value, &scope[path.len()..]));
        for place in places.unwrap_or_default() {
            apply(row, place, warnings)?;
        }
    } else if path.len() < whole.len() {
        return split_value(patch, row, &path, warnings);
    } else if row.field == "artifactOverrides" {
        return Ok(image_patches(&patch, &path, base));
    } else {
        if let (Change::ToList(_), Some(value)) = (row.change, patch.get_mut("value"))
            && path.len() == whole.len()
        {
            *value = Node::list(vec![value.clone()], &value.at);
        }
        move_pointer(&mut patch, "path", row);
    }
    Ok(vec![patch])
}

fn move_pointer(patch: &mut Node, which: &str, row: &Row) {
    let (Change::To(target) | Change::ToList(target) | Change::Into(target, _)) = row.change else {
        return;
    };
    // These change their meaning with their name. A patch on one is reported as a bad path.
    if matches!(
        row.field,
        "skipPush" | "remote" | "imageStrategy" | "plugin" | "executionEnvironment"
    ) {
        return;
    }
    let (mut path, scope, field) = (
        pointer(patch, which),
        tree::steps(row.scope),
        tree::steps(row.field),
    );
    let end = scope.len() + field.len();
    if path.len() >= end && agree(&path, &[&scope[..], &field[..]].concat()) {
        let mut target = tree::steps(target);
        if path.len() > end && matches!(row.change, Change::ToList(_)) {
            target.push("0");
        }
        path.splice(scope.len()..end, target.into_iter().map(str::to_owned));
        point(patch, which, &path);
    }
}

/// The patch's value holds the old field, whose new place may lie outside the value.
fn split_value(
    mut patch: Node,
    row: &Row,
    path: &[String],
    warnings: &mut Vec<Error>,
) -> Result<Vec<Node>> {
    let (scope, inner) = path.split_at(tree::steps(row.scope).len());
    let (Some(value), inner) = (get(&patch, "value"), inner.join(".")) else {
        return Ok(vec![patch]);
    };
    let mut place = Node::empty_map(&value.at);
    set(&mut place, &inner, value.clone());
    apply(row, &mut place, warnings)?;
    if let Some((_, kept)) = tree::take(&mut place, &inner) {
        set(&mut patch, "value", kept.value);
    }
    let mut patches = vec![patch.clone()];
    if let Change::To(target) | Change::Into(target, _) = row.change
        && let Some(moved) = get(&place, target)
    {
        let steps = tree::steps(target).into_iter().map(str::to_owned);
        point(
            &mut patch,
            "path",
            &scope.iter().cloned().chain(steps).collect::<Vec<_>>(),
        );
        set(&mut patch, "op", Node::string("add", &moved.at));
        set(&mut patch, "value", moved.clone());
        patches.push(patch);
    }
    Ok(patches)
}

/// A patch at or below `/deploy/helm/releases/N/artifactOverrides`.
fn image_patches(patch: &Node, path: &[String], base: &Node) -> Vec<Node> {
    let (release_path, below) = path.split_at(4);
    let releases = get(base, "deploy.helm.releases")
        .and_then(Node::as_list)
        .unwrap_or_default();
    let release = release_path[3]
        .parse()
        .ok()
        .and_then(|index: usize| releases.get(index));
    let written = release.and_then(|release| get(release, "artifactOverrides"));
    let one_key = below.len() > 1;
    let mut release_path = release_path.to_vec();
    if one_key {
        // As in Skaffold, this changes only the copy of the release that takes effect.
        "manifests".clone_into(&mut release_path[0]);
    }
    let mut overrides = get(patch, "value")
        .or(written.filter(|_| !one_key))
        .unwrap_or(&Node::string("", &patch.at))
        .clone();
    if one_key {
        let value = std::mem::replace(&mut overrides, Node::empty_map(&patch.at));
        overrides
            .as_map_mut()
            .into_iter()
            .for_each(|map| map.insert(&below[1..].join("."), value.clone()));
    }
    let one = |key: Option<String>, value: Node| {
        let mut patch = patch.clone();
        let steps = release_path
            .iter()
            .cloned()
            .chain(["setValueTemplates".to_owned()])
            .chain(key);
        point(&mut patch, "path", &steps.collect::<Vec<_>>());
        if patch.get("value").is_some() {
            if !one_key {
                set(&mut patch, "op", Node::string("add", &value.at));
            }
            set(&mut patch, "value", value);
        }
        patch
    };
    let templates = reshape::image_templates(&overrides, release);
    if one_key
        || written
            .or(release.and_then(|release| get(release, "setValueTemplates")))
            .is_some()
    {
        return templates
            .into_iter()
            .map(|(key, template)| one(Some(key), template))
            .collect();
    }
    let mut all = Node::empty_map(&overrides.at);
    for (key, template) in templates {
        all.as_map_mut()
            .into_iter()
            .for_each(|map| map.insert(&key, template.clone()));
    }
    vec![one(None, all)]
}

/// A patch on Helm's releases has to change both copies of them.
pub fn copy_helm(patch: Node) -> Vec<Node> {
    let mut copy = patch.clone();
    for field in ["path", "from"] {
        match &mut pointer(&copy, field)[..] {
            [_, _, hooks, ..] if hooks == "hooks" && field == "path" => return vec![patch],
            steps @ [_, _, ..] if steps[..2] == ["deploy", "helm"] => {
                steps[0] = "manifests".to_owned();
                point(&mut copy, field, steps);
            }
            _ if field == "path" => return vec![patch],
            _ => {}
        }
    }
    if pointer(&copy, "path").len() == 2 {
        tree::take(&mut copy, "value.hooks");
    }
    vec![copy, patch]
}
