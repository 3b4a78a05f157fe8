//! Asks the cluster about a problem before the wait is given up for it.

use std::time::Duration;

use serde::de::IgnoredAny;
use tokio::time::timeout;

use super::pod_problem::{Cause, PodProblem};
use crate::cluster::{ApiError, Cluster, Request};
use crate::error::Error;
use crate::observe::messages::{Meaning, meaning};
use crate::observe::model::CoreEvent;
use crate::observe::pod::Pod;

/// Other rollouts wait while evidence is fetched, and a node may never answer.
const EVIDENCE_TIMEOUT: Duration = Duration::from_secs(5);
const LAST_LINES: usize = 10;
const MAX_LINE_BYTES: usize = 2048;

/// Whether the problem is about to pass: a node is being added, or what was missing has arrived.
pub async fn is_passing(cluster: &Cluster, namespace: &str, problem: &PodProblem) -> bool {
    let said = meaning(&problem.message);
    if let Meaning::ObjectMissing { kind, name } = said {
        let request = Request::core(namespace, &format!("{kind}s")).join(name);
        return cluster.read_once::<IgnoredAny>(&request).await.is_ok();
    }
    let (Cause::Unschedulable, Some(pod)) = (&problem.cause, &problem.pod) else {
        return false;
    };
    // The two reasons are those of the cluster autoscaler and of Karpenter.
    said == Meaning::ClaimsUnbound
        || (events(cluster, pod).await.iter())
            .any(|it| matches!(&*it.reason, "TriggeredScaleUp" | "Nominated"))
}

/// Adds the evidence, and what to do about it.
pub async fn explain(cluster: &Cluster, mut error: Error, problem: &PodProblem) -> Error {
    let Some(pod) = &problem.pod else {
        return error
            .hint("check the namespace's quotas and policies, and the pod's ServiceAccount");
    };
    let name = &pod.metadata.name;
    match &problem.cause {
        Cause::CrashLoop {
            container,
            previous,
        }
        | Cause::Exit {
            container,
            previous,
        } => {
            let lines = last_lines(cluster, pod, container, *previous).await;
            if !lines.is_empty() {
                error = error.note(format!("last lines of {container} in pod {name}:"));
            }
            lines
                .into_iter()
                .fold(error, |error, line| error.note(format!("  {line}")))
        }
        Cause::Image => {
            // While it backs off, only an event still holds the registry's answer.
            let events = events(cluster, pod).await;
            let pull = events
                .into_iter()
                .rfind(|it| meaning(&it.message) == Meaning::PullFailed);
            if let Some(pull) = pull.filter(|_| meaning(&problem.message) == Meaning::BackingOff) {
                error = error.note(pull.message);
            }
            error.hint("check the image's name, and that the cluster may pull it (--default-repo, imagePullSecrets)")
        }
        Cause::Settings => {
            error.hint("add what is missing to the manifests, or correct the pod's settings")
        }
        Cause::Unschedulable => {
            error.hint("check the pod's resource requests, node selector and tolerations")
        }
        Cause::Blocked => error.hint(format!(
            "delete pod {name}, and it comes back in the new version"
        )),
        Cause::Refused | Cause::Slow => error,
    }
}

async fn events(cluster: &Cluster, pod: &Pod) -> Vec<CoreEvent> {
    let request = Request::core(&pod.metadata.namespace, "events").query(
        "fieldSelector",
        format_args!("involvedObject.uid={}", pod.metadata.uid),
    );
    let listed = timeout(EVIDENCE_TIMEOUT, cluster.list_once(&request)).await;
    listed.ok().and_then(Result::ok).unwrap_or_default().0
}

async fn last_lines(cluster: &Cluster, pod: &Pod, container: &str, previous: bool) -> Vec<String> {
    let request = (pod.subresource("log").query("container", container))
        .query("previous", previous)
        .query("tailLines", LAST_LINES);
    let read = timeout(EVIDENCE_TIMEOUT, async {
        let mut lines = cluster.lines(&request, MAX_LINE_BYTES).await?;
        let mut last = Vec::new();
        while let Some(line) = lines.next().await? {
            last.push(String::from_utf8_lossy(&line).trim_end().to_owned());
        }
        Ok(last)
    });
    read.await
        .unwrap_or_else(|_| Err(ApiError::timed_out()))
        .unwrap_or_else(|error| vec![format!("(cannot be read: {error})")])
}
