//! What the proxy can do to a request, in the shapes that a real server or network does it.

use bytes::Bytes;
use http::Response;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this status, and the server never sees the request. 429 has `Retry-After`.
    Refuse(u16),
    /// Answers with this status and JSON, and the server never sees the request.
    Answer(u16, &'static str),
    /// Closes the connection, and the server never sees the request.
    Drop,
    /// The server carries out the request; then the connection closes with no reply.
    LoseReply,
    /// The connection stays open, but carries nothing more.
    Stall,
    /// Answers a watch as the server does when its starting point has been compacted away.
    ExpireWatch,
}

pub fn refusal(code: u16) -> Response<Bytes> {
    let mut response = Response::builder().status(code);
    if code == 429 {
        response = response.header("retry-after", "1");
    }
    let (reason, message) = match code {
        401 => ("Unauthorized", "Unauthorized"),
        429 => (
            "TooManyRequests",
            "Too many requests, please try again later.",
        ),
        503 => (
            "ServiceUnavailable",
            "the server is currently unable to handle the request",
        ),
        504 => (
            "Timeout",
            "Timeout: request did not complete within the allotted timeout",
        ),
        _ => ("", "etcdserver: request timed out"),
    };
    json_response(response, &status(code, reason, message))
}

pub fn answer(code: u16, body: &str) -> Response<Bytes> {
    json_response(
        Response::builder().status(code),
        &serde_json::from_str(body).unwrap(),
    )
}

pub fn expired_watch() -> Response<Bytes> {
    let object = status(410, "Expired", "too old resource version");
    let event = json!({"type": "ERROR", "object": object});
    json_response(Response::builder(), &event)
}

fn status(code: u16, reason: &str, message: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
        "code": code, "reason": reason, "message": message,
    })
}

fn json_response(response: http::response::Builder, body: &Value) -> Response<Bytes> {
    let response = response.header("content-type", "application/json");
    response.body(format!("{body}\n").into()).unwrap()
}
