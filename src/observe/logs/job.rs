//! Shows the whole log of each container of a Job, as the output of a task.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::cursor::Cursor;
use super::tail::{ERRORS_BEFORE_WARNING, MAX_LINE_BYTES, STATUS_LAG};
use crate::cluster::{ApiError, Backoff, Cluster, Request};
use crate::error::Error;
use crate::event::{Reporter, RunningTask};
use crate::observe::pod::Pod;
use crate::observe::spawn;

/// How long the node may send nothing of a finished container's log.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
/// A busy runtime goes on writing a log after it has reported the container's end.
const WRITE_LAG: Duration = Duration::from_millis(500);

pub struct JobLogs<'a> {
    task: &'a RunningTask,
    shared: Arc<Shared>,
    /// By the pod's uid and the container's name. The token is cancelled once the container has ended.
    readers: HashMap<(String, String), (CancellationToken, AbortOnDropHandle<()>)>,
}

struct Shared {
    cluster: Cluster,
    reporter: Reporter,
    lines_read: AtomicU64,
    has_warned: AtomicBool,
    job_ended: CancellationToken,
}

impl<'a> JobLogs<'a> {
    pub fn new(cluster: &Cluster, task: &'a RunningTask) -> Self {
        let shared = Shared {
            cluster: cluster.clone(),
            reporter: task.reporter().clone(),
            lines_read: AtomicU64::new(0),
            has_warned: AtomicBool::new(false),
            job_ended: CancellationToken::new(),
        };
        Self {
            task,
            shared: Arc::new(shared),
            readers: HashMap::new(),
        }
    }

    /// Starts to read each container that has started.
    pub fn update(&mut self, pods: &[Arc<Pod>]) {
        for pod in pods {
            for status in pod.statuses() {
                let has_ended = status.state.terminated.is_some();
                if !has_ended && !status.is_running() {
                    continue;
                }
                let key = (pod.metadata.uid.clone(), status.name.clone());
                let (ended, _) = self.readers.entry(key).or_insert_with(|| {
                    let request = pod.subresource("log").query("container", &status.name);
                    let (shared, ended) = (self.shared.clone(), CancellationToken::new());
                    let reader = shared.read_to_end(request, ended.clone(), self.task.logger());
                    (ended, spawn(reader))
                });
                if has_ended {
                    ended.cancel();
                }
            }
        }
    }

    pub fn warn_once(&self, error: &ApiError) {
        self.shared.warn_once(error);
    }

    /// Waits for the last lines of the containers that have ended.
    pub async fn finish(self) {
        self.shared.job_ended.cancel();
        let lines_read = || self.shared.lines_read.load(Ordering::Relaxed);
        let readers = self.readers.into_values();
        for (_, mut reader) in readers.filter(|(ended, _)| ended.is_cancelled()) {
            let mut before = lines_read();
            while timeout(LONGEST_SILENCE, &mut reader).await.is_err() {
                if std::mem::replace(&mut before, lines_read()) == before {
                    return self.shared.warn_once(&ApiError::timed_out());
                }
            }
        }
    }
}

impl Shared {
    async fn read_to_end(
        self: Arc<Self>,
        request: Request,
        ended: CancellationToken,
        mut show: impl Fn(String) + Send,
    ) {
        let (mut cursor, mut backoff, mut errors) = (Cursor::default(), Backoff::default(), 0);
        loop {
            // A log also ends with its connection, so only a read that began afterwards is whole.
            let (had_ended, is_last) = (ended.is_cancelled(), self.job_ended.is_cancelled());
            let request = request.clone().query("follow", !had_ended);
            match self.read(request, &mut cursor, &mut show).await {
                Ok(_) if had_ended && !is_last => self.job_ended.cancelled().await,
                Ok(false) if had_ended => return,
                Ok(true) if had_ended => sleep(WRITE_LAG).await,
                Ok(_) => {
                    (backoff, errors) = (Backoff::default(), 0);
                    let _ = timeout(STATUS_LAG, ended.cancelled()).await;
                }
                Err(error) => {
                    errors += 1;
                    if error.is_permanent() || errors >= ERRORS_BEFORE_WARNING {
                        self.warn_once(&error);
                        if had_ended || error.is_permanent() {
                            return;
                        }
                    }
                    backoff.pause().await;
                }
            }
        }
    }

    /// Says whether there was a new line.
    async fn read(
        &self,
        mut request: Request,
        cursor: &mut Cursor,
        show: &mut impl Fn(String),
    ) -> Result<bool, ApiError> {
        if let Some(stamp) = cursor.resume() {
            request = request.query("sinceTime", stamp);
        }
        let request = request.query("timestamps", true);
        let mut lines = self.cluster.lines(&request, MAX_LINE_BYTES).await?;
        let mut has_news = false;
        while let Some(line) = lines.next().await? {
            self.lines_read.fetch_add(1, Ordering::Relaxed);
            let line = String::from_utf8_lossy(&line);
            let (stamp, text) = line.split_once(' ').unwrap_or((&line, ""));
            // The kubelet's own error messages have no timestamp.
            if stamp.parse().is_ok_and(|stamp| cursor.is_new(stamp)) {
                show(text.trim_end_matches('\r').to_owned());
                has_news = true;
            }
        }
        Ok(has_news)
    }

    fn warn_once(&self, error: &ApiError) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            let message = format!("the log of a Job cannot be read in full: {error}");
            self.reporter.warn(Error::new(message));
        }
    }
}
