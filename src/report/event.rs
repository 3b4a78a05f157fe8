//! The facts that stages report. Terminal, plain and JSON output all read these.

use serde::Serialize;

use crate::error::Error;
use crate::manifest::ObjectId;

#[derive(Debug, Clone)]
pub enum Event {
    /// Where changes will go; sent before the first one.
    Target {
        context: String,
        namespace: String,
        project: String,
    },
    /// What happened to one object.
    Object {
        id: ObjectId,
        outcome: Outcome,
        reason: Option<String>,
    },
    /// Long work has started or moved on. A terminal keeps one live line for each `task`.
    Progress {
        task: String,
        detail: String,
    },
    /// A count that moves too fast for lines: only a terminal shows it, until `done` is `total`.
    Tally {
        task: &'static str,
        done: usize,
        total: usize,
    },
    /// That work has ended, and its live line goes.
    Finished {
        task: String,
        ok: bool,
        detail: String,
    },
    /// One line from a container, a build or a hook. An empty `source` gets no prefix.
    Log {
        source: String,
        line: String,
    },
    /// A local port leads to the cluster.
    Forward {
        target: String,
        address: String,
    },
    /// The closing line of a pass.
    Summary {
        counts: Vec<(Outcome, usize)>,
        seconds: f64,
    },
    /// `dev` is idle and waits for a change.
    Watching,
    Notice(String),
    Warning(Error),
    Error(Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
