//! Merges lists whose items are told apart by keys, such as containers by `name`.
//!
//! With one key, the patch's items come first and the rest follow. With several, only new items
//! come first. Where an item lacks a key, kustomize loses items or ignores the patch; its output
//! is what gets deployed, so the same happens here.

use indexmap::IndexSet;

use super::merge::{Merger, Outcome, Overlay};
use crate::error::{Error, Result};
use crate::kustomize::schema::Shape;
use crate::kustomize::tree;
use crate::yaml::Node;

/// An item's value for each key; empty where it has none.
type Identity = Vec<String>;

pub fn merge<'a>(
    merger: Merger<'a>,
    items: &mut Vec<Node>,
    over: Overlay,
    keys: &[String],
    shape: Option<&'a Shape>,
) -> Result<()> {
    let is_own = matches!(over, Overlay::Itself);
    let changes = match over {
        Overlay::Patch(patch) => patch.as_list_mut().map_or(&mut [][..], |list| list),
        _ => &mut [],
    };
    let mismatch = changes
        .iter()
        .chain(&*items)
        .find(|item| !item.is_null() && item.as_map().is_some() == keys.is_empty());
    if let Some(item) = mismatch {
        let wanted = if keys.is_empty() {
            "a single value"
        } else {
            "a map"
        };
        return Err(Error::new(format!("each item of this list must be {wanted}")).at(&item.at));
    }
    if keys.is_empty() {
        unite(items, changes);
        return Ok(());
    }
    let identities = identities(changes.iter().chain(&*items), keys);
    // A key that no item has does not count.
    let is_used = |index: &usize| {
        identities
            .iter()
            .any(|identity| !identity[*index].is_empty())
    };
    let mut used: Vec<usize> = (0..keys.len()).filter(is_used).collect();
    if used.is_empty() {
        used.extend(0..keys.len());
    }
    let keys: Vec<&str> = used.iter().map(|index| &*keys[*index]).collect();
    let mut merged = Vec::new();
    for identity in &identities {
        let values: Vec<&str> = used.iter().map(|index| &*identity[*index]).collect();
        let change = changes
            .iter_mut()
            .find(|item| is_named(item, &keys, &values));
        let own = items.iter_mut().find(|item| is_named(item, &keys, &values));
        let result = match (own, change) {
            (Some(own), change) => {
                let untouched = if is_own {
                    Overlay::Itself
                } else {
                    Overlay::Nothing
                };
                match merger.merge(own, change.map_or(untouched, Overlay::Patch), shape)? {
                    Outcome::Kept => Outcome::Replaced(own.clone()),
                    other => other,
                }
            }
            (None, Some(change)) => merger.adopt(change, shape)?,
            (None, None) => Outcome::Removed,
        };
        match result {
            Outcome::Replaced(item) => put(&mut merged, item, &keys, &values),
            _ => items.retain(|item| !tree::is_empty(item) && !is_covered(item, &keys, &values)),
        }
    }
    // The list's own items are written last, so `$patch: replace` on an item has no effect.
    for item in items.drain(..) {
        let values: Vec<String> = keys
            .iter()
            .filter_map(|key| item.get(key))
            .map(|value| tree::spelling(value).into())
            .collect();
        let values: Vec<&str> = values.iter().map(String::as_str).collect();
        if values.is_empty() {
            merged.clear();
        } else if keys.len() > 1 {
            merged.retain(|other| !is_covered(other, &keys, &values));
        }
        put(&mut merged, item, &keys, &values);
    }
    *items = merged;
    Ok(())
}

fn unite(items: &mut Vec<Node>, changes: &[Node]) {
    let all = changes
        .iter()
        .cloned()
        .chain(items.drain(..))
        .filter(|item| !item.is_null());
    let by_text: indexmap::IndexMap<_, _> = all
        .map(|item| (tree::spelling(&item).to_owned(), item))
        .collect();
    items.extend(by_text.into_values());
}

/// Lists the distinct identities. A missing key, such as a port's protocol, is filled in from a
/// match.
fn identities<'a>(items: impl Iterator<Item = &'a Node>, keys: &[String]) -> Vec<Identity> {
    let distinct: IndexSet<Identity> = items
        .map(|item| {
            keys.iter()
                .map(|key| tree::text_at(item, key).into())
                .collect()
        })
        .collect();
    let mut all = Vec::from_iter(distinct);
    if keys.len() == 1 {
        return all;
    }
    for one in 0..all.len() {
        let first = all[one].clone();
        for other in 0..all.len() {
            let pairs = || first.iter().zip(&all[other]);
            if pairs().any(|(a, b)| a == b)
                && pairs().all(|(a, b)| a == b || a.is_empty() || b.is_empty())
            {
                let whole: Identity = pairs().map(|(a, b)| a.max(b).clone()).collect();
                all[one].clone_from(&whole);
                all[other] = whole;
            }
        }
    }
    all
}

/// Whether the item has the values that are given, or if none is, has every key and empty.
fn is_named(item: &Node, keys: &[&str], values: &[&str]) -> bool {
    let is_blank = values.iter().all(|value| value.is_empty());
    let mut given = keys
        .iter()
        .zip(values)
        .filter(|(_, value)| is_blank || !value.is_empty());
    given.all(|(key, value)| {
        item.get(key)
            .is_some_and(|found| tree::spelling(found) == *value)
    })
}

/// Whether the item has each key, with that value or with any where the value is empty.
fn is_covered(item: &Node, keys: &[&str], values: &[&str]) -> bool {
    let mut pairs = keys.iter().zip(values);
    pairs.all(|(key, value)| {
        item.get(key)
            .is_some_and(|found| value.is_empty() || tree::spelling(found) == *value)
    })
}

/// Replaces the items that match the values, or appends the item if none does.
fn put(list: &mut Vec<Node>, item: Node, keys: &[&str], values: &[&str]) {
    list.retain(|other| !tree::is_empty(other));
    let mut is_placed = item.is_null();
    for other in list
        .iter_mut()
        .filter(|other| is_covered(other, keys, values))
    {
        other.clone_from(&item);
        is_placed = true;
    }
    if !is_placed {
        list.push(item);
    }
}
