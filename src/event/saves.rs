//! The latest saves, each with the work that it caused.
//!
//! Saves overlap. An artifact's work belongs to the last save that touched the artifact, and a
//! deploy to every save that it carries.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Cause, Change, Phase, Task, Trigger};

const MOST_SAVES: usize = 30;
const MOST_STEPS: usize = 300;
const MOST_DEPLOYS: usize = 8;
/// Of all the diffs that are kept.
const MOST_DIFF_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Save {
    pub id: u64,
    pub trigger: Trigger,
    pub noticed: Timestamp,
    pub steps: Vec<Step>,
    /// What each of its deploys changed.
    pub changes: Vec<Arc<[Change]>>,
}

impl Save {
    /// A rollout also starts when a workload recovers or is restarted, which is no work of a save.
    fn may_cause(&self, task: &Task) -> bool {
        let Task::Rollout(id) = task else {
            return true;
        };
        let changes = self.changes.iter().flat_map(|changes| changes.iter());
        let writes = changes.filter(|it| it.id == *id && it.outcome.is_write());
        // The start and a request check every rollout, even of what is unchanged.
        let expected = writes
            .count()
            .max((self.trigger.cause != Cause::Files).into());
        self.steps.iter().filter(|step| step.task == *task).count() < expected
    }
}

#[derive(Debug, Clone)]
pub struct Step {
    pub task: Task,
    pub start: Timestamp,
    pub end: Option<Timestamp>,
    pub state: StepState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepState {
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Default)]
pub struct Saves {
    /// Oldest first.
    kept: VecDeque<Save>,
    by_artifact: HashMap<String, u64>,
    /// The saves that the next render will carry, and those that the last one did.
    to_deploy: BTreeSet<u64>,
    deploying: BTreeSet<u64>,
}

impl Saves {
    pub fn newest_first(&self) -> impl Iterator<Item = &Save> {
        self.kept.iter().rev()
    }

    /// Whether the next render will carry the save.
    pub fn awaits_render(&self, save: &Save) -> bool {
        self.to_deploy.contains(&save.id)
    }

    pub(super) fn add(&mut self, trigger: &Trigger, noticed: Timestamp) {
        let id = self.latest() + 1;
        let touched = trigger.artifacts.iter().map(|name| (name.clone(), id));
        self.by_artifact.extend(touched);
        self.to_deploy.extend(trigger.deploys.then_some(id));
        self.kept.push_back(Save {
            id,
            trigger: trigger.clone(),
            noticed,
            steps: Vec::new(),
            changes: Vec::new(),
        });
        if self.kept.len() > MOST_SAVES {
            self.kept.pop_front();
            self.to_deploy.retain(|old| old + MOST_SAVES as u64 > id);
        }
    }

    pub(super) fn add_changes(&mut self, changes: &Arc<[Change]>) {
        for save in &mut self.kept {
            if self.deploying.contains(&save.id) && save.changes.len() < MOST_DEPLOYS {
                save.changes.push(changes.clone());
            }
        }
        while self.kept.len() > 1 && self.diff_bytes() > MOST_DIFF_BYTES {
            self.kept.pop_front();
        }
    }

    pub(super) fn add_phase(&mut self, task: &Task, phase: &Phase, time: Timestamp) {
        let state = match phase {
            _ if self.kept.is_empty() => return,
            Phase::Started => return self.start_step(task, time),
            Phase::Succeeded(_) => StepState::Succeeded,
            Phase::Failed(_) => StepState::Failed,
            Phase::Cancelled => StepState::Cancelled,
            Phase::Held(_) | Phase::Cleared | Phase::Progress(_) => return,
        };
        for save in &mut self.kept {
            let mut steps = save.steps.iter_mut();
            if let Some(step) = steps.find(|step| step.end.is_none() && step.task == *task) {
                (step.end, step.state) = (Some(time), state);
                if state == StepState::Succeeded && matches!(task, Task::Build(_)) {
                    self.to_deploy.insert(save.id);
                }
            }
        }
    }

    fn start_step(&mut self, task: &Task, start: Timestamp) {
        if *task == Task::Render && !self.to_deploy.is_empty() {
            self.deploying = std::mem::take(&mut self.to_deploy);
        }
        let ids = match (task, task.artifact()) {
            (Task::CleanUp | Task::Finalizers, _) => return,
            (_, Some(name)) => [*self.by_artifact.get(name).unwrap_or(&self.latest())].into(),
            (Task::Config | Task::BuildHooks(_), _) => [self.latest()].into(),
            _ => self.deploying.clone(),
        };
        for save in &mut self.kept {
            if ids.contains(&save.id) && save.steps.len() < MOST_STEPS && save.may_cause(task) {
                save.steps.push(Step {
                    task: task.clone(),
                    start,
                    end: None,
                    state: StepState::Running,
                });
            }
        }
    }

    fn latest(&self) -> u64 {
        self.kept.back().map_or(0, |save| save.id)
    }

    fn diff_bytes(&self) -> usize {
        let deploys = self.kept.iter().flat_map(|save| &save.changes);
        let diffs = deploys.flat_map(|changes| changes.iter().flat_map(|it| &it.diff));
        diffs.map(String::len).sum()
    }
}
