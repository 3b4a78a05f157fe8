//! Reports each hold when it begins and when it ends.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::action::Job;
use super::state::State;
use crate::error::{Code, Error};
use crate::event::{Hold, Reporter, Task};
use crate::manifest::ObjectId;

#[derive(Default)]
pub struct Holds {
    jobs: IndexMap<Task, Hold>,
    objects: IndexMap<Task, Hold>,
    failed_objects: HashSet<ObjectId>,
}

impl Holds {
    pub fn show_jobs(&mut self, holds: Vec<(Job, Hold)>, state: &State, reporter: &Reporter) {
        let holds = holds.into_iter();
        let holds = holds.map(|(job, hold)| (task_of(job, state), hold));
        show(&mut self.jobs, holds.collect(), reporter);
    }

    pub fn held_objects(&self) -> impl Iterator<Item = (&ObjectId, &Hold)> {
        let held = self.objects.iter();
        held.filter_map(|(task, hold)| Some((task.object()?, hold)))
    }

    pub fn failed_objects(&self) -> impl Iterator<Item = &ObjectId> {
        self.failed_objects.iter()
    }

    /// Without a watcher, an object that is still held at the end is a failure.
    pub fn unsent(&self) -> Option<Error> {
        let (Task::Apply(id), _) = self.objects.first()? else {
            return None;
        };
        Some(Error::of(Code::Deploy, format!("{id} was not deployed")))
    }

    pub fn show_objects(
        &mut self,
        held: Vec<(ObjectId, Hold)>,
        failed: Vec<ObjectId>,
        reporter: &Reporter,
    ) {
        let failed = HashSet::from_iter(failed);
        for id in self.failed_objects.difference(&failed) {
            reporter.clear(Task::Apply(id.clone()));
            reporter.clear(Task::Release(id.clone()));
        }
        self.failed_objects = failed;
        let held = held.into_iter().map(|(id, hold)| (Task::Apply(id), hold));
        show(&mut self.objects, held.collect(), reporter);
    }
}

fn show(shown: &mut IndexMap<Task, Hold>, holds: IndexMap<Task, Hold>, reporter: &Reporter) {
    for task in shown.keys().filter(|task| !holds.contains_key(*task)) {
        reporter.lift_hold(task.clone());
    }
    for (task, hold) in &holds {
        if shown.get(task) != Some(hold) {
            reporter.hold(task.clone(), hold.clone());
        }
    }
    *shown = holds;
}

pub fn task_of(job: Job, state: &State) -> Task {
    let name = |artifact: usize| state.artifacts[artifact].outline.name.clone();
    match job {
        Job::LoadConfig => Task::Config,
        Job::Build(artifact) => Task::Build(name(artifact)),
        Job::Test(artifact) => Task::Test(name(artifact)),
        Job::Sync(artifact) => Task::Sync(name(artifact)),
        Job::AfterHooks(module) => Task::BuildHooks(module),
        Job::Deploy => Task::Deploy,
    }
}
