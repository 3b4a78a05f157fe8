//! Chooses each event's stream and form.

use std::io::{self, IsTerminal, Write};

use super::live::Live;
use super::mute::{Muted, Stage};
use super::panel::Screen;
use super::{Format, json, line};
use crate::event::{Envelope, Event, Phase, Status, Task};

pub struct Printer {
    format: Format,
    timestamps: bool,
    warnings: bool,
    muted: Muted,
    rings: bool,
    progress_stream: Stream,
    /// Present while progress goes to a terminal.
    live: Option<Live>,
    /// While `dev` has a panel, that takes the place of the live lines.
    panel: Option<Screen>,
    status: Status,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    Out,
    Err,
}

impl Stream {
    fn is_terminal(self) -> bool {
        let is_terminal = match self {
            Self::Out => io::stdout().is_terminal(),
            Self::Err => io::stderr().is_terminal(),
        };
        is_terminal && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    fn has_colour(self) -> bool {
        let allowed = match self {
            Self::Out => console::colors_enabled(),
            Self::Err => console::colors_enabled_stderr(),
        };
        allowed && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
    }

    /// A closed pipe or terminal must not stop a deploy or a cleanup half way, so errors are dropped.
    fn write_line(self, mut text: String) {
        text.push('\n');
        let _ = match self {
            Self::Out => io::stdout().write_all(text.as_bytes()),
            Self::Err => io::stderr().write_all(text.as_bytes()),
        };
    }
}

pub fn stdout_has_colour() -> bool {
    Stream::Out.has_colour()
}

fn ends_a_deploy(event: &Event) -> bool {
    matches!(
        event,
        Event::Task {
            task: Task::Deploy,
            phase: Phase::Succeeded(_),
            ..
        }
    )
}

impl Printer {
    pub fn new(status: Status, format: Format, timestamps: bool, warnings: bool) -> Self {
        let live = (format == Format::Auto && Stream::Out.is_terminal()).then(Live::on_stdout);
        Self {
            format,
            timestamps,
            warnings,
            muted: Muted::default(),
            rings: false,
            progress_stream: Stream::Out,
            live,
            panel: None,
            status,
        }
    }

    pub fn mute(&mut self, stages: impl IntoIterator<Item = Stage>) {
        if self.format != Format::Json {
            self.muted.stages.extend(stages);
        }
    }

    pub fn ring_after_deploys(&mut self) {
        self.rings = true;
    }

    pub fn reserve_stdout(&mut self) {
        self.clear_progress();
        self.progress_stream = Stream::Err;
        self.live =
            (self.format == Format::Auto && Stream::Err.is_terminal()).then(Live::on_stderr);
    }

    pub fn clear_progress(&mut self) {
        if let Some(live) = &mut self.live {
            live.clear();
        }
        if let Some(mut panel) = self.panel.take() {
            panel.take_down();
        }
    }

    /// False if progress does not go to a terminal.
    pub fn pin(&mut self, panel: Screen) -> bool {
        self.clear_progress();
        self.panel = self.live.is_some().then_some(panel);
        self.panel.is_some()
    }

    /// Writes the lines that are waiting for the panel. False if there is none.
    pub fn draw_panel(&mut self) -> bool {
        match &mut self.panel {
            Some(panel) if panel.is_closed() => self.clear_progress(),
            Some(panel) => panel.draw(&self.status, Stream::Out.has_colour()),
            None => {}
        }
        self.panel.is_some()
    }

    pub fn print(&mut self, envelope: &Envelope) {
        for line in self.muted.lines_before(&envelope.event) {
            self.show(&line);
        }
        if !self.muted.hides(envelope) {
            self.show(envelope);
        }
        if self.rings && ends_a_deploy(&envelope.event) {
            // On stderr, so that it never gets into JSON or other data.
            let _ = io::stderr().write_all(b"\x07");
        }
        self.status.update(envelope);
        if let Some(panel) = &mut self.panel
            && !matches!(envelope.event, Event::Log { .. } | Event::Trace(_))
        {
            panel.status_changed();
        }
    }

    fn show(&mut self, envelope: &Envelope) {
        let event = &envelope.event;
        let stream = match event {
            Event::Warning(_) if !self.warnings => return,
            Event::Trace(_) => Stream::Err,
            _ if self.format == Format::Json => {
                if let Some(object) = json::of(envelope, &self.status) {
                    self.progress_stream.write_line(object.to_string());
                }
                return;
            }
            Event::Warning(_) | Event::Error(_) => Stream::Err,
            _ => self.progress_stream,
        };
        let has_line = match (&mut self.panel, &mut self.live) {
            (Some(panel), _) => panel.has_line_for(event, &self.status),
            (None, Some(live)) => !live.absorb(event),
            (None, None) => true,
        };
        if !has_line {
            return;
        }
        let formatter = line::Formatter {
            colour: stream.has_colour(),
            shows_source: true,
            status: &self.status,
        };
        let Some(mut text) = formatter.text(event) else {
            return;
        };
        if self.timestamps {
            let time = envelope.time.to_zoned(jiff::tz::TimeZone::system());
            text = format!("{} {text}", time.strftime("%H:%M:%S%.3f"));
        }
        match (&mut self.panel, &self.live) {
            (Some(panel), _) if stream == Stream::Out || stream.is_terminal() => {
                panel.add_line(&text)
            }
            (_, Some(live)) => live.above(|| stream.write_line(text)),
            _ => stream.write_line(text),
        }
    }
}
