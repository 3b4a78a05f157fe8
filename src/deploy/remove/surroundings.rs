//! Reads what a deletion would take with it, or would leave without something that it needs.

use std::time::Duration;

use futures::{StreamExt, stream};
use indexmap::IndexMap;
use serde_json::Value;

use super::kinds;
use crate::cluster::{ApiError, Cluster, Detail, Resource};
use crate::deploy::IN_FLIGHT;
use crate::manifest::ObjectId;
use crate::plan::ownership::{Cause, Content, Surroundings};

/// What a controller made for a deleted object goes a moment after it.
const COLLECTOR_LOOKS: usize = 10;
const COLLECTOR_POLL: Duration = Duration::from_millis(200);

/// For each kind and namespace, the candidates that are in doubt if it cannot be listed.
type Lists<'a> = IndexMap<(Resource, &'a str), Vec<&'a ObjectId>>;

/// The workloads that may use the objects, and the claims that they may own. Says whether anything
/// had to be read.
pub async fn add_for_objects(
    cluster: &Cluster,
    cause: Cause,
    going: &[&ObjectId],
    seen: &mut Surroundings,
) -> Result<bool, ApiError> {
    let mut lists = Lists::new();
    for id in going
        .iter()
        .filter(|id| !id.namespace.is_empty() && !id.is_release())
    {
        let needed = match (&*id.group, &*id.kind) {
            ("", "ConfigMap" | "Secret" | "ServiceAccount") if cause == Cause::Prune => {
                kinds::workloads()
            }
            ("apps", "StatefulSet") => kinds::claims(),
            _ if !id.is_built_in() => [kinds::claims(), kinds::stateful_sets()].concat(),
            _ => continue,
        };
        for resource in needed {
            let in_doubt = lists.entry((resource, &id.namespace)).or_default();
            // `delete` may destroy a claim, so one that cannot be seen does not stop it.
            in_doubt.extend((cause != Cause::Delete).then_some(*id));
        }
    }
    let detail = if cause == Cause::Prune {
        Detail::Whole
    } else {
        Detail::Metadata
    };
    add_lists(cluster, &lists, detail, seen).await?;
    Ok(!lists.is_empty())
}

/// The contents of the Namespaces, and the resources of the CRDs. An object of any kind can be
/// annotated to be kept, so every kind is listed, as the cluster itself does to delete a Namespace.
pub async fn add_for_containers(
    cluster: &Cluster,
    going: &[ObjectId],
    seen: &mut Surroundings,
) -> Result<(), ApiError> {
    let crds = going.iter().filter(|id| id.is_crd());
    let mut crds = stream::iter(crds)
        .map(async |crd| (crd, resources_of(cluster, crd).await))
        .buffered(IN_FLIGHT);
    while let Some((crd, found)) = crds.next().await {
        match found {
            Ok(Some((resource, contents))) => {
                seen.definitions
                    .insert(crd.clone(), (resource.group, resource.kind));
                seen.contents.extend(contents);
            }
            Ok(None) => {}
            Err(api_error) if api_error.is_outage() => return Err(api_error),
            Err(api_error) => {
                let doubt = format!("cannot tell who else uses it: {}", api_error.message);
                seen.unreadable.insert(crd.clone(), doubt);
            }
        }
    }
    let namespaces: Vec<_> = going.iter().filter(|id| id.is_namespace()).collect();
    if namespaces.is_empty() {
        return Ok(());
    }
    let (common, all) = (kinds::common_namespaced(), cluster.all_resources().await?);
    let mut lists = Lists::new();
    let is_stored = |it: &Resource| it.kind != "Event" && it.group != "metrics.k8s.io";
    for resource in all.iter().filter(|it| it.namespaced && is_stored(it)) {
        let kind = ObjectId::new(&resource.group, &resource.kind, "", "");
        // Some built-in kinds cannot be listed by anyone.
        let matters = common.iter().any(|it| kind.is(&it.group, &it.kind)) || !kind.is_built_in();
        for namespace in &namespaces {
            let in_doubt = Vec::from_iter(matters.then_some(*namespace));
            lists.insert(((**resource).clone(), &namespace.name), in_doubt);
        }
    }
    // The pods of a workload that is gone are about to be collected.
    let workloads = kinds::workloads().into_iter();
    seen.listed.extend(workloads.map(|it| (it.group, it.kind)));
    add_lists(cluster, &lists, Detail::Metadata, seen).await
}

async fn add_lists(
    cluster: &Cluster,
    lists: &Lists<'_>,
    detail: Detail,
    seen: &mut Surroundings,
) -> Result<(), ApiError> {
    let mut replies = stream::iter(lists)
        .map(async |((resource, namespace), in_doubt)| {
            (in_doubt, list(cluster, resource, namespace, detail).await)
        })
        .buffered(IN_FLIGHT);
    while let Some((in_doubt, reply)) = replies.next().await {
        match reply {
            Ok(contents) => seen.contents.extend(contents),
            Err(api_error) if api_error.is_outage() => return Err(api_error),
            // The kind has no list.
            Err(api_error) if api_error.code == 405 => {}
            Err(api_error) => {
                for id in in_doubt {
                    let doubt = format!("cannot tell what depends on it: {}", api_error.message);
                    seen.unreadable.entry((*id).clone()).or_insert(doubt);
                }
            }
        }
    }
    Ok(())
}

/// A namespace can have very many ConfigMaps and Secrets, and only those with marks matter.
async fn list(
    cluster: &Cluster,
    resource: &Resource,
    namespace: &str,
    detail: Detail,
) -> Result<Vec<Content>, ApiError> {
    let content = |object: Value| {
        let content = Content::of(&resource.group, &resource.kind, &object);
        let is_plentiful = content.id.is("", "ConfigMap") || content.id.is("", "Secret");
        (!is_plentiful || content.is_marked()).then(|| Box::new(content))
    };
    let found = cluster
        .list(resource, namespace, "", detail, content)
        .await?;
    Ok(found
        .into_iter()
        .flatten()
        .map(|content| *content)
        .collect())
}

/// The kind that a CRD defines, and all its resources.
async fn resources_of(
    cluster: &Cluster,
    crd: &ObjectId,
) -> Result<Option<(Resource, Vec<Content>)>, ApiError> {
    let crds = Resource::new(
        &crd.group,
        "v1",
        &crd.kind,
        "customresourcedefinitions",
        false,
    );
    let definition = cluster.get(&crds, "", &crd.name, Detail::Whole).await?;
    let Some(resource) = definition.as_ref().and_then(stored_kind) else {
        return Ok(None);
    };
    let mut contents = list(cluster, &resource, "", Detail::Metadata).await?;
    for _ in 0..COLLECTOR_LOOKS {
        let mut left = contents.iter().filter(|it| !it.is_terminating).peekable();
        if left.peek().is_none() || left.any(|content| content.parent.is_none()) {
            break;
        }
        tokio::time::sleep(COLLECTOR_POLL).await;
        contents = list(cluster, &resource, "", Detail::Metadata).await?;
    }
    Ok(Some((resource, contents)))
}

/// The stored version if it is served, since that needs no conversion webhook.
fn stored_kind(crd: &Value) -> Option<Resource> {
    let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
    let served = spec["versions"]
        .as_array()?
        .iter()
        .filter(|version| version["served"] == true);
    let version = served.max_by_key(|version| version["storage"] == true)?;
    Some(Resource::new(
        spec["group"].as_str()?,
        version["name"].as_str()?,
        names["kind"].as_str()?,
        names["plural"].as_str()?,
        spec["scope"] != "Cluster",
    ))
}
