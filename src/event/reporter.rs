//! The one way for a stage to say what happens.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch;

use super::log_store::LogStore;
use super::{
    Detail, Envelope, Event, Hold, LogPage, LogRange, LogSource, Origin, Phase, Progress, Queue,
    Status, Summary, Task,
};
use crate::error::{Code, Error, Result};
use crate::mutex::lock;

/// Numbers events and queues them for each reader. Sending never waits for a reader, and with no
/// reader the events go nowhere.
#[derive(Clone, Default)]
pub struct Reporter(Arc<Inner>);

#[derive(Default)]
struct Inner {
    shared: Mutex<Shared>,
    status_changed: watch::Sender<()>,
    /// It has a lock of its own, so that reading it holds up no other event.
    logs: Mutex<Option<LogStore>>,
    logs_changed: watch::Sender<()>,
}

#[derive(Default)]
struct Shared {
    sequence: u64,
    iteration: u32,
    status: Status,
    readers: Vec<Arc<Queue>>,
    /// The warnings about files that have been given in this iteration.
    warned: HashSet<String>,
}

impl Reporter {
    /// The status so far, and a queue of the events that follow it.
    pub fn subscribe(&self) -> (Status, Arc<Queue>) {
        let mut shared = self.shared();
        let queue = Arc::new(Queue::default());
        shared.readers.push(queue.clone());
        (shared.status.clone(), queue)
    }

    pub fn send(&self, event: Event) {
        if let Event::Log { source, line } = &event {
            self.keep_line(source, line);
        }
        self.publish(event);
    }

    pub fn detail(&self, detail: Detail) {
        self.publish(Event::Detail(detail));
    }

    fn publish(&self, event: Event) {
        let mut shared = self.shared();
        shared.sequence += 1;
        let envelope = Arc::new(Envelope {
            sequence: shared.sequence,
            time: Timestamp::now(),
            iteration: shared.iteration,
            event,
        });
        if matches!(envelope.event, Event::Watching) {
            shared.iteration += 1;
            shared.warned.clear();
        }
        for reader in &shared.readers {
            reader.push(&envelope);
        }
        if !matches!(envelope.event, Event::Log { .. } | Event::Trace(_)) {
            shared.status.update(&envelope);
            let _ = self.0.status_changed.send(());
        }
    }

    /// `look` must send no event.
    pub fn with_status<T>(&self, look: impl FnOnce(&Status) -> T) -> T {
        look(&self.shared().status)
    }

    /// How many times `dev` has come to rest.
    pub fn iteration(&self) -> u32 {
        self.shared().iteration
    }

    pub fn status_changes(&self) -> watch::Receiver<()> {
        self.0.status_changed.subscribe()
    }

    /// Keeps log lines from now on, for [`Self::read_logs`].
    pub fn keep_logs(&self) -> std::io::Result<()> {
        *self.logs() = Some(LogStore::new()?);
        Ok(())
    }

    pub fn read_logs(&self, range: LogRange, is_wanted: impl Fn(&Origin) -> bool) -> LogPage {
        let page = self.logs().as_mut().map(|logs| logs.read(range, is_wanted));
        page.unwrap_or_default()
    }

    pub fn log_changes(&self) -> watch::Receiver<()> {
        self.0.logs_changed.subscribe()
    }

    fn keep_line(&self, source: &LogSource, line: &str) {
        if let Some(logs) = &mut *self.logs() {
            logs.push(source, line, Timestamp::now());
            let _ = self.0.logs_changed.send(());
        }
    }

    /// Whether the last [`Event::Target`] named this place.
    pub fn has_announced(&self, context: &str, namespace: &str) -> bool {
        let status = &self.shared().status;
        status.context == context && status.namespace == namespace
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.send(Event::Notice(text.into()));
    }

    /// One line of a file may be read many times, as in a module that two others require. A
    /// warning about it is given once, and in `dev` once for each round of work.
    pub fn warn(&self, warning: Error) {
        if warning.location().is_none() || self.shared().warned.insert(format!("{warning:#}")) {
            self.send(Event::Warning(warning));
        }
    }

    pub fn hold(&self, task: Task, hold: Hold) {
        self.send_phase(task, Phase::Held(hold));
    }

    pub fn lift_hold(&self, task: Task) {
        if matches!(self.shared().status.phase(&task), Some(Phase::Held(_))) {
            self.send_phase(task, Phase::Cleared);
        }
    }

    /// Withdraws a task's failure, if it has one, because the work is no longer due.
    pub fn clear(&self, task: Task) {
        if matches!(self.shared().status.phase(&task), Some(Phase::Failed(_))) {
            self.send_phase(task, Phase::Cleared);
        }
    }

    fn send_phase(&self, task: Task, phase: Phase) {
        self.send(Event::Task {
            task,
            phase,
            elapsed: Duration::ZERO,
        });
    }

    pub fn start(&self, task: Task) -> RunningTask {
        let running = RunningTask {
            task,
            reporter: self.clone(),
            started: Instant::now(),
            end: Phase::Cancelled,
        };
        running.send(Phase::Started);
        running
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.0.shared)
    }

    fn logs(&self) -> MutexGuard<'_, Option<LogStore>> {
        lock(&self.0.logs)
    }
}

/// A task that has started. It reports its end when dropped: as cancelled, unless told otherwise.
pub struct RunningTask {
    task: Task,
    reporter: Reporter,
    started: Instant,
    end: Phase,
}

impl RunningTask {
    pub fn progress(&self, progress: Progress) {
        self.send(Phase::Progress(progress));
    }

    /// Reports each line that it is given as this task's output. It may outlive the task.
    pub fn logger(&self) -> impl Fn(String) + Send + use<> {
        let source = LogSource::Task(self.task.clone());
        let reporter = self.reporter.clone();
        move |line| {
            let source = source.clone();
            reporter.send(Event::Log { source, line });
        }
    }

    /// Keeps a line of output for `devloop logs` and the page, without printing it.
    pub fn keep_line(&self, line: &str) {
        (self.reporter).keep_line(&LogSource::Task(self.task.clone()), line);
    }

    /// Prints a line that has only been kept so far.
    pub fn print_kept_line(&self, line: String) {
        let source = LogSource::Task(self.task.clone());
        self.reporter.publish(Event::Log { source, line });
    }

    pub fn succeed(mut self, summary: Summary) {
        self.end = Phase::Succeeded(summary);
    }

    /// The error itself is shown by whoever handles it.
    pub fn fail(mut self, error: &Error) {
        if error.code() != Code::Cancelled {
            self.end = Phase::Failed(error.clone());
        }
    }

    /// Ends as `outcome` did, and passes it on.
    pub fn finish<T>(self, outcome: Result<T>) -> Result<T> {
        match &outcome {
            Ok(_) => self.succeed(Summary::Done),
            Err(error) => self.fail(error),
        }
        outcome
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    fn send(&self, phase: Phase) {
        self.reporter.send(Event::Task {
            task: self.task.clone(),
            phase,
            elapsed: self.elapsed(),
        });
    }
}

impl Drop for RunningTask {
    fn drop(&mut self) {
        let end = std::mem::replace(&mut self.end, Phase::Cancelled);
        self.send(end);
    }
}
