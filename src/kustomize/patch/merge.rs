//! Strategic merge as kustomize does it, which is not quite as the API server does.

use std::collections::HashMap;
use std::mem::discriminant;

use super::keyed;
use crate::error::{Error, Result};
use crate::kustomize::resource::{NameHistory, Resource};
use crate::kustomize::schema::{Schema, Shape};
use crate::kustomize::session::Session;
use crate::kustomize::tree::{self, text_at};
use crate::yaml::{Entry, Map, Node, Value};

const DIRECTIVE: &str = "$patch";
/// A placeholder for kustomize's internal annotations, which a patch can remove.
const MARKER: &str = "internal.config.kubernetes.io/previousNames";

/// The parts of its target's id that a patch may change.
#[derive(Clone, Copy, Default)]
pub struct AllowedRenames {
    pub name: bool,
    pub kind: bool,
}

/// The patch for one value. Unpatched values are walked too, because kustomize drops blank ones.
pub enum Overlay<'a> {
    Nothing,
    Patch(&'a mut Node),
    /// The value came from the patch, and its directives and nulls have yet to be applied.
    Itself,
}

pub enum Outcome {
    Kept,
    Removed,
    Replaced(Node),
}

#[derive(PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// Applies the patch, and returns false if it deleted the object.
pub fn merge_into(
    resource: &mut Resource,
    mut patch: Node,
    renames: AllowedRenames,
    session: &Session,
) -> Result<bool> {
    let id = resource.id.clone();
    if renames.name || renames.kind {
        resource.remember_id();
    }
    let is_marked = resource.history != NameHistory::default();
    if is_marked {
        let marker = tree::string("", &patch.at);
        resource.annotations_mut().insert(MARKER, marker);
    }
    if let Some(version) = resource.node.get("apiVersion") {
        tree::map_at(&mut patch, &[]).insert("apiVersion", version.clone());
    }
    match Merger(&session.schema.borrow()).merge(&mut resource.node, Overlay::Patch(&mut patch), None)? {
        Outcome::Kept => {}
        Outcome::Removed => return Ok(false),
        Outcome::Replaced(ignored) => session.warn(
            Error::new("kustomize ignores a patch that has `$patch: replace` at its top, and so does devloop")
                .at(&ignored.at)
                .hint("put the directive inside `spec` or `data`"),
        ),
    }
    if is_marked && resource.annotations_mut().remove(MARKER).is_none() {
        resource.history = NameHistory::default();
    }
    if !renames.kind {
        tree::set(
            tree::map_at(&mut resource.node, &[]),
            "kind",
            tree::untyped(&id.of.kind, &resource.at),
        );
    }
    if !renames.name {
        resource.set_metadata("name", &id.name);
    }
    resource.set_metadata("namespace", &id.namespace);
    resource.aliased_labels.sync_copies(&mut resource.node);
    Ok(true)
}

#[derive(Clone, Copy)]
pub struct Merger<'a>(pub &'a Schema);

impl<'a> Merger<'a> {
    pub fn merge(
        self,
        node: &mut Node,
        mut over: Overlay,
        shape: Option<&'a Shape>,
    ) -> Result<Outcome> {
        match &over {
            Overlay::Patch(patch) if patch.is_null() => return Ok(Outcome::Removed),
            Overlay::Patch(patch) if node.is_null() => return self.adopt(patch, shape),
            Overlay::Patch(patch) if discriminant(&patch.value) != discriminant(&node.value) => {
                let (ours, theirs) = (patch.shape(), node.shape());
                return Err(Error::new(format!(
                    "the patch has {ours} where the object has {theirs}, at {}",
                    node.at
                ))
                .at(&patch.at));
            }
            // An explicit `null` stays, and a key with no value is dropped.
            Overlay::Nothing if node.is_null() && !tree::spelling(node).is_empty() => {
                return Ok(Outcome::Kept);
            }
            _ if node.is_null() => return Ok(Outcome::Removed),
            _ => {}
        }
        let patch = if let Overlay::Patch(patch) = &over {
            Some(&**patch)
        } else {
            None
        };
        let shape = shape.or_else(|| {
            [Some(&*node), patch]
                .into_iter()
                .flatten()
                .find_map(|one| self.shape_of(one))
        });
        if node.as_map().is_none() && merge_keys(node, shape).is_none() {
            return Ok(patch.map_or(Outcome::Kept, |patch| Outcome::Replaced(patch.clone())));
        }
        let directive = match &mut over {
            Overlay::Nothing => Directive::Merge,
            Overlay::Patch(patch) => take_directive(patch)?,
            Overlay::Itself => take_directive(node)?,
        };
        match (directive, over) {
            (Directive::Delete, _) => Ok(Outcome::Removed),
            (Directive::Replace, Overlay::Patch(patch)) => {
                let mut node = patch.clone();
                self.merge_inside(&mut node, Overlay::Itself, shape)?;
                Ok(Outcome::Replaced(node))
            }
            (_, over) => self.merge_inside(node, over, shape).map(|()| Outcome::Kept),
        }
    }

