//! Deploys a project again and again, and remembers enough that a pass costs only what changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use super::edit::Edit;
use super::inventory::{Inventory, Scope};
use super::live::Live;
use super::parts::{likely_inventory_namespaces, parts};
use super::pass::{ApplyScope, Pass, has_hooks};
use super::place::{DesiredObject, Resolver};
use super::rollouts::Rollouts;
use super::{DeployTarget, Results, Settings, settings};
use crate::config::Project;
use crate::config::model::ApplyMode;
use crate::error::Result;
use crate::event::Warnings;
use crate::helm::{Policy, Releases};
use crate::manifest::{Object, ObjectId};
use crate::observe::status;
use crate::render::Rendered;

pub struct Job<'a> {
    pub project: &'a Project,
    pub rendered: &'a Rendered,
    /// How to wait for each module's rollout; None not to.
    pub rollouts: Vec<Option<Arc<status::Options>>>,
    /// Whether a module waits until those before it have rolled out.
    pub waits_between_modules: bool,
    /// False if `rendered` may be only some of the project's objects.
    pub prunes: bool,
    /// Ends the pass where it only waits. Writes and Helm are never cut short by this.
    pub interrupt: CancellationToken,
}

pub struct Deployer {
    pub(super) target: DeployTarget,
    pub(super) resolver: Resolver,
    /// As the last pass left it. None after a failure, and the next pass then looks at everything.
    inventory: Option<Inventory>,
    /// What the last pass deployed, if it went well and its objects can be edited one by one.
    deployed: Option<Rendered>,
    pub(super) known: HashMap<ObjectId, Known>,
    pub(super) rollouts: Rollouts,
    helm: HashMap<(bool, bool), Arc<Releases>>,
    pub(super) release_objects: IndexMap<ObjectId, Vec<Arc<Object>>>,
    pub(super) objects: Vec<Arc<Object>>,
    /// What left the manifests but holds data, and has been named already.
    pub(super) spared: HashSet<ObjectId>,
    pub(super) warnings: Warnings,
    /// That of the last pass that may have written something.
    pub(super) scope: Option<Scope>,
    pub(super) homes: Vec<String>,
    pub(super) grace_period: Option<u64>,
}

/// An object as it was last seen.
pub(super) struct Known {
    pub live: Option<Live>,
    /// The digest of the manifest that is sure to be in effect.
    pub applied: Option<String>,
}

impl Deployer {
    pub fn new(target: DeployTarget) -> Self {
        Self {
            warnings: Warnings::new(&target.reporter),
            target,
            resolver: Resolver::default(),
            inventory: None,
            deployed: None,
            known: HashMap::new(),
            rollouts: Rollouts::default(),
            helm: HashMap::new(),
            release_objects: IndexMap::new(),
            objects: Vec::new(),
            spared: HashSet::new(),
            scope: None,
            homes: Vec::new(),
            grace_period: None,
        }
    }

    pub fn target(&self) -> &DeployTarget {
        &self.target
    }

    /// Applies and prunes. The last rollouts are left to [`Self::await_rollouts`].
    pub async fn deploy(&mut self, job: &Job<'_>, results: &mut Results) -> Result<()> {
        self.target.settle().await;
        let settings = Settings::of(job.project, &self.target.options)?;
        let scope = settings::scope(job.project, &settings, &self.target.options);
        if self
            .scope
            .as_ref()
            .is_none_or(|last| last.main_namespace() != scope.main_namespace())
        {
            self.target.announce(scope.main_namespace());
        }
        settings
            .iter()
            .flat_map(|settings| &settings.warnings)
            .for_each(|warning| self.warnings.once(warning));
        self.grace_period = settings
            .iter()
            .filter_map(|settings| settings.grace_period)
            .max();
        self.scope = Some(scope.clone());
        let last = self.deployed.take().filter(|_| self.inventory.is_some());
        let mut edit = last.and_then(|last| Edit::between(&last, job.rendered));
        loop {
            self.pass(job, edit.take(), &settings, &scope, results)
                .await?;
            if self.inventory.is_some() {
                break;
            }
            self.forget();
        }
        // Hooks and sequential waits take their meaning from the whole module.
        let is_plain = settings.iter().all(|it| it.mode == ApplyMode::Batch)
            && !job.project.modules.iter().any(has_hooks);
        self.deployed = (is_plain && job.prunes).then(|| job.rendered.clone());
        Ok(())
    }

