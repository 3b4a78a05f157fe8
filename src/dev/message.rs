//! What keys, the page and other terminals ask of a running loop.

use tokio::sync::mpsc::UnboundedSender;

use super::state::Automatic;
use crate::deploy::ExitOutcome;
use crate::error::{Error, Result};
use crate::event::{Selection, Task};
use crate::observe::ClusterEvent;

/// The names are those of services. With none, the whole project is meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    /// Do what is waiting, try again what failed, and put back what has drifted.
    Go,
    /// Build whatever the cache holds, and deploy again.
    Rebuild(Vec<String>),
    /// Replace the pods.
    Restart(Vec<String>),
    /// Note edits, but neither build nor deploy them.
    Pause(Vec<String>),
    Resume(Vec<String>),
    Stop,
}

impl Command {
    pub fn services(&self) -> &[String] {
        match self {
            Self::Go | Self::Stop => &[],
            Self::Rebuild(names)
            | Self::Restart(names)
            | Self::Pause(names)
            | Self::Resume(names) => names,
        }
    }
}

/// Each context has a loop of its own. Every loop gets each message, and answers it once.
pub type Reply<T> = UnboundedSender<T>;

#[derive(Clone)]
pub enum Message {
    Stop,
    /// The selection has the services that the command names.
    Command(Command, Selection, Reply<Result<()>>),
    /// Is answered when all that was saved before it is deployed and ready, or cannot be.
    Wait(Vec<String>, Reply<Vec<Failure>>),
    /// These kinds of held work may start, once. It is answered when they have been let go.
    Release(Automatic, Reply<()>),
    Automatic(Automatic),
    Events(Selection, Reply<Result<Vec<ClusterEvent>>>),
    PreviewExit(Reply<Result<Vec<ExitOutcome>>>),
}

/// Why an edit is not live.
pub struct Failure {
    pub task: Task,
    pub error: Error,
}

/// What becomes of the deployment when `dev` ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnExit {
    CleanUp,
    Keep,
    /// It goes with its sandbox.
    Discard,
}
