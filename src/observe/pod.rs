//! A live pod: its containers and the state that each is in.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use super::model::{Condition, Meta};
use crate::cluster::{Cluster, Exec, ExecError, Item, Request};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Meta,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub node_name: String,
    pub init_containers: Vec<Container>,
    pub containers: Vec<Container>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    pub image: String,
    pub ports: Vec<Port>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub name: String,
    pub container_port: u16,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: Option<i64>,
    pub phase: String,
    pub message: String,
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub ready: bool,
    pub restart_count: u32,
    pub state: State,
    pub last_state: State,
}

#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
pub struct State {
    pub waiting: Option<Waiting>,
    pub running: Option<Running>,
    pub terminated: Option<Exit>,
}

#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: String,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Running {}

#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exit {
    pub exit_code: i32,
    pub reason: String,
    pub message: String,
    #[serde(rename = "containerID")]
    pub container_id: String,
}

impl Item for Pod {
    fn name(&self) -> &str {
        &self.metadata.name
    }

    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

impl Pod {
    /// A subresource such as `log`.
    pub fn subresource(&self, subresource: &str) -> Request {
        Request::core(&self.metadata.namespace, "pods")
            .join(&self.metadata.name)
            .join(subresource)
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.name == name)
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(Condition::is_true)
    }

    /// Whether it is being deleted or has run to its end.
    pub fn is_over(&self) -> bool {
        self.metadata.is_terminating() || matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    /// Init containers first.
    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        self.spec
            .init_containers
            .iter()
            .chain(&self.spec.containers)
    }

    /// Init containers first.
    pub fn statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        let status = &self.status;
        status
            .init_container_statuses
            .iter()
            .chain(&status.container_statuses)
    }

    pub fn status_of(&self, container: &str) -> Option<&ContainerStatus> {
        self.statuses().find(|status| status.name == container)
    }
}

impl ContainerStatus {
    pub fn is_running(&self) -> bool {
        self.state.running.is_some()
    }

    /// How its latest finished run ended.
    pub fn last_exit(&self) -> Option<&Exit> {
        self.state
            .terminated
            .as_ref()
            .or(self.last_state.terminated.as_ref())
    }
}

/// One container of a live pod.
#[derive(Clone)]
pub struct PodContainer {
    pub pod: Arc<Pod>,
    pub name: String,
}

impl PodContainer {
    pub async fn exec(
        &self,
        cluster: &Cluster,
        command: &[impl AsRef<str>],
        stdin: bool,
    ) -> Result<Exec, ExecError> {
        let target = self.pod.subresource("exec").query("container", &self.name);
        Exec::start(cluster, target, command, stdin).await
    }
}

impl fmt::Display for PodContainer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "container {} in pod {}",
            self.name, self.pod.metadata.name
        )
    }
}

/// The text continues a sentence that starts with "container x".
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.reason {
            "OOMKilled" => f.write_str("ran out of memory"),
            "StartError" | "ContainerCannotRun" => {
                write!(f, "could not start: {}", self.message.trim())
            }
            _ => write!(f, "exited with code {}", self.exit_code),
        }
    }
}
