//! Removes what has left the manifests.

use std::collections::HashMap;

use futures::future::join_all;

use super::Pass;
use crate::cluster::Detail;
use crate::deploy::inventory::{declared, mark_unsettled};
use crate::deploy::parts::ModulePlan;
use crate::deploy::remove::{Removal, Removed};
use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::plan::exclusive_resources;
use crate::plan::ownership::{Candidates, KeepReason};

impl Pass<'_> {
    pub(super) async fn prune(&mut self) -> Result<()> {
        self.prune_only(|_| true).await
    }

    /// Prunes ahead of the rest each object that has what a declared one needs, such as a node port.
    pub(super) async fn prune_predecessors(&mut self) -> Result<()> {
        if !self.has_seen_everything() {
            return Ok(());
        }
        let predecessors = self.find_predecessors().await;
        if predecessors.is_empty() {
            return Ok(());
        }
        if self.request.defers_pruning {
            self.deployed.has_deferred_prunes = true;
            self.predecessors = predecessors;
            return Ok(());
        }
        self.prune_only(|id| predecessors.values().any(|old| old == id))
            .await?;
        for (new, old) in &predecessors {
            if self.off_record.contains(old) {
                self.deployer.failed.remove(new);
            }
        }
        Ok(())
    }

    /// What is on the deployment's record and no longer declared, but for what is known to stay,
    /// and what has left a release.
    pub(super) fn leftovers(&mut self) -> Candidates {
        let (_, mut leftovers) = self.inventory.leftovers(&declared(&self.parts));
        let kept = &mut self.deployer.kept;
        kept.retain(|id, _| leftovers.contains_key(id));
        leftovers.retain(|id, _| {
            !self.off_record.contains(id) && kept.get(id).is_none_or(KeepReason::is_temporary)
        });
        leftovers.extend(self.deployer.releases.leftovers());
        mark_unsettled(&mut leftovers, self.scope, self.deployer.started_at);
        leftovers.retain(|id, candidate| {
            !(candidate.is_file_unsettled
                && matches!(kept.get(id), Some(KeepReason::UnsettledFile(_))))
        });
        leftovers
    }

    /// For each object that is due, the leftover in its way.
    async fn find_predecessors(&mut self) -> HashMap<ObjectId, ObjectId> {
        let desired = self.parts.iter().flat_map(ModulePlan::desired);
        let needs: Vec<_> = desired
            .filter(|desired| !self.deployer.is_current(desired))
            .map(|desired| {
                (
                    desired.clone(),
                    exclusive_resources(desired.id(), &desired.object.body),
                )
            })
            .filter(|(_, needed)| !needed.is_empty())
            .collect();
        if needs.is_empty() {
            return HashMap::new();
        }
        let leftovers = self.leftovers();
        let cluster = &self.deployer.target.cluster;
        // One that cannot be read stays, and the server then says what its successor lacks.
        let successors = async |old: &ObjectId| {
            let mut alike = needs
                .iter()
                .filter(|(new, _)| new.id().is(&old.group, &old.kind))
                .peekable();
            let resource = alike.peek()?.0.resource.clone();
            let live = cluster.get(&resource, &old.namespace, &old.name, Detail::Whole);
            let held = exclusive_resources(old, &live.await.ok()??);
            let blocked = alike.filter(|(_, needed)| needed.iter().any(|it| held.contains(it)));
            Some(Vec::from_iter(
                blocked.map(|(new, _)| (new.id().clone(), old.clone())),
            ))
        };
        let found = join_all(leftovers.keys().map(successors)).await;
        found.into_iter().flatten().flatten().collect()
    }

    async fn prune_only(&mut self, is_chosen: impl Fn(&ObjectId) -> bool) -> Result<()> {
        // What others have declared or taken over since it was read must not be deleted.
        let cluster = self.deployer.target.cluster.clone();
        let confirmed = self.deployer.releases.confirm_leftovers(&cluster);
        tokio::join!(self.inventory.read_again(), confirmed).0?;
        let mut candidates = self.leftovers();
        candidates.retain(|id, _| is_chosen(id));
        let ids: Vec<_> = candidates.keys().cloned().collect();
        let declared = declared(&self.parts);
        let (selection, _) = self.inventory.leftovers(&declared);
        if selection.is_taken_over(&self.inventory.records(), self.scope) {
            let warning =
                Error::new("not pruning: another devloop has deployed this project since");
            let warning = warning.hint("start this one again to take the deployment back");
            self.deployer.warnings.once(&warning);
            return Ok(());
        }
        let mut removed = Removed::after(std::mem::take(&mut self.deployer.kept));
        let removal = Removal {
            grace_period: self.deployer.grace_period,
            ..Removal::for_prune(&self.inventory, &selection, &declared)
        };
        let outcome = removal.remove(candidates, &mut removed, self.results).await;
        self.deployer.kept = removed.kept;
        self.off_record.extend(removed.off_record);
        for id in &ids {
            self.deployed
                .removed
                .extend(self.deployer.forget_object(id));
        }
        outcome?;
        // What has to stay is on the deployment's record by now.
        let is_done = |id: &ObjectId| ids.contains(id) && !self.results.has_failed(id);
        self.deployer
            .releases
            .clear_leftovers(&cluster, is_done)
            .await
    }
}