    /// Leaves no inventory if it fails, or if the cluster turns out to have changed.
    async fn pass(
        &mut self,
        job: &Job<'_>,
        edit: Option<Edit>,
        settings: &[Settings],
        scope: &Scope,
        results: &mut Results,
    ) -> Result<()> {
        let cached = self.inventory.take();
        let reach = match (&cached, &edit) {
            (None, _) => ApplyScope::Cluster,
            (Some(_), None) => ApplyScope::Project,
            (Some(_), Some(_)) => ApplyScope::Edit,
        };
        if reach == ApplyScope::Cluster {
            self.homes = likely_inventory_namespaces(&self.target, settings, Some(job.rendered));
        }
        match &edit {
            Some(edit) => self.resolver.start_edit(&edit.outdated),
            None => self.resolver.start_pass(),
        }
        results.count_untouched(edit.as_ref().map_or(0, |edit| edit.left_out));
        let inventory = async {
            match cached {
                Some(inventory) => Ok(inventory),
                None => Inventory::read(&self.target, self.homes.clone()).await,
            }
        };
        let rendered = edit.as_ref().map_or(job.rendered, |edit| &edit.part);
        let parts = parts(
            &self.target,
            &mut self.resolver,
            job.project,
            settings,
            rendered,
        );
        let (inventory, (parts, warnings)) = tokio::try_join!(inventory, parts)?;
        warnings
            .iter()
            .for_each(|warning| self.warnings.once(warning));
        self.inventory = Pass::new(self, job, results, inventory, parts, scope, reach)
            .run()
            .await?;
        Ok(())
    }

    pub fn has_rollouts(&self) -> bool {
        !self.rollouts.is_empty()
    }

    /// May be cancelled, and called again after a later pass.
    pub async fn await_rollouts(&mut self) -> Result<()> {
        self.rollouts.wait(&self.target).await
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

    /// Makes the next pass look at the cluster, and repair what others changed.
    pub fn forget(&mut self) {
        self.inventory = None;
        self.helm.clear();
    }

    pub(super) fn is_current(&self, desired: &DesiredObject) -> bool {
        self.known
            .get(desired.id())
            .is_some_and(|known| known.applied.as_ref() == Some(&desired.digest))
    }

    pub(super) fn helm(&mut self, settings: &Settings) -> Arc<Releases> {
        let (options, sequential) = (&self.target.options, settings.mode == ApplyMode::Sequential);
        let policy = || Policy {
            project_id: self.target.project.to_string(),
            namespace: options.namespace.clone(),
            adopt: options.adopt,
            force: options.force,
            continue_on_error: settings.continue_on_error,
            sequential,
        };
        let releases = self.helm.entry((settings.continue_on_error, sequential));
        releases
            .or_insert_with(|| Arc::new(Releases::new(options.access.clone(), policy())))
            .clone()
    }

    pub(super) fn forget_object(&mut self, id: &ObjectId) {
        self.known.remove(id);
        self.replace_release_objects(id, Vec::new());
        self.release_objects.shift_remove(id);
        self.rollouts.remove(id);
        self.helm.values().for_each(|releases| releases.forget(id));
    }

    pub(super) fn replace_release_objects(
        &mut self,
        release: &ObjectId,
        objects: Vec<Arc<Object>>,
    ) {
        let own = self.release_objects.entry(release.clone()).or_default();
        for old in std::mem::replace(own, objects)
            .iter()
            .filter(|old| own.iter().all(|new| new.id != old.id))
        {
            self.rollouts.remove(&old.id);
        }
    }
}
