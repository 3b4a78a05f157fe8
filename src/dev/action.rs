//! What goes into the loop's state, and what `decide` asks the driver to do.

use std::path::PathBuf;

use super::slot::End;
use super::state::Automatic;
use crate::build::{Built, Outline};
use crate::image::Reference;
use crate::manifest::ObjectId;

/// What a person asks of the whole project. The second includes the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    /// Do what is waiting, try again what failed, and put back what has drifted.
    Go,
    /// Build everything whatever the cache holds, and compare every object with the cluster.
    Rebuild,
}

/// A job of the driver. Only one of each runs at a time. The number is an artifact's, or in
/// `AfterHooks` a module's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Job {
    LoadConfig,
    Build(usize),
    AfterHooks(usize),
    Test(usize),
    Sync(usize),
    Deploy,
}

#[derive(Debug, Clone)]
pub enum Input {
    /// These inputs of a job have changed. An artifact's sources are given for its `Build`.
    Changed(Job, Vec<PathBuf>),
    /// This file has changed during each of the job's last runs, which are taken to be the cause.
    Looping(Job, PathBuf),
    Request(Request),
    /// Build these artifacts whatever the cache holds, and perhaps send again what has failed.
    Rebuild {
        artifacts: Vec<usize>,
        redeploys: bool,
    },
    /// From now on just these artifacts are paused, or else the whole project is.
    Paused {
        artifacts: Vec<usize>,
        is_all: bool,
    },
    /// A pause has ended. What these artifacts and the deploy have waiting needs no Enter.
    Proceed(Vec<usize>),
    /// Some container of this artifact cannot be given its live updates.
    RollOut(usize),
    /// From now on just these kinds of work start without being asked for.
    Automatic(Automatic),
    Stop,
    /// After the stop: deploy these artifacts without the helper, and do nothing else.
    Leave(Vec<usize>),
    Done(Job, JobResult),
    /// One that no deploy has started, such as a restart.
    RolloutStarted(ObjectId),
    Rollout(ObjectId, End),
    /// The first deploy has waited long enough for images.
    ImagesAreSlow,
    /// Something that the last deploy waited for, other than a rollout or an image, is over.
    Resume,
}

#[derive(Debug, Clone)]
pub enum JobResult {
    Loaded(ProjectOutline),
    Built(Built),
    Synced(SyncResult),
    /// The manifests were rendered, and the cluster took at least some of the objects.
    Deployed(DeployResult),
    Ended(End),
}

/// What the loop needs to know of a project.
#[derive(Debug, Clone, Default)]
pub struct ProjectOutline {
    pub modules: usize,
    pub artifacts: Vec<ArtifactOutline>,
}

#[derive(Debug, Clone, Default)]
pub struct ArtifactOutline {
    pub build: Outline,
    pub has_sync_rules: bool,
    pub is_live: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SyncResult {
    Copied,
    /// The rules cover the files, but nothing was to be sent.
    Possible,
    NeedsRebuild,
}

#[derive(Debug, Clone, Default)]
pub struct DeployResult {
    pub rollouts: Vec<ObjectId>,
    pub removed: Vec<ObjectId>,
    /// The rest of the deploy follows a rollout.
    pub awaits_rollouts: bool,
    pub has_held_objects: bool,
    pub has_failed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    LoadConfig,
    Build {
        artifact: usize,
        is_forced: bool,
    },
    RunAfterHooks(usize),
    Test(usize, Reference),
    Sync {
        artifact: usize,
        paths: Vec<PathBuf>,
        /// Only find out whether the files could be synced.
        is_dry_run: bool,
    },
    Deploy(Deploy),
    Cancel(Job),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Deploy {
    /// If not, the deploy of the last render goes on.
    pub renders: bool,
    /// The files have changed since the render, which therefore gives no reason to prune.
    pub is_outdated: bool,
    /// For each artifact, its last good image.
    pub images: Vec<Option<Reference>>,
    /// Objects that use these artifacts are declared, but not sent.
    pub held: Vec<HeldArtifact>,
    pub request: Option<Request>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeldArtifact {
    pub artifact: usize,
    /// If not, it has no image and will get none until something changes.
    pub is_building: bool,
}

impl Action {
    pub fn job(&self) -> Job {
        match self {
            Self::LoadConfig => Job::LoadConfig,
            Self::Build { artifact, .. } => Job::Build(*artifact),
            Self::RunAfterHooks(module) => Job::AfterHooks(*module),
            Self::Test(artifact, _) => Job::Test(*artifact),
            Self::Sync { artifact, .. } => Job::Sync(*artifact),
            Self::Deploy(_) => Job::Deploy,
            Self::Cancel(job) => *job,
        }
    }
}
