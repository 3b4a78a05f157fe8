//! Exec and port-forward over the `channel.k8s.io` WebSocket protocols.
//!
//! Each binary message starts with its channel. Exec has stdin (0), stdout (1), stderr (2) and a
//! final `Status` (3); version 5 adds 255 to close one of them. Port-forward has data (0) and
//! errors (1), and each of those starts with the port's number.

use std::sync::Arc;

use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use http::{Request, StatusCode, header};
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Message, Role};

use super::pod::{Pod, engine_id};
use super::server::{Query, Reply, plain};
use super::{Result, docker};

const V4: &str = "v4.channel.k8s.io";
const V5: &str = "v5.channel.k8s.io";
/// A pod with this annotation is served as Kubernetes before 1.30 would.
const ONLY_V4: &str = "/metadata/annotations/stand-in~1only-v4";

type Socket = WebSocketStream<TokioIo<Upgraded>>;

struct Sender(SplitSink<Socket, Message>);

impl Sender {
    async fn send(&mut self, channel: u8, data: &[u8]) -> Result<()> {
        Ok(self
            .0
            .send(Message::binary([&[channel], data].concat()))
            .await?)
    }

    async fn close(mut self) -> Result<()> {
        let normal = CloseFrame {
            code: 1000.into(),
            reason: "".into(),
        };
        Ok(self.0.send(Message::Close(Some(normal))).await?)
    }
}

/// Answers the handshake, and holds the conversation in the background.
fn upgrade<F>(
    request: Request<Incoming>,
    spoken: &[&'static str],
    converse: impl FnOnce(Sender, SplitStream<Socket>) -> F + Send + 'static,
) -> Result<Reply>
where
    F: Future<Output = Result<()>> + Send,
{
    let headers = request.headers();
    let key = headers
        .get(header::SEC_WEBSOCKET_KEY)
        .ok_or("the stand-in node speaks only WebSocket")?;
    let offered = headers
        .get(header::SEC_WEBSOCKET_PROTOCOL)
        .ok_or("no protocol was offered")?;
    let protocol = offered
        .to_str()?
        .split(',')
        .map(str::trim)
        .find(|it| spoken.contains(it));
    let mut reply = plain(StatusCode::SWITCHING_PROTOCOLS, String::new());
    reply.headers_mut().extend([
        (header::CONNECTION, "Upgrade".parse()?),
        (header::UPGRADE, "websocket".parse()?),
        (
            header::SEC_WEBSOCKET_ACCEPT,
            derive_accept_key(key.as_bytes()).parse()?,
        ),
        (
            header::SEC_WEBSOCKET_PROTOCOL,
            protocol.ok_or("no protocol in common")?.parse()?,
        ),
    ]);
    tokio::spawn(async move {
        let stream = TokioIo::new(hyper::upgrade::on(request).await?);
        let (sender, receiver) = Socket::from_raw_socket(stream, Role::Server, None)
            .await
            .split();
        converse(Sender(sender), receiver).await
    });
    Ok(reply)
}

/// Copies channel 0 until the client leaves.
async fn feed(mut messages: SplitStream<Socket>, mut input: impl AsyncWrite + Unpin) {
    while let Some(Ok(message)) = messages.next().await {
        let _ = match &message.into_data()[..] {
            [0, data @ ..] => input.write_all(data).await,
            [255, 0] => input.shutdown().await,
            _ => Ok(()),
        };
    }
}

pub fn exec(
    pod: &Pod,
    container: &str,
    query: &Query,
    request: Request<Incoming>,
) -> Result<Reply> {
    let status = pod.status(container);
    let id = engine_id(&status["containerID"]).filter(|_| status["state"]["running"].is_object());
    let id = id
        .ok_or(format!("container not found ({container:?})"))?
        .to_owned();
    if query.is_on("tty") {
        return Err("the stand-in node has no terminals".into());
    }
    let (command, stdin) = (Value::from_iter(query.all("command")), query.is_on("input"));
    let spoken: &[_] = if pod.object.pointer(ONLY_V4).is_some() {
        &[V4]
    } else {
        &[V4, V5]
    };
    upgrade(request, spoken, async move |mut sender, messages| {
        sender.send(1, &[]).await?;
        let status = match run(&id, command, stdin, &mut sender, messages).await {
            Ok(0) => json!({"metadata": {}, "status": "Success"}),
            Ok(code) => json!({
                "metadata": {}, "status": "Failure", "reason": "NonZeroExitCode",
                "message": format!("command terminated with non-zero exit code: exit code {code}"),
                "details": {"causes": [{"reason": "ExitCode", "message": code.to_string()}]},
            }),
            Err(error) => json!({
                "metadata": {}, "status": "Failure", "reason": "InternalError", "code": 500,
                "message": format!("Internal error occurred: error executing command in container: {error}"),
            }),
        };
        sender.send(3, status.to_string().as_bytes()).await?;
        sender.close().await
    })
}

async fn run(
    container: &str,
    command: Value,
    stdin: bool,
    sender: &mut Sender,
    messages: SplitStream<Socket>,
) -> Result<i64> {
    let (exec, stream) = docker::exec(container, command, stdin).await?;
    let (mut output, mut input) = tokio::io::split(stream);
    // It goes on reading after the command has ended, so that the socket closes without a reset.
    tokio::spawn(async move {
        feed(messages, &mut input).await;
        input.shutdown().await
    });
    while let Some((channel, data)) = docker::next_piece(&mut output).await {
        // Docker prints as output what a Kubernetes runtime returns as an error.
        if data.starts_with(b"OCI runtime exec failed") {
            return Err(String::from_utf8_lossy(&data).trim().into());
        }
        sender.send(channel, &data).await?;
    }
    docker::exit_code(&exec).await
}

pub fn port_forward(pod: Arc<Pod>, query: &Query, request: Request<Incoming>) -> Result<Reply> {
    let port: u16 = query
        .get("port")
        .ok_or("query parameter \"port\" is required")?
        .parse()?;
    upgrade(request, &[V4], async move |mut sender, messages| {
        sender.send(0, &port.to_le_bytes()).await?;
        sender.send(1, &port.to_le_bytes()).await?;
        if let Err(error) = carry(&pod, port, &mut sender, messages).await {
            let message = format!(
                "error forwarding port {port} to pod {}, uid {}: {error}",
                pod.name(),
                pod.uid()
            );
            sender.send(1, message.as_bytes()).await?;
        }
        sender.close().await
    })
}

async fn carry(
    pod: &Pod,
    port: u16,
    sender: &mut Sender,
    messages: SplitStream<Socket>,
) -> Result<()> {
    let addresses: Vec<_> = pod.addresses.lock().unwrap().values().cloned().collect();
    let addresses: Vec<_> = addresses
        .iter()
        .filter_map(|it| format!("{it}:{port}").parse().ok())
        .collect();
    let stream = TcpStream::connect::<&[std::net::SocketAddr]>(&addresses).await?;
    stream.set_nodelay(true)?;
    let (mut output, input) = stream.into_split();
    tokio::spawn(feed(messages, input));
    let mut buffer = vec![0; 32 << 10];
    loop {
        match output.read(&mut buffer).await? {
            0 => return Ok(()),
            length => sender.send(0, &buffer[..length]).await?,
        }
    }
}
