//! The status as `status -o json`, the panel and the page show it.
//!
//! `schemas/status-v1.json` describes [`Overview`]. Fields may be added, but those here keep their
//! names and meaning for as long as [`VERSION`] stays.

mod logs;
mod problem;
mod saves;
mod services;

use jiff::Timestamp;
pub use logs::{LogLine, LogPage, log_page};
pub use problem::Problem;
pub use saves::{Save, last_save, saves};
use serde::{Deserialize, Serialize};

use crate::event::Status;
pub use crate::event::{Pod, ServiceKind, Target};
use crate::manifest::ObjectId;

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Overview {
    /// Always 1.
    pub version: u32,
    /// Whether a running `dev` answered, or the cluster was read.
    pub source: Source,
    /// The `dev` that answered.
    pub dev: Option<Dev>,
    /// One for each context.
    pub targets: Vec<Target>,
    /// That of the service which most needs attention. It is `waiting` if nothing is deployed.
    pub state: State,
    /// In declared order, with the project last. Empty if nothing is deployed and no `dev` runs.
    pub services: Vec<Service>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Dev,
    Cluster,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Dev {
    /// Its process id.
    pub pid: u32,
    /// The folder that it runs in.
    pub folder: String,
    /// When it started.
    #[cfg_attr(test, schemars(with = "String"))]
    pub started_at: Timestamp,
    /// The address of its page, with the token.
    pub page: Option<String>,
}

/// What most needs attention comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum State {
    Failed,
    Working,
    Waiting,
    Paused,
    Ready,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Working => "working",
            Self::Waiting => "waiting",
            Self::Paused => "paused",
            Self::Ready => "ready",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Service {
    /// What commands take as SERVICE.
    pub name: String,
    /// What the service is built around.
    pub kind: ServiceKind,
    pub state: State,
    /// One line on why it fails or waits, or what it is doing. Empty if it is ready.
    pub summary: String,
    /// Its edits are held back.
    pub paused: bool,
    /// `devloop restart` can replace its pods.
    pub can_restart: bool,
    /// Empty for the project.
    pub context: String,
    /// The object that makes its pods.
    pub workload: Option<ObjectId>,
    /// The Helm release that it is, or is in.
    pub release: Option<String>,
    /// The images that it runs.
    pub artifacts: Vec<Artifact>,
    /// Its builds, tests and syncs.
    pub build: Option<Step>,
    /// Its writes and rollouts.
    pub rollout: Option<Step>,
    /// The pods that it has now.
    pub pods: Vec<Pod>,
    /// The sum of its pods' restarts.
    pub restarts: u32,
    /// Its forwarded ports.
    pub urls: Vec<Url>,
    /// When what runs now was started, written or last synced.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub updated_at: Option<Timestamp>,
    /// Its failures.
    pub problems: Vec<Problem>,
    /// Why work that is due has not started.
    pub waits: Vec<String>,
    /// What someone else has changed or deleted.
    pub drifted: Vec<String>,
    /// Each as Kind/name.
    pub objects: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Artifact {
    /// Its `image` in the config.
    pub name: String,
    /// The last one that was built.
    pub image: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Step {
    pub state: State,
    /// What it is doing, or how it ended.
    pub detail: String,
    /// When it came to this state.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Url {
    /// The address on this machine.
    pub url: String,
    /// The object and port that it leads to.
    pub target: String,
}

/// Its cost grows with the number of services, so it is not for every event.
pub fn of(status: &Status) -> Overview {
    let services = services::of(status);
    Overview {
        version: VERSION,
        source: Source::Dev,
        dev: None,
        targets: status.targets.clone(),
        state: (services.iter().map(|it| it.state).min()).unwrap_or(State::Ready),
        services,
    }
}
