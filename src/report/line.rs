//! Events as lines for people.

use console::{Color, Style};

use super::{debugging, excerpt, wording};
use crate::error::Error;
use crate::event::{
    Check, CheckStatus, Drift, Event, Hold, LogSource, Outcome, Phase, Status, Task,
};
use crate::manifest::ObjectId;
use crate::text::printable;

const MOST_HELD: usize = 5;

pub struct Formatter<'a> {
    pub colour: bool,
    /// Whether an error shows its line of the user's file.
    pub shows_source: bool,
    /// The status before the event.
    pub status: &'a Status,
}

impl Formatter<'_> {
    pub fn text(&self, event: &Event) -> Option<String> {
        Some(match event {
            Event::Target {
                context,
                server,
                namespace,
                project,
            } => format!(
                "Context {}, namespace {}, server {}, project {}",
                self.paint(context, Style::new().bold()),
                self.paint(namespace, Style::new().bold()),
                printable(server),
                printable(project),
            ),
            Event::Object {
                id,
                outcome,
                reason,
            } => {
                let name = self.object(id);
                let reason = reason
                    .as_ref()
                    .map(|reason| format!(": {reason}"))
                    .unwrap_or_default();
                format!(
                    "{} {}",
                    self.paint(&format!("{outcome:>9}"), style_of(*outcome)),
                    printable(&(name + &reason))
                )
            }
            Event::Task {
                task,
                phase,
                elapsed,
            } => {
                let detail = wording::detail(task, phase, self.status.phase(task), *elapsed)?;
                let style = match phase {
                    Phase::Progress(_) => Style::new(),
                    Phase::Succeeded(_) => Style::new().green(),
                    _ => Style::new().red(),
                };
                let name = self.paint(&wording::name(task), style);
                format!("{name}: {}", printable(&detail))
            }
            Event::Applying { .. } | Event::Detail(_) => return None,
            Event::Drift { id, change } => {
                let verb = match change {
                    Drift::Changed => "changed",
                    Drift::Deleted => "deleted",
                };
                let text = format!(
                    "Someone else {verb} {}. Press Enter to put it back.",
                    self.object(id)
                );
                self.paint(&text, Style::new().yellow())
            }
            Event::LogsDropped(count) => {
                format!("Skipped {count} log lines, which came faster than they could be printed.")
            }
            Event::Log { source, line } => {
                let source = label(source);
                let line = printable(&console::strip_ansi_codes(line));
                if source.is_empty() {
                    return Some(line);
                }
                format!(
                    "{} {line}",
                    self.paint(&format!("[{source}]"), Style::new().fg(colour_of(source)))
                )
            }
            Event::Forward { target, address } => {
                format!(
                    "Forwarding {} to {}",
                    self.paint(address, Style::new().bold()),
                    printable(target)
                )
            }
            Event::Debugging {
                container,
                is_running,
            } => printable(&debugging::text(container, *is_running)),
            Event::Summary { counts, seconds } => {
                let counts: Vec<_> = counts
                    .iter()
                    .map(|(outcome, count)| format!("{count} {outcome}"))
                    .collect();
                let counts = if counts.is_empty() {
                    "No objects".into()
                } else {
                    counts.join(", ")
                };
                self.paint(&format!("{counts} in {seconds:.2}s"), Style::new().bold())
            }
            Event::Check(check) => self.check(check),
            Event::Watching => self.watching(),
            Event::Notice(text) | Event::Trace(text) => printable(text),
            Event::Warning(error) => self.problem("warning:", Color::Yellow, error, false),
            Event::Error(error) => self.problem("error:", Color::Red, error, self.shows_source),
        })
    }

    fn check(&self, check: &Check) -> String {
        let (status, style) = match check.status {
            CheckStatus::Ok => ("     ok", Style::new().green()),
            CheckStatus::Warning => ("warning", Style::new().yellow().bold()),
            CheckStatus::Failed => (" failed", Style::new().red().bold()),
            CheckStatus::Skipped => ("skipped", Style::new().dim()),
        };
        let status = self.paint(status, style);
        let mut text = format!("{status} {}: {}", check.name, printable(&check.message));
        if let Some(hint) = &check.hint {
            let label = self.paint("hint:", Style::new().cyan());
            text += &format!("\n        {label} {}", printable(hint));
        }
        text
    }

    fn object(&self, id: &ObjectId) -> String {
        if id.namespace == self.status.namespace {
            format!("{id}")
        } else {
            format!("{id:#}")
        }
    }

    /// Repeats what is still wrong, since its error may have scrolled away.
    fn watching(&self) -> String {
        let has_objects = (self.status.failed()).any(|task| matches!(task, Task::Apply(_)));
        let failed = (self.status.failed()).filter(|task| !has_objects || **task != Task::Deploy);
        let failed: Vec<_> = failed.map(wording::name).collect();
        let mut lines = Vec::new();
        if !failed.is_empty() {
            let text = format!("Still failing: {}", failed.join(", "));
            lines.push(self.paint(&text, Style::new().red()));
        }
        let (manual, held): (Vec<_>, Vec<_>) = self
            .status
            .held()
            .partition(|(_, hold)| **hold == Hold::Manual);
        for (task, hold) in held.iter().take(MOST_HELD) {
            let text = format!("{} {}", wording::name(task), wording::hold(hold));
            lines.push(self.paint(&text, Style::new().yellow()));
        }
        if held.len() > MOST_HELD {
            lines.push(format!("{} more are waiting", held.len() - MOST_HELD));
        }
        if !manual.is_empty() {
            lines.push("Changes are waiting. Press Enter to go on.".into());
        }
        lines.push(self.paint("Watching for changes...", Style::new().dim()));
        lines.join("\n")
    }

    fn problem(&self, label: &str, colour: Color, error: &Error, shows_source: bool) -> String {
        let width = label.len();
        let mut text = format!(
            "{} {}",
            self.paint(label, Style::new().fg(colour).bold()),
            printable(&error.to_string())
        );
        if shows_source && let Some(excerpt) = excerpt::of(error, self.colour) {
            text += &format!("\n{excerpt}");
        }
        let notes = error.notes().iter().map(|note| ("note:", note.as_str()));
        for (label, line) in notes.chain(error.next_step().map(|hint| ("hint:", hint))) {
            text += &format!(
                "\n{} {}",
                self.paint(&format!("{label:>width$}"), Style::new().cyan()),
                printable(line)
            );
        }
        text
    }

    fn paint(&self, text: &str, style: Style) -> String {
        style
            .force_styling(self.colour)
            .apply_to(printable(text))
            .to_string()
    }
}

