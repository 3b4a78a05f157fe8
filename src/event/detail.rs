//! Facts that get no line of their own, and only add to the status.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Outcome, Parts, ProjectSummary, Task};
use crate::error::Error;
use crate::manifest::ObjectId;

#[derive(Debug, Clone)]
pub enum Detail {
    /// The config has been read.
    Project(Arc<ProjectSummary>),
    /// Every service that goes to this context.
    Services {
        context: String,
        parts: Vec<Arc<Parts>>,
    },
    /// Every pod that the workload has now.
    Pods {
        workload: Arc<ObjectId>,
        pods: Arc<[Pod]>,
    },
    PortOpened(Port),
    PortClosed(Port),
    /// With no names, it is about the whole project.
    Paused {
        names: Vec<String>,
        is_paused: bool,
    },
    /// Why a task is still failing. The error has been shown already.
    Failure {
        task: Task,
        error: Error,
    },
    /// An edit or a request has made work due.
    Save(Trigger),
    /// A command with no watcher has done its work, and stays for logs and forwards.
    Following,
    /// What one deploy has changed.
    Applied(Arc<[Change]>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Pod {
    /// Its `metadata.name`.
    pub name: String,
    /// It passes its readiness checks.
    pub ready: bool,
    /// One word, as `kubectl get pods` shows it.
    pub status: String,
    /// How often its containers have restarted.
    pub restarts: u32,
    /// One of its containers has crashed or cannot start.
    pub failing: bool,
    /// A live update has given it files that its image lacks. With no `dev` to ask, it may have.
    #[serde(default)]
    pub patched: bool,
    /// When it was created.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub created_at: Option<Timestamp>,
}

impl Pod {
    pub const TERMINATING: &str = "Terminating";
    pub const COMPLETED: &str = "Completed";
    pub const FAILED: &str = "Failed";

    /// Whether it is meant to be running.
    pub fn is_current(&self) -> bool {
        ![Self::TERMINATING, Self::COMPLETED, Self::FAILED].contains(&&*self.status)
    }
}

/// A local address that leads to an object's port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Port {
    pub id: ObjectId,
    pub port: String,
    pub address: SocketAddr,
}

#[derive(Debug, Clone)]
pub struct Trigger {
    pub cause: Cause,
    /// When the files were saved, which is before they were noticed.
    pub time: Timestamp,
    pub files: Vec<PathBuf>,
    /// Those whose sources or tests have changed.
    pub artifacts: Vec<String>,
    /// Whether it makes a deploy due, with no build before it.
    pub deploys: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Start,
    Files,
    Request,
}

#[derive(Debug, Clone)]
pub struct Change {
    pub id: ObjectId,
    pub outcome: Outcome,
    /// From the manifest that was applied before, with Secrets masked.
    pub diff: Option<String>,
}
