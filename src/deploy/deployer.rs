//! Deploys a project again and again, and remembers enough that a pass costs only what changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use futures::FutureExt;
use indexmap::IndexMap;

use super::drift::DriftWatcher;
use super::edit::Edit;
use super::inventory::{self, Inventory};
use super::live::Live;
use super::parts::{likely_inventory_namespaces, parts};
use super::pass::{ApplyScope, Call, Deferred, HookRuns, Pass};
use super::place::{DesiredObject, Resolver};
use super::release::Releases;
use super::{DeployRequest, DeployTarget, Deployed, Results, Settings};
use crate::config::model::ApplyMode;
use crate::error::Result;
use crate::event::Warnings;
use crate::manifest::{Object, ObjectId};
use crate::plan::has_hooks;
use crate::plan::ownership::{KeepReason, Scope};
use crate::render::Rendered;

/// Owns what one process knows of its deployment. One call of [`Self::deploy`] runs at a time.
pub struct Deployer {
    pub(super) target: DeployTarget,
    pub(super) resolver: Resolver,
    /// As the last pass left it. If it is None, the next pass looks at everything.
    pub(super) inventory: Option<Inventory>,
    /// The last render, if it went out in full and its objects can be edited one by one.
    last_rendered: Option<Rendered>,
    /// Whether the last pass left nothing held, failed or owed.
    pub(super) is_settled: bool,
    pub(super) known: HashMap<ObjectId, Known>,
    /// What has had its turn in declared order, and whether its rollout has been checked since
    /// the last [`Self::forget`].
    pub(super) visited: HashMap<ObjectId, bool>,
    /// The objects whose first rollout is still going on.
    pub(super) first_rollouts: HashSet<ObjectId>,
    pub(super) failed: HashMap<ObjectId, Failed>,
    pub(super) deferred: HashMap<ObjectId, Deferred>,
    pub(super) hooks: HookRuns,
    /// Only `dev` has one, from its first deploy until it stops.
    pub(super) drift: Option<DriftWatcher>,
    /// The failure that was last named as the reason for not pruning.
    pub(super) prune_blocker: Option<String>,
    pub(super) releases: Releases,
    pub(super) release_objects: IndexMap<ObjectId, Vec<Arc<Object>>>,
    pub(super) objects: Vec<Arc<Object>>,
    /// What left the manifests but must stay, with the reason that was shown.
    pub(super) kept: HashMap<ObjectId, KeepReason>,
    /// Every name that a `dev` has declared, with its version, kept for cleanup.
    pub(super) ever_declared: HashMap<ObjectId, String>,
    /// When the last call of [`Self::deploy`] began.
    pub(super) started_at: SystemTime,
    pub(super) warnings: Warnings,
    /// The scope of the last deploy attempt, kept for cleanup.
    pub(super) scope: Option<Scope>,
    pub(super) inventory_namespaces: Vec<String>,
    pub(super) grace_period: Option<u64>,
}

/// An object as it was last seen.
pub(super) struct Known {
    pub live: Option<Live>,
    /// The digest of the manifest that is sure to be in effect.
    pub applied: Option<String>,
}

/// An object that the cluster refused.
pub(super) struct Failed {
    /// The digest of the manifest that was refused.
    pub digest: String,
    /// Whether another object, such as its Namespace, could make the same manifest acceptable.
    pub is_curable: bool,
}

impl Deployer {
    pub fn new(target: DeployTarget) -> Self {
        Self {
            warnings: Warnings::new(&target.reporter),
            releases: Releases::new(target.helm()),
            target,
            resolver: Resolver::default(),
            inventory: None,
            last_rendered: None,
            is_settled: false,
            known: HashMap::new(),
            visited: HashMap::new(),
            first_rollouts: HashSet::new(),
            failed: HashMap::new(),
            deferred: HashMap::new(),
            hooks: HookRuns::default(),
            drift: None,
            prune_blocker: None,
            release_objects: IndexMap::new(),
            objects: Vec::new(),
            kept: HashMap::new(),
            ever_declared: HashMap::new(),
            started_at: SystemTime::now(),
            scope: None,
            inventory_namespaces: Vec::new(),
            grace_period: None,
        }
    }

