//! The few facts that devloop keeps about an object in the cluster.

use serde_json::Value;

use super::ProjectId;
use super::digest::{digest, short_hash};
use super::fields::{self, Owners, Takeover, is_apply, managed_fields, manager_of};
use super::marks::{DIGEST_ANNOTATION, PROJECT_LABEL};
use super::normalise::POD_TEMPLATES;
use super::run_id::RunIds;

/// The field manager that writes an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manager {
    Project,
    /// For the objects of a release, so that Helm's next apply meets no conflict. They get neither
    /// the project's label nor a digest.
    Helm,
}

impl Manager {
    pub fn name(self, project: &ProjectId) -> String {
        match self {
            Self::Project => project.field_manager(),
            Self::Helm => "helm".into(),
        }
    }

    /// The manager that has written the object so far.
    fn of(object: &Value, project: &ProjectId) -> Self {
        let has_written = |manager: Self| {
            let name = manager.name(project);
            (managed_fields(object).iter()).any(|entry| manager_of(entry) == name)
        };
        if has_written(Self::Helm) && !has_written(Self::Project) {
            Self::Helm
        } else {
            Self::Project
        }
    }
}

#[derive(Debug, Clone)]
pub struct Live {
    pub uid: String,
    pub resource_version: String,
    /// The project that created or adopted it.
    pub owner: Option<String>,
    pub terminating: bool,
    /// The hash of the manifest that was last applied to it.
    pub digest: Option<String>,
    /// A hash of the uid and of the manager's fields with their values. While it stays the same,
    /// applying the same manifest again would do nothing.
    pub proof: Option<String>,
    /// A hash of everything that a write can change.
    pub(super) content: String,
    /// The manager that `proof` and the fields below are about.
    pub(super) manager: Manager,
    /// Whether an earlier manager has fields that must become this one's.
    pub(super) has_fields_to_take: bool,
    pub(super) owns_replicas: bool,
    pub(super) owns_service_account: bool,
    /// The fields in which the server refused a null at the last write, to leave out of the next.
    pub(super) refused_nulls: Vec<String>,
    pub(super) run_ids: RunIds,
}

impl Live {
    /// `object` must be whole, and not only its metadata.
    pub fn of(object: &Value, project: &ProjectId) -> Self {
        let metadata = &object["metadata"];
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let uid = text(&metadata["uid"]).unwrap_or_default();
        let manager = Manager::of(object, project);
        let name = manager.name(project);
        let entries = managed_fields(object);
        let is_own = |entry: &Value| manager_of(entry) == name && entry["subresource"].is_null();
        let own = Owners::of(entries, is_own);
        let own_apply = entries.iter().find(|it| is_own(it) && is_apply(it));
        let proof = own_apply.map(|entry| {
            let values = digest(&fields::owned_values(object, &own));
            short_hash(&[&uid, &digest(&entry["fieldsV1"]), &values])
        });
        let takeover = Takeover {
            manager: &name,
            follows_kubectl: manager == Manager::Project,
            adopted_from: None,
            releases_replicas: false,
        };
        let owns_account = |pod: &&[&str]| !own.path(pod).field("serviceAccountName").is_empty();
        Self {
            uid,
            resource_version: text(&metadata["resourceVersion"]).unwrap_or_default(),
            owner: text(&metadata["labels"][PROJECT_LABEL]),
            terminating: metadata["deletionTimestamp"].is_string(),
            digest: text(&metadata["annotations"][DIGEST_ANNOTATION]),
            proof,
            content: content_hash(object, !own.field("status").is_empty()),
            manager,
            has_fields_to_take: takeover.is_due(object),
            owns_replicas: !own.path(&["spec", "replicas"]).is_empty(),
            owns_service_account: POD_TEMPLATES.iter().any(owns_account),
            refused_nulls: Vec::new(),
            run_ids: RunIds::of(object),
        }
    }

    pub fn belongs_to(&self, project: &ProjectId) -> bool {
        self.owner.as_deref() == Some(project.as_str())
    }
}

/// Controllers write the status and the server its own metadata, so neither tells of a write.
fn content_hash(object: &Value, with_status: bool) -> String {
    let is_content = |name: &str| match name {
        "apiVersion" | "kind" | "metadata" => false,
        _ => with_status || name != "status",
    };
    let fields = object.as_object().into_iter().flatten();
    let fields = fields.map(|(name, value)| (name.as_str(), value));
    let metadata = ["labels", "annotations", "finalizers", "ownerReferences"];
    let metadata = metadata.map(|name| (name, &object["metadata"][name]));
    let content = fields.filter(|(name, _)| is_content(name)).chain(metadata);
    digest(&content.map(|(name, value)| (name, digest(value))).collect())
}
