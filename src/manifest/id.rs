//! The name of an object in a cluster.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Kinds are told apart by group. The version is left out: every version names the same object.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Empty for a cluster-wide object, or until the default namespace is filled in.
    pub namespace: String,
    /// Its `metadata.name`.
    pub name: String,
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Whether its controller replaces the pods when the pod template changes.
    pub fn can_restart(&self) -> bool {
        self.group == "apps" && matches!(&*self.kind, "Deployment" | "StatefulSet" | "DaemonSet")
    }

    pub fn release(namespace: &str, name: &str) -> Self {
        Self::new("helm.sh", "Release", namespace, name)
    }

    /// Whether this stands for a Helm release, which is no object of the API.
    pub fn is_release(&self) -> bool {
        self.is("helm.sh", "Release")
    }

    /// Whether Kubernetes itself serves the group. Add-ons use `*.k8s.io` too, so it is a list.
    pub fn is_built_in(&self) -> bool {
        match self.group.strip_suffix(".k8s.io") {
            None => matches!(
                &*self.group,
                "" | "apps" | "autoscaling" | "batch" | "extensions" | "policy"
            ),
            Some(group) => matches!(
                group,
                "admissionregistration"
                    | "apiextensions"
                    | "apiregistration"
                    | "authentication"
                    | "authorization"
                    | "certificates"
                    | "coordination"
                    | "discovery"
                    | "events"
                    | "flowcontrol.apiserver"
                    | "internal.apiserver"
                    | "networking"
                    | "node"
                    | "rbac.authorization"
                    | "resource"
                    | "scheduling"
                    | "storage"
                    | "storagemigration"
            ),
        }
    }
}

/// `Kind/name`, with the group after a custom kind. `{:#}` adds the namespace.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        if !self.is_built_in() {
            write!(f, ".{}", self.group)?;
        }
        write!(f, "/{}", self.name)?;
        if f.alternate() && !self.namespace.is_empty() {
            write!(f, " in {}", self.namespace)?;
        }
        Ok(())
    }
}
