//! What is left to do after the stop, when a deployment with the helper would stay behind.

use super::slot::Slot;
use super::state::{ArtifactState, Automatic, DeployState, State};
use crate::build::Outline;

impl State {
    /// Drops all that was due. Every artifact but the `replaced` ones keeps its deployed image.
    pub(super) fn leave(&mut self, replaced: &[usize]) {
        let is_all_held = self.is_paused || !self.automatic.allows_live_updates();
        for (index, artifact) in self.artifacts.iter_mut().enumerate() {
            let old = std::mem::take(artifact);
            let is_replaced = replaced.contains(&index);
            let has_edits = old.sync.is_due() || old.build.is_due();
            *artifact = ArtifactState {
                outline: Outline {
                    requires: Vec::new(),
                    has_tests: false,
                    ..old.outline
                },
                build: if is_replaced {
                    Slot::due()
                } else {
                    Slot::default()
                },
                built: old.deployed.clone(),
                good: old.deployed.clone(),
                deployed: old.deployed,
                is_replaced_on_exit: is_replaced,
                has_held_edits: has_edits && (is_all_held || old.is_paused),
                ..ArtifactState::default()
            };
        }
        self.after_hooks.fill(Slot::default());
        self.config = Slot::default();
        self.deploy = DeployState::default();
        self.deploy.awaits_first_images = true;
        self.rolling_out.clear();
        self.failed_rollouts.clear();
        self.automatic = Automatic::ALL;
        (self.is_stopping, self.is_paused, self.is_leaving) = (false, false, true);
    }
}
