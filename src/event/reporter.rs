//! The one way for a stage to say what happens.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Envelope, Event, Hold, LogSource, Phase, Progress, Queue, Status, Summary, Task};
use crate::error::{Code, Error, Result};

/// Numbers events and queues them for each reader. Sending never waits for a reader, and with no
/// reader the events go nowhere.
#[derive(Clone, Default)]
pub struct Reporter(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    sequence: u64,
    iteration: u32,
    status: Status,
    readers: Vec<Arc<Queue>>,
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
        let mut shared = self.shared();
        shared.status.update(&event);
        shared.sequence += 1;
        let envelope = Arc::new(Envelope {
            sequence: shared.sequence,
            time: Timestamp::now(),
            iteration: shared.iteration,
            event,
        });
        shared.iteration += u32::from(matches!(envelope.event, Event::Watching));
        for reader in &shared.readers {
            reader.push(&envelope);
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

    pub fn warn(&self, warning: Error) {
        self.send(Event::Warning(warning));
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
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
