//! A label or annotation that one transformer adds in several places of an object is a single value
//! to kustomize: a later change to one copy, say in `metadata`, reaches the selector too.

use super::tree::spelling;
use crate::location::Location;
use crate::yaml::{Entry, Node, Value};

/// The copies are the entries whose key has the place of the setting that added them.
#[derive(Clone, Default)]
pub struct Twins(Vec<Entry>);

impl Twins {
    pub fn add(&mut self, entry: Entry) {
        self.0.push(entry);
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|twin| twin.key.text == key)
    }

    /// Gives every copy the value of one that has changed.
    pub fn settle(&mut self, object: &mut Node) {
        for twin in &mut self.0 {
            let mut copies = Vec::new();
            collect(object, &twin.key.text, &twin.key_at, &mut copies);
            let is_changed =
                |copy: &Node| copy.at != twin.value.at || spelling(copy) != spelling(&twin.value);
            if let Some(changed) = copies.iter().rfind(|copy| is_changed(copy)) {
                twin.value = (**changed).clone();
                copies
                    .into_iter()
                    .for_each(|copy| copy.clone_from(&twin.value));
            }
        }
    }
}

fn collect<'a>(node: &'a mut Node, key: &str, at: &Location, copies: &mut Vec<&'a mut Node>) {
    match &mut node.value {
        Value::Scalar(_) => {}
        Value::List(items) => items
            .iter_mut()
            .for_each(|item| collect(item, key, at, copies)),
        Value::Map(map) => {
            // Patches write in the order of the keys, and the last write wins.
            let mut entries: Vec<_> = map.0.iter_mut().collect();
            entries.sort_by(|a, b| a.key.text.cmp(&b.key.text));
            for entry in entries {
                if entry.key.text == key && entry.key_at == *at {
                    copies.push(&mut entry.value);
                } else {
                    collect(&mut entry.value, key, at, copies);
                }
            }
        }
    }
}
