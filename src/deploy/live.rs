//! What the metadata of an object in the cluster says about it.

use serde_json::Value;

use super::ProjectId;
use super::digest::{digest, short_hash};
use super::marks::{DIGEST_ANNOTATION, KEEP_ANNOTATION, PROJECT_LABEL};
use crate::manifest::ObjectId;

#[derive(Debug, Clone)]
pub struct Live {
    pub uid: String,
    pub resource_version: String,
    /// The project that created or adopted it.
    pub owner: Option<String>,
    pub terminating: bool,
    pub keep: bool,
    pub has_aggregation_rule: bool,
    /// The Helm release that installed it.
    pub release: Option<Box<ObjectId>>,
    /// Of the manifest that was last applied to it.
    pub digest: Option<String>,
    /// Covers the uid, the digest and the set of fields that the project manages. Whoever changes
    /// or removes one of those fields takes it out of the set, so while this stays the same,
    /// applying the same manifest would do nothing.
    pub proof: Option<String>,
    /// The names of those who applied it before, whose fields must become the project's.
    pub predecessors: Vec<String>,
}

impl Live {
    pub fn of(object: &Value, project: &ProjectId) -> Self {
        let metadata = &object["metadata"];
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let manager = project.field_manager();
        let entries = || {
            managed_fields(object)
                .iter()
                .filter(|entry| entry.get("subresource").is_none())
        };
        let is_own_apply =
            |entry: &&Value| entry["manager"] == *manager && entry["operation"] == "Apply";
        let (uid, applied) = (
            text(&metadata["uid"]).unwrap_or_default(),
            text(&metadata["annotations"][DIGEST_ANNOTATION]),
        );
        let proof = entries().find(is_own_apply).zip(applied.as_ref());
        let is_predecessor = |entry: &&Value| match entry["manager"].as_str().unwrap_or_default() {
            "kubectl-client-side-apply" | "kubectl" | "before-first-apply" => true,
            other => other == manager && !is_own_apply(entry),
        };
        Self {
            proof: proof
                .map(|(entry, applied)| short_hash(&[&uid, applied, &digest(&entry["fieldsV1"])])),
            predecessors: entries()
                .filter(is_predecessor)
                .filter_map(|entry| text(&entry["manager"]))
                .collect(),
            uid,
            resource_version: text(&metadata["resourceVersion"]).unwrap_or_default(),
            owner: text(&metadata["labels"][PROJECT_LABEL]),
            terminating: metadata["deletionTimestamp"].is_string(),
            keep: is_marked_keep(object),
            has_aggregation_rule: entries()
                .any(|entry| entry["fieldsV1"].get("f:aggregationRule").is_some()),
            release: release_of(&metadata["annotations"]).map(Box::new),
            digest: applied,
        }
    }

    pub fn belongs_to(&self, project: &ProjectId) -> bool {
        self.owner.as_deref() == Some(project.as_str())
    }
}

fn release_of(annotations: &Value) -> Option<ObjectId> {
    let namespace = annotations["meta.helm.sh/release-namespace"].as_str()?;
    let name = annotations["meta.helm.sh/release-name"].as_str()?;
    Some(ObjectId::release(namespace, name))
}

/// Any value but `false` counts, since a misspelt one must not cost the object.
pub fn is_marked_keep(object: &Value) -> bool {
    object["metadata"]["annotations"][KEEP_ANNOTATION]
        .as_str()
        .is_some_and(|value| value != "false")
}

pub fn managed_fields(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}
