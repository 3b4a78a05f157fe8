//! Decides which fields of earlier managers become the writer's own.
//!
//! The next apply removes an own field that the manifest lacks. So a field is taken over only if it
//! came from an earlier version of the same manifest, and never because someone else set it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::owners::ItemKey;
use super::{is_apply, managed_fields, manager_of};
use crate::manifest::ObjectId;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The fields of one entry, each as its keys in `fieldsV1`.
type Paths<'a> = BTreeSet<Vec<&'a str>>;

/// The server fills in fields of a Job and a Pod that cannot change afterwards, and several parties
/// often label one Namespace.
pub fn can_be_taken_over(id: &ObjectId) -> bool {
    !(id.is("batch", "Job") || id.is("", "Pod") || id.is_namespace())
}

pub struct Takeover<'a> {
    pub manager: &'a str,
    /// Whether kubectl, or Skaffold through it, may have applied this manifest before.
    pub follows_kubectl: bool,
    /// The manager of the project that the object is adopted from, or that a release takes it from.
    pub adopted_from: Option<String>,
    /// Whether the manager gives up `spec.replicas`, which then keeps its value.
    pub releases_replicas: bool,
}

impl Takeover<'_> {
    /// Whether [`Self::entries`] may have anything to take, whatever the manifest is.
    pub fn is_due(&self, object: &Value) -> bool {
        let mut entries = managed_fields(object).iter();
        entries.any(|entry| !self.taken(object, entry, object).is_empty())
    }

    /// The object's `managedFields` after the takeover, or None if they stay as they are.
    pub fn entries(&self, object: &Value, manifest: &Value) -> Option<Vec<Value>> {
        let mut own = self.own_apply(object).cloned();
        let before = self.own_apply(object).map(paths_of).unwrap_or_default();
        let mut owned = before.clone();
        let mut entries = Vec::new();
        let mut has_taken = false;
        for entry in managed_fields(object) {
            let taken = self.taken(object, entry, manifest);
            if taken.is_empty() {
                entries.extend((!self.is_own_apply(entry)).then(|| entry.clone()));
                continue;
            }
            let rest = &paths_of(entry) - &taken;
            entries.extend((!rest.is_empty()).then(|| with_paths(entry.clone(), &rest)));
            own.get_or_insert_with(|| entry.clone());
            owned.extend(taken);
            has_taken = true;
        }
        if self.releases_replicas {
            owned.remove(&vec!["f:spec", "f:replicas"]);
        }
        let mut own = with_paths(own.filter(|_| has_taken || owned != before)?, &owned);
        own["manager"] = json!(self.manager);
        own["operation"] = json!("Apply");
        entries.insert(0, own);
        Some(entries)
    }

    fn is_own_apply(&self, entry: &Value) -> bool {
        manager_of(entry) == self.manager && is_apply(entry) && entry.get("subresource").is_none()
    }

    fn own_apply<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        let mut entries = managed_fields(object).iter();
        entries.find(|entry| self.is_own_apply(entry))
    }

    fn taken<'a>(&self, object: &'a Value, entry: &'a Value, manifest: &Value) -> Paths<'a> {
        let own = self.own_apply(object);
        match (manager_of(entry), own) {
            _ if entry.get("subresource").is_some() || self.is_own_apply(entry) => Paths::new(),
            (name, _) if name == self.manager || Some(name) == self.adopted_from.as_deref() => {
                paths_of(entry)
            }
            _ if !self.follows_kubectl => Paths::new(),
            // These two hold whatever anyone wrote: one before the server tracked the object, the
            // other by any command of an old kubectl.
            ("before-first-apply" | "kubectl", _) if !is_apply(entry) => {
                last_applied_paths(object, entry)
            }
            // What kubectl adds after devloop's first apply is someone's edit. What both declare
            // must still be able to leave the manifest.
            ("kubectl-client-side-apply" | "kubectl", Some(own)) => {
                if_any_value_in(object, &paths_of(entry) & &paths_of(own))
            }
            // An apply that shares no value with the manifest is another party's addition.
            ("kubectl-client-side-apply" | "kubectl", None) => {
                if_any_value_in(manifest, paths_of(entry))
            }
            _ => Paths::new(),
        }
    }
}

/// The entry's fields that kubectl's last-applied annotation lists, if the entry wrote that too.
fn last_applied_paths<'a>(object: &Value, entry: &'a Value) -> Paths<'a> {
    let text = object["metadata"]["annotations"][LAST_APPLIED].as_str();
    let Some(applied) = text.and_then(|text| serde_json::from_str(text).ok()) else {
        return Paths::new();
    };
    let key = format!("f:{LAST_APPLIED}");
    let is_annotation = |path: &Vec<&str>| *path == ["f:metadata", "f:annotations", &key];
    let mut paths = paths_of(entry);
    let has_annotation = paths.iter().any(is_annotation);
    paths.retain(|path| has_annotation && (is_annotation(path) || find(&applied, path).is_some()));
    paths
}

