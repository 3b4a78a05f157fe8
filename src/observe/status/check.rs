//! Follows a group of rollouts, and decides when each is done or will not finish.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep, timeout};

use super::pod_problem::{Cause, PodProblem};
use super::rollout::{Kind, Verdict};
use super::view::{Finding, View};
use super::{Options, explain};
use crate::cluster::Cluster;
use crate::error::{Code, Error};
use crate::event::Summary;
use crate::manifest::{Object, ObjectId};

/// How long a problem that often passes by itself may last.
const GRACE: Duration = Duration::from_secs(10);
/// Of the failures found at one time, only this many are looked into.
const MOST_EXPLAINED: usize = 5;

pub struct RolloutCheck {
    pub object: Arc<Object>,
    pub kind: Kind,
    /// A failed rollout is only watched for a recovery.
    pub has_failed: bool,
    options: Arc<Options>,
    version: Weak<()>,
    began: Instant,
    last_progress: Option<String>,
    /// A problem that may yet pass, and since when it has lasted.
    pending_problem: Option<(Cause, Instant)>,
}

pub struct Update {
    pub id: ObjectId,
    pub change: Change,
    version: Weak<()>,
}

pub enum Change {
    Progress(String),
    Warning(Error),
    Done(Summary),
    Failed(Error),
}

impl Update {
    /// False once the object has been forgotten, or a newer version of it is watched.
    pub fn is_current(&self) -> bool {
        self.version.strong_count() > 0
    }
}

/// The results of checking every rollout once.
#[derive(Default)]
struct Round {
    updates: Vec<Update>,
    failures: Vec<(Update, Option<PodProblem>)>,
}

/// Never returns: the watcher ends it when every check is done or forgotten.
pub async fn run(
    cluster: Cluster,
    mut checks: Vec<RolloutCheck>,
    updates: UnboundedSender<Vec<Update>>,
) {
    let mut view = View::open(&cluster, &checks).await;
    loop {
        checks.retain(|check| check.version.strong_count() > 0);
        let began = Instant::now();
        let findings = view.look(&checks);
        let effort = began.elapsed();
        let mut round = Round::default();
        for (check, finding) in checks.iter_mut().zip(findings) {
            check.advance(finding, &cluster, &mut round).await;
        }
        let _ = updates.send(round.updates);
        let _ = updates.send(explain_all(&cluster, round.failures).await);

        let next_look = checks
            .iter()
            .filter_map(RolloutCheck::time_to_next_look)
            .min();
        // With thousands of objects, changes are taken in batches.
        sleep(effort * 4).await;
        let _ = timeout(next_look.unwrap_or(Duration::MAX), view.changed()).await;
    }
}

async fn explain_all(
    cluster: &Cluster,
    failures: Vec<(Update, Option<PodProblem>)>,
) -> Vec<Update> {
    let explained =
        failures
            .into_iter()
            .enumerate()
            .map(|(index, (mut update, problem))| async move {
                if let (Change::Failed(error), Some(problem)) = (&mut update.change, problem)
                    && index < MOST_EXPLAINED
                {
                    *error = explain::explain(cluster, error.clone(), &problem).await;
                }
                update
            });
    join_all(explained).await
}

impl RolloutCheck {
    pub fn new(object: Arc<Object>, kind: Kind, options: Arc<Options>, version: Weak<()>) -> Self {
        Self {
            object,
            kind,
            has_failed: false,
            options,
            version,
            began: Instant::now(),
            last_progress: None,
            pending_problem: None,
        }
    }

    /// How soon its verdict can change even if nothing in the cluster does.
    fn time_to_next_look(&self) -> Option<Duration> {
        let deadline = self.options.deadline.saturating_sub(self.began.elapsed());
        let grace =
            (self.pending_problem.as_ref()).map(|(_, since)| GRACE.saturating_sub(since.elapsed()));
        (!self.has_failed).then(|| grace.map_or(deadline, |grace| grace.min(deadline)))
    }

    async fn advance(&mut self, finding: Finding, cluster: &Cluster, round: &mut Round) {
        let is_late = self.began.elapsed() >= self.options.deadline;
        let (state, problem) = match finding {
            Finding::Seen(Verdict::Done(detail), _) => {
                return self.succeed(Summary::Ready(detail), round);
            }
            _ if self.has_failed => return,
            Finding::Unknown if !is_late => return,
            Finding::Unknown => ("the cluster did not answer".to_owned(), None),
            Finding::Hidden(refusal) => {
                let warning = self
                    .object
                    .error("its rollout cannot be checked")
                    .note(refusal.message);
                round.updates.push(self.update(Change::Warning(warning)));
                return self.succeed(Summary::NotChecked, round);
            }
            Finding::Seen(Verdict::Failed(cause), problem) => {
                return self.fail(Some(&cause), problem, round);
            }
            Finding::Seen(Verdict::Unseen, _) => ("waiting for its controller".to_owned(), None),
            Finding::Seen(Verdict::Waiting(detail), problem) => (detail, problem),
        };
        if is_late {
            let summary = format!(
                "not ready after {} s ({state})",
                self.options.deadline.as_secs()
            );
            return self.fail(Some(&summary), problem, round);
        }
        if !self.options.tolerate_failures && self.is_hopeless(cluster, problem.as_ref()).await {
            return self.fail(None, problem, round);
        }
        let detail = match problem {
            Some(problem) => format!("{state}: {}", problem.message),
            None => state,
        };
        if self.last_progress.replace(detail.clone()).as_ref() != Some(&detail) {
            round.updates.push(self.update(Change::Progress(detail)));
        }
    }

    async fn is_hopeless(&mut self, cluster: &Cluster, problem: Option<&PodProblem>) -> bool {
        let pending = self.pending_problem.take();
        let Some(problem) = problem.filter(|problem| problem.cause.is_likely()) else {
            return problem.is_some_and(|problem| problem.cause.is_certain());
        };
        let since = match pending.filter(|(cause, _)| *cause == problem.cause) {
            Some((_, since)) if since.elapsed() < GRACE => since,
            Some(_) if !explain::is_passing(cluster, &self.object.id.namespace, problem).await => {
                return true;
            }
            _ => Instant::now(),
        };
        self.pending_problem = Some((problem.cause.clone(), since));
        false
    }

    fn fail(&mut self, summary: Option<&str>, problem: Option<PodProblem>, round: &mut Round) {
        let cause = problem.as_ref().map(|problem| problem.message.as_str());
        let message: Vec<_> = summary.into_iter().chain(cause).collect();
        let error = self
            .object
            .error(message.join(": "))
            .with_code(Code::Rollout);
        round
            .failures
            .push((self.update(Change::Failed(error)), problem));
        self.has_failed = true;
    }

    fn succeed(&mut self, summary: Summary, round: &mut Round) {
        round.updates.push(self.update(Change::Done(summary)));
        self.version = Weak::new();
    }

    fn update(&self, change: Change) -> Update {
        Update {
            id: self.object.id.clone(),
            change,
            version: self.version.clone(),
        }
    }
}
