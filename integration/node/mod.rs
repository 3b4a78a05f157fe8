//! A stand-in for a Kubernetes node, for the tests and benchmarks that emulation would make too slow.
//! It is not a kubelet.
//!
//! It registers with a real API server, binds every pod to itself, runs each container as an
//! ordinary unprivileged Docker container, reports status, and serves logs, exec and port-forward
//! on loopback. `on_node/shapes.rs` compares its statuses with a kubelet's.
//!
//! It has no volumes, events, resource limits or liveness probes, takes only literal variables, and
//! gives each container a network of its own.

mod api;
mod container;
mod docker;
mod logs;
mod pod;
mod server;
mod settings;
mod streams;

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use api::Api;
use futures::{AsyncBufReadExt, TryStreamExt};
use pod::Pod;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// Without these the API server turns WebSockets into SPDY, which the stand-in does not speak.
pub const APISERVER_FLAGS: [&str; 1] =
    ["--feature-gates=TranslateStreamCloseWebsocketRequests=false,PortForwardWebsockets=false"];

const NAME: &str = "stand-in";
const LABEL: &str = "devloop.stand-in";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Its containers are removed when it is dropped, or when this process ends in any way.
pub struct Node {
    runtime: Option<Runtime>,
    janitor: Child,
}

struct Shared {
    api: Api,
    /// The value of [`LABEL`] on this node's containers.
    id: String,
    /// By uid.
    pods: Mutex<HashMap<String, Arc<Pod>>>,
}

impl Node {
    pub fn start(kubeconfig: &Path) -> Result<Self> {
        #[expect(deprecated, reason = "the same provider as devloop's own")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let id = format!("{:016x}", fastrand::u64(..));
        let runtime = Runtime::new()?;
        let janitor = janitor(&id)?;
        runtime.block_on(async {
            docker::call("GET", "/version", Value::Null).await?;
            let node = Arc::new(Shared {
                api: Api::connect(kubeconfig).await?,
                id,
                pods: Mutex::default(),
            });
            node.register(server::start(node.clone()).await?).await?;
            tokio::spawn(async move {
                loop {
                    let _ = node.follow_pods().await;
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            });
            Result::Ok(())
        })?;
        Ok(Self {
            runtime: Some(runtime),
            janitor,
        })
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        drop(self.runtime.take());
        // Waiting closes its input.
        let _ = self.janitor.wait();
    }
}

/// A process that outlives this one for long enough to remove the node's containers.
fn janitor(id: &str) -> Result<Child> {
    let script = r#"read -r _
        for _ in 1 2; do docker ps -aq --filter "label=$1" | xargs -r docker rm -fv; done"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script, "sh", &format!("{LABEL}={id}")])
        .process_group(0);
    Ok(shell
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?)
}

impl Shared {
    async fn register(&self, port: u16) -> Result<()> {
        let nodes = self.api.get("/api/v1/nodes").await?;
        if items(&nodes["items"]).any(|node| node["metadata"]["name"] != NAME) {
            return Err("this cluster has nodes of its own; use a sandbox".into());
        }
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        let labels = json!({"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": architecture});
        if items(&nodes["items"]).next().is_none() {
            self.api
                .post(
                    "/api/v1/nodes",
                    json!({"metadata": {"name": NAME, "labels": labels}}),
                )
                .await?;
        }
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": now()}],
            "nodeInfo": {"operatingSystem": "linux", "architecture": architecture},
        });
        let path = format!("/api/v1/nodes/{NAME}");
        self.api
            .patch(&format!("{path}/status"), json!({"status": status}))
            .await?;
        // A new node is tainted as not ready, and a sandbox has no controller to lift that.
        self.api
            .patch(&path, json!({"spec": {"taints": null}}))
            .await
            .map(drop)
    }

    async fn follow_pods(self: &Arc<Self>) -> Result<()> {
        let list = self.api.get("/api/v1/pods").await?;
        for (uid, pod) in &*self.pods.lock().unwrap() {
            if items(&list["items"]).all(|it| it["metadata"]["uid"] != *uid) {
                pod.ended.cancel();
            }
        }
        items(&list["items"]).for_each(|pod| self.notice(pod, false));
        let version = text(&list["metadata"]["resourceVersion"]);
        let stream = self
            .api
            .stream(&format!(
                "/api/v1/pods?watch=true&resourceVersion={version}"
            ))
            .await?;
        let mut lines = std::pin::pin!(stream.lines());
        while let Some(line) = lines.try_next().await? {
            let event: Value = serde_json::from_str(&line)?;
            if event["type"] != "ERROR" {
                self.notice(&event["object"], event["type"] == "DELETED");
            }
        }
        Ok(())
    }

    fn notice(self: &Arc<Self>, object: &Value, is_gone: bool) {
        let mut pods = self.pods.lock().unwrap();
        let uid = text(&object["metadata"]["uid"]);
        let pod = pods
            .entry(uid.to_owned())
            .or_insert_with(|| Pod::start(self.clone(), object.clone()));
        if is_gone || object["metadata"]["deletionTimestamp"].is_string() {
            pod.ended.cancel();
        }
        if is_gone {
            pods.remove(uid);
        }
    }

    fn pod(&self, namespace: &str, name: &str) -> Option<Arc<Pod>> {
        let pods = self.pods.lock().unwrap();
        pods.values()
            .find(|pod| pod.namespace() == namespace && pod.name() == name)
            .cloned()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
