//! The fields that kustomize works on unless it is told of more. The gaps, such as a ReplicaSet's
//! service account, are kustomize's too: to close one would change the output.
//!
//! A type is written `[group/][version:]Kind`, and several are set apart by spaces. `*` is any.

use std::sync::Arc;

use super::{Config, Section, Spec, Specs};
use crate::kustomize::resource::Type;

const CREATE: bool = true;
const IF_PRESENT: bool = false;
const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

fn type_of(text: &str) -> Type {
    let (group, rest) = text.rsplit_once('/').unwrap_or(("", text));
    let (version, kind) = rest.split_once(':').unwrap_or(("", rest));
    Type {
        group: group.into(),
        version: version.into(),
        kind: kind.trim_matches('*').into(),
    }
}

/// Every path of `paths`, set apart by spaces, for every type.
fn specs(types: &str, paths: &str, create: bool) -> Specs {
    let pairs = types
        .split(' ')
        .flat_map(|of| paths.split(' ').map(move |path| (of, path)));
    let specs = pairs.map(|(of, path)| {
        let mut spec = Spec::new(type_of(of), path, create);
        spec.is_default = true;
        Arc::new(spec)
    });
    specs.collect()
}

/// Paths below the pod spec of each workload. `C` stands for both lists of containers.
fn in_pods(workloads: &str, paths: &str) -> Specs {
    let mut all = Specs::new();
    for workload in workloads.split(' ') {
        let pod = match &*type_of(workload).kind {
            "Pod" => "spec",
            "PodTemplate" => "template/spec",
            "CronJob" => "spec/jobTemplate/spec/template/spec",
            _ => "spec/template/spec",
        };
        for path in paths.split(' ') {
            let paths = match path.strip_prefix("C/") {
                Some(rest) => format!("{pod}/containers/{rest} {pod}/initContainers/{rest}"),
                None => format!("{pod}/{path}"),
            };
            all.extend(specs(workload, &paths, IF_PRESENT));
        }
    }
    all
}

fn templates(field: &str, stateful_set: &str) -> Specs {
    let workloads = format!(
        "v1:ReplicationController Deployment ReplicaSet DaemonSet {stateful_set} batch/Job"
    );
    let cron = format!(
        "spec/jobTemplate/metadata/{field} spec/jobTemplate/spec/template/metadata/{field}"
    );
    [
        specs("*", &format!("metadata/{field}"), CREATE),
        specs(
            &workloads,
            &format!("spec/template/metadata/{field}"),
            CREATE,
        ),
        specs("batch/CronJob", &cron, CREATE),
    ]
    .concat()
}

fn selectors() -> Specs {
    let mut scheduling = vec!["topologySpreadConstraints".to_owned()];
    for affinity in ["podAffinity", "podAntiAffinity"] {
        scheduling.push(format!(
            "affinity/{affinity}/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm"
        ));
        scheduling.push(format!(
            "affinity/{affinity}/requiredDuringSchedulingIgnoredDuringExecution"
        ));
    }
    let scheduling: Vec<_> = scheduling
        .iter()
        .map(|path| format!("{path}/labelSelector/matchLabels"))
        .collect();
    let peers = "spec/podSelector/matchLabels spec/ingress/from/podSelector/matchLabels spec/egress/to/podSelector/matchLabels";
    [
        specs(
            "v1:Service v1:ReplicationController",
            "spec/selector",
            CREATE,
        ),
        specs(
            "Deployment ReplicaSet DaemonSet apps/StatefulSet",
            "spec/selector/matchLabels",
            CREATE,
        ),
        specs(
            "batch/Job policy/PodDisruptionBudget",
            "spec/selector/matchLabels",
            IF_PRESENT,
        ),
        specs(
            "batch/CronJob",
            "spec/jobTemplate/spec/selector/matchLabels",
            IF_PRESENT,
        ),
        specs("networking.k8s.io/NetworkPolicy", peers, IF_PRESENT),
        in_pods("apps/Deployment apps/StatefulSet", &scheduling.join(" ")),
    ]
    .concat()
}

