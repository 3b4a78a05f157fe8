//! Follows a group of rollouts, and decides when each is done or will not finish.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep, timeout};

use super::Options;
use super::confirm::confirm;
use super::explain::{LastLines, explain, last_lines};
use super::pod_problem::{Cause, PodProblem};
use super::rollout::{Kind, Verdict};
use super::settle::{self, Settling};
use super::view::{Finding, Pods, View};
use crate::cluster::{Changed, Cluster};
use crate::error::{Code, Error};
use crate::event::Summary;
use crate::manifest::{Object, ObjectId};

/// How often the cluster is asked about a problem that may pass by itself.
pub(super) const GRACE: Duration = Duration::from_secs(10);
/// How long a Deployment may go on showing the missed deadline of its version before.
const OLD_CONDITION: Duration = Duration::from_secs(3);
/// Of the exits found at one time, only this many have their logs read.
const MOST_LOGS: usize = 10;

pub struct RolloutCheck {
    pub object: Arc<Object>,
    pub kind: Kind,
    /// A failed rollout is only watched for a recovery.
    pub has_failed: bool,
    pub must_settle: bool,
    options: Arc<Options>,
    version: Weak<()>,
    began: Instant,
    /// It has been seen before it was ready.
    has_waited: bool,
    /// When to believe a failure that it has shown from the start.
    believe_at: Option<Instant>,
    settling: Option<Settling>,
    last_progress: Option<String>,
    pending_problem: Option<PendingProblem>,
    /// Why its controller has given up. It is kept while the pods are listed, as a Job may expire.
    given_up: Option<String>,
    /// The latest exit of a container. It is kept because the pod may be gone when the rollout fails.
    last_exit: Option<SeenExit>,
    /// The failure to report, once its log has been read.
    failure: Option<(Error, Option<PodProblem>)>,
}

/// A problem that may yet pass.
struct PendingProblem {
    cause: Cause,
    since: Instant,
    ask_at: Instant,
}

struct SeenExit {
    problem: PodProblem,
    lines: Option<LastLines>,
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
        let mut news = Vec::new();
        for (check, finding) in checks.iter_mut().zip(findings) {
            check
                .advance(finding, &cluster, &view.changed, &mut news)
                .await;
        }
        let _ = updates.send(news);
        let _ = updates.send(explain_failures(&cluster, &mut checks).await);

        let next_look = checks
            .iter()
            .filter_map(RolloutCheck::time_to_next_look)
            .min();
        // With thousands of objects, changes are taken in batches.
        sleep(effort * 4).await;
        let _ = timeout(next_look.unwrap_or(Duration::MAX), view.changed()).await;
    }
}

async fn explain_failures(cluster: &Cluster, checks: &mut [RolloutCheck]) -> Vec<Update> {
    let mut unread = Vec::from_iter(checks.iter_mut().filter(|check| check.has_unread_log()));
    unread.sort_by_key(|check| check.failure.is_none());
    let exits = unread.into_iter().filter_map(|it| it.last_exit.as_mut());
    let reads = exits.take(MOST_LOGS).map(|exit| async {
        exit.lines = last_lines(cluster, &exit.problem).await;
    });
    join_all(reads).await;
    checks
        .iter_mut()
        .filter_map(RolloutCheck::explain)
        .collect()
}

impl RolloutCheck {
    pub fn new(object: Arc<Object>, kind: Kind, options: Arc<Options>, version: Weak<()>) -> Self {
        Self {
            must_settle: settle::is_needed(kind, &object),
            object,
            kind,
            has_failed: false,
            options,
            version,
            began: Instant::now(),
            has_waited: false,
            believe_at: None,
            settling: None,
            last_progress: None,
            pending_problem: None,
            given_up: None,
            last_exit: None,
            failure: None,
        }
    }

    /// How soon its verdict can change even if nothing in the cluster does.
    fn time_to_next_look(&self) -> Option<Duration> {
        let deadline = self.options.deadline.saturating_sub(self.began.elapsed());
        let ask_at = self.pending_problem.as_ref().map(|it| it.ask_at);
        let soonest = ask_at.into_iter().chain(self.believe_at).min();
        let grace = soonest.map(|at| at.duration_since(Instant::now()));
        (!self.has_failed).then(|| grace.map_or(deadline, |grace| grace.min(deadline)))
    }

