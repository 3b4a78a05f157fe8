//! Gets past the refusals of server-side apply that `kubectl apply` would not have met.

use super::{Attempt, DeployTarget, Failure, Manager, Method};
use crate::cluster::{ApiError, Reason, Request};
use crate::deploy::fields::{self, Path};
use crate::deploy::live::Live;
use crate::deploy::normalise::drop_nulls;
use crate::deploy::place::DesiredObject;
use crate::deploy::remove::delete_request;
use crate::event::Outcome;
use crate::plan::ownership::{Decision, KeepReason};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    TakeOver,
    RemoveClash,
    RenameOldVersions,
}

/// An admission policy that forbids an update answers 422 too, but names no field. Replacing the
/// object would get round that policy.
pub(super) fn rejects_a_field(api_error: &ApiError) -> bool {
    api_error.is_invalid() && api_error.causes.iter().any(|cause| !cause.field.is_empty())
}

impl Attempt<'_> {
    pub(super) fn first_try_of(&mut self, remedy: Remedy) -> bool {
        let is_first = !self.tried.contains(&remedy);
        self.tried.push(remedy);
        is_first
    }

    /// Changes the request if another form of it may pass, and says whether it did.
    pub(super) fn adjust_request(&mut self, api_error: &ApiError) -> bool {
        if self.method == Method::Plain {
            return false;
        }
        if self.drop_refused_nulls(api_error) {
            return true;
        }
        if self.needs_plain_method(api_error) {
            self.method = Method::Plain;
        }
        self.method == Method::Plain
    }

    /// Only the schema tells where a null is allowed, and not every user may read that.
    fn drop_refused_nulls(&mut self, api_error: &ApiError) -> bool {
        let causes = api_error.causes.iter();
        let named: Vec<_> = causes.map(|it| Path::parse(&it.field).fields()).collect();
        let before = self.refused_nulls.len();
        let mut body = self.desired.object.body.clone();
        drop_nulls(&mut body, &mut |path| {
            let field = path.join(".");
            let is_unknown = |name: &&str| api_error.names_unknown_field(name);
            let is_refused = named.contains(&field) || path.last().is_some_and(is_unknown);
            if is_refused && !self.refused_nulls.contains(&field) {
                self.refused_nulls.push(field);
            }
            is_refused
        });
        self.refused_nulls.len() > before
    }

    fn needs_plain_method(&self, api_error: &ApiError) -> bool {
        let (id, is_new) = (self.desired.id(), self.live.is_none());
        match api_error.code {
            // An aggregated API may lack server-side apply, or not create by it.
            405 | 415 => true,
            404 => is_new && !id.is_built_in() && api_error.missing_name() == Some(&id.name),
            500 if api_error.reason() == Reason::UnknownField => !self.options.validate,
            500 if api_error.reason() == Reason::DuplicateEntries => true,
            // Calico, and Kubernetes 1.22 for a Service, refuse a new object that names a version.
            400 | 422 | 500 => is_new && api_error.is_about_resource_version(),
            _ => false,
        }
    }
}

impl DeployTarget {
    /// Prepares the next attempt, or fails. Returns the object if it turns out to need no write.
    pub(super) async fn remedy(
        &self,
        attempt: &mut Attempt<'_>,
        api_error: ApiError,
    ) -> Result<Option<Live>, Failure> {
        let desired = attempt.desired;
        let is_other_object = api_error.is_conflict()
            || api_error
                .causes
                .iter()
                .any(|cause| cause.field == "metadata.uid");
        if is_other_object
            || (api_error.is_not_found() && attempt.live.is_some() && !attempt.has_fetched)
        {
            let was_absent = attempt.has_fetched && attempt.live.is_none();
            (attempt.live, attempt.has_fetched) = (self.fetch(desired).await?, true);
            // Nothing is in the way, so an aggregated API objects to the version in a new object.
            if was_absent && attempt.live.is_none() && !desired.id().is_built_in() {
                attempt.method = Method::Plain;
            }
            return Ok(None);
        }
        if attempt.adjust_request(&api_error) {
            return Ok(None);
        }
        // Older servers validate a Service merged with the one in the way, and never get to the conflict.
        if api_error.is_invalid() && attempt.live.is_none() && !attempt.has_fetched {
            (attempt.live, attempt.has_fetched) = (self.fetch(desired).await.ok().flatten(), true);
            if attempt.live.is_some() {
                return Ok(None);
            }
        }
        if api_error.is_forbidden() {
            return self
                .fetch_if_as_declared(desired)
                .await
                .map(Some)
                .ok_or(api_error.into());
        }
        if api_error.reason() == Reason::OutdatedManagedFields
            && attempt.first_try_of(Remedy::RenameOldVersions)
        {
            self.rename_old_versions(desired).await?;
            return Ok(None);
        }
        let Some(live) = attempt.live.clone().filter(|_| rejects_a_field(&api_error)) else {
            return Err(api_error.into());
        };
        if attempt.first_try_of(Remedy::RemoveClash) && self.remove_clash(attempt).await? {
            return Ok(None);
        }
        if attempt.outcome == Outcome::Replaced || self.dry_run_create(desired).await.is_err() {
            return Err(api_error.into());
        }
        self.check_replaceable(attempt, &live, api_error).await?;
        match self
            .cluster
            .send(&delete_request(desired.path(), &live.uid, None))
            .await
        {
            Err(api_error) if !api_error.is_not_found() && !api_error.is_conflict() => {
                return Err(api_error.into());
            }
            _ => attempt.outcome = Outcome::Replaced,
        }
        attempt.live = self.wait_for_deletion(attempt).await?;
        Ok(None)
    }

