//! Gets past the refusals of server-side apply that `kubectl apply` would not have met.

use serde_json::{Value, json};

use super::{Attempt, DeployTarget, Failure, Method, fields};
use crate::cluster::{ApiError, Detail, Request};
use crate::deploy::live::{Live, managed_fields};
use crate::deploy::place::DesiredObject;
use crate::deploy::remove::delete_request;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    TakeOver,
    DropRollingUpdate,
    RenameOldVersions,
}

impl Attempt<'_> {
    fn first_try_of(&mut self, remedy: Remedy) -> bool {
        let is_first = !self.tried.contains(&remedy);
        self.tried.push(remedy);
        is_first
    }

    pub(super) fn needs_plain_method(&self, refusal: &ApiError) -> bool {
        let is_unknown_field = refusal.says("field not declared in schema");
        let is_allowed = if is_unknown_field {
            !self.apply_options.validate
        } else {
            // Kubernetes 1.22 cannot create a Service by an apply that names a version.
            refusal.says("duplicate entries") || refusal.says("resourceVersion should not be set")
        };
        self.method == Method::Apply && refusal.code == 500 && is_allowed
    }

    /// The strategy whose `rollingUpdate` the server filled in, and now objects to.
    pub(super) fn strategy_in_the_way(&self, refusal: &ApiError) -> Option<&'static str> {
        let spec = &self.desired.object.body["spec"];
        ["strategy", "updateStrategy"].into_iter().find(|strategy| {
            let field = format!("spec.{strategy}.rollingUpdate");
            spec[strategy]["rollingUpdate"].is_null()
                && refusal.causes.iter().any(|cause| cause.field == field)
        })
    }
}

impl DeployTarget {
    /// Prepares the next attempt, or fails. Returns the object if it turns out to need no write.
    pub(super) async fn remedy(
        &self,
        attempt: &mut Attempt<'_>,
        refusal: ApiError,
    ) -> Result<Option<Live>, Failure> {
        let desired = attempt.desired;
        let is_other_object = refusal.is_conflict()
            || refusal
                .causes
                .iter()
                .any(|cause| cause.field == "metadata.uid");
        if is_other_object || (refusal.is_not_found() && attempt.live.is_some() && !attempt.looked)
        {
            (attempt.live, attempt.looked) = (self.fetch(desired).await?, true);
            return Ok(None);
        }
        // Older servers validate a Service merged with the one in the way, and never get to the conflict.
        if refusal.is_invalid() && attempt.live.is_none() && !attempt.looked {
            (attempt.live, attempt.looked) = (self.fetch(desired).await.ok().flatten(), true);
            if attempt.live.is_some() {
                return Ok(None);
            }
        }
        if attempt.needs_plain_method(&refusal) {
            attempt.method = Method::Plain;
            return Ok(None);
        }
        if refusal.is_forbidden() {
            return self
                .already_so(desired)
                .await
                .map(Some)
                .ok_or(refusal.into());
        }
        if refusal.says("invalid group/version") && attempt.first_try_of(Remedy::RenameOldVersions)
        {
            self.rewrite_managed_fields(desired, |entries| {
                in_version(entries, &desired.object.body["apiVersion"])
            })
            .await?;
            return Ok(None);
        }
        let Some(live) = attempt.live.clone().filter(|_| refusal.is_invalid()) else {
            return Err(refusal.into());
        };
        if let Some(strategy) = attempt
            .strategy_in_the_way(&refusal)
            .filter(|_| attempt.first_try_of(Remedy::DropRollingUpdate))
        {
            let kind = &desired.object.body["spec"][strategy]["type"];
            let patch = json!({"metadata": {"uid": live.uid}, "spec": {strategy: {"type": kind, "rollingUpdate": null}}});
            let request = Request::merge_patch(desired.path(), &patch)
                .query("fieldManager", &self.project.field_manager());
            self.cluster.send(&request).await?;
            return Ok(None);
        }
        if attempt.replaced || self.as_new(desired).await.is_err() {
            return Err(refusal.into());
        }
        self.check_replaceable(attempt, &live, refusal)?;
        match self
            .cluster
            .send(&delete_request(desired.path(), &live.uid, None))
            .await
        {
            Err(refusal) if !refusal.is_not_found() && !refusal.is_conflict() => {
                return Err(refusal.into());
            }
            _ => (attempt.live, attempt.replaced) = (self.outlast_deletion(desired).await?, true),
        }
        Ok(None)
    }

