//! Events as JSON. Fields may be added, but those here keep their names and meaning.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{debugging, line, wording};
use crate::error::Error;
use crate::event::{Envelope, Event, LogSource, Phase, Status, Task};
use crate::manifest::ObjectId;

/// `status` is that before the event.
pub fn of(envelope: &Envelope, status: &Status) -> Option<Value> {
    let event = match &envelope.event {
        Event::Target {
            context,
            server,
            namespace,
            project,
        } => {
            json!({"event": "target", "context": context, "server": server, "namespace": namespace, "project": project})
        }
        Event::Task {
            task,
            phase,
            elapsed,
        } => of_task(task, phase, status.phase(task), *elapsed),
        Event::Object {
            id,
            outcome,
            reason,
        } => with(
            of_object("object", id),
            json!({"outcome": outcome, "reason": reason}),
        ),
        Event::Drift { id, change } => with(of_object("drift", id), json!({"change": change})),
        Event::Applying { .. } | Event::Trace(_) | Event::Detail(_) => return None,
        Event::Log { source, line } => with(
            json!({"event": "log", "source": line::label(source), "line": line}),
            of_source(source),
        ),
        Event::LogsDropped(count) => json!({"event": "dropped", "lines": count}),
        Event::Forward { target, address } => {
            json!({"event": "forward", "target": target, "address": address})
        }
        Event::Debugging {
            container,
            is_running,
        } => debugging::json(container, *is_running),
        Event::Summary { counts, seconds } => {
            let counts: Map<_, _> = counts
                .iter()
                .map(|(outcome, count)| (outcome.to_string(), json!(count)))
                .collect();
            json!({"event": "summary", "counts": counts, "seconds": seconds})
        }
        Event::Watching => {
            let failed: Vec<_> = status.failed().map(wording::name).collect();
            let held: Vec<_> = status.held().map(|(task, _)| wording::name(task)).collect();
            json!({"event": "watching", "failed": failed, "held": held})
        }
        Event::Notice(message) => json!({"event": "notice", "message": message}),
        Event::Warning(error) => of_error("warning", error),
        Event::Error(error) => of_error("error", error),
    };
    let place = json!({
        "sequence": envelope.sequence,
        "time": envelope.time.to_string(),
        "iteration": envelope.iteration,
    });
    Some(with(event, place))
}

/// A phase that has a line is a `progress` or `finished` event, and any other is a `task` event.
fn of_task(task: &Task, phase: &Phase, before: Option<&Phase>, elapsed: Duration) -> Value {
    let name = wording::name(task);
    let event = match (phase, wording::detail(task, phase, before, elapsed)) {
        (_, None) => json!({"event": "task", "task": name}),
        (Phase::Progress(_), detail) => {
            json!({"event": "progress", "task": name, "detail": detail})
        }
        (_, detail) => {
            let ok = matches!(phase, Phase::Succeeded(_));
            json!({"event": "finished", "task": name, "ok": ok, "detail": detail})
        }
    };
    let (kind, subject) = wording::kind_and_subject(task);
    let phase = match phase {
        Phase::Held(hold) => json!({"phase": "held", "detail": wording::hold(hold)}),
        Phase::Cleared => json!({"phase": "cleared"}),
        Phase::Started => json!({"phase": "started"}),
        Phase::Progress(_) => json!({"phase": "progress"}),
        Phase::Succeeded(_) => json!({"phase": "succeeded"}),
        Phase::Failed(error) => json!({"phase": "failed", "code": error.code().name()}),
        Phase::Cancelled => json!({"phase": "cancelled"}),
    };
    with(
        with(event, json!({"type": kind, "subject": subject})),
        phase,
    )
}

fn of_object(event: &str, id: &ObjectId) -> Value {
    json!({"event": event, "group": id.group, "kind": id.kind, "namespace": id.namespace, "name": id.name})
}

fn of_source(source: &LogSource) -> Value {
    match source {
        LogSource::Task(task) => json!({"task": wording::name(task)}),
        LogSource::Hook => json!({}),
        LogSource::Container {
            namespace,
            pod,
            container,
            ..
        } => json!({"namespace": namespace, "pod": pod, "container": container}),
    }
}

fn of_error(event: &str, error: &Error) -> Value {
    let at = error.location();
    let in_file = at.filter(|at| at.line > 0);
    json!({
        "event": event,
        "message": error.message(),
        "file": at.and_then(|at| at.file()).map(|file| file.to_string_lossy()),
        "line": in_file.map(|at| at.line),
        "column": in_file.map(|at| at.column),
        "notes": error.notes(),
        "hint": error.next_step(),
        "code": error.code().name(),
    })
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}
