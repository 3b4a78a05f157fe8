//! Reads and tidies the cluster directly. A `kubectl` for each object would take too long.

use kube::config::{Config, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::Project;

pub struct Api {
    client: kube::Client,
    runtime: Runtime,
}

impl Api {
    pub fn of(project: &Project) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let kubeconfig = Kubeconfig::read_from(project.admin_kubeconfig()).unwrap();
        let client = runtime.block_on(async {
            let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
            let mut config = config.unwrap();
            config.proxy_url = None;
            config.try_into().unwrap()
        });
        Self { client, runtime }
    }

    /// None if the object is gone or going.
    pub fn get(&self, path: &str) -> Option<Value> {
        let object = self.send("GET", path, &Value::Null);
        object.filter(|object| object["metadata"]["deletionTimestamp"].is_null())
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        let list = self.get(path).unwrap_or_default();
        list["items"].as_array().cloned().unwrap_or_default()
    }

    /// Whether the object is quite gone. If it is not, this asks for that.
    pub fn remove(&self, path: &str) -> bool {
        let options = json!({"propagationPolicy": "Background"});
        self.send("DELETE", path, &options).is_none()
    }

    /// Does what a node would for the pods of hooks, which run to an end.
    pub fn complete_pods(&self, namespace: &str) {
        let pods = format!("/api/v1/namespaces/{namespace}/pods");
        let selector = "fieldSelector=status.phase%3DPending,spec.restartPolicy!%3DAlways";
        for pod in self.list(&format!("{pods}?{selector}")) {
            let name = pod["metadata"]["name"].as_str().unwrap();
            let succeeded = json!({"status": {"phase": "Succeeded"}});
            self.send("PATCH", &format!("{pods}/{name}/status"), &succeeded);
        }
    }

    fn send(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        let (format, body) = match method {
            "GET" => ("application/json", String::new()),
            "PATCH" => ("application/merge-patch+json", body.to_string()),
            _ => ("application/json", body.to_string()),
        };
        let request = http::Request::builder().method(method).uri(path);
        let request = request.header("content-type", format).body(body.into());
        match self.runtime.block_on(self.client.request(request.unwrap())) {
            Ok(answer) => Some(answer),
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }
}
