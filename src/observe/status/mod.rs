//! Waits until deployed objects have rolled out, or says why they will not.
//!
//! Each wait starts from a fresh read, so it cannot mistake the version before for this one.

mod explain;
mod rollout;
mod selectors;
mod trouble;
mod view;

use std::time::Duration;

use rollout::{Kind, Verdict};
pub use selectors::Selectors;
use tokio::time::Instant;
use trouble::{Cause, Trouble};
use view::{Finding, View};

use crate::cluster::Cluster;
use crate::error::{Code, Error, Result};
use crate::event::{Event, Progress, Reporter, RunningTask, Summary, Task};
use crate::manifest::Object;

/// How long a trouble that often passes by itself may last.
const GRACE: Duration = Duration::from_secs(10);
/// More failures than this are only counted.
const MOST_EXPLAINED: usize = 5;

#[derive(Debug, Clone)]
pub struct Options {
    pub deadline: Duration,
    /// Pods may fail until the deadline.
    pub tolerate_failures: bool,
    /// The first failure ends the wait for the others.
    pub fail_fast: bool,
    pub selectors: Selectors,
}

/// Objects need their namespace and their real name. Kinds that do not roll out cost no request.
pub async fn wait<'a>(
    cluster: &Cluster,
    objects: impl IntoIterator<Item = &'a Object>,
    options: &Options,
    reporter: &Reporter,
) -> Result<()> {
    let mut checks: Vec<_> = (objects.into_iter())
        .filter_map(|object| {
            Some(RolloutCheck::new(
                object,
                options.selectors.kind_of(&object.id)?,
                reporter,
            ))
        })
        .collect();
    let mut view = View::open(cluster, &subjects(&checks)).await?;
    let (began, mut failures) = (Instant::now(), Vec::new());
    while !checks.is_empty() {
        let round = Instant::now();
        let is_late = round - began >= options.deadline;
        let findings = view.look(&subjects(&checks));
        let effort = round.elapsed();
        for (mut check, finding) in std::mem::take(&mut checks).into_iter().zip(findings) {
            match check.advance(finding, cluster, options, is_late).await {
                Step::Waiting => checks.push(check),
                Step::Done => {}
                Step::Failed(failure) => failures.push(*failure),
            }
        }
        if checks.is_empty() || (options.fail_fast && !failures.is_empty()) {
            break;
        }
        let graces = checks.iter().filter_map(|check| check.suspicion.as_ref());
        let next = graces.map(|(_, since)| GRACE.saturating_sub(since.elapsed()));
        let next = next.fold(
            options.deadline.saturating_sub(began.elapsed()),
            Duration::min,
        );
        // With thousands of objects, changes are taken in batches.
        tokio::time::sleep(effort * 4).await;
        let _ = tokio::time::timeout(next, view.changed()).await;
    }
    drop((checks, view));
    conclude(cluster, failures, reporter).await
}

fn subjects<'a>(checks: &[RolloutCheck<'a>]) -> Vec<(&'a Object, Kind)> {
    checks
        .iter()
        .map(|check| (check.object, check.kind))
        .collect()
}

/// Reports every failure but the last, which it returns.
async fn conclude(cluster: &Cluster, failures: Vec<Failure>, reporter: &Reporter) -> Result<()> {
    let unexplained = failures.len().saturating_sub(MOST_EXPLAINED);
    let explained = failures.into_iter().take(MOST_EXPLAINED).map(
        async |Failure(error, trouble)| match trouble {
            Some(trouble) => explain::explain(cluster, error, &trouble).await,
            None => error,
        },
    );
    let mut errors = futures::future::join_all(explained).await;
    let last = errors.pop();
    errors
        .into_iter()
        .for_each(|error| reporter.send(Event::Error(error)));
    match last {
        None => Ok(()),
        Some(error) if unexplained == 0 => Err(error),
        Some(error) => Err(error.note(format!("{unexplained} more did not roll out"))),
    }
}

