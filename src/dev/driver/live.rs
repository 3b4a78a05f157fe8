//! Rolls out what live updates cannot reach, and the real images before `dev` leaves.

use futures::stream::{self, StreamExt};

use super::Driver;
use crate::cluster::is_policy_denial;
use crate::config::model::LiveMode;
use crate::dev::action::{Action, Input, JobResult};
use crate::dev::live::LiveArtifact;
use crate::dev::loaded::Loaded;
use crate::dev::message::OnExit;
use crate::dev::stages::Stages;
use crate::dev::state::ArtifactState;
use crate::error::{Code, Error, Result};
use crate::event::{Parts, Status, Task};
use crate::image::Reference;
use crate::manifest::ObjectId;
use crate::observe::Obstacle;
use crate::observe::status::RolloutWatcher;

/// What a build or a sync needs to know of an artifact that may have the helper.
pub struct LiveJob {
    index: usize,
    name: String,
    mode: LiveMode,
    /// The deployed image first.
    in_use: Vec<Reference>,
    is_leaving: bool,
    has_held_edits: bool,
}

impl LiveJob {
    pub async fn run(self, action: Action, stages: &Stages, loaded: &Loaded) -> Result<JobResult> {
        let artifact = LiveArtifact {
            stages,
            loaded,
            builder: loaded.builder().ok_or_else(Error::cancelled)?,
            index: self.index,
            name: &self.name,
            mode: self.mode,
        };
        let deployed = || self.in_use.first().ok_or_else(Error::cancelled);
        Ok(match action {
            Action::Sync { paths, .. } => {
                JobResult::Synced(artifact.update(deployed()?, &paths).await?)
            }
            Action::Build { is_forced, .. } if !self.is_leaving => {
                JobResult::Built(artifact.build(is_forced, &self.in_use).await?)
            }
            _ => JobResult::Built(
                artifact
                    .real_image(deployed()?, self.has_held_edits)
                    .await?,
            ),
        })
    }
}