    async fn advance(
        &mut self,
        finding: Finding,
        cluster: &Cluster,
        changed: &Changed,
        news: &mut Vec<Update>,
    ) {
        let is_late = !self.has_failed && self.began.elapsed() >= self.options.deadline;
        self.believe_at = None;
        let may_be_old = self.kind == Kind::Deployment
            && !self.has_waited
            && self.began.elapsed() < OLD_CONDITION;
        let (verdict, pods) = match finding {
            Finding::Seen(verdict, pods) => (verdict, pods),
            Finding::Hidden(refusal) if !self.has_failed => {
                let warning = self.object.error("its rollout cannot be checked");
                news.push(self.update(Change::Warning(warning.note(refusal.message))));
                return self.succeed(Summary::NotChecked, news);
            }
            _ if !is_late => return,
            _ => (
                Verdict::Waiting("the cluster did not answer".into()),
                Pods::default(),
            ),
        };
        let pending = self.pending_problem.take();
        let settling = self.settling.take();
        self.remember(pods.problem.as_ref());
        let state = match self.given_up.take().map_or(verdict, Verdict::Failed) {
            Verdict::Done(detail) => {
                if is_late || self.has_settled(&pods, settling, cluster, changed) {
                    self.succeed(Summary::Ready(detail), news);
                }
                return;
            }
            _ if self.has_failed => return,
            Verdict::Failed(_) if may_be_old && !is_late => {
                self.believe_at = Some(self.began + OLD_CONDITION);
                return;
            }
            Verdict::Failed(why) if pods.are_unknown && !is_late => {
                self.given_up = Some(why);
                return;
            }
            Verdict::Failed(why) => return self.fail(Some(&why), pods.problem),
            Verdict::Unseen => "waiting for its controller".to_owned(),
            Verdict::Waiting(detail) => {
                self.has_waited = true;
                detail
            }
        };
        if is_late {
            let seconds = self.options.deadline.as_secs();
            let summary = format!("not ready after {seconds} s ({state})");
            let mut problem = pods.problem;
            // The scheduler does not say which claim it waits for, or why.
            if let Some(vague) = problem.as_ref().filter(|it| it.cause == Cause::Storage) {
                let namespace = &self.object.id.namespace;
                problem =
                    (confirm(cluster, namespace, vague, Duration::MAX, false).await).or(problem);
            }
            return self.fail(Some(&summary), problem);
        }
        let mut detail = state;
        if let Some(problem) = &pods.problem {
            if let Some(confirmed) = self.confirm(cluster, problem, pending).await {
                return self.fail(None, Some(confirmed));
            }
            detail = format!("{detail}: {}", problem.message);
        }
        if self.last_progress.replace(detail.clone()).as_ref() != Some(&detail) {
            news.push(self.update(Change::Progress(detail)));
        }
    }

    fn has_settled(
        &mut self,
        pods: &Pods,
        settling: Option<Settling>,
        cluster: &Cluster,
        changed: &Changed,
    ) -> bool {
        let Some(pod) = &pods.newest else {
            return !pods.are_unknown;
        };
        let unproven = settle::unproven(pod, self.has_waited || settling.is_some());
        if unproven.is_empty() {
            return true;
        }
        let settling = (settling.filter(|it| it.is_for(pod)))
            .unwrap_or_else(|| Settling::start(cluster, pod, unproven, changed));
        self.settling.insert(settling).is_over()
    }

    /// The problem to fail with, unless it may still pass.
    async fn confirm(
        &mut self,
        cluster: &Cluster,
        problem: &PodProblem,
        pending: Option<PendingProblem>,
    ) -> Option<PodProblem> {
        let cause = &problem.cause;
        if self.options.tolerate_failures || !cause.is_likely() {
            return (cause.is_certain() && !self.options.tolerate_failures)
                .then(|| problem.clone());
        }
        let now = Instant::now();
        let pending = pending.filter(|it| it.cause == *cause);
        let pending = self
            .pending_problem
            .insert(pending.unwrap_or(PendingProblem {
                cause: cause.clone(),
                since: now,
                ask_at: now + GRACE,
            }));
        if now < pending.ask_at {
            return None;
        }
        pending.ask_at = now + GRACE;
        let (namespace, lasted) = (&self.object.id.namespace, now - pending.since);
        confirm(cluster, namespace, problem, lasted, self.options.is_local).await
    }

    /// Keeps the log that has been read if it is of the same run.
    fn remember(&mut self, problem: Option<&PodProblem>) {
        let Some(problem) = problem.filter(|it| it.cause.run().is_some()) else {
            return;
        };
        let id = |problem: &PodProblem| problem.cause.run().map(|run| run.id.clone());
        match &mut self.last_exit {
            Some(seen) if seen.problem.cause.is_exit() && !problem.cause.is_exit() => {}
            Some(seen) if id(&seen.problem) == id(problem) => seen.problem = problem.clone(),
            other => {
                *other = Some(SeenExit {
                    problem: problem.clone(),
                    lines: None,
                });
            }
        }
    }

    fn has_unread_log(&self) -> bool {
        match self.last_exit.as_ref().map(|it| &it.lines) {
            Some(None) => self.failure.is_some() || !self.has_failed,
            Some(Some(Err(_))) => self.failure.is_some(),
            _ => false,
        }
    }

    fn fail(&mut self, summary: Option<&str>, problem: Option<PodProblem>) {
        let exit = self.last_exit.as_ref().map(|it| it.problem.clone());
        let problem = problem.filter(|it| it.cause.run().is_none()).or(exit);
        let cause = problem.as_ref().map(|problem| problem.message.as_str());
        let summary = summary.filter(|it| !cause.is_some_and(|cause| cause.ends_with(it.trim())));
        let message = Vec::from_iter(summary.into_iter().chain(cause)).join(": ");
        let error = self.object.error(message).with_code(Code::Rollout);
        self.failure = Some((error, problem));
        self.has_failed = true;
    }

    fn explain(&mut self) -> Option<Update> {
        let (error, problem) = self.failure.take()?;
        let lines = self.last_exit.take().and_then(|it| it.lines);
        Some(self.update(Change::Failed(match problem {
            Some(problem) => explain(error, &problem, lines),
            None => error,
        })))
    }

    fn succeed(&mut self, summary: Summary, news: &mut Vec<Update>) {
        news.push(self.update(Change::Done(summary)));
        (self.version, self.last_exit) = (Weak::new(), None);
    }

    fn update(&self, change: Change) -> Update {
        Update {
            id: self.object.id.clone(),
            change,
            version: self.version.clone(),
        }
    }
}
