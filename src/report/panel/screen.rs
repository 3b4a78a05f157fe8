//! Writes a batch of log lines and the panel under them in one go.

use std::io::{self, Write};
use std::time::Duration;

use jiff::Timestamp;

use super::layout::{self, Layout};
use super::{Shared, Wake};
use crate::event::{Event, LogSource, Phase, Selection, Status};
use crate::platform::SingleKeys;
use crate::report::view::{self, Overview, Save, State};

const MOST_WAITING_BYTES: usize = 64 << 10;
const ERASE_BELOW: &str = "\x1b[J";
/// A terminal that knows these shows what comes between them at once.
const FRAME: [&str; 2] = ["\x1b[?2026h", "\x1b[?2026l"];
/// A line that is wider than was thought must not take a second row.
const NO_WRAP: [&str; 2] = ["\x1b[?7l", "\x1b[?7h"];

pub struct Screen {
    shared: Shared,
    /// The overview and the last save. None if an event may have changed them.
    view: Option<(Overview, Option<Save>)>,
    /// The filter's service, and what belongs to it.
    filter: Option<(String, Option<Selection>)>,
    /// Lines that are still to be written.
    above: String,
    drawn: Vec<String>,
}

impl Screen {
    pub(super) fn new(shared: Shared) -> Self {
        Self {
            shared,
            view: None,
            filter: None,
            above: String::new(),
            drawn: Vec::new(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.shared.choices().is_closed
    }

    pub fn status_changed(&mut self) {
        self.view = None;
        self.filter = None;
    }

    /// Progress is in the rows, and the filter hides other services' logs.
    pub fn has_line_for(&mut self, event: &Event, status: &Status) -> bool {
        match event {
            Event::Task { phase, .. } => !matches!(phase, Phase::Progress(_)),
            Event::Log { source, .. } => self.shows(source, status),
            _ => true,
        }
    }

    fn shows(&mut self, source: &LogSource, status: &Status) -> bool {
        let Some(name) = &self.shared.choices().filter else {
            return true;
        };
        self.filter.take_if(|(cached, _)| cached != name);
        let select = || (name.clone(), status.select(std::slice::from_ref(name)).ok());
        let (_, selection) = self.filter.get_or_insert_with(select);
        selection.as_ref().is_none_or(|it| it.has_log(source))
    }

    pub fn add_line(&mut self, text: &str) {
        self.above.push_str(text);
        self.above.push('\n');
        if self.above.len() > MOST_WAITING_BYTES {
            self.write(self.drawn.clone());
        }
    }

    pub fn draw(&mut self, status: &Status, colour: bool) {
        if std::mem::take(&mut self.shared.choices().is_disturbed) {
            self.drawn.clear();
        }
        let panel = self.lay_out(status, colour);
        self.write(panel);
    }

    /// Writes the last lines, with no panel under them.
    pub fn take_down(&mut self) {
        self.write(Vec::new());
    }

    fn lay_out(&mut self, status: &Status, colour: bool) -> Vec<String> {
        let look = || (view::of(status), view::last_save(status));
        let (overview, last_save) = &*self.view.get_or_insert_with(look);
        let services = layout::ordered(&overview.services);
        let choices = {
            let mut choices = self.shared.choices();
            choices.order = services.iter().map(|it| it.name.clone()).collect();
            let is_gone = |name: &mut String| !services.iter().any(|it| it.name == *name);
            choices.chosen.take_if(is_gone);
            choices.filter.take_if(is_gone);
            choices.clone()
        };
        // Work is timed in seconds, and ages in minutes.
        let is_working = services.iter().any(|it| it.state == State::Working);
        let fresh_for = Duration::from_secs(if is_working { 1 } else { 60 });
        self.shared.wake(Wake::After(fresh_for));
        let (height, width) = console::Term::stdout().size();
        let layout = Layout {
            width: width.into(),
            height: height.into(),
            colour,
            now: Timestamp::now(),
            choices: &choices,
            last_save: last_save.as_ref(),
        };
        layout.lines(&services)
    }

    /// Errors are dropped, as a closed terminal must not stop a cleanup.
    fn write(&mut self, panel: Vec<String>) {
        let above = std::mem::take(&mut self.above);
        let mut stdout = io::stdout().lock();
        if !SingleKeys::has_terminal() {
            self.drawn.clear();
            let _ = stdout.write_all(above.as_bytes());
            return;
        }
        if above.is_empty() && panel == self.drawn {
            return;
        }
        let mut frame = format!("{}\r{ERASE_BELOW}{above}", FRAME[0]);
        if !panel.is_empty() {
            let (text, rows) = (panel.join("\n"), panel.len());
            frame += &format!("{}\n{text}\r\x1b[{rows}A{}", NO_WRAP[0], NO_WRAP[1]);
        }
        frame += FRAME[1];
        let _ = stdout.write_all(frame.as_bytes());
        // The terminal may have been given away meanwhile.
        if !SingleKeys::has_terminal() {
            let _ = stdout.write_all(ERASE_BELOW.as_bytes());
        }
        let _ = stdout.flush();
        self.drawn = panel;
    }
}
