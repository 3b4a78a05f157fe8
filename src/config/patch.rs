//! A profile's JSON patches, on the node tree.
//!
//! Beyond RFC 6902, and as in Skaffold: a step `key=value` finds the maps below that have it, and
//! `copy` and `move` overwrite a list's item.

use super::model::{Patch, PatchOp, Text};
use super::tree;
use crate::error::{Error, Result};
use crate::yaml::{Dialect, Entry, Map, Node, Value};

/// Limits a config's size, far above any real one. `copy` can double a tree with each patch.
const MAX_VALUES: usize = 200_000;
const MAX_DEPTH: usize = 100;

pub fn apply(config: &mut Node, patch: &Patch) -> Result<()> {
    for path in resolve(config, &patch.path, patch.op == PatchOp::Add)? {
        apply_at(config, &path, patch).map_err(|error| bad_path(error, &patch.path))?;
    }
    if count(config, 0) > MAX_VALUES {
        let limits = format!("{MAX_VALUES} values or {MAX_DEPTH} levels");
        return Err(
            Error::new(format!("this patch grows the config past {limits}")).at(&patch.path.at),
        );
    }
    Ok(())
}

fn count(node: &Node, depth: usize) -> usize {
    match depth {
        MAX_DEPTH => MAX_VALUES,
        _ => {
            1 + children(node)
                .iter()
                .map(|(_, child)| count(child, depth + 1))
                .sum::<usize>()
        }
    }
}

fn bad_path(error: Error, path: &Text) -> Error {
    match error.location() {
        Some(_) => error,
        None => error.about(format!("cannot patch `{path}`")).at(&path.at),
    }
}

fn apply_at(config: &mut Node, path: &[String], patch: &Patch) -> Result<()> {
    let given = patch
        .value
        .as_ref()
        .map_or_else(|| Node::plain("null", &patch.path.at), |raw| raw.0.clone());
    let value = match patch.op {
        PatchOp::Remove => return remove(config, path),
        PatchOp::Test => {
            let same = node_at(config, path)?.to_json(Dialect::Kustomize)?
                == given.to_json(Dialect::Kustomize)?;
            return if same {
                Ok(())
            } else {
                Err(Error::new("it does not have the tested value"))
            };
        }
        PatchOp::Replace => return node_at(config, path).map(|slot| *slot = given),
        PatchOp::Add => given,
        PatchOp::Move | PatchOp::Copy => source(config, patch)?,
    };
    let Some((key, above)) = path.split_last() else {
        return Ok(());
    };
    if let [section] = above
        && ["build", "manifests", "deploy"].contains(&&**section)
    {
        tree::section(config, &[section]);
    }
    let parent = node_at(config, above)?;
    match &mut parent.value {
        Value::Map(map) if map.get(key).is_some() => map.insert(key, value),
        Value::Map(map) => map.0.push(Entry {
            key_at: patch.path.at.clone(),
            ..Entry::new(key, value)
        }),
        Value::List(items) => match key.parse::<usize>() {
            _ if key == "-" => items.push(value),
            Ok(index) if index < items.len() && patch.op != PatchOp::Add => items[index] = value,
            Ok(index) if index <= items.len() => items.insert(index, value),
            _ => return Err(missing(parent, above, key)),
        },
        Value::Scalar(_) => return Err(missing(parent, above, key)),
    }
    Ok(())
}

fn source(config: &mut Node, patch: &Patch) -> Result<Node> {
    let from = patch
        .from
        .as_ref()
        .ok_or_else(|| Error::new("`move` and `copy` need a `from`"))?;
    let path = resolve(config, from, false)?.swap_remove(0);
    let value = node_at(config, &path)
        .map_err(|error| bad_path(error, from))?
        .clone();
    if patch.op == PatchOp::Move {
        remove(config, &path)?;
    }
    Ok(value)
}

fn remove(config: &mut Node, path: &[String]) -> Result<()> {
    node_at(config, path)?;
    if let Some((key, above)) = path.split_last() {
        match (&mut node_at(config, above)?.value, key.parse::<usize>()) {
            (Value::List(items), Ok(index)) => drop(items.remove(index)),
            (Value::Map(map), _) => drop(map.remove(key)),
            _ => {}
        }
    }
    Ok(())
}

