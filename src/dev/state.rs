//! All that is due, running or failed. Only this knows; the stages keep nothing but caches.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::action::{
    Action, DeployResult, HeldArtifact, Input, Job, JobResult, ProjectOutline, Request, SyncResult,
};
use super::slot::{End, Revision, Slot};
use crate::build::{Built, Outline};
use crate::image::Reference;
use crate::manifest::ObjectId;

/// The kinds of work that start without being asked for.
#[derive(Debug, Clone, Copy)]
pub struct Automatic {
    pub build: bool,
    pub sync: bool,
    pub deploy: bool,
}

impl Automatic {
    pub const ALL: Self = Self {
        build: true,
        sync: true,
        deploy: true,
    };

    pub fn or(self, other: Option<Self>) -> Self {
        let other = other.unwrap_or(self);
        Self {
            build: self.build || other.build,
            sync: self.sync || other.sync,
            deploy: self.deploy || other.deploy,
        }
    }

    /// A live update may build, and changes what runs.
    pub fn allows_live_updates(self) -> bool {
        self.build && self.sync && self.deploy
    }
}

#[derive(Debug, Clone)]
pub struct State {
    pub automatic: Automatic,
    /// If not, the first failure stops the loop.
    pub is_watching: bool,
    pub is_stopping: bool,
    /// It has stopped, and only replaces the images that have the helper.
    pub is_leaving: bool,
    /// The user has paused the whole project.
    pub is_paused: bool,
    pub config: Slot,
    pub artifacts: Vec<ArtifactState>,
    /// Each module's `after` build hooks.
    pub after_hooks: Vec<Slot>,
    pub deploy: DeployState,
    pub rolling_out: HashSet<ObjectId>,
    pub failed_rollouts: HashSet<ObjectId>,
    /// A request that came while the config was due, and applies to the new one.
    deferred_request: Option<Request>,
    /// Goes up when a job starts, so changes that come together share a number.
    edit: u64,
}

/// An image is built, passes its module's hooks and its tests, and is then deployed.
#[derive(Debug, Clone, Default)]
pub struct ArtifactState {
    pub outline: Outline,
    pub has_sync_rules: bool,
    /// Its sync is a live update, which may build.
    pub is_live: bool,
    pub build: Slot,
    pub test: Slot,
    pub sync: Slot,
    /// The newest image.
    pub built: Option<Reference>,
    /// The newest image that has passed its hooks and tests.
    pub good: Option<Reference>,
    /// The image in the last render.
    pub deployed: Option<Reference>,
    /// The revision of the module's hooks that `built` waits for.
    pub awaited_hooks: Revision,
    /// The image that the running tests were given.
    pub under_test: Option<Reference>,
    /// Changed sources that are neither in an image nor in the containers.
    pub unsynced: BTreeSet<PathBuf>,
    /// The files of the running sync.
    pub syncing: BTreeSet<PathBuf>,
    /// The revision of `sync` whose files are known to match the rules.
    pub syncable: Revision,
    /// The edit that made the build due.
    pub edit: u64,
    /// The user has asked for its work, all the way to the deploy.
    pub is_requested: bool,
    pub is_forced: bool,
    pub is_paused: bool,
    /// While the loop leaves: its build gives the real image, without the edits that were held.
    pub is_replaced_on_exit: bool,
    pub has_held_edits: bool,
}

#[derive(Debug, Clone, Default)]
pub struct DeployState {
    /// Due while the last render is outdated. The deployer remembers the objects that failed.
    pub slot: Slot,
    pub request: Option<Request>,
    pub is_requested: bool,
    /// The next deploy is the first of this config, and waits for images that are on their way.
    pub awaits_first_images: bool,
    pub has_rendered: bool,
    pub must_resume: bool,
    pub awaits_rollouts: bool,
    /// The artifacts for which the last deploy may have held objects.
    pub held: Vec<HeldArtifact>,
    /// The images of the running deploy, if it renders.
    rendering: Option<Vec<Option<Reference>>>,
}

