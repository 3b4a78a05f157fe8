//! Runs a native render: collects objects, finalises their names, sorts them and cleans them up.

use serde_json::Value as Json;

use super::accumulate::{Accumulated, Level};
use super::kustomization::Kustomization;
use super::provenance::{ORIGIN, Origin, TRANSFORMATIONS};
use super::resource::{INTERNAL, Resource};
use super::session::Session;
use super::specs::Section;
use super::transform::{Stage, affix};
use super::{documents, parallel, references, sort, tree};
use crate::error::Result;
use crate::location::Location;
use crate::manifest::Step;
use crate::yaml::Node;

/// The release whose output is reproduced.
pub const VERSION: &str = "5.8.1";

const SMALL_BYTES: usize = 256 << 10;

const INTERNAL_NAMES: &[&str] = &[
    "previousKinds",
    "previousNames",
    "previousNamespaces",
    "prefixes",
    "suffixes",
    "refBy",
    "allowNameChange",
    "allowKindChange",
    "generatorBehavior",
    "needsHashSuffix",
    "helm-generated",
    "path",
    "index",
    "seqindent",
    "id",
    "annotations-migration-resource-id",
];
const OLD_INTERNAL: [&str; 3] = [
    "config.kubernetes.io/path",
    "config.kubernetes.io/index",
    "config.k8s.io/id",
];

/// A rendered object. It may lack fields that a cluster requires.
pub struct Document {
    pub body: Json,
    pub at: Location,
    pub steps: Vec<Step>,
}

pub fn render(kustomization: &Kustomization, session: &Session) -> Result<Vec<Resource>> {
    let wanted = kustomization.get("buildMetadata").texts()?;
    let wants = |option: &str| wanted.iter().any(|one| one == option);
    session
        .lists_transformers
        .set(wants("transformerAnnotations"));
    let mut all = Accumulated::default();
    let origin = Origin((!wanted.is_empty()).then(String::new));
    Level {
        session,
        kustomization,
        origin,
        parent: None,
    }
    .gather(&mut all)?;

    let config = all.config.unwrap_or_default();
    let mut stage = Stage {
        session,
        dir: &kustomization.dir,
        resources: &mut all.resources,
    };
    affix::hash(&mut stage)?;
    references::follow(&mut stage, &config)?;
    all.vars.expand(&mut stage, config.get(Section::Vars))?;
    for position in all.resources.positions() {
        let Some(resource) = all.resources.get(position) else {
            continue;
        };
        documents::check(&resource.node)
            .map_err(|error| error.note("a patch or a replacement removed it"))?;
        if resource
            .annotation("config.kubernetes.io/local-config")
            .is_some_and(|value| value != "false")
        {
            all.resources.remove(position);
        }
    }
    all.resources
        .positions()
        .rev()
        .try_for_each(|position| all.resources.check_unique(position))?;

    let mut resources: Vec<_> = all.resources.into_all().collect();
    sort::sort(
        &mut resources,
        kustomization.get("sortOptions"),
        session.flags.get().keep_order,
    )?;
    let is_dropped = |key: &str| match key {
        ORIGIN => !wants("originAnnotations"),
        TRANSFORMATIONS => !wants("transformerAnnotations"),
        _ => {
            OLD_INTERNAL.contains(&key)
                || key
                    .strip_prefix(INTERNAL)
                    .is_some_and(|name| INTERNAL_NAMES.contains(&name))
        }
    };
    for resource in &mut resources {
        if session.flags.get().managed_by_label || wants("managedByLabel") {
            let label = Node::string(format!("kustomize-v{VERSION}"), &resource.at);
            tree::map_at(&mut resource.node, &["metadata", "labels"])
                .insert("app.kubernetes.io/managed-by", label);
        }
        if resource.metadata("annotations").is_some() {
            resource
                .annotations_mut()
                .0
                .retain(|entry| !is_dropped(&entry.key.text));
        }
        tree::stringify_metadata(&mut resource.node, "annotations");
        if session.is_tracing() {
            resource.record("kustomize's output", &kustomization.node.at);
        }
    }
    Ok(resources)
}

/// Converts each object to JSON and passes it through `finish`.
pub fn output<T: Send>(
    resources: Vec<Resource>,
    session: &Session,
    finish: impl Fn(Document) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results = parallel::map(resources, session.spent() < SMALL_BYTES, |resource| {
        let Resource {
            node, at, steps, ..
        } = resource;
        let mut odd_key = None;
        let body = tree::into_json(node, &mut |entry| {
            odd_key = Some((entry.key.text.clone(), entry.key_at.clone()))
        });
        (
            body.and_then(|body| finish(Document { body, at, steps })),
            odd_key,
        )
    });
    let results = results.into_iter().map(|(result, odd_key)| {
        if let Some((key, at)) = odd_key {
            session.kustomize_would_refuse(&at, format_args!("it needs the key `{key}` in quotes"));
        }
        result
    });
    results.collect()
}
