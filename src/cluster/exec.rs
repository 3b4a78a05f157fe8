//! Runs a command in a container.

use std::fmt;

use bytes::Bytes;
use serde_json::Value;

use super::socket::Socket;
use super::{ApiError, Cluster, Request};

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STATUS: u8 = 3;
/// Its data names the channel to close.
const CLOSE: u8 = 255;

pub struct Exec(Socket);

#[derive(Debug)]
pub enum ExecError {
    /// The command could not be reached or started.
    Api(ApiError),
    Exit(String),
}

impl Exec {
    /// `target` is a pod's `exec` subresource, with the container in its query.
    pub async fn start(
        cluster: &Cluster,
        target: Request,
        command: &[impl AsRef<str>],
        stdin: bool,
    ) -> Result<Self, ExecError> {
        let request = target
            .query("stdin", stdin)
            .query("stdout", true)
            .query("stderr", true);
        let request = command.iter().fold(request, |request, word| {
            request.query("command", word.as_ref())
        });
        Socket::open(cluster, &request)
            .await
            .map(Self)
            .map_err(ExecError::Api)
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

    /// Feeds a command that goes on running.
    pub async fn send(&mut self, input: &[u8]) -> Result<(), ExecError> {
        (self.0.writer.send(STDIN, input).await).map_err(ExecError::Api)
    }

    /// Keeps the connection up until such a command prints something. Its end is an error.
    pub async fn next_stdout(&mut self) -> Result<Bytes, ExecError> {
        let closed = || ExecError::Api(ApiError::no_answer("the connection has closed"));
        loop {
            let message = tokio::select! {
                message = self.0.reader.next() => message,
                error = self.0.writer.keep_alive() => return Err(ExecError::Api(error)),
            };
            match message.ok_or_else(closed)? {
                (STDOUT, data) => return Ok(data),
                (STATUS, data) => outcome(&serde_json::from_slice(&data).unwrap_or_default())?,
                (_, data) => tracing::debug!("{}", String::from_utf8_lossy(&data).trim_end()),
            }
        }
    }

    /// Feeds the command and waits for its end. `on_output` gets stdout and stderr by channel.
    pub async fn finish(
        mut self,
        input: &[u8],
        mut on_output: impl FnMut(u8, &[u8]),
    ) -> Result<(), ExecError> {
        let Socket {
            writer,
            reader,
            can_half_close,
        } = &mut self.0;
        let feed = async {
            // A command may end without reading; its status then says why.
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
            Err(ExecError::Api(ApiError::no_answer(
                "the connection closed before the command ended",
            )))
        };
        tokio::select! {
            outcome = feed => outcome,
            outcome = listen => outcome,
        }
    }
}

fn outcome(status: &Value) -> Result<(), ExecError> {
    if status["status"] == "Success" {
        return Ok(());
    }
    let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
    let code = causes.find(|cause| cause["reason"] == "ExitCode");
    Err(match code.and_then(|cause| cause["message"].as_str()) {
        Some(code) => ExecError::Exit(code.to_owned()),
        None => ExecError::Api(ApiError::no_answer(
            status["message"].as_str().unwrap_or("the command failed"),
        )),
    })
}

impl fmt::Display for ExecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api(error) => error.fmt(f),
            Self::Exit(code) => write!(f, "exit code {code}"),
        }
    }
}
