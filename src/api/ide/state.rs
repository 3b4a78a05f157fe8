//! What `GetState` answers, and the description of the project that opens each iteration.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::schema::Version;
use super::stage::{Stage, Standing};
use crate::dev::Automatic;
use crate::event::{DebuggedContainer, Port, ProjectSummary};

#[derive(Default)]
pub struct State {
    pub run_id: String,
    pub project: Option<Arc<ProjectSummary>>,
    pub context: String,
    pub stages: HashMap<Stage, Standing>,
    pub artifacts: IndexMap<String, Standing>,
    pub rollouts: IndexMap<String, Standing>,
    /// By local port.
    pub ports: BTreeMap<u16, Forwarded>,
    pub debugged: Vec<Arc<DebuggedContainer>>,
}

#[derive(Clone)]
pub struct Forwarded {
    pub port: Port,
    /// For a debugger's port: the container behind it, and the protocol.
    pub debugger: Option<(Arc<DebuggedContainer>, String)>,
}

impl State {
    pub fn fields(&self, version: Version, automatic: Automatic) -> Value {
        let of = |stage: Stage| {
            let standing = self.stages.get(&stage).unwrap_or(&Standing::NotStarted);
            (stage.word(standing, version), stage.code(standing))
        };
        let plain = |stage| json!({"status": of(stage).0, "statusCode": of(stage).1});
        let words = |stage: Stage, all: &IndexMap<String, Standing>| -> Map<_, _> {
            let word = |it| stage.word(it, version).into();
            Map::from_iter(all.iter().map(|(name, it)| (name.clone(), word(it))))
        };
        let ports = self.ports.iter();
        let ports =
            Map::from_iter(ports.map(|(local, it)| (local.to_string(), it.fields(version))));
        let debugged = Vec::from_iter(self.debugged.iter().map(|it| debugged_fields(it, true)));
        let (deploy, rollouts) = (of(Stage::Deploy), of(Stage::StatusCheck));
        let mut state = json!({
            "buildState": {"artifacts": words(Stage::Build, &self.artifacts), "autoTrigger": automatic.build, "statusCode": of(Stage::Build).1},
            "deployState": {"status": deploy.0, "autoTrigger": automatic.deploy, "statusCode": deploy.1},
            "statusCheckState": {"status": rollouts.0, "resources": words(Stage::StatusCheck, &self.rollouts), "statusCode": rollouts.1},
            "fileSyncState": {"status": of(Stage::Sync).0, "autoTrigger": automatic.sync},
            "testState": plain(Stage::Test),
            "forwardedPorts": ports,
            "debuggingContainers": debugged,
            "metadata": self.metadata(version),
        });
        if version == Version::V2 {
            state["renderState"] = plain(Stage::Render);
            state["verifyState"] = plain(Stage::Verify);
            state["execState"] = plain(Stage::Exec);
        }
        state
    }

    pub fn set_project(&mut self, project: &Arc<ProjectSummary>) {
        let mut before = std::mem::take(&mut self.artifacts);
        for artifact in &project.artifacts {
            let standing = before.swap_remove(&artifact.name).unwrap_or_default();
            self.artifacts.insert(artifact.name.clone(), standing);
        }
        self.project = Some(project.clone());
    }

    pub fn metadata(&self, version: Version) -> Value {
        let Some(project) = &self.project else {
            return Value::Null;
        };
        let (mut artifacts, mut counts) = (Vec::new(), IndexMap::<_, usize>::new());
        for it in &project.artifacts {
            let builder = it.builder.to_uppercase();
            artifacts.push(json!({"type": builder, "name": it.name, "context": it.context, "dockerfile": it.dockerfile}));
            *counts.entry(builder).or_default() += 1;
        }
        let counted = |(name, count): (&str, usize)| json!({"type": name, "count": count});
        let deployers = [
            ("HELM", project.releases),
            ("KUBECTL", project.applied_modules),
        ];
        let deployers = deployers.into_iter().filter(|(_, count)| *count > 0);
        let deploy =
            json!({"deployers": Vec::from_iter(deployers.map(counted)), "cluster": self.cluster()});
        let builders = Vec::from_iter(counts.iter().map(|(name, n)| counted((name, *n))));
        version.pick(
            json!({"build": {"numberOfArtifacts": artifacts.len(), "builders": builders, "type": "LOCAL"}, "deploy": deploy}),
            json!({"build": {"artifacts": artifacts, "type": "LOCAL"}, "deploy": deploy, "runID": self.run_id, "render": {}}),
        )
    }

    fn cluster(&self) -> &'static str {
        match &*self.context {
            "" => "UNKNOWN_CLUSTER_TYPE",
            name if name.contains("minikube") => "MINIKUBE",
            name if name.starts_with("gke") => "GKE",
            _ => "OTHER",
        }
    }
}

impl Forwarded {
    /// Clients pair a debugger's port with its container by namespace, pod and container.
    pub fn of_debuggers(container: &Arc<DebuggedContainer>) -> Vec<Self> {
        let forwarded = |protocol: &String, port: u16, address: SocketAddr| Self {
            port: Port {
                id: (*container.workload).clone(),
                port: port.to_string(),
                address,
            },
            debugger: Some((container.clone(), protocol.clone())),
        };
        let ports = container.ports.iter();
        Vec::from_iter(ports.filter_map(|it| Some(forwarded(&it.protocol, it.port, it.local?))))
    }

    pub fn fields(&self, version: Version) -> Value {
        let Port { id, port, address } = &self.port;
        let number = port.parse::<u16>().ok();
        let target = number.map_or(json!({"type": 1, "strVal": port}), |n| json!({"intVal": n}));
        let mut fields = json!({
            "localPort": address.port(),
            "address": address.ip().to_string(),
            "namespace": id.namespace,
            "resourceType": id.kind.to_lowercase(),
            "resourceName": id.name,
            "targetPort": target,
        });
        if let Some((container, protocol)) = &self.debugger {
            fields["namespace"] = json!(container.namespace);
            fields["resourceType"] = json!("pod");
            fields["resourceName"] = json!(container.pod);
            fields["podName"] = json!(container.pod);
            fields["containerName"] = json!(container.container);
            fields["portName"] = json!(protocol);
        }
        if version == Version::V1 {
            fields["remotePort"] = json!(number.unwrap_or(0));
        }
        fields
    }
}

pub fn debugged_fields(container: &DebuggedContainer, is_running: bool) -> Value {
    let ports = container.ports.iter();
    json!({
        "status": if is_running { "Started" } else { "Terminated" },
        "namespace": container.namespace,
        "podName": container.pod,
        "containerName": container.container,
        "artifact": container.artifact,
        "runtime": container.runtime,
        "workingDir": container.working_dir,
        "debugPorts": Map::from_iter(ports.map(|it| (it.protocol.clone(), it.port.into()))),
    })
}