impl State {
    /// Everything is due, and counts as asked for.
    pub fn new(project: ProjectOutline, automatic: Automatic, is_watching: bool) -> Self {
        let mut state = Self {
            automatic,
            is_watching,
            is_stopping: false,
            is_leaving: false,
            is_paused: false,
            config: Slot::default(),
            artifacts: Vec::new(),
            after_hooks: Vec::new(),
            deploy: DeployState::default(),
            rolling_out: HashSet::new(),
            failed_rollouts: HashSet::new(),
            deferred_request: Some(Request::Go),
            edit: 0,
        };
        state.load(project);
        state
    }

    pub fn update(&mut self, input: Input) {
        match input {
            Input::Changed(Job::Build(artifact), paths) => self.change_sources(artifact, paths),
            Input::Changed(job, _) => {
                if let Job::Test(artifact) = job {
                    let artifact = &mut self.artifacts[artifact];
                    artifact.is_requested &= artifact.build.is_running();
                }
                self.slot_mut(job).mark();
            }
            Input::Looping(job, file) => {
                let slot = self.slot_mut(job);
                slot.mark();
                slot.looping_on = Some(file);
            }
            Input::RollOut(artifact) => drop(self.artifacts[artifact].build.mark()),
            Input::Automatic(automatic) => self.automatic = automatic,
            Input::Stop => self.is_stopping = true,
            Input::Leave(artifacts) => self.leave(&artifacts),
            Input::Request(request) => self.request(request),
            Input::Rebuild {
                artifacts,
                redeploys,
            } => {
                self.config.retry();
                for index in artifacts {
                    self.artifacts[index].force(self.edit);
                    self.after_hooks[self.artifacts[index].outline.module].retry();
                }
                if redeploys {
                    self.request_deploy(Request::Go);
                }
            }
            Input::Paused { artifacts, is_all } => {
                self.is_paused = is_all;
                for (index, artifact) in self.artifacts.iter_mut().enumerate() {
                    artifact.is_paused = artifacts.contains(&index);
                }
            }
            Input::Proceed(artifacts) => {
                for index in artifacts {
                    self.artifacts[index].is_requested = true;
                }
                self.deploy.is_requested |= self.deploy.slot.is_waiting();
                self.deploy.must_resume = true;
            }
            Input::Done(job, result) => self.finish(job, result),
            Input::RolloutStarted(id) => {
                self.failed_rollouts.remove(&id);
                self.rolling_out.insert(id);
            }
            Input::Rollout(id, end) => {
                self.rolling_out.remove(&id);
                if end == End::Failed {
                    self.failed_rollouts.insert(id);
                } else {
                    self.failed_rollouts.remove(&id);
                }
                let deploy = &mut self.deploy;
                deploy.must_resume |= deploy.awaits_rollouts || deploy.slot.is_running();
            }
            Input::ImagesAreSlow => self.deploy.awaits_first_images = false,
            Input::Resume => self.deploy.must_resume = true,
        }
    }

    /// Records that the driver carries out an action.
    pub fn begin(&mut self, action: &Action) {
        if let Action::Cancel(job) = action {
            return self.slot_mut(*job).cancel();
        }
        self.edit += 1;
        match action {
            Action::Build { artifact, .. } => {
                let artifact = &mut self.artifacts[*artifact];
                artifact.unsynced.clear();
                artifact.sync.settle();
            }
            Action::Sync { artifact, .. } => {
                let artifact = &mut self.artifacts[*artifact];
                artifact.syncing = std::mem::take(&mut artifact.unsynced);
            }
            Action::Test(artifact, image) => {
                self.artifacts[*artifact].under_test = Some(image.clone());
            }
            Action::Deploy(order) => {
                let deploy = &mut self.deploy;
                deploy.must_resume = false;
                deploy.held.clone_from(&order.held);
                deploy.rendering = order.renders.then(|| order.images.clone());
                if order.renders {
                    deploy.is_requested = false;
                    deploy.awaits_first_images = false;
                    deploy.request = None;
                }
            }
            _ => {}
        }
        self.slot_mut(action.job()).start();
    }

    pub fn slot(&self, job: Job) -> &Slot {
        match job {
            Job::LoadConfig => &self.config,
            Job::Build(artifact) => &self.artifacts[artifact].build,
            Job::AfterHooks(module) => &self.after_hooks[module],
            Job::Test(artifact) => &self.artifacts[artifact].test,
            Job::Sync(artifact) => &self.artifacts[artifact].sync,
            Job::Deploy => &self.deploy.slot,
        }
    }

