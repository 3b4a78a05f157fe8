//! Turns an action into a running job.

use std::collections::BTreeSet;
use std::time::SystemTime;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tokio_util::sync::CancellationToken;

use super::{Driver, Finished, or_never};
use crate::dev::action::{Action, Deploy, Job, JobResult};
use crate::dev::self_writes::Writes;
use crate::dev::slot::End;
use crate::dev::stages::DeployJob;
use crate::error::{Code, Error};
use crate::event::Task;
use crate::program::until_cancelled;

impl<'a> Driver<'a> {
    pub(super) fn start(&mut self, action: Action) {
        let job = action.job();
        if let Action::Cancel(_) = action {
            return self.running[&job].0.cancel();
        }
        let (cancel, now) = (CancellationToken::new(), SystemTime::now());
        self.running.insert(job, (cancel.clone(), now));
        let writes = self.writes_of(job);
        if let Some(changes) = &mut self.changes {
            changes.self_writes.start(job, writes, now);
        }
        let work = match action {
            Action::LoadConfig => self.load_config(cancel),
            Action::Deploy(order) => self.deploy(order, cancel),
            other => self.work_on_images(other, cancel),
        };
        self.jobs
            .push(work.map(move |finished| (job, finished)).boxed_local());
    }

    fn writes_of(&self, job: Job) -> Writes {
        let outline = |artifact: usize| &self.state.artifacts[artifact].outline;
        match job {
            Job::Deploy => self.loaded.deploy_writes(),
            Job::AfterHooks(_) | Job::Test(_) => Writes::Anything,
            Job::Build(artifact) if outline(artifact).runs_on_host => Writes::Anything,
            Job::Sync(index) if self.state.artifacts[index].is_live => {
                let outline = outline(index);
                let has_programs = outline.runs_on_host || outline.has_tests;
                match has_programs || self.loaded.has_sync_hooks(&outline.name) {
                    true => Writes::Anything,
                    false => Writes::Nothing,
                }
            }
            Job::Sync(artifact) if self.loaded.has_sync_hooks(&outline(artifact).name) => {
                Writes::Anything
            }
            _ => Writes::Nothing,
        }
    }

    fn load_config(&self, cancel: CancellationToken) -> LocalBoxFuture<'a, Finished> {
        let (reload, stages) = (self.reload, self.stages);
        let task = self.reporter.start(Task::Config);
        Box::pin(async move {
            let load = async { Ok(or_never(reload.map(|reload| reload())).await) };
            let (loaded, files) = until_cancelled(&cancel, load)
                .await
                .unwrap_or_else(|error| (Err(error), Vec::new()));
            if loaded.is_ok() {
                stages.forget_deploys().await;
            }
            let loaded = loaded.map_err(|error| error.with_code(Code::Config));
            Finished::Load(Box::new((task.finish(loaded), files)))
        })
    }

    fn deploy(&mut self, order: Deploy, cancel: CancellationToken) -> LocalBoxFuture<'a, Finished> {
        let mut job = DeployJob {
            changed: BTreeSet::new(),
            defers_pruning: order.is_outdated,
            paused: self.paused_objects(),
            rolling_out: self.state.rolling_out.clone(),
            failed_rollouts: self.state.failed_rollouts.clone(),
            order,
        };
        if let Some(changes) = &mut self.changes {
            if job.order.renders {
                job.changed = std::mem::take(&mut changes.unrendered);
                // A render may read a file in the middle of a change that has not been reported yet.
                if self.state.deploy.has_rendered {
                    changes.pruning.note_change();
                }
            }
            job.defers_pruning |= !changes.pruning.is_at_rest();
        }
        let (stages, loaded) = (self.stages, self.loaded.clone());
        Box::pin(
            async move { Finished::Deploy(Box::new(stages.deploy(&loaded, job, cancel).await)) },
        )
    }

    fn work_on_images(
        &self,
        action: Action,
        cancel: CancellationToken,
    ) -> LocalBoxFuture<'a, Finished> {
        let (stages, loaded, reporter) = (self.stages, self.loaded.clone(), self.reporter);
        let backoff = self.state.slot(action.job()).backoff();
        let live_job = self.live_job(&action);
        let work = async move {
            if !backoff.is_zero() {
                tokio::time::sleep(backoff).await;
            }
            if let Some(job) = live_job {
                return job.run(action, stages, &loaded).await;
            }
            let builder = loaded.builder().ok_or_else(Error::cancelled)?;
            match action {
                Action::Build {
                    artifact,
                    is_forced,
                } => {
                    return builder
                        .build_artifact(artifact, is_forced)
                        .await
                        .map(JobResult::Built);
                }
                Action::Sync {
                    artifact,
                    paths,
                    is_dry_run,
                } => {
                    let synced = stages.sync(&loaded, builder, artifact, &paths, is_dry_run);
                    return synced.await.map(JobResult::Synced);
                }
                Action::Test(artifact, image) => builder.test_artifact(artifact, &image).await?,
                Action::RunAfterHooks(module) => {
                    let task = reporter.start(Task::BuildHooks(module));
                    task.finish(builder.run_after_hooks(module).await)?;
                }
                Action::LoadConfig | Action::Deploy(_) | Action::Cancel(_) => {}
            }
            Ok(JobResult::Ended(End::Succeeded))
        };
        Box::pin(async move { Finished::Other(until_cancelled(&cancel, work).await) })
    }
}
