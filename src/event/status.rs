//! The present state of a command, as a fold over its events.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::saves::Saves;
use super::service::Services;
use super::{
    DebuggedContainer, Detail, Drift, Envelope, Event, Hold, Outcome, Phase, Pod, Port, Selection,
    Service, Summary, Task,
};
use crate::error::{Code, Error, Result};
use crate::manifest::ObjectId;

#[derive(Debug, Clone, Default)]
pub struct Status {
    pub context: String,
    /// Where objects go that name no namespace.
    pub namespace: String,
    /// One for each context.
    pub targets: Vec<Target>,
    /// Each task that is held, running or failed.
    tasks: IndexMap<Task, Current>,
    /// The last time that each task succeeded.
    successes: HashMap<Task, Success>,
    /// The objects that someone else has changed since devloop last wrote them.
    pub drifted: IndexMap<ObjectId, Drift>,
    pub services: Services,
    pub saves: Saves,
    pub ports: Vec<Port>,
    /// The running containers that a debugger can attach to, oldest first.
    pub debugged: Vec<Arc<DebuggedContainer>>,
    pods: HashMap<Arc<ObjectId>, Arc<[Pod]>>,
    /// When each workload and release was last written, and when any object was.
    written: HashMap<ObjectId, Timestamp>,
    pub last_write: Option<Timestamp>,
    pub is_all_paused: bool,
    paused: HashSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Target {
    /// The kubeconfig's context.
    pub context: String,
    /// The address of the API server.
    pub server: String,
    /// The namespace for objects that name none.
    pub namespace: String,
    /// The project's id in the cluster.
    pub project: String,
}

#[derive(Debug, Clone)]
pub struct Current {
    pub phase: Phase,
    /// When the task started, or began to be held.
    pub since: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Success {
    pub summary: Summary,
    pub elapsed: Duration,
    pub time: Timestamp,
}

impl Status {
    pub fn update(&mut self, envelope: &Envelope) {
        let time = envelope.time;
        match &envelope.event {
            Event::Target {
                context,
                server,
                namespace,
                project,
            } => {
                self.context.clone_from(context);
                self.namespace.clone_from(namespace);
                self.targets.retain(|target| target.context != *context);
                self.targets.push(Target {
                    context: context.clone(),
                    server: server.clone(),
                    namespace: namespace.clone(),
                    project: project.clone(),
                });
                self.targets.sort_by(|a, b| a.context.cmp(&b.context));
            }
            Event::Task {
                task,
                phase,
                elapsed,
            } => {
                self.saves.add_phase(task, phase, time);
                self.set_phase(task, phase.clone(), *elapsed, time);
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
                self.fail(&Task::Apply(id.clone()), error, time);
            }
            Event::Object { id, outcome, .. } => self.settle_object(id, *outcome, time),
            Event::Debugging {
                container,
                is_running,
            } => {
                self.debugged.retain(|known| known != container);
                self.debugged.extend(is_running.then(|| container.clone()));
            }
            Event::Detail(detail) => self.add_detail(detail, time),
            _ => {}
        }
    }

    fn set_phase(&mut self, task: &Task, phase: Phase, elapsed: Duration, time: Timestamp) {
        match phase {
            Phase::Succeeded(summary) => {
                self.tasks.swap_remove(task);
                let success = Success {
                    summary,
                    elapsed,
                    time,
                };
                self.successes.insert(task.clone(), success);
            }
            Phase::Cancelled | Phase::Cleared => drop(self.tasks.swap_remove(task)),
            phase => {
                let goes_on = matches!(phase, Phase::Progress(_) | Phase::Failed(_));
                let earlier = self.tasks.get(task).filter(|_| goes_on);
                let since = earlier.map_or(time, |earlier| earlier.since);
                self.tasks.insert(task.clone(), Current { phase, since });
            }
        }
    }

    fn fail(&mut self, task: &Task, error: Error, time: Timestamp) {
        self.set_phase(task, Phase::Failed(error), Duration::ZERO, time);
    }

