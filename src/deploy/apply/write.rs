//! The request that writes an object.

use serde_json::{Value, json};

use super::{Attempt, DeployTarget, fields};
use crate::cluster::{ApiError, Detail, Reply, Request};
use crate::deploy::live::{Live, managed_fields};
use crate::deploy::marks::{DIGEST_ANNOTATION, PROJECT_LABEL};
use crate::deploy::place::DesiredObject;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Apply,
    /// Create, or merge-patch: for what kubectl accepts and server-side apply does not.
    Plain,
}

impl DeployTarget {
    /// Creates the object if `attempt` knows of none, and else updates that very one. Neither can
    /// turn into the other, which is what makes the project's label trustworthy.
    pub(super) async fn write(
        &self,
        attempt: &Attempt<'_>,
        dry_run: bool,
    ) -> Result<Reply, ApiError> {
        let (desired, live) = (attempt.desired, attempt.live.as_ref());
        let mut body = self.body(desired, live);
        let request = match (attempt.method, live) {
            (Method::Apply, Some(_)) => Request::apply(desired.path(), &body),
            (Method::Apply, None) => {
                // No object has this version, and the server drops it from a new one.
                body["metadata"]["resourceVersion"] = json!("1");
                Request::apply(desired.path(), &body)
            }
            (Method::Plain, Some(live)) => {
                self.null_dropped_fields(desired, live, &mut body).await?;
                Request::merge_patch(desired.path(), &body)
            }
            (Method::Plain, None) => {
                Request::post(desired.resource.path(&desired.id().namespace), &body)
            }
        };
        // Strict would refuse what the plain method is for; the server's warnings are shown.
        let request = request.query("fieldManager", &self.project.field_manager());
        if dry_run {
            return self.cluster.send(&request.query("dryRun", "All")).await;
        }
        self.send_to_the_end(request.metadata_only()).await
    }

    pub(super) fn body(&self, desired: &DesiredObject, live: Option<&Live>) -> Value {
        let mut body = desired.object.body.clone();
        let metadata = &mut body["metadata"];
        metadata["annotations"][DIGEST_ANNOTATION] = json!(desired.digest);
        if self.claims(desired, live) {
            metadata["labels"][PROJECT_LABEL] = json!(self.project.as_str());
        }
        if let Some(live) = live {
            metadata["uid"] = json!(live.uid);
        }
        body
    }

    /// A merge patch leaves what it does not name, so fields that left the manifest are nulled.
    async fn null_dropped_fields(
        &self,
        desired: &DesiredObject,
        live: &Live,
        patch: &mut Value,
    ) -> Result<(), ApiError> {
        let (id, manager) = (desired.id(), self.project.field_manager());
        let current = self
            .cluster
            .get(&desired.resource, &id.namespace, &id.name, Detail::Metadata)
            .await?
            .unwrap_or_default();
        for entry in managed_fields(&current) {
            let name = entry["manager"].as_str().unwrap_or_default();
            if name == manager
                || (fields::can_be_taken_over(id)
                    && live.predecessors.iter().any(|other| other == name))
            {
                fields::null_missing(&entry["fieldsV1"], patch);
            }
        }
        Ok(())
    }
}
