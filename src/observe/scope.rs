//! Tells the project's pods from other people's. Objects carry no run id, so ownership decides.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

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
    /// The deployed objects, by kind and name.
    owners: HashMap<String, HashMap<String, Arc<ObjectId>>>,
    /// Built images that a custom resource names: its controller may own pods by any route.
    images: HashMap<String, Arc<ObjectId>>,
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
            let shared = Arc::new(id.clone());
            let of_kind = owned.owners.entry(id.kind.clone()).or_default();
            of_kind.insert(id.name.clone(), shared.clone());
            if !is_workload {
                let named = built.iter().filter(|image| mentions(body, image));
                (owned.images).extend(named.map(|image| (image.clone(), shared.clone())));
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
        self.workload_of(pod).is_some()
    }

    /// The deployed object that the pod belongs to.
    pub fn workload_of(&self, pod: &Pod) -> Option<&Arc<ObjectId>> {
        let owned = self.0.get(&pod.metadata.namespace)?;
        let mut owners = pod.metadata.owner_references.iter();
        (owned.get("Pod", &pod.metadata.name))
            .or_else(|| owners.find_map(|owner| owned.workload_of(owner, pod)))
            .or_else(|| pod.containers().find_map(|it| owned.images.get(&it.image)))
    }
}

impl Owned {
    fn get(&self, kind: &str, name: &str) -> Option<&Arc<ObjectId>> {
        self.owners.get(kind)?.get(name)
    }

    /// Deployments and CronJobs own pods through a ReplicaSet or Job, whose name starts with theirs.
    fn workload_of(&self, owner: &Owner, pod: &Pod) -> Option<&Arc<ObjectId>> {
        let (stem, suffix) = owner.name.rsplit_once('-').unwrap_or_default();
        let cut_short = || {
            let is_cut = owner.name.len() == LONGEST_NAME;
            let mut all = self.owners.get("Deployment").filter(|_| is_cut)?.values();
            all.find(|id| id.name.starts_with(stem))
        };
        let indirect = || match &*owner.kind {
            "ReplicaSet" if pod.metadata.label("pod-template-hash") == Some(suffix) => {
                self.get("Deployment", stem).or_else(cut_short)
            }
            // The suffix counts minutes since 1970.
            "Job" if suffix.len() >= 8 && suffix.parse::<u64>().is_ok() => {
                self.get("CronJob", stem)
            }
            _ => None,
        };
        self.get(&owner.kind, &owner.name).or_else(indirect)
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