fn vars() -> Specs {
    let in_containers = "C/args C/command C/env/value C/volumeMounts/mountPath";
    [
        in_pods(
            "Pod Deployment ReplicaSet DaemonSet StatefulSet Job CronJob",
            in_containers,
        ),
        in_pods(
            "Pod Deployment ReplicaSet DaemonSet Job",
            "volumes/nfs/server",
        ),
        specs(
            "CronJob",
            "spec/jobTemplate/spec/template/volumes/nfs/server",
            IF_PRESENT,
        ),
        specs(
            "StatefulSet",
            "spec/volumeClaimTemplates/spec/nfs/server",
            IF_PRESENT,
        ),
        specs("PersistentVolume", "spec/nfs/server", IF_PRESENT),
        specs(
            "Deployment",
            "spec/template/metadata/annotations",
            IF_PRESENT,
        ),
        specs(
            "Ingress",
            "spec/rules/host spec/tls/hosts spec/tls/secretName",
            IF_PRESENT,
        ),
        specs(
            "Service",
            "spec/ports/port spec/ports/targetPort",
            IF_PRESENT,
        ),
        specs("*", "metadata/labels metadata/annotations", IF_PRESENT),
    ]
    .concat()
}

fn references() -> Vec<(Type, Specs)> {
    let at = |types: &str, paths: &str| specs(types, paths, IF_PRESENT);
    let readers = "v1:Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";
    let runners = "Pod ReplicationController Deployment DaemonSet StatefulSet Job CronJob";
    let nginx = r"metadata/annotations/nginx.ingress.kubernetes.io\/";
    let bindings = format!("{RBAC}/RoleBinding {RBAC}/ClusterRoleBinding");
    let webhooks = format!(
        "{ADMISSION}/ValidatingWebhookConfiguration {ADMISSION}/MutatingWebhookConfiguration"
    );
    let config_maps = [
        in_pods(
            readers,
            "C/env/valueFrom/configMapKeyRef/name C/envFrom/configMapRef/name",
        ),
        in_pods(
            readers,
            "volumes/configMap/name volumes/projected/sources/configMap/name",
        ),
        at("Node", "spec/configSource/configMap"),
        at("Role ClusterRole", "rules/resourceNames"),
        at("Ingress", &format!("{nginx}fastcgi-params-configmap")),
    ];
    let secrets = [
        in_pods(
            readers,
            "C/env/valueFrom/secretKeyRef/name C/envFrom/secretRef/name imagePullSecrets/name",
        ),
        in_pods(
            readers,
            "volumes/secret/secretName volumes/projected/sources/secret/name",
        ),
        in_pods(
            "serving.knative.dev/v1:Service",
            "containers/env/valueFrom/secretKeyRef/name",
        ),
        at(
            "Ingress",
            &format!("spec/tls/secretName {nginx}auth-secret {nginx}auth-tls-secret"),
        ),
        at(
            "Ingress",
            r"metadata/annotations/ingress.kubernetes.io\/auth-secret",
        ),
        at("ServiceAccount", "imagePullSecrets/name"),
        at(
            "StorageClass",
            "parameters/secretName parameters/adminSecretName parameters/userSecretName parameters/secretRef",
        ),
        at("Role ClusterRole", "rules/resourceNames"),
        at("PersistentVolume", "spec/azureFile/secretName"),
    ];
    let services = [
        at("apps/StatefulSet", "spec/serviceName"),
        at(
            "Ingress",
            "spec/rules/http/paths/backend/serviceName spec/backend/serviceName",
        ),
        at(
            "Ingress",
            "spec/rules/http/paths/backend/service/name spec/defaultBackend/service/name",
        ),
        at("apiregistration.k8s.io/APIService", "spec/service/name"),
        at(&webhooks, "webhooks/clientConfig/service"),
    ];
    let storage_classes = [
        at(
            "PersistentVolume PersistentVolumeClaim",
            "spec/storageClassName",
        ),
        at(
            "StatefulSet",
            "spec/volumeClaimTemplates/spec/storageClassName",
        ),
    ];
    let table = [
        (
            "Deployment ReplicationController ReplicaSet StatefulSet",
            at("HorizontalPodAutoscaler", "spec/scaleTargetRef/name"),
        ),
        ("v1:ConfigMap", config_maps.concat()),
        ("v1:Secret", secrets.concat()),
        ("v1:Service", services.concat()),
        (
            &format!("{RBAC}/Role"),
            at(&format!("{RBAC}/RoleBinding"), "roleRef/name"),
        ),
        (
            &format!("{RBAC}/ClusterRole"),
            at(&bindings, "roleRef/name"),
        ),
        (
            "v1:ServiceAccount",
            [
                at(&bindings, "subjects"),
                in_pods(runners, "serviceAccountName"),
            ]
            .concat(),
        ),
        (
            "v1:PersistentVolumeClaim",
            in_pods(runners, "volumes/persistentVolumeClaim/claimName"),
        ),
        (
            "v1:PersistentVolume",
            [
                at("PersistentVolumeClaim", "spec/volumeName"),
                at("ClusterRole", "rules/resourceNames"),
            ]
            .concat(),
        ),
        ("storage.k8s.io/v1:StorageClass", storage_classes.concat()),
        (
            "scheduling.k8s.io/v1:PriorityClass",
            in_pods(runners, "priorityClassName"),
        ),
        (
            &format!("{ADMISSION}/ValidatingAdmissionPolicy"),
            at(
                &format!("{ADMISSION}/ValidatingAdmissionPolicyBinding"),
                "spec/policyName",
            ),
        ),
    ];
    let rows = table.iter().flat_map(|(targets, specs)| {
        targets
            .split(' ')
            .map(|target| (type_of(target), specs.clone()))
    });
    rows.collect()
}

