//! The pieces of work that a command does, and the phases that each goes through.

use std::path::PathBuf;

use crate::error::Error;
use crate::image::Reference;
use crate::manifest::ObjectId;

/// A piece of work. Every task that starts ends exactly once. A `String` is an artifact's name,
/// or in `Verify` and `Action` a container's.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Task {
    Config,
    Build(String),
    /// The `after` build hooks of the module with this index.
    BuildHooks(usize),
    Tag(String),
    /// Puts an image on a local cluster's nodes.
    Load(String),
    Test(String),
    Sync(String),
    Render,
    Deploy,
    /// The write of one object. It is reported only if it has to wait.
    Apply(ObjectId),
    Release(ObjectId),
    Rollout(ObjectId),
    /// The wait for deleted custom resources to go.
    Finalizers,
    Verify(String),
    Action(String),
    Sandbox,
    CleanUp,
}

impl Task {
    pub fn artifact(&self) -> Option<&str> {
        match self {
            Self::Build(name)
            | Self::Tag(name)
            | Self::Load(name)
            | Self::Test(name)
            | Self::Sync(name) => Some(name),
            _ => None,
        }
    }

    pub fn object(&self) -> Option<&ObjectId> {
        match self {
            Self::Apply(id) | Self::Release(id) | Self::Rollout(id) => Some(id),
            _ => None,
        }
    }
}

#[derive(Debug, Clone)]
pub enum Phase {
    Held(Hold),
    /// Its hold or its failure no longer applies.
    Cleared,
    Started,
    Progress(Progress),
    Succeeded(Summary),
    Failed(Error),
    Cancelled,
}

/// Why work that is due has not started.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hold {
    /// It starts only when the user asks.
    Manual,
    /// The user has paused its service.
    Paused,
    /// It is built from this artifact, which is due itself.
    Requires(String),
    /// This artifact's image is not ready.
    Image(String),
    /// It comes after this rollout.
    Rollout(ObjectId),
    /// It comes after this object, which is waiting or has failed.
    After(ObjectId),
    /// Its module's hooks are running, or have failed.
    Hooks,
    /// The config is being read, or is broken.
    Config,
    /// This file has changed after every one of its last runs.
    Loop(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    Starting,
    Running,
    Building,
    AwaitingOtherBuild,
    AwaitingOtherDeploy,
    Pushing(Reference),
    Loading,
    Installing,
    Upgrading,
    AwaitingDeletion,
    AwaitingWebhook,
    AwaitingKind,
    AwaitingFinalizers,
    /// What a builder or the cluster says of it, such as a Dockerfile step or a count of replicas.
    Reported(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Summary {
    Done,
    Built(Reference),
    Cached(Reference),
    Tagged(Reference),
    Synced(Vec<PathBuf>),
    Installed,
    Upgraded,
    /// A rollout has finished, in the state that the cluster reports.
    Ready(String),
    /// The user may not read what a rollout's check needs.
    NotChecked,
}
