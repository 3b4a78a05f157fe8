//! Speaks to the helper in one run of one container.
//!
//! Starting a process in a container takes far longer than an update, so one exec stays open. The
//! container knows its version, so a connection that breaks is simply opened again.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::obstacles::{self, Obstacle};
use super::{LiveContainers, Patch};
use crate::cluster::{ExecError, is_policy_denial};
use crate::error::{Code, Error};
use crate::event::{Event, Reporter};
use crate::image::helper::{self, Header, Kind};
use crate::mutex::lock;
use crate::observe::pod::PodContainer;
use crate::observe::pods::Pods;

const ANSWER_TIME: Duration = Duration::from_secs(20);
const SLOWEST_BYTES_PER_SECOND: usize = 50_000;
/// A container that has ended refuses connections for a while before its pod's status says so.
const RECONNECTING_TIME: Duration = Duration::from_secs(15);
const LISTENING_TIME: Duration = Duration::from_secs(120);
/// The program gets its pod's grace period to end, up to this many seconds.
const LONGEST_GRACE: u64 = 5;

#[derive(Clone, Default)]
pub struct Progress {
    pub version: u64,
    pub program: Program,
    pub obstacle: Option<Obstacle>,
    /// It has taken an update that the loop has not heard of.
    pub is_news: bool,
}

#[derive(Clone, Default)]
pub enum Program {
    #[default]
    Running,
    /// It was restarted, and has until then to settle.
    Starting(Instant),
    Failed(Error),
}

pub struct Session {
    pods: Pods,
    reporter: Reporter,
    artifact: String,
    container: PodContainer,
    patch: watch::Receiver<Patch>,
    progress: Arc<Mutex<Progress>>,
    /// The container has started on files that were outdated already.
    is_late: bool,
    lost_at: Option<Instant>,
}

enum End {
    Lost(String),
    Refused(Obstacle),
}

impl Session {
    pub fn new(
        live: &LiveContainers,
        artifact: &str,
        container: PodContainer,
        patch: watch::Receiver<Patch>,
    ) -> Self {
        let is_late = patch.borrow().version > 0;
        Self {
            pods: live.pods.clone(),
            reporter: live.reporter.clone(),
            artifact: artifact.into(),
            container,
            patch,
            progress: Arc::default(),
            is_late,
            lost_at: None,
        }
    }

    pub fn progress(&self) -> Arc<Mutex<Progress>> {
        self.progress.clone()
    }

    pub async fn run(mut self) {
        loop {
            let Err(end) = self.converse().await;
            let cause = match end {
                End::Refused(obstacle) => return self.note(|it| it.obstacle = Some(obstacle)),
                End::Lost(cause) => cause,
            };
            tracing::debug!("lost the helper in {}: {cause}", self.container);
            let absence = self.lost_at.get_or_insert_with(Instant::now).elapsed();
            if absence > RECONNECTING_TIME {
                let name = &self.container.name;
                let reason = format!("container {name} cannot be reached: {cause}");
                self.note(|it| it.obstacle = Some(reason.into()));
            }
            sleep((absence / 2).clamp(Duration::from_millis(100), RECONNECTING_TIME)).await;
        }
    }

    async fn converse(&mut self) -> Result<Infallible, End> {
        let grace = self.container.pod.spec.termination_grace_period_seconds;
        let grace_ms = grace.unwrap_or(LONGEST_GRACE).min(LONGEST_GRACE) * 1000;
        let [port, grace_ms] = [self.port().into(), grace_ms].map(|it| it.to_string());
        let command = [helper::PATH, "attach", &port, &grace_ms];
        let mut exec = (self.container.exec(&self.pods.cluster, &command, true)).await?;
        let silence = || End::Lost("the helper does not answer".into());
        let (mut received, mut answer_by) = (Vec::new(), Some(Instant::now() + ANSWER_TIME));
        loop {
            if answer_by.is_none()
                && let Some(update) = self.next_update().map_err(End::Refused)?
            {
                let sending = Duration::from_secs((update.len() / SLOWEST_BYTES_PER_SECOND) as u64);
                let deadline = *answer_by.insert(Instant::now() + ANSWER_TIME + sending);
                let sent = timeout_at(deadline, exec.send(&update)).await;
                sent.map_err(|_| silence())??;
            }
            let listen_by = match lock(&self.progress).program {
                Program::Starting(deadline) => Some(deadline),
                _ => None,
            };
            let at = |time: Option<Instant>| sleep_until(time.unwrap_or_else(Instant::now));
            tokio::select! {
                output = exec.next_stdout() => received.extend_from_slice(&output?),
                Ok(()) = self.patch.changed() => {}
                () = at(answer_by), if answer_by.is_some() => return Err(silence()),
                () = at(listen_by), if listen_by.is_some() => {
                    self.fail(&format!("does not listen on port {port}"));
                }
            }
            let mut rest = &received[..];
            while let Some((header, path, _)) = helper::read_message(&mut rest) {
                self.take(header, &path).map_err(End::Refused)?;
                answer_by = answer_by.filter(|_| header.kind != Kind::Version);
            }
            received = rest.to_vec();
        }
    }

