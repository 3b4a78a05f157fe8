//! Brings one object to its desired state, and marks it as the project's only if that created it.

mod advice;
mod clash;
mod managers;
mod preview;
mod remedy;
mod write;

use std::time::Duration;

use serde_json::Value;

pub use advice::{Failure, unknown_kind};
use write::Method;

pub use super::live::Manager;

use super::live::Live;
use super::normalise::check_base64;
use super::place::DesiredObject;
use super::{DeployTarget, fields};
use crate::cluster::{ApiError, Detail, Reply};
use crate::error::Error;
use crate::event::{Outcome, Progress, Summary, Task};

/// Each remedy is tried once. The other attempts allow for conflicts with other writers.
const MOST_ATTEMPTS: usize = 12;
/// A wait this short is not reported.
const BRIEF_WAIT: Duration = Duration::from_secs(1);
const DELETION_POLL: Duration = Duration::from_millis(150);
const SHORTEST_POLL: Duration = Duration::from_millis(10);

/// How one module's objects are applied.
#[derive(Clone, Copy)]
pub struct ApplyOptions {
    /// Replace an object whose immutable field changed.
    pub force: bool,
    /// Refuse unknown fields.
    pub validate: bool,
    pub manager: Manager,
    /// How long to wait for an object that is being deleted.
    pub deletion_wait: Duration,
}

pub struct Applied {
    pub outcome: Outcome,
    pub live: Live,
    pub warnings: Vec<Error>,
}

/// The state of one object's attempts.
struct Attempt<'a> {
    desired: &'a DesiredObject,
    options: ApplyOptions,
    /// None if the object is thought to be absent.
    live: Option<Live>,
    /// Whether `live` came from the server during these attempts.
    has_fetched: bool,
    method: Method,
    /// What the writes so far have done.
    outcome: Outcome,
    refused_nulls: Vec<String>,
    tried: Vec<remedy::Remedy>,
    warnings: Vec<Error>,
}

