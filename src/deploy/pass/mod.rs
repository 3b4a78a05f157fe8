//! One walk through the deploy plan: record the names, take every step that can be taken, prune.
//!
//! A pass never waits for a rollout. It holds what has to follow one, and the next pass starts
//! from the top again and skips what is done.

mod deferred;
mod detect_unchanged;
mod drift;
mod failures;
mod hooks;
mod objects;
mod order;
mod prune;
mod record;
mod releases;
mod wave;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use deferred::Deferred;
use futures::future::BoxFuture;
pub use hooks::HookRuns;

use super::inventory::Inventory;
use super::parts::{Item, ModulePlan, deploy_plan};
use super::place::DesiredObject;
use super::release::Inputs;
use super::{DeployRequest, Deployed, Deployer, Results, Settings};
use crate::error::{Error, Result};
use crate::event::Outcome;
use crate::manifest::ObjectId;
use crate::plan::ownership::Scope;
use crate::plan::{DeployPlan, Holds, LiveState, Position, Step};

/// How much a pass looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ApplyScope {
    /// Every object, as it is in the cluster.
    Cluster,
    /// Every declared object, trusting what the last pass left.
    Project,
    /// Only the objects that an edit touched, trusting what the last pass left.
    Edit,
}

/// What the passes of one call share.
pub struct Call<'a> {
    pub request: &'a DeployRequest<'a>,
    pub results: &'a mut Results,
    pub deployed: &'a mut Deployed,
}

