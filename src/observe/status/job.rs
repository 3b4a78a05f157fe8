//! Follows one Job of `verify` or `exec` to its end, with its logs.
//!
//! Unlike a rollout, it passes only if it is seen to complete, and only its own pods are read.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::check::GRACE;
use super::confirm::confirm;
use super::explain::explain;
use super::pod_problem::{Cause, NamespaceIndex, PodProblem};
use super::rollout::{Kind, Verdict};
use crate::cluster::{ApiError, Cluster, Reflector, Request};
use crate::error::{Error, Result};
use crate::event::{Progress, RunningTask};
use crate::observe::logs::JobLogs;
use crate::observe::model::{CoreEvent, EVIDENCE_TIMEOUT, Live};
use crate::observe::pod::Pod;

/// How long the cluster may be out of reach, which is as long as a request is tried.
const LONGEST_OUTAGE: Duration = Duration::from_secs(45);
/// Time limits are checked this often, even if nothing in the cluster changes.
const TICK: Duration = Duration::from_millis(250);

pub struct JobWatch {
    cluster: Cluster,
    namespace: String,
    uid: String,
    is_local: bool,
    job: Reflector<Live>,
    pods: Reflector<Pod>,
    pods_request: Request,
    warnings: Reflector<CoreEvent>,
    changes: watch::Receiver<()>,
    /// A problem that may yet pass, since when it has lasted, and when to ask the cluster about it.
    pending: Option<(Cause, Instant, Instant)>,
    unreachable_since: Option<Instant>,
}

enum End {
    Complete,
    /// The controller has given up, for this reason.
    GivenUp(String),
    TimedOut(Duration),
    /// Its pod is not going to start.
    Stuck(PodProblem),
    Lost(Error),
}

impl JobWatch {
    pub fn start(
        cluster: &Cluster,
        namespace: &str,
        name: &str,
        uid: &str,
        is_local: bool,
    ) -> Self {
        let (changed, changes) = watch::channel(());
        let job = Request::collection("batch", "v1", namespace, "jobs")
            .query("fieldSelector", format_args!("metadata.name={name}"));
        let pods = Request::core(namespace, "pods")
            .query("labelSelector", format_args!("job-name={name}"));
        let warnings = Request::core(namespace, "events").query("fieldSelector", "type=Warning");
        Self {
            cluster: cluster.clone(),
            namespace: namespace.to_owned(),
            uid: uid.to_owned(),
            is_local,
            job: Reflector::start(cluster, job, &changed),
            pods: Reflector::start(cluster, pods.clone(), &changed),
            pods_request: pods,
            warnings: Reflector::start(cluster, warnings, &changed),
            changes,
            pending: None,
            unreachable_since: None,
        }
    }

    /// Reports progress and log lines as those of `task`.
    pub async fn follow(mut self, limit: Option<Duration>, task: &RunningTask) -> Result<()> {
        let (began, mut logs) = (Instant::now(), JobLogs::new(&self.cluster, task));
        let (mut last_progress, mut last_problem) = (None, None);
        let end = loop {
            let pods = self.watched_pods();
            logs.update(&pods);
            if let Some(error) = self
                .pods
                .read()
                .error
                .as_ref()
                .filter(|it| it.is_permanent())
            {
                logs.warn_once(error);
            }
            let problem = self.problem(&pods);
            // A Job that gives up deletes its pods, and with them the evidence.
            if problem.is_some() || !pods.is_empty() {
                last_problem.clone_from(&problem);
            }
            if let Some(end) = self.end(problem.as_ref()).await {
                break end;
            }
            if let Some(limit) = limit.filter(|limit| began.elapsed() >= *limit) {
                break End::TimedOut(limit);
            }
            let progress = self.progress(&pods, problem);
            if let Some(progress) = progress.filter(|it| last_progress.as_ref() != Some(it)) {
                task.progress(last_progress.insert(progress).clone());
            }
            let _ = timeout(TICK, self.changes.changed()).await;
        };
        // The watch of the pods may be behind that of the Job.
        let pods = self.listed_pods().await;
        logs.update(&pods);
        logs.finish().await;
        conclude(end, self.problem(&pods).or(last_problem))
    }

    fn live(&self) -> Option<Arc<Live>> {
        let jobs = self.job.read();
        let own = jobs.items.values().find(|it| it.metadata.uid == self.uid);
        own.cloned()
    }

    fn is_own(&self, pod: &Pod) -> bool {
        (pod.metadata.owner_references.iter()).any(|owner| owner.uid == self.uid)
    }

