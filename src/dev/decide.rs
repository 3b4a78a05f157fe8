//! What to start or cancel next, and why the rest waits. Nothing here does I/O.

use super::action::{Action, Deploy, HeldArtifact, Job};
use super::slot::Slot;
use super::state::{ArtifactState, State};
use crate::event::Hold;

#[derive(Debug, Default)]
pub struct Decision {
    pub actions: Vec<Action>,
    /// Work that is due and has not failed, but cannot start.
    pub holds: Vec<(Job, Hold)>,
}

/// Where an artifact's build stands, with those of the artifacts that it requires.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outlook {
    Settled,
    /// It is running, or will start without any help.
    Active,
    /// It needs an edit or a key.
    Stuck,
}

pub fn decide(state: &State) -> Decision {
    let mut decision = Decision::default();
    if state.is_stopping || state.config.is_due() {
        decision.stop_for_config(state);
        return decision;
    }
    let outlooks = outlooks(state);
    for index in 0..state.artifacts.len() {
        let will_sync = decision.sync(state, index);
        decision.build(state, index, &outlooks, will_sync);
        decision.test(state, index, outlooks[index]);
    }
    decision.after_hooks(state, &outlooks);
    decision.deploy(state, &outlooks);
    decision
}

impl Decision {
    /// A new config is loaded once no job of the old one is left.
    fn stop_for_config(&mut self, state: &State) {
        let mut is_idle = true;
        for job in state.jobs() {
            let slot = state.slot(job);
            is_idle &= !slot.is_running();
            if slot.can_be_cancelled() && (state.is_stopping || job != Job::LoadConfig) {
                self.actions.push(Action::Cancel(job));
            }
        }
        if state.is_stopping {
            return;
        }
        if is_idle && state.config.is_waiting() {
            let hold = pause(state.is_paused).or(hold_of(&state.config, true));
            self.start_or_hold(Action::LoadConfig, hold);
        }
        if state.deploy.slot.is_waiting() {
            self.holds.push((Job::Deploy, Hold::Config));
        }
    }

    fn start_or_hold(&mut self, action: Action, hold: Option<Hold>) {
        match hold {
            Some(hold) => self.holds.push((action.job(), hold)),
            None => self.actions.push(action),
        }
    }

    /// Returns whether a sync is running or starts now.
    fn sync(&mut self, state: &State, index: usize) -> bool {
        let artifact = &state.artifacts[index];
        // A builder that runs on this machine may have made the edit itself.
        let may_cancel = artifact.is_live && !artifact.outline.runs_on_host;
        if may_cancel && artifact.sync.is_outdated() && artifact.sync.can_be_cancelled() {
            self.actions.push(Action::Cancel(Job::Sync(index)));
        }
        if !artifact.sync.is_waiting() || artifact.build.is_running() {
            return artifact.sync.is_running();
        }
        let is_automatic = match artifact.is_live {
            true => state.automatic.allows_live_updates(),
            false => state.automatic.sync,
        };
        let is_allowed = is_automatic || artifact.is_requested;
        // Files that match no rule need a build, which may not have to wait for Enter.
        let is_dry_run = !(is_allowed || artifact.is_live)
            && state.automatic.build
            && artifact.syncable < artifact.sync.wanted();
        let hold = pause(state.is_paused || artifact.is_paused)
            .or(hold_of(&artifact.sync, is_allowed || is_dry_run));
        let starts = hold.is_none();
        let sync = Action::Sync {
            artifact: index,
            paths: artifact.unsynced.iter().cloned().collect(),
            is_dry_run,
        };
        self.start_or_hold(sync, hold);
        starts
    }

    fn build(&mut self, state: &State, index: usize, outlooks: &[Outlook], will_sync: bool) {
        let artifact = &state.artifacts[index];
        if artifact.build.is_outdated() && artifact.build.can_be_cancelled() {
            self.actions.push(Action::Cancel(Job::Build(index)));
        }
        if !artifact.build.is_waiting() || will_sync {
            return;
        }
        let mut required = artifact.outline.requires.iter();
        let due = required.find(|other| outlooks[**other] != Outlook::Settled);
        let requires = due.map(|other| Hold::Requires(name_of(state, *other)));
        let build = Action::Build {
            artifact: index,
            is_forced: artifact.is_forced,
        };
        self.start_or_hold(
            build,
            build_hold(state, artifact, &artifact.build).or(requires),
        );
    }

    fn test(&mut self, state: &State, index: usize, outlook: Outlook) {
        let artifact = &state.artifacts[index];
        if artifact.test.can_be_cancelled() && artifact.under_test != artifact.built {
            self.actions.push(Action::Cancel(Job::Test(index)));
        }
        let Some(image) = artifact
            .built
            .as_ref()
            .filter(|_| artifact.test.is_waiting())
        else {
            return;
        };
        let hold = if outlook == Outlook::Active {
            Some(Hold::Image(name_of(state, index)))
        } else if state.awaits_hooks(artifact) {
            Some(Hold::Hooks)
        } else {
            build_hold(state, artifact, &artifact.test)
        };
        self.start_or_hold(Action::Test(index, image.clone()), hold);
    }

