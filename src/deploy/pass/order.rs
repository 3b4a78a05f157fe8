//! Tells `plan::Holds` what is unfinished, and the caller what is held and when to call again.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::select_all;
use serde_json::Value;

use super::Pass;
use crate::config::model::ApplyMode;
use crate::event::Hold;
use crate::manifest::{Object, ObjectId};
use crate::plan::{Unfinished, Wait};

impl Pass<'_> {
    /// Whether this process has yet to give the object or release its turn.
    pub(super) fn is_first(&self, id: &ObjectId) -> bool {
        !self.deployer.visited.contains_key(id)
    }

    /// Whether its rollouts are to be checked even if it is unchanged, since the deploy before
    /// this one may have been cut short.
    pub(super) fn is_unchecked(&self, id: &ObjectId) -> bool {
        self.deployer.visited.get(id) != Some(&true)
    }

    pub(super) fn visit(&mut self, id: &ObjectId) {
        if self.is_unchecked(id) {
            self.deployer.visited.insert(id.clone(), true);
        }
    }

    pub(super) fn watch_rollout(&mut self, index: usize, object: &Arc<Object>) {
        let options = self.request.rollouts[index].as_ref();
        let Some(options) = options.filter(|it| it.selectors.kind_of(&object.id).is_some()) else {
            return;
        };
        if self.is_first(&object.id) {
            self.deployer.first_rollouts.insert(object.id.clone());
        }
        self.visit(&object.id);
        if self.started.insert(object.id.clone()) {
            (self.deployed.rollouts).push((object.clone(), options.clone()));
        }
    }

    /// Makes later steps aware of the object's rollout, if that has not succeeded.
    pub(super) fn note_rollout(&mut self, index: usize, id: &ObjectId) {
        let is_running = self.started.contains(id) || self.request.rolling_out.contains(id);
        if is_running || self.request.failed_rollouts.contains(id) {
            self.holds.add(Unfinished {
                module: index,
                hold: Hold::Rollout(id.clone()),
                has_failed: !is_running,
                is_first: self.deployer.first_rollouts.contains(id),
            });
        }
    }

    pub(super) fn note_waiting(&mut self, index: usize, id: &ObjectId, hold: Hold) {
        self.deployed.awaits |= matches!(hold, Hold::Rollout(_));
        self.holds.add(Unfinished {
            module: index,
            has_failed: self.has_failed_with_no_retry(&hold),
            is_first: self.is_first(id),
            hold,
        });
    }

    pub(super) fn note_failure(&mut self, index: usize, id: &ObjectId) {
        self.holds.add(Unfinished {
            module: index,
            hold: Hold::After(id.clone()),
            has_failed: true,
            is_first: false,
        });
    }

    /// Whether only the user can lift the hold.
    pub(super) fn has_failed_with_no_retry(&self, hold: &Hold) -> bool {
        match hold {
            Hold::Image(artifact) => {
                let mut images = self.request.held_images.iter();
                images.any(|held| held.artifact == *artifact && !held.is_building)
            }
            Hold::Rollout(id) => {
                self.request.failed_rollouts.contains(id) && !self.started.contains(id)
            }
            Hold::After(id) => self.deployer.failed.contains_key(id),
            _ => false,
        }
    }

    /// `run --continue-on-error` waits for nothing after a failure, which may be what it needs.
    pub(super) fn has_given_up_waiting(&self) -> bool {
        !self.is_dev() && (self.has_failed || !self.deployer.failed.is_empty())
    }

    pub(super) fn wait(&mut self, index: usize, for_rollouts: bool) {
        let settings = self.settings(index);
        self.holds.wait(Wait {
            for_rollouts: for_rollouts && !self.has_given_up_waiting(),
            is_strict: settings.mode == ApplyMode::Sequential && !settings.continue_on_error,
        });
    }

    pub(super) fn pause_hold(&self, id: &ObjectId) -> Option<Hold> {
        self.request.paused.contains(id).then_some(Hold::Paused)
    }

    pub(super) fn image_hold(&self, body: &Value) -> Option<Hold> {
        let named = (self.request.held_images.iter()).filter(|held| held.is_named_in(body));
        let held = named.min_by_key(|held| held.is_building)?;
        Some(Hold::Image(held.artifact.clone()))
    }

    /// A prune that waits for the user is worth a word, or the removal would seem to be ignored.
    pub(super) fn postpone_pruning(&mut self) {
        self.deployed.awaits = true;
        let mut unfinished = self.holds.unfinished().iter();
        let cause = unfinished.find(|it| it.has_failed).map(|it| &it.hold);
        let name = match cause.filter(|_| self.is_dev()) {
            Some(Hold::Rollout(id) | Hold::After(id)) => id.to_string(),
            Some(Hold::Image(artifact)) => format!("the build of {artifact}"),
            Some(_) => "a deploy hook".to_owned(),
            None => return,
        };
        if self.deployer.prune_blocker.replace(name.clone()) != Some(name.clone()) {
            let notice = format!("What has left the manifests stays until {name} is fixed.");
            self.deployer.target.reporter.notice(notice);
        }
    }

    pub(super) fn report_waits(&mut self) {
        let unfinished = self.holds.unfinished();
        let has_rollouts = unfinished.iter().any(Unfinished::is_rollout);
        let is_settled = !self.deployed.awaits
            && !self.deployed.has_deferred_prunes
            && unfinished.iter().all(Unfinished::is_rollout)
            && self.deployed.held.is_empty()
            && !self.deployer.kept.values().any(|it| it.is_temporary())
            && self.wakeups.is_empty();
        self.deployer.is_settled = is_settled && !self.has_failed && !self.is_halted;
        self.deployed.awaits &= has_rollouts && !self.is_halted;
        if !self.wakeups.is_empty() && !self.is_halted {
            let first = select_all(std::mem::take(&mut self.wakeups));
            self.deployed.resume = Some(first.map(drop).boxed());
        }
    }
}
