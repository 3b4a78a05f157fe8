//! Removes whole deployments: `delete`, and the cleanup when `dev` ends.

use indexmap::IndexSet;

use super::inventory::{Inventory, Record, Scope, Selection};
use super::live::is_marked_keep;
use super::parts::{ModulePlan, likely_inventory_namespaces, parts};
use super::place::Resolver;
use super::remove::{Candidate, Candidates, Purpose, Removal};
use super::{DeployTarget, Deployer, Results, Settings, settings};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::render::Rendered;

pub struct Teardown<'a> {
    /// None if the config does not load. Then all that went to the namespace is meant.
    pub project: Option<&'a Project>,
    /// None if the manifests do not render. The inventory is enough.
    pub rendered: Option<&'a Rendered>,
    /// Every deployment of the project, whatever its namespace, profiles and modules.
    pub everywhere: bool,
    pub dry_run: bool,
}

impl Teardown<'_> {
    pub async fn run(&self, target: &DeployTarget, results: &mut Results) -> Result<()> {
        let settings = self
            .project
            .map(|project| Settings::of(project, &target.options))
            .transpose()?
            .unwrap_or_default();
        let scope = match self.project {
            Some(project) => settings::scope(project, &settings, &target.options),
            None => Scope {
                namespace: target.options.namespace.clone(),
                ..Scope::default()
            },
        };
        target.announce(scope.main_namespace());
        settings
            .iter()
            .flat_map(|settings| &settings.warnings)
            .for_each(|warning| target.reporter.warn(warning.clone()));
        let (inventory, parts) = tokio::join!(
            Inventory::read(
                target,
                likely_inventory_namespaces(target, &settings, self.rendered)
            ),
            self.parts(target, &settings)
        );
        let mut inventory = inventory?;
        let own = self.chosen(&inventory, &scope, &parts);
        if inventory
            .records()
            .any(|record| own.contains(&record.selection) && record.holder.is_some())
        {
            target.reporter.warn(Error::new("`devloop dev` deployed this last; if it still runs, its next edit deploys everything again"));
        }
        let mut candidates = home_namespaces(&scope);
        for part in &parts {
            candidates.extend(part.names().map(|(id, version)| {
                (
                    id.clone(),
                    Candidate {
                        version: version.into(),
                        is_declared: id.is_release(),
                        ..Candidate::default()
                    },
                )
            }));
            for desired in part.items.iter().filter_map(|item| item.desired()) {
                let candidate = candidates.entry(desired.id().clone()).or_default();
                (candidate.is_declared, candidate.is_marked_keep) =
                    (true, is_marked_keep(&desired.object.body));
            }
        }
        let grace_period = settings
            .iter()
            .filter_map(|settings| settings.grace_period)
            .max();
        remove(
            target,
            &mut inventory,
            &own,
            candidates,
            (self.dry_run, grace_period),
            results,
        )
        .await?;
        if own.is_empty() && results.is_empty() {
            target.reporter.notice(format!(
                "Nothing is on record for this project in namespace {}.",
                scope.main_namespace()
            ));
        }
        let others = inventory
            .homes()
            .map(|(record, _)| &record.selection)
            .filter(|selection| !own.contains(selection));
        for flags in others.map(Selection::flags).collect::<IndexSet<_>>() {
            target.reporter.notice(format!(
                "Also deployed: `{flags}`. Pass those flags, or --all, to delete it."
            ));
        }
        results.verdict(true)
    }

    async fn parts<'a>(
        &'a self,
        target: &DeployTarget,
        settings: &'a [Settings],
    ) -> Vec<ModulePlan<'a>> {
        let Some((project, rendered)) = self.project.zip(self.rendered) else {
            return Vec::new();
        };
        let placed = parts(
            target,
            &mut Resolver::default(),
            project,
            settings,
            rendered,
        )
        .await;
        placed.map(|(parts, _)| parts).unwrap_or_default()
    }

    fn chosen(&self, inventory: &Inventory, scope: &Scope, parts: &[ModulePlan]) -> Vec<Selection> {
        let is_chosen = |record: &&Record| {
            let selection = &record.selection;
            let is_meant = if self.project.is_some() {
                scope.includes(selection)
            } else {
                selection.namespace == scope.namespace
            };
            self.everywhere
                || is_meant
                || parts.iter().any(|part| {
                    inventory.stored(&part.settings.selection).is_none() && stands_for(record, part)
                })
        };
        inventory
            .records()
            .filter(is_chosen)
            .map(|record| record.selection.clone())
            .collect()
    }
}

