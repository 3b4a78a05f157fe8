//! The shape of each JSON event. The doc comments are published in `docs/reference/json.md`.
//!
//! Fields may be added, but those here keep their names and meaning.

use std::net::SocketAddr;

use indexmap::IndexMap;
use serde::Serialize;

use crate::event::{Check, Drift, Outcome, Target};
use crate::manifest::ObjectId;

/// What every event has besides `event`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Position {
    /// Rises from one event to the next, with gaps.
    pub sequence: u64,
    /// When it happened, in RFC 3339.
    pub time: String,
    /// How often `dev` has come to rest before it.
    pub iteration: u32,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    tag = "event",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
pub enum JsonEvent<'a> {
    /// Where changes will go. It comes before any build, and whenever they go to another context
    /// or namespace.
    Target(Target),
    /// What has happened to one object. A Helm release has the group `helm.sh` and the kind
    /// `Release`.
    Object {
        #[serde(flatten)]
        id: &'a ObjectId,
        /// What was done with it.
        outcome: Outcome,
        /// Why, such as what keeps it from being deleted.
        reason: Option<&'a str>,
    },
    /// Someone else has changed or deleted an object while `dev` runs.
    Drift {
        #[serde(flatten)]
        id: &'a ObjectId,
        /// What they did.
        change: Drift,
    },
    /// A step of a task that gets no line in the plain output.
    Task(TaskStep),
    /// A build, rollout or wait has started or moved on.
    Progress(TaskStep),
    /// A build, rollout or wait has ended.
    Finished(TaskStep),
    /// A line from a container, a build or a hook.
    Log {
        /// The prefix that the plain output gives it. It may be empty.
        source: &'a str,
        /// The text, without its line end.
        line: &'a str,
        /// The task that printed it.
        #[serde(skip_serializing_if = "Option::is_none")]
        task: Option<String>,
        #[serde(flatten)]
        container: Option<ContainerName<'a>>,
    },
    /// The reader was too slow, and has lost log lines. No other event is ever dropped.
    Dropped {
        /// How many.
        lines: usize,
    },
    /// A local port is open.
    Forward {
        /// The object and port that it leads to.
        target: &'a str,
        /// The address on this machine.
        address: &'a str,
    },
    /// A container that a debugger can attach to has started or ended.
    Debugging {
        /// False once it has ended.
        running: bool,
        #[serde(flatten)]
        name: ContainerName<'a>,
        /// The artifact that it runs.
        artifact: &'a str,
        /// `go`, `jvm`, `nodejs`, `python` or `netcore`.
        runtime: &'a str,
        /// The container's working directory.
        working_dir: &'a str,
        /// Where debuggers listen.
        ports: Vec<DebugPort<'a>>,
    },
    /// A deploy or a cleanup has ended.
    Summary {
        /// How many objects had each `outcome`.
        counts: IndexMap<String, usize>,
        /// How long it took.
        seconds: f64,
    },
    /// `dev` has come to rest, and waits for a change.
    Watching {
        /// The tasks that are still failing.
        failed: Vec<String>,
        /// The tasks that are due and must wait.
        held: Vec<String>,
    },
    /// One finding of `diagnose` about the machine. Several may have the same `name`.
    Check(&'a Check),
    /// Something that a person should know.
    Notice {
        /// The text.
        message: &'a str,
    },
    /// Something has failed.
    Error(Fault<'a>),
    /// Something may be wrong, and the work goes on.
    Warning(Fault<'a>),
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TaskStep {
    /// Its name for people, such as `build web`.
    pub task: String,
    /// Whether it succeeded. Only in `finished`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ok: Option<bool>,
    /// What it is doing or how it ended. In `task`, why it is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The sort of work, such as `build`, `test`, `sync`, `render`, `deploy`, `helm` or `rollout`.
    pub r#type: &'static str,
    /// The artifact, release or object that it works on.
    pub subject: Option<String>,
    /// It goes from `started` through `progress` to exactly one of `succeeded`, `failed` and
    /// `cancelled`. Work that is due and must wait is `held`. `cleared` withdraws a hold or a
    /// failure.
    pub phase: &'static str,
    /// The [error code](#error-codes), if it has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'static str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ContainerName<'a> {
    /// The pod's namespace.
    pub namespace: &'a str,
    /// The pod's name.
    pub pod: &'a str,
    /// The container's name.
    pub container: &'a str,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DebugPort<'a> {
    /// Such as `dlv` or `dap`.
    pub protocol: &'a str,
    /// The port in the container.
    pub port: u16,
    /// The address on this machine, if the port is forwarded.
    pub address: Option<SocketAddr>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Fault<'a> {
    /// What went wrong.
    pub message: &'a str,
    /// The file at fault. No event holds its text.
    pub file: Option<String>,
    /// Counted from 1.
    pub line: Option<u32>,
    /// Counted from 1.
    pub column: Option<u32>,
    /// Lines of background.
    pub notes: &'a [String],
    /// What to do next.
    pub hint: Option<&'a str>,
    /// One of the [error codes](#error-codes).
    pub code: &'static str,
}