    fn settle_object(&mut self, id: &ObjectId, outcome: Outcome, time: Timestamp) {
        self.drifted.shift_remove(id);
        let apply = Task::Apply(id.clone());
        if let Some(Phase::Held(_) | Phase::Failed(_)) = self.phase(&apply) {
            self.tasks.swap_remove(&apply);
        }
        if outcome.is_write() {
            self.last_write = Some(time);
            if id.is_release() || matches!(&*id.group, "apps" | "batch") {
                self.written.insert(id.clone(), time);
            }
        } else if matches!(outcome, Outcome::Pruned | Outcome::Deleted) {
            let rollout = Task::Rollout(id.clone());
            self.tasks.swap_remove(&rollout);
            self.successes.remove(&rollout);
            self.written.remove(id);
        }
    }

    fn add_detail(&mut self, detail: &Detail, time: Timestamp) {
        match detail {
            Detail::Project(_) | Detail::Following => {}
            Detail::Services { context, parts } => {
                self.services.replace(context, parts);
                // An artifact that was paused before the first deploy now has its workload's name.
                let earlier = std::mem::take(&mut self.paused);
                let found = earlier.iter().flat_map(|name| self.services.find(name));
                self.paused = found.map(|service| service.name.clone()).collect();
            }
            Detail::Pods { workload, pods } if pods.is_empty() => drop(self.pods.remove(workload)),
            Detail::Pods { workload, pods } => {
                self.pods.insert(workload.clone(), pods.clone());
            }
            Detail::PortOpened(port) => self.ports.push(port.clone()),
            Detail::PortClosed(port) => self.ports.retain(|open| open != port),
            Detail::Paused { names, is_paused } => self.set_paused(names, *is_paused),
            Detail::Failure { task, error } => self.fail(task, error.clone(), time),
            Detail::Save(trigger) => self.saves.add(trigger, time),
            Detail::Applied(changes) => self.saves.add_changes(changes),
        }
    }

    fn set_paused(&mut self, names: &[String], is_paused: bool) {
        if names.is_empty() {
            self.is_all_paused = is_paused;
            self.paused.clear();
        } else if is_paused {
            self.paused.extend(names.iter().cloned());
        } else {
            if std::mem::take(&mut self.is_all_paused) {
                let all = self.services.all().iter();
                self.paused = all.map(|service| service.name.clone()).collect();
            }
            self.paused.retain(|name| !names.contains(name));
        }
    }

    /// With no names, every service.
    pub fn select(&self, names: &[impl AsRef<str>]) -> Result<Selection> {
        self.services.select(names)
    }

    pub fn is_paused(&self, service: &Service) -> bool {
        self.is_all_paused || self.paused.contains(&service.name)
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&Task, &Current)> {
        self.tasks.iter()
    }

    pub fn phase(&self, task: &Task) -> Option<&Phase> {
        self.tasks.get(task).map(|current| &current.phase)
    }

    pub fn success(&self, task: &Task) -> Option<&Success> {
        self.successes.get(task)
    }

    pub fn pods(&self, workload: &ObjectId) -> &[Pod] {
        self.pods.get(workload).map_or(&[], |pods| pods)
    }

    pub fn written_at(&self, id: &ObjectId) -> Option<Timestamp> {
        self.written.get(id).copied()
    }

    pub fn failures(&self) -> impl Iterator<Item = (&Task, &Error)> {
        self.tasks().filter_map(|(task, it)| match &it.phase {
            Phase::Failed(error) => Some((task, error)),
            _ => None,
        })
    }

    pub fn failed(&self) -> impl Iterator<Item = &Task> {
        self.failures().map(|(task, _)| task)
    }

    pub fn held(&self) -> impl Iterator<Item = (&Task, &Hold)> {
        self.tasks().filter_map(|(task, it)| match &it.phase {
            Phase::Held(hold) => Some((task, hold)),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Reporter;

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
        queue.read(|events| events.iter().for_each(|event| status.update(event)));
        assert_eq!(status.failed().count(), 0);
    }
}
