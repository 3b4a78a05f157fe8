//! A label or annotation that one transformer adds in several places of an object is a single value
//! to kustomize: a later change to one copy, say in `metadata`, reaches the selector too.

use super::tree::spelling;
use crate::location::Location;
use crate::yaml::{Entry, Node, Value};

/// The entries that a transformer added more than once. Copies share the location of their key.
#[derive(Clone, Default)]
pub struct AliasedLabels(Vec<Entry>);

impl AliasedLabels {
    pub fn add(&mut self, entry: Entry) {
        self.0.push(entry);
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|label| label.key.text == key)
    }

    /// Gives every copy the value of one that has changed.
    pub fn sync_copies(&mut self, object: &mut Node) {
        for label in &mut self.0 {
            let mut copies = Vec::new();
            collect(object, &label.key.text, &label.key_at, &mut copies);
            let is_changed =
                |copy: &Node| copy.at != label.value.at || spelling(copy) != spelling(&label.value);
            if let Some(changed) = copies.iter().rfind(|copy| is_changed(copy)) {
                label.value = (**changed).clone();
                copies
                    .into_iter()
                    .for_each(|copy| copy.clone_from(&label.value));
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