    /// The one that its readiness probe uses, or 0.
    fn port(&self) -> u16 {
        let container = self.container.pod.container(&self.container.name);
        container.and_then(|it| it.probed_port()).unwrap_or(0)
    }

    /// All that the container lacks, if anything.
    fn next_update(&mut self) -> Result<Option<Vec<u8>>, Obstacle> {
        let version = lock(&self.progress).version;
        let patch = self.patch.borrow_and_update();
        if patch.version == version {
            return Ok(None);
        }
        let mut update = Vec::new();
        let lacking = patch.files.iter().filter(|(_, (made, _))| *made > version);
        for (path, (_, change)) in lacking {
            if let Some(obstacle) = obstacles::volume(&self.container, path, change.as_ref()) {
                return Err(obstacle);
            }
            let mut header = Header::of(Kind::Removed, 0);
            if let Some(entry) = change {
                (header.kind, header.mode) = (entry.kind, entry.mode);
                (header.uid, header.gid) = (entry.uid, entry.gid);
            }
            let content = change.as_ref().and_then(|it| it.content.as_deref());
            helper::write_message(&mut update, header, path, content.unwrap_or_default());
        }
        // A program that has only just started may not watch its files yet.
        let commit = match patch.restarts || self.is_late {
            true => Kind::CommitAndRestart,
            false => Kind::Commit,
        };
        helper::write_message(&mut update, Header::of(commit, patch.version), "", &[]);
        Ok(Some(update))
    }

    fn take(&mut self, news: Header, path: &str) -> Result<(), Obstacle> {
        let name = &self.container.name;
        match news.kind {
            Kind::Version => {
                self.lost_at = None;
                if news.number > 0 && std::mem::take(&mut self.is_late) {
                    let (artifact, container) = (&self.artifact, &self.container);
                    let text = format!("Brought the newest files of {artifact} to {container}");
                    self.reporter.notice(text);
                }
                // The container may have restarted before its pod's status says so.
                self.is_late |= news.number < lock(&self.progress).version;
                self.note(|it| {
                    it.is_news |= news.number > it.version;
                    (it.version, it.obstacle) = (news.number, None);
                    if news.number == 0 {
                        it.program = Program::Running;
                    }
                });
            }
            Kind::Started => {
                self.note(|it| it.program = Program::Starting(Instant::now() + LISTENING_TIME));
            }
            Kind::Settled => self.note(|it| it.program = Program::Running),
            Kind::Exited => self.fail(&format!("exited with code {}", news.number)),
            Kind::Refused => return Err(obstacles::refusal(name, path, news.number)),
            _ => {
                let reason = format!("the helper is not the first process of container {name}");
                return Err(Obstacle::lasting(reason));
            }
        }
        Ok(())
    }

    fn fail(&self, what: &str) {
        let (artifact, container) = (&self.artifact, &self.container);
        let message = format!("{artifact}: after the update, the program of {container} {what}");
        let error = Error::of(Code::Sync, message).hint("read its log; the next save restarts it");
        self.reporter.send(Event::Error(error.clone()));
        self.note(|it| it.program = Program::Failed(error));
    }

    fn note(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut lock(&self.progress));
        self.pods.signal_change();
    }
}

impl From<ExecError> for End {
    fn from(error: ExecError) -> Self {
        match error {
            ExecError::Api(error) if error.is_forbidden() || is_policy_denial(&error.message) => {
                let reason = format!("the cluster refuses to run the helper: {}", error.message);
                Self::Refused(Obstacle::lasting(reason))
            }
            other => Self::Lost(other.to_string()),
        }
    }
}
