//! One container's runs, with the states and back-off that the kubelet gives them.

use std::time::Duration;

use serde_json::{Value, json};

use super::pod::{Pod, discard};
use super::{Result, docker, items, now, settings, text};

const FIRST_BACKOFF_SECONDS: u64 = 10;
const PROBE_EVERY: Duration = Duration::from_millis(50);

pub struct Container<'a> {
    pod: &'a Pod,
    spec: &'a Value,
    name: &'a str,
    is_init: bool,
}

impl<'a> Container<'a> {
    pub fn new(pod: &'a Pod, spec: &'a Value, is_init: bool) -> Self {
        Self {
            pod,
            spec,
            name: text(&spec["name"]),
            is_init,
        }
    }

    /// Runs it for as long as the restart policy says. True if it ended well.
    pub async fn run(self) -> bool {
        let mut restarts = 0;
        while let Some(id) = self.create().await {
            let code = self.run_once(&id, restarts).await;
            let is_final = match text(&self.pod.spec()["restartPolicy"]) {
                "Never" => true,
                "Always" => code == 0 && self.is_init,
                _ => code == 0,
            };
            if is_final || self.pod.ended.is_cancelled() {
                return code == 0;
            }
            // The first restart is immediate.
            if restarts > 0 {
                let seconds = (FIRST_BACKOFF_SECONDS << (restarts - 1).min(5)).min(300);
                let message = format!(
                    "back-off {seconds}s restarting failed container={} pod={}",
                    self.name,
                    self.pod.name()
                );
                self.wait_because("CrashLoopBackOff", &message).await;
                self.pod.pause(Duration::from_secs(seconds)).await;
            }
            restarts += 1;
        }
        false
    }

    /// Tries until it works or the pod ends.
    async fn create(&self) -> Option<String> {
        while !self.pod.ended.is_cancelled() {
            let created = async {
                settings::find_image(text(&self.spec["image"])).await?;
                let settings = settings::of_container(self.pod, self.spec);
                docker::call("POST", "/containers/create", settings).await
            };
            match created.await {
                Ok(created) => return Some(text(&created["Id"]).to_owned()),
                Err(error) => self.wait_because("ErrImagePull", &error.to_string()).await,
            }
            self.pod.pause(Duration::from_secs(1)).await;
        }
        None
    }

    async fn wait_because(&self, reason: &str, message: &str) {
        self.enter(
            json!({"waiting": {"reason": reason, "message": message}}),
            |_| {},
        )
        .await;
    }

    /// A finished run becomes the last state, and the one before that is removed with its log.
    async fn enter(&self, state: Value, also: impl FnOnce(&mut Value)) {
        let mut displaced = Value::Null;
        let change = |status: &mut Value| {
            let before = std::mem::replace(&mut status["state"], state);
            if before["terminated"].is_object() {
                displaced = std::mem::replace(&mut status["lastState"], before);
            }
            status["ready"] = false.into();
            also(status);
        };
        self.pod.report(self.name, change).await;
        discard(&displaced["terminated"]["containerID"]).await;
    }

    async fn run_once(&self, id: &str, restarts: u32) -> i64 {
        let (container_id, started_at) = (format!("docker://{id}"), now());
        let identify = |status: &mut Value| {
            status["containerID"] = json!(container_id);
            status["restartCount"] = restarts.into();
        };
        let run = async {
            docker::call("POST", &format!("/containers/{id}/start"), Value::Null).await?;
            let live = docker::call("GET", &format!("/containers/{id}/json"), Value::Null).await?;
            let address = text(&live["NetworkSettings"]["Networks"]["bridge"]["IPAddress"]);
            self.pod
                .addresses
                .lock()
                .unwrap()
                .insert(self.name.into(), address.into());
            if live["State"]["Running"] == true {
                self.enter(json!({"running": {"startedAt": started_at}}), identify)
                    .await;
            }
            self.attend(id, address).await
        };
        let (code, reason, message) = match run.await {
            Ok(0) => (0, "Completed", String::new()),
            Ok(code) => (code, "Error", String::new()),
            Err(error) => (128, "StartError", error.to_string()),
        };
        // The engine gives the address to the next container that starts.
        self.pod.addresses.lock().unwrap().remove(self.name);
        let exit = json!({
            "exitCode": code, "reason": reason, "message": message,
            "startedAt": started_at, "finishedAt": now(), "containerID": container_id,
        });
        let end = |status: &mut Value| {
            identify(status);
            status["ready"] = (self.is_init && code == 0).into();
        };
        self.enter(json!({"terminated": exit}), end).await;
        code
    }

    /// Probes it until it is ready, stops it when the pod ends, and gives its exit code.
    async fn attend(&self, id: &str, address: &str) -> Result<i64> {
        let tend = async {
            while !self.is_init && !address.is_empty() && self.pod.pause(PROBE_EVERY).await {
                if self.passes_probe(id, address).await.unwrap_or(false) {
                    self.pod
                        .report(self.name, |status| status["ready"] = true.into())
                        .await;
                    break;
                }
            }
            self.pod.ended.cancelled().await;
            let _ = docker::call("POST", &format!("/containers/{id}/stop?t=1"), Value::Null).await;
            std::future::pending().await
        };
        let path = format!("/containers/{id}/wait");
        tokio::select! {
            never = tend => never,
            ended = docker::call("POST", &path, Value::Null) => Ok(ended?["StatusCode"].as_i64().unwrap_or(255)),
        }
    }

    /// An HTTP probe passes as soon as its port is open.
    async fn passes_probe(&self, id: &str, address: &str) -> Result<bool> {
        let probe = &self.spec["readinessProbe"];
        if probe["exec"].is_object() {
            let (exec, mut stream) =
                docker::exec(id, probe["exec"]["command"].clone(), false).await?;
            while docker::next_piece(&mut stream).await.is_some() {}
            return Ok(docker::exit_code(&exec).await? == 0);
        }
        let Some(port) = probe
            .pointer("/httpGet/port")
            .or(probe.pointer("/tcpSocket/port"))
        else {
            return Ok(true);
        };
        let named = items(&self.spec["ports"]).find(|it| it["name"] == *port);
        let port = named.map_or(port, |it| &it["containerPort"]);
        Ok(tokio::net::TcpStream::connect(format!("{address}:{port}"))
            .await
            .is_ok())
    }
}
