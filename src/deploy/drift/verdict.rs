//! Tells an edit by hand from the work of the cluster. Nothing here does I/O.

use serde_json::Value;

use crate::deploy::fields::{Owners, holds, managed_fields, manager_of};
use crate::event::Drift;
use crate::manifest::Object;

/// Nothing marks a field manager as a controller, but nearly all have such a word in their name.
const CONTROLLER_WORDS: [&str; 8] = [
    "controller",
    "operator",
    "manager",
    "injector",
    "scaler",
    "keda",
    "k3s",
    "kube-",
];
/// These apply manifests of their own, so they compete with devloop as a person does.
const DEPLOYERS: [&str; 5] = [
    "devloop-",
    "kubectl",
    "kustomize-controller",
    "helm-controller",
    "argocd-",
];

/// `live` is None if the object does not exist.
pub fn drift_of(declared: &Object, live: Option<&Value>) -> Option<Drift> {
    let Some(live) = live.filter(|live| live["metadata"]["deletionTimestamp"].is_null()) else {
        return (!expires(declared)).then_some(Drift::Deleted);
    };
    let mut manifest = declared.body.clone();
    remove_owned(
        &mut manifest,
        &Owners::of(managed_fields(live), is_controller),
    );
    (!holds(live, &manifest)).then_some(Drift::Changed)
}

fn expires(object: &Object) -> bool {
    object.id.is("batch", "Job") && !object.body["spec"]["ttlSecondsAfterFinished"].is_null()
}

fn is_controller(entry: &Value) -> bool {
    let manager = manager_of(entry);
    !DEPLOYERS.iter().any(|name| manager.starts_with(name))
        && CONTROLLER_WORDS.iter().any(|word| manager.contains(word))
}

fn remove_owned(manifest: &mut Value, owners: &Owners) {
    match manifest {
        _ if owners.is_empty() => {}
        Value::Object(fields) => fields.retain(|name, value| {
            let owners = owners.field(name);
            remove_owned(value, &owners);
            !owners.is_atomic()
        }),
        Value::Array(items) => {
            let owned = owners.items();
            for item in items {
                let owners = owned.owners(item);
                remove_owned(item, &owners);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::location::Location;

    fn declared(api_version: &str, kind: &str, spec: Value) -> Object {
        let metadata = json!({"name": "web"});
        let body =
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
        Object::new(body, &Location::default()).unwrap()
    }

    #[test]
    fn a_declared_field_drifts_unless_a_controller_has_taken_it() {
        let object = declared(
            "apps/v1",
            "Deployment",
            json!({"replicas": 1, "paused": true}),
        );
        let changed = Some(Drift::Changed);
        let cases = [
            ("kubectl", json!({"replicas": 3, "paused": true}), changed),
            ("k9s", json!({"replicas": 3, "paused": true}), changed),
            (
                "kustomize-controller",
                json!({"replicas": 3, "paused": true}),
                changed,
            ),
            (
                "devloop-my-operator",
                json!({"replicas": 3, "paused": true}),
                changed,
            ),
            (
                "kube-controller-manager",
                json!({"replicas": 3, "paused": true}),
                None,
            ),
            ("keda", json!({"replicas": 0, "paused": true}), None),
            ("keda", json!({"replicas": 0}), changed),
            (
                "kubectl",
                json!({"replicas": 1, "paused": true, "added": 1}),
                None,
            ),
        ];
        for (manager, spec, expected) in cases {
            let entry = json!({"manager": manager, "fieldsV1": {"f:spec": {"f:replicas": {}}}});
            let live = json!({"metadata": {"name": "web", "managedFields": [entry]}, "spec": spec});
            assert_eq!(drift_of(&object, Some(&live)), expected, "{live}");
        }
    }

    #[test]
    fn a_deletion_is_drift_unless_the_object_expires_by_itself() {
        let job = |spec| declared("batch/v1", "Job", spec);
        let terminating =
            json!({"metadata": {"name": "web", "deletionTimestamp": "2020-01-01T00:00:00Z"}});
        for live in [None, Some(&terminating)] {
            assert_eq!(drift_of(&job(json!({})), live), Some(Drift::Deleted));
            assert_eq!(
                drift_of(&job(json!({"ttlSecondsAfterFinished": 0})), live),
                None
            );
        }
    }
}
