//! Removes whole deployments: `delete`, and the cleanup when `dev` ends.

use std::time::SystemTime;

use super::inventory::{self, Inventory};
use super::parts::{ModulePlan, likely_inventory_namespaces, parts};
use super::place::Resolver;
use super::remove::{Removal, Removed, add_labelled};
use super::{DeployTarget, Deployer, Results, Settings};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::plan::ownership::{
    Candidate, Candidates, Cause, Declared, Record, Scope, Selection, keep_annotation,
};
use crate::render::Rendered;

pub struct Teardown<'a> {
    /// None if the config does not load. Then the deployment that went to the namespace is meant.
    pub project: Option<&'a Project>,
    /// None if the manifests do not render. The inventory is enough.
    pub rendered: Option<&'a Rendered>,
    pub extent: Extent,
    pub dry_run: bool,
}

/// How much `delete` removes.
#[derive(Clone, PartialEq, Eq)]
pub enum Extent {
    /// The deployment that the command's flags, variables and folder choose.
    Deployment,
    /// Of that deployment, only what is no longer declared.
    Leftovers,
    /// The deployment with this short name.
    Named(String),
    /// Every deployment of the project.
    All,
}

impl Teardown<'_> {
    pub async fn run(&self, target: &DeployTarget, results: &mut Results) -> Result<()> {
        let settings = self
            .project
            .map(|project| Settings::of(project, &target.options));
        let settings = settings.transpose()?.unwrap_or_default();
        let scope = inventory::scope(self.project, &settings, &target.options);
        target.announce(scope.main_namespace());
        for warning in settings.iter().flat_map(|settings| &settings.warnings) {
            target.reporter.warn(warning.clone());
        }
        let namespaces = likely_inventory_namespaces(target, &settings, self.rendered);
        let (inventory, parts) = tokio::join!(
            Inventory::read(target, &scope, namespaces),
            self.parts(target, &settings)
        );
        let inventory = inventory?;
        let declared = parts.as_deref().map(inventory::declared);
        let declared = declared.as_ref();
        match (inventory.find_deployment(declared).await, &self.extent) {
            (Err(_), Extent::All | Extent::Named(_)) => inventory.warn_of_damage(),
            (found, _) => found?,
        }
        let records = inventory.records();
        let selection = self.selection(&scope, &records, declared)?;
        let mut modules = selection.modules(&records).into_iter();
        if self.extent != Extent::Leftovers
            && modules.any(|(_, module)| module.dev_run_id.is_some())
        {
            target.reporter.warn(Error::new("`devloop dev` deployed this last; if it still runs, its next edit deploys everything again"));
        }
        let mut candidates = self.candidates(&selection, &scope, &records, declared)?;
        add_manifest_facts(&mut candidates, parts.as_deref().unwrap_or_default());
        let means_all = self.extent == Extent::All;
        if means_all
            || (self.extent == Extent::Deployment && self.project.is_none_or(|it| !it.partial))
        {
            add_labelled(&inventory, &mut candidates, means_all).await?;
        }
        let removal = Removal {
            declared,
            spares_declared: self.extent == Extent::Leftovers,
            means_all,
            dry_run: self.dry_run,
            grace_period: settings.iter().filter_map(|it| it.grace_period).max(),
            ..Removal::new(&inventory, Cause::Delete, &selection)
        };
        remove(&removal, candidates, results).await?;
        if selection.is_empty() && results.is_empty() {
            target.reporter.notice(format!(
                "Nothing is on record for this project in namespace {}.",
                scope.main_namespace()
            ));
        }
        for other in records.iter().filter(|record| !selection.touches(record)) {
            target.reporter.notice(format!(
                "Also deployed: {}. `devloop delete --deployment {}` deletes it.",
                other.describe(),
                other.short_name()
            ));
        }
        results.verdict(true)
    }

    async fn parts<'a>(
        &'a self,
        target: &DeployTarget,
        settings: &'a [Settings],
    ) -> Option<Vec<ModulePlan<'a>>> {
        let (project, rendered) = self.project.zip(self.rendered)?;
        let placed = parts(
            target,
            &mut Resolver::default(),
            project,
            settings,
            rendered,
        )
        .await;
        placed.ok().map(|(parts, _)| parts)
    }

    fn selection(
        &self,
        scope: &Scope,
        records: &[Record],
        declared: Option<&Declared>,
    ) -> Result<Selection> {
        Ok(match &self.extent {
            Extent::All => Selection::of(records, |_, _| true),
            Extent::Named(name) => {
                let named: Vec<_> = records
                    .iter()
                    .filter(|it| it.short_name() == name)
                    .collect();
                if named.is_empty() {
                    let known = records
                        .iter()
                        .map(|it| format!("{} is {}", it.short_name(), it.describe()));
                    let error = Error::new(format!("this project has no deployment `{name}`"));
                    return Err(known.fold(error, Error::note));
                }
                Selection::of(named, |_, _| true)
            }
            _ if self.project.is_none() => Selection::for_namespace(scope, records),
            _ => Selection::for_delete(scope, records, declared),
        })
    }

    fn candidates(
        &self,
        selection: &Selection,
        scope: &Scope,
        records: &[Record],
        declared: Option<&Declared>,
    ) -> Result<Candidates> {
        let mut candidates = match (&self.extent, declared) {
            (Extent::Leftovers, Some(declared)) => selection.leftovers(records, scope, declared),
            (Extent::Leftovers, None) => {
                return Err(Error::new(
                    "--leftovers needs the manifests, to tell what is still declared",
                ));
            }
            (Extent::Deployment | Extent::All, Some(declared)) => {
                selection.to_delete(records, scope, declared)
            }
            _ => selection.everything(records),
        };
        if matches!(self.extent, Extent::Deployment | Extent::All) {
            add_own_namespaces(&mut candidates, scope);
        }
        if self.extent == Extent::Leftovers {
            inventory::mark_unsettled(&mut candidates, scope, SystemTime::now());
        }
        if self.extent == Extent::All {
            for (id, candidate) in selection.everything(records) {
                candidates.entry(id).or_insert(candidate);
            }
        }
        // The user has asked for just these.
        if self.extent != Extent::Deployment {
            candidates
                .values_mut()
                .for_each(|it| it.is_left_behind = false);
        }
        Ok(candidates)
    }
}

