//! The latest saves as JSON: where the time went, and what was applied.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::State;
use crate::event::{self, Cause, Outcome, Selection, Status, StepState, Task};
use crate::location::shown;
use crate::report::wording;

#[derive(Serialize)]
pub struct Save {
    id: u64,
    time: Timestamp,
    pub cause: Cause,
    pub files: Vec<String>,
    pub state: State,
    /// From the save to the end of its last step, or until now.
    pub seconds: f64,
    services: Vec<String>,
    steps: Vec<Step>,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Step {
    task: String,
    r#type: &'static str,
    /// Seconds from the save.
    offset: f64,
    seconds: f64,
    state: StepState,
}

#[derive(Serialize)]
struct Change {
    object: String,
    outcome: Outcome,
    diff: Option<String>,
}

/// Those that touched one of the selected services, newest first.
pub fn saves(status: &Status, selection: &Selection, limit: usize) -> Vec<Save> {
    let (all, index) = (status.services.all(), status.services.index());
    let mut saves = Vec::new();
    for (age, save) in status.saves.newest_first().enumerate() {
        if saves.len() == limit {
            break;
        }
        let builds: Vec<_> = save
            .trigger
            .artifacts
            .iter()
            .cloned()
            .map(Task::Build)
            .collect();
        // Every deploy renders, so that alone does not make a save the project's.
        let steps = save.steps.iter().filter(|step| {
            !matches!(step.task, Task::Render | Task::Deploy) || step.state == StepState::Failed
        });
        let tasks = steps.map(|step| &step.task).chain(&builds);
        let changes = save.changes.iter().flat_map(|changes| changes.iter());
        let places: BTreeSet<_> = (tasks.flat_map(|task| index.of_task(task)))
            .chain(changes.flat_map(|change| index.of_object(&change.id)))
            .collect();
        let services = Vec::from_iter(places.into_iter().map(|place| all[*place].name.clone()));
        let is_held = status.held().any(|(task, _)| match task {
            Task::Deploy => status.saves.awaits_render(save),
            // A save may change an object whose service it has not touched in any other way.
            Task::Apply(_) => age == 0 && save.trigger.deploys && save.changes.is_empty(),
            _ => false,
        });
        let mut selected = selection.services.iter();
        if selection.is_all || selected.any(|it| services.contains(&it.name)) {
            saves.push(describe(save, services, is_held));
        }
    }
    saves
}

pub fn last_save(status: &Status) -> Option<Save> {
    saves(status, &status.select(&[""; 0]).ok()?, 1).pop()
}

fn describe(save: &event::Save, services: Vec<String>, is_held: bool) -> Save {
    let (trigger, now) = (&save.trigger, Timestamp::now());
    let offset = |time: Timestamp| time.duration_since(trigger.time).as_secs_f64().max(0.0);
    let noticing = (trigger.cause == Cause::Files).then(|| Step {
        task: "notice the save".into(),
        r#type: "watch",
        offset: 0.0,
        seconds: offset(save.noticed),
        state: StepState::Succeeded,
    });
    let step = |step: &event::Step| Step {
        task: wording::name(&step.task),
        r#type: wording::kind_and_subject(&step.task).0,
        offset: offset(step.start),
        seconds: offset(step.end.unwrap_or(now)) - offset(step.start),
        state: step.state,
    };
    let steps = Vec::from_iter(noticing.into_iter().chain(save.steps.iter().map(step)));
    let has = |state| steps.iter().any(|step| step.state == state);
    let change = |change: &event::Change| Change {
        object: change.id.to_string(),
        outcome: change.outcome,
        diff: change.diff.clone(),
    };
    let changes = save.changes.iter().flat_map(|changes| changes.iter());
    Save {
        id: save.id,
        time: trigger.time,
        cause: trigger.cause,
        files: Vec::from_iter(
            trigger
                .files
                .iter()
                .map(|it| shown(it).display().to_string()),
        ),
        state: match () {
            () if has(StepState::Running) => State::Working,
            () if has(StepState::Failed) => State::Failed,
            () if is_held || save.steps.is_empty() => State::Waiting,
            () => State::Ready,
        },
        seconds: (steps.iter().map(|it| it.offset + it.seconds)).fold(0.0, f64::max),
        services,
        steps,
        changes: changes.map(change).collect(),
    }
}
