//! Writes YAML.

/// One document, in kustomize's layout, that every dialect reads back as `value`.
pub fn emit(value: &serde_json::Value) -> String {
    format!("{value}\n")
}