    /// Takes a value that only the patch has. kustomize ignores a list's directive here.
    pub fn adopt(self, patch: &Node, shape: Option<&'a Shape>) -> Result<Outcome> {
        let mut node = patch.clone();
        if node.is_null()
            || (node.as_map().is_some()
                && take_directive(&mut node).is_ok_and(|found| found == Directive::Delete))
        {
            return Ok(Outcome::Removed);
        }
        let shape = shape.or_else(|| self.shape_of(&node));
        self.merge_inside(&mut node, Overlay::Itself, shape)?;
        Ok(Outcome::Replaced(node))
    }

    /// An embedded object uses the schema of its own kind.
    fn shape_of(self, node: &Node) -> Option<&'a Shape> {
        self.0
            .of_kind(node.get("apiVersion")?.as_str()?, text_at(node, "kind"))
    }

    fn merge_inside(self, node: &mut Node, over: Overlay, shape: Option<&'a Shape>) -> Result<()> {
        let keys = merge_keys(node, shape);
        match (&mut node.value, keys) {
            (Value::Map(map), _) => self.merge_map(map, over, shape),
            (Value::List(items), Some(keys)) => keyed::merge(
                self,
                items,
                over,
                keys,
                shape.and_then(|list| self.0.of_items(list)),
            ),
            _ => Ok(()),
        }
    }

    fn merge_map(self, map: &mut Map, over: Overlay, shape: Option<&'a Shape>) -> Result<()> {
        let shape_at = |key: &str| self.0.of_field(shape?, key);
        let is_own = matches!(over, Overlay::Itself);
        let changes = match over {
            Overlay::Patch(Node {
                value: Value::Map(patch),
                ..
            }) => &mut patch.0[..],
            _ => &mut [],
        };
        let mut unused: HashMap<String, usize> = changes
            .iter()
            .enumerate()
            .map(|(index, change)| (change.key.text.clone(), index))
            .collect();
        for mut entry in std::mem::take(&mut map.0) {
            let over = match unused.remove(&entry.key.text) {
                Some(index) => Overlay::Patch(&mut changes[index].value),
                None if is_own => Overlay::Itself,
                None => Overlay::Nothing,
            };
            match self.merge(&mut entry.value, over, shape_at(&entry.key.text))? {
                Outcome::Removed => continue,
                Outcome::Kept => tree::protect(&mut entry.value),
                Outcome::Replaced(value) => tree::overwrite(&mut entry.value, value),
            }
            map.0.push(entry);
        }
        for change in changes
            .iter()
            .filter(|change| unused.contains_key(&change.key.text))
        {
            if let Outcome::Replaced(mut value) =
                self.adopt(&change.value, shape_at(&change.key.text))?
            {
                tree::protect(&mut value);
                let (key, key_at) = (change.key.clone(), change.key_at.clone());
                map.0.push(Entry { key, key_at, value });
            }
        }
        Ok(())
    }
}

fn merge_keys<'a>(node: &Node, shape: Option<&'a Shape>) -> Option<&'a [String]> {
    node.as_list().and(shape?.merge_keys.as_deref())
}

/// Removes and returns a map's `$patch` key, or a list's item that has only that key.
fn take_directive(patch: &mut Node) -> Result<Directive> {
    let holder = match &patch.value {
        Value::List(items) => items
            .iter()
            .find(|item| item.get(DIRECTIVE).is_some())
            .filter(|item| item.as_map().is_some_and(|map| map.0.len() == 1)),
        _ => Some(&*patch),
    };
    let Some(word) = holder.and_then(|holder| holder.get(DIRECTIVE)).cloned() else {
        return Ok(Directive::Merge);
    };
    let directive = match tree::spelling(&word) {
        "merge" => Directive::Merge,
        "replace" => Directive::Replace,
        "delete" => Directive::Delete,
        other => {
            return Err(Error::new(format!(
                "`$patch` must be merge, replace or delete, not `{other}`"
            ))
            .at(&word.at));
        }
    };
    match &mut patch.value {
        Value::List(items) => items.retain(|item| {
            !tree::is_empty(item) && text_at(item, DIRECTIVE) != tree::spelling(&word)
        }),
        Value::Map(map) => drop(map.remove(DIRECTIVE)),
        Value::Scalar(_) => {}
    }
    Ok(directive)
}
