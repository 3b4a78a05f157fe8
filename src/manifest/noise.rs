//! Takes out what the server and deploy tools write for themselves.

use serde_json::Value;

const SERVER_FIELDS: [&str; 6] = [
    "managedFields",
    "resourceVersion",
    "uid",
    "generation",
    "creationTimestamp",
    "selfLink",
];

/// The first two hold a whole copy of the object, secrets included.
const BOOKKEEPING: [&str; 6] = [
    "kapp.k14s.io/original",
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "devloop.dev/digest",
    "devloop.dev/project",
];

pub fn without_noise(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.shift_remove("status");
    }
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return object;
    };
    metadata.retain(|field, value| {
        let is_keyed = matches!(&**field, "labels" | "annotations");
        if let Some(keys) = value.as_object_mut().filter(|_| is_keyed) {
            keys.retain(|key, _| !BOOKKEEPING.contains(&&**key));
            return !keys.is_empty();
        }
        !SERVER_FIELDS.contains(&&**field)
    });
    object
}
