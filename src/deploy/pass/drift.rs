//! Tells the drift watcher how this pass has left each object.

use std::collections::HashSet;

use super::Pass;
use crate::deploy::parts::ModulePlan;

impl Pass<'_> {
    /// Only an object with the project's label, or Helm's, can be watched. One that is held stays
    /// tracked in the version that was last applied.
    pub(super) fn track_drift(&self) {
        let deployer = &*self.deployer;
        let Some(drift) = &deployer.drift else {
            return;
        };
        let declared = || self.parts.iter().flat_map(ModulePlan::desired);
        if !self.is_edit() {
            let ids: HashSet<_> = declared().map(|desired| desired.id()).collect();
            drift.retain_declared(&ids);
        }
        for desired in declared() {
            let known = deployer.known.get(desired.id());
            let live = known.and_then(|known| known.applied.as_ref().and(known.live.as_ref()));
            match live.filter(|live| live.belongs_to(&deployer.target.project)) {
                Some(live) if deployer.is_current(desired) => drift.track(desired, live),
                Some(_) => {}
                None => drift.untrack(desired.id()),
            }
        }
        // A release that is never upgraded is not put back either.
        let releases = self
            .parts
            .iter()
            .flat_map(|it| it.releases.iter().zip(&it.release_ids));
        let upgraded: HashSet<_> = releases
            .filter(|(it, _)| it.upgrades())
            .map(|(_, id)| id)
            .collect();
        let applied = deployer
            .releases
            .applied()
            .filter(|(id, ..)| upgraded.contains(id));
        drift.track_releases(applied, deployer.releases.running());
    }
}
