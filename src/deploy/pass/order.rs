//! Tells `plan::Holds` what is unfinished, and the caller what is held and when to call again.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::select_all;
use serde_json::Value;

use super::Pass;
use crate::config::model::ApplyMode;
use crate::error::Result;
use crate::event::Hold;
use crate::manifest::{Object, ObjectId};
use crate::plan::{Section, Unfinished, Wait, When};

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

    pub(super) fn image_hold(&self, body: &Value) -> Option<Hold> {
        let named = (self.request.held_images.iter()).filter(|held| held.is_named_in(body));
        let held = named.min_by_key(|held| held.is_building)?;
        Some(Hold::Image(held.artifact.clone()))
    }

    /// Leaves a release for a later pass.
    pub(super) fn hold(&mut self, release: &ObjectId, hold: Hold) {
        self.unfinished_releases.insert(release.clone(), hold);
    }

    /// The release is still under way, and can carry on once `wakeup` completes.
    #[allow(dead_code)]
    pub(super) fn resume_when(
        &mut self,
        release: &ObjectId,
        wakeup: impl Future<Output = ()> + Send + 'static,
    ) {
        self.hold(release, Hold::After(release.clone()));
        self.wakeups.push(wakeup.boxed());
    }

    pub(super) fn are_releases_due(&mut self, index: usize) -> bool {
        if !self.due_releases.contains_key(&index) {
            let is_due = self.has_due_releases(index);
            self.due_releases.insert(index, is_due);
        }
        self.due_releases[&index]
    }

    /// Why none of the module's releases may start.
    pub(super) fn hold_of_releases(&self, index: usize, releases: &[&ObjectId]) -> Option<Hold> {
        if !releases.iter().all(|id| self.is_first(id)) {
            return None;
        }
        // Only a render tells which images a chart uses, and the before-hooks come ahead of that.
        let config = &self.parts[index].module.config.deploy;
        let has_hooks = !Section::Helm.hooks(config, When::Before).is_empty();
        let building = (self.request.held_images.iter()).find(|it| has_hooks && it.is_building);
        let for_order = releases.iter().find_map(|id| self.holds.of_release(id));
        (for_order.cloned()).or(building.map(|held| Hold::Image(held.artifact.clone())))
    }

    pub(super) async fn advance_releases(
        &mut self,
        index: usize,
        groups: &[Vec<ObjectId>],
    ) -> Result<()> {
        let releases: Vec<_> = groups.iter().flatten().collect();
        let hold = (self.hold_of_releases(index, &releases))
            .or_else(|| self.hook_hold(index, Section::Helm));
        if let Some(hold) = hold {
            for id in releases {
                self.note_waiting(index, id, hold.clone());
                self.deployed.held.push((id.clone(), hold.clone()));
            }
        } else {
            if self.are_releases_due(index) {
                self.due_releases.insert(index, false);
                self.deploy_releases(index).await?;
            }
            for id in releases {
                self.note_release(index, id);
            }
        }
        self.wait(index, false);
        Ok(())
    }

    fn note_release(&mut self, index: usize, id: &ObjectId) {
        match self.unfinished_releases.get(id).cloned() {
            Some(hold) => {
                if hold != Hold::After(id.clone()) {
                    self.deployed.held.push((id.clone(), hold.clone()));
                }
                self.note_waiting(index, id, hold);
            }
            None if self.results.has_failed(id) => {
                self.visit(id);
                self.note_failure(index, id);
            }
            None => self.visit(id),
        }
        for object in self
            .deployer
            .release_objects
            .get(id)
            .cloned()
            .unwrap_or_default()
        {
            self.note_rollout(index, &object.id);
        }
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
