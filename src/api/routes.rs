//! The handle as JSON over HTTP. Whoever serves these routes decides who may reach them.
//!
//! A stream is one JSON value a line, and each is made only when the reader asks for more. So a
//! reader that stalls holds up nothing, and nothing piles up for it.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::Handle;
use crate::dev::Command;
use crate::error::{Error, Result};
use crate::event::{LogRange, Origin};
use crate::report::view::Problem;

/// Changes that come together are sent together.
const BETWEEN_UPDATES: Duration = Duration::from_millis(100);

pub fn routes(handle: Handle) -> Router {
    Router::new()
        .route("/v1/status", get(status))
        .route("/v1/logs", get(logs))
        .route("/v1/saves", get(saves))
        .route("/v1/events", get(events))
        .route("/v1/exit", get(exit))
        .route("/v1/wait", get(wait))
        .route("/v1/end", get(end))
        .route("/v1/command", post(command))
        .with_state(handle)
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Parameters {
    /// Joined with commas.
    services: String,
    follow: bool,
    kind: Option<LogKind>,
    after: u64,
    before: Option<u64>,
    /// Start from the newest line.
    last: bool,
    since: Option<Timestamp>,
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum LogKind {
    Build,
    Container,
}

impl Parameters {
    fn names(&self) -> Vec<String> {
        let names = self.services.split(',').filter(|name| !name.is_empty());
        names.map(Into::into).collect()
    }
}

fn reply(outcome: Result<impl Serialize>) -> Response {
    match outcome {
        Ok(value) => Json(value).into_response(),
        Err(error) => (StatusCode::BAD_REQUEST, Json(Problem::of(None, &error))).into_response(),
    }
}

fn lines(values: impl Stream<Item: Serialize> + Send + 'static) -> Response {
    let lines = values.map(|value| {
        let line = serde_json::to_string(&value).unwrap_or_default() + "\n";
        Ok::<_, Infallible>(line)
    });
    let headers = [(header::CONTENT_TYPE, "application/x-ndjson")];
    (headers, Body::from_stream(lines)).into_response()
}

/// Returns None once `dev` has ended and the last change has been seen.
async fn next_change(handle: &Handle, changes: &mut watch::Receiver<()>) -> Option<()> {
    tokio::select! {
        () = tokio::time::sleep(BETWEEN_UPDATES) => {}
        _ = handle.ended() => {}
    }
    tokio::select! {
        biased;
        changed = changes.changed() => changed.ok(),
        _ = handle.ended() => None,
    }
}

async fn status(State(handle): State<Handle>, Query(asked): Query<Parameters>) -> Response {
    let (changes, first) = (handle.changes(), handle.overview());
    if !asked.follow {
        return reply(Ok(first));
    }
    let later = stream::unfold((handle, changes), |(handle, mut changes)| async {
        next_change(&handle, &mut changes).await?;
        Some((handle.overview(), (handle, changes)))
    });
    lines(stream::iter([first]).chain(later))
}

async fn logs(State(handle): State<Handle>, Query(asked): Query<Parameters>) -> Response {
    let (names, changes, reader) = (asked.names(), handle.log_changes(), handle.clone());
    let is_wanted = move |origin: &Origin| {
        let is_container = matches!(origin, Origin::Workload(_));
        (asked.kind).is_none_or(|kind| (kind == LogKind::Container) == is_container)
    };
    let read = move |after, before| {
        let range = LogRange {
            after,
            before,
            since: asked.since,
            limit: asked.limit,
        };
        reader.logs(&names, range, is_wanted)
    };
    let before = asked.before.or(asked.last.then_some(u64::MAX));
    let first = match read(asked.after, before) {
        Ok(page) if asked.follow => page,
        outcome => return reply(outcome),
    };
    let start = (handle, changes, read, first.next, first.more);
    let later = stream::unfold(
        start,
        |(handle, mut changes, read, mut next, mut more)| async move {
            loop {
                if !more {
                    next_change(&handle, &mut changes).await?;
                }
                let page = read(next, None).ok()?;
                (next, more) = (page.next, page.more);
                if !page.lines.is_empty() {
                    return Some((page, (handle, changes, read, next, more)));
                }
            }
        },
    );
    lines(stream::iter([first]).chain(later))
}

async fn saves(State(handle): State<Handle>, Query(asked): Query<Parameters>) -> Response {
    reply(handle.saves(&asked.names(), asked.limit.unwrap_or(usize::MAX)))
}

async fn events(State(handle): State<Handle>, Query(asked): Query<Parameters>) -> Response {
    reply(handle.events(&asked.names()).await)
}

async fn exit(State(handle): State<Handle>) -> Response {
    reply(handle.preview_exit().await)
}

async fn wait(State(handle): State<Handle>, Query(asked): Query<Parameters>) -> Response {
    reply(handle.wait(&asked.names()).await)
}

/// Answers when the cleanup is over. Its head is sent at once, so a stop that follows it cannot
/// end `dev` before the request is there.
async fn end(State(handle): State<Handle>) -> Response {
    lines(stream::once(async move {
        let failure = handle.ended().await.err();
        failure.map(|error| Problem::of(None, &error))
    }))
}

#[derive(Deserialize)]
struct Order {
    command: String,
    #[serde(default)]
    services: Vec<String>,
}

async fn command(State(handle): State<Handle>, Json(order): Json<Order>) -> Response {
    let command = match &*order.command {
        "go" => Command::Go,
        "rebuild" => Command::Rebuild(order.services),
        "restart" => Command::Restart(order.services),
        "pause" => Command::Pause(order.services),
        "resume" => Command::Resume(order.services),
        "stop" => Command::Stop,
        other => {
            return reply(Err::<(), _>(Error::new(format!(
                "there is no command `{other}`"
            ))));
        }
    };
    reply(handle.send(command).await)
}
