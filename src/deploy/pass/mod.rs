//! One pass over the project: record the names, deploy module by module, then prune.

mod deferred;
mod detect_unchanged;
mod handover;
mod hooks;
mod objects;
mod prune;
mod record;
mod releases;
mod wave;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use hooks::has_any as has_hooks;

use super::inventory::{Inventory, Scope};
use super::parts::{Item, ModulePlan};
use super::place::DesiredObject;
use super::{Deployer, Job, Results, Settings};
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::manifest::ObjectId;

/// How much a pass looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ApplyScope {
    /// Every object, as it is in the cluster.
    Cluster,
    /// Every declared object, trusting what the last pass left.
    Project,
    /// The same, but its parts hold only what an edit touched.
    Edit,
}

pub struct Pass<'a> {
    deployer: &'a mut Deployer,
    job: &'a Job<'a>,
    results: &'a mut Results,
    inventory: Inventory,
    parts: Vec<ModulePlan<'a>>,
    scope: &'a Scope,
    reach: ApplyScope,
    /// The project's Namespaces and CRDs.
    containers: HashMap<ObjectId, Arc<DesiredObject>>,
    /// Names that this pass recorded, and that are sure not to have been created.
    unused: HashSet<ObjectId>,
    has_failed: bool,
    /// Nothing new may start.
    is_halted: bool,
    /// Something that the last pass left is gone, so a full pass must follow.
    is_stale: bool,
    /// The cluster has stopped answering.
    is_cut_off: bool,
}

impl<'a> Pass<'a> {
    pub fn new(
        deployer: &'a mut Deployer,
        job: &'a Job<'a>,
        results: &'a mut Results,
        inventory: Inventory,
        parts: Vec<ModulePlan<'a>>,
        scope: &'a Scope,
        reach: ApplyScope,
    ) -> Self {
        let declared = parts
            .iter()
            .flat_map(|part| part.items.iter().filter_map(Item::desired));
        let containers =
            declared.filter(|desired| desired.id().is_namespace() || desired.id().is_crd());
        let containers = containers
            .map(|desired| (desired.id().clone(), desired.clone()))
            .collect();
        let unused = HashSet::new();
        Self {
            deployer,
            job,
            results,
            inventory,
            parts,
            scope,
            reach,
            containers,
            unused,
            has_failed: false,
            is_halted: false,
            is_stale: false,
            is_cut_off: false,
        }
    }

    /// Gives the inventory as it now stands, or None if the cluster turned out to have changed.
    pub async fn run(mut self) -> Result<Option<Inventory>> {
        self.refuse_hopeless_kinds().await?;
        let applied = self.apply_all().await;
        self.has_failed |= applied.is_err();
        (0..self.parts.len()).for_each(|index| self.show(index));
        self.remember_objects();
        let mut removed = Ok(HashSet::new());
        if self.is_complete() {
            removed = self.prune().await;
        }
        let recorded = self
            .record_outcome(removed.as_ref().unwrap_or(&HashSet::new()))
            .await;
        self.results.verdict(!self.is_halted)?;
        applied.and(removed).and(recorded)?;
        Ok((!self.is_stale).then_some(self.inventory))
    }

    async fn apply_all(&mut self) -> Result<()> {
        if self.is_full() {
            self.detect_unchanged(0).await?;
        }
        self.create_homes().await;
        if self.is_halted {
            return Ok(());
        }
        self.record_names(self.is_full()).await?;
        let mut has_deployed = false;
        for index in 0..self.parts.len() {
            let (has_releases, has_objects) =
                (self.has_due_releases(index), self.has_due_objects(index));
            if (has_releases || has_objects)
                && std::mem::replace(&mut has_deployed, true)
                && self.job.waits_between_modules
            {
                self.await_rollouts().await?;
            }
            if has_releases {
                self.deploy_releases(index).await?;
            }
            if has_objects && !self.is_halted {
                self.deploy_objects(index).await?;
            }
            if self.is_halted {
                break;
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.reach == ApplyScope::Cluster
    }

    fn is_edit(&self) -> bool {
        self.reach == ApplyScope::Edit
    }

    /// Whether its parts are the whole project, and all went out.
    fn is_complete(&self) -> bool {
        !self.has_failed && !self.is_stale && !self.is_edit() && self.job.prunes
    }

    fn settings(&self, index: usize) -> &'a Settings {
        self.parts[index].settings
    }

    fn is_due(&self, item: &Item) -> bool {
        item.desired()
            .is_none_or(|desired| !self.deployer.is_current(desired))
    }

    fn fail(&mut self, index: usize, id: &ObjectId, error: Error) {
        self.results.fail(id, error);
        self.has_failed = true;
        self.is_halted |= !self.settings(index).continue_on_error;
    }

    fn show(&mut self, index: usize) {
        (0..self.parts[index].items.len()).for_each(|item| self.show_item(index, item));
    }

    fn show_item(&mut self, index: usize, item: usize) {
        let item = &self.parts[index].items[item];
        if !self.is_due(item) {
            self.results
                .record(&item.object().id, Outcome::Unchanged, None, Vec::new());
        }
        self.results.flush(&item.object().id);
    }

    fn remember_objects(&mut self) {
        let desired = self.parts.iter().flat_map(ModulePlan::desired);
        let objects = desired.map(|desired| &desired.object);
        if !self.is_edit() {
            self.deployer.objects = objects.cloned().collect();
            return;
        }
        let edited: HashMap<_, _> = objects.map(|object| (&object.id, object)).collect();
        for object in &mut self.deployer.objects {
            if let Some(&new) = edited.get(&object.id) {
                *object = new.clone();
            }
        }
    }

    /// After a failure nothing is awaited, as what it needs may be what failed.
    async fn await_rollouts(&mut self) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        let waited = self
            .job
            .interrupt
            .run_until_cancelled(self.deployer.await_rollouts());
        waited.await.unwrap_or_else(|| Err(Error::cancelled()))
    }
}
