//! The node's requests to the API server, in plain JSON.

use std::path::Path;
use std::time::{Duration, Instant};

use futures::AsyncBufRead;
use http::Request;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use super::Result;

const OUTAGE: Duration = Duration::from_secs(60);

pub struct Api(kube::Client);

impl Api {
    pub async fn connect(kubeconfig: &Path) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        if !matches!(config.cluster_url.host(), Some("127.0.0.1" | "localhost")) {
            return Err("the API server is not on this machine; use a sandbox".into());
        }
        config.proxy_url = None;
        Ok(Self(config.try_into()?))
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send("GET", path, "application/json", Value::Null)
            .await
    }

    pub async fn stream(&self, path: &str) -> Result<impl AsyncBufRead + use<>> {
        Ok(self
            .0
            .request_stream(Request::get(path).body(Vec::new())?)
            .await?)
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.send("POST", path, "application/json", body).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Result<Value> {
        self.send(
            "PATCH",
            path,
            "application/strategic-merge-patch+json",
            body,
        )
        .await
    }

    pub async fn delete(&self, path: &str, options: Value) -> Result<Value> {
        self.send("DELETE", path, "application/json", options).await
    }

    /// Waits out an API server that cannot be reached.
    async fn send(&self, method: &str, path: &str, format: &str, body: Value) -> Result<Value> {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let began = Instant::now();
        loop {
            let request = Request::builder()
                .method(method)
                .uri(path)
                .header("content-type", format);
            match self.0.request(request.body(body.clone())?).await {
                Err(kube::Error::Service(_)) if began.elapsed() < OUTAGE => {
                    tokio::time::sleep(Duration::from_secs(1)).await
                }
                outcome => return Ok(outcome?),
            }
        }
    }
}
