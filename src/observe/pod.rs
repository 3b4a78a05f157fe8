//! A live pod: its containers and the state that each is in.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::model::{Condition, CoreEvent, Meta};
use crate::cluster::{Cluster, Exec, ExecError, Item, Request};
use crate::transform::debug::annotation;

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
    pub restart_policy: String,
    pub termination_grace_period_seconds: Option<u64>,
    pub init_containers: Vec<Container>,
    pub containers: Vec<Container>,
    pub volumes: Vec<Volume>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: String,
    /// The ConfigMap or Secret that it is made of.
    #[serde(rename = "configMap", alias = "secret")]
    pub data: Option<VolumeSource>,
    pub persistent_volume_claim: Option<VolumeSource>,
    pub ephemeral: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct VolumeSource {
    #[serde(alias = "secretName", alias = "claimName")]
    pub name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    pub ports: Vec<Port>,
    pub resources: Resources,
    pub restart_policy: String,
    pub readiness_probe: Option<Probe>,
    pub startup_probe: Option<Probe>,
    pub volume_mounts: Vec<VolumeMount>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Probe {
    #[serde(rename = "httpGet", alias = "tcpSocket", alias = "grpc")]
    target: Option<ProbeTarget>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ProbeTarget {
    /// A number or a name.
    port: serde_json::Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeMount {
    pub mount_path: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub limits: Limits,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub memory: Option<String>,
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
    /// Why the node has stopped the whole pod, such as `Evicted`.
    pub reason: String,
    pub message: String,
    pub nominated_node_name: String,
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
#[serde(rename_all = "camelCase")]
pub struct Running {
    pub started_at: Option<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exit {
    pub exit_code: i32,
    pub reason: String,
    pub message: String,
    pub started_at: Option<String>,
    pub finished_at: Option<String>,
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

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers().find(|it| it.name == name)
    }

    /// The containers that a debugger can attach to.
    pub fn debuggers(&self) -> annotation::Containers {
        annotation::parse(self.metadata.annotations.debuggers.as_deref())
    }

    /// The init containers that keep running beside the others.
    pub fn sidecars(&self) -> impl Iterator<Item = &Container> {
        let init = self.spec.init_containers.iter();
        init.filter(|it| it.restart_policy == "Always")
    }

    /// The names of the claims that it mounts.
    pub fn claims(&self) -> impl Iterator<Item = String> {
        self.spec.volumes.iter().filter_map(|volume| {
            let made_for_it = || format!("{}-{}", self.metadata.name, volume.name);
            let named = volume.persistent_volume_claim.as_ref();
            (named.map(|claim| claim.name.clone())).or(volume.ephemeral.map(|_| made_for_it()))
        })
    }

    pub async fn events(&self, cluster: &Cluster) -> Vec<CoreEvent> {
        let about_it = format!("involvedObject.uid={}", self.metadata.uid);
        CoreEvent::list(cluster, &self.metadata.namespace, &about_it).await
    }
}

impl Container {
    /// The port that must be open for it to be ready.
    pub fn probed_port(&self) -> Option<u16> {
        let mut probes = self.readiness_probe.iter().chain(&self.startup_probe);
        let port = &probes.find_map(|probe| probe.target.as_ref())?.port;
        match port.as_u64() {
            Some(number) => number.try_into().ok(),
            None => Some(
                self.ports
                    .iter()
                    .find(|it| *port == it.name)?
                    .container_port,
            ),
        }
    }

    /// Without one, Kubernetes calls it ready as soon as it has started.
    pub fn has_probe(&self) -> bool {
        self.readiness_probe.is_some() || self.startup_probe.is_some()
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