    fn watched_pods(&self) -> Vec<Arc<Pod>> {
        let pods = self.pods.read();
        Vec::from_iter(pods.items.values().filter(|it| self.is_own(it)).cloned())
    }

    async fn listed_pods(&self) -> Vec<Arc<Pod>> {
        let listing = self.cluster.list_once::<Pod>(&self.pods_request);
        let Ok(Ok((pods, _))) = timeout(EVIDENCE_TIMEOUT, listing).await else {
            return self.watched_pods();
        };
        Vec::from_iter(pods.into_iter().filter(|it| self.is_own(it)).map(Arc::new))
    }

    fn problem(&self, pods: &[Arc<Pod>]) -> Option<PodProblem> {
        let (live, warnings) = (self.live()?, self.warnings.read());
        let mut index = NamespaceIndex::default();
        for pod in pods {
            index.add_pod(pod);
        }
        for event in warnings.items.values() {
            index.add_event(event);
        }
        index.problem(Kind::Job, &live)
    }

    fn progress(&self, pods: &[Arc<Pod>], problem: Option<PodProblem>) -> Option<Progress> {
        match problem {
            _ if self.live()?.spec["suspend"] == true => {
                Some(Progress::Reported("its Job is suspended".into()))
            }
            // The error is about to say so.
            Some(problem) if problem.cause.is_exit() || problem.cause.is_certain() => None,
            Some(problem) => Some(Progress::Reported(problem.message)),
            None => {
                (pods.iter().any(|pod| pod.status.phase == "Running")).then_some(Progress::Running)
            }
        }
    }

    async fn end(&mut self, problem: Option<&PodProblem>) -> Option<End> {
        let (is_listed, error) = {
            let jobs = self.job.read();
            (jobs.listed, jobs.error.clone())
        };
        if let Some(error) = self.lasting(error) {
            return Some(End::Lost(Error::from(error).about("cannot follow its Job")));
        }
        let Some(live) = self.live().filter(|it| !it.metadata.is_terminating()) else {
            let error = Error::new("its Job was deleted while devloop waited for it");
            return is_listed.then_some(End::Lost(error));
        };
        match Kind::Job.judge(&live) {
            Verdict::Failed(why) => Some(End::GivenUp(why)),
            _ if live.holds("Complete").is_some() => Some(End::Complete),
            _ => self.confirmed(problem).await.map(End::Stuck),
        }
    }

    /// The error of the Job's watch, once there is no point in waiting for it to pass.
    fn lasting(&mut self, error: Option<ApiError>) -> Option<ApiError> {
        let since = self.unreachable_since.take().unwrap_or_else(Instant::now);
        let error = error?;
        self.unreachable_since = Some(since);
        (error.is_permanent() || since.elapsed() > LONGEST_OUTAGE).then_some(error)
    }

    /// The problem to fail with, unless it may still pass.
    async fn confirmed(&mut self, problem: Option<&PodProblem>) -> Option<PodProblem> {
        let (pending, now) = (self.pending.take(), Instant::now());
        let problem = problem?;
        if !problem.cause.is_likely() {
            return problem.cause.is_certain().then(|| problem.clone());
        }
        let pending = pending.filter(|(cause, ..)| *cause == problem.cause);
        let first_sight = || (problem.cause.clone(), now, now + GRACE);
        let (_, since, ask_at) = self.pending.insert(pending.unwrap_or_else(first_sight));
        if now < *ask_at {
            return None;
        }
        *ask_at = now + GRACE;
        let lasted = now - *since;
        confirm(
            &self.cluster,
            &self.namespace,
            problem,
            lasted,
            self.is_local,
        )
        .await
    }
}

fn conclude(end: End, problem: Option<PodProblem>) -> Result<()> {
    let (summary, problem) = match end {
        End::Complete => return Ok(()),
        End::Lost(error) => return Err(error),
        End::Stuck(problem) => (None, Some(problem)),
        // The controller would only add that a limit of no retries was reached.
        End::GivenUp(_) if problem.as_ref().is_some_and(|it| it.cause.is_exit()) => (None, problem),
        End::GivenUp(why) => (Some(why), problem),
        End::TimedOut(limit) => {
            let summary = format!("it ran for more than {}s", limit.as_secs());
            (Some(summary), problem)
        }
    };
    let cause = problem.as_ref().map(|it| it.message.clone());
    let error = Error::new(Vec::from_iter(summary.into_iter().chain(cause)).join(": "));
    Err(match problem {
        // The log has been shown already.
        Some(problem) => explain(error, &problem, None),
        None => error,
    })
}
