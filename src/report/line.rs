//! Events as lines for people.

use console::{Color, Style};

use super::{Event, Outcome};
use crate::error::Error;

pub struct Look<'a> {
    pub colour: bool,
    pub namespace: &'a str,
}

impl Look<'_> {
    pub fn text(&self, event: &Event) -> Option<String> {
        Some(match event {
            Event::Target {
                context,
                namespace,
                project,
            } => format!(
                "Context {}, namespace {}, project {}",
                self.paint(context, Style::new().bold()),
                self.paint(namespace, Style::new().bold()),
                printable(project),
            ),
            Event::Object {
                id,
                outcome,
                reason,
            } => {
                let name = if id.namespace == self.namespace {
                    format!("{id}")
                } else {
                    format!("{id:#}")
                };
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
            Event::Progress { task, detail } => printable(&format!("{task}: {detail}")),
            Event::Tally { .. } => return None,
            Event::Finished { task, ok, detail } => {
                let colour = if *ok { Color::Green } else { Color::Red };
                format!(
                    "{}: {}",
                    self.paint(task, Style::new().fg(colour)),
                    printable(detail)
                )
            }
            Event::Log { source, line } => {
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
            Event::Watching => self.paint("Watching for changes...", Style::new().dim()),
            Event::Notice(text) => printable(text),
            Event::Warning(error) => self.problem("warning:", Color::Yellow, error),
            Event::Error(error) => self.problem("error:", Color::Red, error),
        })
    }

    fn problem(&self, label: &str, colour: Color, error: &Error) -> String {
        let width = label.len();
        let mut text = format!(
            "{} {}",
            self.paint(label, Style::new().fg(colour).bold()),
            printable(&error.to_string())
        );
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

/// Spells out control characters, so that text from a file or a pod cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders_text || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::ObjectId;

    fn plain(event: Event) -> String {
        Look {
            colour: false,
            namespace: "shop",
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
            source: "web".into(),
            line: "\x1b[31mred\x1b[0m\x07".into(),
        };
        assert_eq!(plain(log), "[web] red\\u{7}");
    }
}
