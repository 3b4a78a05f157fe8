//! Brings a document in any of Skaffold's schemas to the newest one.
//!
//! It works on the node tree, so a later error still points into the file as the user wrote it.

mod original;
mod patches;
mod reshape;
mod table;

pub use original::Original;
use table::{Change, ROWS, Row};

use super::tree;
use super::version::Version;
use crate::error::{Error, Result};
use crate::yaml::{Entry, Node, Value};

/// The last version of Skaffold 1, in which deployers rendered their own manifests.
const BEFORE_MANIFESTS: &str = "v2beta29";

/// Upgrades the module and its profiles, and gives a warning for each field that is dropped.
pub fn upgrade(document: &mut Node, version: Version, target: Version) -> Result<Vec<Error>> {
    let mut warnings = Vec::new();
    let leaves = |last: &str| version.is_at_most(last) && !target.is_at_most(last);
    let old = leaves(BEFORE_MANIFESTS);
    if old {
        each_pipeline(document, |pipeline| refuse_manifests(pipeline, version))?;
    }
    for row in ROWS.iter().filter(|row| leaves(row.last)) {
        // Only a patch on `artifactOverrides` reads the module, so no other needs a copy of it.
        let base = if row.field == "artifactOverrides" {
            document.clone()
        } else {
            Node::empty_map(&document.at)
        };
        each_patch(document, |patch| {
            patches::upgrade(patch, row, &base, &mut warnings)
        })?;
        each_pipeline(document, |pipeline| {
            let mut places = tree::select(pipeline, &tree::steps(row.scope)).into_iter();
            places.try_for_each(|place| apply(row, place, &mut warnings))
        })?;
    }
    if old {
        each_patch(document, |patch| Ok(patches::copy_helm(patch)))?;
        each_pipeline(document, |pipeline| {
            reshape::copy_helm(pipeline);
            order_manifests(pipeline);
            Ok(())
        })?;
    }
    Ok(warnings)
}

/// What became of a field that is unknown under `parent`, if an older schema had it there.
pub fn history(parent: &str, field: &str) -> Option<String> {
    ROWS.iter().rev().find_map(|row| {
        let mut path = tree::steps(row.scope);
        path.extend(tree::steps(row.field));
        path.retain(|step| *step != "*");
        let last = row.last;
        path.ends_with(&[parent, field]).then(|| match row.change {
            Change::Gone => format!("`{field}` was dropped after skaffold/{last}: remove it"),
            Change::To(new) | Change::ToList(new) | Change::Into(new, _) => {
                format!("after skaffold/{last} this became `{new}`")
            }
        })
    })
}

fn refuse_manifests(pipeline: &Node, version: Version) -> Result<()> {
    let entries = pipeline.as_map().map(|map| &map.0[..]).unwrap_or_default();
    match entries.iter().find(|entry| entry.key.text == "manifests") {
        Some(entry) => Err(
            Error::new(format!("unknown field `manifests` in {version}"))
                .at(&entry.key_at)
                .hint(format!(
                    "list the files under `deploy.kubectl.manifests`, or move to {}",
                    Version::newest_skaffold()
                )),
        ),
        None => Ok(()),
    }
}

fn each_pipeline(
    document: &mut Node,
    mut change: impl FnMut(&mut Node) -> Result<()>,
) -> Result<()> {
    change(document)?;
    tree::select(document, &["profiles", "*"])
        .into_iter()
        .try_for_each(change)
}

fn each_patch(
    document: &mut Node,
    mut change: impl FnMut(Node) -> Result<Vec<Node>>,
) -> Result<()> {
    let lists = tree::select(document, &["profiles", "*", "patches"]);
    for patches in lists.into_iter().filter_map(Node::as_list_mut) {
        for patch in std::mem::take(patches) {
            patches.extend(change(patch)?);
        }
    }
    Ok(())
}

fn apply(row: &Row, scope: &mut Node, warnings: &mut Vec<Error>) -> Result<()> {
    let Some((index, mut old)) =
        tree::take(scope, row.field).filter(|(_, old)| !old.value.is_null())
    else {
        return Ok(());
    };
    let target = match row.change {
        Change::Into(_, reshape) => return reshape(scope, old.value),
        Change::Gone => {
            let warning = Error::new(format!(
                "`{}` has no effect: it was dropped after skaffold/{}",
                row.field, row.last
            ));
            warnings.push(warning.at(&old.key_at).hint("remove it"));
            return Ok(());
        }
        Change::ToList(target) if tree::is_blank(&old.value) => target,
        Change::ToList(target) => {
            old.value = Node::list(vec![old.value.clone()], &old.value.at);
            target
        }
        Change::To(target) => target,
    };
    let (above, key) = target.rsplit_once('.').unwrap_or(("", target));
    let stays = row.field.rsplit_once('.').unwrap_or_default().0 == above;
    key.clone_into(&mut old.key.text);
    if let Some(parent) = tree::section(scope, &tree::steps(above)) {
        join(parent, old, stays.then_some(index))?;
    }
    Ok(())
}

/// Adds a field to a map. Where the map has it already, lists and maps are joined.
fn join(parent: &mut Node, new: Entry, index: Option<usize>) -> Result<()> {
    let Some(map) = parent.as_map_mut() else {
        return Ok(());
    };
    let Some(present) = map.get_mut(&new.key.text) else {
        map.0.insert(index.unwrap_or(map.0.len()), new);
        return Ok(());
    };
    match (&mut present.value, new.value.value) {
        (Value::List(items), Value::List(more)) => items.extend(more),
        (Value::Map(_), Value::Map(more)) => more
            .0
            .into_iter()
            .try_for_each(|entry| join(present, entry, None))?,
        (Value::Scalar(own), value) if own.is_null() => present.value = value,
        (Value::Scalar(own), Value::Scalar(other)) if own.text == other.text => {}
        _ => {
            let message = format!("this differs from the `{}` at {}", new.key.text, present.at);
            return Err(Error::new(message)
                .at(&new.key_at)
                .hint("the two are one field now: make them agree"));
        }
    }
    Ok(())
}

/// Puts `manifests` before `deploy`, with its sections in the order of the deployers they came from.
fn order_manifests(pipeline: &mut Node) {
    let Some((_, mut manifests)) = tree::take(pipeline, "manifests") else {
        return;
    };
    if let Some(sections) = manifests.value.as_map_mut() {
        sections
            .0
            .sort_by_key(|entry| (entry.value.at.line, entry.value.at.column));
    }
    if let Some(map) = pipeline.as_map_mut() {
        let deploy = map.0.iter().position(|entry| entry.key.text == "deploy");
        map.0.insert(deploy.unwrap_or(map.0.len()), manifests);
    }
}
