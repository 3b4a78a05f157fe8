//! Words errors in the terms of the schema that the user wrote.
//!
//! An upgrade renames fields and rewrites the paths of patches, but each value keeps its place in
//! the file. That place leads back to what was written there.

use crate::config::model::Text;
use crate::error::Error;
use crate::location::Location;
use crate::yaml::{Node, Value};

/// A document before its upgrade.
pub struct Original(pub Node);

impl Original {
    /// For an error that names the field of `upgraded` that it is about, or the one above.
    pub fn reword_field(&self, error: Error, upgraded: &Node) -> Error {
        let keys_in = |tree| Some(find(tree, error.location()?)?.0);
        let Some((new, old)) = keys_in(upgraded).zip(keys_in(&self.0)) else {
            return error;
        };
        // A patch puts what it writes at a place where no field of that name ever stood.
        if old.contains(&"patches") {
            return error;
        }
        match new.iter().zip(&old).take(2).find(|(new, old)| new != old) {
            Some((new, old)) => error.reworded(&format!("`{new}`"), &format!("`{old}`")),
            None => error,
        }
    }

    /// For an error from following the `path` or `from` of a patch through `config`.
    pub fn reword_pointer(&self, error: Error, pointer: &Text, config: &Node) -> Error {
        let written = find(&self.0, &pointer.at).and_then(|(_, node)| node.as_str());
        let is_at_fault = error.location() == Some(&pointer.at);
        let Some(written) = written.filter(|it| is_at_fault && *it != pointer.as_str()) else {
            return error;
        };
        let (new, old) = differing_starts(pointer, written);
        if exists(config, new) {
            return error.reworded(&format!("`{new}"), &format!("`{old}"));
        }
        Error::new(format!(
            "cannot patch `{written}`: the config has no `{old}`"
        ))
        .at(&pointer.at)
        .hint("a patch sees only what is written, not defaults: write the section, even if empty")
    }
}

/// The two pointers without the steps that both end in. Each keeps a section and its field.
fn differing_starts<'a>(mut one: &'a str, mut other: &'a str) -> (&'a str, &'a str) {
    while let (Some((start, last)), Some((other_start, other_last))) =
        (one.rsplit_once('/'), other.rsplit_once('/'))
        && last == other_last
        && start.matches('/').count() >= 2
    {
        (one, other) = (start, other_start);
    }
    (one, other)
}

fn exists(config: &Node, pointer: &str) -> bool {
    let mut steps = pointer.split('/').skip(1);
    let found = steps.try_fold(config, |node, step| {
        let item = || node.as_list()?.get(step.parse::<usize>().ok()?);
        node.get(step).or_else(item)
    });
    found.is_some()
}

/// The innermost value or field at this place, with the keys that lead to it, last first.
fn find<'a>(node: &'a Node, at: &Location) -> Option<(Vec<&'a str>, &'a Node)> {
    let inner = match &node.value {
        Value::Scalar(_) => None,
        Value::List(items) => items.iter().find_map(|item| find(item, at)),
        Value::Map(map) => map.0.iter().find_map(|entry| {
            let own = || (entry.key_at == *at).then(|| (Vec::new(), &entry.value));
            let (mut keys, found) = find(&entry.value, at).or_else(own)?;
            keys.push(&entry.key.text);
            Some((keys, found))
        }),
    };
    inner.or_else(|| (node.at == *at).then(|| (Vec::new(), node)))
}
