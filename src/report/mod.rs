//! The only writer of output. Stages send events; this decides how they look.

mod event;

use std::io::Write;

pub use event::{Event, Outcome};

use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub struct Reporter {
    recorded: Option<std::sync::Arc<std::sync::Mutex<Vec<Event>>>>,
}

impl Reporter {
    /// Keeps events for [`Self::recorded`] and prints nothing.
    pub fn recording() -> Self {
        Self {
            recorded: Some(Default::default()),
        }
    }

    pub fn recorded(&self) -> Vec<Event> {
        self.recorded
            .iter()
            .flat_map(|events| events.lock().unwrap().clone())
            .collect()
    }

    /// Sends events to stderr from now on, for a command whose stdout is data.
    pub fn reserve_stdout(&self) {}

    /// Writes a command's result to stdout, exactly as given.
    pub fn data(&self, text: &str) -> Result<()> {
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }

    pub fn send(&self, event: Event) {
        match (&self.recorded, event) {
            (Some(events), event) => events.lock().unwrap().push(event),
            (_, Event::Error(error)) => drop(writeln!(std::io::stderr(), "error: {error:#}")),
            (_, Event::Warning(error)) => drop(writeln!(std::io::stderr(), "warning: {error:#}")),
            (_, event) => drop(writeln!(std::io::stderr(), "{event:?}")),
        }
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.send(Event::Notice(text.into()));
    }

    pub fn warn(&self, warning: Error) {
        self.send(Event::Warning(warning));
    }
}
