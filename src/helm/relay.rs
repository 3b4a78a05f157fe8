//! Stands between `helm` and the API server for as long as a chart is rendered.
//!
//! Helm asks for the cluster's version and APIs one request after another, on a new connection.
//! The relay fetches them on devloop's connection while Helm is still starting, and it sees what
//! `lookup` reads. It passes on nothing but GETs, and only below a path that cannot be guessed.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::join_all;
use futures::stream::{FuturesUnordered, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OnceCell;

use crate::cluster::{ApiError, Cluster, Request};
use crate::error::{Error, Result};
use crate::mutex::lock;

/// The name of the one context in [`Relay::kubeconfig`].
pub const CONTEXT: &str = "devloop";
/// What Helm makes `.Capabilities` from.
const CAPABILITIES: [&str; 3] = ["/version", "/api", "/apis"];
const MOST_HEAD_BYTES: u64 = 16 << 10;

type Answer = Result<Value, ApiError>;

pub struct Relay<'a> {
    cluster: &'a Cluster,
    listener: TcpListener,
    secret_path: String,
    answers: Mutex<HashMap<String, Arc<OnceCell<Answer>>>>,
    asked: Mutex<Vec<String>>,
}

impl<'a> Relay<'a> {
    pub async fn open(cluster: &'a Cluster) -> Result<Self> {
        let mut secret = [0; 16];
        rustls::crypto::CryptoProvider::get_default()
            .and_then(|provider| provider.secure_random.fill(&mut secret).ok())
            .ok_or_else(|| Error::new("the system gave no random numbers"))?;
        Ok(Self {
            cluster,
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
            secret_path: format!("/{}", hex::encode(secret)),
            answers: Mutex::default(),
            asked: Mutex::default(),
        })
    }

    pub fn kubeconfig(&self) -> Result<String> {
        let server = format!("http://{}{}", self.listener.local_addr()?, self.secret_path);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": CONTEXT, "cluster": {"server": server}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT}}],
        });
        Ok(config.to_string())
    }

    /// Answers until it is dropped. The objects at the `expected` paths are fetched ahead.
    pub async fn serve(&self, expected: &[&str]) -> Infallible {
        let versions = expected.iter().filter_map(|path| api_version_of(path));
        let ahead = CAPABILITIES
            .into_iter()
            .chain(versions)
            .chain(expected.iter().copied());
        let accept = async {
            let mut connections = FuturesUnordered::new();
            loop {
                tokio::select! {
                    Ok((stream, _)) = self.listener.accept() => connections.push(self.converse(stream)),
                    Some(_) = connections.next() => {}
                    else => std::future::pending().await,
                }
            }
        };
        tokio::join!(join_all(ahead.map(|path| self.fetch(path))), accept).1
    }

    /// Each object or list that Helm asked for, by its path. It is null if there is none.
    pub fn into_lookups(self) -> Result<Vec<(String, Value)>, ApiError> {
        let answers = self
            .answers
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let asked = self
            .asked
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let mut lookups = Vec::new();
        for path in asked {
            match answers.get(&path).and_then(|answer| answer.get()) {
                Some(Err(error)) if error.is_outage() => return Err(error.clone()),
                Some(answer) if api_version_of(&path).is_some() => {
                    lookups.push((path, answer.clone().unwrap_or_default()));
                }
                _ => {}
            }
        }
        Ok(lookups)
    }

    async fn converse(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(stream);
        loop {
            let mut head = String::new();
            let mut limited = (&mut stream).take(MOST_HEAD_BYTES);
            while !head.ends_with("\r\n\r\n") {
                if limited.read_line(&mut head).await? == 0 {
                    return Ok(());
                }
            }
            let target = head
                .strip_prefix("GET ")
                .and_then(|rest| rest.strip_prefix(&self.secret_path));
            let path = target.and_then(|target| target.split([' ', '?']).next());
            let Some(path) = path.filter(|path| path.starts_with('/')) else {
                return Ok(());
            };
            let response = response(&self.fetch(path).await);
            (lock(&self.asked)).push(path.to_owned());
            stream.write_all(response.as_bytes()).await?;
        }
    }

    /// Each path is fetched once, so a chart that looks an object up twice sees the same.
    async fn fetch(&self, path: &str) -> Answer {
        let cell = {
            let mut answers = lock(&self.answers);
            answers.entry(path.to_owned()).or_default().clone()
        };
        let fetch = async || {
            let request = match path {
                "/api" | "/apis" => Request::get(path.into()).aggregated_discovery(),
                _ => Request::get(path.into()),
            };
            Ok(self.cluster.send(&request).await?.body)
        };
        cell.get_or_init(fetch).await.clone()
    }
}

/// The path of the API version that an object or list is in. `None` for a path of discovery.
fn api_version_of(path: &str) -> Option<&str> {
    let steps = if path.starts_with("/apis/") { 3 } else { 2 };
    let (end, _) = path.match_indices('/').nth(steps)?;
    Some(&path[..end])
}

fn response(answer: &Answer) -> String {
    let mut content_type = "application/json".to_owned();
    let (code, body) = match answer {
        Ok(body) => {
            let api_version = body["apiVersion"].as_str().unwrap_or_default();
            if let Some(version) = api_version.strip_prefix("apidiscovery.k8s.io/") {
                content_type +=
                    &format!(";g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList");
            }
            (200, body.to_string())
        }
        Err(error) => {
            let code = if error.code == 0 { 502 } else { error.code };
            let reason = if error.is_not_found() { "NotFound" } else { "" };
            let status = json!({
                "apiVersion": "v1", "kind": "Status", "status": "Failure",
                "code": code, "reason": reason, "message": error.message,
            });
            (code, status.to_string())
        }
    };
    let length = body.len();
    format!(
        "HTTP/1.1 {code} \r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn objects_and_lists_are_told_from_discovery() {
        let cases = [
            ("/version", None),
            ("/apis", None),
            ("/api/v1", None),
            ("/apis/apps/v1", None),
            ("/api/v1/nodes", Some("/api/v1")),
            (
                "/apis/apps/v1/namespaces/a/deployments/b",
                Some("/apis/apps/v1"),
            ),
        ];
        for (path, version) in cases {
            assert_eq!(super::api_version_of(path), version, "{path}");
        }
    }
}
