//! Turns devloop's events into Skaffold's, in both versions.

mod iterations;
mod lines;
mod subtasks;

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::json;

use super::schema::Version;
use super::stage::{Stage, Standing, resource_name};
use super::state::{Forwarded, State, debugged_fields};
use super::streams::Streams;
use crate::error::{Code, Error, Result};
use crate::event::{DebuggedContainer, Detail, Envelope, Event, Outcome, Status, Task};

pub struct Translator {
    pub streams: Streams,
    pub state: State,
    /// devloop's own status, before the event in hand.
    status: Status,
    /// Only `dev` and `debug` have iterations. They count from 1, and other commands stay at 0.
    has_loop: bool,
    iteration: u32,
    /// The stages that clients have seen start and not end, and how each would end now.
    open: IndexMap<Stage, Standing>,
    /// Each context has a render and a deploy of its own, so a task may be here twice.
    running: Vec<Task>,
    /// The artifacts whose running build has missed the cache.
    building: Vec<String>,
    /// The loop has nothing left to start, though rollouts may go on.
    is_at_rest: bool,
    has_described_project: bool,
    has_ended: bool,
}

impl Translator {
    pub fn new(streams: Streams, status: Status, has_loop: bool) -> Self {
        Self {
            streams,
            state: State {
                run_id: format!("{:032x}", fastrand::u128(..)),
                ..State::default()
            },
            status,
            has_loop,
            iteration: 0,
            open: IndexMap::new(),
            running: Vec::new(),
            building: Vec::new(),
            is_at_rest: false,
            has_described_project: false,
            has_ended: false,
        }
    }

    pub fn take(&mut self, envelope: &Envelope) {
        if self.has_ended {
            return;
        }
        self.streams.time = envelope.time;
        let event = &envelope.event;
        // A client shows a line under its stage only while that is open.
        let is_end = matches!(event, Event::Task { phase, .. } if iterations::is_end(phase));
        let line_comes_first = is_end || matches!(event, Event::Watching);
        if line_comes_first {
            self.send_line(event);
        }
        match event {
            Event::Target { context, .. } => self.state.context.clone_from(context),
            Event::Task { task, phase, .. } => self.take_phase(task, phase),
            Event::Watching | Event::Detail(Detail::Following) => self.come_to_rest(),
            Event::Object {
                id,
                outcome: Outcome::Pruned | Outcome::Deleted,
                ..
            } => drop(self.state.rollouts.shift_remove(&resource_name(id))),
            Event::Debugging {
                container,
                is_running,
            } => self.take_debugged(container, *is_running),
            Event::Detail(detail) => self.take_detail(detail),
            _ => {}
        }
        if !line_comes_first {
            self.send_line(event);
        }
        self.status.update(envelope);
    }

    /// Ends what is open, and the streams. Returns the failures to write a log file.
    pub fn end(&mut self, outcome: &Result<()>) -> Vec<Error> {
        self.has_ended = true;
        self.streams.time = Timestamp::now();
        let end = match outcome {
            Ok(()) => Standing::Succeeded,
            Err(error) if error.code() == Code::Cancelled => Standing::Canceled,
            Err(error) if error.code() == Code::Exit(0) => Standing::Succeeded,
            Err(error) => Standing::Failed(error.clone()),
        };
        self.describe_project_once();
        if let Standing::Failed(error) = &end {
            self.send_line(&Event::Error(error.clone()));
        }
        self.close_all(true);
        if let Standing::Failed(_) = end {
            let fields = json!({"status": "Failed", "err": Stage::DevLoop.problem(&end)});
            (self.streams).v1("terminationEvent", fields.clone(), end.message());
            self.streams.v2("terminationEvent", fields);
        }
        self.streams.close()
    }

    fn take_detail(&mut self, detail: &Detail) {
        match detail {
            Detail::Project(project) => self.state.set_project(project),
            Detail::PortOpened(port) => {
                let forwarded = Forwarded {
                    port: port.clone(),
                    debugger: None,
                };
                (self.state.ports).insert(port.address.port(), forwarded.clone());
                if !self.open.contains_key(&Stage::Deploy) {
                    self.announce_ports(&[forwarded]);
                }
            }
            Detail::PortClosed(port) => drop(self.state.ports.remove(&port.address.port())),
            _ => {}
        }
    }

    fn take_debugged(&mut self, container: &Arc<DebuggedContainer>, is_running: bool) {
        self.state.debugged.retain(|known| {
            (&known.namespace, &known.pod, &known.container)
                != (&container.namespace, &container.pod, &container.container)
        });
        if is_running {
            self.state.debugged.push(container.clone());
            for forwarded in Forwarded::of_debuggers(container) {
                self.send_port(&forwarded);
                (self.state.ports).insert(forwarded.port.address.port(), forwarded);
            }
        } else {
            for forwarded in self.state.ports.values_mut() {
                (forwarded.debugger).take_if(|(known, _)| {
                    (&known.pod, &known.container) == (&container.pod, &container.container)
                });
            }
        }
        let fields = debugged_fields(container, is_running);
        let verb = if is_running { "runs" } else { "has ended" };
        let entry = format!("{} in {} {verb}", container.container, container.pod);
        (self.streams).v1("debuggingContainerEvent", fields.clone(), entry);
        self.streams.v2("debuggingContainerEvent", fields);
    }

    fn announce_ports(&mut self, ports: &[Forwarded]) {
        if ports.is_empty() {
            return;
        }
        self.send_stage(Stage::PortForward, &Standing::InProgress);
        ports.iter().for_each(|it| self.send_port(it));
        self.send_stage(Stage::PortForward, &Standing::Succeeded);
    }

    fn send_port(&mut self, forwarded: &Forwarded) {
        let port = &forwarded.port;
        let entry = format!("Forwarding {} to {}:{}", port.address, port.id, port.port);
        (self.streams).v1("portEvent", forwarded.fields(Version::V1), entry);
        let mut fields = forwarded.fields(Version::V2);
        fields["task_id"] = self.task_id(Stage::PortForward).into();
        self.streams.v2("portEvent", fields);
    }

    fn task_id(&self, stage: Stage) -> String {
        format!("{stage:?}-{}", self.iteration)
    }
}
