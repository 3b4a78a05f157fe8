//! The label and annotations by which Helm knows a release's objects.

use serde_json::Value;

use crate::manifest::ObjectId;

/// Selects the objects of every release.
pub const MANAGED_BY_HELM: &str = "app.kubernetes.io/managed-by=Helm";
const NAME_ANNOTATION: &str = "meta.helm.sh/release-name";
const NAMESPACE_ANNOTATION: &str = "meta.helm.sh/release-namespace";

/// Makes the object part of the release, whatever its chart says. The server reports a
/// `labels` or `annotations` that is no map.
pub fn mark(object: &mut Value, release: &ObjectId) {
    let marks = [
        ("labels", "app.kubernetes.io/managed-by", "Helm"),
        ("annotations", NAME_ANNOTATION, &release.name),
        ("annotations", NAMESPACE_ANNOTATION, &release.namespace),
    ];
    for (section, key, value) in marks {
        let pairs = &mut object["metadata"][section];
        if pairs.is_null() || pairs.is_object() {
            pairs[key] = value.into();
        }
    }
}

pub fn release_of(object: &Value) -> Option<ObjectId> {
    let annotation = |key| object["metadata"]["annotations"][key].as_str();
    Some(ObjectId::release(
        annotation(NAMESPACE_ANNOTATION)?,
        annotation(NAME_ANNOTATION)?,
    ))
}

pub fn is_hook(object: &Value) -> bool {
    object["metadata"]["annotations"]["helm.sh/hook"].is_string()
}
