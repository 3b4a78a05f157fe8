//! Sends objects that do not depend on each other, all at once.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::Pass;
use super::deferred::{CATCH_UP, Cause};
use crate::cluster::{ApiError, Detail, Reason};
use crate::config::model::ApplyMode;
use crate::deploy::IN_FLIGHT;
use crate::deploy::apply::{Applied, ApplyOptions, Failure};
use crate::deploy::deployer::Known;
use crate::deploy::live::Live;
use crate::deploy::parts::Item;
use crate::deploy::place::{DesiredObject, defined_by, definition_of};
use crate::error::Error;
use crate::event::{Event, Outcome};
use crate::manifest::ObjectId;
use crate::plan::{declared_too_early, is_identity};

/// How long the server may take to use a changed schema. It is short, as a real mistake looks alike.
const SCHEMA_CHANGE: Duration = Duration::from_secs(2);
/// How long `dev` lets one object keep the others waiting, before it defers that object.
const DEV_PATIENCE: Duration = Duration::from_secs(1);

impl Pass<'_> {
    /// Sends namespaces without which the pass cannot go on, so they are never deferred.
    pub(super) async fn send_all(&mut self, index: usize, wave: Vec<Arc<DesiredObject>>) {
        for (place, _, failure) in self.send_wave(index, &wave, (0, wave.len()), true).await {
            let error = failure.into_error(&wave[place].object);
            self.fail_object(index, &Item::Placed(wave[place].clone()), error, true);
        }
        self.end_progress();
        let has_failed = wave.iter().any(|it| self.results.has_failed(it.id()));
        self.is_halted |= has_failed && !self.settings(index).continue_on_error;
    }

    /// Returns the indexes of the objects that were refused for something that may yet come.
    pub(super) async fn send_wave(
        &mut self,
        index: usize,
        wave: &[Arc<DesiredObject>],
        (done, total): (usize, usize),
        is_essential: bool,
    ) -> Vec<(usize, Cause, Failure)> {
        if self.is_halted || wave.is_empty() {
            return Vec::new();
        }
        let halt = Cell::new(false);
        let done = Cell::new(done);
        let send = async |place: usize| {
            if halt.get() || self.request.interrupt.is_cancelled() {
                return None;
            }
            let sent = self.send(index, &wave[place], is_essential).await;
            if let Err(failure) = &sent {
                let is_final = self.cause_of(index, &wave[place], failure).is_none();
                if is_outage(failure) || (is_final && self.stops_at_failure(index)) {
                    halt.set(true);
                }
            }
            done.set(done.get() + 1);
            let done = done.get();
            (self.deployer.target.reporter).send(Event::Applying { done, total });
            Some((place, sent))
        };
        let sends = stream::iter(0..wave.len())
            .map(send)
            .buffer_unordered(IN_FLIGHT);
        let mut replies: Vec<_> = sends.filter_map(std::future::ready).collect().await;
        self.open_progress = (done.get() < total).then_some(total);
        self.is_halted |= self.request.interrupt.is_cancelled();
        replies.sort_by_key(|(place, _)| *place);
        // An account that went out in this very wave is still one that was declared later.
        let cause = |(place, sent): &(usize, Result<Applied, Failure>)| {
            self.cause_of(index, &wave[*place], sent.as_ref().err()?)
        };
        let causes: Vec<_> = replies.iter().map(cause).collect();
        let mut unsent = Vec::new();
        for ((place, sent), cause) in replies.into_iter().zip(causes) {
            match sent {
                Ok(applied) => self.succeed(index, &wave[place], applied),
                Err(failure) => {
                    let left = self
                        .handle_failure(index, &wave[place], failure, cause)
                        .await;
                    unsent.extend(cause.zip(left).map(|(cause, left)| (place, cause, left)));
                }
            }
        }
        unsent
    }

    /// Returns the failure if the object is to be tried again.
    async fn handle_failure(
        &mut self,
        index: usize,
        desired: &Arc<DesiredObject>,
        failure: Failure,
        cause: Option<Cause>,
    ) -> Option<Failure> {
        let (id, api_error) = (desired.id(), failure.api_error());
        if let Some(known) = self.deployer.known.get_mut(id) {
            known.applied = None;
        }
        if !api_error.is_some_and(changed_nothing) {
            self.unused.remove(id);
        }
        let trusts_last_pass = self.is_dev() && !self.is_full() && !self.to_retry.contains_key(id);
        if trusts_last_pass && api_error.is_some_and(ApiError::is_not_found) {
            self.is_stale = true;
            self.is_halted = true;
            return None;
        }
        if cause.is_some() {
            return Some(failure);
        }
        if !self.request.interrupt.is_cancelled() {
            self.is_cut_off |= is_outage(&failure);
            self.is_halted |= self.is_cut_off;
            let is_curable = api_error.is_some_and(|it| !it.is_invalid() || !id.is_built_in());
            let error = self.explain(index, desired, failure).await;
            self.visit(id);
            self.fail_object(index, &Item::Placed(desired.clone()), error, is_curable);
        }
        None
    }

    /// Objects that were held or skipped must not leave the count of writes open.
    pub(super) fn end_progress(&mut self) {
        if let Some(total) = self.open_progress.take() {
            (self.deployer.target.reporter).send(Event::Applying { done: total, total });
        }
    }

    async fn send(
        &self,
        index: usize,
        desired: &DesiredObject,
        is_essential: bool,
    ) -> Result<Applied, Failure> {
        let (id, target) = (desired.id(), &self.deployer.target);
        let patience = match self.is_dev() && !is_essential {
            true if self.to_retry.contains_key(id) => Duration::ZERO,
            true => DEV_PATIENCE,
            false => target.options.deletion_limit(),
        };
        let mut options = ApplyOptions {
            deletion_wait: patience,
            ..self.settings(index).apply_options
        };
        // A Job's template cannot change, and the point of editing one in `dev` is to run it again.
        options.force |= self.is_dev() && id.is("batch", "Job");
        let live: Option<&Live> = self.deployer.known.get(id).and_then(|it| it.live.as_ref());
        let attempts = async {
            let started = Instant::now();
            let mut pause = Duration::from_millis(25);
            loop {
                let sent = target.apply(desired, live.cloned(), options).await;
                let api_error = sent.as_ref().err().and_then(Failure::api_error);
                let limit = api_error.map(|it| self.time_to_settle(desired, it, patience));
                if limit.is_none_or(|limit| started.elapsed() >= limit) {
                    return sent;
                }
                sleep(pause).await;
                pause = (pause * 3 / 2).min(Duration::from_millis(500));
            }
        };
        // A write that is in flight goes on by itself, and the deployer waits for it.
        let sent = self.request.interrupt.run_until_cancelled(attempts).await;
        sent.unwrap_or_else(|| Err(Failure::Other(Error::cancelled())))
    }

    /// How long the server may go on refusing this while it catches up with an earlier write.
    fn time_to_settle(
        &self,
        desired: &DesiredObject,
        api_error: &ApiError,
        patience: Duration,
    ) -> Duration {
        let definition = definition_of(&desired.resource);
        match api_error.code {
            _ if self.is_catching_up(desired, api_error) => CATCH_UP.min(patience),
            422 | 500 if self.results.outcome(&definition) == Some(Outcome::Changed) => {
                SCHEMA_CHANGE
            }
            _ => Duration::ZERO,
        }
    }

    fn is_catching_up(&self, desired: &DesiredObject, api_error: &ApiError) -> bool {
        let crd = self.prerequisites.get(&definition_of(&desired.resource));
        match api_error.code {
            403 => api_error.lacks_default_service_account(),
            404 => {
                crd.is_some_and(|crd| self.deployer.is_current(crd))
                    && !is_about_namespace(api_error)
            }
            _ => false,
        }
    }

    /// None if waiting would not help. Outside `dev`, `send` has waited for the server already.
    fn cause_of(&self, index: usize, desired: &DesiredObject, failure: &Failure) -> Option<Cause> {
        if matches!(failure, Failure::Terminating(_)) {
            return self.is_dev().then_some(Cause::Deletion);
        }
        let api_error = failure.api_error()?;
        let is_batch = self.settings(index).mode == ApplyMode::Batch;
        if api_error.reason() == Reason::WebhookUnreachable {
            Some(Cause::Webhook)
        } else if is_batch && self.declared_later(index, desired, api_error).is_some() {
            Some(Cause::LaterObject)
        } else {
            (self.is_dev() && self.is_catching_up(desired, api_error)).then_some(Cause::CatchUp)
        }
    }

    /// The account, role or class that the refusal names, if the module has yet to send it.
    fn declared_later(
        &self,
        index: usize,
        desired: &DesiredObject,
        api_error: &ApiError,
    ) -> Option<&Arc<DesiredObject>> {
        let missing = api_error.missing_name()?;
        let is_awaited = |other: &&Arc<DesiredObject>| {
            other.id() != desired.id()
                && is_identity(other.id())
                && other.id().name == missing
                && !self.deployer.is_current(other)
        };
        self.parts[index].desired().find(is_awaited)
    }

    fn succeed(&mut self, index: usize, desired: &DesiredObject, mut applied: Applied) {
        let id = desired.id();
        if applied.outcome == Outcome::Created {
            let before = self.deployer.known.get(id).and_then(|it| it.live.as_ref());
            let was_there = before.is_some_and(|live| !live.terminating);
            if was_there
                && self
                    .to_retry
                    .get(id)
                    .is_some_and(|it| it.cause == Cause::Deletion)
            {
                applied.outcome = Outcome::Replaced;
            } else {
                self.is_stale |= was_there && self.is_dev() && !self.is_full();
            }
            self.forget_contents(desired);
        }
        self.unused.remove(id);
        self.end_deferral(id);
        self.watch_rollout(index, &desired.object);
        self.visit(id);
        self.deployer.kept.remove(id);
        self.deployer.known.insert(
            id.clone(),
            Known {
                live: Some(applied.live),
                applied: Some(desired.digest.clone()),
            },
        );
        self.results
            .record(id, applied.outcome, None, applied.warnings);
    }

    /// What was seen inside a Namespace or CRD that is new went with the old one.
    fn forget_contents(&mut self, prerequisite: &DesiredObject) {
        let id = prerequisite.id();
        let count = self.deployer.known.len();
        if id.is_namespace() {
            self.deployer
                .known
                .retain(|other, _| other.namespace != id.name);
            self.inventory.forget_home(&id.name);
        }
        for resource in id
            .is_crd()
            .then(|| defined_by(&prerequisite.object))
            .into_iter()
            .flatten()
        {
            self.deployer
                .known
                .retain(|other, _| !other.is(&resource.group, &resource.kind));
            self.deployer
                .target
                .cluster
                .forget(&resource.group, &resource.version);
        }
        self.is_plan_outdated |= self.deployer.known.len() < count;
    }

    pub(super) async fn explain(
        &self,
        index: usize,
        desired: &DesiredObject,
        failure: Failure,
    ) -> Error {
        let Some(api_error) = failure.api_error() else {
            return failure.into_error(&desired.object);
        };
        let prerequisite = if is_about_namespace(api_error) {
            ObjectId::new("", "Namespace", "", &desired.id().namespace)
        } else {
            definition_of(&desired.resource)
        };
        let prerequisite = self
            .prerequisites
            .get(&prerequisite)
            .filter(|_| api_error.is_not_found());
        let is_unsent = |other: &&Arc<DesiredObject>| {
            !self.deployer.is_current(other) && self.results.outcome(other.id()).is_none()
        };
        if let Some(later) = prerequisite
            .filter(is_unsent)
            .or_else(|| self.declared_later(index, desired, api_error))
        {
            return declared_too_early(&desired.object, &later.object);
        }
        match prerequisite.filter(|prerequisite| prerequisite.id().is_crd()) {
            Some(crd) => self.unserved(desired, crd).await,
            None => failure.into_error(&desired.object),
        }
    }

    async fn unserved(&self, desired: &DesiredObject, crd: &DesiredObject) -> Error {
        let live = self
            .deployer
            .target
            .cluster
            .get(&crd.resource, "", &crd.id().name, Detail::Whole)
            .await;
        let live = live.ok().flatten().unwrap_or_default();
        let unmet = live["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|condition| condition["status"] == "False");
        let error = desired.object.error(format!(
            "the cluster does not serve the kind that {} defines",
            crd.id()
        ));
        unmet
            .filter_map(|condition| condition["message"].as_str())
            .fold(error, Error::note)
            .hint(format!("correct that definition, at {}", crd.object.at))
    }
}

fn is_outage(failure: &Failure) -> bool {
    failure.api_error().is_some_and(ApiError::is_outage)
}

fn is_about_namespace(api_error: &ApiError) -> bool {
    api_error.reason() == Reason::NamespaceMissing
}

fn changed_nothing(api_error: &ApiError) -> bool {
    matches!(api_error.code, 400 | 403 | 404 | 413 | 422) || api_error.blames_the_object()
}