    /// A module's hooks follow all the builds of one edit, but no build of another edit.
    fn after_hooks(&mut self, state: &State, outlooks: &[Outlook]) {
        let waiting = state.after_hooks.iter().enumerate();
        for (module, _) in waiting.filter(|(_, slot)| slot.is_waiting()) {
            let artifacts = || {
                let all = state.artifacts.iter().zip(outlooks);
                all.filter(|(artifact, _)| artifact.outline.module == module)
            };
            let waits_for = |building: &ArtifactState| {
                artifacts()
                    .any(|(built, _)| state.awaits_hooks(built) && built.edit == building.edit)
            };
            let building = artifacts()
                .find(|(artifact, outlook)| **outlook == Outlook::Active && waits_for(artifact));
            let hold = building.map(|(artifact, _)| Hold::Image(artifact.outline.name.clone()));
            self.start_or_hold(Action::RunAfterHooks(module), hold);
        }
    }

    fn deploy(&mut self, state: &State, outlooks: &[Outlook]) {
        let deploy = &state.deploy;
        if deploy.slot.is_running() {
            return;
        }
        let is_coming = |index: usize| is_coming(state, &state.artifacts[index], outlooks[index]);
        let mut renders = deploy.slot.is_waiting();
        if state.is_paused {
            let is_due = renders || (deploy.has_rendered && deploy.must_resume);
            return self
                .holds
                .extend(is_due.then_some((Job::Deploy, Hold::Paused)));
        }
        if renders {
            let first_image = (0..state.artifacts.len())
                .find(|index| deploy.awaits_first_images && is_coming(*index))
                .map(|index| Hold::Image(name_of(state, index)));
            let is_allowed = state.automatic.deploy || deploy.is_requested;
            if let Some(hold) = hold_of(&deploy.slot, is_allowed).or(first_image) {
                self.holds.push((Job::Deploy, hold));
                renders = false;
            }
        }
        let (mut images, mut held) = (Vec::new(), Vec::new());
        for (index, artifact) in state.artifacts.iter().enumerate() {
            let image = if renders {
                &artifact.good
            } else {
                &artifact.deployed
            };
            let is_building = is_coming(index);
            // A new good image goes out even if a newer one is coming, or steady edits would starve it.
            if image.is_none() || (is_building && *image == artifact.deployed) {
                held.push(HeldArtifact {
                    artifact: index,
                    is_building,
                });
            }
            images.push(image.clone());
        }
        let has_lifted_hold = (deploy.held.iter()).any(|it| held.binary_search(it).is_err());
        if renders || (deploy.has_rendered && (deploy.must_resume || has_lifted_hold)) {
            self.actions.push(Action::Deploy(Deploy {
                renders,
                is_outdated: state.is_leaving || (!renders && deploy.slot.is_due()),
                images,
                held,
                request: deploy.request.filter(|_| renders),
            }));
        }
    }
}

fn pause(is_paused: bool) -> Option<Hold> {
    is_paused.then_some(Hold::Paused)
}

fn hold_of(slot: &Slot, is_allowed: bool) -> Option<Hold> {
    let looping = slot.looping_on.clone().map(Hold::Loop);
    looping.or((!is_allowed).then_some(Hold::Manual))
}

/// Tests start by themselves when builds do.
fn build_hold(state: &State, artifact: &ArtifactState, slot: &Slot) -> Option<Hold> {
    pause(state.is_paused || artifact.is_paused).or(hold_of(
        slot,
        state.automatic.build || artifact.is_requested,
    ))
}

fn name_of(state: &State, artifact: usize) -> String {
    state.artifacts[artifact].outline.name.clone()
}

/// Whether the artifact may soon have a new good image, with no help from the user.
fn is_coming(state: &State, artifact: &ArtifactState, outlook: Outlook) -> bool {
    let is_checking = || {
        if state.awaits_hooks(artifact) {
            return !state.after_hooks[artifact.outline.module].has_failed();
        }
        let test = &artifact.test;
        test.is_running() || (test.is_waiting() && build_hold(state, artifact, test).is_none())
    };
    let has_new_image = artifact.built.is_some() && artifact.built != artifact.good;
    outlook == Outlook::Active || (has_new_image && is_checking())
}

fn outlooks(state: &State) -> Vec<Outlook> {
    let mut known = vec![None; state.artifacts.len()];
    (0..known.len())
        .map(|index| outlook(state, index, &mut known))
        .collect()
}

fn outlook(state: &State, index: usize, known: &mut [Option<Outlook>]) -> Outlook {
    if let Some(outlook) = known[index] {
        return outlook;
    }
    let (artifact, build) = (&state.artifacts[index], &state.artifacts[index].build);
    let own = match build_hold(state, artifact, build) {
        _ if !build.is_due() => Outlook::Settled,
        _ if build.has_failed() => Outlook::Stuck,
        Some(Hold::Loop(_)) if artifact.built.is_some() => Outlook::Settled,
        Some(_) => Outlook::Stuck,
        None => Outlook::Active,
    };
    let required = artifact.outline.requires.iter();
    let worst = required
        .map(|other| outlook(state, *other, known))
        .fold(own, Ord::max);
    let outlook = if build.is_running() {
        Outlook::Active
    } else {
        worst
    };
    known[index] = Some(outlook);
    outlook
}
