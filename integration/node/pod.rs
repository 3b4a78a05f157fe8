//! One pod's life: binding, init containers, containers, status and deletion.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::container::Container;
use super::{NAME, Result, Shared, docker, items, now, text};

pub struct Pod {
    pub node: Arc<Shared>,
    pub object: Value,
    pub ended: CancellationToken,
    /// Each container's `ContainerStatus`, by name.
    statuses: Mutex<HashMap<String, Value>>,
    /// Each container's address on the engine's network, by name.
    pub addresses: Mutex<HashMap<String, String>>,
    publishing: tokio::sync::Mutex<()>,
    started: String,
}

impl Pod {
    pub fn start(node: Arc<Shared>, object: Value) -> Arc<Self> {
        let pod = Arc::new(Self {
            node,
            object,
            ended: CancellationToken::new(),
            statuses: Mutex::default(),
            addresses: Mutex::default(),
            publishing: Default::default(),
            started: now(),
        });
        let running = pod.clone();
        tokio::spawn(async move {
            let _ = running.run().await;
            running.ended.cancelled().await;
            running.remove().await
        });
        pod
    }

    pub fn name(&self) -> &str {
        text(&self.object["metadata"]["name"])
    }

    pub fn namespace(&self) -> &str {
        text(&self.object["metadata"]["namespace"])
    }

    pub fn uid(&self) -> &str {
        text(&self.object["metadata"]["uid"])
    }

    pub fn spec(&self) -> &Value {
        &self.object["spec"]
    }

    fn path(&self, subresource: &str) -> String {
        format!(
            "/api/v1/namespaces/{}/pods/{}{subresource}",
            self.namespace(),
            self.name()
        )
    }

    /// False if the pod has ended meanwhile.
    pub async fn pause(&self, length: Duration) -> bool {
        tokio::time::timeout(length, self.ended.cancelled())
            .await
            .is_err()
    }

    async fn run(&self) -> Result<()> {
        if !self.bind().await? {
            return Ok(());
        }
        let has_init = items(&self.spec()["initContainers"]).next().is_some();
        for spec in items(&self.spec()["initContainers"]).chain(items(&self.spec()["containers"])) {
            let reason = if has_init {
                "PodInitializing"
            } else {
                "ContainerCreating"
            };
            let status = json!({
                "name": spec["name"], "image": spec["image"], "imageID": "", "ready": false,
                "restartCount": 0, "state": {"waiting": {"reason": reason}},
            });
            self.statuses
                .lock()
                .unwrap()
                .insert(text(&spec["name"]).into(), status);
        }
        self.publish().await;
        for spec in items(&self.spec()["initContainers"]) {
            if !Container::new(self, spec, true).run().await {
                return Ok(());
            }
        }
        join_all(
            items(&self.spec()["containers"]).map(|spec| Container::new(self, spec, false).run()),
        )
        .await;
        Ok(())
    }

    /// The scheduler's part.
    async fn bind(&self) -> Result<bool> {
        if let Some(node) = self.spec()["nodeName"].as_str() {
            return Ok(node == NAME);
        }
        let binding = json!({"metadata": {"name": self.name()}, "target": {"name": NAME}});
        self.node.api.post(&self.path("/binding"), binding).await?;
        Ok(true)
    }

    pub fn status(&self, container: &str) -> Value {
        self.statuses
            .lock()
            .unwrap()
            .get(container)
            .cloned()
            .unwrap_or_default()
    }

    pub async fn report(&self, container: &str, change: impl FnOnce(&mut Value)) {
        self.statuses.lock().unwrap().get_mut(container).map(change);
        self.publish().await;
    }

    async fn publish(&self) {
        let _in_turn = self.publishing.lock().await;
        let statuses = |field| {
            Vec::from_iter(items(&self.spec()[field]).map(|it| self.status(text(&it["name"]))))
        };
        let (init, main) = (statuses("initContainers"), statuses("containers"));
        let is_initialized = init
            .iter()
            .all(|it| it["state"]["terminated"]["exitCode"] == 0);
        let is_ready = main.iter().all(|it| it["ready"] == true);
        let condition = |name, holds| json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now()});
        let status = json!({
            "observedGeneration": self.object["metadata"]["generation"],
            "phase": phase(text(&self.spec()["restartPolicy"]), &init, &main),
            "conditions": [condition("Initialized", is_initialized), condition("ContainersReady", is_ready), condition("Ready", is_ready)],
            "hostIP": "127.0.0.1",
            "startTime": self.started,
            "initContainerStatuses": init,
            "containerStatuses": main,
        });
        let patch = json!({"metadata": {"uid": self.uid()}, "status": status});
        let _ = self.node.api.patch(&self.path("/status"), patch).await;
    }

    async fn remove(&self) -> Result<Value> {
        let statuses: Vec<_> = self.statuses.lock().unwrap().values().cloned().collect();
        for status in &statuses {
            discard(&status["containerID"]).await;
            discard(&status["lastState"]["terminated"]["containerID"]).await;
        }
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid()}});
        self.node.api.delete(&self.path(""), options).await
    }
}

/// The engine's id in a status's `containerID`.
pub fn engine_id(container_id: &Value) -> Option<&str> {
    text(container_id).strip_prefix("docker://")
}

pub async fn discard(container_id: &Value) {
    if let Some(id) = engine_id(container_id) {
        docker::remove(id).await;
    }
}

fn phase(restart_policy: &str, init: &[Value], main: &[Value]) -> &'static str {
    let code = |status: &Value| status["state"]["terminated"]["exitCode"].as_i64();
    let has_failed = |status: &Value| code(status).is_some_and(|code| code != 0);
    match restart_policy {
        "Never" if init.iter().any(has_failed) => "Failed",
        _ if main.iter().any(|it| it["containerID"].is_null()) => "Pending",
        "Never" | "OnFailure" if main.iter().all(|it| code(it) == Some(0)) => "Succeeded",
        "Never" if main.iter().all(|it| code(it).is_some()) => "Failed",
        _ => "Running",
    }
}
