//! Hides the output of chosen stages. Their results and errors still show, and so do the last
//! lines of a task that fails.

use std::collections::{HashMap, VecDeque};

use crate::event::{Envelope, Event, LogSource, Outcome, Phase, Task};

/// For each task.
const KEPT_LINES: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Build,
    Test,
    Deploy,
    Rollout,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Build, Self::Test, Self::Deploy, Self::Rollout];

    fn of(task: &Task) -> Option<Self> {
        match task {
            Task::Build(_) | Task::Load(_) => Some(Self::Build),
            Task::Test(_) => Some(Self::Test),
            Task::Deploy | Task::Release(_) => Some(Self::Deploy),
            Task::Rollout(_) => Some(Self::Rollout),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Muted {
    pub stages: Vec<Stage>,
    hidden_lines: HashMap<Task, VecDeque<Envelope>>,
}

impl Muted {
    pub fn hides(&mut self, envelope: &Envelope) -> bool {
        match &envelope.event {
            Event::Log {
                source: LogSource::Task(task),
                ..
            } if self.covers(task) => {
                let lines = self.hidden_lines.entry(task.clone()).or_default();
                lines.drain(..lines.len().saturating_sub(KEPT_LINES));
                lines.push_back(envelope.clone());
                true
            }
            Event::Task {
                task,
                phase: Phase::Progress(_),
                ..
            } => self.covers(task),
            // What was deleted, replaced or kept is never hidden.
            Event::Object {
                outcome: Outcome::Created | Outcome::Changed | Outcome::Unchanged,
                ..
            } => self.stages.contains(&Stage::Deploy),
            _ => false,
        }
    }

    /// The hidden lines of the task, if this event is its failure.
    pub fn lines_before(&mut self, event: &Event) -> VecDeque<Envelope> {
        let Event::Task { task, phase, .. } = event else {
            return VecDeque::new();
        };
        let lines = match phase {
            Phase::Failed(_) | Phase::Succeeded(_) | Phase::Cancelled => {
                self.hidden_lines.remove(task)
            }
            _ => None,
        };
        let has_failed = matches!(phase, Phase::Failed(_));
        lines.filter(|_| has_failed).unwrap_or_default()
    }

    fn covers(&self, task: &Task) -> bool {
        Stage::of(task).is_some_and(|stage| self.stages.contains(&stage))
    }
}