struct Failure(Error, Option<Trouble>);

enum Step {
    Waiting,
    Done,
    Failed(Box<Failure>),
}

struct RolloutCheck<'a> {
    object: &'a Object,
    kind: Kind,
    reporter: Reporter,
    /// None once it has ended.
    task: Option<RunningTask>,
    /// The progress that it last reported.
    shown: Option<String>,
    /// A trouble that may yet pass, and since when it has lasted.
    suspicion: Option<(Cause, Instant)>,
}

impl<'a> RolloutCheck<'a> {
    fn new(object: &'a Object, kind: Kind, reporter: &Reporter) -> Self {
        Self {
            object,
            kind,
            reporter: reporter.clone(),
            task: Some(reporter.start(Task::Rollout(object.id.clone()))),
            shown: None,
            suspicion: None,
        }
    }

    async fn advance(
        &mut self,
        finding: Finding,
        cluster: &Cluster,
        options: &Options,
        is_late: bool,
    ) -> Step {
        let (state, trouble) = match finding {
            Finding::Unknown if !is_late => return Step::Waiting,
            Finding::Unknown => ("the cluster did not answer".to_owned(), None),
            Finding::Hidden(fault) => {
                self.reporter.warn(
                    self.object
                        .error("its rollout cannot be checked")
                        .note(fault.message),
                );
                return self.succeed(Summary::NotChecked);
            }
            Finding::Seen(Verdict::Done(detail), _) => return self.succeed(Summary::Ready(detail)),
            Finding::Seen(Verdict::Failed(cause), trouble) => {
                return self.fail(Some(&cause), trouble);
            }
            Finding::Seen(Verdict::Unseen, _) => ("waiting for its controller".to_owned(), None),
            Finding::Seen(Verdict::Waiting(detail), trouble) => (detail, trouble),
        };
        if is_late {
            let seconds = options.deadline.as_secs();
            return self.fail(
                Some(&format!("not ready after {seconds} s ({state})")),
                trouble,
            );
        }
        if !options.tolerate_failures && self.is_hopeless(cluster, trouble.as_ref()).await {
            return self.fail(None, trouble);
        }
        self.show(match trouble {
            Some(trouble) => format!("{state}: {}", trouble.message),
            None => state,
        });
        Step::Waiting
    }

    async fn is_hopeless(&mut self, cluster: &Cluster, trouble: Option<&Trouble>) -> bool {
        let suspicion = self.suspicion.take();
        let Some(trouble) = trouble.filter(|trouble| trouble.cause.is_likely()) else {
            return trouble.is_some_and(|trouble| trouble.cause.is_certain());
        };
        let since = match suspicion.filter(|(cause, _)| *cause == trouble.cause) {
            Some((_, since)) if since.elapsed() < GRACE => since,
            Some(_) if !explain::is_passing(cluster, &self.object.id.namespace, trouble).await => {
                return true;
            }
            _ => Instant::now(),
        };
        self.suspicion = Some((trouble.cause.clone(), since));
        false
    }

    fn show(&mut self, detail: String) {
        if let Some(task) = self
            .task
            .as_ref()
            .filter(|_| self.shown.as_ref() != Some(&detail))
        {
            self.shown = Some(detail.clone());
            task.progress(Progress::Reported(detail));
        }
    }

    fn fail(&mut self, summary: Option<&str>, trouble: Option<Trouble>) -> Step {
        let cause = trouble.as_ref().map(|trouble| trouble.message.as_str());
        let message: Vec<_> = summary.into_iter().chain(cause).collect();
        let error = self
            .object
            .error(message.join(": "))
            .with_code(Code::Rollout);
        if let Some(task) = self.task.take() {
            task.fail(&error);
        }
        Step::Failed(Box::new(Failure(error, trouble)))
    }

    fn succeed(&mut self, summary: Summary) -> Step {
        if let Some(task) = self.task.take() {
            task.succeed(summary);
        }
        Step::Done
    }
}
