//! The built-in kinds that the guards list. They are fixed, so that the cost does not grow with
//! what a cluster has installed.

use crate::cluster::Resource;

/// Group, version, kind and plural.
type Kind = (&'static str, &'static str, &'static str, &'static str);

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

const CLAIM: Kind = ("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims");
const STATEFUL_SET: Kind = ("apps", "v1", "StatefulSet", "statefulsets");

const WORKLOADS: [Kind; 8] = [
    ("", "v1", "Pod", "pods"),
    ("", "v1", "ReplicationController", "replicationcontrollers"),
    ("apps", "v1", "DaemonSet", "daemonsets"),
    ("apps", "v1", "Deployment", "deployments"),
    ("apps", "v1", "ReplicaSet", "replicasets"),
    STATEFUL_SET,
    ("batch", "v1", "CronJob", "cronjobs"),
    ("batch", "v1", "Job", "jobs"),
];

#[rustfmt::skip]
const OTHER_NAMESPACED: [Kind; 11] = [
    CLAIM,
    ("", "v1", "ConfigMap", "configmaps"),
    ("", "v1", "Secret", "secrets"),
    ("", "v1", "Service", "services"),
    ("", "v1", "ServiceAccount", "serviceaccounts"),
    ("autoscaling", "v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    ("networking.k8s.io", "v1", "Ingress", "ingresses"),
    ("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies"),
    ("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    (RBAC, "v1", "Role", "roles"),
    (RBAC, "v1", "RoleBinding", "rolebindings"),
];

#[rustfmt::skip]
const CLUSTER_WIDE: [Kind; 7] = [
    ("", "v1", "Namespace", "namespaces"),
    ("", "v1", "PersistentVolume", "persistentvolumes"),
    ("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions"),
    (ADMISSION, "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
    (ADMISSION, "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
    (RBAC, "v1", "ClusterRole", "clusterroles"),
    (RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings"),
];

pub fn claims() -> Vec<Resource> {
    resources(&[CLAIM], true)
}

pub fn stateful_sets() -> Vec<Resource> {
    resources(&[STATEFUL_SET], true)
}

pub fn workloads() -> Vec<Resource> {
    resources(&WORKLOADS, true)
}

/// Those that projects commonly declare in a namespace.
pub fn common_namespaced() -> Vec<Resource> {
    [workloads(), resources(&OTHER_NAMESPACED, true)].concat()
}

pub fn common_cluster_wide() -> Vec<Resource> {
    resources(&CLUSTER_WIDE, false)
}

fn resources(kinds: &[Kind], namespaced: bool) -> Vec<Resource> {
    let resource =
        |&(group, version, kind, plural)| Resource::new(group, version, kind, plural, namespaced);
    kinds.iter().map(resource).collect()
}
