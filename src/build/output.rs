//! Runs a task's programs, and reports their output when it matters.

use std::collections::VecDeque;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::event::{Progress, RunningTask};
use crate::program::Program;

/// The end of a failed build's output is what explains it.
const KEPT_LINES: usize = 2000;

/// Runs a program and reports each line that it prints.
pub async fn run_logged(task: &RunningTask, program: Program) -> Result<()> {
    program.relay(task.logger()).await
}

/// Runs a program and reports its output only if it fails, or at `-v info`. Returns the last lines.
pub async fn run_quietly(task: &RunningTask, program: Program) -> Result<Vec<String>> {
    let (outcome, printed) = run_and_keep(task, program).await;
    outcome.map(|()| printed)
}

/// Runs a build of a Dockerfile quietly. If BuildKit says what failed, that is the error.
pub async fn run_dockerfile_build(task: &RunningTask, program: Program) -> Result<()> {
    let (outcome, printed) = run_and_keep(task, program).await;
    outcome.map_err(|error| failed_step(&printed).map_or(error, Error::new))
}

/// BuildKit reports a failure as `#7 ERROR: cause`, under the number that it gave the step.
fn failed_step(printed: &[String]) -> Option<String> {
    let (number, cause) = printed.iter().find_map(|line| {
        let (number, rest) = line.split_once(' ').filter(|_| line.starts_with('#'))?;
        let cause = rest.strip_prefix("ERROR: ")?;
        (!cause.ends_with("context canceled")).then_some((number, cause))
    })?;
    let mut lines = printed.iter();
    let title = lines.find_map(|line| line.strip_prefix(number)?.strip_prefix(" ["))?;
    let (_, step) = title.split_once("] ")?;
    // These two forms repeat the command, or start with BuildKit's own ids.
    let is_wordy =
        cause.contains("exit code: ") || cause.starts_with("failed to calculate checksum");
    let start = match cause.rfind("exit code: ").or_else(|| cause.find('"')) {
        Some(start) if is_wordy => start,
        _ => 0,
    };
    Some(format!("{step}: {}", &cause[start..]))
}

async fn run_and_keep(task: &RunningTask, program: Program) -> (Result<()>, Vec<String>) {
    let is_verbose = tracing::enabled!(tracing::Level::INFO);
    let log = task.logger();
    let mut kept = VecDeque::<String>::new();
    let mut last_step = String::new();
    let on_line = |line: String| {
        if is_verbose {
            log(line.clone());
        } else {
            task.keep_line(&line);
        }
        if let Some(step) = step_of(&line).filter(|step| !is_verbose && *step != last_step) {
            step.clone_into(&mut last_step);
            task.progress(Progress::Reported(step.into()));
        }
        kept.drain(..kept.len().saturating_sub(KEPT_LINES));
        kept.push_back(line);
    };
    let outcome = program.stream(on_line).await;
    if outcome.is_err() && !is_verbose {
        for line in kept.iter().filter(|line| !line.is_empty()) {
            task.print_kept_line(line.clone());
        }
    }
    (outcome, kept.into())
}

/// Cancels work that outlasts its limit. A limit of zero is none.
pub async fn within<T>(
    limit: Option<Duration>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(limit) = limit.filter(|limit| !limit.is_zero()) else {
        return work.await;
    };
    let too_long = |_| Error::new(format!("it ran for more than {}s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(too_long)?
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
