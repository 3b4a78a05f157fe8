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
pub struct Overview {
    pub version: u32,
    pub source: Source,
    pub dev: Option<Dev>,
    pub targets: Vec<Target>,
    /// That of the service which most needs attention.
    pub state: State,
    /// In declared order, with the project last.
    pub services: Vec<Service>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Dev,
    Cluster,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dev {
    pub pid: u32,
    pub folder: String,
    pub started_at: Timestamp,
    /// The address of its page, with the token.
    pub page: Option<String>,
}

/// What most needs attention comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
#[serde(rename_all = "camelCase")]
pub struct Service {
    pub name: String,
    pub kind: ServiceKind,
    pub state: State,
    /// One line on why it fails or waits, or what it is doing. Empty if it is ready.
    pub summary: String,
    pub paused: bool,
    pub can_restart: bool,
    pub context: String,
    pub workload: Option<ObjectId>,
    pub release: Option<String>,
    pub artifacts: Vec<Artifact>,
    /// Its builds, tests and syncs.
    pub build: Option<Step>,
    /// Its writes and rollouts.
    pub rollout: Option<Step>,
    pub pods: Vec<Pod>,
    pub restarts: u32,
    pub urls: Vec<Url>,
    /// When what runs now was started, written or last synced.
    pub updated_at: Option<Timestamp>,
    pub problems: Vec<Problem>,
    pub waits: Vec<String>,
    pub drifted: Vec<String>,
    pub objects: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    /// The last one that was built.
    pub image: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub state: State,
    pub detail: String,
    pub since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Url {
    pub url: String,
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