    fn slot_mut(&mut self, job: Job) -> &mut Slot {
        match job {
            Job::LoadConfig => &mut self.config,
            Job::Build(artifact) => &mut self.artifacts[artifact].build,
            Job::AfterHooks(module) => &mut self.after_hooks[module],
            Job::Test(artifact) => &mut self.artifacts[artifact].test,
            Job::Sync(artifact) => &mut self.artifacts[artifact].sync,
            Job::Deploy => &mut self.deploy.slot,
        }
    }

    /// No job is running, and the loop is stopping or, without a watcher, has nothing to wait for.
    pub fn is_over(&self) -> bool {
        let is_done = (!self.is_watching || self.is_leaving) && self.rolling_out.is_empty();
        (self.is_stopping || is_done) && !self.jobs().any(|job| self.slot(job).is_running())
    }

    /// Every job that the project has.
    pub fn jobs(&self) -> impl Iterator<Item = Job> + use<> {
        let of_artifact = |index| [Job::Build(index), Job::Test(index), Job::Sync(index)];
        [Job::LoadConfig, Job::Deploy]
            .into_iter()
            .chain((0..self.artifacts.len()).flat_map(of_artifact))
            .chain((0..self.after_hooks.len()).map(Job::AfterHooks))
    }

    /// Each artifact keeps its last good image, so that one broken build holds nothing else.
    fn load(&mut self, project: ProjectOutline) {
        let before = self.artifacts.drain(..);
        let mut before: HashMap<_, _> = before.map(|it| (it.outline.name.clone(), it)).collect();
        for artifact in project.artifacts {
            let known = before.remove(&artifact.build.name).unwrap_or_default();
            self.artifacts.push(ArtifactState {
                outline: artifact.build,
                has_sync_rules: artifact.has_sync_rules,
                is_live: artifact.is_live,
                build: Slot::due(),
                good: known.good,
                deployed: known.deployed,
                edit: self.edit,
                is_forced: known.is_forced,
                is_paused: known.is_paused,
                ..ArtifactState::default()
            });
        }
        self.after_hooks = vec![Slot::default(); project.modules];
        self.deploy = DeployState {
            slot: Slot::due(),
            request: self.deploy.request,
            awaits_first_images: true,
            ..DeployState::default()
        };
        if let Some(request) = self.deferred_request.take() {
            self.request(request);
        }
    }

    fn request(&mut self, request: Request) {
        for job in self.jobs() {
            self.slot_mut(job).retry();
        }
        if self.config.is_due() {
            self.deferred_request = self.deferred_request.max(Some(request));
            return;
        }
        for artifact in &mut self.artifacts {
            if request == Request::Rebuild {
                artifact.force(self.edit);
            }
            artifact.is_requested = true;
        }
        self.request_deploy(request);
    }

    fn request_deploy(&mut self, request: Request) {
        self.deploy.slot.mark();
        self.deploy.is_requested = true;
        self.deploy.request = self.deploy.request.max(Some(request));
    }

    fn change_sources(&mut self, index: usize, paths: Vec<PathBuf>) {
        let artifact = &mut self.artifacts[index];
        // An edit to the first build, or to one that was asked for, must not call it off.
        artifact.is_requested &= artifact.build.is_running();
        artifact.edit = self.edit;
        let can_sync =
            (artifact.has_sync_rules || artifact.is_live) && artifact.runs_newest_image();
        if can_sync {
            artifact.unsynced.extend(paths);
            artifact.sync.mark();
        }
        if !can_sync || artifact.build.is_due() {
            artifact.build.mark();
        }
    }

