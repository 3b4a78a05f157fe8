//! Brings one object to its desired state, and marks it as the project's only if that created it.

mod advice;
mod fields;
mod preview;
mod remedy;
mod write;

use std::time::Duration;

pub use advice::{Failure, unknown_kind};
use write::Method;

use super::live::Live;
use super::place::DesiredObject;
use super::{DeployTarget, live_lookup};
use crate::cluster::ApiError;
use crate::error::Error;
use crate::event::{Outcome, Progress, Summary, Task};

/// Every remedy is tried once; the rest is room for losing races.
const MOST_ATTEMPTS: usize = 12;
const DELETION_PATIENCE: Duration = Duration::from_secs(120);
const DELETION_POLL: Duration = Duration::from_millis(150);

/// How one module's objects are applied.
#[derive(Clone, Copy)]
pub struct ApplyOptions {
    /// Replace an object whose immutable field changed.
    pub force: bool,
    /// Refuse unknown fields.
    pub validate: bool,
}

pub struct Applied {
    pub outcome: Outcome,
    pub live: Live,
    pub warnings: Vec<Error>,
}

/// The state of one object's attempts.
struct Attempt<'a> {
    desired: &'a DesiredObject,
    apply_options: ApplyOptions,
    /// None if the object is thought to be absent.
    live: Option<Live>,
    /// Whether `live` came from the server during these attempts.
    looked: bool,
    method: Method,
    replaced: bool,
    tried: Vec<remedy::Remedy>,
}

impl<'a> Attempt<'a> {
    fn new(desired: &'a DesiredObject, live: Option<Live>, apply_options: ApplyOptions) -> Self {
        Self {
            desired,
            apply_options,
            live,
            looked: false,
            method: Method::Apply,
            replaced: false,
            tried: Vec::new(),
        }
    }
}

impl DeployTarget {
    /// `known` is what was last seen of the object. It may be out of date: writes check the uid.
    pub async fn apply(
        &self,
        desired: &DesiredObject,
        known: Option<Live>,
        apply_options: ApplyOptions,
    ) -> Result<Applied, Failure> {
        let mut attempt = Attempt::new(desired, known, apply_options);
        for _ in 0..MOST_ATTEMPTS {
            if attempt.live.as_ref().is_some_and(|live| live.terminating) {
                attempt.live = self.outlast_deletion(desired).await?;
            }
            let written = match self.take_over_fields(&mut attempt).await {
                Ok(()) => self.write(&attempt, false).await,
                Err(refusal) => Err(refusal),
            };
            match written {
                Ok(reply) => {
                    let live = Live::of(&reply.body, &self.project);
                    // The server accepts a write to an object that it goes on to delete.
                    if !live.terminating {
                        return Ok(self.conclude(&attempt, live, reply.created, reply.warnings));
                    }
                    attempt.live = Some(live);
                }
                Err(refusal) => {
                    if let Some(live) = self.remedy(&mut attempt, refusal).await? {
                        return Ok(Applied {
                            outcome: Outcome::Unchanged,
                            live,
                            warnings: Vec::new(),
                        });
                    }
                }
            }
        }
        Err(Failure::Other(
            desired
                .object
                .error("something else keeps changing it")
                .hint("try again"),
        ))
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
        let has_fields_to_take =
            !live.predecessors.is_empty() && fields::can_be_taken_over(desired.id());
        !live.terminating && !has_fields_to_take && !self.would_adopt(desired, live)
    }

    fn conclude(
        &self,
        attempt: &Attempt,
        live: Live,
        created: bool,
        warnings: Vec<String>,
    ) -> Applied {
        let object = &attempt.desired.object;
        let is_same = |before: &Live| {
            before.resource_version == live.resource_version
                || (before.proof.is_some() && before.proof == live.proof)
        };
        let outcome = match &attempt.live {
            _ if attempt.replaced => Outcome::Replaced,
            _ if created => Outcome::Created,
            Some(before) if is_same(before) => Outcome::Unchanged,
            _ => Outcome::Changed,
        };
        let mut warnings: Vec<_> = warnings
            .into_iter()
            .map(|warning| object.error(warning))
            .collect();
        if let Some(owner) = live
            .owner
            .as_ref()
            .filter(|_| outcome == Outcome::Changed && !live.belongs_to(&self.project))
        {
            let shared = object.error(format!("project {owner} created it, and it stays theirs"));
            warnings.push(shared.hint("pass --adopt to make it this project's"));
        }
        Applied {
            outcome,
            live,
            warnings,
        }
    }

    pub async fn fetch(&self, desired: &DesiredObject) -> Result<Option<Live>, ApiError> {
        live_lookup::fetch(
            &self.cluster,
            &self.project,
            &desired.resource,
            desired.id(),
        )
        .await
    }

    /// Waits until the object that is being deleted is gone. Returns whatever took its place.
    async fn outlast_deletion(&self, desired: &DesiredObject) -> Result<Option<Live>, Failure> {
        let started = tokio::time::Instant::now();
        let mut task = None;
        let outcome = loop {
            match self.fetch(desired).await? {
                Some(live) if live.terminating && started.elapsed() > DELETION_PATIENCE => {
                    let stuck = desired.object.error(format!(
                        "it is still being deleted after {DELETION_PATIENCE:?}"
                    ));
                    break Err(Failure::Other(
                        stuck.hint("see which finalizer holds it with `kubectl describe`"),
                    ));
                }
                Some(live) if live.terminating => {}
                other => break Ok(other),
            }
            task.get_or_insert_with(|| {
                let task = self.reporter.start(Task::Apply(desired.id().clone()));
                task.progress(Progress::AwaitingDeletion);
                task
            });
            tokio::time::sleep(DELETION_POLL).await;
        };
        match (task, &outcome) {
            (Some(task), Ok(_)) => task.succeed(Summary::Done),
            (Some(task), Err(Failure::Other(error))) => task.fail(error),
            _ => {}
        }
        outcome
    }
}
