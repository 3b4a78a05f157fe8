//! The few kinds of request that observing needs: one JSON document, or a stream of lines.

use std::fmt;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::Request;
use http_body_util::BodyExt;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

use crate::error::{Error, with_causes};

/// How long the server may take to start its answer, and then to finish a document.
pub const PATIENCE: Duration = Duration::from_secs(30);

const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A path and query in which every value stays one segment or one parameter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Url(String);

impl Url {
    /// A collection. An empty `group` is the core group; an empty `namespace` is none.
    pub fn of(group: &str, version: &str, namespace: &str, plural: &str) -> Self {
        let mut url = match group {
            "" => Self("/api".into()),
            group => Self("/apis".into()).join(group),
        }
        .join(version);
        if !namespace.is_empty() {
            url = url.join("namespaces").join(namespace);
        }
        url.join(plural)
    }

    pub fn core(namespace: &str, plural: &str) -> Self {
        Self::of("", "v1", namespace, plural)
    }

    #[must_use]
    pub fn join(self, segment: &str) -> Self {
        Self(format!(
            "{}/{}",
            self.0,
            utf8_percent_encode(segment, UNSAFE)
        ))
    }

    #[must_use]
    pub fn with(self, name: &str, value: impl fmt::Display) -> Self {
        let mark = if self.0.contains('?') { '&' } else { '?' };
        let value = value.to_string();
        let value = utf8_percent_encode(&value, UNSAFE);
        Self(format!("{}{mark}{name}={value}", self.0))
    }

    pub fn request<B: Default>(&self) -> Result<Request<B>, Fault> {
        Request::get(&self.0)
            .body(B::default())
            .map_err(Fault::link)
    }
}

/// Why a request gave no answer.
#[derive(Debug, Clone)]
pub struct Fault {
    /// The HTTP status, or 0 if the connection failed.
    pub code: u16,
    pub message: String,
}

impl Fault {
    pub fn link(error: impl std::error::Error + 'static) -> Self {
        Self::broken(with_causes(&error))
    }

    pub fn broken(message: impl Into<String>) -> Self {
        Self {
            code: 0,
            message: message.into(),
        }
    }

    pub fn silence() -> Self {
        Self::broken("the cluster did not answer in time")
    }

    /// Whether asking again would get the same refusal.
    pub fn is_final(&self) -> bool {
        matches!(self.code, 403..=405)
    }
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self {
                code: status.code,
                message: status.message,
            },
            other => Self::link(other),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::new(fault.message)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

pub async fn in_time<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    tokio::time::timeout(PATIENCE, work)
        .await
        .unwrap_or_else(|_| Err(Fault::silence()))
}

pub async fn get<T: DeserializeOwned>(client: &kube::Client, url: &Url) -> Result<T, Fault> {
    let body = open(client, url).await?;
    let bytes = in_time(async { Ok(body.collect_bytes().await?) }).await?;
    serde_json::from_slice(&bytes).map_err(Fault::link)
}

async fn open(client: &kube::Client, url: &Url) -> Result<Body, Fault> {
    in_time(async {
        let request = url.request::<Vec<u8>>()?.map(Body::from);
        let (head, body) = client.send(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let bytes = body.collect_bytes().await?;
        let status: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        Err(Fault {
            code: head.status.as_u16(),
            message: status["message"]
                .as_str()
                .map_or_else(|| head.status.to_string(), str::to_owned),
        })
    })
    .await
}

/// An answer that is read line by line as it arrives.
pub struct Lines {
    body: Body,
    unread: Bytes,
    longest: usize,
}

impl Lines {
    /// Lines are cut off after `longest` bytes.
    pub async fn open(client: &kube::Client, url: &Url, longest: usize) -> Result<Self, Fault> {
        Ok(Self {
            body: open(client, url).await?,
            unread: Bytes::new(),
            longest,
        })
    }

    /// The next line without its end. A line that a broken connection cut short is never given.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let mut line = Vec::new();
        loop {
            let end = self.unread.iter().position(|byte| *byte == b'\n');
            let part = self.unread.split_to(end.unwrap_or(self.unread.len()));
            let room = self.longest.saturating_sub(line.len());
            line.extend_from_slice(&part[..part.len().min(room)]);
            if end.is_some() {
                self.unread.advance(1);
                return Ok(Some(line));
            }
            match self.body.frame().await {
                Some(frame) => self.unread = frame?.into_data().unwrap_or_default(),
                None => return Ok((!line.is_empty()).then_some(line)),
            }
        }
    }
}

/// Pauses that double from 100 ms to 5 s.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    pub async fn pause(&mut self) {
        let pause = Duration::from_millis(100 << self.0).min(Duration::from_secs(5));
        self.0 = (self.0 + 1).min(6);
        tokio::time::sleep(pause).await;
    }

    pub fn reset(&mut self) {
        self.0 = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_values_cannot_leave_their_place_in_a_url() {
        let url = Url::core("a/b", "pods")
            .join("x?y")
            .with("command", "a&b=c d");
        assert_eq!(
            url.with("stdin", true).0,
            "/api/v1/namespaces/a%2Fb/pods/x%3Fy?command=a%26b%3Dc%20d&stdin=true"
        );
    }

    #[tokio::test]
    async fn a_long_line_is_cut_and_a_last_line_needs_no_end() {
        let mut lines = Lines {
            body: Body::from(b"bcdef\n\nend".to_vec()),
            unread: Bytes::from_static(b"one\na"),
            longest: 4,
        };
        for expected in ["one", "abcd", "", "end"] {
            assert_eq!(lines.next().await.unwrap().unwrap(), expected.as_bytes());
        }
        assert_eq!(lines.next().await.unwrap(), None);
    }
}
