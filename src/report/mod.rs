//! The only writer of output. Stages send events; this decides how they look.

mod event;
mod json;
mod line;
mod live;
mod printer;
mod warnings;

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use event::{Event, Outcome};
pub use line::printable;
use printer::Printer;
pub use warnings::Warnings;

use crate::error::{Error, Kind, Result};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Live progress on a terminal, plain lines anywhere else
    Auto,
    /// Plain lines
    Plain,
    /// One JSON object a line
    Json,
}

#[derive(Clone)]
pub struct Reporter(Arc<Mutex<Sink>>);

enum Sink {
    Print(Box<Printer>),
    Record(Vec<Event>),
}

impl Default for Reporter {
    fn default() -> Self {
        Self::new(Format::Plain, false, true)
    }
}

impl Reporter {
    pub fn new(format: Format, timestamps: bool, warnings: bool) -> Self {
        Self(Arc::new(Mutex::new(Sink::Print(Box::new(Printer::new(
            format, timestamps, warnings,
        ))))))
    }

    /// Prints nothing. Tests can read its events.
    pub fn recording() -> Self {
        Self(Arc::new(Mutex::new(Sink::Record(Vec::new()))))
    }

    #[cfg(test)]
    pub fn recorded(&self) -> Vec<Event> {
        match &*self.sink() {
            Sink::Record(events) => events.clone(),
            Sink::Print(_) => Vec::new(),
        }
    }

    pub fn send(&self, event: Event) {
        match &mut *self.sink() {
            Sink::Print(printer) => printer.print(&event),
            Sink::Record(events) => events.push(event),
        }
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.send(Event::Notice(text.into()));
    }

    pub fn warn(&self, warning: Error) {
        self.send(Event::Warning(warning));
    }

    /// Sends events to stderr from now on, for a command whose stdout is data.
    pub fn reserve_stdout(&self) {
        self.with_printer(Printer::reserve_stdout);
    }

    /// Writes a command's result to stdout, exactly as given.
    pub fn data(&self, text: &str) -> Result<()> {
        self.clear_progress();
        let mut stdout = io::stdout().lock();
        match stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush())
        {
            Ok(()) => Ok(()),
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                Err(Error::of(Kind::Exit(0), "the pipe is closed"))
            }
            Err(error) => Err(Error::new(format!("cannot write the output: {error}"))),
        }
    }

    /// Whether what [`Self::data`] writes may be coloured.
    pub fn data_has_colour(&self) -> bool {
        printer::stdout_has_colour()
    }

    /// Takes down the live lines of work that ended without saying so.
    pub fn clear_progress(&self) {
        self.with_printer(Printer::clear_progress);
    }

    /// Where `tracing` writes, so that its lines stay clear of the live ones.
    pub fn log_writer(&self) -> impl Write + use<> {
        LogWriter(self.clone())
    }

    fn with_printer(&self, act: impl FnOnce(&mut Printer)) {
        if let Sink::Print(printer) = &mut *self.sink() {
            act(printer);
        }
    }

    fn sink(&self) -> MutexGuard<'_, Sink> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct LogWriter(Reporter);

impl Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .with_printer(|printer| printer.log(String::from_utf8_lossy(bytes).trim_end()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
