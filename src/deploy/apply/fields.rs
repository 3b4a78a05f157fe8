//! Works on `managedFields`: the server's record of who set which field.

use serde_json::{Map, Value, json};

use crate::manifest::ObjectId;

/// Taking over drops the fields that the manifest lacks. A Job's and a Pod's were filled in by
/// the server and cannot change, and a Namespace is often labelled by several parties.
pub fn can_be_taken_over(id: &ObjectId) -> bool {
    !(id.is("batch", "Job") || id.is("", "Pod") || id.is_namespace())
}

/// `entries`, with those of `predecessors` folded into one apply by `manager`. The next apply then
/// removes what the manifest no longer has, as `kubectl apply` would.
pub fn folded(entries: &[Value], predecessors: &[String], manager: &str) -> Vec<Value> {
    let is_folded = |entry: &&Value| {
        let name = entry["manager"].as_str().unwrap_or_default();
        entry.get("subresource").is_none()
            && (name == manager || predecessors.iter().any(|other| other == name))
    };
    let (folded, others): (Vec<_>, Vec<_>) = entries.iter().partition(is_folded);
    let newest = folded
        .iter()
        .max_by_key(|entry| entry["time"].as_str())
        .map(|entry| (*entry).clone());
    let own = newest.map(|mut own| {
        for entry in folded {
            unite(&mut own["fieldsV1"], &entry["fieldsV1"]);
        }
        own["manager"] = json!(manager);
        own["operation"] = json!("Apply");
        own
    });
    own.into_iter().chain(others.into_iter().cloned()).collect()
}

fn unite(set: &mut Value, other: &Value) {
    let (Value::Object(set), Value::Object(other)) = (set, other) else {
        return;
    };
    // An empty map is a leaf; beside children, the same is written as the key ".".
    if set.is_empty() != other.is_empty() {
        set.insert(".".into(), Map::new().into());
    }
    for (key, children) in other {
        match set.get_mut(key) {
            Some(own) => unite(own, children),
            None => drop(set.insert(key.clone(), children.clone())),
        }
    }
}

/// Adds a null to a merge patch for each field of `set` that the patch lacks.
pub fn null_missing(set: &Value, patch: &mut Value) {
    let (Value::Object(set), Value::Object(patch)) = (set, patch) else {
        return;
    };
    for (name, children) in set
        .iter()
        .filter_map(|(key, children)| Some((key.strip_prefix("f:")?, children)))
    {
        let has_fields = children
            .as_object()
            .is_some_and(|children| children.keys().any(|key| key.starts_with("f:")));
        let is_shared = matches!(name, "labels" | "annotations" | "data");
        let absent = if has_fields && is_shared {
            Map::new().into()
        } else {
            Value::Null
        };
        null_missing(children, patch.entry(name).or_insert(absent));
    }
}

/// Whether `live` has everything that `manifest` says.
pub fn holds(live: &Value, manifest: &Value) -> bool {
    match (live, manifest) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| holds(&live[key], value)),
        (Value::Array(found), Value::Array(items)) => {
            found.len() == items.len()
                && found
                    .iter()
                    .zip(items)
                    .all(|(found, item)| holds(found, item))
        }
        _ => live == manifest,
    }
}
