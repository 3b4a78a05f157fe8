//! Removes what has left the manifests.

use std::collections::HashSet;

use super::Pass;
use crate::deploy::remove::{Candidates, Purpose, Removal, leftovers};
use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::plan::holds_data;

impl Pass<'_> {
    /// Gives the names that can leave the record.
    pub(super) async fn prune(&mut self) -> Result<HashSet<ObjectId>> {
        if self.leftovers().is_empty() {
            return Ok(HashSet::new());
        }
        // What others have claimed or taken over since it was read must not be deleted.
        self.inventory.read_again().await?;
        self.parts
            .iter()
            .for_each(|part| self.inventory.open(&part.settings.selection));
        let (target, mut candidates) = (self.deployer.target.clone(), self.leftovers());
        let ceded = self.cede_to_releases(&mut candidates);
        let holder = target.options.holder.as_ref();
        let (own, others): (Vec<_>, Vec<_>) = self
            .inventory
            .homes()
            .partition(|(record, _)| self.scope.covers(record, holder));
        if own.iter().any(|(record, _)| {
            self.scope.selections.contains(&record.selection) && record.holder.as_ref() != holder
        }) {
            let warning =
                Error::new("not pruning: another devloop has deployed this project since");
            self.deployer
                .warnings
                .once(&warning.hint("start this one again to take the deployment back"));
            return Ok(HashSet::new());
        }
        let removal = Removal {
            target: &target,
            purpose: Purpose::Prune,
            others,
            own_homes: Vec::new(),
            staying: &self.parts,
            dry_run: false,
            grace_period: self.deployer.grace_period,
        };
        let mut removed = removal.remove(&candidates, self.results).await?;
        // What went with a release but is still declared comes back in the pass that follows.
        self.is_stale |= removed
            .iter()
            .any(|id| self.declared_in(id).next().is_some());
        removed.extend(ceded.iter().cloned());
        ceded
            .iter()
            .for_each(|id| drop(self.deployer.known.remove(id)));
        for id in candidates.keys() {
            self.deployed
                .removed
                .extend(self.deployer.forget_object(id));
            let has_data = holds_data(id) || self.declared_in(id).any(holds_data);
            if has_data && !removed.contains(id) {
                self.deployer.spared.insert(id.clone());
            }
        }
        Ok(removed)
    }

    pub(super) fn leftovers(&self) -> Candidates {
        let holder = self.deployer.target.options.holder.as_ref();
        let mut leftovers = leftovers(
            self.inventory
                .records()
                .filter(|record| self.scope.covers(record, holder)),
            &self.parts,
        );
        leftovers.retain(|id, _| !self.deployer.spared.contains(id));
        leftovers
    }
}
