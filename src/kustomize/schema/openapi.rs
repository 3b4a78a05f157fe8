//! Reads the OpenAPI v2 document that a kustomization's `openapi` field names.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::{Catalogue, Shape, TypeName};
use crate::error::{Error, Result};
use crate::kustomize::session::SourceText;

const TYPE: &str = "x-kubernetes-group-version-kind";

pub fn read(source: &SourceText) -> Result<Catalogue> {
    let document = source.json()?;
    if !document.is_object() && !document.is_null() {
        return Err(Error::new("this is not an OpenAPI document").at(&source.start));
    }
    let mut catalogue = Catalogue::default();
    for (name, definition) in entries(&document["definitions"]) {
        let types = definition[TYPE].as_array().into_iter().flatten();
        catalogue
            .kinds
            .extend(types.filter_map(type_name).map(|of| (of, name.clone())));
        catalogue
            .definitions
            .insert(name.clone(), shape(definition));
    }
    let mut namespaced = HashSet::new();
    for (path, operations) in entries(&document["paths"]) {
        let scope = if path.contains("namespaces/{namespace}") {
            &mut namespaced
        } else {
            &mut catalogue.cluster_wide
        };
        scope.extend(type_name(&operations["get"][TYPE]));
    }
    catalogue.cluster_wide.retain(|of| !namespaced.contains(of));
    Ok(catalogue)
}

fn entries(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}

fn type_name(json: &Json) -> Option<TypeName> {
    let (version, kind) = (json["version"].as_str()?, json["kind"].as_str()?);
    Some(match json["group"].as_str() {
        None | Some("") => (version.into(), kind.into()),
        Some(group) => (format!("{group}/{version}"), kind.into()),
    })
}

fn shape(json: &Json) -> Shape {
    let inner = |key: &str| json[key].is_object().then(|| Box::new(shape(&json[key])));
    let strategy = json["x-kubernetes-patch-strategy"]
        .as_str()
        .unwrap_or_default();
    let merge_keys = strategy.split(',').any(|word| word == "merge").then(|| {
        let single = std::slice::from_ref(&json["x-kubernetes-patch-merge-key"]);
        let keys = json["x-kubernetes-list-map-keys"]
            .as_array()
            .map_or(single, |keys| keys);
        keys.iter()
            .filter_map(Json::as_str)
            .map(String::from)
            .collect()
    });
    Shape {
        refers_to: json["$ref"]
            .as_str()
            .map(|name| name.trim_start_matches("#/definitions/").into()),
        fields: entries(&json["properties"])
            .map(|(key, field)| (key.clone(), shape(field)))
            .collect(),
        other_fields: inner("additionalProperties"),
        items: inner("items").filter(|_| json["type"] == "array"),
        merge_keys,
    }
}
