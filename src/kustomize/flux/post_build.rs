//! What Flux does to the objects that kustomize gave it: `postBuild` and `commonMetadata`.

use std::collections::HashMap;

use base64::Engine;
use serde_json::Value as Json;

use super::envsubst::Expansion;
use crate::error::{Error, Result};
use crate::kustomize::aliased_labels::AliasedLabels;
use crate::kustomize::field::Field;
use crate::kustomize::resource::{Resource, or_default};
use crate::kustomize::session::Session;
use crate::kustomize::transform::Stage;
use crate::kustomize::{Lookup, tree};
use crate::location::Location;
use crate::manifest::ObjectId;
use crate::yaml::{self, Dialect, Node};

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

type Variables = HashMap<String, String>;

pub fn substitute(stage: &mut Stage, kustomization: Field, lookup: Lookup) -> Result<()> {
    let settings = kustomization.get("spec").get("postBuild").of(&[
        "substitute",
        "substituteFrom",
        "substituteStrategy",
    ])?;
    let namespace = kustomization.get("metadata").get("namespace").text()?;
    let mut variables = Variables::new();
    for source in settings.get("substituteFrom").items()? {
        for (name, value) in read_source(source, &namespace, stage, lookup)? {
            define(&mut variables, name, &value, source.at)?;
        }
    }
    for (name, value, at) in settings.get("substitute").pairs()? {
        define(&mut variables, name, &value, &at)?;
    }
    if variables.is_empty() && settings.get("substituteStrategy").text()? != "Always" {
        return Ok(());
    }
    let session = stage.session;
    stage
        .resources
        .edit_all(stage.cause("postBuild", settings.at), |resource| {
            let is_off = |field| {
                resource
                    .metadata(field)
                    .and_then(|map| map.get(SWITCH)?.as_str())
                    == Some("disabled")
            };
            if is_off("labels") || is_off("annotations") {
                return Ok(());
            }
            expand(resource, &variables, session).map_err(|error| error.at(&resource.at))
        })
}

/// Flux substitutes in an object's YAML and reads that again, so `${N}` can become a number.
fn expand(resource: &mut Resource, variables: &Variables, session: &Session) -> Result<()> {
    let text = yaml::emit(&tree::to_json(&resource.node)?);
    if !text.contains('$') {
        return Ok(());
    }
    let opt_out = format!(
        "write `$${{` for a literal `${{`, or annotate the object with `{SWITCH}: disabled`"
    );
    let expansion = Expansion::of(&text, variables).map_err(|error| error.hint(opt_out))?;
    session.spend(expansion.text.len())?;
    for name in expansion.unset {
        let warning = Error::new(format!(
            "{}: `${{{name}}}` is not set, so it is left empty; Flux in strict mode would refuse this",
            resource.id
        ));
        session.warn(warning.at(&resource.at).hint(format!("set it, give a default as in `${{{name}:=value}}`, or write `$${{{name}}}` to keep the text")));
    }
    let documents = yaml::parse(
        &expansion.text,
        &Location::default(),
        Dialect::Kustomization,
    );
    let first = documents.map_err(|error| {
        error
            .about("after substitution")
            .hint("a value with `: ` or `#` in it needs quotes of its own")
    })?;
    let mut node = first
        .into_iter()
        .next()
        .unwrap_or_else(|| Node::empty_map(&resource.at));
    tree::through_json(&mut node, Dialect::Kustomization, false)?;
    tree::relocate(&mut node, &resource.at);
    resource.remember_id();
    resource.node = node;
    resource.aliased_labels = AliasedLabels::default();
    Ok(())
}

fn define(variables: &mut Variables, name: String, value: &str, at: &Location) -> Result<()> {
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(Error::new(format!("`{name}` cannot be a variable's name"))
            .at(at)
            .hint("use letters, digits and `_`, and start with no digit"));
    }
    variables.insert(name, value.replace('\n', ""));
    Ok(())
}

fn read_source(
    source: Field,
    namespace: &str,
    stage: &Stage,
    lookup: Lookup,
) -> Result<Vec<(String, String)>> {
    source.of(&["kind", "name", "optional"])?;
    let id = ObjectId::new(
        "",
        &source.get("kind").text()?,
        namespace,
        &source.get("name").text()?,
    );
    if !matches!(&*id.kind, "ConfigMap" | "Secret") {
        return Err(source
            .get("kind")
            .error("`kind` must be ConfigMap or Secret"));
    }
    let mut namesakes = stage
        .resources
        .maybe_named(&id.name, Some(or_default(namespace)));
    let own = namesakes.find(|(_, one)| {
        one.id.name == id.name
            && one.id.of.kind == id.kind
            && one.id.scope() == or_default(namespace)
    });
    let found = match own {
        Some((_, own)) => Some(tree::to_json(&own.node)?),
        None => lookup(&id).map_err(|error| error.at(source.at))?,
    };
    match found {
        Some(object) => values_of(&object, id.kind == "Secret").map_err(|error| error.about(&id).at(source.at)),
        None if source.get("optional").flag()? => Ok(Vec::new()),
        None => Err(source
            .error(format!("cannot find {id:#}, which `substituteFrom` names"))
            .hint("add it to the project's manifests, create it in the cluster, or mark it `optional: true`")),
    }
}

fn values_of(object: &Json, is_secret: bool) -> Result<Vec<(String, String)>> {
    let mut values = Vec::new();
    for field in ["data", "stringData"] {
        for (key, value) in object[field].as_object().into_iter().flatten() {
            let mut text = value
                .as_str()
                .ok_or_else(|| Error::new(format!("the value of `{key}` must be text")))?
                .to_owned();
            if is_secret && field == "data" {
                let bytes = base64::engine::general_purpose::STANDARD
                    .decode(text.replace(['\n', '\r'], ""));
                let bytes =
                    bytes.map_err(|_| Error::new(format!("the value of `{key}` is not base64")))?;
                text = String::from_utf8_lossy(&bytes).into_owned();
            }
            values.push((key.clone(), text));
        }
    }
    Ok(values)
}

/// Only an object's own metadata gets these: no template or selector does.
pub fn add_common_metadata(stage: &mut Stage, settings: Field) -> Result<()> {
    settings.of(&["labels", "annotations"])?;
    for field in ["labels", "annotations"] {
        let pairs = settings.get(field).pairs()?;
        stage.resources.edit_all(
            stage.cause("commonMetadata", settings.get(field).at),
            |resource| {
                resource.aliased_labels = AliasedLabels::default();
                for (key, value, at) in &pairs {
                    tree::map_at(&mut resource.node, &["metadata", field])
                        .insert(key, Node::string(value, at));
                }
                Ok(())
            },
        )?;
    }
    Ok(())
}
