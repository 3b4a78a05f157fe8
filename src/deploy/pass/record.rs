//! A pass's writes to the inventory.

use std::collections::HashSet;

use super::Pass;
use crate::config::model::ApplyMode;
use crate::deploy::inventory::{declared, file_of};
use crate::deploy::parts::ModulePlan;
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::manifest::ObjectId;
use crate::plan::ownership::{KeepReason, Record};

impl Pass<'_> {
    /// A record lives in one of the modules' namespaces, so if the project creates that, it does so first.
    pub(super) async fn create_inventory_namespaces(&mut self) {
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
                Some(namespace) if settings.mode == ApplyMode::Batch || is_first() => {
                    self.send_all(index, vec![namespace]).await
                }
                Some(_) => {}
                None => self.create_implied(index, |implied| *implied == id).await,
            }
        }
    }

    /// Lists every name before its object can exist. With `takes_over`, the modules become this
    /// process's to prune and clean up.
    pub(super) async fn record_names(&mut self, takes_over: bool) -> Result<()> {
        let (scope, parts) = (self.scope, &self.parts);
        let (records, declared) = (self.inventory.records(), declared(parts));
        let own = scope.find(&records, Some(&declared));
        for (id, version) in parts.iter().flat_map(ModulePlan::names) {
            if !self.deployer.known.contains_key(id) && !records.iter().any(|it| it.lists(id)) {
                self.unused.insert(id.clone());
            }
            if self.deployer.is_dev() && !self.deployer.ever_declared.contains_key(id) {
                self.deployer
                    .ever_declared
                    .insert(id.clone(), version.into());
            }
        }
        let mut modules = own.iter().flat_map(|record| &record.modules);
        if takes_over
            && modules.any(|(name, module)| {
                scope.modules.contains_key(name)
                    && module.dev_run_id.is_some()
                    && module.dev_run_id != scope.dev_run_id
            })
        {
            let warning = Error::new("taking this deployment over from another `devloop dev`");
            let warning =
                warning.note("if that one still runs, it will no longer prune or clean up");
            self.deployer.warnings.once(&warning);
        }
        if !takes_over
            && own
                .first()
                .is_some_and(|record| self.is_recorded_in(record))
        {
            return Ok(());
        }
        let edit = |record: &mut Record| {
            record.declare(scope, &declared, takes_over);
            for part in parts {
                let module = record.module_mut(scope, &part.settings.module);
                for desired in part.desired() {
                    module.list(desired.id(), &desired.object.version).file =
                        file_of(&desired.object, scope);
                }
            }
        };
        self.inventory.update_own(&declared, edit).await
    }

    /// Whether the record has each name under its module, and with its file.
    fn is_recorded_in(&self, record: &Record) -> bool {
        self.parts.iter().all(|part| {
            let module = record.modules.get(&part.settings.module);
            let entry = |id| {
                module?
                    .objects
                    .get(id)
                    .filter(|entry| !entry.is_left_behind)
            };
            part.names().all(|(id, _)| entry(id).is_some())
                && part.desired().all(|desired| {
                    entry(desired.id())
                        .is_some_and(|it| it.file == file_of(&desired.object, self.scope))
                })
        })
    }

    /// Takes out what was removed, and stores the proofs that let the next run skip objects. An
    /// edit in `dev` is not worth that write.
    pub(super) async fn record_outcome(&mut self) -> Result<()> {
        let has_same_names = self.off_record.is_empty()
            && self.unused.is_empty()
            && !self.results.has(&[Outcome::Created, Outcome::Kept]);
        if self.is_cut_off || (self.is_dev() && !self.is_full() && has_same_names) {
            return Ok(());
        }
        let (scope, declared, is_complete) =
            (self.scope, declared(&self.parts), self.is_complete());
        let leaving: HashSet<_> = self.off_record.union(&self.unused).cloned().collect();
        let left_behind: HashSet<_> = (self.deployer.kept.iter())
            .filter(|(_, reason)| **reason == KeepReason::LeftBehind)
            .map(|(id, _)| id.clone())
            .collect();
        let edit = |record: &mut Record| {
            record.settle(scope, &leaving, &left_behind);
            if is_complete {
                record.drop_moved(scope, &declared);
            }
            // This also restores what a concurrent delete took out.
            for part in &self.parts {
                let module = record.module_mut(scope, &part.settings.module);
                for desired in part.desired() {
                    let known = self.deployer.known.get(desired.id());
                    let Some(known) = known.filter(|known| known.applied.is_some()) else {
                        continue;
                    };
                    let entry = module.list(desired.id(), &desired.object.version);
                    let proof = known.live.as_ref().and_then(|live| live.proof.clone());
                    entry.proof = proof.unwrap_or_default();
                    entry.file = file_of(&desired.object, scope);
                }
            }
        };
        self.inventory.update_own(&declared, edit).await
    }
}
