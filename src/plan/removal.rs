//! The order in which objects are deleted.

use serde_json::Value;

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

/// What the object holds that no other can have at the same time, such as a node port. An object
/// that has been renamed must go before its successor can have these.
pub fn exclusive_resources(id: &ObjectId, body: &Value) -> Vec<String> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let port = |kind: &str, number: &Value| {
        number
            .as_u64()
            .filter(|it| *it > 0)
            .map(|it| format!("{kind} {it}"))
    };
    let spec = &body["spec"];
    let mut held = Vec::new();
    if id.is("", "Service") {
        let address = spec["clusterIP"]
            .as_str()
            .filter(|it| !matches!(*it, "" | "None"));
        held.extend(address.map(|address| format!("address {address}")));
        held.extend(
            items(&spec["ports"])
                .iter()
                .filter_map(|it| port("node port", &it["nodePort"])),
        );
        held.extend(port("node port", &spec["healthCheckNodePort"]));
    } else if id.is("networking.k8s.io", "Ingress") {
        for rule in items(&spec["rules"]) {
            let paths = items(&rule["http"]["paths"]);
            held.extend(
                paths
                    .iter()
                    .map(|path| format!("route {} {}", rule["host"], path["path"])),
            );
        }
    } else if id.is("apps", "DaemonSet") {
        for container in items(&spec["template"]["spec"]["containers"]) {
            held.extend(
                items(&container["ports"])
                    .iter()
                    .filter_map(|it| port("host port", &it["hostPort"])),
            );
        }
    }
    held
}

/// Whether it is one of the namespaces that every cluster has.
pub fn is_built_in_namespace(id: &ObjectId) -> bool {
    id.is_namespace()
        && matches!(
            &*id.name,
            "default" | "kube-system" | "kube-public" | "kube-node-lease"
        )
}