    /// Whether the server would take the manifest as a new object. If so, the update failed only
    /// because a field is immutable; a typo gives the same 422, and must not cost the old object.
    pub(super) async fn as_new(&self, desired: &DesiredObject) -> Result<(), ApiError> {
        let create = Request::post(
            desired.resource.path(&desired.id().namespace),
            &desired.object.body,
        );
        match self.cluster.send(&create.query("dryRun", "All")).await {
            // The old object still holds the port, the address or the quota that the new one needs.
            Err(refusal) if refusal.says("already allocated") || refusal.says("exceeded quota") => {
                Ok(())
            }
            Err(refusal) if !refusal.is_conflict() => Err(refusal),
            _ => Ok(()),
        }
    }

    fn check_replaceable(
        &self,
        attempt: &Attempt,
        live: &Live,
        refusal: ApiError,
    ) -> Result<(), Failure> {
        let id = attempt.desired.id();
        let hint = if live.keep || id.is_crd() || id.is_namespace() {
            "that field cannot change, and devloop never replaces this object; delete it yourself first"
        } else if !self.claims(attempt.desired, Some(live)) {
            "that field cannot change, and this project did not create the object; pass --force --adopt to replace it"
        } else if !attempt.apply_options.force {
            "that field is immutable; pass --force to delete the object and create it again"
        } else {
            return Ok(());
        };
        Err(Failure::Other(
            Failure::Refused(refusal).into_error_with(&attempt.desired.object, hint),
        ))
    }

    /// A user who may not write an object can still deploy if it is as they declare it.
    pub(super) async fn already_so(&self, desired: &DesiredObject) -> Option<Live> {
        let id = desired.id();
        let found = self
            .cluster
            .get(&desired.resource, &id.namespace, &id.name, Detail::Whole)
            .await
            .ok()??;
        let live = Live::of(&found, &self.project);
        (fields::holds(&found, &desired.object.body) && !live.terminating).then_some(live)
    }

    /// Makes the fields that kubectl, or the project that it is adopted from, set the project's own.
    pub(super) async fn take_over_fields(&self, attempt: &mut Attempt<'_>) -> Result<(), ApiError> {
        let desired = attempt.desired;
        let Some(live) = attempt
            .live
            .as_ref()
            .filter(|_| attempt.method == Method::Apply && fields::can_be_taken_over(desired.id()))
        else {
            return Ok(());
        };
        let mut predecessors = live.predecessors.clone();
        if self.would_adopt(desired, live) {
            predecessors.extend(live.owner.iter().map(|owner| format!("devloop-{owner}")));
        }
        if predecessors.is_empty() || !attempt.first_try_of(Remedy::TakeOver) {
            return Ok(());
        }
        let manager = self.project.field_manager();
        self.rewrite_managed_fields(desired, |entries| {
            fields::folded(entries, &predecessors, &manager)
        })
        .await
    }

    async fn rewrite_managed_fields(
        &self,
        desired: &DesiredObject,
        rewrite: impl Fn(&[Value]) -> Vec<Value>,
    ) -> Result<(), ApiError> {
        let (id, mut conflicts) = (desired.id(), 0);
        while let Some(found) = self
            .cluster
            .get(&desired.resource, &id.namespace, &id.name, Detail::Metadata)
            .await?
        {
            let steps = json!([
                {"op": "add", "path": "/metadata/managedFields", "value": rewrite(managed_fields(&found))},
                {"op": "replace", "path": "/metadata/resourceVersion", "value": found["metadata"]["resourceVersion"]},
            ]);
            match self
                .cluster
                .send(&Request::json_patch(desired.path(), &steps).metadata_only())
                .await
            {
                Err(refusal) if refusal.is_conflict() && conflicts < super::MOST_ATTEMPTS => {
                    conflicts += 1
                }
                other => return other.map(drop),
            }
        }
        Ok(())
    }
}

/// An entry in a version that its CRD has dropped makes every apply fail.
fn in_version(entries: &[Value], api_version: &Value) -> Vec<Value> {
    let mut entries = entries.to_vec();
    for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
        entry.insert("apiVersion".into(), api_version.clone());
    }
    entries
}
