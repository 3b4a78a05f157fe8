//! Fits the services into a few lines of a given width.

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};
use jiff::Timestamp;

use super::Choices;
use crate::event::Cause;
use crate::report::view::{Save, Service, ServiceKind, State, Step};
use crate::text::printable;

/// The panel takes half of the terminal, up to this many lines.
const MOST_LINES: usize = 18;
/// The empty line, the heading and the keys.
const FRAME_LINES: usize = 3;
/// The choice's marker and the state's sign, each with a space.
const INDENT: usize = 4;
const GAP: &str = "  ";
/// The columns that give way in a narrow terminal, by index, and the least width of each. The name,
/// build and rollout are first cut short; then the URL, the build and the restarts go.
const SHRINKING: [(usize, usize); 8] = [
    (1, 20),
    (2, 18),
    (0, 20),
    (1, 12),
    (2, 11),
    (5, 0),
    (1, 0),
    (3, 0),
];

const SIGNS: [(State, &str); 5] = [
    (State::Failed, "✗"),
    (State::Working, "◐"),
    (State::Waiting, "○"),
    (State::Paused, "‖"),
    (State::Ready, "●"),
];

type Cell = (String, Style);

pub(super) struct Layout<'a> {
    pub width: usize,
    pub height: usize,
    pub colour: bool,
    pub now: Timestamp,
    pub choices: &'a Choices,
    pub last_save: Option<&'a Save>,
}

/// Failing services first. The others keep their declared order, so a build does not move a row.
pub fn ordered(services: &[Service]) -> Vec<&Service> {
    // The project's own row would flash at every deploy, which the heading already shows.
    let is_quiet = |it: &Service| {
        it.kind == ServiceKind::Project && matches!(it.state, State::Ready | State::Working)
    };
    let mut services = Vec::from_iter(
        services
            .iter()
            .filter(|it| services.len() == 1 || !is_quiet(it)),
    );
    services.sort_by_key(|service| service.state != State::Failed);
    services
}

