//! What applying one object would do, by a dry run on the server.

use serde_json::Value;

use super::remedy::rejects_a_field;
use super::{ApplyOptions, Attempt, DeployTarget, Failure, Method};
use crate::cluster::{ApiError, Reason};
use crate::compare::{Action, Comparison};
use crate::deploy::fields::{self, overlaid};
use crate::deploy::live::Live;
use crate::deploy::normalise::check_base64;
use crate::deploy::place::DesiredObject;

impl DeployTarget {
    /// With `schema_changes`, the deploy would first change its CRD, so the server's verdict under
    /// the present one does not count.
    pub async fn preview(
        &self,
        desired: &DesiredObject,
        apply_options: ApplyOptions,
        is_absent: bool,
        schema_changes: bool,
    ) -> Comparison {
        let object = &desired.object;
        if let Err(error) = check_base64(object) {
            return Comparison::of(object).failed(error);
        }
        let failed = |api_error| {
            Comparison::of(object).failed(Failure::Refused(api_error).into_error(object))
        };
        let found = if is_absent {
            Ok(None)
        } else {
            self.fetch_whole(desired).await
        };
        let before = match found {
            Ok(before) => before,
            Err(api_error) => return failed(api_error),
        };
        let declared = |before| Comparison::of(object).between(before, Some(object.body.clone()));
        let live = before
            .as_ref()
            .map(|before| Live::of(before, &self.project));
        if live.as_ref().is_some_and(|live| live.terminating) {
            return declared(None);
        }
        let mut attempt = Attempt::new(desired, live, apply_options);
        match (self.dry_run(&mut attempt).await, before) {
            (Ok(_), None) => declared(None),
            (Ok(after), before) => Comparison::of(object).between(before, Some(after)),
            (Err(api_error), None) if lacks_a_dependency(&api_error) => declared(None),
            (Err(api_error), before)
                if schema_changes && matches!(api_error.code, 404 | 422 | 500) =>
            {
                declared(before)
            }
            (Err(api_error), Some(before))
                if api_error.is_forbidden() && fields::holds(&before, &object.body) =>
            {
                Comparison::of(object)
            }
            (Err(api_error), Some(before))
                if rejects_a_field(&api_error) && self.dry_run_create(desired).await.is_ok() =>
            {
                let mut comparison = Comparison::of(object).between(
                    Some(before.clone()),
                    Some(overlaid(before.clone(), &object.body)),
                );
                let fields: Vec<_> = api_error.causes.iter().map(|cause| &*cause.field).collect();
                comparison.action = Action::Replace;
                let live = Live::of(&before, &self.project);
                let outlook = match self.why_irreplaceable(&attempt, &live).await {
                    Ok(Some(reason)) => format!("and {reason}"),
                    Ok(None) => "so this needs --force".into(),
                    Err(api_error) => return failed(api_error),
                };
                comparison.reason = Some(format!("{} cannot change, {outlook}", fields.join(", ")));
                comparison
            }
            (Err(api_error), _) => failed(api_error),
        }
    }

    async fn dry_run(&self, attempt: &mut Attempt<'_>) -> Result<Value, ApiError> {
        // Taking fields over is a write. A merge patch drops the same fields without one.
        if self.is_takeover_due(attempt) {
            attempt.method = Method::Plain;
        }
        loop {
            let api_error = match self.write(attempt, true).await {
                Ok(reply) => return Ok(reply.body),
                Err(api_error) => api_error,
            };
            if attempt.adjust_request(&api_error) {
                continue;
            }
            if rejects_a_field(&api_error)
                && let Some(clash) = self.find_clash(attempt).await?
            {
                return Ok(clash.preview);
            }
            return Err(api_error);
        }
    }
}

/// Whether a new object lacks only a namespace, kind, account or class that a deploy may bring.
fn lacks_a_dependency(api_error: &ApiError) -> bool {
    api_error.is_not_found()
        || matches!(
            api_error.reason(),
            Reason::Missing | Reason::NamespaceTerminating
        )
}
