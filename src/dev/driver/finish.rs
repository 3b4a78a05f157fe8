//! Turns the end of a job or a rollout into an input for the state.

use std::rc::Rc;
use std::time::SystemTime;

use tokio::time::Instant;

use super::{Driver, FIRST_IMAGES, Finished, Reload};
use crate::dev::action::{DeployResult, Input, Job, JobResult, SyncResult};
use crate::dev::holds::task_of;
use crate::dev::slot::End;
use crate::dev::stages::DeployOutcome;
use crate::error::{Code, Error, Result};
use crate::event::{Detail, Event, Task};
use crate::manifest::ObjectId;

impl Driver<'_> {
    pub(super) fn end_rollout(&mut self, id: ObjectId, result: Result<()>) {
        let end = if result.is_ok() {
            End::Succeeded
        } else {
            End::Failed
        };
        if let Err(error) = result {
            let error = error.with_code(Code::Rollout);
            if self.state.is_watching {
                self.reporter.send(Event::Error(error));
            } else if let Some(earlier) = self.failure.replace(error) {
                self.reporter.send(Event::Error(earlier));
            }
            let waits = self.patient_rollouts.contains(&id) || self.rollouts.has_pending_failures();
            if !self.state.is_watching && !waits {
                self.state.update(Input::Stop);
            }
        }
        self.state.update(Input::Rollout(id, end));
    }

    pub(super) fn finish(&mut self, job: Job, finished: Finished) {
        let began = self.running.remove(&job).map(|(_, began)| began);
        let result = match finished {
            Finished::Load(reload) => self.take_config(*reload),
            Finished::Deploy(outcome) => self.take_deploy(*outcome),
            Finished::Other(result) => result,
        };
        if let (Job::Build(index), Ok(JobResult::Built(built))) = (job, &result) {
            let artifact = &self.state.artifacts[index];
            // The build stands in for any sync that failed, and may have undone files that were synced.
            self.reporter
                .clear(Task::Sync(artifact.outline.name.clone()));
            if artifact.deployed.as_ref() == Some(&built.image) {
                self.stages.observer.resync(&artifact.outline.name);
            }
        }
        if let (Job::Sync(index), Ok(JobResult::Synced(SyncResult::Copied))) = (job, &result) {
            self.clear_failures_of_updates(index);
        }
        let result = result.unwrap_or_else(|error| {
            if error.code() != Code::Cancelled {
                self.waits.job_errors.insert(job, error.clone());
            }
            JobResult::Ended(self.fail(error))
        });
        self.state.update(Input::Done(job, result));
        self.waits.note_end_of_job(began);
        if matches!(job, Job::LoadConfig | Job::Deploy) && !self.state.is_leaving {
            self.update_pauses();
        }
        let Some(changes) = &mut self.changes else {
            return;
        };
        changes.self_writes.end(job, SystemTime::now());
        changes.follow_soon();
        if let Some(began) = began.filter(|_| job == Job::LoadConfig && !self.state.config.is_due())
        {
            changes.remember_config(began);
        }
        if let Some(input) = changes.missed_by(job, &self.state, self.loaded.builder()) {
            self.take_edits(vec![input]);
        }
    }

    fn fail(&mut self, error: Error) -> End {
        if error.code() == Code::Cancelled {
            return End::Cancelled;
        }
        if self.state.is_watching {
            self.reporter.send(Event::Error(error));
            self.has_news = true;
        } else {
            self.failure.get_or_insert(error);
        }
        End::Failed
    }

    fn take_config(&mut self, (loaded, files): Reload) -> Result<JobResult> {
        if let Some(changes) = &mut self.changes {
            // The fix for a broken config may be in any file of the last good one.
            if loaded.is_ok() {
                changes.config_files.clear();
                changes.forget_jobs();
            }
            changes.config_files.extend(files);
            changes.config_files.sort();
            changes.config_files.dedup();
        }
        self.loaded = Rc::new(loaded?);
        for job in self.state.jobs() {
            self.reporter.clear(task_of(job, &self.state));
        }
        self.resume = None;
        self.first_images_at = Some(Instant::now() + FIRST_IMAGES);
        self.reporter.notice("The config has changed.");
        Ok(JobResult::Loaded(self.loaded.outline(&self.live_settings)))
    }

    fn take_deploy(&mut self, outcome: DeployOutcome) -> Result<JobResult> {
        if let Some((changes, inputs)) = self.changes.as_mut().zip(outcome.inputs) {
            changes.manifest_inputs = inputs;
        }
        self.has_news |= outcome.has_changes;
        let Some(mut deployed) = outcome.deployed else {
            return Err(outcome.result.err().unwrap_or_else(Error::cancelled));
        };
        let is_remembered = |id| deployed.failed.binary_search(id).is_ok();
        let is_of_objects =
            !outcome.refused.is_empty() && outcome.refused.iter().all(is_remembered);
        match &outcome.result {
            Err(error) if outcome.has_failed_hooks || !is_of_objects => {
                self.waits.deploy_error = Some(error.clone());
            }
            // A hook's error is given once, but it stays failed until it runs again.
            _ if outcome.has_failed_hooks => {
                if let Some(error) = self.waits.deploy_error.clone() {
                    let task = Task::Deploy;
                    self.reporter.detail(Detail::Failure { task, error });
                }
            }
            _ => self.waits.deploy_error = None,
        }
        deployed.failed.extend(outcome.refused);
        self.doubt_failed_rollouts(&outcome.written);
        let mut result = DeployResult {
            rollouts: Vec::new(),
            removed: deployed.removed,
            awaits_rollouts: deployed.awaits,
            has_held_objects: !deployed.held.is_empty(),
            has_failed: outcome
                .result
                .is_err_and(|error| self.fail(error) == End::Failed),
        };
        for id in &result.removed {
            self.rollouts.forget(id);
            self.rollout_options.remove(id);
            self.reporter.clear(Task::Rollout(id.clone()));
        }
        for (object, options) in deployed.rollouts {
            let id = object.id.clone();
            if !options.fail_fast {
                self.patient_rollouts.insert(id.clone());
            }
            self.rollout_options.insert(id.clone(), options.clone());
            self.waits.doubtful_rollouts.remove(&id);
            if self.rollouts.watch(object, options) {
                result.rollouts.push(id);
            }
        }
        self.resume = deployed.resume;
        // An outdated render is followed by a new one, which decides again what is pruned.
        let can_prune = deployed.has_deferred_prunes && !outcome.is_outdated;
        let changes = self.changes.as_ref().filter(|_| can_prune);
        self.prune_at = changes.map(|changes| changes.pruning.next_look());
        self.holds
            .show_objects(deployed.held, deployed.failed, self.reporter);
        Ok(JobResult::Deployed(result))
    }
}
