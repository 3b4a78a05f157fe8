//! Requests that are sent once: for watches, logs and other readers that retry by themselves.

use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;

use super::{ApiError, Cluster, Request};

impl Cluster {
    /// Reads one document into `T`, which keeps only the fields that it names.
    pub async fn read_once<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ApiError> {
        let (_, body) = self.open(request).await?;
        serde_json::from_slice(&self.collect(body).await?).map_err(ApiError::broken)
    }

    /// Opens a reply that is read as it arrives. Lines are cut off after `longest` bytes.
    pub async fn lines(&self, request: &Request, longest: usize) -> Result<Lines, ApiError> {
        Ok(Lines {
            body: self.open(request).await?.1,
            unread: Bytes::new(),
            longest,
        })
    }
}

pub struct Lines {
    body: Body,
    unread: Bytes,
    longest: usize,
}

impl Lines {
    /// The next line without its end. A line that a broken connection cut short is never given.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, ApiError> {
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
}

#[cfg(test)]
mod tests {
    use super::*;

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
