//! Finds what would fail on an empty cluster, without asking one.

use std::collections::{HashMap, HashSet};

use super::{is_built_in_namespace, references};
use crate::error::Error;
use crate::manifest::{Object, ObjectId};

/// Whether each kind that these CRDs add is namespaced, by group and kind.
pub struct Scopes<'a>(HashMap<(&'a str, &'a str), bool>);

impl<'a> Scopes<'a> {
    pub fn of(objects: impl Iterator<Item = &'a Object>) -> Self {
        let defined = |crd: &'a Object| {
            let spec = &crd.body["spec"];
            Some((
                (spec["group"].as_str()?, spec["names"]["kind"].as_str()?),
                spec["scope"] != "Cluster",
            ))
        };
        Self(
            objects
                .filter(|object| object.id.is_crd())
                .filter_map(defined)
                .collect(),
        )
    }

    /// The object with the namespace that a deploy would give it.
    pub fn placed(&self, object: &Object, default_namespace: &str) -> Object {
        let mut object = object.clone();
        if !self.is_namespaced(&object.id) {
            object.set_namespace("");
        } else if object.id.namespace.is_empty() {
            object.set_namespace(default_namespace);
        }
        object
    }

    fn is_namespaced(&self, id: &ObjectId) -> bool {
        const CLUSTER_WIDE: [&str; 13] = [
            "Namespace",
            "Node",
            "PersistentVolume",
            "CustomResourceDefinition",
            "APIService",
            "CSIDriver",
            "CSINode",
            "VolumeAttachment",
            "CertificateSigningRequest",
            "IPAddress",
            "ServiceCIDR",
            "ResourceSlice",
            "PodSecurityPolicy",
        ];
        if !id.is_built_in() {
            return self
                .0
                .get(&(&*id.group, &*id.kind))
                .copied()
                .unwrap_or(true);
        }
        let has_no_namespaces = matches!(
            &*id.group,
            "admissionregistration.k8s.io" | "flowcontrol.apiserver.k8s.io"
        );
        !(has_no_namespaces
            || id.kind.starts_with("Cluster")
            || id.kind.ends_with("Class")
            || CLUSTER_WIDE.contains(&&*id.kind))
    }
}

/// One error for each missing thing, at the first object that needs it. `objects` are placed, and
/// `namespaces` are taken to exist.
pub fn missing_dependencies(objects: &[&Object], namespaces: &[&str]) -> Vec<Error> {
    let scopes = Scopes::of(objects.iter().copied());
    let provided: HashSet<_> = objects
        .iter()
        .map(|object| object.id.clone())
        .chain(objects.iter().filter_map(|object| made_for(object)))
        .collect();
    let served: HashSet<_> = objects
        .iter()
        .filter(|object| object.id.kind == "APIService")
        .filter_map(|api| api.body["spec"]["group"].as_str())
        .collect();
    let (mut named, mut missing) = (HashSet::new(), Vec::new());
    for object in objects {
        let id = &object.id;
        let is_defined = id.is_built_in()
            || scopes.0.contains_key(&(&*id.group, &*id.kind))
            || served.contains(&*id.group);
        if !is_defined && named.insert(ObjectId::new(&id.group, &id.kind, "", "")) {
            missing.push(
                object
                    .error("no CRD in the project defines its kind")
                    .hint("add the CustomResourceDefinition to the manifests"),
            );
        }
        let namespace = (!id.namespace.is_empty() && !namespaces.contains(&&*id.namespace))
            .then(|| ObjectId::new("", "Namespace", "", &id.namespace));
        for needed in namespace.into_iter().chain(needs(object)) {
            if !provided.contains(&needed)
                && !is_in_every_cluster(&needed)
                && named.insert(needed.clone())
            {
                missing.push(
                    object
                        .error(format!(
                            "it needs {needed:#}, which nothing in the project provides"
                        ))
                        .hint("declare it in the manifests"),
                );
            }
        }
    }
    missing
}

fn is_in_every_cluster(id: &ObjectId) -> bool {
    is_built_in_namespace(id)
        || matches!(
            (&*id.kind, &*id.name),
            ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
        )
}

/// The Secret that a well-known controller makes from this resource.
fn made_for(object: &Object) -> Option<ObjectId> {
    let spec = &object.body["spec"];
    let name = match (&*object.id.group, &*object.id.kind) {
        ("cert-manager.io", "Certificate") => spec["secretName"].as_str()?,
        ("external-secrets.io", "ExternalSecret") => {
            spec["target"]["name"].as_str().unwrap_or(&object.id.name)
        }
        ("bitnami.com", "SealedSecret") => &object.id.name,
        _ => return None,
    };
    Some(ObjectId::new("", "Secret", &object.id.namespace, name))
}

/// What a workload's pods cannot start without.
fn needs(object: &Object) -> impl Iterator<Item = ObjectId> {
    let named = references(&object.id, &object.body).into_iter();
    named.filter(|it| !it.is_optional).map(|it| it.id)
}
