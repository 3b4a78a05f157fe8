//! Groups a deployment's objects and images into services. Nothing here does I/O.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::Value;

use super::Deployment;
use super::scope::makes_pods;
use crate::event::{Parts, ServiceKind};
use crate::image::{Images, Reference};
use crate::manifest::Object;
use crate::plan::references;

impl Deployment {
    /// `images` has one for each artifact: that with which the objects were rendered.
    pub fn services(&self, context: &str, images: &Images) -> Vec<Arc<Parts>> {
        let mut rows = self.workloads(context, images);
        let used: HashSet<_> = rows.iter().flat_map(|row| row.artifacts.clone()).collect();
        let claimed: HashSet<_> = rows.iter().flat_map(Parts::ids).cloned().collect();
        for release in self.releases.iter().filter(|id| !claimed.contains(id)) {
            rows.push(Parts {
                kind: ServiceKind::Release,
                context: context.into(),
                release: Some(release.clone()),
                ..Parts::default()
            });
        }
        let mut project = Parts::default();
        for (release, object) in self
            .objects
            .iter()
            .filter(|(_, it)| !claimed.contains(&it.id))
        {
            let row = (release.as_ref())
                .and_then(|id| rows.iter_mut().find(|row| row.release.as_ref() == Some(id)));
            row.unwrap_or(&mut project).objects.push(object.id.clone());
        }
        let unused = images.iter().filter(|(name, _)| !used.contains(*name));
        rows.extend(unused.map(|(name, _)| Parts::of_artifact(context, name)));
        rows.push(project);
        rows.into_iter().map(Arc::new).collect()
    }

    /// A custom resource counts if it names a built image.
    fn workloads(&self, context: &str, images: &Images) -> Vec<Parts> {
        let artifacts = Artifacts::of(images);
        let objects = || self.objects.iter().map(|(_, object)| &**object);
        let declared: HashSet<_> = objects().map(|object| &object.id).collect();
        let mut by_label = HashMap::<_, Vec<_>>::new();
        for service in objects().filter(|object| object.id.is("", "Service")) {
            if let Some(label) = pairs(&service.body["spec"]["selector"]).next() {
                by_label.entry(label).or_default().push(service);
            }
        }
        let mut rows = Vec::new();
        for (release, object) in &self.objects {
            let Object { id, body, .. } = &**object;
            let mut named = IndexSet::new();
            if makes_pods(id) || !id.is_built_in() {
                artifacts.find("", &body["spec"], &mut named);
            }
            if !makes_pods(id) && named.is_empty() {
                continue;
            }
            let labels = pod_labels(body);
            let selects = |service: &&&Object| {
                let mut selector = pairs(&service.body["spec"]["selector"]);
                service.id.namespace == id.namespace
                    && selector.all(|(name, value)| labels[name] == value)
            };
            let services = pairs(labels)
                .filter_map(|label| by_label.get(&label))
                .flatten();
            let used = references(id, body).into_iter().map(|it| it.id);
            let objects: IndexSet<_> = (services.filter(selects).map(|it| it.id.clone()))
                .chain(used.filter(|id| declared.contains(id)))
                .collect();
            rows.push(Parts {
                kind: ServiceKind::Workload,
                context: context.into(),
                workload: Some(id.clone()),
                release: release.clone(),
                artifacts: named.into_iter().map(Into::into).collect(),
                objects: objects.into_iter().collect(),
            });
        }
        rows
    }
}

fn pod_labels(workload: &Value) -> &Value {
    let templates = ["/spec/jobTemplate/spec/template", "/spec/template"];
    let template = templates.iter().find_map(|place| workload.pointer(place));
    &template.unwrap_or(workload)["metadata"]["labels"]
}

fn pairs(labels: &Value) -> impl Iterator<Item = (&str, &str)> {
    let fields = labels.as_object().into_iter().flatten();
    fields.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
}

/// The names of the artifacts, by the texts that stand for their images.
struct Artifacts<'a> {
    by_image: HashMap<String, &'a str>,
    /// A held release still has an earlier image, and a chart may put one together in its own way.
    by_repository: HashMap<&'a str, &'a str>,
}

impl<'a> Artifacts<'a> {
    fn of(images: &'a Images) -> Self {
        Self {
            by_image: images
                .iter()
                .map(|(name, it)| (it.to_string(), name))
                .collect(),
            by_repository: images.iter().map(|(name, it)| (&*it.name, name)).collect(),
        }
    }

    fn find(&self, field: &str, value: &Value, found: &mut IndexSet<&'a str>) {
        match value {
            _ if self.by_image.is_empty() => {}
            Value::String(text) => {
                let by_repository = || {
                    let image = (field == "image").then(|| Reference::parse(text))?.ok()?;
                    self.by_repository.get(&*image.name)
                };
                found.extend(self.by_image.get(text).or_else(by_repository).copied());
            }
            Value::Array(items) => items.iter().for_each(|item| self.find(field, item, found)),
            Value::Object(fields) => fields
                .iter()
                .for_each(|(name, it)| self.find(name, it, found)),
            _ => {}
        }
    }
}
