//! Splits a render by module, and resolves each object against the cluster's kinds.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::json;

use super::digest::digest;
use super::place::{DesiredObject, Kinds, Resolver};
use super::{DeployTarget, Settings};
use crate::cluster::Resource;
use crate::config::model::ApplyMode;
use crate::config::{Module, Project};
use crate::error::{Error, Result};
use crate::helm::{self, Release};
use crate::manifest::{Object, ObjectId};
use crate::plan::{self, DeployPlan, LiveState, ModuleInput};
use crate::render::Rendered;

/// The version under which a Helm release is recorded.
const RELEASE_VERSION: &str = "v3";

/// What one module declares, with each object's kind and namespace resolved.
pub struct ModulePlan<'a> {
    pub module: &'a Module,
    pub settings: &'a Settings,
    /// In declared order.
    pub items: Vec<Item>,
    pub releases: &'a [Release],
    /// Namespaces that Helm would create. devloop does so first, so that it can delete them too.
    pub implied: Vec<Arc<DesiredObject>>,
    pub release_ids: Vec<ObjectId>,
}

/// One declared object.
#[derive(Clone)]
pub enum Item {
    Placed(Arc<DesiredObject>),
    /// Neither the cluster nor the project defines its kind, so far.
    Unplaced(Arc<Object>),
}

impl Item {
    pub fn object(&self) -> &Arc<Object> {
        match self {
            Self::Placed(desired) => &desired.object,
            Self::Unplaced(object) => object,
        }
    }

    pub fn digest(&self) -> Cow<'_, str> {
        match self {
            Self::Placed(desired) => Cow::Borrowed(&desired.digest),
            Self::Unplaced(object) => Cow::Owned(digest(&object.body)),
        }
    }

    pub fn desired(&self) -> Option<&Arc<DesiredObject>> {
        match self {
            Self::Placed(desired) => Some(desired),
            Self::Unplaced(_) => None,
        }
    }
}

impl ModulePlan<'_> {
    pub fn desired(&self) -> impl Iterator<Item = &Arc<DesiredObject>> {
        self.implied
            .iter()
            .chain(self.items.iter().filter_map(Item::desired))
    }

    /// What its record must list, each with its version.
    pub fn names(&self) -> impl Iterator<Item = (&ObjectId, &str)> {
        let objects = self
            .desired()
            .map(|desired| (desired.id(), &*desired.object.version));
        objects.chain(self.release_ids.iter().map(|id| (id, RELEASE_VERSION)))
    }
}

/// The plan for these modules, given how each object stands in the cluster.
pub fn deploy_plan(
    parts: &[ModulePlan],
    namespace: &str,
    state: impl Fn(&DesiredObject) -> LiveState,
    prunes: bool,
) -> DeployPlan {
    let state = |item: &Item| {
        item.desired()
            .map_or(LiveState::UnknownKind, |it| state(it))
    };
    let mut modules = Vec::new();
    for part in parts {
        let mode = part.settings.mode;
        modules.push(ModuleInput {
            config: &part.module.config.deploy,
            mode,
            releases: helm::steps(part.releases, namespace, mode == ApplyMode::Sequential),
            objects: (part.items.iter())
                .map(|it| (&**it.object(), state(it)))
                .collect(),
        });
    }
    plan::plan(&modules, prunes)
}

/// Returns a plan for each module, and a warning for each object that is declared twice.
pub async fn parts<'a>(
    target: &DeployTarget,
    resolver: &mut Resolver,
    project: &'a Project,
    settings: &'a [Settings],
    rendered: &'a Rendered,
) -> Result<(Vec<ModulePlan<'a>>, Vec<Error>)> {
    let objects = rendered.modules.iter().flat_map(|module| &module.objects);
    let kinds = Kinds::of(&target.cluster, objects.map(|object| &**object)).await?;
    let mut parts = Vec::new();
    for ((module, settings), rendered) in
        project.modules.iter().zip(settings).zip(&rendered.modules)
    {
        let place = |object: &Arc<Object>| match kinds.find(object) {
            Some(resource) => resolver
                .place(
                    object,
                    resource,
                    settings.namespace(),
                    target.project.provisional(),
                )
                .map(Item::Placed),
            None => Ok(Item::Unplaced(object.clone())),
        };
        parts.push(ModulePlan {
            module,
            settings,
            items: rendered.objects.iter().map(place).collect::<Result<_>>()?,
            releases: &rendered.releases,
            implied: Vec::new(),
            release_ids: rendered
                .releases
                .iter()
                .map(|release| release.id(&target.options.namespace))
                .collect(),
        });
    }
    let warnings = merge_duplicates(&mut parts);
    imply_namespaces(&mut parts)?;
    Ok((parts, warnings))
}