    /// Sends all that can go out now, and never waits for a rollout. The caller calls it again
    /// as [`Deployed`] says. An error is one that is new in this call.
    pub async fn deploy(
        &mut self,
        request: &DeployRequest<'_>,
        results: &mut Results,
    ) -> (Deployed, Result<()>) {
        let mut deployed = Deployed::default();
        self.started_at = SystemTime::now();
        self.first_rollouts
            .retain(|id| request.rolling_out.contains(id));
        if self.is_dev() {
            let start = || DriftWatcher::start(&self.target);
            self.drift.get_or_insert_with(start).pause();
        }
        let outcome = self.run_passes(request, results, &mut deployed).await;
        self.target.settle().await;
        if let Some(drift) = self.drift.as_ref().filter(|_| !self.hooks.is_running()) {
            drift.resume();
        }
        deployed.failed = self.failed.keys().cloned().collect();
        deployed.failed.sort();
        (deployed, outcome)
    }

    async fn run_passes(
        &mut self,
        request: &DeployRequest<'_>,
        results: &mut Results,
        deployed: &mut Deployed,
    ) -> Result<()> {
        let settings = Settings::of(request.project, &self.target.options)?;
        let scope = inventory::scope(Some(request.project), &settings, &self.target.options);
        self.target.announce(scope.main_namespace());
        settings
            .iter()
            .flat_map(|settings| &settings.warnings)
            .for_each(|warning| self.warnings.once(warning));
        self.grace_period = settings
            .iter()
            .filter_map(|settings| settings.grace_period)
            .max();
        self.scope = Some(scope.clone());
        let last = self
            .last_rendered
            .take()
            .filter(|_| self.inventory.is_some());
        let mut edit = last.and_then(|last| Edit::between(&last, request.rendered));
        loop {
            let call = Call {
                request,
                results,
                deployed,
            };
            if !self.pass(call, edit.take(), &settings, &scope).await? {
                break;
            }
            self.releases.forget(|_| true);
        }
        // Hooks and sequential waits take their meaning from the whole module.
        let is_plain = settings.iter().all(|it| it.mode == ApplyMode::Batch)
            && !request
                .project
                .modules
                .iter()
                .any(|it| has_hooks(&it.config.deploy));
        self.last_rendered =
            (is_plain && self.is_settled && request.prunes).then(|| request.rendered.clone());
        Ok(())
    }

    /// Returns whether a pass over everything must follow, because the cluster has changed.
    async fn pass(
        &mut self,
        call: Call<'_>,
        edit: Option<Edit>,
        settings: &[Settings],
        scope: &Scope,
    ) -> Result<bool> {
        let Call {
            request,
            results,
            deployed,
        } = call;
        let cached = self.inventory.take();
        let apply_scope = match (&cached, &edit) {
            (None, _) => ApplyScope::Cluster,
            (Some(_), None) => ApplyScope::Project,
            (Some(_), Some(_)) => ApplyScope::Edit,
        };
        if apply_scope == ApplyScope::Cluster {
            self.inventory_namespaces =
                likely_inventory_namespaces(&self.target, settings, Some(request.rendered));
        }
        match &edit {
            Some(edit) => self.resolver.start_edit(&edit.outdated),
            None => self.resolver.start_pass(),
        }
        results.count_untouched(edit.as_ref().map_or(0, |edit| edit.left_out));
        let inventory = async {
            match cached {
                Some(inventory) => Ok(inventory.with_scope(scope)),
                None => {
                    Inventory::read(&self.target, scope, self.inventory_namespaces.clone()).await
                }
            }
        };
        let rendered = edit.as_ref().map_or(request.rendered, |edit| &edit.part);
        let parts = parts(
            &self.target,
            &mut self.resolver,
            request.project,
            settings,
            rendered,
        );
        // A hook may change what is read, so the releases that follow one are read in their turn.
        let modules = request.project.modules.iter().zip(&rendered.modules);
        let before_hooks = modules.take_while(|(module, _)| !has_hooks(&module.config.deploy));
        let releases = before_hooks.flat_map(|(_, rendered)| &rendered.releases);
        let releases = self.releases.read_ahead(&self.target, releases.collect());
        let (inventory, (parts, warnings), ()) =
            tokio::try_join!(inventory, parts, releases.map(Ok))?;
        warnings
            .iter()
            .for_each(|warning| self.warnings.once(warning));
        if apply_scope == ApplyScope::Cluster {
            let declared = inventory::declared(&parts);
            inventory.find_deployment(Some(&declared)).await?;
        }
        let call = Call {
            request,
            results,
            deployed,
        };
        Pass::new(self, call, inventory, parts, scope, apply_scope)
            .run()
            .await
    }

