//! Finds a project's objects by their label, since the inventory can be deleted or restored.

use futures::future::join_all;
use indexmap::IndexSet;

use super::kinds;
use crate::cluster::{ApiError, Detail, Resource};
use crate::deploy::inventory::Inventory;
use crate::deploy::marks::PROJECT_LABEL;
use crate::deploy::place::defined_by;
use crate::error::Result;
use crate::manifest::{Object, ObjectId};
use crate::plan::ownership::{Candidate, Candidates, Content};

/// Adds what has the label but is no candidate yet. It looks among the common kinds, those of the
/// candidates and those that the project defines. Unless `everywhere`, it looks only in the
/// deployment's namespaces and outside all namespaces.
pub async fn add_labelled(
    inventory: &Inventory,
    candidates: &mut Candidates,
    everywhere: bool,
) -> Result<()> {
    let cluster = &inventory.target().cluster;
    let mut resources: IndexSet<_> = kinds::common_namespaced().into_iter().collect();
    resources.extend(kinds::common_cluster_wide());
    let is_common = |id: &ObjectId| resources.iter().any(|it| id.is(&it.group, &it.kind));
    let rare: IndexSet<_> = (candidates.iter())
        .filter(|(id, _)| !id.is_release() && !is_common(id))
        .map(|(id, candidate)| (&*id.group, &*candidate.version, &*id.kind))
        .collect();
    let rare = rare
        .into_iter()
        .map(|(group, version, kind)| cluster.resource(group, version, kind));
    let rare = join_all(rare)
        .await
        .into_iter()
        .filter_map(|found| found.ok().flatten());
    resources.extend(rare.map(|resource| (*resource).clone()));

    let mut namespaces: IndexSet<_> = inventory.scope().own_namespaces().cloned().collect();
    namespaces.extend(candidates.keys().map(|id| id.namespace.clone()));
    namespaces.shift_remove("");
    let search = Search {
        inventory,
        namespaces,
        everywhere,
    };
    let mut defined = Vec::new();
    for found in join_all(resources.iter().map(|resource| search.of(resource))).await {
        for (id, version, kind) in found? {
            defined.extend(kind.filter(|kind| !resources.contains(kind)));
            add(candidates, id, &version);
        }
    }
    for found in join_all(defined.iter().map(|resource| search.of(resource))).await {
        for (id, version, _) in found? {
            add(candidates, id, &version);
        }
    }
    Ok(())
}

fn add(candidates: &mut Candidates, id: ObjectId, version: &str) {
    candidates
        .entry(id)
        .or_insert_with(|| Candidate::unlisted(version));
}

struct Search<'a> {
    inventory: &'a Inventory,
    namespaces: IndexSet<String>,
    everywhere: bool,
}

/// A name, its version, and for a CRD the kind that it defines.
type Found = (ObjectId, String, Option<Resource>);

impl Search<'_> {
    /// A kind that cannot be listed is passed over: the search only adds to the inventory.
    async fn of(&self, resource: &Resource) -> Result<Vec<Found>> {
        let is_wide = !resource.namespaced || self.everywhere || self.namespaces.len() > 1;
        let mut lists = Vec::new();
        if is_wide {
            lists.push(self.list(resource, "").await);
        }
        if resource.namespaced && !lists.iter().any(Result::is_ok) {
            lists = join_all(
                self.namespaces
                    .iter()
                    .map(|namespace| self.list(resource, namespace)),
            )
            .await;
        }
        let mut found = Vec::new();
        for list in lists {
            match list {
                Err(api_error) if api_error.is_outage() => return Err(api_error.into()),
                other => found.extend(other.into_iter().flatten().flatten()),
            }
        }
        Ok(found)
    }

    async fn list(
        &self,
        resource: &Resource,
        namespace: &str,
    ) -> Result<Vec<Option<Found>>, ApiError> {
        let target = self.inventory.target();
        let is_crd = resource.kind == "CustomResourceDefinition";
        let found = |body| {
            let content = Content::of(&resource.group, &resource.kind, &body);
            let is_near = !resource.namespaced || self.namespaces.contains(&content.id.namespace);
            // A controller copies labels to what it makes.
            if content.parent.is_some() || content.is_inventory || !(is_near || self.everywhere) {
                return None;
            }
            let object = Object {
                id: content
                    .release
                    .filter(|_| content.is_release_record)
                    .unwrap_or(content.id),
                version: resource.version.clone(),
                body,
                at: Default::default(),
                entry: 0,
                list: None,
            };
            let defined = is_crd.then(|| defined_by(&object).pop()).flatten();
            Some((object.id, object.version, defined))
        };
        let labels = format!("{PROJECT_LABEL}={}", target.project);
        let detail = if is_crd {
            Detail::Whole
        } else {
            Detail::Metadata
        };
        target
            .cluster
            .list(resource, namespace, &labels, detail, found)
            .await
    }
}
