//! Keeps the label that Skaffold puts into pod templates.
//!
//! Removing it would replace every pod, and the server refuses that in a Job, a selector or a claim
//! template. So wherever the live object has it below `spec`, each write repeats it.

use serde_json::Value;

const LABEL: &str = "skaffold.dev/run-id";
const LABEL_MAPS: [&str; 2] = ["labels", "matchLabels"];

/// The run ids of one live object.
#[derive(Debug, Clone, Default)]
pub struct RunIds(Vec<RunId>);

#[derive(Debug, Clone)]
struct RunId {
    /// A JSON pointer to the map that has the labels.
    parent: String,
    field: &'static str,
    value: Value,
}

impl RunIds {
    pub fn of(object: &Value) -> Self {
        Self(found_in(&object["spec"], "spec"))
    }

    /// Adds each to the manifest, unless that lacks its place or has a run id of its own there.
    pub fn keep_in(&self, manifest: &mut Value) {
        for id in &self.0 {
            let Some(Value::Object(parent)) = manifest.pointer_mut(&id.parent) else {
                continue;
            };
            let labels = parent.entry(id.field).or_insert(Value::Null);
            if (labels.is_null() || labels.is_object()) && labels[LABEL].is_null() {
                labels[LABEL] = id.value.clone();
            }
        }
    }
}

/// Pointers start with `step`. They are built on the way back, as most objects have no run id.
fn found_in(value: &Value, step: impl ToString) -> Vec<RunId> {
    let mut found = Vec::new();
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                found.extend(found_in(item, index));
            }
        }
        Value::Object(fields) => {
            for (name, child) in fields {
                let field = LABEL_MAPS.into_iter().find(|field| field == name);
                match field.zip(child.get(LABEL)) {
                    Some((field, value)) => found.push(RunId {
                        parent: String::new(),
                        field,
                        value: value.clone(),
                    }),
                    None => found.extend(found_in(child, name)),
                }
            }
        }
        _ => {}
    }
    for id in &mut found {
        let step = step.to_string().replace('~', "~0").replace('/', "~1");
        id.parent = format!("/{step}{}", id.parent);
    }
    found
}

/// Takes the label out everywhere, with any map of labels that is then empty.
pub fn remove_run_ids(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_run_ids),
        Value::Object(fields) => fields.retain(|name, child| {
            remove_run_ids(child);
            let is_empty = child.is_null() || child.as_object().is_some_and(|it| it.is_empty());
            name != LABEL && !(is_empty && LABEL_MAPS.contains(&name.as_str()))
        }),
        _ => {}
    }
}
