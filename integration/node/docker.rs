//! The few calls to the Docker engine that the node needs, over its local socket.

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::UnixStream;

use super::{Result, text};

pub async fn open(method: &str, path: &str, body: Value) -> Result<Response<Incoming>> {
    send(
        Request::builder().method(method).uri(path),
        json_bytes(&body),
    )
    .await
}

/// Waits for the whole answer, which is null unless it is one JSON value.
pub async fn call(method: &str, path: &str, body: Value) -> Result<Value> {
    read(open(method, path, body).await?).await
}

pub async fn remove(container: &str) {
    let _ = call(
        "DELETE",
        &format!("/containers/{container}?force=1&v=1"),
        Value::Null,
    )
    .await;
}

fn json_bytes(body: &Value) -> Vec<u8> {
    if body.is_null() {
        Vec::new()
    } else {
        body.to_string().into()
    }
}

async fn send(request: http::request::Builder, body: Vec<u8>) -> Result<Response<Incoming>> {
    let host = std::env::var("DOCKER_HOST").unwrap_or("unix:///var/run/docker.sock".into());
    let socket = host
        .strip_prefix("unix://")
        .ok_or("DOCKER_HOST must name a local socket")?;
    let stream = UnixStream::connect(socket)
        .await
        .map_err(|error| format!("{host}: {error}"))?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());

    let request = request
        .header("host", "docker")
        .header("content-type", "application/json");
    let response = sender
        .send_request(request.body(Full::new(Bytes::from(body)))?)
        .await?;
    if response.status().as_u16() >= 400 {
        return Err(text(&read(response).await?["message"]).into());
    }
    Ok(response)
}

async fn read(response: Response<Incoming>) -> Result<Value> {
    let bytes = response.into_body().collect().await?.to_bytes();
    Ok(serde_json::from_slice(&bytes).unwrap_or_default())
}

/// Starts a command in a container, and gives the exec's id and its stream.
pub async fn exec(
    container: &str,
    command: Value,
    stdin: bool,
) -> Result<(String, TokioIo<Upgraded>)> {
    let settings =
        json!({"Cmd": command, "AttachStdin": stdin, "AttachStdout": true, "AttachStderr": true});
    let created = call("POST", &format!("/containers/{container}/exec"), settings).await?;
    let id = text(&created["Id"]);
    let start = Request::post(format!("/exec/{id}/start"))
        .header("connection", "Upgrade")
        .header("upgrade", "tcp");
    let stream = hyper::upgrade::on(send(start, json_bytes(&json!({}))).await?).await?;
    Ok((id.to_owned(), TokioIo::new(stream)))
}

/// The engine may record it a moment after the stream has ended.
pub async fn exit_code(exec: &str) -> Result<i64> {
    loop {
        let state = call("GET", &format!("/exec/{exec}/json"), Value::Null).await?;
        match state["ExitCode"].as_i64() {
            Some(code) if state["Running"] == false => return Ok(code),
            _ => tokio::time::sleep(std::time::Duration::from_millis(2)).await,
        }
    }
}

/// The next piece of a stream that carries both stdout (1) and stderr (2).
pub async fn next_piece(stream: &mut (impl AsyncRead + Unpin)) -> Option<(u8, Vec<u8>)> {
    let kind = stream.read_u32_le().await.ok()?;
    let mut data = vec![0; stream.read_u32().await.ok()? as usize];
    stream.read_exact(&mut data).await.ok()?;
    Some((kind as u8, data))
}
