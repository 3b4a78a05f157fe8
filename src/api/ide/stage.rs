//! Skaffold's words for the stages of an iteration, for how each stands, and for errors.

use serde_json::{Value, json};

use super::schema::Version;
use crate::error::{Code, Error};
use crate::event::{Phase, Task};
use crate::manifest::ObjectId;

/// What version 2 calls a task. Its name is the variant's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    DevLoop,
    Build,
    Test,
    Sync,
    Render,
    Deploy,
    StatusCheck,
    PortForward,
    Verify,
    Exec,
}

impl Stage {
    /// The stage that a task is a subtask of, and its id there.
    pub fn of(task: &Task) -> Option<(Self, String)> {
        Some(match task {
            Task::Build(name) => (Self::Build, name.clone()),
            Task::Test(name) => (Self::Test, name.clone()),
            Task::Sync(name) => (Self::Sync, name.clone()),
            Task::Render => (Self::Render, "0".into()),
            Task::Deploy => (Self::Deploy, "0".into()),
            Task::Rollout(id) => (Self::StatusCheck, resource_name(id)),
            Task::Verify(name) => (Self::Verify, name.clone()),
            Task::Action(name) => (Self::Exec, name.clone()),
            _ => return None,
        })
    }

    /// The stage that it is a part of.
    pub fn parent(self) -> Self {
        match self {
            Self::StatusCheck => Self::Deploy,
            _ => Self::DevLoop,
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::DevLoop => "",
            Self::Build => "Build the images",
            Self::Test => "Test the images",
            Self::Sync => "Sync files",
            Self::Render => "Render the manifests",
            Self::Deploy => "Deploy",
            Self::StatusCheck => "Wait for the rollouts",
            Self::PortForward => "Forward ports",
            Self::Verify => "Run the checks",
            Self::Exec => "Run the action",
        }
    }

    /// Version 1 has two words for success.
    pub fn word(self, standing: &Standing, version: Version) -> &'static str {
        match standing {
            Standing::NotStarted => version.pick("Not Started", "NotStarted"),
            Standing::InProgress => version.pick("In Progress", "InProgress"),
            Standing::Succeeded if matches!(self, Self::Build | Self::Test | Self::Deploy) => {
                version.pick("Complete", "Succeeded")
            }
            Standing::Succeeded => "Succeeded",
            Standing::Failed(_) => "Failed",
            Standing::Canceled => "Canceled",
        }
    }

    pub fn code(self, standing: &Standing) -> &'static str {
        match (self, standing) {
            (_, Standing::Failed(error)) => self.error_code(error),
            (Self::Deploy, Standing::Succeeded) => "DEPLOY_SUCCESS",
            (Self::StatusCheck, Standing::Succeeded) => "STATUSCHECK_SUCCESS",
            _ => "OK",
        }
    }

    fn error_code(self, error: &Error) -> &'static str {
        match (error.code(), self) {
            (Code::Config, _) => "CONFIG_FILE_PARSING_ERR",
            (Code::Unreachable, _) => "DEPLOY_CLUSTER_CONNECTION_ERR",
            (Code::Helm, _) => "DEPLOY_HELM_USER_ERR",
            (Code::CleanUp, _) => "CLEANUP_UNKNOWN",
            (Code::Build, _) | (_, Self::Build) => "BUILD_UNKNOWN",
            (Code::Test, _) | (_, Self::Test) => "TEST_UNKNOWN",
            (Code::Sync, _) | (_, Self::Sync) => "SYNC_UNKNOWN",
            (Code::Rollout, _) | (_, Self::StatusCheck) => "STATUSCHECK_UNKNOWN",
            (Code::Deploy | Code::Rejected, _) | (_, Self::Deploy) => "DEPLOY_UNKNOWN",
            _ => "UNKNOWN_ERROR",
        }
    }

    /// The `actionableErr` of an event. Null unless it has failed.
    pub fn problem(self, standing: &Standing) -> Value {
        let Standing::Failed(error) = standing else {
            return Value::Null;
        };
        let hints = error.next_step().map(|hint| json!({"action": hint}));
        json!({"errCode": self.error_code(error), "message": standing.message(), "suggestions": Vec::from_iter(hints)})
    }
}

#[derive(Debug, Clone, Default)]
pub enum Standing {
    #[default]
    NotStarted,
    InProgress,
    Succeeded,
    Failed(Error),
    Canceled,
}

impl Standing {
    /// None for a phase in which the task is not running.
    pub fn of(phase: &Phase) -> Option<Self> {
        Some(match phase {
            Phase::Held(_) | Phase::Cleared => return None,
            Phase::Started | Phase::Progress(_) => Self::InProgress,
            Phase::Succeeded(_) => Self::Succeeded,
            Phase::Failed(error) => Self::Failed(error.clone()),
            Phase::Cancelled => Self::Canceled,
        })
    }

    /// Adds the end of one more part. The first failure stays.
    pub fn add(&mut self, end: &Self) {
        if !matches!(self, Self::Failed(_)) {
            *self = end.clone();
        }
    }

    /// Empty unless it has failed.
    pub fn message(&self) -> String {
        let Self::Failed(error) = self else {
            return String::new();
        };
        let lines = std::iter::once(error.to_string()).chain(error.notes().iter().cloned());
        Vec::from_iter(lines).join("\n")
    }
}

pub fn resource_name(id: &ObjectId) -> String {
    let name = format!("{}/{}", id.kind.to_lowercase(), id.name);
    match &*id.namespace {
        "" | "default" => name,
        namespace => format!("{namespace}:{name}"),
    }
}
