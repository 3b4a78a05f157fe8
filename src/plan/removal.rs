//! The order in which objects are deleted.

use super::rank::Rank;
use crate::manifest::ObjectId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// A webhook whose backend is gone would refuse the other deletes.
    Gates,
    /// Their finalizers need the controller, so they go while it still runs.
    Custom,
    Releases,
    Workloads,
    /// What the workloads were using.
    Support,
    Definitions,
    Namespaces,
}

impl Phase {
    pub fn of(id: &ObjectId) -> Self {
        match Rank::of(id) {
            _ if id.is_release() => Self::Releases,
            Rank::Gate if id.group == "admissionregistration.k8s.io" => Self::Gates,
            Rank::Custom => Self::Custom,
            Rank::Workload | Rank::Front | Rank::Gate => Self::Workloads,
            Rank::Identity | Rank::Support => Self::Support,
            Rank::Prerequisite if id.is_crd() => Self::Definitions,
            Rank::Prerequisite => Self::Namespaces,
        }
    }
}

/// Whether deleting it can destroy data. These are never pruned: a line that is commented out
/// must not cost a database.
pub fn holds_data(id: &ObjectId) -> bool {
    id.is_namespace()
        || id.is_crd()
        || id.is("", "PersistentVolumeClaim")
        || id.is("", "PersistentVolume")
}

/// Whether it is one of the namespaces that every cluster has.
pub fn is_built_in_namespace(id: &ObjectId) -> bool {
    id.is_namespace()
        && matches!(
            &*id.name,
            "default" | "kube-system" | "kube-public" | "kube-node-lease"
        )
}
