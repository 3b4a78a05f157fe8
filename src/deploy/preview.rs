//! What a deploy would do to the whole project. Nothing is written.

use std::collections::HashSet;

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::apply::unknown_kind;
use super::inventory::{self, Inventory};
use super::live_lookup::look_up;
use super::parts::{Item, ModulePlan, deploy_plan, likely_inventory_namespaces, parts};
use super::place::{DesiredObject, definition_of};
use super::release::{self, Context};
use super::remove::{Prospect, preview_prunes};
use super::{Deployer, IN_FLIGHT, Settings};
use crate::cluster::{Detail, Resource};
use crate::compare::{Action, Comparison};
use crate::config::Project;
use crate::error::Result;
use crate::plan::ownership::{Candidates, Decision};
use crate::plan::{LiveState, Position, Problem, declared_too_early};
use crate::render::Rendered;

const KIND_TO_COME: &str = "the cluster does not serve its kind; `run` fails unless something deployed before it adds that";

impl Deployer {
    /// In declared order, and then what would be pruned.
    pub async fn preview(
        &mut self,
        project: &Project,
        rendered: &Rendered,
    ) -> Result<Vec<Comparison>> {
        let settings = Settings::of(project, &self.target.options)?;
        let scope = inventory::scope(Some(project), &settings, &self.target.options);
        self.target.announce(scope.main_namespace());
        let inventory = Inventory::read(
            &self.target,
            &scope,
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
        inventory
            .find_deployment(Some(&inventory::declared(&parts)))
            .await?;
        let of_releases = async {
            let (mut modules, mut leftovers) = (Vec::new(), Candidates::new());
            let previews = parts.iter().enumerate().map(|(index, part)| {
                release::preview(Context::new(self, &parts, &inventory, index), part.releases)
            });
            for previews in join_all(previews).await {
                let mut comparisons = Vec::new();
                for preview in previews {
                    comparisons.extend(preview.comparisons);
                    leftovers.extend(preview.leftovers);
                }
                modules.push(comparisons);
            }
            (
                modules,
                self.preview_prunes(&parts, &inventory, leftovers).await,
            )
        };
        let ((releases, pruned), objects) =
            tokio::join!(of_releases, self.preview_objects(&parts, &inventory));
        let modules = releases
            .into_iter()
            .zip(objects?)
            .flat_map(|(releases, objects)| releases.into_iter().chain(objects));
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
            .find(|api_error| api_error.is_outage())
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
        let state = |desired: &DesiredObject| match findings.get(desired.id()) {
            _ if is_current(desired) => LiveState::Current,
            Some(Ok(None)) => LiveState::Absent,
            _ => LiveState::Outdated,
        };
        let plan = deploy_plan(parts, &target.options.namespace, state, true);
        let is_absent = |desired: &DesiredObject| state(desired) == LiveState::Absent;
        let missing_namespaces = self.missing_namespaces(parts, is_absent).await;
        let item_at = |position: Position| &parts[position.module].items[position.item];
        let compare = async |position: Position| {
            let (part, item) = (&parts[position.module], item_at(position));
            let object = item.object();
            match (item, plan.problem_at(position)) {
                (_, Some(Problem::UnknownKind)) => {
                    Comparison::of(object).failed(unknown_kind(&target.cluster, object).await)
                }
                (_, Some(Problem::DeclaredBefore(needed))) => Comparison::of(object)
                    .failed(declared_too_early(object, item_at(needed).object())),
                (Item::Placed(desired), None) if is_current(desired) => Comparison::of(object),
                (Item::Placed(desired), None)
                    if missing_namespaces.contains(&*desired.id().namespace)
                        && !plan.runs_programs_by(position.module) =>
                {
                    let namespace = &desired.id().namespace;
                    let error = object.error(format!("namespace {namespace} does not exist"));
                    Comparison::of(object).failed(error.hint("declare it in the manifests"))
                }
                (Item::Placed(desired), None) => {
                    target
                        .preview(
                            desired,
                            part.settings.apply_options,
                            is_absent(desired),
                            changing.contains(&definition_of(&desired.resource)),
                        )
                        .await
                }
                (Item::Unplaced(_), None) if plan.starts_code_before(position) => Comparison {
                    reason: Some(KIND_TO_COME.into()),
                    ..Comparison::of(object).between(None, Some(object.body.clone()))
                },
                (Item::Unplaced(_), None) => {
                    Comparison::of(object).failed(unknown_kind(&target.cluster, object).await)
                }
            }
        };
        let positions = parts.iter().enumerate().flat_map(|(module, part)| {
            (0..part.items.len()).map(move |item| Position { module, item })
        });
        let compared: Vec<_> = stream::iter(positions)
            .map(compare)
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

    /// The namespaces of new objects that neither the cluster nor the project has.
    async fn missing_namespaces<'a>(
        &self,
        parts: &'a [ModulePlan<'_>],
        is_absent: impl Fn(&DesiredObject) -> bool,
    ) -> HashSet<&'a str> {
        let desired = || parts.iter().flat_map(ModulePlan::desired);
        let new = desired().filter(|it| it.resource.namespaced && is_absent(it));
        let mut names: HashSet<_> = new.map(|it| &*it.id().namespace).collect();
        for declared in desired().filter(|it| it.id().is_namespace()) {
            names.remove(&*declared.id().name);
        }
        let resource = Resource::new("", "v1", "Namespace", "namespaces", false);
        let if_missing = async |name: &'a str| {
            let found = self.target.cluster.get(&resource, "", name, Detail::Whole);
            matches!(found.await, Ok(None)).then_some(name)
        };
        let missing = join_all(names.into_iter().map(if_missing)).await;
        missing.into_iter().flatten().collect()
    }

    async fn preview_prunes(
        &self,
        parts: &[ModulePlan<'_>],
        inventory: &Inventory,
        of_releases: Candidates,
    ) -> Result<Vec<Comparison>> {
        let prospects = preview_prunes(inventory, parts, of_releases).await?;
        let compared = stream::iter(prospects).map(|prospect| self.compare_prospect(prospect));
        Ok(compared.buffered(IN_FLIGHT).collect().await)
    }

    async fn compare_prospect(&self, prospect: Prospect) -> Comparison {
        let id = &prospect.id;
        let mut comparison = Comparison::undeclared(id);
        comparison.reason = Some(match &prospect.release {
            Some(release) => format!(
                "release {} created it, and will no longer have it",
                release.name
            ),
            None => "this deployment created it, and no longer declares it".into(),
        });
        comparison.release = prospect.release.map(|release| release.name);
        match (prospect.decision, prospect.resource) {
            (Err(error), _) => return comparison.failed(error),
            (Ok(Decision::Keep(reason)), _) => {
                comparison.action = Action::Keep;
                comparison.reason = Some(reason.to_string());
            }
            (Ok(Decision::Delete), None) => comparison.action = Action::Prune,
            (Ok(Decision::Delete), Some(resource)) => {
                let cluster = &self.target.cluster;
                return match cluster
                    .get(&resource, &id.namespace, &id.name, Detail::Whole)
                    .await
                {
                    Ok(live) => comparison.between(live, None),
                    Err(api_error) => comparison.failed(api_error.into()),
                };
            }
        }
        comparison
    }
}
