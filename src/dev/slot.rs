//! Whether one piece of work is due, running or failed.

use std::path::PathBuf;
use std::time::Duration;

const BACKOFF_STEP: Duration = Duration::from_millis(100);

/// Counts the changes to the inputs of one piece of work.
pub type Revision = u64;

/// Work is due while `wanted` is newer than `good`. A result carries the revision that its job
/// started from, so it never settles a change that came later.
#[derive(Debug, Clone, Default)]
pub struct Slot {
    wanted: Revision,
    good: Revision,
    failed: Option<Revision>,
    running: Option<Revision>,
    is_cancelled: bool,
    /// How many of its last runs in a row were cancelled.
    cancellations: u32,
    /// The work is stopped because it keeps changing this one of its own inputs.
    pub looping_on: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Succeeded,
    Failed,
    Cancelled,
}

impl Slot {
    pub fn due() -> Self {
        let mut slot = Self::default();
        slot.mark();
        slot
    }

    /// Records a change, and returns the revision that covers it.
    pub fn mark(&mut self) -> Revision {
        self.wanted += 1;
        self.looping_on = None;
        self.wanted
    }

    /// Lets failed or stopped work start again without a change.
    pub fn retry(&mut self) {
        self.failed = None;
        self.looping_on = None;
    }

    /// Other work has taken over what was due here.
    pub fn settle(&mut self) {
        self.good = self.wanted;
        self.looping_on = None;
    }

    pub fn start(&mut self) {
        self.running = Some(self.wanted);
    }

    pub fn cancel(&mut self) {
        self.is_cancelled = true;
    }

    pub fn finish(&mut self, end: End) {
        let was_cancelled = std::mem::take(&mut self.is_cancelled) && end == End::Cancelled;
        self.cancellations = if was_cancelled {
            self.cancellations + 1
        } else {
            0
        };
        match (self.running.take(), end) {
            (Some(revision), End::Succeeded) => self.good = self.good.max(revision),
            (Some(revision), End::Failed) => self.failed = Some(revision),
            _ => {}
        }
    }

    /// How long the next run waits first. A generator that writes file after file would otherwise
    /// start and cancel a build for each.
    pub fn backoff(&self) -> Duration {
        BACKOFF_STEP * self.cancellations.saturating_sub(1).min(5)
    }

    pub fn wanted(&self) -> Revision {
        self.wanted
    }

    pub fn has_reached(&self, revision: Revision) -> bool {
        self.good >= revision
    }

    pub fn is_due(&self) -> bool {
        self.wanted > self.good
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// It is running, and has not been asked to stop.
    pub fn can_be_cancelled(&self) -> bool {
        self.is_running() && !self.is_cancelled
    }

    pub fn is_outdated(&self) -> bool {
        self.running.is_some_and(|revision| revision < self.wanted)
    }

    /// It has failed on its present inputs.
    pub fn has_failed(&self) -> bool {
        self.is_due() && self.failed == Some(self.wanted)
    }

    /// It is due, and neither running nor failed.
    pub fn is_waiting(&self) -> bool {
        self.is_due() && !self.is_running() && !self.has_failed()
    }
}