impl Driver<'_> {
    /// `None` if the action is carried out as usual.
    pub(super) fn live_job(&self, action: &Action) -> Option<LiveJob> {
        let (Action::Build {
            artifact: index, ..
        }
        | Action::Sync {
            artifact: index, ..
        }) = *action
        else {
            return None;
        };
        let artifact = &self.state.artifacts[index];
        let written = self.loaded.artifact(&artifact.outline.name)?;
        let restarts_after_sync = written.sync.as_ref().is_some_and(|sync| sync.restart);
        let needs_helper =
            self.state.is_leaving || (self.live_settings.allows_helper && restarts_after_sync);
        let is_build = matches!(action, Action::Build { .. });
        let in_use = artifact.deployed.iter().chain(&artifact.good);
        (artifact.is_live || (is_build && needs_helper)).then(|| LiveJob {
            index,
            name: artifact.outline.name.clone(),
            mode: self.live_settings.mode(written),
            in_use: in_use.cloned().collect(),
            is_leaving: self.state.is_leaving,
            has_held_edits: artifact.has_held_edits,
        })
    }

    /// When `dev` leaves, a pause does not keep the helper in the cluster.
    pub(super) fn is_left_with_helper(&self, parts: &Parts) -> bool {
        let mut artifacts = self
            .state
            .artifacts
            .iter()
            .filter(|it| it.is_replaced_on_exit);
        artifacts.any(|it| parts.artifacts.contains(&it.outline.name))
    }

    pub(super) fn has_helpers(&self) -> bool {
        self.state.artifacts.iter().any(ArtifactState::runs_helper)
    }

    /// Acts on what has happened to the containers since their last update.
    pub(super) fn check_live_containers(&mut self) {
        if self.state.is_stopping || self.state.is_leaving {
            return;
        }
        let stages = self.stages;
        for index in self.all_artifacts() {
            let artifact = &self.state.artifacts[index];
            let name = &artifact.outline.name;
            if !artifact.runs_helper() {
                continue;
            }
            // An update may hold an older version of a file that a sync rule has copied since.
            if stages.observer.live().take_news(name) {
                stages.observer.resync(name);
            }
            let is_at_rest = !artifact.build.is_due() && !artifact.sync.is_running();
            let obstacle = || (stages.observer.live().obstacle(name)).or_else(|| self.denial(name));
            if let Some(obstacle) = (is_at_rest && artifact.runs_newest_image())
                .then(obstacle)
                .flatten()
            {
                stages.explain_rollout(name, obstacle);
                self.take_news(Input::RollOut(index));
            }
        }
    }

    /// An admission policy may allow only certain tags or commands. If it has another cause, it will
    /// refuse the real image too.
    fn denial(&self, artifact: &str) -> Option<Obstacle> {
        self.reporter.with_status(|status| {
            let denials = status
                .failures()
                .filter(|(_, it)| is_policy_denial(it.message()));
            let mut denied = denials.filter_map(|(task, _)| task.object());
            let is_own =
                |id: &_| parts_of(status, artifact).any(|it| main_ids(it).any(|own| own == id));
            let id = denied.find(|id| is_own(id))?;
            let reason = format!("a policy refuses {id} with the helper in its image");
            Some(Obstacle::lasting(reason))
        })
    }

    /// A live update that succeeds stands in for a build and a test that failed in an earlier one.
    pub(super) fn clear_failures_of_updates(&self, index: usize) {
        let artifact = &self.state.artifacts[index];
        let name = || artifact.outline.name.clone();
        if !artifact.build.is_due() {
            self.reporter.clear(Task::Build(name()));
        }
        if !artifact.test.is_due() {
            self.reporter.clear(Task::Test(name()));
        }
    }

    /// After the stop, replaces each image with the helper that would stay in the cluster.
    pub(super) async fn roll_out_real_images(&mut self) {
        // A deploy that was cut short may have sent the newest images.
        if self.state.deploy.slot.is_running() {
            for artifact in &mut self.state.artifacts {
                artifact.deployed = artifact.good.clone().or(artifact.deployed.take());
            }
        }
        self.jobs.clear();
        self.errands.clear();
        let staying = self.staying_with_helper().await;
        if staying.is_empty() {
            return;
        }
        let names = staying
            .iter()
            .map(|it| &*self.state.artifacts[*it].outline.name);
        self.reporter.notice(format!(
            "Rolling out {} without the helper. Ctrl-C again leaves that to the next `devloop run`.",
            Vec::from_iter(names).join(", ")
        ));
        (self.changes, self.resume) = (None, None);
        (self.leave_at, self.prune_at, self.first_images_at) = (None, None, None);
        self.rollouts = RolloutWatcher::new(&self.stages.target.cluster, self.reporter);
        self.state.update(Input::Leave(staying.clone()));
        self.run_until_over(&mut stream::pending().boxed_local())
            .await;

        let artifacts = staying.iter().map(|index| &self.state.artifacts[*index]);
        let is_left = |artifact: &&ArtifactState| {
            let has_failed = |status: &Status| {
                let own: Vec<_> = parts_of(status, &artifact.outline.name)
                    .flat_map(main_ids)
                    .collect();
                status
                    .failed()
                    .filter_map(Task::object)
                    .any(|id| own.contains(&id))
            };
            artifact.runs_helper() || self.reporter.with_status(has_failed)
        };
        let left = Vec::from_iter(artifacts.filter(is_left).map(|it| &*it.outline.name));
        if !left.is_empty() {
            let message = format!("pods of {} may still run patched files", left.join(", "));
            let error = Error::of(Code::Deploy, message).hint("`devloop run` replaces them");
            // A failure here must not call off the cleanup, or the same work in another context.
            self.stages.live.left_behind.replace(Some(error));
        }
    }

    /// The artifacts whose workloads have the helper, are still this `dev`'s, and will not be deleted.
    async fn staying_with_helper(&self) -> Vec<usize> {
        if !self.has_helpers() || self.on_exit == OnExit::Discard {
            return Vec::new();
        }
        let outcomes = self
            .stages
            .preview_exit(self.on_exit)
            .await
            .unwrap_or_default();
        let mut staying = self.all_artifacts();
        staying.retain(|index| {
            let artifact = &self.state.artifacts[*index];
            let name = &artifact.outline.name;
            let has_pods = self.stages.observer.live().has_pods(name);
            let stays = |status: &Status| {
                let ids = Vec::from_iter(parts_of(status, name).flat_map(main_ids));
                let is_replaced =
                    !has_pods && ids.iter().any(|id| status.drifted.contains_key(*id));
                let is_kept = ids.iter().any(|id| outcomes.iter().any(|it| it.keeps(id)));
                !is_replaced && (is_kept || self.on_exit == OnExit::Keep)
            };
            artifact.runs_helper() && self.reporter.with_status(stays)
        });
        staying
    }
}

fn parts_of<'a>(status: &'a Status, artifact: &str) -> impl Iterator<Item = &'a Parts> {
    let all = status.services.all().iter().map(|service| &*service.parts);
    all.filter(move |parts| parts.artifacts.iter().any(|it| it == artifact))
}

fn main_ids(parts: &Parts) -> impl Iterator<Item = &ObjectId> {
    parts.workload.iter().chain(&parts.release)
}
