//! One reader's events. A slow reader loses log lines and is told so, but never loses state.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::{Envelope, Event, LogSource};

use crate::mutex::lock;

/// The bytes of backlog at which containers' lines are dropped. The cluster still has those.
const CONTAINER_BACKLOG: usize = 4 << 20;
/// The same for the output of builds and hooks, which is kept nowhere else.
const TASK_BACKLOG: usize = 64 << 20;

#[derive(Default)]
pub struct Queue {
    backlog: Mutex<Backlog>,
    changed: Condvar,
}

#[derive(Default)]
struct Backlog {
    events: VecDeque<Arc<Envelope>>,
    bytes: usize,
    /// The count of lines dropped since the reader was last told, and the last of them.
    dropped: Option<(usize, Arc<Envelope>)>,
    is_being_read: bool,
}

impl Queue {
    pub(super) fn push(&self, envelope: &Arc<Envelope>) {
        let mut backlog = self.backlog();
        let (length, limit) = match &envelope.event {
            Event::Log {
                source: LogSource::Container { .. },
                line,
            } => (line.len(), CONTAINER_BACKLOG),
            Event::Log { line, .. } | Event::Trace(line) => (line.len(), TASK_BACKLOG),
            _ => (0, usize::MAX),
        };
        if backlog.bytes >= limit {
            let count = backlog.dropped.take().map_or(0, |(count, _)| count);
            backlog.dropped = Some((count + 1, envelope.clone()));
            return;
        }
        backlog.bytes += length + size_of::<Envelope>();
        backlog.events.push_back(envelope.clone());
        if !backlog.is_being_read {
            self.changed.notify_all();
        }
    }

    /// Waits for events, and passes on all that are there.
    pub fn read(&self, reader: impl FnOnce(&[Arc<Envelope>])) {
        let mut backlog = self.wait_while(|backlog| backlog.events.is_empty());
        let mut events = Vec::from(std::mem::take(&mut backlog.events));
        if let Some((count, last)) = backlog.dropped.take() {
            let place = events.partition_point(|event| event.sequence < last.sequence);
            let event = Event::LogsDropped(count);
            events.insert(place, Arc::new(Envelope { event, ..*last }));
        }
        backlog.bytes = 0;
        backlog.is_being_read = true;
        drop(backlog);
        reader(&events);
        self.backlog().is_being_read = false;
        self.changed.notify_all();
    }

    /// Waits until the reader has handled every event so far.
    pub fn flush(&self) {
        drop(self.wait_while(|backlog| backlog.is_being_read || !backlog.events.is_empty()));
    }

    /// The events so far, with no wait.
    pub fn take(&self) -> Vec<Event> {
        let events = std::mem::take(&mut self.backlog().events);
        events.iter().map(|it| it.event.clone()).collect()
    }

    fn backlog(&self) -> MutexGuard<'_, Backlog> {
        lock(&self.backlog)
    }

    fn wait_while(&self, condition: fn(&mut Backlog) -> bool) -> MutexGuard<'_, Backlog> {
        let backlog = self.changed.wait_while(self.backlog(), condition);
        backlog.unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Reporter;

    #[test]
    fn a_stalled_reader_loses_container_lines_and_nothing_else() {
        let reporter = Reporter::default();
        let (_, queue) = reporter.subscribe();
        let source = LogSource::Container {
            namespace: "shop".into(),
            pod: "web".into(),
            container: "web".into(),
            label: "web".into(),
            workload: None,
        };
        for _ in 0..10 {
            let line = "x".repeat(CONTAINER_BACKLOG / 4);
            let source = source.clone();
            reporter.send(Event::Log { source, line });
        }
        reporter.send(Event::Watching);
        queue.read(|events| {
            let rest: Vec<_> = events[4..].iter().map(|it| &it.event).collect();
            assert!(matches!(rest[..], [Event::LogsDropped(6), Event::Watching]));
        });
    }
}