/// The state of one walk through the plan. What must outlast it is kept in the [`Deployer`].
pub struct Pass<'a> {
    deployer: &'a mut Deployer,
    request: &'a DeployRequest<'a>,
    results: &'a mut Results,
    deployed: &'a mut Deployed,
    inventory: Inventory,
    parts: Vec<ModulePlan<'a>>,
    scope: &'a Scope,
    apply_scope: ApplyScope,
    /// The project's Namespaces and CRDs.
    prerequisites: HashMap<ObjectId, Arc<DesiredObject>>,
    /// Inventory entries added by this pass whose objects were never sent.
    unused: HashSet<ObjectId>,
    /// The names that this pass has pruned, or found to be no longer the deployment's.
    off_record: HashSet<ObjectId>,
    /// For an object that is held, the undeclared one that has its port or route.
    predecessors: HashMap<ObjectId, ObjectId>,
    holds: Holds,
    /// The rollouts that this call has started.
    started: HashSet<ObjectId>,
    /// What earlier passes deferred, and this one has not yet tried again.
    to_retry: HashMap<ObjectId, Deferred>,
    /// What each declared release would be deployed from.
    release_inputs: HashMap<ObjectId, Inputs>,
    /// The first of these to complete calls for another pass.
    wakeups: Vec<BoxFuture<'static, ()>>,
    /// The first object whose result has not been shown.
    next_shown: Position,
    /// The total of an `Applying` event whose count has not reached it.
    open_progress: Option<usize>,
    /// The cluster is no longer as the plan assumes.
    is_plan_outdated: bool,
    /// Something failed in this pass.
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
        call: Call<'a>,
        inventory: Inventory,
        parts: Vec<ModulePlan<'a>>,
        scope: &'a Scope,
        apply_scope: ApplyScope,
    ) -> Self {
        let declared = parts
            .iter()
            .flat_map(|part| part.items.iter().filter_map(Item::desired));
        let prerequisites = declared
            .filter(|desired| desired.id().is_namespace() || desired.id().is_crd())
            .map(|desired| (desired.id().clone(), desired.clone()))
            .collect();
        let started = call.deployed.rollouts.iter();
        Self {
            started: started.map(|(object, _)| object.id.clone()).collect(),
            to_retry: std::mem::take(&mut deployer.deferred),
            deployer,
            request: call.request,
            results: call.results,
            deployed: call.deployed,
            inventory,
            parts,
            scope,
            apply_scope,
            prerequisites,
            unused: HashSet::new(),
            off_record: HashSet::new(),
            predecessors: HashMap::new(),
            holds: Holds::default(),
            release_inputs: HashMap::new(),
            wakeups: Vec::new(),
            next_shown: Position::default(),
            open_progress: None,
            is_plan_outdated: false,
            has_failed: false,
            is_halted: false,
            is_stale: false,
            is_cut_off: false,
        }
    }

    /// Leaves the inventory with the deployer, unless the next pass has to look at everything.
    /// Returns whether that pass should follow at once, because the cluster has changed.
    pub async fn run(mut self) -> Result<bool> {
        self.forget_outdated_failures();
        self.look_at_releases().await;
        self.refuse_unknown_kinds().await?;
        let failed_before: Vec<_> = self.deployer.failed.keys().cloned().collect();
        let applied = self.apply_all().await;
        self.has_failed |= applied.is_err();
        for index in 0..self.parts.len() {
            self.show(index);
        }
        self.remember_objects();
        self.track_drift();
        let mut pruned = Ok(());
        if self.may_prune() {
            pruned = self.prune().await;
        }
        self.keep_names_of_unsent();
        let recorded = self.record_outcome().await;
        self.retry_curable_failures(&failed_before);
        self.follow_up_releases();
        self.report_waits();
        let outcome = applied.and(pruned).and(recorded);
        let verdict = self.results.verdict(!self.is_halted);
        if outcome.is_ok() && !self.is_stale && !self.is_cut_off {
            self.deployer.inventory = Some(self.inventory);
        }
        if self.request.interrupt.is_cancelled() {
            return Err(Error::cancelled());
        }
        match verdict.and(outcome) {
            // The full pass must follow all the same, and returns this error with its own.
            Err(error) if self.is_stale && self.deployer.is_dev() => {
                self.results.fail_step(error);
                Ok(true)
            }
            outcome => outcome.map(|()| self.is_stale),
        }
    }

    async fn apply_all(&mut self) -> Result<()> {
        if self.is_full() {
            self.detect_unchanged(0).await?;
        }
        self.create_inventory_namespaces().await;
        if self.is_halted {
            return Ok(());
        }
        self.record_names(self.is_full()).await?;
        self.prune_predecessors().await?;
        loop {
            self.is_plan_outdated = false;
            self.walk(&self.plan()).await?;
            if !self.is_plan_outdated || self.is_halted {
                return Ok(());
            }
        }
    }

    fn plan(&self) -> DeployPlan {
        let state = |desired: &DesiredObject| match self.deployer.known.get(desired.id()) {
            Some(known) if known.applied.as_ref() == Some(&desired.digest) => LiveState::Current,
            Some(_) => LiveState::Outdated,
            None => LiveState::Absent,
        };
        let namespace = &self.deployer.target.options.namespace;
        deploy_plan(&self.parts, namespace, state, self.request.prunes)
    }

    async fn walk(&mut self, plan: &DeployPlan) -> Result<()> {
        self.holds = Holds::default();
        self.deployed.held.clear();
        for step in &plan.steps {
            self.is_halted |= self.request.interrupt.is_cancelled();
            if self.is_halted || self.is_plan_outdated {
                break;
            }
            match step {
                Step::WaitForModules(module) => {
                    self.holds.start_module();
                    self.wait(*module, self.request.waits_between_modules);
                }
                Step::WaitForEntries(module) => self.wait(*module, true),
                Step::Hooks(module, section, when) => {
                    self.advance_hooks(*module, *section, *when).await?;
                }
                Step::Hoist(module, hoisted) => {
                    let wave = hoisted.iter().map(|(position, _)| *position).collect();
                    self.apply(plan, *module, &[wave], None).await?;
                }
                Step::Releases(module, _) => self.advance_releases(*module).await,
                Step::Apply {
                    module,
                    waves,
                    current,
                } => self.apply(plan, *module, waves, Some(current)).await?,
                // It follows the walk, since the results of the writes are shown first.
                Step::Prune => {}
            }
        }
        Ok(())
    }

    fn is_dev(&self) -> bool {
        self.deployer.is_dev()
    }

    fn is_full(&self) -> bool {
        self.apply_scope == ApplyScope::Cluster
    }

    fn is_edit(&self) -> bool {
        self.apply_scope == ApplyScope::Edit
    }

    /// Whether the pass covered the whole project, and everything went out.
    fn is_complete(&self) -> bool {
        let mut unfinished = self.holds.unfinished().iter();
        self.has_seen_everything()
            && !self.has_failed
            && unfinished.all(|it| it.is_rollout())
            && self.deployed.held.is_empty()
    }

    fn has_seen_everything(&self) -> bool {
        !self.is_halted && !self.is_stale && !self.is_edit() && self.request.prunes
    }

    /// The pods of an old version may still need what has left the manifests, so pruning follows
    /// the last successful rollout.
    fn may_prune(&mut self) -> bool {
        if !self.has_seen_everything() || self.leftovers().is_empty() {
            return false;
        }
        if !self.is_complete() || !self.holds.unfinished().is_empty() {
            self.postpone_pruning();
            return false;
        }
        self.deployed.has_deferred_prunes = self.request.defers_pruning;
        !self.request.defers_pruning
    }

    fn settings(&self, index: usize) -> &'a Settings {
        self.parts[index].settings
    }

    fn item(&self, position: Position) -> &Item {
        &self.parts[position.module].items[position.item]
    }

    fn is_due(&self, item: &Item) -> bool {
        item.desired()
            .is_none_or(|desired| !self.deployer.is_current(desired))
    }

    /// Keeps unsent objects in the inventory, so that a later pass need not write that first.
    fn keep_names_of_unsent(&mut self) {
        if self.is_dev() || !self.is_halted {
            self.unused
                .retain(|id| !self.deployer.deferred.contains_key(id));
            for (id, _) in &self.deployed.held {
                self.unused.remove(id);
            }
        }
        if self.is_dev() {
            self.unused
                .retain(|id| !self.deployer.failed.contains_key(id));
        }
    }

    fn show(&mut self, index: usize) {
        for item in 0..self.parts[index].items.len() {
            self.show_item(index, item);
        }
    }

    /// An object is not called unchanged before its turn, as a hook may yet delete it.
    fn show_item(&mut self, index: usize, item: usize) {
        let item = &self.parts[index].items[item];
        let id = &item.object().id;
        if !self.is_due(item) && (self.is_halted || !self.is_first(id)) {
            self.results
                .record(id, Outcome::Unchanged, None, Vec::new());
        }
        self.results.flush(id);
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
}
