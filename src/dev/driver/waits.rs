//! Answers `devloop wait`, and never for an older edit.
//!
//! A wait first passes a barrier in the watcher, after which every earlier save is in the state.
//! It is answered when the state has nothing left to do for its services.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;

use super::Driver;
use crate::dev::action::Job;
use crate::dev::holds::task_of;
use crate::dev::message::{Failure, Reply};
use crate::dev::standing::{Standing, standing};
use crate::error::{Code, Error};
use crate::event::{Hold, Selection, ServiceKind, Status, Task};
use crate::location::shown;
use crate::manifest::ObjectId;
use crate::observe::LiveStanding;

#[derive(Default)]
pub struct Waits {
    waiting: Vec<Wait>,
    /// Each gives its number when it is passed.
    pub barriers: FuturesUnordered<BoxFuture<'static, u64>>,
    last_barrier: u64,
    /// The last error of each job.
    pub job_errors: HashMap<Job, Error>,
    /// Why the last deploy failed, unless only single objects did.
    pub deploy_error: Option<Error>,
    /// Rollouts that failed before something that their pods use was changed.
    pub doubtful_rollouts: HashSet<ObjectId>,
    pub restarts: usize,
}

struct Wait {
    names: Vec<String>,
    reply: Reply<Vec<Failure>>,
    asked_at: SystemTime,
    /// The one that it has yet to pass.
    barrier: Option<u64>,
    /// A job may have read a file, before that was saved, which the watcher does not know of yet.
    has_unwatched_inputs: bool,
}

impl Waits {
    pub fn note_end_of_job(&mut self, began: Option<SystemTime>) {
        for wait in &mut self.waiting {
            wait.has_unwatched_inputs |= began.is_none_or(|began| began <= wait.asked_at);
        }
    }
}

