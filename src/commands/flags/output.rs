//! How progress is shown.

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::error::Error;
use crate::event::{Event, Reporter};
use crate::report::{self, Stage};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// How to show progress
    #[arg(long, global = true, value_name = "FORMAT", default_value = "auto")]
    events: Format,
    /// Log what devloop does to stderr; `debug` shows every request
    #[arg(short, long, global = true, value_name = "LEVEL", num_args = 0..=1, default_value = "warn", default_missing_value = "debug")]
    #[arg(ignore_case = true)]
    verbosity: Verbosity,
    /// Start each line with the time
    #[arg(long, global = true)]
    timestamps: bool,
    /// Hide the output of these stages unless it fails: build, test, deploy, status-check or all
    #[arg(long, global = true, value_name = "STAGE", value_delimiter = ',')]
    mute_logs: Vec<String>,
    /// Ring the terminal's bell after each deploy
    #[arg(long, global = true)]
    toot: bool,
    /// Use colours even where the output is no terminal
    #[arg(long, global = true)]
    force_colors: bool,
    /// 0 switches colours off
    #[arg(long, global = true, value_name = "CODE", hide = true)]
    color: Option<String>,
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
        self.choose_colours(&reporter);
        report::mute(self.muted_stages(&reporter));
        if self.toot {
            report::ring_after_deploys();
        }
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

    fn choose_colours(&self, reporter: &Reporter) {
        let chosen = match self.color.as_deref() {
            Some("0") => Some(false),
            Some(_) => {
                let warning = Error::new("`--color` has no effect unless it is 0");
                reporter.warn(warning.note("each kind of line has a colour of its own"));
                None
            }
            None => None,
        };
        if let Some(is_on) = chosen.or(self.force_colors.then_some(true)) {
            console::set_colors_enabled(is_on);
            console::set_colors_enabled_stderr(is_on);
        }
    }

    fn muted_stages(&self, reporter: &Reporter) -> Vec<Stage> {
        let mut stages = Vec::new();
        for name in &self.mute_logs {
            match &**name {
                "build" => stages.push(Stage::Build),
                "test" => stages.push(Stage::Test),
                "deploy" => stages.push(Stage::Deploy),
                "status-check" => stages.push(Stage::Rollout),
                "all" => stages.extend(Stage::ALL),
                "none" => stages.clear(),
                // A render prints nothing of its own.
                "render" | "" => {}
                _ => reporter.warn(
                    Error::new(format!("--mute-logs: there is no stage `{name}`"))
                        .suggest(
                            name,
                            ["build", "test", "deploy", "status-check", "all", "none"],
                        )
                        .hint("the stages are build, test, deploy, status-check, all and none"),
                ),
            }
        }
        stages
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
