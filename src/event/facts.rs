//! The facts that stages report.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::{Check, DebuggedContainer, Detail, Phase, Task};
use crate::error::Error;
use crate::manifest::ObjectId;

/// An event with its place in the command's history.
#[derive(Debug, Clone)]
pub struct Envelope {
    pub sequence: u64,
    pub time: Timestamp,
    /// How many times `dev` has come to rest before this event.
    pub iteration: u32,
    pub event: Event,
}

#[derive(Debug, Clone)]
pub enum Event {
    /// Where changes will go. It is sent before any build, and again whenever they go elsewhere.
    Target {
        context: String,
        server: String,
        namespace: String,
        project: String,
    },
    /// A task is held, has started, has moved on or has ended.
    Task {
        task: Task,
        phase: Phase,
        elapsed: Duration,
    },
    /// What happened to one object.
    Object {
        id: ObjectId,
        outcome: Outcome,
        reason: Option<String>,
    },
    /// How many of a deploy's writes have been answered.
    Applying {
        done: usize,
        total: usize,
    },
    /// Someone else has changed or deleted a deployed object.
    Drift {
        id: ObjectId,
        change: Drift,
    },
    Log {
        source: LogSource,
        line: String,
    },
    /// This reader was too slow, and has lost so many log lines.
    LogsDropped(usize),
    /// A local port leads to the cluster.
    Forward {
        target: String,
        address: String,
    },
    /// A container that a debugger can attach to has started, or has ended.
    Debugging {
        container: Arc<DebuggedContainer>,
        is_running: bool,
    },
    /// The totals of a deploy or a cleanup.
    Summary {
        counts: Vec<(Outcome, usize)>,
        seconds: f64,
    },
    Check(Check),
    /// `dev` has no work left that it could start, and waits for a change.
    Watching,
    /// One of devloop's own log lines, from `--verbosity`.
    Trace(String),
    Notice(String),
    Warning(Error),
    Error(Error),
    Detail(Detail),
}

/// What printed a log line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LogSource {
    Task(Task),
    /// A hook that runs on this machine.
    Hook,
    Container {
        namespace: String,
        pod: String,
        container: String,
        /// What `deploy.logs.prefix` chooses to call it. It may be empty.
        label: String,
        /// The deployed object that the pod belongs to. None for the output of a hook.
        workload: Option<Arc<ObjectId>>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Drift {
    Changed,
    Deleted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Created,
    Changed,
    Replaced,
    Unchanged,
    Pruned,
    Deleted,
    /// Not deleted; the reason says why.
    Kept,
    Failed,
}

impl Outcome {
    /// Whether a new version of the object is in the cluster.
    pub fn is_write(self) -> bool {
        matches!(self, Self::Created | Self::Changed | Self::Replaced)
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Created => "created",
            Self::Changed => "changed",
            Self::Replaced => "replaced",
            Self::Unchanged => "unchanged",
            Self::Pruned => "pruned",
            Self::Deleted => "deleted",
            Self::Kept => "kept",
            Self::Failed => "failed",
        })
    }
}
