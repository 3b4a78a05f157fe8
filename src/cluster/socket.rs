//! A WebSocket to a pod. Each message starts with one byte that names its channel.

use std::time::Duration;

use bytes::Bytes;
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use super::{ApiError, Cluster, Reason, Request};

/// Load balancers close connections that are silent for a minute.
const PING_EVERY: Duration = Duration::from_secs(30);
pub const CHUNK: usize = 32 << 10;

type Stream = WebSocketStream<TokioIo<Upgraded>>;

pub struct Socket {
    pub writer: Writer,
    pub reader: Reader,
    /// Whether one channel can be closed alone, which servers allow from Kubernetes 1.30 on.
    pub can_half_close: bool,
}

pub struct Writer(SplitSink<Stream, Message>);

pub struct Reader(SplitStream<Stream>);

impl Socket {
    pub async fn open(cluster: &Cluster, request: &Request) -> Result<Self, ApiError> {
        request.check_path()?;
        let session = cluster.session.clone();
        let service = tower::service_fn(move |request| {
            let session = session.clone();
            async move { session.send(request).await }
        });
        let client = kube::Client::new(service, "default");
        let upgrade = http::Request::get(&request.uri)
            .body(Vec::new())
            .map_err(ApiError::broken)?;
        // The session limits the wait, and leaves out the time that a login takes.
        let connection = client.connect(upgrade).await;
        let connection = connection.map_err(|error| with_advice(error.into(), request))?;
        let can_half_close = connection.supports_stream_close();
        let (writer, reader) = connection.into_stream().split();
        Ok(Self {
            writer: Writer(writer),
            reader: Reader(reader),
            can_half_close,
        })
    }
}

/// kubectl falls back to SPDY, which needs only `create`, so many roles grant no more.
fn with_advice(mut error: ApiError, request: &Request) -> ApiError {
    if error.reason() == Reason::AccessDenied {
        let path = request.uri.split('?').next().unwrap_or_default();
        let subresource = path.rsplit('/').next().unwrap_or_default();
        error.message += &format!(
            "; devloop connects by WebSocket, so the role needs both `get` and `create` on pods/{subresource}"
        );
    }
    error
}

impl Writer {
    pub async fn send(&mut self, channel: u8, data: &[u8]) -> Result<(), ApiError> {
        for chunk in data.chunks(CHUNK) {
            self.write(Message::binary([&[channel], chunk].concat()))
                .await?;
        }
        Ok(())
    }

    /// Pings until the connection fails.
    pub async fn keep_alive(&mut self) -> ApiError {
        loop {
            tokio::time::sleep(PING_EVERY).await;
            if let Err(error) = self.write(Message::Ping(Bytes::new())).await {
                return error;
            }
        }
    }

    async fn write(&mut self, message: Message) -> Result<(), ApiError> {
        self.0.send(message).await.map_err(ApiError::broken)
    }
}

impl Reader {
    /// The next message that holds data, with its channel. None once the pod's side has closed.
    pub async fn next(&mut self) -> Option<(u8, Bytes)> {
        loop {
            match self.0.next().await?.ok()? {
                Message::Binary(data) if data.len() > 1 => return Some((data[0], data.slice(1..))),
                Message::Close(_) => return None,
                _ => {}
            }
        }
    }
}
