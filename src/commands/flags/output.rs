//! How progress is shown.

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::event::{Event, Reporter};
use crate::report;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// How to show progress
    #[arg(long, global = true, value_name = "FORMAT", default_value = "auto")]
    events: Format,
    /// Log what devloop does to stderr; `debug` shows every request
    #[arg(short, long, global = true, value_name = "LEVEL", num_args = 0..=1, default_value = "warn", default_missing_value = "debug")]
    verbosity: Verbosity,
    /// Start each line with the time
    #[arg(long, global = true)]
    timestamps: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Live progress on a terminal, plain lines anywhere else
    Auto,
    /// Plain lines
    Plain,
    /// One JSON object a line
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Verbosity {
    #[value(alias = "fatal", alias = "panic")]
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    Debug,
    Trace,
}

impl OutputFlags {
    pub fn reporter(&self) -> Reporter {
        let warnings = !matches!(self.verbosity, Verbosity::Error);
        let format = match self.events {
            Format::Auto => report::Format::Auto,
            Format::Plain => report::Format::Plain,
            Format::Json => report::Format::Json,
        };
        let reporter = report::start(format, self.timestamps, warnings);
        let level = match self.verbosity {
            Verbosity::Error | Verbosity::Warn => return reporter,
            Verbosity::Info => LevelFilter::INFO,
            Verbosity::Debug => LevelFilter::DEBUG,
            Verbosity::Trace => LevelFilter::TRACE,
        };
        let log = reporter.clone();
        let lines = tracing_subscriber::fmt::layer()
            .with_ansi(false)
            .with_target(false)
            .with_timer(tracing_subscriber::fmt::time::uptime())
            .with_writer(move || TraceWriter(log.clone()));
        // Libraries log headers and bodies, where secrets are.
        let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        tracing_subscriber::registry().with(lines).with(own).init();
        reporter
    }
}

/// Turns `tracing`'s lines into events, so that they stay in order with the rest.
struct TraceWriter(Reporter);

impl std::io::Write for TraceWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let line = String::from_utf8_lossy(bytes).trim_end().to_owned();
        self.0.send(Event::Trace(line));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
