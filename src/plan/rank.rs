//! What each kind can depend on.

use crate::manifest::{Object, ObjectId};

/// An object can depend only on those of a lower rank.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Namespaces and CRDs, which hold other objects.
    Prerequisite,
    /// Accounts, roles and classes.
    Identity,
    /// What a workload reads or is reached through.
    Support,
    Custom,
    Workload,
    /// What points at a workload, such as an Ingress or an autoscaler.
    Front,
    /// Changes how the server treats every later request.
    Gate,
}

impl Rank {
    pub fn of(id: &ObjectId) -> Self {
        match (&*id.group, &*id.kind) {
            _ if id.is_namespace() || id.is_crd() => Self::Prerequisite,
            _ if !id.is_built_in() => Self::Custom,
            _ if is_workload(id) => Self::Workload,
            ("admissionregistration.k8s.io", _)
            | (_, "APIService" | "LimitRange" | "ResourceQuota") => Self::Gate,
            (_, "ServiceAccount" | "Role" | "ClusterRole") => Self::Identity,
            (_, kind) if kind.ends_with("Class") => Self::Identity,
            (
                _,
                "RoleBinding" | "ClusterRoleBinding" | "ConfigMap" | "Secret" | "Service"
                | "NetworkPolicy",
            ) => Self::Support,
            (
                _,
                "PersistentVolume"
                | "PersistentVolumeClaim"
                | "ResourceClaim"
                | "ResourceClaimTemplate",
            ) => Self::Support,
            _ => Self::Front,
        }
    }
}

/// Whether Kubernetes runs pods for it.
pub fn is_workload(id: &ObjectId) -> bool {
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

/// Whether it is an account, role or class, without which the server refuses what names it.
pub fn is_identity(id: &ObjectId) -> bool {
    Rank::of(id) == Rank::Identity
}

/// The ServiceAccount that a token Secret is for. Without it, the cluster deletes the Secret.
pub fn token_account(object: &Object) -> Option<ObjectId> {
    if !object.id.is("", "Secret") || object.body["type"] != "kubernetes.io/service-account-token" {
        return None;
    }
    let name =
        object.body["metadata"]["annotations"]["kubernetes.io/service-account.name"].as_str()?;
    Some(ObjectId::new(
        "",
        "ServiceAccount",
        &object.id.namespace,
        name,
    ))
}
