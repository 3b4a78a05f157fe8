//! What each method does, whether it was called over gRPC or HTTP.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use prost::Message;
use prost_reflect::{DynamicMessage, MethodDescriptor};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::Steering;
use super::history::{History, Item};
use super::schema::Version;
use super::streams::Histories;
use super::translate::Translator;
use crate::dev::Automatic;
use crate::mutex::lock;

/// No real request comes near it.
pub const MOST_REQUEST_BYTES: usize = 1 << 20;

/// The encoded messages of an answer. A method that is no stream gives one.
pub type Answer = BoxStream<'static, Bytes>;

#[derive(Clone)]
pub struct Service {
    pub translator: Arc<Mutex<Translator>>,
    pub histories: Histories,
    pub steering: Steering,
    /// Cancelled when a client first opens the events of version 2.
    pub connected: CancellationToken,
}

impl Service {
    pub async fn call(
        &self,
        version: Version,
        method: &MethodDescriptor,
        request: DynamicMessage,
    ) -> Result<Answer, Status> {
        let fields = serde_json::to_value(&request);
        let fields = fields.map_err(|error| Status::invalid_argument(error.to_string()))?;
        let histories = &self.histories;
        match method.name() {
            "GetState" => {
                let automatic = self.steering.automatic();
                let state = lock(&self.translator).state.fields(version, automatic);
                let state = version.state(state).encode_to_vec();
                return Ok(stream::iter([state.into()]).boxed());
            }
            "Events" | "EventLog" => {
                let events = follow(version, version.pick(&histories.v1, &histories.v2));
                if version == Version::V2 {
                    self.connected.cancel();
                }
                return Ok(events);
            }
            "ApplicationLogs" => return Ok(follow(version, &histories.containers)),
            "Execute" => self.execute(&fields["intent"]).await?,
            "AutoBuild" => self.switch(version, &fields, |it| &mut it.build).await?,
            "AutoSync" => self.switch(version, &fields, |it| &mut it.sync).await?,
            "AutoDeploy" => self.switch(version, &fields, |it| &mut it.deploy).await?,
            "Handle" => self.add_event(version, fields),
            other => return Err(Status::unimplemented(other)),
        }
        Ok(stream::iter([Bytes::new()]).boxed())
    }

    async fn execute(&self, intent: &Value) -> Result<(), Status> {
        let is_asked = |kind: &str| intent[kind] == true || intent["devloop"] == true;
        let kinds = Automatic {
            build: is_asked("build"),
            sync: is_asked("sync"),
            deploy: is_asked("deploy"),
        };
        self.steering.release(kinds).await
    }

    async fn switch(
        &self,
        version: Version,
        request: &Value,
        which: fn(&mut Automatic) -> &mut bool,
    ) -> Result<(), Status> {
        let enabled = request["state"]["enabled"].as_bool();
        let enabled = enabled.or(version.pick(None, Some(false)));
        let enabled = enabled.ok_or_else(|| Status::invalid_argument("`enabled` is missing"))?;
        self.steering.switch(which, enabled).await
    }

    fn add_event(&self, version: Version, mut event: Value) {
        if version == Version::V1 {
            event = json!({"event": event});
        }
        event["timestamp"] = json!(Timestamp::now());
        let is_containers = event.get("applicationLogEvent").is_some();
        let event = version.event(event);
        if is_containers {
            (self.histories.containers).push(event.encode_to_vec().into(), true);
        } else {
            // As a line, so that no client can push out devloop's own events.
            lock(&self.translator).streams.push(version, &event, true);
        }
    }
}

fn follow(version: Version, history: &History) -> Answer {
    let encode = move |item| match item {
        Item::Message(message) => message,
        Item::Gap => {
            let (text, now) = ("Older events are no longer kept.\n", Timestamp::now());
            let notice = version.pick(
                json!({"timestamp": now, "event": {}, "entry": text}),
                json!({"timestamp": now, "skaffoldLogEvent": {"level": "WARN", "message": text}}),
            );
            version.event(notice).encode_to_vec().into()
        }
    };
    history.follow().map(encode).boxed()
}
