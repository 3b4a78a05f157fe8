//! Runs a command in a container.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::api::Fault;
use super::pod::Pod;
use super::socket::Socket;
use crate::cluster::Cluster;

const STDIN: u8 = 0;
const STATUS: u8 = 3;
/// Its data names the channel to close.
const CLOSE: u8 = 255;

#[derive(Clone)]
pub struct Container {
    pub pod: Arc<Pod>,
    pub name: String,
}

pub struct Exec(Socket);

#[derive(Debug)]
pub enum Failure {
    /// The command could not be reached or started.
    Fault(Fault),
    Exit(String),
}

impl Exec {
    pub async fn start(
        cluster: &Cluster,
        container: &Container,
        command: &[impl AsRef<str>],
        stdin: bool,
    ) -> Result<Self, Failure> {
        let url = (container.pod.url("exec").with("container", &container.name))
            .with("stdin", stdin)
            .with("stdout", true)
            .with("stderr", true);
        let url = command
            .iter()
            .fold(url, |url, word| url.with("command", word.as_ref()));
        Socket::open(cluster, &url)
            .await
            .map(Self)
            .map_err(Failure::Fault)
    }

    pub fn can_end_input(&self) -> bool {
        self.0.can_half_close
    }

    /// Keeps the connection up while the command waits for input. Returns if it stops waiting.
    pub async fn idle(&mut self) {
        tokio::select! {
            _ = self.0.reader.next() => {}
            _ = self.0.writer.keep_alive() => {}
        }
    }

    /// Feeds the command and waits for its end. `on_output` gets stdout and stderr by channel.
    pub async fn finish(
        mut self,
        input: &[u8],
        mut on_output: impl FnMut(u8, &[u8]),
    ) -> Result<(), Failure> {
        let Socket {
            writer,
            reader,
            can_half_close,
        } = &mut self.0;
        let feed = async {
            // A command may end without reading; its status tells the story.
            if writer.send(STDIN, input).await.is_ok() && *can_half_close && !input.is_empty() {
                let _ = writer.send(CLOSE, &[STDIN]).await;
            }
            writer.keep_alive().await;
            std::future::pending().await
        };
        let listen = async {
            while let Some((channel, data)) = reader.next().await {
                match channel {
                    STATUS => return outcome(&serde_json::from_slice(&data).unwrap_or_default()),
                    _ => on_output(channel, &data),
                }
            }
            Err(Failure::Fault(Fault::broken(
                "the connection closed before the command ended",
            )))
        };
        tokio::select! {
            outcome = feed => outcome,
            outcome = listen => outcome,
        }
    }
}

fn outcome(status: &Value) -> Result<(), Failure> {
    if status["status"] == "Success" {
        return Ok(());
    }
    let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
    let code = causes.find(|cause| cause["reason"] == "ExitCode");
    Err(match code.and_then(|cause| cause["message"].as_str()) {
        Some(code) => Failure::Exit(code.to_owned()),
        None => Failure::Fault(Fault::broken(
            status["message"].as_str().unwrap_or("the command failed"),
        )),
    })
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fault(fault) => fault.fmt(f),
            Self::Exit(code) => write!(f, "exit code {code}"),
        }
    }
}

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "container {} in pod {}",
            self.name, self.pod.metadata.name
        )
    }
}
