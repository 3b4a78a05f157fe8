//! Reports each workload's pods whenever they change.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::live::{self, LiveContainers, PodState};
use super::pod::{ContainerStatus, Pod};
use super::pods::Pods;
use crate::event::{self, Detail, Reporter};
use crate::manifest::ObjectId;

/// During a large rollout, changes are taken in batches.
const BETWEEN_REPORTS: Duration = Duration::from_millis(100);
/// Any other reason for a container to wait is a fault.
const STARTING: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];

type ByWorkload = HashMap<Arc<ObjectId>, Arc<[event::Pod]>>;

pub async fn follow(pods: Pods, live: LiveContainers, reporter: Reporter) {
    let (mut changes, mut reported) = (pods.changes(), ByWorkload::new());
    loop {
        report(&pods, Some(&live), &mut reported, &reporter);
        tokio::time::sleep(BETWEEN_REPORTS).await;
        if changes.changed().await.is_err() {
            return;
        }
    }
}

/// Reports what differs from `reported`, and brings that up to date.
pub fn report(
    pods: &Pods,
    live: Option<&LiveContainers>,
    reported: &mut ByWorkload,
    reporter: &Reporter,
) {
    let mut current = HashMap::<_, Vec<_>>::new();
    current.extend(reported.keys().map(|id| (id.clone(), Vec::new())));
    for pod in pods.ours() {
        if let Some(workload) = pods.workload_of(&pod) {
            let facts = facts(&pod, &live::state_of(&pod, live));
            current.entry(workload).or_default().push(facts);
        }
    }
    for (workload, pods) in current {
        if reported.get(&workload).is_none_or(|known| **known != *pods) {
            let pods = Arc::<[_]>::from(pods);
            reported.insert(workload.clone(), pods.clone());
            reporter.detail(Detail::Pods { workload, pods });
        }
    }
    reported.retain(|_, pods| !pods.is_empty());
}

fn facts(pod: &Pod, live: &PodState) -> event::Pod {
    let fault = (pod.statuses().find_map(fault)).or(live.has_failed.then_some("ProgramFailed"));
    let status = match &*pod.status.phase {
        _ if pod.metadata.is_terminating() => event::Pod::TERMINATING,
        "Succeeded" => event::Pod::COMPLETED,
        "Failed" => event::Pod::FAILED,
        phase => fault.unwrap_or(phase),
    };
    event::Pod {
        name: pod.metadata.name.clone(),
        ready: pod.is_ready() && !(live.has_failed || live.is_starting),
        status: status.into(),
        restarts: pod.statuses().map(|it| it.restart_count).sum(),
        failing: fault.is_some() && !pod.is_over(),
        patched: live.is_patched,
        created_at: (pod.metadata.creation_timestamp.as_ref()).and_then(|time| time.parse().ok()),
    }
}

fn fault(container: &ContainerStatus) -> Option<&str> {
    let waiting = container.state.waiting.as_ref().map(|it| &*it.reason);
    let exit = container.state.terminated.as_ref();
    let crash = exit
        .filter(|exit| exit.exit_code != 0)
        .map(|it| &*it.reason);
    waiting
        .filter(|reason| !STARTING.contains(reason))
        .or(crash)
}
