//! Sends objects that do not depend on each other, all at once.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::Pass;
use crate::cluster::{ApiError, Detail};
use crate::config::model::ApplyMode;
use crate::deploy::apply::{Applied, Failure};
use crate::deploy::deployer::Known;
use crate::deploy::live::Live;
use crate::deploy::place::{DesiredObject, defined_by, definition_of};
use crate::deploy::{IN_FLIGHT, Settings};
use crate::error::Error;
use crate::event::{Event, Outcome};
use crate::manifest::ObjectId;
use crate::plan::is_identity;

/// A new kind, or a new namespace's account, is there within a fraction of this.
const ARRIVAL: Duration = Duration::from_secs(10);
/// The same for a changed schema. Shorter, as a real mistake looks alike.
const SCHEMA_CHANGE: Duration = Duration::from_secs(2);

impl Pass<'_> {
    /// For Namespaces and CRDs, which cannot wait for anything.
    pub(super) async fn send_all(&mut self, index: usize, wave: Vec<Arc<DesiredObject>>) {
        for (place, refusal) in self.send_wave(index, &wave, (0, wave.len())).await {
            self.fail(
                index,
                wave[place].id(),
                Failure::from(refusal).into_error(&wave[place].object),
            );
        }
    }

    /// Gives the places of those that were refused for want of something that may yet come.
    pub(super) async fn send_wave(
        &mut self,
        index: usize,
        wave: &[Arc<DesiredObject>],
        (done, total): (usize, usize),
    ) -> Vec<(usize, ApiError)> {
        if self.is_halted {
            return Vec::new();
        }
        // Until a write has succeeded, nothing is known to be in effect.
        let known: Vec<_> = wave
            .iter()
            .map(|desired| self.deployer.known.remove(desired.id()))
            .collect();
        let (settings, halt, done) = (self.settings(index), Cell::new(false), Cell::new(done));
        let send = async |(place, known): (usize, Option<Known>)| {
            if halt.get() {
                return None;
            }
            let (desired, live) = (&wave[place], known.and_then(|known| known.live));
            let was_there = live.is_some();
            let sent = self.send_patiently(desired, live, settings).await;
            if let Err(failure) = &sent {
                let is_outage = failure.refusal().is_some_and(ApiError::is_outage);
                halt.set(
                    halt.get()
                        || is_outage
                        || !(settings.continue_on_error || self.may_pass(index, desired, failure)),
                );
            }
            done.set(done.get() + 1);
            self.deployer.target.reporter.send(Event::Applying {
                done: done.get(),
                total,
            });
            Some((place, was_there, sent))
        };
        let sends = stream::iter(known.into_iter().enumerate())
            .map(send)
            .buffer_unordered(IN_FLIGHT);
        let mut replies: Vec<_> = sends.filter_map(std::future::ready).collect().await;
        replies.sort_by_key(|(place, ..)| *place);
        let mut deferred = Vec::new();
        for (place, was_there, sent) in replies {
            let desired = &wave[place];
            if !sent
                .as_ref()
                .is_err_and(|failure| failure.refusal().is_some_and(changed_nothing))
            {
                self.unused.remove(desired.id());
            }
            match sent {
                Ok(applied) => self.succeed(index, desired, applied, was_there),
                Err(Failure::Refused(refusal)) if refusal.is_not_found() && !self.is_full() => {
                    (self.is_stale, self.is_halted) = (true, true)
                }
                Err(failure) if self.may_pass(index, desired, &failure) => {
                    deferred.extend(failure.refusal().map(|refusal| (place, refusal.clone())))
                }
                Err(failure) => {
                    self.is_cut_off |= failure.refusal().is_some_and(ApiError::is_outage);
                    self.is_halted |= self.is_cut_off;
                    let error = self.explain(index, desired, failure).await;
                    self.fail(index, desired.id(), error);
                }
            }
        }
        if self.is_halted {
            self.deployer
                .target
                .reporter
                .send(Event::Applying { done: total, total });
        }
        deferred
    }

    async fn send_patiently(
        &self,
        desired: &DesiredObject,
        live: Option<Live>,
        settings: &Settings,
    ) -> Result<Applied, Failure> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(25));
        loop {
            match self
                .deployer
                .target
                .apply(desired, live.clone(), settings.apply_options)
                .await
            {
                Err(Failure::Refused(refusal))
                    if started.elapsed() < self.time_to_settle(desired, &refusal) =>
                {
                    sleep(pause).await
                }
                other => return other,
            }
            pause = (pause * 3 / 2).min(Duration::from_millis(500));
        }
    }

    /// How long the server may go on refusing this while it catches up with an earlier write.
    fn time_to_settle(&self, desired: &DesiredObject, refusal: &ApiError) -> Duration {
        let definition = definition_of(&desired.resource);
        let is_defined = self
            .containers
            .get(&definition)
            .is_some_and(|crd| self.deployer.is_current(crd));
        let is_redefined = self.results.outcome(&definition) == Some(Outcome::Changed);
        match refusal.code {
            403 if refusal.says("serviceaccount \"default\" not found") => ARRIVAL,
            404 if is_defined && !is_about_namespace(refusal) => ARRIVAL,
            422 | 500 if is_redefined => SCHEMA_CHANGE,
            _ => Duration::ZERO,
        }
    }

    fn may_pass(&self, index: usize, desired: &DesiredObject, failure: &Failure) -> bool {
        failure.refusal().is_some_and(|refusal| {
            let is_batch = self.settings(index).mode == ApplyMode::Batch;
            refusal.says("failed calling webhook")
                || (is_batch && self.declared_later(index, desired, refusal).is_some())
        })
    }

    /// The account, role or class that the refusal names, if the module has yet to send it.
    fn declared_later(
        &self,
        index: usize,
        desired: &DesiredObject,
        refusal: &ApiError,
    ) -> Option<&Arc<DesiredObject>> {
        let is_about_absence = matches!(refusal.code, 403 | 404)
            && (refusal.says("not found") || refusal.says("was found"));
        let is_named = |id: &ObjectId| {
            refusal.says(&format!("\"{}\" not found", id.name))
                || refusal.says(&format!(" {} was found", id.name))
        };
        let is_awaited = |other: &&Arc<DesiredObject>| {
            other.id() != desired.id()
                && is_identity(other.id())
                && is_named(other.id())
                && !self.deployer.is_current(other)
        };
        is_about_absence.then(|| self.parts[index].desired().find(is_awaited))?
    }

    fn succeed(
        &mut self,
        index: usize,
        desired: &DesiredObject,
        applied: Applied,
        was_there: bool,
    ) {
        let id = desired.id();
        if applied.outcome == Outcome::Created {
            self.is_stale |= was_there && !self.is_full();
            self.forget_contents(desired);
        }
        if let Some(options) = &self.job.rollouts[index] {
            self.deployer.rollouts.add(&desired.object, options);
        }
        self.deployer.spared.remove(id);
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
    fn forget_contents(&mut self, container: &DesiredObject) {
        let id = container.id();
        if id.is_namespace() {
            self.deployer
                .known
                .retain(|other, _| other.namespace != id.name);
            self.inventory.forget_home(&id.name);
        }
        for resource in id
            .is_crd()
            .then(|| defined_by(&container.object))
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
    }

    async fn explain(&self, index: usize, desired: &DesiredObject, failure: Failure) -> Error {
        let Some(refusal) = failure.refusal() else {
            return failure.into_error(&desired.object);
        };
        let container = if is_about_namespace(refusal) {
            ObjectId::new("", "Namespace", "", &desired.id().namespace)
        } else {
            definition_of(&desired.resource)
        };
        let container = self
            .containers
            .get(&container)
            .filter(|_| refusal.is_not_found());
        let is_unsent = |other: &&Arc<DesiredObject>| {
            !self.deployer.is_current(other) && self.results.outcome(other.id()).is_none()
        };
        if let Some(later) = container
            .filter(is_unsent)
            .or_else(|| self.declared_later(index, desired, refusal))
        {
            let error = desired.object.error(format!(
                "it needs {}, which is declared later, at {}",
                later.id(),
                later.object.at
            ));
            return error.hint("move that up, or use `--apply-mode batch`, which sends it first");
        }
        match container.filter(|container| container.id().is_crd()) {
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

fn is_about_namespace(refusal: &ApiError) -> bool {
    refusal.says("namespaces \"")
}

fn changed_nothing(refusal: &ApiError) -> bool {
    matches!(refusal.code, 400 | 403 | 404 | 413 | 422) || refusal.blames_the_object()
}