pub fn config() -> Config {
    let template_labels = [
        templates("labels", "apps/StatefulSet"),
        specs(
            "apps/StatefulSet",
            "spec/volumeClaimTemplates[]/metadata/labels",
            CREATE,
        ),
    ]
    .concat();
    let namespaces = [
        specs("Namespace", "metadata/name", CREATE),
        specs(
            "apiregistration.k8s.io/APIService",
            "spec/service/namespace",
            CREATE,
        ),
        specs(
            "apiextensions.k8s.io/CustomResourceDefinition",
            "spec/conversion/webhook/clientConfig/service/namespace",
            IF_PRESENT,
        ),
    ];
    let images = ["spec", "spec/template/spec"].map(|pod| {
        let paths = format!(
            "{pod}/containers[]/image {pod}/initContainers[]/image {pod}/volumes[]/image/reference"
        );
        specs("*", &paths, CREATE)
    });
    let mut config = Config {
        references: references(),
        ..Config::default()
    };
    for (section, specs) in [
        (Section::Prefix, specs("*", "metadata/name", IF_PRESENT)),
        (Section::Suffix, specs("*", "metadata/name", IF_PRESENT)),
        (Section::Namespace, namespaces.concat()),
        (
            Section::CommonLabels,
            [selectors(), template_labels.clone()].concat(),
        ),
        (Section::TemplateLabels, template_labels),
        (
            Section::Annotations,
            templates("annotations", "StatefulSet"),
        ),
        (Section::Vars, vars()),
        (Section::Images, images.concat()),
        (
            Section::Replicas,
            specs(
                "Deployment ReplicationController ReplicaSet StatefulSet",
                "spec/replicas",
                CREATE,
            ),
        ),
    ] {
        config.sections[section as usize] = specs;
    }
    config
}
