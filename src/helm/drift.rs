//! Whether a release in the cluster still is what its inputs would make.

use std::sync::Arc;

use futures::stream::{FuturesUnordered, StreamExt};
use serde_json::Value;

use super::state::State;
use crate::cluster::{ApiError, Cluster, Detail, Request, Resource};
use crate::image::Images;
use crate::manifest::without_noise;
use crate::manifest::{Object, ObjectId};

/// Whether the release names a built image's repository with another tag or digest.
pub fn has_old_images(state: &State, images: &Images) -> bool {
    let ends_reference = |c: char| !c.is_ascii_alphanumeric() && !"._-/:@".contains(c);
    let words = [&state.manifest, &state.hooks]
        .into_iter()
        .flat_map(|text| text.split(ends_reference));
    let built: Vec<_> = images
        .iter()
        .map(|(_, image)| (&image.name, image.to_string()))
        .collect();
    let mut words = words.filter(|word| word.trim_end_matches(':').contains([':', '@']));
    words.any(|word| {
        let is_of = |name: &str| {
            word.strip_prefix(name)
                .is_some_and(|rest| rest.starts_with([':', '@']))
        };
        // A chart that was given the tag alone has no digest.
        let is_current = |whole: &str| {
            whole
                .strip_prefix(word)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
        };
        built.iter().any(|(name, _)| is_of(name))
            && !built.iter().any(|(_, whole)| is_current(whole))
    })
}

/// Whether any object is gone or was edited, or cannot be checked.
pub async fn has_drifted(cluster: &Cluster, objects: &[Object]) -> bool {
    let probes = objects.iter().map(|object| Probe::run(cluster, object));
    let mut probes: FuturesUnordered<_> = probes.collect();
    while let Some(probe) = probes.next().await {
        if !matches!(probe, Ok(Some(probe)) if probe.is_intact()) {
            return true;
        }
    }
    false
}

/// Takes the release's namespace off an object whose kind has none, and gives that kind.
pub async fn fit_to_kind(
    cluster: &Cluster,
    object: &mut Object,
) -> Result<Option<Arc<Resource>>, ApiError> {
    let kind = cluster.resource(&object.id.group, &object.version, &object.id.kind);
    let resource = kind.await?;
    if resource.as_ref().is_some_and(|kind| !kind.namespaced) {
        object.set_namespace("");
    }
    Ok(resource)
}

/// One of a release's objects, tried against the cluster without a write.
pub struct Probe {
    /// Without a namespace if its kind has none.
    pub id: ObjectId,
    pub live: Option<Value>,
    /// The live object with the manifest's fields put back.
    pub restored: Result<Value, ApiError>,
}

impl Probe {
    /// `None` if the cluster does not have the kind.
    pub async fn run(cluster: &Cluster, object: &Object) -> Result<Option<Self>, ApiError> {
        let mut object = object.clone();
        let Some(resource) = fit_to_kind(cluster, &mut object).await? else {
            return Ok(None);
        };
        // Helm overwrites this label, whatever the chart says.
        if let Some(label) = object
            .body
            .pointer_mut("/metadata/labels/app.kubernetes.io~1managed-by")
        {
            *label = "Helm".into();
        }
        let Object { id, body, .. } = object;
        let request = Request::apply(resource.object_path(&id.namespace, &id.name), &body);
        let request = request
            .query("fieldManager", "devloop")
            .query("dryRun", "All");
        let live = cluster.get(&resource, &id.namespace, &id.name, Detail::Whole);
        let (live, restored) = tokio::join!(live, cluster.send(&request));
        Ok(Some(Self {
            live: live?,
            restored: restored.map(|reply| reply.body),
            id,
        }))
    }

    /// Helm can install what the server will not dry-run, such as a repeated variable.
    pub fn is_intact(&self) -> bool {
        match (&self.live, &self.restored) {
            (None, _) => false,
            (Some(live), Ok(restored)) => {
                without_noise(live.clone()) == without_noise(restored.clone())
            }
            (Some(_), Err(refusal)) => refusal.message.contains("typed patch object"),
        }
    }
}
