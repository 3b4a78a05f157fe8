//! What `status` and `logs` print.

use console::{Alignment, Style, measure_text_width, pad_str};
use jiff::Timestamp;
use serde_json::json;

use super::view::{LogLine, Overview, Service, ServiceKind, State, Step};
use crate::text::printable;

const HEADINGS: [&str; 7] = [
    "SERVICE", "STATE", "BUILD", "ROLLOUT", "RESTARTS", "AGE", "URL",
];
const WIDEST_STEP: usize = 28;
const MOST_NAMED: usize = 8;

pub fn of(overview: &Overview, colour: bool) -> String {
    let mut lines = Vec::new();
    for target in &overview.targets {
        let (context, namespace) = (&target.context, &target.namespace);
        lines.push(printable(&format!(
            "Context {context}, namespace {namespace}, project {}",
            target.project
        )));
    }
    match &overview.dev {
        Some(dev) => {
            lines.push(printable(&format!(
                "`devloop dev` runs as process {}, in {}",
                dev.pid, dev.folder
            )));
            lines.extend(
                dev.page
                    .iter()
                    .map(|url| format!("Its page is {}", printable(url))),
            );
        }
        None if overview.services.is_empty() => {
            lines.push(
                "No `devloop dev` is running, and nothing of this project is deployed.".into(),
            );
            return lines.join("\n") + "\n";
        }
        None => lines.push("No `devloop dev` is running, so this is from the cluster.".into()),
    }
    lines.push(String::new());
    let mut services: Vec<_> = overview.services.iter().collect();
    services.sort_by_key(|service| service.state != State::Failed);
    let rows = services.iter().map(|service| row(service, colour));
    lines.extend(aligned(&Vec::from_iter(
        [HEADINGS.map(Into::into)].into_iter().chain(rows),
    )));
    let remarks: Vec<_> = services
        .iter()
        .flat_map(|service| remarks(service))
        .collect();
    if !remarks.is_empty() {
        lines.push(String::new());
        lines.extend(remarks);
    }
    lines.join("\n") + "\n"
}

fn row(service: &Service, colour: bool) -> [String; 7] {
    let style = match service.state {
        State::Failed => Style::new().red().bold(),
        State::Working => Style::new().cyan(),
        State::Waiting | State::Paused => Style::new().yellow(),
        State::Ready => Style::new().green(),
    };
    let step = |step: &Option<Step>| {
        let line = step.as_ref().and_then(|step| step.detail.lines().next());
        console::truncate_str(&printable(line.unwrap_or("-")), WIDEST_STEP, "...").into_owned()
    };
    let urls: Vec<_> = service.urls.iter().map(|it| printable(&it.url)).collect();
    [
        printable(&service.name),
        (style.force_styling(colour).apply_to(service.state.name())).to_string(),
        step(&service.build),
        step(&service.rollout),
        if service.pods.is_empty() {
            "-".into()
        } else {
            service.restarts.to_string()
        },
        service.updated_at.map_or("-".into(), age),
        urls.join(" "),
    ]
}

fn aligned(rows: &[[String; 7]]) -> Vec<String> {
    let width = |column: usize| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
    };
    let widths: Vec<_> = (0..HEADINGS.len()).filter_map(width).collect();
    let line = |row: &[String; 7]| {
        let cells = row.iter().zip(&widths);
        let cells = cells.map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None));
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn remarks(service: &Service) -> Vec<String> {
    let mut remarks = Vec::from_iter(
        service
            .problems
            .iter()
            .map(|it| format!("{:#}", it.to_error())),
    );
    remarks.extend(
        service
            .waits
            .iter()
            .chain(&service.drifted)
            .take(MOST_NAMED)
            .cloned(),
    );
    if remarks.is_empty() && !matches!(service.state, State::Ready | State::Paused) {
        remarks.push(service.summary.clone());
    }
    let patched = service
        .pods
        .iter()
        .filter(|pod| pod.patched && pod.is_current());
    let patched = Vec::from_iter(patched.map(|pod| &*pod.name));
    if !patched.is_empty() {
        remarks.push(format!("patched files run in {}", patched.join(", ")));
    }
    if service.kind == ServiceKind::Project && !service.objects.is_empty() {
        let (named, rest) = service
            .objects
            .split_at(service.objects.len().min(MOST_NAMED));
        remarks.push(match rest.len() {
            0 => format!("has {}", named.join(", ")),
            more => format!("has {} and {more} more", named.join(", ")),
        });
    }
    let line = |remark: &String| printable(&format!("{}: {remark}", service.name));
    remarks.iter().map(line).collect()
}

/// How long ago it was, in its largest unit.
pub fn age(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A line of `devloop logs --events json`.
#[derive(serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct JsonLogLine<'a> {
    /// Always `log`.
    event: &'a str,
    /// When the line was written.
    #[cfg_attr(test, schemars(with = "String"))]
    time: jiff::Timestamp,
    /// `container`, or `build` for the output of builds, tests and hooks.
    kind: &'a str,
    /// The first of the services that it belongs to.
    service: &'a str,
    /// `pod/container`, or the name of the task.
    source: &'a str,
    /// The text, without colours or a line end.
    line: &'a str,
}

#[derive(Clone, Copy)]
pub struct LogStyle {
    pub is_json: bool,
    pub has_times: bool,
}

impl LogStyle {
    /// With its line end.
    pub fn text(self, line: &LogLine) -> String {
        let LogLine {
            time,
            kind,
            service,
            source,
            text,
            ..
        } = line;
        if self.is_json {
            let event = JsonLogLine {
                event: "log",
                time: *time,
                kind,
                service,
                source,
                line: text,
            };
            return format!("{}\n", json!(event));
        }
        let text = printable(&format!("[{source}] {text}\n"));
        match self.has_times {
            true => format!(
                "{} {text}",
                time.to_zoned(jiff::tz::TimeZone::system())
                    .strftime("%H:%M:%S%.3f")
            ),
            false => text,
        }
    }
}