/// Whether the path is a list item or one of its keys, which everyone who adds to the item names.
fn is_only_identity(path: &[&str]) -> bool {
    match path {
        [.., last] if last.starts_with("k:") => true,
        [.., item, last] => match (ItemKey::parse(item), last.strip_prefix("f:")) {
            (Some(ItemKey::Fields(key)), Some(name)) => key.get(name).is_some(),
            _ => false,
        },
        _ => false,
    }
}

/// All of the paths if `object` has a value at one of them, and else none.
fn if_any_value_in<'a>(object: &Value, mut paths: Paths<'a>) -> Paths<'a> {
    let is_parent = |path: &Vec<&str>| {
        let mut later = paths.range::<Vec<_>, _>(path..).skip(1);
        later.next().is_some_and(|next| next.starts_with(path))
    };
    let is_value = |path: &Vec<&str>| {
        !is_only_identity(path)
            && !is_parent(path)
            && find(object, path).is_some_and(|value| *value != json!({}))
    };
    if !paths.iter().any(is_value) {
        paths.clear();
    }
    paths
}

fn find<'a>(object: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter()
        .try_fold(object, |value, key| match key.strip_prefix("f:") {
            Some(name) => value.get(name),
            None => {
                let key = ItemKey::parse(key)?;
                value.as_array()?.iter().find(|item| key.names(item))
            }
        })
}

fn paths_of(entry: &Value) -> Paths<'_> {
    fn add<'a>(tree: &'a Value, path: &[&'a str], paths: &mut Paths<'a>) {
        for (key, child) in tree.as_object().into_iter().flatten() {
            if key == "." {
                paths.insert(path.to_vec());
                continue;
            }
            let path = [path, &[key]].concat();
            add(child, &path, paths);
            if *child == json!({}) {
                paths.insert(path);
            }
        }
    }
    let mut paths = Paths::new();
    add(&entry["fieldsV1"], &[], &mut paths);
    paths
}

fn with_paths(mut entry: Value, paths: &Paths) -> Value {
    let mut tree = json!({});
    // In reverse order, a place comes after everything inside it.
    for path in paths.iter().rev() {
        match path.iter().fold(&mut tree, |tree, key| &mut tree[key]) {
            leaf @ Value::Null => *leaf = json!({}),
            parent => parent["."] = json!({}),
        }
    }
    entry["fieldsV1"] = tree;
    entry
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is a manager, an operation and its keys of `data`. Gives the keys that become ours.
    fn taken_keys(entries: &[(&str, &str, &str)], last_applied: Option<&str>) -> String {
        let keys = |keys: &str, prefix: &str, value: Value| -> Value {
            let pair = |key| (format!("{prefix}{key}"), value.clone());
            keys.split(' ').map(pair).collect()
        };
        let entry = |&(manager, operation, owned): &(&str, &str, &str)| {
            let note = json!({"f:annotations": {format!("f:{LAST_APPLIED}"): {}}});
            let fields = json!({"f:data": keys(owned, "f:", json!({})), "f:metadata": note});
            json!({"manager": manager, "operation": operation, "fieldsV1": fields})
        };
        let applied = last_applied.map(|it| json!({"data": keys(it, "", json!(""))}).to_string());
        let metadata = json!({
            "managedFields": entries.iter().map(entry).collect::<Vec<_>>(),
            "annotations": {LAST_APPLIED: applied},
        });
        let object = json!({"metadata": metadata, "data": keys("a b c", "", json!(""))});
        let takeover = Takeover {
            manager: "us",
            follows_kubectl: true,
            adopted_from: None,
            releases_replicas: false,
        };
        let after = takeover.entries(&object, &json!({"data": {"a": ""}}));
        let owned = after.iter().flat_map(|entries| paths_of(&entries[0]));
        let data = owned.filter(|path| path[0] == "f:data");
        data.map(|path| &path[1][2..]).collect()
    }

    #[test]
    fn only_fields_of_an_earlier_manifest_are_taken_over() {
        let ours = ("us", "Apply", "a");
        let untracked = ("before-first-apply", "Update", "b c");
        let client_side = ("kubectl-client-side-apply", "Update", "a b");
        assert_eq!(taken_keys(&[ours, untracked], None), "");
        assert_eq!(taken_keys(&[ours, untracked], Some("b")), "ab");
        assert_eq!(taken_keys(&[client_side], Some("a b")), "ab");
        assert_eq!(taken_keys(&[ours, client_side], Some("a b")), "a");
        assert_eq!(taken_keys(&[("kubectl", "Apply", "a b")], None), "ab");
        assert_eq!(taken_keys(&[("kubectl", "Apply", "b")], None), "");
        let addition = ("kubectl-client-side-apply", "Update", "b");
        assert_eq!(taken_keys(&[addition], Some("b")), "");
        assert_eq!(taken_keys(&[("kubectl-edit", "Update", "b")], None), "");
        assert_eq!(taken_keys(&[ours, ("us", "Update", "c")], None), "ac");
    }
}
