//! The present state of a command, as a fold over its events.

use indexmap::IndexMap;

use super::{Drift, Event, Hold, Outcome, Phase, Task};
use crate::error::{Code, Error};
use crate::manifest::ObjectId;

#[derive(Debug, Clone, Default)]
pub struct Status {
    pub context: String,
    /// Where objects go that name no namespace.
    pub namespace: String,
    /// The latest phase of each task that is held, running or failed.
    tasks: IndexMap<Task, Phase>,
    /// The objects that someone else has changed since devloop last wrote them.
    pub drifted: IndexMap<ObjectId, Drift>,
}

impl Status {
    pub fn update(&mut self, event: &Event) {
        match event {
            Event::Target {
                context, namespace, ..
            } => {
                self.context.clone_from(context);
                self.namespace.clone_from(namespace);
            }
            Event::Task { task, phase, .. } => {
                if matches!(
                    phase,
                    Phase::Succeeded(_) | Phase::Cancelled | Phase::Cleared
                ) {
                    self.tasks.swap_remove(task);
                } else {
                    self.tasks.insert(task.clone(), phase.clone());
                }
            }
            Event::Drift { id, change } => {
                self.drifted.insert(id.clone(), *change);
            }
            Event::Object {
                id,
                outcome: Outcome::Failed,
                ..
            } => {
                let error = Error::of(Code::Deploy, format!("{id} was not applied"));
                self.tasks
                    .insert(Task::Apply(id.clone()), Phase::Failed(error));
            }
            Event::Object { id, outcome, .. } => {
                self.drifted.shift_remove(id);
                if let Some(Phase::Held(_) | Phase::Failed(_)) =
                    self.phase(&Task::Apply(id.clone()))
                {
                    self.tasks.swap_remove(&Task::Apply(id.clone()));
                }
                if matches!(outcome, Outcome::Pruned | Outcome::Deleted) {
                    self.tasks.swap_remove(&Task::Rollout(id.clone()));
                }
            }
            _ => {}
        }
    }

    pub fn phase(&self, task: &Task) -> Option<&Phase> {
        self.tasks.get(task)
    }

    pub fn failed(&self) -> impl Iterator<Item = &Task> {
        let tasks = self.tasks.iter();
        tasks.filter_map(|(task, phase)| matches!(phase, Phase::Failed(_)).then_some(task))
    }

    pub fn held(&self) -> impl Iterator<Item = (&Task, &Hold)> {
        self.tasks.iter().filter_map(|(task, phase)| match phase {
            Phase::Held(hold) => Some((task, hold)),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Reporter, Summary};

    #[test]
    fn a_late_reader_gets_the_status_and_then_what_follows() {
        let reporter = Reporter::default();
        let build = |name: &str| reporter.start(Task::Build(name.into()));
        build("web").succeed(Summary::Done);
        build("mail").fail(&Error::new("no"));
        drop(build("api"));
        reporter.hold(Task::Deploy, Hold::Manual);

        let (mut status, queue) = reporter.subscribe();
        assert_eq!(
            Vec::from_iter(status.failed()),
            [&Task::Build("mail".into())]
        );
        assert_eq!(
            Vec::from_iter(status.held()),
            [(&Task::Deploy, &Hold::Manual)]
        );

        build("mail").succeed(Summary::Done);
        for event in queue.take() {
            status.update(&event);
        }
        assert_eq!(status.failed().count(), 0);
    }
}