/// The prefix of a log line. It may be empty.
pub fn label(source: &LogSource) -> &str {
    match source {
        LogSource::Task(
            Task::Build(name)
            | Task::Load(name)
            | Task::Test(name)
            | Task::Verify(name)
            | Task::Action(name),
        ) => name,
        LogSource::Task(task) => wording::kind_and_subject(task).0,
        LogSource::Hook => "hook",
        LogSource::Container { label, .. } => label,
    }
}

fn style_of(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Created => Style::new().green(),
        Outcome::Changed | Outcome::Replaced => Style::new().yellow(),
        Outcome::Unchanged => Style::new().dim(),
        Outcome::Pruned | Outcome::Deleted => Style::new().magenta(),
        Outcome::Kept => Style::new().cyan(),
        Outcome::Failed => Style::new().red().bold(),
    }
}

/// The same source always gets the same colour.
fn colour_of(source: &str) -> Color {
    const COLOURS: [Color; 5] = [
        Color::Cyan,
        Color::Green,
        Color::Yellow,
        Color::Blue,
        Color::Magenta,
    ];
    COLOURS[source.bytes().map(usize::from).sum::<usize>() % COLOURS.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(event: Event) -> String {
        let mut status = Status::default();
        status.namespace = "shop".into();
        Formatter {
            colour: false,
            shows_source: true,
            status: &status,
        }
        .text(&event)
        .unwrap()
    }

    #[test]
    fn only_a_namespace_other_than_the_runs_is_named() {
        let line = |namespace| {
            let id = ObjectId::new("apps", "Deployment", namespace, "web");
            plain(Event::Object {
                id,
                outcome: Outcome::Created,
                reason: None,
            })
        };
        assert_eq!(line("shop"), "  created Deployment/web");
        assert_eq!(line("blog"), "  created Deployment/web in blog");
    }

    #[test]
    fn text_cannot_drive_the_terminal() {
        assert_eq!(
            plain(Event::Notice("a\x1b[2Jb\r".into())),
            "a\\u{1b}[2Jb\\r"
        );
        let log = Event::Log {
            source: LogSource::Task(Task::Build("web".into())),
            line: "\x1b[31mred\x1b[0m\x07".into(),
        };
        assert_eq!(plain(log), "[web] red\\u{7}");
    }
}
