//! Follows one container's log through restarts and broken connections.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::cursor::Cursor;
use super::{Shared, style};
use crate::cluster::{ApiError, Backoff};
use crate::error::Error;
use crate::event::LogSource;
use crate::manifest::ObjectId;
use crate::observe::exit::{EndedBy, describe};
use crate::observe::pod::{ContainerStatus, Exit, Pod};

pub(super) const MAX_LINE_BYTES: usize = 1 << 20;
/// A log that ends usually means that its container has; the status takes this long to say so.
pub(super) const STATUS_LAG: Duration = Duration::from_secs(2);
/// A container that keeps crashing gets no more than one warning in this time.
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);
pub(super) const ERRORS_BEFORE_WARNING: u32 = 6;

pub struct Tail {
    shared: Arc<Shared>,
    pod: watch::Receiver<Arc<Pod>>,
    container: String,
    workload: Option<Arc<ObjectId>>,
    cursor: Cursor,
    /// The latest exit that needs no warning any more.
    reported: Option<Exit>,
    warned: Option<Instant>,
}

impl Tail {
    pub fn new(shared: &Arc<Shared>, pod: watch::Receiver<Arc<Pod>>, container: &str) -> Self {
        let workload = shared.pods.workload_of(&pod.borrow());
        Self {
            shared: shared.clone(),
            workload,
            pod,
            container: container.to_owned(),
            cursor: Cursor::default(),
            reported: None,
            warned: None,
        }
    }

    /// Ends when the pod is gone and its last lines have been shown.
    pub async fn run(mut self) {
        let (mut backoff, mut errors, mut restarts) = (Backoff::default(), 0, 0);
        self.reported = self.status().last_exit().cloned();
        loop {
            let status = self.status();
            if restarts < status.restart_count {
                restarts = status.restart_count;
                self.read_run_before().await;
            }
            let read = if status.is_running() {
                self.report_exit(&status).await;
                self.read(false).await
            } else if status.last_exit().is_some() {
                let read = self.read(false).await;
                if read.is_ok() {
                    self.report_exit(&status).await;
                }
                read
            } else {
                Ok(())
            };
            match read {
                Ok(()) => {
                    (backoff, errors) = (Backoff::default(), 0);
                    let lag = if status.is_running() {
                        STATUS_LAG
                    } else {
                        Duration::MAX
                    };
                    let _ = tokio::time::timeout(lag, self.next_status(&status)).await;
                }
                Err(error) => {
                    errors += 1;
                    if error.code == 403 || errors == ERRORS_BEFORE_WARNING {
                        self.shared.warn_once(&error);
                    }
                    backoff.pause().await;
                }
            }
            if self.pod.has_changed().is_err() {
                return;
            }
        }
    }

    fn status(&self) -> ContainerStatus {
        self.pod
            .borrow()
            .status_of(&self.container)
            .cloned()
            .unwrap_or_default()
    }

    async fn next_status(&mut self, known: &ContainerStatus) {
        while self.status() == *known && self.pod.changed().await.is_ok() {}
    }

    async fn report_exit(&mut self, status: &ContainerStatus) {
        let pod = self.pod.borrow().clone();
        let Some(exit) = status.last_exit() else {
            return;
        };
        // A sidecar is stopped once the other containers have ended.
        let is_stopped_sidecar = pod.sidecars().any(|it| it.name == self.container)
            && (pod.status.container_statuses.iter()).all(|it| it.state.terminated.is_some());
        if self.reported.replace(exit.clone()).as_ref() == Some(exit)
            || pod.metadata.is_terminating()
            || is_stopped_sidecar
            || (self.warned).is_some_and(|when| when.elapsed() < BETWEEN_WARNINGS)
        {
            return;
        }
        // A program that its probe has stopped may well exit with 0.
        let events = pod.events(&self.shared.pods.cluster).await;
        let (by, how) = describe(&pod, &self.container, exit, &Vec::from_iter(&events));
        if exit.exit_code != 0 || by != EndedBy::Itself {
            self.warned = Some(Instant::now());
            let (container, pod) = (&self.container, &pod.metadata.name);
            let message = format!("container {container} in pod {pod} {how}");
            self.shared.reporter.warn(Error::new(message));
        }
    }

    /// The node may have removed that run already, so a refusal is not reported.
    async fn read_run_before(&mut self) {
        let mut backoff = Backoff::default();
        for _ in 0..ERRORS_BEFORE_WARNING {
            match self.read(true).await {
                Err(error) if matches!(error.code, 0 | 429 | 502..) => backoff.pause().await,
                _ => return,
            }
        }
    }

    pub async fn read(&mut self, previous: bool) -> Result<(), ApiError> {
        let pod = self.pod.borrow().clone();
        let request = (pod.subresource("log").query("container", &self.container))
            .query("previous", previous)
            .query("follow", !previous && self.shared.options.follows)
            .query("timestamps", true);
        let request = match (self.cursor.resume(), self.shared.options.history) {
            (Some(stamp), _) => request.query("sinceTime", stamp),
            // A duration, since the node's clock may differ from this one.
            (None, Some(history)) => {
                let span = self.shared.began.elapsed().saturating_add(history);
                request.query("sinceSeconds", span.as_secs().max(1))
            }
            (None, None) => request,
        };
        let mut lines = self
            .shared
            .pods
            .cluster
            .lines(&request, MAX_LINE_BYTES)
            .await?;
        while let Some(line) = lines.next().await? {
            self.show(&pod, &String::from_utf8_lossy(&line));
        }
        Ok(())
    }

    fn show(&mut self, pod: &Pod, line: &str) {
        let (stamp, text) = line.split_once(' ').unwrap_or((line, ""));
        let Ok(stamp) = stamp.parse() else {
            // The kubelet's own error messages have no timestamp.
            return tracing::debug!("log of {}: {line:?}", self.container);
        };
        if self.cursor.is_new(stamp) {
            let (label, line) = self.shared.with_style(pod, |logs| {
                let label = style::prefix(logs, &pod.metadata.name, &self.container);
                (label, style::shorten(logs, text.trim_end_matches('\r')))
            });
            let source = LogSource::Container {
                namespace: pod.metadata.namespace.clone(),
                pod: pod.metadata.name.clone(),
                container: self.container.clone(),
                label,
                workload: self.workload.clone(),
            };
            (self.shared.options.show)(stamp, source, line);
        }
    }
}