    /// What is deployed, Helm's objects included.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects
            .iter()
            .chain(self.release_objects.values().flatten())
            .map(|object| &**object)
    }

    /// Where objects that name no namespace went.
    pub fn namespace(&self) -> &str {
        self.scope
            .as_ref()
            .map_or(&self.target.options.namespace, Scope::main_namespace)
    }

    /// Makes the next call look at the cluster, repair what others changed, and run every hook.
    pub fn forget(&mut self) {
        self.inventory = None;
        self.releases.forget(|_| true);
        self.failed.clear();
        self.hooks.reset();
        for is_checked in self.visited.values_mut() {
            *is_checked = false;
        }
    }

    /// Makes the next call send what has failed, and run the hooks that have.
    pub fn retry_failed(&mut self) {
        self.failed.clear();
        self.hooks.retry_failed();
        self.releases.retry_failed();
    }

    /// Makes the next call put back the objects that someone else has changed or deleted.
    pub fn restore_drifted(&mut self) {
        for drifted in self.drift.iter().flat_map(DriftWatcher::drifted) {
            self.last_rendered = None;
            if let Some(release) = drifted.release {
                self.releases.forget(|id| *id == release);
            } else if drifted.found.is_some() {
                let known = Known {
                    live: drifted.found,
                    applied: None,
                };
                self.known.insert(drifted.id, known);
            } else {
                self.known.remove(&drifted.id);
            }
        }
    }

    /// Ends the work that goes on between calls.
    pub fn stop(&mut self) {
        self.drift = None;
        self.hooks = HookRuns::default();
        self.deferred.clear();
    }

    /// Ends the waits of the releases that are under way, and lets each store its record. It must
    /// come before a cleanup and before the process ends.
    pub async fn finish_releases(&mut self) {
        self.releases.stop(|_| true).await;
    }

    pub(super) fn is_dev(&self) -> bool {
        self.target.options.dev_run_id.is_some()
    }

    pub(super) fn is_current(&self, desired: &DesiredObject) -> bool {
        self.known
            .get(desired.id())
            .is_some_and(|known| known.applied.as_ref() == Some(&desired.digest))
    }

    /// Returns the objects whose rollouts no longer matter.
    pub(super) fn forget_object(&mut self, id: &ObjectId) -> Vec<ObjectId> {
        self.known.remove(id);
        self.visited.remove(id);
        self.prune_blocker = None;
        let mut gone = self.replace_release_objects(id, Vec::new());
        self.release_objects.shift_remove(id);
        gone.push(id.clone());
        gone
    }

    /// Returns the objects that have left the release.
    pub(super) fn replace_release_objects(
        &mut self,
        release: &ObjectId,
        objects: Vec<Arc<Object>>,
    ) -> Vec<ObjectId> {
        let staying: HashSet<_> = objects.iter().map(|object| object.id.clone()).collect();
        let old = self.release_objects.insert(release.clone(), objects);
        let old = old.iter().flatten().map(|object| object.id.clone());
        old.filter(|id| !staying.contains(id)).collect()
    }
}