    /// Whether the server would take the manifest as a new object. If so, the update failed only
    /// because a field is immutable; a typo gives the same 422, and must not cost the old object.
    pub(super) async fn dry_run_create(&self, desired: &DesiredObject) -> Result<(), ApiError> {
        let create = Request::post(
            desired.resource.path(&desired.id().namespace),
            &desired.object.body,
        );
        match self.cluster.send(&create.query("dryRun", "All")).await {
            // The old object still holds the port, the address or the quota that the new one needs.
            Err(api_error)
                if matches!(
                    api_error.reason(),
                    Reason::AlreadyAllocated | Reason::QuotaExceeded
                ) =>
            {
                Ok(())
            }
            Err(api_error) if !api_error.is_conflict() => Err(api_error),
            _ => Ok(()),
        }
    }

    async fn check_replaceable(
        &self,
        attempt: &Attempt<'_>,
        live: &Live,
        api_error: ApiError,
    ) -> Result<(), Failure> {
        let hint = match self.why_irreplaceable(attempt, live).await? {
            Some(reason) => format!("that field cannot change, and {reason}"),
            None if attempt.options.force => return Ok(()),
            None => {
                "that field is immutable; pass --force to delete the object and create it again"
                    .into()
            }
        };
        Err(Failure::Other(
            Failure::Refused(api_error).into_error_with(&attempt.desired.object, &hint),
        ))
    }

    /// Why even `--force` would not replace the object, and what to do about it.
    pub(super) async fn why_irreplaceable(
        &self,
        attempt: &Attempt<'_>,
        live: &Live,
    ) -> Result<Option<String>, ApiError> {
        let is_own =
            attempt.options.manager == Manager::Helm || self.claims(attempt.desired, Some(live));
        Ok(match self.judge_replacement(attempt.desired, is_own).await? {
            Decision::Delete => None,
            Decision::Keep(KeepReason::ExistedBefore { .. } | KeepReason::OtherProject(_)) => {
                Some("this project did not create the object; pass --force --adopt to replace it".into())
            }
            Decision::Keep(reason) => Some(format!("devloop never replaces this object, since {reason}; delete it yourself first")),
        })
    }

    /// A user who may not write an object can still deploy if it is as they declare it.
    pub async fn fetch_if_as_declared(&self, desired: &DesiredObject) -> Option<Live> {
        let found = self.fetch_whole(desired).await.ok()??;
        let live = Live::of(&found, &self.project);
        (fields::holds(&found, &desired.object.body) && !live.terminating).then_some(live)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::cluster::Resource;
    use crate::deploy::apply::ApplyOptions;
    use crate::manifest::Object;

    #[test]
    fn only_an_api_that_cannot_create_by_an_apply_gets_a_post() {
        let body =
            json!({"apiVersion": "a.test/v1", "kind": "Policy", "metadata": {"name": "web"}});
        let object = Object::new(body, &Default::default()).unwrap();
        let resource = Resource::new("a.test", "v1", "Policy", "policies", true);
        let desired = DesiredObject::new(&object, resource.into(), "team", "shop", 0).unwrap();
        let options = ApplyOptions {
            force: false,
            validate: true,
            manager: Manager::Project,
            deletion_wait: Duration::ZERO,
        };
        let cases = [
            (405, "patch is not supported", true),
            (404, r#"policies.a.test "web" not found"#, true),
            (400, "Metadata.ResourceVersion must not be set", true),
            (404, r#"namespaces "team" not found"#, false),
            (422, "spec.order must be a number", false),
        ];
        for (code, message, posts) in cases {
            let attempt = Attempt::new(&desired, None, options);
            let api_error = ApiError::with_status(code, message);
            assert_eq!(attempt.needs_plain_method(&api_error), posts, "{message}");
        }
    }
}
