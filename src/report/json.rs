//! Events as JSON. Fields may be added, but those here keep their names and meaning.

use serde_json::{Map, Value, json};

use super::Event;
use crate::error::Error;

pub fn of(event: &Event) -> Option<Value> {
    Some(match event {
        Event::Target {
            context,
            namespace,
            project,
        } => {
            json!({"event": "target", "context": context, "namespace": namespace, "project": project})
        }
        Event::Object {
            id,
            outcome,
            reason,
        } => json!({
            "event": "object", "group": id.group, "kind": id.kind, "namespace": id.namespace,
            "name": id.name, "outcome": outcome, "reason": reason,
        }),
        Event::Progress { task, detail } => {
            json!({"event": "progress", "task": task, "detail": detail})
        }
        Event::Tally { .. } => return None,
        Event::Finished { task, ok, detail } => {
            json!({"event": "finished", "task": task, "ok": ok, "detail": detail})
        }
        Event::Log { source, line } => json!({"event": "log", "source": source, "line": line}),
        Event::Forward { target, address } => {
            json!({"event": "forward", "target": target, "address": address})
        }
        Event::Summary { counts, seconds } => {
            let counts: Map<_, _> = counts
                .iter()
                .map(|(outcome, count)| (outcome.to_string(), json!(count)))
                .collect();
            json!({"event": "summary", "counts": counts, "seconds": seconds})
        }
        Event::Watching => json!({"event": "watching"}),
        Event::Notice(message) => json!({"event": "notice", "message": message}),
        Event::Warning(error) => problem("warning", error),
        Event::Error(error) => problem("error", error),
    })
}

fn problem(event: &str, error: &Error) -> Value {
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
    })
}
