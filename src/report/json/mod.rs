//! Events as JSON.

pub mod shapes;

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use self::shapes::{ContainerName, DebugPort, Fault, JsonEvent, Position, TaskStep};
use super::{line, wording};
use crate::error::Error;
use crate::event::{DebuggedContainer, Envelope, Event, LogSource, Phase, Status, Target, Task};

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    event: JsonEvent<'a>,
    #[serde(flatten)]
    position: Position,
}

/// `status` is that before the event.
pub fn of(envelope: &Envelope, status: &Status) -> Option<Value> {
    let event = of_event(&envelope.event, status)?;
    let position = Position {
        sequence: envelope.sequence,
        time: envelope.time.to_string(),
        iteration: envelope.iteration,
    };
    Some(json!(Line { event, position }))
}

fn of_event<'a>(event: &'a Event, status: &Status) -> Option<JsonEvent<'a>> {
    Some(match event {
        Event::Target {
            context,
            server,
            namespace,
            project,
        } => JsonEvent::Target(Target {
            context: context.clone(),
            server: server.clone(),
            namespace: namespace.clone(),
            project: project.clone(),
        }),
        Event::Task {
            task,
            phase,
            elapsed,
        } => of_task(task, phase, status.phase(task), *elapsed),
        Event::Object {
            id,
            outcome,
            reason,
        } => JsonEvent::Object {
            id,
            outcome: *outcome,
            reason: reason.as_deref(),
        },
        Event::Drift { id, change } => JsonEvent::Drift {
            id,
            change: *change,
        },
        Event::Applying { .. } | Event::Trace(_) | Event::Detail(_) => return None,
        Event::Log { source, line } => of_log(source, line),
        Event::LogsDropped(lines) => JsonEvent::Dropped { lines: *lines },
        Event::Forward { target, address } => JsonEvent::Forward { target, address },
        Event::Debugging {
            container,
            is_running,
        } => of_debugging(container, *is_running),
        Event::Summary { counts, seconds } => JsonEvent::Summary {
            counts: counts.iter().map(|it| (it.0.to_string(), it.1)).collect(),
            seconds: *seconds,
        },
        Event::Watching => JsonEvent::Watching {
            failed: status.failed().map(wording::name).collect(),
            held: status.held().map(|(task, _)| wording::name(task)).collect(),
        },
        Event::Check(check) => JsonEvent::Check(check),
        Event::Notice(message) => JsonEvent::Notice { message },
        Event::Warning(error) => JsonEvent::Warning(of_error(error)),
        Event::Error(error) => JsonEvent::Error(of_error(error)),
    })
}

/// A phase that has a line is a `progress` or `finished` event, and any other is a `task` event.
fn of_task(
    task: &Task,
    phase: &Phase,
    before: Option<&Phase>,
    elapsed: Duration,
) -> JsonEvent<'static> {
    let (kind, subject) = wording::kind_and_subject(task);
    let (name, hold, code) = match phase {
        Phase::Held(hold) => ("held", Some(wording::hold(hold)), None),
        Phase::Cleared => ("cleared", None, None),
        Phase::Started => ("started", None, None),
        Phase::Progress(_) => ("progress", None, None),
        Phase::Succeeded(_) => ("succeeded", None, None),
        Phase::Failed(error) => ("failed", None, Some(error.code().name())),
        Phase::Cancelled => ("cancelled", None, None),
    };
    let step = |ok, detail| TaskStep {
        task: wording::name(task),
        ok,
        detail,
        r#type: kind,
        subject,
        phase: name,
        code,
    };
    match (phase, wording::detail(task, phase, before, elapsed)) {
        (_, None) => JsonEvent::Task(step(None, hold)),
        (Phase::Progress(_), detail) => JsonEvent::Progress(step(None, detail)),
        (Phase::Succeeded(_), detail) => JsonEvent::Finished(step(Some(true), detail)),
        (_, detail) => JsonEvent::Finished(step(Some(false), detail)),
    }
}

fn of_log<'a>(source: &'a LogSource, text: &'a str) -> JsonEvent<'a> {
    let (task, container) = match source {
        LogSource::Task(task) => (Some(wording::name(task)), None),
        LogSource::Hook => (None, None),
        LogSource::Container {
            namespace,
            pod,
            container,
            ..
        } => {
            let name = ContainerName {
                namespace,
                pod,
                container,
            };
            (None, Some(name))
        }
    };
    JsonEvent::Log {
        source: line::label(source),
        line: text,
        task,
        container,
    }
}

fn of_debugging(debugged: &DebuggedContainer, running: bool) -> JsonEvent<'_> {
    let ports = debugged.ports.iter().map(|it| DebugPort {
        protocol: &it.protocol,
        port: it.port,
        address: it.local,
    });
    JsonEvent::Debugging {
        running,
        name: ContainerName {
            namespace: &debugged.namespace,
            pod: &debugged.pod,
            container: &debugged.container,
        },
        artifact: &debugged.artifact,
        runtime: &debugged.runtime,
        working_dir: &debugged.working_dir,
        ports: ports.collect(),
    }
}

fn of_error(error: &Error) -> Fault<'_> {
    let at = error.location();
    let in_file = at.filter(|at| at.line > 0);
    Fault {
        message: error.message(),
        file: (at.and_then(|at| at.file())).map(|file| file.to_string_lossy().into()),
        line: in_file.map(|at| at.line),
        column: in_file.map(|at| at.column),
        notes: error.notes(),
        hint: error.next_step(),
        code: error.code().name(),
    }
}