/// The last content goes out at the first position. Two modules may share an object, and then
/// each keeps it, so that deleting one of them leaves it.
fn merge_duplicates(parts: &mut [ModulePlan]) -> Vec<Error> {
    let mut latest: HashMap<&ObjectId, &Arc<DesiredObject>> =
        HashMap::with_capacity(parts.iter().map(|part| part.items.len()).sum());
    let (mut repeated, mut warnings) = (HashMap::new(), Vec::new());
    for desired in parts.iter().flat_map(ModulePlan::desired) {
        let Some(earlier) = latest.insert(desired.id(), desired) else {
            continue;
        };
        repeated.insert(desired.id().clone(), (desired.clone(), None));
        if earlier.digest != desired.digest {
            warnings.push(
                desired
                    .object
                    .error("it is declared twice, and this one wins")
                    .note(format!("the other is at {}", earlier.object.at)),
            );
        }
    }
    if repeated.is_empty() {
        return warnings;
    }
    for (index, part) in parts.iter_mut().enumerate() {
        part.items
            .retain_mut(|item| match repeated.entry(item.object().id.clone()) {
                Entry::Vacant(_) => true,
                Entry::Occupied(entry) => {
                    let (last, placed_in) = entry.into_mut();
                    *item = Item::Placed(last.clone());
                    placed_in.replace(index) != Some(index)
                }
            });
    }
    warnings
}

fn imply_namespaces(parts: &mut [ModulePlan]) -> Result<()> {
    for index in 0..parts.len() {
        let part = &parts[index];
        let mut implied: Vec<Arc<DesiredObject>> = Vec::new();
        for (release, id) in part
            .releases
            .iter()
            .zip(&part.release_ids)
            .filter(|(release, _)| release.creates_namespace())
        {
            let mut declared = parts
                .iter()
                .flat_map(|part| part.items.iter().filter_map(Item::desired))
                .chain(&implied);
            if !declared
                .any(|desired| desired.id().is_namespace() && desired.id().name == id.namespace)
            {
                let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": id.namespace, "labels": {"name": id.namespace}}});
                let resource = Arc::new(Resource::new("", "v1", "Namespace", "namespaces", false));
                implied.push(Arc::new(DesiredObject::new(
                    &Object::new(body, &release.at)?,
                    resource,
                    "",
                    "",
                    0,
                )?));
            }
        }
        parts[index].implied = implied;
    }
    Ok(())
}

/// Where the inventory may be for a user who cannot look everywhere, the likeliest place first.
pub fn likely_inventory_namespaces(
    target: &DeployTarget,
    settings: &[Settings],
    rendered: Option<&Rendered>,
) -> Vec<String> {
    let modules = || rendered.into_iter().flat_map(|rendered| &rendered.modules);
    let of_objects = modules()
        .flat_map(|module| &module.objects)
        .map(|object| &*object.id.namespace);
    let of_releases = modules()
        .flat_map(|module| &module.releases)
        .filter_map(|release| release.namespace.as_deref());
    let all = settings
        .iter()
        .map(Settings::namespace)
        .chain([&*target.options.namespace])
        .chain(of_objects)
        .chain(of_releases)
        .chain(["default"]);
    all.filter(|name| !name.is_empty())
        .collect::<IndexSet<_>>()
        .into_iter()
        .map(str::to_owned)
        .collect()
}
