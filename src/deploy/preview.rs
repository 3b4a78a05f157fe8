//! What a deploy would do to the whole project. Nothing is written.

use std::collections::HashSet;

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::apply::unknown_kind;
use super::inventory::{Inventory, Scope};
use super::live_lookup::look_up;
use super::parts::{Item, ModulePlan, likely_inventory_namespaces, parts};
use super::place::{DesiredObject, definition_of};
use super::remove::{Doomed, Fate, Purpose, Removal, leftovers};
use super::{Deployer, IN_FLIGHT, Settings, settings};
use crate::cluster::Detail;
use crate::compare::Comparison;
use crate::config::Project;
use crate::error::Result;
use crate::helm;
use crate::manifest::ObjectId;
use crate::plan::is_workload;
use crate::render::Rendered;

impl Deployer {
    /// In declared order, and then what would be pruned.
    pub async fn preview(
        &mut self,
        project: &Project,
        rendered: &Rendered,
    ) -> Result<Vec<Comparison>> {
        let settings = Settings::of(project, &self.target.options)?;
        let scope = settings::scope(project, &settings, &self.target.options);
        self.target.announce(scope.main_namespace());
        let inventory = Inventory::read(
            &self.target,
            likely_inventory_namespaces(&self.target, &settings, Some(rendered)),
        );
        let (inventory, (parts, warnings)) = tokio::try_join!(
            inventory,
            parts(
                &self.target,
                &mut self.resolver,
                project,
                &settings,
                rendered
            )
        )?;
        warnings
            .iter()
            .chain(settings.iter().flat_map(|settings| &settings.warnings))
            .for_each(|warning| self.warnings.once(warning));
        let helms: Vec<_> = settings
            .iter()
            .map(|settings| self.helm(settings))
            .collect();
        let releases = parts.iter().zip(&helms).map(|(part, helm)| {
            join_all(
                part.releases
                    .iter()
                    .map(|release| helm.preview(release, &self.target.cluster)),
            )
        });
        let (releases, objects, pruned) = tokio::join!(
            join_all(releases),
            self.preview_objects(&parts, &inventory),
            self.preview_prunes(&parts, &inventory, &scope)
        );
        let modules = releases
            .into_iter()
            .zip(objects?)
            .flat_map(|(releases, objects)| releases.into_iter().flatten().chain(objects));
        let mut seen = HashSet::new();
        Ok(modules
            .chain(pruned?)
            .filter(|comparison| seen.insert(comparison.id.clone()))
            .collect())
    }

    async fn preview_objects(
        &self,
        parts: &[ModulePlan<'_>],
        inventory: &Inventory,
    ) -> Result<Vec<Vec<Comparison>>> {
        let target = &self.target;
        let desired = || parts.iter().flat_map(ModulePlan::desired);
        let findings = look_up(
            &target.cluster,
            &target.project,
            desired().map(|desired| (desired.id(), &*desired.resource)),
        )
        .await;
        if let Some(outage) = findings
            .values()
            .filter_map(|finding| finding.as_ref().err())
            .find(|refusal| refusal.is_outage())
        {
            return Err(outage.clone().into());
        }
        let is_current = |desired: &DesiredObject| match findings.get(desired.id()) {
            Some(Ok(Some(live))) => {
                live.digest.as_ref() == Some(&desired.digest)
                    && inventory.proves(desired.id(), live)
                    && target.is_settled(desired, live)
            }
            _ => false,
        };
        let changing: HashSet<_> = desired()
            .filter(|desired| desired.id().is_crd() && !is_current(desired))
            .map(|desired| desired.id())
            .collect();
        let has_providers = parts.iter().any(|part| !part.releases.is_empty())
            || desired().any(|desired| is_workload(desired.id()));
        let compare = async |part: &ModulePlan<'_>, item: &Item| match item {
            Item::Placed(desired) if is_current(desired) => Comparison::of(&desired.object),
            Item::Placed(desired) => {
                let is_absent = matches!(findings.get(desired.id()), Some(Ok(None)));
                target
                    .preview(
                        desired,
                        part.settings.apply_options,
                        is_absent,
                        changing.contains(&definition_of(&desired.resource)),
                    )
                    .await
            }
            // An operator or a chart of the project may add its kind.
            Item::Unplaced(object) if has_providers && !object.id.is_built_in() => {
                Comparison::of(object).between(None, Some(object.body.clone()))
            }
            Item::Unplaced(object) => {
                Comparison::of(object).failed(unknown_kind(&target.cluster, object).await)
            }
        };
        let items = parts
            .iter()
            .flat_map(|part| part.items.iter().map(move |item| (part, item)));
        let compared: Vec<_> = stream::iter(items)
            .map(|(part, item)| compare(part, item))
            .buffered(IN_FLIGHT)
            .collect()
            .await;
        let mut compared = compared.into_iter();
        let module = |part: &ModulePlan| {
            let absent = part
                .implied
                .iter()
                .filter(|desired| matches!(findings.get(desired.id()), Some(Ok(None))));
            let implied = absent.map(|desired| {
                Comparison::of(&desired.object).between(None, Some(desired.object.body.clone()))
            });
            implied
                .chain(compared.by_ref().take(part.items.len()))
                .collect()
        };
        Ok(parts.iter().map(module).collect())
    }

    async fn preview_prunes(
        &self,
        parts: &[ModulePlan<'_>],
        inventory: &Inventory,
        scope: &Scope,
    ) -> Result<Vec<Comparison>> {
        let (own, others): (Vec<_>, Vec<_>) = inventory
            .homes()
            .partition(|(record, _)| scope.includes(&record.selection));
        let candidates = leftovers(own.into_iter().map(|(record, _)| record), parts);
        let removal = Removal {
            target: &self.target,
            purpose: Purpose::Prune,
            others,
            own_homes: Vec::new(),
            staying: parts,
            dry_run: true,
            grace_period: None,
        };
        let compare = async |(id, fate): (&ObjectId, Fate<'_>)| {
            let compared = match fate {
                Fate::Doomed(doomed) => self.preview_prune(&doomed).await,
                Fate::Unknown(error) => Err(error),
                Fate::Gone | Fate::NotOurs(_) | Fate::Spared(_) => Ok(Vec::new()),
            };
            compared.unwrap_or_else(|error| vec![Comparison::undeclared(id).failed(error)])
        };
        let compared = stream::iter(removal.fates(&candidates).await?)
            .map(compare)
            .buffered(IN_FLIGHT);
        Ok(compared.concat().await)
    }

    async fn preview_prune(&self, doomed: &Doomed<'_>) -> Result<Vec<Comparison>> {
        let (target, id) = (&self.target, doomed.id);
        let (access, cluster) = (&target.options.access, &target.cluster);
        let Some((resource, _)) = &doomed.object else {
            return helm::preview_uninstall(access, id, target.project.as_str(), cluster).await;
        };
        let live = cluster.get(resource, &id.namespace, &id.name, Detail::Whole);
        Ok(vec![Comparison::undeclared(id).between(live.await?, None)])
    }
}