/// Whether a deployment under other flags holds all that the module declares, as when a profile
/// was switched on by `dev` alone.
fn stands_for(record: &Record, part: &ModulePlan) -> bool {
    let is_same_module = record.selection.module == part.settings.selection.module;
    is_same_module
        && part.names().next().is_some()
        && part.names().all(|(id, _)| record.objects.contains_key(id))
}

impl Deployer {
    /// Removes what this process deployed, unless another has deployed over it since.
    pub async fn clean_up(&mut self, results: &mut Results) -> Result<()> {
        let (target, Some(scope)) = (&self.target, &self.scope) else {
            return Ok(());
        };
        target.settle().await;
        let mut inventory = Inventory::read(target, self.homes.clone()).await?;
        let (own, others): (Vec<_>, Vec<_>) = inventory
            .records()
            .partition(|record| record.holder == target.options.holder);
        if others
            .iter()
            .any(|record| scope.selections.contains(&record.selection))
        {
            let warning = Error::new("not cleaning up what another devloop deployed last");
            target
                .reporter
                .warn(warning.hint("`devloop delete` removes it"));
        }
        let own: Vec<_> = own
            .into_iter()
            .map(|record| record.selection.clone())
            .collect();
        // A stop may have come between creating the namespace and writing the record into it.
        let mut candidates = home_namespaces(scope);
        candidates.retain(|id, _| others.iter().all(|record| !record.objects.contains_key(id)));
        remove(
            target,
            &mut inventory,
            &own,
            candidates,
            (false, self.grace_period),
            results,
        )
        .await?;
        results.verdict(true)
    }
}

/// A namespace that holds a record is created before it, so only its label tells whose it is.
fn home_namespaces(scope: &Scope) -> Candidates {
    let names = scope
        .selections
        .iter()
        .map(|selection| &selection.namespace)
        .chain([&scope.namespace]);
    names
        .map(|name| {
            (
                ObjectId::new("", "Namespace", "", name),
                Candidate {
                    version: "v1".into(),
                    ..Candidate::default()
                },
            )
        })
        .collect()
}

async fn remove(
    target: &DeployTarget,
    inventory: &mut Inventory,
    own: &[Selection],
    mut candidates: Candidates,
    (dry_run, grace_period): (bool, Option<u64>),
    results: &mut Results,
) -> Result<()> {
    let (going, others): (Vec<_>, Vec<_>) = inventory
        .homes()
        .partition(|(record, _)| own.contains(&record.selection));
    for (id, entry) in going.iter().flat_map(|(record, _)| &record.objects) {
        candidates
            .entry(id.clone())
            .or_insert_with(|| Candidate::recorded(&entry.version))
            .is_recorded = true;
    }
    let own_homes = going.iter().map(|(_, home)| *home).collect();
    let removed = Removal {
        target,
        purpose: Purpose::Delete,
        others,
        own_homes,
        staying: &[],
        dry_run,
        grace_period,
    }
    .remove(&candidates, results)
    .await?;
    if dry_run {
        return Ok(());
    }
    let shrink = |record: &mut Record| {
        if own.contains(&record.selection) {
            record.objects.retain(|id, _| !removed.contains(id));
            record.holder = None;
        }
    };
    inventory.update(shrink).await
}
