//! What the user sees of one artifact's build: a live line, and its output when that matters.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::locked;
use crate::error::{Error, Result};
use crate::program::Program;
use crate::report::{Event, Reporter};

/// The end of a failed build's output is what explains it.
const HELD_LINES: usize = 2000;

/// Reports itself as cancelled if it is dropped in the middle of its work.
pub struct Task {
    name: String,
    source: String,
    reporter: Reporter,
    started: Instant,
    is_live: Mutex<bool>,
}

impl Task {
    pub fn new(verb: &str, subject: &str, reporter: &Reporter) -> Self {
        Self {
            name: format!("{verb} {subject}"),
            source: subject.to_owned(),
            reporter: reporter.clone(),
            started: Instant::now(),
            is_live: Mutex::new(false),
        }
    }

    pub fn progress(&self, detail: impl Into<String>) {
        *locked(&self.is_live) = true;
        self.reporter.send(Event::Progress {
            task: self.name.clone(),
            detail: detail.into(),
        });
    }

    pub fn finish(&self, ok: bool, detail: impl Into<String>) {
        *locked(&self.is_live) = false;
        self.reporter.send(Event::Finished {
            task: self.name.clone(),
            ok,
            detail: detail.into(),
        });
    }

    /// Ends with `success` and the time taken, or as failed.
    pub fn conclude<T>(&self, success: &str, outcome: Result<T>) -> Result<T> {
        match &outcome {
            Ok(_) => self.finish(true, format!("{success} in {:.1}s", self.seconds())),
            Err(_) => self.finish(false, "failed"),
        }
        outcome
    }

    /// Cancels work that outlasts its limit. A limit of zero is none.
    pub async fn within<T>(
        limit: Option<Duration>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match limit.filter(|limit| !limit.is_zero()) {
            Some(limit) => tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
                Err(Error::new(format!(
                    "it ran for more than {}s",
                    limit.as_secs()
                )))
            }),
            None => work.await,
        }
    }

    pub fn notice(&self, text: &str) {
        self.reporter.notice(text);
    }

    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// Runs a program and shows each line that it prints.
    pub async fn show(&self, program: Program) -> Result<()> {
        program.stream(|line| self.log(line)).await
    }

    /// Runs a program and shows its output only if it fails, or at `-v info`. Gives the last lines.
    pub async fn hold(&self, program: Program) -> Result<Vec<String>> {
        let (mut held, is_verbose) = (
            VecDeque::<String>::new(),
            tracing::enabled!(tracing::Level::INFO),
        );
        let mut last_step = String::new();
        let on_line = |line: String| {
            if is_verbose {
                self.log(line.clone());
            } else if let Some(step) = step_of(&line).filter(|step| *step != last_step) {
                step.clone_into(&mut last_step);
                self.progress(step);
            }
            held.drain(..held.len().saturating_sub(HELD_LINES));
            held.push_back(line);
        };
        let outcome = program.stream(on_line).await;
        if outcome.is_err() && !is_verbose {
            held.drain(..)
                .filter(|line| !line.is_empty())
                .for_each(|line| self.log(line));
        }
        outcome.map(|()| held.into())
    }

    fn log(&self, line: String) {
        self.reporter.send(Event::Log {
            source: self.source.clone(),
            line,
        });
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if *locked(&self.is_live) {
            self.finish(false, "cancelled");
        }
    }
}

/// BuildKit announces a step as `#7 [build 2/3] RUN make`, the classic builder as `Step 2/3 : RUN make`.
fn step_of(line: &str) -> Option<&str> {
    let (first, step) = line.split_once(' ')?;
    let is_counted = || {
        step.strip_prefix('[')
            .and_then(|step| step.split_once(']'))
            .is_some_and(|(count, _)| count.contains('/'))
    };
    (first == "Step" || (first.starts_with('#') && is_counted())).then_some(step)
}
