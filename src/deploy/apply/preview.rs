//! What applying one object would do, by a dry run on the server.

use serde_json::{Value, json};

use super::{ApplyOptions, Attempt, DeployTarget, Failure, Method, fields};
use crate::cluster::{ApiError, Detail, Request};
use crate::compare::{Action, Comparison};
use crate::deploy::live::Live;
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
        let (object, id) = (&desired.object, desired.id());
        let failed =
            |refusal| Comparison::of(object).failed(Failure::Refused(refusal).into_error(object));
        let found = if is_absent {
            Ok(None)
        } else {
            self.cluster
                .get(&desired.resource, &id.namespace, &id.name, Detail::Whole)
                .await
        };
        let before = match found {
            Ok(before) => before,
            Err(refusal) => return failed(refusal),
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
            (Err(refusal), None) if awaits_the_deploy(&refusal) => declared(None),
            (Err(refusal), before) if schema_changes && matches!(refusal.code, 404 | 422 | 500) => {
                declared(before)
            }
            (Err(refusal), Some(before))
                if refusal.is_forbidden() && fields::holds(&before, &object.body) =>
            {
                Comparison::of(object)
            }
            (Err(refusal), Some(before))
                if refusal.is_invalid() && self.as_new(desired).await.is_ok() =>
            {
                let mut comparison = Comparison::of(object)
                    .between(Some(before.clone()), Some(overlaid(before, &object.body)));
                let fields: Vec<_> = refusal.causes.iter().map(|cause| &*cause.field).collect();
                comparison.action = Action::Replace;
                comparison.reason = Some(format!(
                    "{} cannot change, so this needs --force",
                    fields.join(", ")
                ));
                comparison
            }
            (Err(refusal), _) => failed(refusal),
        }
    }

    async fn dry_run(&self, attempt: &mut Attempt<'_>) -> Result<Value, ApiError> {
        let desired = attempt.desired;
        // Taking fields over is a write. A merge patch drops the same fields without one.
        if attempt
            .live
            .as_ref()
            .is_some_and(|live| !live.predecessors.is_empty())
            && fields::can_be_taken_over(desired.id())
        {
            attempt.method = Method::Plain;
        }
        let mut written = self.write(attempt, true).await;
        if written
            .as_ref()
            .is_err_and(|refusal| attempt.needs_plain_method(refusal))
        {
            attempt.method = Method::Plain;
            written = self.write(attempt, true).await;
        }
        if let Some(strategy) = written
            .as_ref()
            .err()
            .filter(|_| attempt.live.is_some())
            .and_then(|refusal| attempt.strategy_in_the_way(refusal))
        {
            let mut patch = self.body(desired, attempt.live.as_ref());
            patch["spec"][strategy]["rollingUpdate"] = json!(null);
            written = self
                .cluster
                .send(&Request::merge_patch(desired.path(), &patch).query("dryRun", "All"))
                .await;
        }
        written.map(|reply| reply.body)
    }
}

/// Whether a new object lacks only a namespace, kind, account or class that a deploy may bring.
fn awaits_the_deploy(refusal: &ApiError) -> bool {
    refusal.is_not_found()
        || (refusal.is_forbidden()
            && ["not found", "was found", "being terminated"]
                .iter()
                .any(|words| refusal.says(words)))
}

/// The live object with the manifest's values, so that what the server filled in is no difference.
fn overlaid(mut live: Value, manifest: &Value) -> Value {
    match (&mut live, manifest) {
        (Value::Object(found), Value::Object(fields)) => {
            for (key, value) in fields {
                let field = found.entry(key).or_insert(Value::Null);
                *field = overlaid(field.take(), value);
            }
        }
        (Value::Array(found), Value::Array(items)) => {
            found.resize(items.len(), Value::Null);
            for (own, item) in found.iter_mut().zip(items) {
                *own = overlaid(own.take(), item);
            }
        }
        _ => live = manifest.clone(),
    }
    live
}
