//! Adds the evidence for a failed rollout, and what to do about it.

use tokio::time::timeout;

use super::pod_problem::{Cause, PodProblem, Run};
use crate::cluster::{ApiError, Cluster};
use crate::error::Error;
use crate::observe::exit::EndedBy;
use crate::observe::model::EVIDENCE_TIMEOUT;
use crate::observe::pod::Pod;

const LAST_LINES: usize = 10;
const MAX_LINE_BYTES: usize = 2048;

/// The end of a log, or why it cannot be read.
pub type LastLines = Result<Vec<String>, ApiError>;

pub fn explain(mut error: Error, problem: &PodProblem, lines: Option<LastLines>) -> Error {
    let Some(pod) = &problem.pod else {
        return error
            .hint("check the namespace's quotas and policies, and the pod's ServiceAccount");
    };
    let name = &pod.metadata.name;
    if let (Some(run), Some(lines)) = (problem.cause.run(), lines) {
        let lines = lines.unwrap_or_else(|error| vec![format!("(cannot be read: {error})")]);
        if !lines.is_empty() {
            error = error.note(format!("last lines of {} in pod {name}:", run.container));
        }
        for line in lines {
            error = error.note(format!("  {line}"));
        }
    }
    let hint = match &problem.cause {
        Cause::CrashLoop(run) | Cause::Exit(run) => match run.ended_by {
            EndedBy::Probe => "check the probe's port and path, or give the program more time".into(),
            EndedBy::Hook => "check the command in lifecycle.postStart".into(),
            EndedBy::Memory => "raise resources.limits.memory, or use less".into(),
            EndedBy::Itself | EndedBy::Node => return error,
        },
        Cause::Image => "check the image's name, and that the cluster may pull it (--default-repo, imagePullSecrets)".into(),
        Cause::Settings => "add what is missing to the manifests, or correct the pod's settings".into(),
        Cause::Storage => "choose a class from `kubectl get storageclasses`; a claim has to be deleted before its class can change".into(),
        Cause::Unschedulable => "check the pod's resource requests, node selector and tolerations".into(),
        Cause::Blocked => format!("delete pod {name}, and it comes back in the new version"),
        Cause::Overdue(_) | Cause::Refused | Cause::Slow => return error,
    };
    error.hint(hint)
}

/// None if the problem is not one that a log explains.
pub async fn last_lines(cluster: &Cluster, problem: &PodProblem) -> Option<LastLines> {
    let (pod, run) = (problem.pod.as_ref()?, problem.cause.run()?);
    let read = timeout(EVIDENCE_TIMEOUT, async {
        // The node may have restarted the container, or removed its run before, since it sent the status.
        let expected = read_log(cluster, pod, run, run.is_previous).await;
        if expected.as_ref().is_ok_and(|lines| !lines.is_empty()) {
            return expected;
        }
        let other = read_log(cluster, pod, run, !run.is_previous).await;
        other.or(expected)
    });
    Some(read.await.unwrap_or_else(|_| Err(ApiError::timed_out())))
}

async fn read_log(cluster: &Cluster, pod: &Pod, run: &Run, previous: bool) -> LastLines {
    let request = (pod.subresource("log").query("container", &run.container))
        .query("previous", previous)
        .query("timestamps", true)
        .query("tailLines", LAST_LINES);
    let mut lines = cluster.lines(&request, MAX_LINE_BYTES).await?;
    let mut last = Vec::new();
    while let Some(line) = lines.next().await? {
        let line = String::from_utf8_lossy(&line);
        let (stamp, text) = line.split_once(' ').unwrap_or((&line, ""));
        // The kubelet's own error messages have no timestamp.
        if stamp.parse::<jiff::Timestamp>().is_ok() {
            last.push(text.trim_end().to_owned());
        }
    }
    Ok(last)
}
