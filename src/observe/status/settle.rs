//! Waits a moment for containers that have no probe, which Kubernetes calls ready as soon as they start.
//!
//! A busy node takes seconds to report an exit. A log that is being followed ends with its container,
//! so that is watched too, and for longer on a node that is slow to answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::rollout::Kind;
use crate::cluster::{Changed, Cluster, Request};
use crate::manifest::Object;
use crate::observe::pod::{Container, Pod};
use crate::observe::spawn;

const SETTLING_TIME: Duration = Duration::from_secs(2);
/// A container whose last run was no longer than this must outlast that run, and `AFTER_A_CRASH` more.
const SHORT_RUN: Duration = Duration::from_secs(15);
const AFTER_A_CRASH: Duration = Duration::from_secs(10);
/// A node gets this many times as long to notice an exit as it took to answer a request.
const EXIT_LATENCY: u32 = 5;
/// A container that has run for this long by the status's own times needs no watching.
const PROVEN: Duration = Duration::from_secs(5);
/// How long the status gets to confirm an exit. A log can end for other reasons too.
const STATUS_LAG: Duration = Duration::from_secs(20);

/// The wait for the present runs of one pod's containers.
pub struct Settling {
    /// The pod's uid and its count of restarts.
    runs: (String, u32),
    is_over: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

/// Whether the workload can count as ready while one of its containers is about to exit.
pub fn is_needed(kind: Kind, object: &Object) -> bool {
    let spec = &object.body["spec"];
    let pod = match kind {
        Kind::Job | Kind::Custom { .. } => return false,
        Kind::Pod => spec,
        _ => &spec["template"]["spec"],
    };
    let listed = |field| pod[field].as_array().into_iter().flatten();
    let sidecars = listed("initContainers").filter(|it| it["restartPolicy"] == "Always");
    let lacks_probe = |it: &Value| it["readinessProbe"].is_null() && it["startupProbe"].is_null();
    spec["minReadySeconds"].as_u64() < Some(PROVEN.as_secs())
        && listed("containers").chain(sidecars).any(lacks_probe)
}

/// The containers of a ready pod that have yet to show that they keep running. `is_new` says that the
/// pod became ready while devloop watched, which holds even if the node's clock is wrong.
pub fn unproven(pod: &Pod, is_new: bool) -> Vec<String> {
    let ready_at = (pod.condition("Ready")).and_then(|it| time(&it.last_transition_time));
    let known_until = match is_new {
        // They had to keep running until the probes of the others passed.
        true => ready_at.filter(|_| pod.containers().any(Container::has_probe)),
        false => Some(Timestamp::now()),
    };
    let is_proven = |container: &Container| {
        let running = pod.status_of(&container.name)?.state.running.as_ref()?;
        let age = known_until?.duration_since(time(&running.started_at)?);
        Some(Duration::try_from(age).ok()? >= PROVEN + extra_time(pod, &container.name))
    };
    (pod.spec.containers.iter().chain(pod.sidecars()))
        .filter(|it| !it.has_probe() && is_proven(it) != Some(true))
        .map(|it| it.name.clone())
        .collect()
}

impl Settling {
    /// `changed` is signalled when it is over.
    pub fn start(cluster: &Cluster, pod: &Arc<Pod>, names: Vec<String>, changed: &Changed) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let (cluster, watched, changed, flag) = (
            cluster.clone(),
            pod.clone(),
            changed.clone(),
            is_over.clone(),
        );
        let task = spawn(async move {
            join_all(names.iter().map(|name| outlast(&cluster, &watched, name))).await;
            flag.store(true, Ordering::Release);
            changed.send_replace(());
        });
        Self {
            runs: runs(pod),
            is_over,
            _task: task,
        }
    }

    /// False once a container has restarted, or another pod is the newest.
    pub fn is_for(&self, pod: &Pod) -> bool {
        self.runs == runs(pod)
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Acquire)
    }
}

fn time(text: &Option<String>) -> Option<Timestamp> {
    text.as_ref()?.parse().ok()
}

/// The further time that a container must last because its last run was short.
fn extra_time(pod: &Pod, container: &str) -> Duration {
    let length = || {
        let exit = pod.status_of(container)?.last_exit()?;
        let length = time(&exit.finished_at)?.duration_since(time(&exit.started_at)?);
        Duration::try_from(length).ok()
    };
    let short = length().filter(|it| *it <= SHORT_RUN);
    short.map_or(Duration::ZERO, |length| length + AFTER_A_CRASH)
}

fn runs(pod: &Pod) -> (String, u32) {
    let restarts = pod.statuses().map(|it| it.restart_count).sum();
    (pod.metadata.uid.clone(), restarts)
}

async fn outlast(cluster: &Cluster, pod: &Pod, container: &str) {
    let request = (pod.subresource("log").query("container", container))
        .query("follow", true)
        .query("tailLines", 0);
    let wait = SETTLING_TIME + extra_time(pod, container);
    // A log is checked for its container's end once a second, but at once when it is opened.
    for wait in [wait, Duration::ZERO] {
        match log_ends(cluster, &request, wait).await {
            Some(true) => return sleep(STATUS_LAG).await,
            Some(false) => {}
            None => return sleep(wait).await,
        }
    }
}

/// Whether a log ends within `wait`, and the time that its node needs to notice. None if it cannot be read.
async fn log_ends(cluster: &Cluster, request: &Request, wait: Duration) -> Option<bool> {
    let asked = Instant::now();
    let opened = timeout(STATUS_LAG, cluster.lines(request, 1)).await;
    let mut lines = opened.ok()?.ok()?;
    let wait = wait + (asked.elapsed() * EXIT_LATENCY).min(STATUS_LAG);
    let end = async { while let Ok(Some(_)) = lines.next().await {} };
    Some(timeout(wait, end).await.is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_young_container_with_no_probe_is_waited_for() {
        let ago = |seconds| Timestamp::now() - Duration::from_secs(seconds);
        let ran_for_10_s = format!(
            "terminated: {{startedAt: '{}', finishedAt: '{}'}}",
            ago(20),
            ago(10)
        );
        // Whether another container has a probe, its own age and last state, and whether the pod is new.
        #[rustfmt::skip]
        let cases = [
            (false, 1, "", false, true),
            (false, 60, "", false, false),
            (false, 60, "", true, true),
            (true, 60, "", true, false),
            (true, 1, "", true, true),
            (false, 9, "", false, false),
            (false, 9, &ran_for_10_s, false, true),
        ];
        for (has_other, age, last_state, is_new, expected) in cases {
            let other = if has_other {
                "{name: other, startupProbe: {}}"
            } else {
                ""
            };
            let text = format!(
                "{{spec: {{containers: [{{name: app}}, {other}]}}, status: {{\
                 conditions: [{{type: Ready, lastTransitionTime: '{}'}}], containerStatuses: [\
                 {{name: app, state: {{running: {{startedAt: '{}'}}}}, lastState: {{{last_state}}}}}]}}}}",
                ago(0),
                ago(age)
            );
            let names = unproven(&serde_yaml::from_str(&text).unwrap(), is_new);
            assert_eq!(names, Vec::from_iter(expected.then_some("app")), "{text}");
        }
    }
}
