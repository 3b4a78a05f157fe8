//! Reads the manifests that Helm prints.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::error::Result;
use crate::location::Location;
use crate::manifest::{self, Object};

/// Each document with the `---` line before it. Joined, they are `text` again.
pub fn documents(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let ends_marker = |rest: &str| rest.is_empty() || rest.starts_with(char::is_whitespace);
        let mut markers = text.match_indices("\n---");
        let next = markers.find(|(index, marker)| ends_marker(&text[index + marker.len()..]));
        let (document, rest) = text.split_at(next.map_or(text.len(), |(index, _)| index + 1));
        text = rest;
        (!document.is_empty()).then_some(document)
    })
}

/// The objects of a release in `namespace`, where Helm puts those that name none.
pub fn placed(text: &str, chart: Option<&Path>, namespace: &str) -> Result<Vec<Object>> {
    let mut objects = objects(text, chart, manifest::parse)?;
    for object in &mut objects {
        if object.id.namespace.is_empty() {
            object.set_namespace(namespace);
        }
    }
    Ok(objects)
}

/// The objects, each located at the template that made it, under `chart` if that is on disk.
pub fn objects(
    text: &str,
    chart: Option<&Path>,
    parse: impl Fn(&str, &Location) -> Result<Vec<Object>>,
) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for document in documents(text).filter(|document| !is_registry_chatter(document)) {
        let template = template_of(document, chart);
        let rendered = Location::of_file(format!(
            "{} (as rendered)",
            crate::location::shown(&template).display()
        ));
        let at = Location::of_file(template);
        for object in parse(document, &rendered)? {
            objects.push(Object {
                at: at.clone(),
                ..object
            });
        }
    }
    Ok(objects)
}

/// In a release, images go in through a post-renderer, and Helm then drops empty `annotations`.
pub fn as_if_post_rendered(object: &mut Object) {
    if let Some(metadata) = object.body["metadata"].as_object_mut() {
        let is_empty =
            |value: &Value| value.is_null() || value.as_object().is_some_and(Map::is_empty);
        metadata.retain(|field, value| field != "annotations" || !is_empty(value));
    }
}

/// Some versions of Helm report a download on stdout, above the manifests.
fn is_registry_chatter(document: &str) -> bool {
    document.starts_with("Pulled: ")
}

/// The chart's name and the path of the file in it that the document comes from.
pub fn source_of(document: &str) -> Option<&str> {
    let mut lines = document.lines();
    lines.find_map(|line| line.strip_prefix("# Source: "))
}

fn template_of(document: &str, chart: Option<&Path>) -> PathBuf {
    let source = source_of(document).unwrap_or("a Helm template");
    match chart
        .filter(|chart| chart.is_dir())
        .zip(source.split_once('/'))
    {
        Some((chart, (_name, below))) => chart.join(below),
        None => source.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRINTED: &str = "Pulled: r/c:1\nDigest: x\n---\n# Source: c/templates/a.yaml\n\
        {apiVersion: v1, kind: Secret, metadata: {name: a}, x: \"\n----\"}\n--- # empty\n---";

    #[test]
    fn objects_are_located_at_their_templates() {
        let found = objects(PRINTED, None, crate::manifest::parse).unwrap();
        let found: Vec<_> = found.iter().map(|o| format!("{} {}", o.id, o.at)).collect();
        assert_eq!(found, ["Secret/a c/templates/a.yaml"]);
    }

    #[test]
    fn splitting_loses_nothing() {
        for text in crate::yaml::fuzz::mutations(&[PRINTED], 2000) {
            assert_eq!(documents(&text).collect::<String>(), text);
        }
    }
}