impl Driver<'_> {
    pub(super) fn add_wait(&mut self, names: Vec<String>, reply: Reply<Vec<Failure>>) {
        let wait = Wait {
            names,
            reply,
            asked_at: SystemTime::now(),
            barrier: self.raise_barrier(true),
            has_unwatched_inputs: false,
        };
        self.waits.waiting.push(wait);
    }

    pub(super) fn raise_barrier(&mut self, scans_all: bool) -> Option<u64> {
        self.follow_inputs();
        let passed = self.changes.as_ref()?.watcher.barrier(scans_all);
        self.waits.last_barrier += 1;
        let number = self.waits.last_barrier;
        self.waits
            .barriers
            .push(passed.map(move |()| number).boxed());
        Some(number)
    }

    pub(super) fn pass_barrier(&mut self, number: u64) {
        while let Some(changed) = self.changes.as_mut().and_then(|it| it.watcher.delivered()) {
            self.take_changes(&changed);
        }
        for wait in &mut self.waits.waiting {
            wait.barrier.take_if(|own| *own == number);
        }
    }

    pub(super) fn doubt_failed_rollouts(&mut self, written: &[ObjectId]) {
        if self.state.failed_rollouts.is_empty() {
            return;
        }
        let doubtful = self.reporter.with_status(|status| {
            let (all, index) = (status.services.all(), status.services.index());
            let places = written.iter().flat_map(|id| index.of_object(id));
            Vec::from_iter(places.filter_map(|place| all[*place].parts.workload.clone()))
        });
        let failed = doubtful
            .into_iter()
            .filter(|id| self.state.failed_rollouts.contains(id));
        self.waits.doubtful_rollouts.extend(failed);
    }

    /// Comes after the actions of each decision have started.
    pub(super) fn answer_waits(&mut self) {
        for mut wait in std::mem::take(&mut self.waits.waiting) {
            if wait.reply.is_closed() || self.state.is_stopping || self.state.is_leaving {
                continue;
            }
            let answer = (wait.barrier.is_none()).then(|| self.answer(&wait.names));
            match answer.flatten() {
                Some(_) if wait.has_unwatched_inputs => {
                    wait.has_unwatched_inputs = false;
                    wait.barrier = self.raise_barrier(false);
                }
                Some(failures) => {
                    // The loop has come to rest, so the saves so far did not set each other off.
                    if let Some(changes) = self.changes.as_mut().filter(|_| self.jobs.is_empty()) {
                        changes.self_writes.reset();
                    }
                    let _ = wait.reply.send(failures);
                    continue;
                }
                None => {}
            }
            self.waits.waiting.push(wait);
        }
    }

    /// None while there is work to wait for.
    fn answer(&mut self, names: &[String]) -> Option<Vec<Failure>> {
        let context = &self.stages.target.options.context;
        let services = self
            .reporter
            .with_status(|status| match status.select(names) {
                Ok(services) => {
                    Some(services.in_context(context)).filter(|it| !it.services.is_empty())
                }
                // The name may be that of a workload in a release that has not been rendered.
                Err(_) => {
                    let all = status.services.all().iter();
                    let releases = all.filter(|it| it.parts.kind == ServiceKind::Release);
                    Some(Selection::of(releases.cloned()))
                }
            });
        let Some(services) = services else {
            return Some(Vec::new());
        };
        match standing(&self.state, self.artifacts_of(&services)) {
            Standing::Busy => None,
            Standing::Stuck(jobs) => {
                let failure = |(job, hold): (Job, Option<Hold>)| {
                    let error = match hold {
                        Some(hold) => Some(held_error(&subject(&task_of(job, &self.state)), &hold)),
                        None => self.waits.job_errors.get(&job).cloned(),
                    };
                    let error = error.unwrap_or_else(|| Error::new("it has failed"));
                    let task = task_of(job, &self.state);
                    Failure { task, error }
                };
                Some(jobs.into_iter().map(failure).collect())
            }
            Standing::Done if self.resume.is_some() || self.waits.restarts > 0 => None,
            Standing::Done => match self.answer_for_objects(&services)? {
                failures if failures.is_empty() => self.answer_for_new_containers(&services),
                failures => Some(failures),
            },
        }
    }

    /// A container that has just started is ready before it has the files that were synced earlier.
    fn answer_for_new_containers(&mut self, services: &Selection) -> Option<Vec<Failure>> {
        let mut failures = Vec::new();
        for index in self.artifacts_of(services) {
            let name = &self.state.artifacts[index].outline.name;
            match self.stages.observer.live().standing(name) {
                LiveStanding::Pending => return None,
                LiveStanding::Failed(error) => failures.push(Failure {
                    task: Task::Sync(name.clone()),
                    error,
                }),
                LiveStanding::Done => {}
            }
            for replay in self.stages.observer.replays(name) {
                if !replay.ended.is_cancelled() {
                    let ended = replay.ended.cancelled_owned();
                    self.errands.push(Box::pin(ended.map(|()| None)));
                    return None;
                }
                failures.extend(replay.error.get().map(|error| Failure {
                    task: Task::Sync(name.clone()),
                    error: error.clone(),
                }));
            }
        }
        Some(failures)
    }

    fn answer_for_objects(&mut self, services: &Selection) -> Option<Vec<Failure>> {
        if let Some(error) = self.waits.deploy_error.clone() {
            let task = Task::Deploy;
            return Some(vec![Failure { task, error }]);
        }
        let doubtful = self
            .waits
            .doubtful_rollouts
            .extract_if(|id| services.has_object(id));
        for id in doubtful.collect::<Vec<_>>() {
            if self.state.failed_rollouts.contains(&id) {
                self.check_rollout_again(&id);
            }
        }
        let is_own = |id: &&ObjectId| services.has_object(id);
        let held: Vec<_> = self
            .holds
            .held_objects()
            .filter(|(id, _)| is_own(id))
            .collect();
        let is_active = !self.jobs.is_empty() || !self.state.rolling_out.is_empty();
        let is_held = |id: &&ObjectId| held.iter().any(|(other, _)| other == id);
        let refused = self
            .holds
            .failed_objects()
            .filter(is_own)
            .cloned()
            .map(Task::Apply);
        // The fix for a failed rollout may be just what is held.
        let unready = self
            .state
            .failed_rollouts
            .iter()
            .filter(|id| is_own(id) && !is_held(id));
        let failed: HashSet<_> = refused.chain(unready.cloned().map(Task::Rollout)).collect();
        let mut failures = self.failures(|task| failed.contains(task));
        if let Some(task) = failed.into_iter().next().filter(|_| failures.is_empty()) {
            let name = task.object().map(ObjectId::to_string).unwrap_or_default();
            let error = Error::of(Code::Deploy, format!("{name} has failed"));
            failures.push(Failure { task, error });
        }
        let failure_of = |(id, hold): &(&ObjectId, &Hold)| Failure {
            task: Task::Apply((*id).clone()),
            error: held_error(&id.to_string(), hold),
        };
        let paused = held.iter().filter(|(_, hold)| **hold == Hold::Paused);
        failures.extend(paused.map(failure_of));
        if !failures.is_empty() {
            return Some(failures);
        }
        if let Some(first) = held.first() {
            if is_active || self.prune_at.is_some() {
                return None;
            }
            let mut causes = self.failures(|_| true);
            causes.push(failure_of(first));
            return Some(causes);
        }
        let mut workloads = services.parts().filter_map(|parts| parts.workload.as_ref());
        let awaits_its_turn = self.state.deploy.awaits_rollouts
            && !self.state.rolling_out.is_empty()
            && workloads.any(|id| !self.rollout_options.contains_key(id));
        if awaits_its_turn || self.state.rolling_out.iter().any(|id| is_own(&id)) {
            return None;
        }
        match self
            .changes
            .as_ref()
            .filter(|_| self.prune_at.is_some() && services.has_project())
        {
            // A rebase may stay stopped for hours, while the lock goes within moments.
            Some(changes) => {
                let marker = changes.pruning.git_marker().filter(|it| it.is_dir())?;
                let message = format!(
                    "pruning waits for git, until {} is gone",
                    shown(&marker).display()
                );
                let error = Error::of(Code::Held, message);
                let task = Task::Deploy;
                Some(vec![Failure { task, error }])
            }
            None => Some(Vec::new()),
        }
    }

    fn failures(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<Failure> {
        self.reporter.with_status(|status: &Status| {
            let wanted = status.failures().filter(|(task, _)| is_wanted(task));
            let failure = |(task, error): (&Task, &Error)| Failure {
                task: task.clone(),
                error: error.clone(),
            };
            wanted.map(failure).collect()
        })
    }
}

fn subject(task: &Task) -> String {
    match (task, task.artifact()) {
        (_, Some(name)) => format!("the edit to {name}"),
        (Task::Config, _) => "the new config".into(),
        _ => "the last edit".into(),
    }
}

fn held_error(subject: &str, hold: &Hold) -> Error {
    let error = |cause: &str| Error::of(Code::Held, format!("{subject} is not deployed: {cause}"));
    match hold {
        Hold::Paused => error("it is paused").hint("run `devloop resume`"),
        Hold::Manual => {
            error("it waits for Enter").hint("press it in `dev`, or run `devloop resume`")
        }
        Hold::Loop(file) => error(&format!("{} keeps changing", shown(file).display()))
            .hint("save a file of your own, or run `devloop rebuild`"),
        Hold::Requires(name) | Hold::Image(name) => error(&format!("it needs the image {name}")),
        Hold::Rollout(id) | Hold::After(id) => error(&format!("it comes after {id}")),
        Hold::Hooks => error("it comes after its module's hooks"),
        Hold::Config => error("the config is broken"),
    }
}