impl Layout<'_> {
    pub fn lines(&self, services: &[&Service]) -> Vec<String> {
        let room = (self.height / 2).min(MOST_LINES);
        let mut lines = vec![self.heading(services)];
        if room >= FRAME_LINES + 2 {
            let (shown, folded) = self.fold(services, room - FRAME_LINES);
            lines.extend(self.rows(&shown));
            lines.extend(self.folded_line(&folded));
        }
        lines.push(self.keys(services));
        lines.truncate(self.height.saturating_sub(2));
        // Some terminals wrap as soon as the last column is written.
        let cut = |line: &String| truncate_str(line, self.width.max(2) - 1, "…").into_owned();
        lines.iter().map(cut).collect()
    }

    /// Divides the services into those that get a row, and those that share the last line.
    fn fold<'s>(
        &self,
        services: &[&'s Service],
        room: usize,
    ) -> (Vec<&'s Service>, Vec<&'s Service>) {
        let height = |service: &Service| 1 + usize::from(has_reason(service));
        if services.iter().map(|it| height(it)).sum::<usize>() <= room {
            return (services.to_vec(), Vec::new());
        }
        let chosen = services.iter().position(|it| self.is_chosen(it));
        let mut by_urgency = Vec::from_iter(0..services.len());
        by_urgency.sort_by_key(|&index| {
            let distance = index.abs_diff(chosen.unwrap_or(0));
            (Some(index) != chosen, services[index].state, distance)
        });
        let mut used = 1;
        by_urgency.retain(|&index| {
            used += height(services[index]);
            used <= room
        });
        let (mut shown, mut folded) = (Vec::new(), Vec::new());
        for (index, service) in services.iter().enumerate() {
            if by_urgency.contains(&index) {
                shown.push(*service);
            } else {
                folded.push(*service);
            }
        }
        (shown, folded)
    }

    fn heading(&self, services: &[&Service]) -> String {
        let mut parts = self.counts(services);
        if let Some(name) = &self.choices.filter {
            parts.push(self.paint(&format!("log of {name} only"), Style::new().reverse()));
        }
        let left = format!("{} {} ", self.faint("──"), parts.join(", "));
        let room = self.width.saturating_sub(measure_text_width(&left) + 1);
        let right = self.last_save.and_then(|save| self.save(save, room));
        let right = right.unwrap_or_default();
        let rule = "─".repeat(room.saturating_sub(measure_text_width(&right)));
        format!("{left}{}{right}", self.faint(&rule))
    }

    /// Answers "is my edit live?", if there is room. The end of a long path says most.
    fn save(&self, save: &Save, room: usize) -> Option<String> {
        let outcome = match save.state {
            State::Ready => format!("live in {:.1}s", save.seconds),
            State::Working => "in progress".into(),
            state => state.name().into(),
        };
        let subject = match (save.cause, &save.files[..]) {
            (Cause::Start, _) => "first deploy".into(),
            (_, []) => "request".into(),
            (_, [only]) => one_line(only),
            (_, files) => format!("{} files", files.len()),
        };
        let room = room.checked_sub(outcome.len() + 8)?;
        let file_name = subject.rsplit('/').next().unwrap_or_default();
        let fits = |text: &&str| measure_text_width(text) <= room;
        let subject = [&*subject, file_name].into_iter().find(fits)?;
        let outcome = self.paint(&outcome, style_of(save.state));
        Some(format!(" {subject}: {outcome} {}", self.faint("──")))
    }

    fn counts(&self, services: &[&Service]) -> Vec<String> {
        let count = |(state, _): (State, &str)| {
            let count = services.iter().filter(|it| it.state == state).count();
            (count > 0).then(|| self.paint(&format!("{count} {}", state.name()), style_of(state)))
        };
        SIGNS.into_iter().filter_map(count).collect()
    }

    fn rows(&self, services: &[&Service]) -> Vec<String> {
        let table = Vec::from_iter(services.iter().map(|service| self.cells(service)));
        let widths = self.column_widths(&table);
        let mut lines = Vec::new();
        for (service, cells) in services.iter().zip(table) {
            let marker = if self.is_chosen(service) { ">" } else { " " };
            let mut texts = Vec::new();
            for ((text, style), width) in cells.into_iter().zip(widths) {
                if width > 0 {
                    let text = self.paint(&truncate_str(&text, width, "…"), style);
                    texts.push(pad_str(&text, width, Alignment::Left, None).into_owned());
                }
            }
            let row = format!("{marker} {} {}", self.sign(service.state), texts.join(GAP));
            lines.push(row.trim_end().to_owned());
            if has_reason(service) {
                let reason = self.paint(&reason(service), style_of(service.state));
                lines.push(format!("{:INDENT$}{GAP}{reason}", ""));
            }
        }
        lines
    }

    fn cells(&self, service: &Service) -> [Cell; 6] {
        let name = if self.is_chosen(service) {
            Style::new().bold().reverse()
        } else {
            Style::new().bold()
        };
        let restarts = match service.restarts {
            0 => String::new(),
            1 => "1 restart".into(),
            count => format!("{count} restarts"),
        };
        let age = service.updated_at.map(|time| age(self.seconds_since(time)));
        let url = match &service.urls[..] {
            [] => String::new(),
            [only] => only.url.clone(),
            [first, rest @ ..] => format!("{} +{}", first.url, rest.len()),
        };
        [
            (service.name.clone(), name),
            self.step(service.build.as_ref()),
            self.step(service.rollout.as_ref()),
            (restarts, Style::new().yellow()),
            (age.unwrap_or_default(), Style::new().dim()),
            (url, Style::new().cyan()),
        ]
        .map(|(text, style)| (one_line(&text), style))
    }

    fn step(&self, step: Option<&Step>) -> Cell {
        let Some(step) = step else {
            return Cell::default();
        };
        let text = match (step.state, step.since) {
            (State::Ready, _) => return (step.detail.clone(), Style::new()),
            (State::Working, Some(time)) => {
                format!("{}s {}", self.seconds_since(time), step.detail)
            }
            _ => step.detail.clone(),
        };
        (text, style_of(step.state))
    }

    fn column_widths(&self, table: &[[Cell; 6]]) -> [usize; 6] {
        let mut widths = std::array::from_fn(|column| {
            let widths = table.iter().map(|row| measure_text_width(&row[column].0));
            widths.max().unwrap_or(0)
        });
        for (column, least) in SHRINKING {
            let used = widths.iter().filter(|width| **width > 0);
            let total = INDENT + used.map(|width| width + GAP.len()).sum::<usize>() - 1;
            let excess = total.saturating_sub(self.width);
            widths[column] = match least {
                0 if excess > 0 => 0,
                _ => (widths[column].saturating_sub(excess)).max(least.min(widths[column])),
            };
        }
        widths
    }

    fn folded_line(&self, folded: &[&Service]) -> Option<String> {
        let worst = folded.iter().map(|it| it.state).min()?;
        let names = Vec::from_iter(folded.iter().take(self.width / 3).map(|it| &*it.name));
        let (counts, names) = (
            self.counts(folded).join(", "),
            self.faint(&names.join(", ")),
        );
        Some(format!("  {} and {counts}: {names}", self.sign(worst)))
    }

    /// The keys that do something now, as many as fit.
    fn keys(&self, services: &[&Service]) -> String {
        if let Some(prompt) = &self.choices.prompt {
            return self.paint(prompt, Style::new().yellow().bold());
        }
        let mut keys = vec![("↑↓", "choose", true)];
        let page = ("o", "page", self.choices.has_page);
        if let Some(service) = services.iter().find(|it| self.is_chosen(it)) {
            let is_filtered = self.choices.filter == self.choices.chosen;
            keys.extend([
                ("l", if is_filtered { "all logs" } else { "log" }, true),
                ("b", "rebuild", !service.artifacts.is_empty()),
                ("s", "restart", service.can_restart),
                ("p", if service.paused { "resume" } else { "pause" }, true),
                page,
                ("Esc", "back", true),
            ]);
        } else {
            let is_paused = !services.is_empty() && services.iter().all(|it| it.paused);
            keys.extend([
                page,
                ("Enter", "retry", true),
                ("r", "rebuild all", true),
                (
                    "p",
                    if is_paused { "resume all" } else { "pause all" },
                    true,
                ),
                ("q", "quit", true),
            ]);
        }
        let mut line = String::new();
        for (key, effect, _) in keys.into_iter().filter(|(_, _, applies)| *applies) {
            let key = self.paint(key, Style::new().bold());
            let longer = format!("{line}{GAP}{key} {}", self.faint(effect));
            if measure_text_width(&longer) < self.width {
                line = longer;
            }
        }
        line
    }

    fn is_chosen(&self, service: &Service) -> bool {
        self.choices.chosen.as_ref() == Some(&service.name)
    }

    fn seconds_since(&self, time: Timestamp) -> i64 {
        self.now.duration_since(time).as_secs().max(0)
    }

    fn sign(&self, state: State) -> String {
        let sign = SIGNS.iter().find(|it| it.0 == state).map_or("", |it| it.1);
        self.paint(sign, style_of(state))
    }

    fn faint(&self, text: &str) -> String {
        self.paint(text, Style::new().dim())
    }

    /// All text passes through here, so that none can drive the terminal or add a line.
    fn paint(&self, text: &str, style: Style) -> String {
        let style = style.force_styling(self.colour);
        style.apply_to(one_line(text)).to_string()
    }
}

fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// Work under way shows in its column, and needs no line of its own.
fn has_reason(service: &Service) -> bool {
    let has_column = service.build.is_some() || service.rollout.is_some();
    let is_in_column = service.state == State::Working && has_column;
    !is_in_column && !["", service.state.name()].contains(&&*service.summary)
}

/// The row already names the workload, and the cause needs the room.
fn reason(service: &Service) -> String {
    match &service.workload {
        Some(id) => service.summary.replacen(&format!(": {id}: "), ": ", 1),
        None => service.summary.clone(),
    }
}

/// It has no seconds, so an idle panel is drawn at most once a minute.
fn age(seconds: i64) -> String {
    match seconds {
        ..60 => "<1m".into(),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

fn style_of(state: State) -> Style {
    match state {
        State::Failed => Style::new().red(),
        State::Working => Style::new().cyan(),
        State::Waiting => Style::new().yellow(),
        State::Paused => Style::new().magenta(),
        State::Ready => Style::new().green(),
    }
}
