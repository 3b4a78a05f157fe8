//! The request that writes an object.

use serde_json::{Value, json};

use super::{Attempt, DeployTarget, Manager};
use crate::cluster::{ApiError, Reply, Request};
use crate::deploy::fields::{self, Owners, managed_fields, manager_of};
use crate::deploy::marks::{DIGEST_ANNOTATION, PROJECT_LABEL};
use crate::deploy::normalise::{POD_TEMPLATES, drop_nulls};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Apply,
    /// A create or a merge patch, for what kubectl accepts and server-side apply does not.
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
        let desired = attempt.desired;
        let mut body = self.body(attempt);
        let request = match (attempt.method, &attempt.live) {
            (Method::Apply, Some(_)) => Request::apply(desired.path(), &body),
            (Method::Apply, None) => {
                // No object has this version, and the server drops it from a new one.
                body["metadata"]["resourceVersion"] = json!("1");
                Request::apply(desired.path(), &body)
            }
            (Method::Plain, Some(_)) => {
                let current = self.fetch_whole(desired).await?.unwrap_or_default();
                attempt.patch(&current, &self.merged(attempt, &current))
            }
            (Method::Plain, None) => {
                Request::post(desired.resource.path(&desired.id().namespace), &body)
            }
        };
        self.send_write(attempt, request, dry_run).await
    }

    pub(super) async fn send_write(
        &self,
        attempt: &Attempt<'_>,
        request: Request,
        dry_run: bool,
    ) -> Result<Reply, ApiError> {
        let request = request.query("fieldManager", attempt.options.manager.name(&self.project));
        if dry_run {
            return self.cluster.send(&request.query("dryRun", "All")).await;
        }
        self.send_to_the_end(request).await
    }

    pub(super) fn body(&self, attempt: &Attempt) -> Value {
        let (desired, live) = (attempt.desired, attempt.live.as_ref());
        let mut body = desired.object.body.clone();
        if !attempt.refused_nulls.is_empty() {
            drop_nulls(&mut body, &mut |path| {
                attempt.refused_nulls.contains(&path.join("."))
            });
        }
        if desired.id().is_built_in() {
            mirror_service_account(&mut body, live.is_some_and(|it| it.owns_service_account));
        }
        if let Some(live) = live {
            live.run_ids.keep_in(&mut body);
        }
        let metadata = &mut body["metadata"];
        if attempt.options.manager == Manager::Project {
            metadata["annotations"][DIGEST_ANNOTATION] = json!(desired.digest);
            if self.claims(desired, live) {
                metadata["labels"][PROJECT_LABEL] = json!(self.project.as_str());
            }
        }
        if let Some(live) = live {
            metadata["uid"] = json!(live.uid);
        }
        body
    }

    /// What a takeover and then an apply would make of `current`, before the server's defaults.
    pub(super) fn merged(&self, attempt: &Attempt, current: &Value) -> Value {
        let taken_over = self.entries_after_takeover(attempt, current);
        let entries = taken_over.as_deref().unwrap_or(managed_fields(current));
        let manager = attempt.options.manager.name(&self.project);
        let own = Owners::of(entries, |entry| manager_of(entry) == manager);
        let others = Owners::of(entries, |entry| manager_of(entry) != manager);
        fields::merged(current, &self.body(attempt), &own, &others)
    }
}

impl Attempt<'_> {
    /// The request that turns `current` into `wanted`, unless someone else writes first.
    pub(super) fn patch(&self, current: &Value, wanted: &Value) -> Request {
        let mut patch = fields::merge_patch(current, wanted);
        patch["metadata"]["resourceVersion"] = current["metadata"]["resourceVersion"].clone();
        Request::merge_patch(self.desired.path(), &patch)
    }
}

/// The server copies `serviceAccountName` to its old name `serviceAccount`, and back if it is empty.
/// So the copy would undo a removal of the first, and the first would undo a change of the second.
fn mirror_service_account(body: &mut Value, had_account: bool) {
    for path in POD_TEMPLATES {
        let pod = path
            .iter()
            .try_fold(&mut *body, |it, name| it.get_mut(name));
        let Some(Value::Object(pod)) = pod else {
            continue;
        };
        if pod.get("serviceAccountName").is_some_and(|name| name != "") {
            continue;
        }
        if let Some(name) = pod.get("serviceAccount").cloned() {
            pod.insert("serviceAccountName".into(), name);
        } else if had_account {
            pod.insert("serviceAccount".into(), "".into());
        }
    }
}
