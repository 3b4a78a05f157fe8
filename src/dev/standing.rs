//! Whether the edits to some artifacts and to the manifests have gone out. Nothing here does I/O.
//!
//! A failure counts only if it is of the newest inputs, and no work that is under way could mend it.

use std::collections::BTreeSet;

use super::action::Job;
use super::decide::decide;
use super::state::State;
use crate::event::Hold;

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    /// Work is running, or will start with no help.
    Busy,
    /// These have failed, or with a hold wait for the user.
    Stuck(Vec<(Job, Option<Hold>)>),
    Done,
}

pub fn standing(state: &State, artifacts: Vec<usize>) -> Standing {
    let holds = decide(state).holds;
    let hold_of = |job| {
        holds
            .iter()
            .find(|(held, _)| *held == job)
            .map(|(_, hold)| hold)
    };
    let of_job = |job| match hold_of(job) {
        Some(hold @ (Hold::Manual | Hold::Paused | Hold::Loop(_))) => {
            Standing::Stuck(vec![(job, Some(hold.clone()))])
        }
        // What it requires is looked at too, and speaks for it.
        Some(Hold::Requires(_)) => Standing::Done,
        _ if state.slot(job).is_running() => Standing::Busy,
        _ if state.slot(job).has_failed() => Standing::Stuck(vec![(job, None)]),
        _ if state.slot(job).is_due() => Standing::Busy,
        _ => Standing::Done,
    };
    let (config, deploy) = (of_job(Job::LoadConfig), of_job(Job::Deploy));
    if config != Standing::Done {
        return config;
    }
    let (mut stuck, mut is_busy, mut is_final) = (Vec::new(), false, false);
    for index in with_required(state, artifacts) {
        let artifact = &state.artifacts[index];
        let hooks = state
            .awaits_hooks(artifact)
            .then_some(artifact.outline.module);
        let jobs = [Job::Build(index), Job::Sync(index)].into_iter();
        let mut jobs = jobs
            .chain(hooks.map(Job::AfterHooks))
            .chain([Job::Test(index)]);
        match jobs.find(|job| state.slot(*job).is_due() || state.slot(*job).is_running()) {
            Some(_) if artifact.sync.is_running() => is_busy = true,
            job => match job.map_or(Standing::Done, of_job) {
                Standing::Busy => is_busy = true,
                Standing::Stuck(jobs) => {
                    is_final |= artifact.outline.requires.is_empty();
                    stuck.extend(
                        jobs.into_iter()
                            .filter(|it| !stuck.contains(it))
                            .collect::<Vec<_>>(),
                    );
                }
                Standing::Done => {}
            },
        }
    }
    match deploy {
        Standing::Busy => return Standing::Busy,
        _ if is_busy && !is_final => return Standing::Busy,
        Standing::Stuck(jobs) => stuck.extend(jobs),
        Standing::Done => {}
    }
    match stuck.is_empty() {
        true => Standing::Done,
        false => Standing::Stuck(stuck),
    }
}

fn with_required(state: &State, mut artifacts: Vec<usize>) -> BTreeSet<usize> {
    let mut all = BTreeSet::new();
    while let Some(index) = artifacts.pop() {
        if all.insert(index) {
            artifacts.extend(&state.artifacts[index].outline.requires);
        }
    }
    all
}