impl<'a> Attempt<'a> {
    fn new(desired: &'a DesiredObject, live: Option<Live>, options: ApplyOptions) -> Self {
        let refused_nulls = live.as_ref().map(|live| live.refused_nulls.clone());
        Self {
            desired,
            options,
            live,
            has_fetched: false,
            method: Method::Apply,
            outcome: Outcome::Unchanged,
            refused_nulls: refused_nulls.unwrap_or_default(),
            tried: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Notes what a write did to the object, which is now `live`.
    fn record(&mut self, reply: &Reply, live: &Live) {
        let is_same = |before: &Live| {
            before.resource_version == live.resource_version || before.content == live.content
        };
        self.outcome = match self.outcome {
            Outcome::Replaced => Outcome::Replaced,
            _ if reply.created => Outcome::Created,
            Outcome::Unchanged if !self.live.as_ref().is_some_and(is_same) => Outcome::Changed,
            earlier => earlier,
        };
        self.live = Some(live.clone());
    }
}

impl DeployTarget {
    /// `known` is what was last seen of the object. It may be out of date: writes check the uid.
    pub async fn apply(
        &self,
        desired: &DesiredObject,
        known: Option<Live>,
        options: ApplyOptions,
    ) -> Result<Applied, Failure> {
        check_base64(&desired.object).map_err(Failure::Other)?;
        let mut attempt = Attempt::new(desired, known, options);
        for _ in 0..MOST_ATTEMPTS {
            if attempt.live.as_ref().is_some_and(|live| live.terminating) {
                attempt.live = self.wait_for_deletion(&attempt).await?;
            }
            let written = match self.take_over_fields(&mut attempt).await {
                Ok(()) => self.write(&attempt, false).await,
                Err(api_error) => Err(api_error),
            };
            match written {
                Ok(reply) => {
                    let live = Live::of(&reply.body, &self.project);
                    attempt.record(&reply, &live);
                    // The server accepts a write to an object that it goes on to delete. It also
                    // names the earlier owners of an untracked object only after the first apply.
                    if !live.terminating && !self.is_takeover_due(&attempt) {
                        return Ok(self.applied(attempt, live, &reply));
                    }
                }
                Err(api_error) => {
                    if let Some(live) = self.remedy(&mut attempt, api_error).await? {
                        return Ok(Applied {
                            outcome: attempt.outcome,
                            live,
                            warnings: attempt.warnings,
                        });
                    }
                }
            }
        }
        let error = desired.object.error("something else keeps changing it");
        Err(Failure::Other(error.hint("try again")))
    }

    /// Whether a write carries the project's label.
    fn claims(&self, desired: &DesiredObject, live: Option<&Live>) -> bool {
        live.is_none_or(|live| live.belongs_to(&self.project) || self.may_adopt(desired.id()))
    }

    /// Whether `--adopt` has work to do on it.
    fn would_adopt(&self, desired: &DesiredObject, live: &Live) -> bool {
        !live.belongs_to(&self.project) && self.claims(desired, Some(live))
    }

    /// Whether nothing but a change of its fields would call for a write.
    pub fn is_settled(&self, desired: &DesiredObject, live: &Live) -> bool {
        let has_fields_to_take = live.has_fields_to_take && fields::can_be_taken_over(desired.id());
        !live.terminating && !has_fields_to_take && !self.would_adopt(desired, live)
    }

    fn applied(&self, attempt: Attempt, mut live: Live, reply: &Reply) -> Applied {
        let object = &attempt.desired.object;
        // A webhook changed what was sent. It may be gone by the next run, which must try again.
        if !fields::holds(&reply.body, &object.body) {
            live.proof = None;
        }
        live.refused_nulls = attempt.refused_nulls;
        let mut warnings = attempt.warnings;
        for warning in &reply.warnings {
            warnings.push(advice::warning(warning, object, attempt.outcome));
        }
        if let Some(owner) = &live.owner
            && attempt.outcome == Outcome::Changed
            && !live.belongs_to(&self.project)
        {
            let shared = object.error(format!("project {owner} created it, and it stays theirs"));
            warnings.push(shared.hint("pass --adopt to make it this project's"));
        }
        Applied {
            outcome: attempt.outcome,
            live,
            warnings,
        }
    }

    pub async fn fetch(&self, desired: &DesiredObject) -> Result<Option<Live>, ApiError> {
        let found = self.fetch_whole(desired).await?;
        Ok(found.map(|object| Live::of(&object, &self.project)))
    }

    async fn fetch_whole(&self, desired: &DesiredObject) -> Result<Option<Value>, ApiError> {
        let id = desired.id();
        self.cluster
            .get(&desired.resource, &id.namespace, &id.name, Detail::Whole)
            .await
    }

    /// Waits until the object that is being deleted is gone. Returns whatever took its place.
    async fn wait_for_deletion(&self, attempt: &Attempt<'_>) -> Result<Option<Live>, Failure> {
        let (desired, limit) = (attempt.desired, attempt.options.deletion_wait);
        let started = tokio::time::Instant::now();
        let mut task = None;
        let outcome = loop {
            match self.fetch(desired).await? {
                Some(live) if live.terminating && started.elapsed() > limit => {
                    let message = format!("it is still being deleted after {limit:?}");
                    let hint = "see which finalizer holds it with `kubectl describe`";
                    break Err(desired.object.error(message).hint(hint));
                }
                Some(live) if live.terminating => {}
                other => break Ok(other),
            }
            if task.is_none() && limit > BRIEF_WAIT {
                let waiting = self.reporter.start(Task::Apply(desired.id().clone()));
                task.insert(waiting).progress(Progress::AwaitingDeletion);
            }
            // A long pause must not outlast the limit, which `dev` keeps short.
            let pause = self.options.deletion_poll.unwrap_or(DELETION_POLL);
            let left = limit.saturating_sub(started.elapsed());
            tokio::time::sleep(pause.min(left).max(SHORTEST_POLL)).await;
        };
        match (task, &outcome) {
            (Some(task), Ok(_)) => task.succeed(Summary::Done),
            (Some(task), Err(error)) => task.fail(error),
            (None, _) => {}
        }
        outcome.map_err(Failure::Terminating)
    }
}
