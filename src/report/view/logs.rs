//! Kept log lines as JSON.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::event::{self, Origin, Services, StoredLine};
use crate::report::wording;

#[derive(Serialize, Deserialize)]
pub struct LogPage {
    pub lines: Vec<LogLine>,
    /// The `after` of the page that follows.
    pub next: u64,
    /// The range has lines that did not fit.
    pub more: bool,
    /// Lines of the range are no longer kept.
    pub skipped: bool,
}

#[derive(Serialize, Deserialize)]
pub struct LogLine {
    pub cursor: u64,
    pub time: Timestamp,
    /// `container`, or `build` for the output of builds, tests and hooks.
    pub kind: String,
    /// The first of the services that it belongs to.
    pub service: String,
    /// `pod/container`, or the name of the task.
    pub source: String,
    pub text: String,
}

pub fn log_page(page: event::LogPage, services: &Services) -> LogPage {
    let (all, index) = (services.all(), services.index());
    let line = |line: StoredLine| {
        let (kind, place, source) = match &*line.origin {
            Origin::Workload(id) => ("container", index.of_object(id)[0], line.container),
            Origin::Task(task) => ("build", index.of_task(task)[0], wording::name(task)),
            Origin::Hooks => ("build", all.len() - 1, "hook".into()),
        };
        LogLine {
            cursor: line.cursor,
            time: line.time,
            kind: kind.into(),
            service: all[place].name.clone(),
            source,
            text: console::strip_ansi_codes(&line.text).into(),
        }
    };
    LogPage {
        lines: page.lines.into_iter().map(line).collect(),
        next: page.next,
        more: page.has_more,
        skipped: page.has_gap,
    }
}
