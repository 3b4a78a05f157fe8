//! Serves a container's log from the engine's copy.

use futures::TryStreamExt;
use http::Response;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio_util::io::StreamReader;

use super::pod::{Pod, engine_id};
use super::server::{Query, Reply};
use super::{Result, docker, text};

pub async fn serve(pod: &Pod, container: &str, query: &Query) -> Result<Reply> {
    let status = pod.status(container);
    let subject = format!("container {container:?} in pod {:?}", pod.name());
    let id = if query.is_on("previous") {
        engine_id(&status["lastState"]["terminated"]["containerID"])
            .ok_or(format!("previous terminated {subject} not found"))?
    } else {
        let reason = text(&status["state"]["waiting"]["reason"]);
        engine_id(&status["containerID"])
            .ok_or(format!("{subject} is waiting to start: {reason}"))?
    };
    let since = match (query.get("sinceTime"), query.get("sinceSeconds")) {
        (Some(time), _) => time.parse()?,
        (_, Some(seconds)) => Timestamp::now() - SignedDuration::from_secs(seconds.parse()?),
        _ => Timestamp::UNIX_EPOCH,
    };
    let path = format!(
        "/containers/{id}/logs?stdout=1&stderr=1&follow={}&timestamps={}&tail={}&since={}.{:09}",
        query.is_on("follow"),
        query.is_on("timestamps"),
        query.get("tailLines").unwrap_or("all"),
        since.as_second(),
        since.subsec_nanosecond(),
    );
    let body = docker::open("GET", &path, Value::Null).await?.into_body();
    let stream = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
    let lines = futures::stream::unfold(stream, |mut stream| async {
        let (_, line) = docker::next_piece(&mut stream).await?;
        Some((Ok(Frame::data(line.into())), stream))
    });
    Ok(Response::new(StreamBody::new(lines).boxed_unsync()))
}
