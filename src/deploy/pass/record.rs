//! A pass's writes to the inventory.

use std::collections::HashSet;

use super::Pass;
use crate::config::model::ApplyMode;
use crate::deploy::inventory::{Entry, Record, Selection};
use crate::deploy::parts::ModulePlan;
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::manifest::ObjectId;

impl Pass<'_> {
    /// A record lives in its module's namespace, so if the project creates that, it does so first.
    pub(super) async fn create_homes(&mut self) {
        for index in 0..self.parts.len() {
            let settings = self.settings(index);
            let id = ObjectId::new("", "Namespace", "", settings.namespace());
            let live = self
                .deployer
                .known
                .get(&id)
                .map(|known| known.live.as_ref());
            if self.is_halted || live.is_some_and(|live| live.is_none_or(|live| !live.terminating))
            {
                continue;
            }
            let is_first = || {
                self.parts
                    .iter()
                    .flat_map(|part| &part.items)
                    .next()
                    .is_some_and(|first| first.object().id == id)
            };
            match self.prerequisites.get(&id).cloned() {
                Some(home) if settings.mode == ApplyMode::Batch || is_first() => {
                    self.send_all(index, vec![home]).await
                }
                Some(_) => {}
                None => self.create_implied(index, |implied| *implied == id).await,
            }
        }
    }

    /// Lists every name before its object can exist. With `takes_over`, the records become this
    /// process's to prune and clean up.
    pub(super) async fn record_names(&mut self, takes_over: bool) -> Result<()> {
        let (holder, mut is_due) = (self.deployer.target.options.holder.clone(), false);
        for part in &self.parts {
            let stored = self.inventory.stored(&part.settings.selection);
            let is_new =
                |id: &&ObjectId| stored.is_none_or(|record| !record.objects.contains_key(id));
            let new: Vec<_> = part.names().map(|(id, _)| id).filter(is_new).collect();
            let changes_hands = takes_over && stored.is_some_and(|record| record.holder != holder);
            if changes_hands && stored.is_some_and(|record| record.holder.is_some()) {
                let warning = Error::new("taking this deployment over from another `devloop dev`");
                self.deployer.warnings.once(
                    &warning.note("if that one still runs, it will no longer prune or clean up"),
                );
            }
            is_due |= changes_hands || !new.is_empty();
            let is_elsewhere = |id: &ObjectId| {
                self.inventory
                    .records()
                    .any(|record| record.objects.contains_key(id))
            };
            self.unused.extend(
                new.into_iter()
                    .filter(|id| !self.deployer.known.contains_key(id) && !is_elsewhere(id))
                    .cloned(),
            );
            self.inventory.open(&part.settings.selection);
        }
        if !is_due {
            return Ok(());
        }
        let parts = &self.parts;
        let change = |record: &mut Record| {
            let Some(part) = part_of(parts, &record.selection) else {
                return;
            };
            if takes_over || record.objects.is_empty() {
                record.holder.clone_from(&holder);
            }
            for (id, version) in part.names() {
                entry(record, id, version);
            }
        };
        self.inventory.update(change).await
    }

    /// Takes out what was removed, and stores the proofs that let the next run skip objects. An
    /// edit in `dev` is not worth that write.
    pub(super) async fn record_outcome(&mut self, removed: &HashSet<ObjectId>) -> Result<()> {
        let has_same_names =
            removed.is_empty() && self.unused.is_empty() && !self.results.has(&[Outcome::Created]);
        if self.is_cut_off || (self.is_dev() && !self.is_full() && has_same_names) {
            return Ok(());
        }
        let (parts, known, unused) = (&self.parts, &self.deployer.known, &self.unused);
        let (scope, holder) = (self.scope, self.deployer.target.options.holder.as_ref());
        let is_complete = self.is_complete();
        let declared: HashSet<_> = parts
            .iter()
            .flat_map(ModulePlan::names)
            .map(|(id, _)| id)
            .collect();
        let change = |record: &mut Record| {
            let part = part_of(parts, &record.selection);
            if scope.covers(record, holder) {
                // An object that moved to another module is on that one's record by now.
                let own: HashSet<_> = part
                    .into_iter()
                    .flat_map(ModulePlan::names)
                    .map(|(id, _)| id)
                    .collect();
                let has_moved = |id| is_complete && declared.contains(id) && !own.contains(id);
                let leaving: Vec<_> = record
                    .objects
                    .keys()
                    .filter(|id| removed.contains(id) || unused.contains(id) || has_moved(*id))
                    .cloned()
                    .collect();
                leaving
                    .iter()
                    .for_each(|id| drop(record.objects.remove(id)));
            } else if is_complete && parts.iter().any(|part| supersedes(part, record)) {
                record.objects.clear();
            }
            // This also restores what a concurrent delete took out.
            if record.objects.is_empty() && part.is_some() {
                record.holder = holder.cloned();
            }
            for (id, version) in part.into_iter().flat_map(ModulePlan::names) {
                if let Some(known) = known.get(id).filter(|known| known.applied.is_some()) {
                    let proof = known.live.as_ref().and_then(|live| live.proof.clone());
                    entry(record, id, version).proof = proof.unwrap_or_default();
                }
            }
        };
        self.inventory.update(change).await
    }
}

fn part_of<'p, 'a>(
    parts: &'p [ModulePlan<'a>],
    selection: &Selection,
) -> Option<&'p ModulePlan<'a>> {
    parts
        .iter()
        .find(|part| part.settings.selection == *selection)
}

fn entry<'r>(record: &'r mut Record, id: &ObjectId, version: &str) -> &'r mut Entry {
    let entry = record.objects.entry(id.clone()).or_default();
    version.clone_into(&mut entry.version);
    entry
}

/// Whether another deployment of the same module has just been overwritten in full.
fn supersedes(part: &ModulePlan, other: &Record) -> bool {
    if part.settings.selection.module != other.selection.module {
        return false;
    }
    let own: HashSet<_> = part.names().map(|(id, _)| id).collect();
    other.objects.keys().all(|id| own.contains(id))
}
