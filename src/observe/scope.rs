//! Tells the project's pods from other people's. Objects carry no run id, so ownership decides.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::model::Owner;
use super::pod::Pod;
use crate::manifest::{Object, ObjectId};

/// The longest name of a ReplicaSet. A Deployment's name is cut to fit.
const LONGEST_NAME: usize = 253;

#[derive(Default, PartialEq)]
pub struct Scope(HashMap<String, Owned>);

#[derive(Default, PartialEq)]
struct Owned {
    /// The names of the deployed objects, by kind.
    owners: HashMap<String, HashSet<String>>,
    /// Built images that a custom resource names: its controller may own pods by any route.
    images: HashSet<String>,
    makes_pods: bool,
}

pub fn makes_pods(id: &ObjectId) -> bool {
    matches!(
        (&*id.group, &*id.kind),
        ("", "Pod" | "ReplicationController")
            | (
                "apps",
                "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet"
            )
            | ("batch", "Job" | "CronJob")
    )
}

impl Scope {
    pub fn of(objects: &[&Object], built: &[String]) -> Self {
        let mut scope = Self::default();
        for Object { id, body, .. } in objects {
            let is_workload = makes_pods(id);
            if id.namespace.is_empty() || (id.is_built_in() && !is_workload) {
                continue;
            }
            let owned = scope.0.entry(id.namespace.clone()).or_default();
            owned
                .owners
                .entry(id.kind.clone())
                .or_default()
                .insert(id.name.clone());
            if !is_workload {
                owned
                    .images
                    .extend(built.iter().filter(|image| mentions(body, image)).cloned());
            }
            owned.makes_pods |= is_workload || !owned.images.is_empty();
        }
        scope
    }

    /// Where the project may have pods.
    pub fn namespaces(&self) -> BTreeSet<String> {
        let with_pods = self.0.iter().filter(|(_, owned)| owned.makes_pods);
        with_pods.map(|(namespace, _)| namespace.clone()).collect()
    }

    pub fn includes(&self, pod: &Pod) -> bool {
        self.0.get(&pod.metadata.namespace).is_some_and(|owned| {
            owned.has("Pod", &pod.metadata.name)
                || (pod.metadata.owner_references.iter()).any(|owner| owned.owns(owner, pod))
                || pod.containers().any(|it| owned.images.contains(&it.image))
        })
    }
}

impl Owned {
    fn has(&self, kind: &str, name: &str) -> bool {
        self.owners
            .get(kind)
            .is_some_and(|names| names.contains(name))
    }

    /// Deployments and CronJobs own pods through a ReplicaSet or Job, whose name starts with theirs.
    fn owns(&self, owner: &Owner, pod: &Pod) -> bool {
        let (stem, suffix) = owner.name.rsplit_once('-').unwrap_or_default();
        let is_cut_from =
            |name: &String| owner.name.len() == LONGEST_NAME && name.starts_with(stem);
        self.has(&owner.kind, &owner.name)
            || match &*owner.kind {
                "ReplicaSet" if pod.metadata.label("pod-template-hash") == Some(suffix) => {
                    self.has("Deployment", stem)
                        || self
                            .owners
                            .get("Deployment")
                            .is_some_and(|all| all.iter().any(is_cut_from))
                }
                // The suffix counts minutes since 1970.
                "Job" => {
                    suffix.len() >= 8 && suffix.parse::<u64>().is_ok() && self.has("CronJob", stem)
                }
                _ => false,
            }
    }
}

fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::String(found) => found == text,
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, text)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::location::Location;

    fn object(api: &str, kind: &str, name: &str, image: &str) -> Object {
        let body = json!({"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": "a"}, "spec": [image]});
        Object::new(body, &Location::default()).unwrap()
    }

    #[test]
    fn only_pods_that_the_project_owns_are_included() {
        let objects = [
            object("apps/v1", "Deployment", "web", "web:1"),
            object("batch/v1", "CronJob", "tidy", ""),
            object("serving.knative.dev/v1", "Service", "fn", "fn:1"),
        ];
        let scope = Scope::of(&objects.each_ref(), &["web:1".into(), "fn:1".into()]);
        let cases = [
            ("a", "ReplicaSet", "web-5d4", "x", true),
            ("b", "ReplicaSet", "web-5d4", "x", false),
            ("a", "ReplicaSet", "web-admin-5d4", "web:1", false),
            ("a", "ReplicaSet", "web-admin", "x", false),
            ("a", "StatefulSet", "web", "x", false),
            ("a", "Job", "tidy-29000000", "x", true),
            ("a", "Job", "tidy-2", "x", false),
            ("a", "ReplicaSet", "fn-00001-deployment-5d4", "fn:1", true),
        ];
        for (namespace, kind, name, image, expected) in cases {
            let pod = json!({
                "metadata": {"namespace": namespace, "labels": {"pod-template-hash": "5d4"}, "ownerReferences": [{"kind": kind, "name": name}]},
                "spec": {"containers": [{"image": image}]},
            });
            assert_eq!(
                scope.includes(&serde_json::from_value(pod).unwrap()),
                expected,
                "{kind}/{name} in {namespace}"
            );
        }
    }

    #[test]
    fn a_project_without_workloads_watches_no_namespace() {
        let objects = [
            object("v1", "ConfigMap", "a", "web:1"),
            object("example.com/v1", "Widget", "a", ""),
        ];
        assert!(
            Scope::of(&objects.each_ref(), &["web:1".into()])
                .namespaces()
                .is_empty()
        );
    }
}