fn node_at<'a>(mut node: &'a mut Node, path: &[String]) -> Result<&'a mut Node> {
    for (depth, step) in path.iter().enumerate() {
        let index = match &node.value {
            Value::List(items) => step.parse().ok().filter(|index| *index < items.len()),
            Value::Map(map) => map.iter().position(|(key, _)| key == step),
            Value::Scalar(_) => None,
        };
        let index = index.ok_or_else(|| missing(node, &path[..depth], step))?;
        node = match node {
            Node {
                value: Value::List(items),
                ..
            } => &mut items[index],
            Node {
                value: Value::Map(map),
                ..
            } => &mut map.0[index].value,
            scalar => scalar,
        };
    }
    Ok(node)
}

fn missing(parent: &Node, above: &[String], step: &str) -> Error {
    let place = format!("`/{}`", above.join("/"));
    match &parent.value {
        Value::List(items) => Error::new(format!(
            "{place} has no item `{step}`: its length is {}",
            items.len()
        ))
        .hint("items count from 0, and `op: add` with `-` appends one"),
        Value::Map(map) => Error::new(format!("{place} has no `{step}`"))
            .suggest(step, map.iter().map(|(key, _)| key))
            .hint("a patch sees only what is written, not defaults: use `op: add` for a new field"),
        Value::Scalar(_) => Error::new(format!(
            "{place} is {}, so it has no `{step}`",
            parent.shape()
        )),
    }
}

/// The plain paths that a pointer stands for, last first so that removals do not shift them.
/// Never empty.
fn resolve(config: &mut Node, pointer: &Text, adds: bool) -> Result<Vec<Vec<String>>> {
    let Some(rest) = pointer.strip_prefix('/') else {
        return Err(Error::new("a patch's path must start with `/`")
            .at(&pointer.at)
            .hint("write it like `/build/artifacts/0/image`"));
    };
    let steps: Vec<_> = rest
        .split('/')
        .map(|step| step.replace("~1", "/").replace("~0", "~"))
        .collect();
    let mut paths = vec![Vec::new()];
    for (depth, step) in steps.iter().enumerate() {
        let mut longer = Vec::new();
        for mut path in paths {
            if let Some(wanted) = step.split_once('=') {
                let node = node_at(config, &path).map_err(|error| bad_path(error, pointer))?;
                find(node, wanted, &mut path, &mut longer);
                continue;
            }
            path.push(step.clone());
            if depth + 2 == steps.len() && matches!(&**step, "setValues" | "setValueTemplates") {
                node_at(config, &path)
                    .into_iter()
                    .for_each(|values| expose(values, &steps[depth + 1], adds));
            }
            longer.push(path);
        }
        if longer.is_empty() {
            return Err(bad_path(
                Error::new(format!("nothing has `{step}`")),
                pointer,
            ));
        }
        paths = longer;
    }
    paths.reverse();
    Ok(paths)
}

/// Lets a patch name nested Helm values as `image.tag`. As in Skaffold, adding `image` keeps them.
fn expose(values: &mut Node, key: &str, adds: bool) {
    if values
        .as_map()
        .is_some_and(|map| adds || map.get(key).is_none())
    {
        let flat = tree::flatten(values)
            .into_iter()
            .map(|(key, value)| Entry::new(key, value.clone()));
        values.value = Value::Map(Map(flat.collect()));
    }
}

fn find(
    node: &Node,
    (key, value): (&str, &str),
    path: &mut Vec<String>,
    found: &mut Vec<Vec<String>>,
) {
    if node.get(key).and_then(Node::as_str) == Some(value) {
        return found.push(path.clone());
    }
    for (step, child) in children(node) {
        path.push(step);
        find(child, (key, value), path, found);
        path.pop();
    }
}

fn children(node: &Node) -> Vec<(String, &Node)> {
    match &node.value {
        Value::Scalar(_) => Vec::new(),
        Value::List(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
            .collect(),
        Value::Map(map) => map
            .iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect(),
    }
}