impl Deployer {
    /// Removes what this process deployed, unless another has deployed over it since.
    pub async fn clean_up(&self, dry_run: bool, results: &mut Results) -> Result<()> {
        let (target, Some(scope)) = (&self.target, &self.scope) else {
            return Ok(());
        };
        target.settle().await;
        let inventory = Inventory::read(target, scope, self.inventory_namespaces.clone()).await?;
        let records = inventory.records();
        let selection = Selection::for_dev_exit(scope, &records);
        let names = self
            .ever_declared
            .iter()
            .map(|(id, version)| (id, &**version))
            .collect();
        let declared = Declared::new([("", names)].into_iter());
        let is_taken_over = scope
            .find(&records, Some(&declared))
            .into_iter()
            .any(|record| {
                let mut modules = record
                    .modules
                    .keys()
                    .filter(|name| scope.modules.contains_key(*name));
                modules.any(|name| !selection.contains(record, name))
            });
        if is_taken_over {
            let warning = Error::new("not cleaning up what another devloop deployed last");
            target
                .reporter
                .warn(warning.hint("`devloop delete` removes it"));
        }
        let mut candidates = selection.to_clean_up(&records, scope, &declared);
        add_own_namespaces(&mut candidates, scope);
        let removal = Removal {
            declared: Some(&declared),
            grace_period: self.grace_period,
            dry_run,
            ..Removal::new(&inventory, Cause::DevExit, &selection)
        };
        remove(&removal, candidates, results).await?;
        results.verdict(true)
    }
}

/// A namespace that holds a record is created before it, so only its label tells whose it is.
fn add_own_namespaces(candidates: &mut Candidates, scope: &Scope) {
    for name in scope.own_namespaces() {
        let id = ObjectId::new("", "Namespace", "", name);
        candidates.entry(id).or_insert_with(|| Candidate::new("v1"));
    }
}

/// An annotation counts before it has been applied, and `--adopt` takes no namespace that a release
/// only implies.
fn add_manifest_facts(candidates: &mut Candidates, parts: &[ModulePlan]) {
    for desired in parts.iter().flat_map(ModulePlan::desired) {
        if let Some(candidate) = candidates.get_mut(desired.id()) {
            candidate.keep_annotation = keep_annotation(&desired.object.body);
        }
    }
    for implied in parts.iter().flat_map(|part| &part.implied) {
        if let Some(candidate) = candidates.get_mut(implied.id()) {
            candidate.is_declared = false;
        }
    }
}

async fn remove(
    removal: &Removal<'_>,
    candidates: Candidates,
    results: &mut Results,
) -> Result<()> {
    let mut removed = Removed::default();
    removal.remove(candidates, &mut removed, results).await?;
    if removal.dry_run {
        return Ok(());
    }
    let ends_dev = !removal.spares_declared;
    let shrink = |records: &[Record]| {
        removal
            .selection
            .shrunk(records, &removed.off_record, ends_dev)
    };
    removal.inventory.update(shrink).await
}
