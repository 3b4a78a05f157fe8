//! What a terminal would show, as log events.

use serde_json::json;

use super::Translator;
use crate::api::ide::stage::Stage;
use crate::api::page::without_token;
use crate::event::{Event, LogSource};
use crate::report;

/// The id of a line that belongs to no subtask.
const NO_SUBTASK: &str = "-1";

impl Translator {
    pub(super) fn send_line(&mut self, event: &Event) {
        if let Event::Log { source, line } = event
            && let LogSource::Container {
                pod,
                container,
                label,
                workload: Some(_),
                ..
            } = source
        {
            let prefix = (!label.is_empty()).then(|| format!("[{label}]"));
            let rich = report::line_for(event, &self.status, true).unwrap_or_default();
            return self.streams.container_line(json!({
                "podName": pod,
                "containerName": container,
                "prefix": prefix.unwrap_or_default(),
                "message": format!("{line}\n"),
                "richFormattedMessage": rich + "\n",
            }));
        }
        let Some(line) = report::line_for(event, &self.status, false) else {
            return;
        };
        let level = match event {
            Event::Trace(_) => "INFO",
            Event::Warning(_) | Event::LogsDropped(_) => "WARN",
            Event::Error(_) => "ERROR",
            _ => "STANDARD",
        };
        let own = match event {
            Event::Task { task, .. }
            | Event::Log {
                source: LogSource::Task(task),
                ..
            } => Stage::of(task),
            Event::Object { .. } => Some((Stage::Deploy, "0".into())),
            _ => None,
        };
        let (stage, subtask) = match own.filter(|(stage, _)| self.open.contains_key(stage)) {
            Some((Stage::StatusCheck, resource)) => (Stage::Deploy, resource),
            Some(own) => own,
            None => (Stage::DevLoop, NO_SUBTASK.into()),
        };
        let task_id = self.task_id(stage);
        // Every local user can read these lines.
        (self.streams).own_line(&task_id, &subtask, level, &without_token(&line));
    }
}
