//! Asks the cluster about a trouble before the wait is given up for it.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use super::trouble::{Cause, Trouble};
use crate::cluster::Cluster;
use crate::error::Error;
use crate::observe::api::{self, Lines, Url};
use crate::observe::mirror;
use crate::observe::model::Happening;
use crate::observe::pod::Pod;

const LAST_LINES: usize = 10;
const MAX_LINE_BYTES: usize = 2048;

/// Whether the cure is under way: a node is being added, or what was missing has arrived.
pub async fn is_passing(cluster: &Cluster, namespace: &str, trouble: &Trouble) -> bool {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(configmap|secret|serviceaccount) "([^"]+)" not found"#)
            .expect("a fixed pattern")
    });
    if let Some(found) = MISSING.captures(&trouble.message) {
        let url = Url::core(namespace, &format!("{}s", &found[1])).join(&found[2]);
        return api::get::<IgnoredAny>(&cluster.client(), &url)
            .await
            .is_ok();
    }
    let (Cause::Unschedulable, Some(pod)) = (&trouble.cause, &trouble.pod) else {
        return false;
    };
    // The two reasons are those of the cluster autoscaler and of Karpenter.
    trouble
        .message
        .contains("unbound immediate PersistentVolumeClaims")
        || (events(cluster, pod).await.iter())
            .any(|it| matches!(&*it.reason, "TriggeredScaleUp" | "Nominated"))
}

/// Adds the evidence, and what to do about it.
pub async fn explain(cluster: &Cluster, mut error: Error, trouble: &Trouble) -> Error {
    let Some(pod) = &trouble.pod else {
        return error
            .hint("check the namespace's quotas and policies, and the pod's ServiceAccount");
    };
    let name = &pod.metadata.name;
    match &trouble.cause {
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
                .rfind(|it| it.message.starts_with("Failed to pull"));
            if let Some(pull) = pull.filter(|_| trouble.message.contains("Back-off")) {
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

async fn events(cluster: &Cluster, pod: &Pod) -> Vec<Happening> {
    let url = Url::core(&pod.metadata.namespace, "events").with(
        "fieldSelector",
        format_args!("involvedObject.uid={}", pod.metadata.uid),
    );
    mirror::list(cluster, &url).await.unwrap_or_default().0
}

async fn last_lines(cluster: &Cluster, pod: &Pod, container: &str, previous: bool) -> Vec<String> {
    let url = (pod.url("log").with("container", container))
        .with("previous", previous)
        .with("tailLines", LAST_LINES);
    let read = api::in_time(async {
        let mut lines = Lines::open(&cluster.client(), &url, MAX_LINE_BYTES).await?;
        let mut last = Vec::new();
        while let Some(line) = lines.next().await? {
            last.push(String::from_utf8_lossy(&line).trim_end().to_owned());
        }
        Ok(last)
    });
    read.await
        .unwrap_or_else(|fault| vec![format!("(cannot be read: {fault})")])
}
