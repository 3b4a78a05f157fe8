//! What devloop changes in declared objects: `--set` values, built images, `--label` and debuggers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::debug::Debugging;
use super::placement::Placement;
use super::selector::{Rule, Selector};
use super::setters::Setters;
use crate::error::{Error, Result};
use crate::image::{Images, Reference, helper};
use crate::location::Location;
use crate::manifest::{self, Object};

/// Serialised, these are all but the images.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Substitutions {
    pub setters: Setters,
    pub selector: Selector,
    pub labels: BTreeMap<String, String>,
    /// Skaffold does not look inside a `List`, so in its configs the items stay as written.
    pub spares_lists: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    #[serde(skip)]
    pub images: Images,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debugging: Option<Debugging>,
}

impl Substitutions {
    pub fn is_empty(&self) -> bool {
        self.setters.0.is_empty()
            && self.labels.is_empty()
            && self.images.is_empty()
            && self.debugging.is_none()
    }

    /// Reads manifests with the `--set` values in place.
    pub fn parse(&self, text: &str, file: &Location) -> Result<Vec<Object>> {
        let mut documents = manifest::documents(text, file)?;
        self.setters.apply(text, &mut documents)?;
        manifest::objects_in(&documents)
    }

    /// The object with its images, labels and debuggers, or `None` if it needs none.
    pub fn apply(&self, object: &Object) -> Option<Object> {
        let with_images = self.with_images(object);
        let labelled = self.with_labels(with_images.as_ref().unwrap_or(object));
        let changed = labelled.or(with_images);
        (self.with_debuggers(changed.as_ref().unwrap_or(object))).or(changed)
    }

    /// The object must have its built images.
    pub fn with_debuggers(&self, object: &Object) -> Option<Object> {
        self.debugging.as_ref()?.apply(object)
    }

    pub fn with_images(&self, object: &Object) -> Option<Object> {
        if self.images.is_empty() {
            return None;
        }
        let rule = self.rule(object)?;
        edited(object, |path, key, value| {
            let written = value.as_str().filter(|_| rule.takes_image(path, key));
            let built = written.and_then(|written| self.built_image(written));
            if let Some(image) = built {
                *value = image.to_string().into();
            }
            if matches!(key, "containers" | "initContainers") {
                for container in value.as_array_mut().into_iter().flatten() {
                    self.start_with_helper(container);
                }
            }
            if let Some(placement) = self.placement.as_ref().filter(|_| key == "spec") {
                placement.apply(value, &self.images);
            }
        })
    }

    /// A container's `command` replaces the image's entrypoint, and with it the helper of `--live`.
    fn start_with_helper(&self, container: &mut Value) {
        let written = container["image"].as_str().unwrap_or_default();
        let mut images = self.images.iter().map(|(_, image)| image);
        if images.any(|image| image.has_helper() && image.is_written_as(written))
            && let Some(Value::Array(command)) = container.get_mut("command")
            && command.first().is_some_and(|first| first != helper::PATH)
        {
            command.splice(..0, helper::RUN.map(Value::from));
        }
    }

    pub fn with_labels(&self, object: &Object) -> Option<Object> {
        if self.labels.is_empty() {
            return None;
        }
        let rule = self.rule(object)?;
        edited(object, |path, key, value| {
            if let Some((holder, field)) = value.as_object_mut().zip(rule.labels_field(path, key)) {
                self.add_labels(holder.entry(field).or_insert(Value::Null));
            }
        })
    }

    /// Whether the kind is one that devloop edits at all.
    pub fn edits(&self, object: &Object) -> bool {
        self.rule(object).is_some()
    }

    /// A warning, if the object would take a built image but for the `List` that it is in.
    pub fn spared_image(&self, object: &Object) -> Option<Error> {
        if !self.spares_lists || object.list.is_none() || self.images.is_empty() {
            return None;
        }
        self.with_images(&Object {
            list: None,
            ..object.clone()
        })?;
        let warning =
            object.error("in Skaffold's config, the items of a `List` get no built image");
        Some(warning.hint("make it a document of its own, or move to devloop.yaml"))
    }

    fn rule(&self, object: &Object) -> Option<&Rule> {
        let is_spared = self.spares_lists && object.list.is_some();
        self.selector.rule(&object.id).filter(|_| !is_spared)
    }

