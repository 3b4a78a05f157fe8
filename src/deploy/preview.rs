//! What a deploy would do to the whole project. Nothing is written.

use std::collections::HashSet;

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::apply::unknown_kind;
use super::inventory::{Inventory, Scope};
use super::parts::{Item, Part, likely_homes, parts};
use super::place::{Wanted, definition_of};
use super::remove::{Doomed, Fate, Purpose, Removal, leftovers};
use super::survey::survey;
use super::{Deployer, IN_FLIGHT, Settings, settings};
use crate::cluster::Detail;
use crate::config::Project;
use crate::diff::Comparison;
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
        let settings = Settings::of(project, &self.site.options)?;
        let scope = settings::scope(project, &settings, &self.site.options);
        self.site.announce(scope.main_namespace());
        let inventory = Inventory::read(
            &self.site,
            likely_homes(&self.site, &settings, Some(rendered)),
        );
        let (inventory, (parts, warnings)) = tokio::try_join!(
            inventory,
            parts(&self.site, &mut self.placer, project, &settings, rendered)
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
                    .map(|release| helm.preview(release, &self.site.cluster)),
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
        parts: &[Part<'_>],
        inventory: &Inventory,
    ) -> Result<Vec<Vec<Comparison>>> {
        let site = &self.site;
        let wanted = || parts.iter().flat_map(Part::wanted);
        let findings = survey(
            &site.cluster,
            &site.project,
            wanted().map(|wanted| (wanted.id(), &*wanted.resource)),
        )
        .await;
        if let Some(outage) = findings
            .values()
            .filter_map(|finding| finding.as_ref().err())
            .find(|refusal| refusal.is_outage())
        {
            return Err(outage.clone().into());
        }
        let is_current = |wanted: &Wanted| match findings.get(wanted.id()) {
            Some(Ok(Some(live))) => {
                live.digest.as_ref() == Some(&wanted.digest)
                    && inventory.proves(wanted.id(), live)
                    && site.is_settled(wanted, live)
            }
            _ => false,
        };
        let changing: HashSet<_> = wanted()
            .filter(|wanted| wanted.id().is_crd() && !is_current(wanted))
            .map(|wanted| wanted.id())
            .collect();
        let has_providers = parts.iter().any(|part| !part.releases.is_empty())
            || wanted().any(|wanted| is_workload(wanted.id()));
        let compare = async |part: &Part<'_>, item: &Item| match item {
            Item::Placed(wanted) if is_current(wanted) => Comparison::of(&wanted.object),
            Item::Placed(wanted) => {
                let is_absent = matches!(findings.get(wanted.id()), Some(Ok(None)));
                site.preview(
                    wanted,
                    part.settings.manner,
                    is_absent,
                    changing.contains(&definition_of(&wanted.resource)),
                )
                .await
            }
            // An operator or a chart of the project may add its kind.
            Item::Unplaced(object) if has_providers && !object.id.is_built_in() => {
                Comparison::of(object).between(None, Some(object.body.clone()))
            }
            Item::Unplaced(object) => {
                Comparison::of(object).failed(unknown_kind(&site.cluster, object).await)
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
        let module = |part: &Part| {
            let absent = part
                .implied
                .iter()
                .filter(|wanted| matches!(findings.get(wanted.id()), Some(Ok(None))));
            let implied = absent.map(|wanted| {
                Comparison::of(&wanted.object).between(None, Some(wanted.object.body.clone()))
            });
            implied
                .chain(compared.by_ref().take(part.items.len()))
                .collect()
        };
        Ok(parts.iter().map(module).collect())
    }

    async fn preview_prunes(
        &self,
        parts: &[Part<'_>],
        inventory: &Inventory,
        scope: &Scope,
    ) -> Result<Vec<Comparison>> {
        let (own, others): (Vec<_>, Vec<_>) = inventory
            .homes()
            .partition(|(record, _)| scope.includes(&record.selection));
        let candidates = leftovers(own.into_iter().map(|(record, _)| record), parts);
        let removal = Removal {
            site: &self.site,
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
        let (site, id) = (&self.site, doomed.id);
        let (access, cluster) = (&site.options.access, &site.cluster);
        let Some((resource, _)) = &doomed.object else {
            return helm::preview_uninstall(access, id, site.project.as_str(), cluster).await;
        };
        let live = cluster.get(resource, &id.namespace, &id.name, Detail::Whole);
        Ok(vec![Comparison::undeclared(id).between(live.await?, None)])
    }
}
