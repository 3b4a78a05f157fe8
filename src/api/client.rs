//! Asks a running `dev` through its socket.

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use http::{Method, Request, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::record::{Record, VERSION};
use crate::error::{Code, Error, Result};
use crate::platform;
use crate::report::view::Problem;

pub struct Client(Record);

impl Client {
    pub fn new(record: Record) -> Result<Self> {
        if record.version != VERSION {
            let message = format!("another version of devloop runs as {}", record.describe());
            return Err(Error::new(message).hint("start that `devloop dev` again"));
        }
        Ok(Self(record))
    }

    pub fn record(&self) -> &Record {
        &self.0
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &[(&str, String)],
    ) -> Result<T> {
        parse(
            self.request(Method::GET, route, query, String::new())
                .await?,
        )
        .await
    }

    /// Returns once `dev` has begun to answer.
    pub async fn follow<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &[(&str, String)],
    ) -> Result<impl Stream<Item = Result<T>> + Unpin + use<T>> {
        let body = self
            .request(Method::GET, route, query, String::new())
            .await?;
        let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        let lines = FramedRead::new(bytes, LinesCodec::new());
        Ok(lines.map(|line| serde_json::from_str(&line.map_err(lost)?).map_err(unreadable)))
    }

    pub async fn send(&self, command: &str, services: &[String]) -> Result<()> {
        let order = json!({"command": command, "services": services}).to_string();
        parse(self.request(Method::POST, "command", &[], order).await?).await
    }

    async fn request(
        &self,
        method: Method,
        route: &str,
        query: &[(&str, String)],
        body: String,
    ) -> Result<Incoming> {
        let pair = |(name, value): &(&str, String)| {
            format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
        };
        let query = Vec::from_iter(query.iter().map(pair)).join("&");
        let request = Request::builder()
            .method(method)
            .uri(format!("/v{VERSION}/{route}?{query}"))
            .header(header::HOST, "devloop")
            .header(header::CONTENT_TYPE, "application/json")
            .body(Full::<Bytes>::from(body))
            .map_err(|error| Error::new(error.to_string()))?;
        let socket = platform::connect_socket(&self.0.socket)
            .await
            .map_err(lost)?;
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(socket));
        let (mut sender, connection) = handshake.await.map_err(lost)?;
        tokio::spawn(connection);
        let response = sender.send_request(request).await.map_err(lost)?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        Err(parse::<Problem>(response.into_body()).await?.to_error())
    }
}

async fn parse<T: DeserializeOwned>(body: Incoming) -> Result<T> {
    let bytes = body.collect().await.map_err(lost)?.to_bytes();
    serde_json::from_slice(&bytes).map_err(unreadable)
}

fn lost(error: impl std::fmt::Display) -> Error {
    Error::of(
        Code::NotRunning,
        "`devloop dev` has ended, or cannot be reached",
    )
    .note(error.to_string())
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::new(format!("cannot read the answer of `devloop dev`: {error}"))
}