    fn finish(&mut self, job: Job, result: JobResult) {
        let end = match &result {
            JobResult::Ended(end) => *end,
            JobResult::Synced(SyncResult::Possible) => End::Cancelled,
            JobResult::Deployed(_) if self.deploy.rendering.is_none() => End::Cancelled,
            _ => End::Succeeded,
        };
        let was_outdated = self.slot(job).is_outdated();
        self.slot_mut(job).finish(end);
        self.is_stopping |= end == End::Failed && !self.is_watching;
        match (job, result) {
            (_, JobResult::Loaded(project)) => self.load(project),
            (Job::Build(artifact), JobResult::Built(built)) => self.take_image(artifact, built),
            (Job::Sync(artifact), result) => {
                self.artifacts[artifact].finish_sync(&result, was_outdated);
            }
            (Job::Test(artifact), JobResult::Ended(end)) => {
                let tested = self.artifacts[artifact].under_test.take();
                if end == End::Succeeded && tested == self.artifacts[artifact].built {
                    self.accept_image(artifact);
                }
            }
            (Job::AfterHooks(_), _) => {
                for artifact in 0..self.artifacts.len() {
                    self.accept_image_if_checked(artifact);
                }
            }
            (_, JobResult::Deployed(result)) => self.finish_deploy(result),
            // The last good render may have work left, which this job would have taken up.
            (Job::Deploy, _) => self.deploy.must_resume = self.deploy.rendering.take().is_some(),
            _ => {}
        }
    }

    fn take_image(&mut self, index: usize, built: Built) {
        let artifact = &mut self.artifacts[index];
        artifact.is_forced &= artifact.build.is_due();
        if built.needs_after_hooks {
            artifact.awaited_hooks = self.after_hooks[artifact.outline.module].mark();
        }
        if artifact.built.as_ref() != Some(&built.image) {
            artifact.built = Some(built.image);
            if artifact.outline.has_tests {
                artifact.test.mark();
            }
            let (edit, is_requested) = (artifact.edit, artifact.is_requested);
            for other in &mut self.artifacts {
                if other.outline.requires.contains(&index) {
                    other.is_requested =
                        is_requested || (other.is_requested && other.build.is_due());
                    other.build.mark();
                    other.edit = edit;
                }
            }
        }
        self.accept_image_if_checked(index);
    }

    fn accept_image_if_checked(&mut self, index: usize) {
        let artifact = &self.artifacts[index];
        if artifact.built.is_some() && !artifact.test.is_due() && !self.awaits_hooks(artifact) {
            self.accept_image(index);
        }
    }

    fn accept_image(&mut self, index: usize) {
        let artifact = &mut self.artifacts[index];
        if artifact.good != artifact.built {
            artifact.good.clone_from(&artifact.built);
            self.deploy.slot.mark();
            self.deploy.is_requested |= artifact.is_requested;
        }
    }

    pub fn awaits_hooks(&self, artifact: &ArtifactState) -> bool {
        !self.after_hooks[artifact.outline.module].has_reached(artifact.awaited_hooks)
    }

    fn finish_deploy(&mut self, result: DeployResult) {
        if let Some(images) = self.deploy.rendering.take() {
            self.deploy.has_rendered = true;
            for (artifact, image) in self.artifacts.iter_mut().zip(images) {
                artifact.deployed = image;
            }
        }
        for id in result.removed.iter().chain(&result.rollouts) {
            self.rolling_out.remove(id);
            self.failed_rollouts.remove(id);
        }
        self.rolling_out.extend(result.rollouts);
        self.deploy.awaits_rollouts = result.awaits_rollouts;
        self.deploy.must_resume &= result.awaits_rollouts || result.has_held_objects;
        if !result.has_held_objects {
            self.deploy.held.clear();
        }
        self.is_stopping |= result.has_failed && !self.is_watching;
    }
}

impl ArtifactState {
    fn force(&mut self, edit: u64) {
        self.build.mark();
        self.test.retry();
        self.edit = edit;
        self.is_forced = true;
        self.is_requested = true;
    }

    pub fn runs_helper(&self) -> bool {
        self.deployed.as_ref().is_some_and(Reference::has_helper)
    }

    /// An image that is on its way would take synced files away again.
    pub fn runs_newest_image(&self) -> bool {
        self.built.is_some() && self.built == self.deployed && !self.build.is_running()
    }

    fn finish_sync(&mut self, result: &JobResult, was_outdated: bool) {
        let mut files = std::mem::take(&mut self.syncing);
        match result {
            JobResult::Synced(SyncResult::Copied) => return,
            JobResult::Synced(SyncResult::NeedsRebuild) => {
                self.unsynced.clear();
                self.sync.settle();
                self.build.mark();
                return;
            }
            JobResult::Synced(SyncResult::Possible) if !was_outdated => {
                self.syncable = self.sync.wanted();
            }
            _ => {}
        }
        self.unsynced.append(&mut files);
    }
}
