//! `devloop wait`.

use std::time::Duration;

use tokio::time::timeout;

use super::find::Which;
use crate::api::{Answer, Client};
use crate::commands::contexts::last_failure;
use crate::error::{Code, Error, Result};
use crate::event::{Event, LogSource, Reporter, Task};
use crate::report::view::{Overview, State};

/// How long it may take to ask what was still going on.
const LAST_LOOK: Duration = Duration::from_secs(3);
const MOST_NOTES: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The services, as `devloop status` names them [default: all]
    #[arg(value_name = "SERVICE")]
    services: Vec<String>,
    /// Fail after this time, such as 90s or 5m [default: none]
    #[arg(long, value_name = "TIME", value_parser = super::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    which: Which,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let dev = args.which.require().await?;
    let (query, limit) = ([("services", args.services.join(","))], args.timeout);
    let answer = timeout(
        limit.unwrap_or(Duration::MAX),
        dev.get::<Answer>("wait", &query),
    );
    let Ok(answer) = answer.await else {
        return Err(too_late(&dev, limit.unwrap_or_default()).await);
    };
    let answer = answer?;
    for line in answer.output {
        reporter.send(Event::Log {
            source: LogSource::Task(Task::Build(line.service)),
            line: line.text,
        });
    }
    for object in answer.drifted {
        let warning = Error::new(format!("someone else has changed or deleted {object}"));
        reporter.warn(warning.hint("`devloop rebuild` puts it back"));
    }
    let failures = answer.problems.iter().map(|it| Err(it.to_error()));
    last_failure(failures.collect(), reporter)
}

async fn too_late(dev: &Client, limit: Duration) -> Error {
    let error = Error::of(Code::Timeout, format!("not ready after {limit:?}"));
    let Ok(Ok(mut overview)) = timeout(LAST_LOOK, dev.get::<Overview>("status", &[])).await else {
        return error.note("`devloop dev` does not answer");
    };
    overview.services.retain(|it| it.state != State::Ready);
    overview.services.sort_by_key(|it| it.state);
    let unready = overview.services.iter().take(MOST_NOTES);
    let notes = unready.map(|it| format!("{}: {}", it.name, it.summary));
    notes.fold(error, Error::note)
}
