//! Problems that pass by themselves. No autoscaler, CSI driver or throttled registry can be had in a
//! test, so it writes the statuses and events that they cause.

use serde_json::{Value, json};

use super::world::record_event;
use crate::support::{Cluster, Project, Running};

const CERTIFICATES: &str = "
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: certificates.cert-manager.io}
    spec:
      group: cert-manager.io
      scope: Namespaced
      names: {kind: Certificate, plural: certificates}
      versions:
        - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
    ---
    {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: site}, spec: {secretName: tls}}
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}
    ";

/// Pods whose names start with `pending` are on no node.
fn write_pods(project: &Project, names: &[&str]) {
    let config = "{apiVersion: devloop/v1, kind: Config, metadata: {name: a}, manifests: {rawYaml: ['k8s/*']}}";
    project.write("devloop.yaml", config);
    for name in names {
        let node = if name.starts_with("pending") {
            ""
        } else {
            "one"
        };
        let spec =
            json!({"nodeName": node, "containers": [{"name": "main", "image": "app.invalid/app"}]});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
        project.write(&format!("k8s/{name}.yaml"), pod.to_string());
    }
}

fn set_status(project: &Project, pod: &str, status: Value) {
    project.write("status.json", json!({"status": status}).to_string());
    let patch =
        format!("patch pod/{pod} --subresource status --type merge --patch-file status.json");
    project.kubectl(&patch).succeeds();
}

fn unschedulable(message: &str) -> Value {
    json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]})
}

fn waiting(reason: &str, message: &str) -> Value {
    let state = json!({"waiting": {"reason": reason, "message": message}});
    json!({"containerStatuses": [{"name": "main", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state}]})
}

fn start_waiting(project: &Project, pods: &[&str]) -> Running {
    let mut dev = project.start("dev --tail=false --cleanup=false");
    for pod in pods {
        dev.wait_for_anywhere(&format!("Pod/{pod}: 0/1 ready"));
    }
    dev
}

#[test]
fn a_rollout_outlasts_what_passes_by_itself() {
    let creating = || waiting("ContainerCreating", "");
    let mount_failed = |why| ("Warning", "FailedMount", why);
    #[rustfmt::skip]
    let cases = [
        ("pending-unnoticed", unschedulable("Insufficient cpu"), vec![]),
        ("pending-nominated", unschedulable("Insufficient cpu"), vec![("Normal", "NotTriggerScaleUp", "no"), ("Normal", "Nominated", "yes")]),
        ("csi", creating(), vec![mount_failed("driver name disk not found in the list of registered CSI drivers")]),
        ("mounted", creating(), vec![mount_failed(r#"secret "old" not found"#), ("Normal", "Pulling", "Pulling image")]),
        ("issued", creating(), vec![mount_failed(r#"secret "tls" not found"#)]),
        ("mended", waiting("CreateContainerConfigError", "couldn't find key colour in ConfigMap a/settings"), vec![]),
        ("throttled", waiting("ErrImagePull", "pull QPS exceeded"), vec![]),
        ("limited", waiting("ImagePullBackOff", r#"Back-off pulling image "app.invalid/app""#),
            vec![("Warning", "Failed", r#"Failed to pull image "app.invalid/app": 429 Too Many Requests"#)]),
    ];
    // A cluster of its own, since it gets a node and a well-known kind.
    let project = Project::on(&Cluster::private(&[]));
    let mut names = Vec::from_iter(cases.iter().map(|(name, ..)| *name));
    names.push("pending-refused");
    write_pods(&project, &names);
    project.write("k8s/others.yaml", CERTIFICATES);
    project.write(
        "node.yaml",
        "{apiVersion: v1, kind: Node, metadata: {name: one}}",
    );
    project.kubectl("create -f node.yaml").succeeds();
    let mut dev = start_waiting(&project, &names);
    for (pod, status, events) in &cases {
        set_status(&project, pod, status.clone());
        for (kind, reason, message) in events {
            record_event(&project, pod, kind, reason, message);
        }
    }
    dev.wait_for_anywhere("429 Too Many Requests");

    // Its problem is the newest, so by the time that it fails the others have been looked into.
    record_event(
        &project,
        "pending-refused",
        "Normal",
        "NotTriggerScaleUp",
        "no group fits",
    );
    set_status(
        &project,
        "pending-refused",
        unschedulable("Insufficient gold."),
    );
    dev.wait_for("Pod/pending-refused: no node can take the pod: Insufficient gold. The autoscaler says: no group fits");
    for (pod, ..) in &cases {
        set_status(
            &project,
            pod,
            json!({"conditions": [{"type": "Ready", "status": "True"}]}),
        );
    }
    for (pod, ..) in &cases {
        dev.wait_for_anywhere(&format!("Pod/{pod}: 1/1 ready"));
    }
    dev.stop().never_says("has recovered");
}

#[test]
fn no_autoscaler_is_awaited_on_a_local_cluster() {
    let project = Project::with_cluster();
    project.edit_kubeconfig(|settings| {
        settings["contexts"][0]["name"] = json!("docker-desktop");
        settings["current-context"] = json!("docker-desktop");
    });
    write_pods(&project, &["pending"]);
    // Shorter than the time that an autoscaler is given.
    project.edit(
        "devloop.yaml",
        "manifests:",
        "deploy: {kubectl: {}, statusCheckDeadlineSeconds: 60}, manifests:",
    );
    let mut run = project.start("run");
    run.wait_for("Pod/pending: 0/1 ready");
    set_status(&project, "pending", unschedulable("no such label"));
    (run.finish().fails())
        .says("pending.yaml:1:1: Pod/pending: no node can take the pod: no such label");
}