    fn built_image(&self, written: &str) -> Option<&Reference> {
        // A chart that joins registry, repository and tag, each of them set to the artifact's
        // name, writes `app:app` or `app/app:app`.
        let repeated = || {
            let (start, name) = written.split_once(':')?;
            let repeats = start == name || start.strip_prefix(name)?.strip_prefix('/')? == name;
            repeats.then(|| self.images.replacing(name))?
        };
        let found = self.images.replacing(written).or_else(repeated);
        found.map(|(_, image)| image)
    }

    fn add_labels(&self, labels: &mut Value) {
        if labels.is_null() {
            *labels = Map::new().into();
        }
        if let Some(labels) = labels.as_object_mut() {
            for (key, value) in &self.labels {
                labels.entry(key).or_insert_with(|| value.as_str().into());
            }
        }
    }
}

/// A copy in which `edit` has seen each field with its path and key, if that changed anything.
fn edited(object: &Object, edit: impl Fn(&str, &str, &mut Value)) -> Option<Object> {
    let mut copy = object.clone();
    visit(&mut copy.body, &mut String::new(), &edit);
    (copy.body != object.body).then_some(copy)
}

fn visit(value: &mut Value, path: &mut String, edit: &impl Fn(&str, &str, &mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, path, edit)),
        Value::Object(fields) => {
            let length = path.len();
            for (key, value) in fields {
                path.extend([".", key]);
                // Children first, so that an edit is never applied to its own result.
                visit(value, path, edit);
                edit(path, key, value);
                path.truncate(length);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn substitutions() -> Substitutions {
        let built = Reference::parse("registry.test/web:7").unwrap();
        Substitutions {
            images: [("web".to_owned(), built)].into_iter().collect(),
            labels: [("team".into(), "blue".into())].into(),
            ..Substitutions::default()
        }
    }

    fn apply(substitutions: &Substitutions, kind: &str, spec: Value) -> Option<Value> {
        let (api_version, kind) = kind.rsplit_once('/').unwrap();
        let body = json!({
            "apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec,
        });
        let object = Object::new(body, &Location::default()).unwrap();
        substitutions.apply(&object).map(|object| object.body)
    }

    #[test]
    fn an_image_is_replaced_when_its_name_is_the_artifacts() {
        let pinned = format!("web@sha256:{}", "a".repeat(64));
        let replaced = ["web", "web:old", "web:web", "web/web:web"].map(|image| (image, true));
        let kept = ["library/web", "web-2", "{{ x }}", &pinned].map(|image| (image, false));
        for (image, is_replaced) in replaced.into_iter().chain(kept) {
            let body = apply(&substitutions(), "v1/Pod", json!({"c": [{"image": image}]}));
            let expected = if is_replaced {
                "registry.test/web:7"
            } else {
                image
            };
            assert_eq!(body.unwrap()["spec"]["c"][0]["image"], expected);
        }
    }

    #[test]
    fn labels_spare_existing_values_and_fields_that_cannot_change() {
        let spec = json!({"template": {"metadata": {"labels": {"team": "red"}}}});
        let body = apply(&substitutions(), "apps/v1/Deployment", spec.clone()).unwrap();
        assert_eq!(body["metadata"]["labels"], json!({"team": "blue"}));
        assert_eq!(body["spec"], spec);
        let spec = json!({"template": {"metadata": {}}});
        let body = apply(&substitutions(), "batch/v1/Job", spec.clone()).unwrap();
        assert_eq!(body["spec"], spec);
    }

    #[test]
    fn the_selector_decides_for_each_kind() {
        let mut substitutions = substitutions();
        let spec = json!({"image": "web", "steps": [{"from": "web"}], "pod": {}});
        assert_eq!(apply(&substitutions, "ci.test/v1/Task", spec.clone()), None);

        let rule = Rule::new([".spec.steps.*.from"], [".spec.pod.tags"]);
        substitutions.selector.allow("Task.ci.test", rule);
        assert_eq!(
            apply(&substitutions, "ci.test/v1/Task", spec.clone()).unwrap()["spec"],
            json!({
                "image": "web",
                "steps": [{"from": "registry.test/web:7"}],
                "pod": {"tags": {"team": "blue"}},
            })
        );

        substitutions.selector.deny("Pod");
        assert_eq!(apply(&substitutions, "v1/Pod", spec), None);
    }
}
