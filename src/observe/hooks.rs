//! Hooks that run inside containers.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;
use globset::{Glob, GlobMatcher};

use super::pod::{Pod, PodContainer};
use crate::cluster::{Cluster, Request};
use crate::config::model::{Located, NamedContainerHook, Text};
use crate::error::{Error, Result};
use crate::event::{Event, LogSource, Reporter};

const MAX_LINE_BYTES: usize = 1 << 20;

/// Runs a deploy hook, at once in every running container of `namespaces` that it names.
pub async fn run_named<'a>(
    cluster: &Cluster,
    hook: &NamedContainerHook,
    namespaces: impl IntoIterator<Item = &'a str>,
    reporter: &Reporter,
) -> Result<()> {
    let pod_name = matcher(Some(&hook.pod_name))?;
    let container_name = matcher(hook.container_name.as_ref())?;
    let mut containers = Vec::new();
    for namespace in namespaces {
        let listed = cluster
            .list_once::<Pod>(&Request::core(namespace, "pods"))
            .await;
        let (pods, _) = listed.map_err(|error| Error::from(error).at(&hook.pod_name.at))?;
        for pod in pods.into_iter().map(Arc::new) {
            if pod.is_over() || !pod_name.is_match(&pod.metadata.name) {
                continue;
            }
            let running = pod
                .statuses()
                .filter(|it| it.is_running() && container_name.is_match(&it.name));
            containers.extend(running.map(|it| PodContainer {
                pod: pod.clone(),
                name: it.name.clone(),
            }));
        }
    }
    if containers.is_empty() {
        reporter.notice(format!(
            "{}: hook skipped: no running container matches it",
            hook.pod_name.at
        ));
    }
    run(cluster, &containers, &hook.command, reporter).await
}

pub(super) async fn run(
    cluster: &Cluster,
    containers: &[PodContainer],
    command: &Located<Vec<String>>,
    reporter: &Reporter,
) -> Result<()> {
    run_as("the hook", cluster, containers, command, reporter).await
}

/// `what` names the command if it fails.
pub(super) async fn run_as(
    what: &str,
    cluster: &Cluster,
    containers: &[PodContainer],
    command: &Located<Vec<String>>,
    reporter: &Reporter,
) -> Result<()> {
    let runs = containers.iter().map(async |container| {
        let mut output = Output {
            container,
            reporter,
            unfinished: BTreeMap::new(),
        };
        let run = async {
            let exec = container.exec(cluster, command, false).await?;
            exec.finish(&[], |channel, data| output.take(channel, data))
                .await
        };
        let outcome = run.await;
        outcome.map_err(|failure| {
            Error::new(format!("{what} failed in {container}: {failure}")).at(&command.at)
        })
    });
    try_join_all(runs).await.map(drop)
}

fn matcher(pattern: Option<&Text>) -> Result<GlobMatcher> {
    let any = Text::from("*");
    let pattern = pattern
        .filter(|pattern| !pattern.is_empty())
        .unwrap_or(&any);
    let glob = Glob::new(pattern).map_err(|error| Error::new(error.to_string()).at(&pattern.at))?;
    Ok(glob.compile_matcher())
}

/// Reports a command's output in whole lines.
struct Output<'a> {
    container: &'a PodContainer,
    reporter: &'a Reporter,
    unfinished: BTreeMap<u8, Vec<u8>>,
}

impl Output<'_> {
    fn take(&mut self, channel: u8, data: &[u8]) {
        let mut line = self.unfinished.remove(&channel).unwrap_or_default();
        for part in data.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(part);
            if line.ends_with(b"\n") || line.len() > MAX_LINE_BYTES {
                self.show(&std::mem::take(&mut line));
            }
        }
        self.unfinished.insert(channel, line);
    }

    fn show(&self, line: &[u8]) {
        self.reporter.send(Event::Log {
            source: LogSource::Container {
                namespace: self.container.pod.metadata.namespace.clone(),
                pod: self.container.pod.metadata.name.clone(),
                container: self.container.name.clone(),
                label: self.container.name.clone(),
                workload: None,
            },
            line: String::from_utf8_lossy(line)
                .trim_end_matches(['\r', '\n'])
                .to_owned(),
        });
    }
}

impl Drop for Output<'_> {
    fn drop(&mut self) {
        self.unfinished
            .values()
            .filter(|line| !line.is_empty())
            .for_each(|line| self.show(line));
    }
}
