//! The status check on pods that run, or that cannot.

use serde_json::{Value, json};

use super::world::{World, with_nodes, write_services};

/// A project with one image, and these workloads: kind, name, the pod's fields, the container's.
fn with_workloads(workloads: &[(&str, &str, &str, &str)]) -> World {
    let project = with_nodes();
    write_services(&project, &["app"], "", "");
    project.remove("k8s/app.yaml");
    for (kind, name, pod, container) in workloads {
        let container = format!("{{name: main, image: '@ID@-app', {container}}}")
            .replace("image: '@ID@-app', image:", "image:");
        let pod = format!("{{terminationGracePeriodSeconds: 1, containers: [{container}], {pod}}}");
        let object = workload(kind, name, serde_yaml::from_str(&pod).unwrap());
        project.write(&format!("k8s/{name}.yaml"), object.to_string());
    }
    project
}

fn workload(kind: &str, name: &str, pod: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    let (version, spec) = match kind {
        "Pod" => ("v1", pod),
        "Job" => ("batch/v1", json!({"backoffLimit": 0, "template": template})),
        _ => (
            "apps/v1",
            json!({"selector": {"matchLabels": {"app": name}}, "template": template}),
        ),
    };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

#[test]
#[ignore = "needs Docker"]
fn run_returns_once_every_kind_of_workload_is_ready() {
    let project = with_workloads(&[
        ("Deployment", "a", "", ""),
        ("StatefulSet", "b", "", ""),
        ("DaemonSet", "c", "", ""),
        ("Job", "d", "restartPolicy: Never", "command: ['true']"),
        ("Pod", "e", "", ""),
    ]);
    project.devloop("run").succeeds();
    assert_eq!(
        project.field("deployment/a", "/status/availableReplicas"),
        1
    );
    assert_eq!(
        project.field("statefulset/b", "/status/availableReplicas"),
        1
    );
    assert!(
        project
            .field("daemonset/c", "/status/numberAvailable")
            .as_u64()
            > Some(0)
    );
    assert_eq!(project.field("job/d", "/status/succeeded"), 1);
    assert_eq!(project.field("pod/e", "/status/phase"), "Running");
}

#[test]
#[ignore = "needs Docker"]
fn failures_that_cannot_pass_are_explained_with_their_evidence() {
    let probe = "readinessProbe: {tcpSocket: {port: 1}}";
    let project = with_workloads(&[
        (
            "Deployment",
            "crash",
            "",
            &format!("command: [sh, -c, 'echo no $0; exit 3', database], {probe}"),
        ),
        ("Deployment", "pull", "", "image: missing.invalid/app"),
        ("Deployment", "typo", "", "command: [/no-such-program]"),
        (
            "Job",
            "migrate",
            "restartPolicy: Never",
            "command: [sh, -c, 'echo bad $0; exit 4', column]",
        ),
    ]);
    (project
        .devloop("run --fast-fail-status-check=false")
        .fails())
    .says_in_order(&[
        "Deployment/crash: container main keeps crashing: it exited with code 3",
        "no database",
    ])
    .says("k8s/pull.yaml:1:1: Deployment/pull: cannot pull image missing.invalid/app")
    .says_in_order(&[
        "Deployment/typo: container main keeps crashing: it could not start",
        "/no-such-program",
    ])
    .says_in_order(&[
        "k8s/migrate.yaml:1:1: Job/migrate",
        "exited with code 4",
        "bad column",
    ]);
}

#[test]
#[ignore = "needs Docker"]
fn troubles_that_last_are_explained_and_one_that_passes_is_forgiven() {
    let project = with_workloads(&[
        ("Deployment", "far", "nodeSelector: {no-such: label}", ""),
        (
            "Deployment",
            "env",
            "",
            "envFrom: [{configMapRef: {name: settings}}]",
        ),
        (
            "StatefulSet",
            "volume",
            "volumes: [{name: v, secret: {secretName: keys}}]",
            "volumeMounts: [{name: v, mountPath: /v}]",
        ),
        (
            "Deployment",
            "late",
            "",
            "envFrom: [{configMapRef: {name: late}}]",
        ),
    ]);
    let mut run = project.start("run --fast-fail-status-check=false");
    run.wait_for(r#"configmap "late" not found"#);
    project.kubectl("create configmap late").succeeds();
    (run.finish().fails())
        .says("far.yaml:1:1: Deployment/far: no node can take the pod")
        .says(r#"env.yaml:1:1: Deployment/env: container main cannot start: configmap "settings" not found"#)
        .says(r#"volume.yaml:1:1: StatefulSet/volume: MountVolume.SetUp failed for volume "v" : secret "keys" not found"#)
        .says("Deployment/late: 1/1 ready");
}

#[test]
#[ignore = "needs Docker"]
fn crashes_can_be_tolerated_until_the_deadline() {
    let project = with_workloads(&[(
        "Deployment",
        "a",
        "",
        "command: ['false'], readinessProbe: {tcpSocket: {port: 1}}",
    )]);
    let mut run = project.start("run --tolerate-failures-until-deadline");
    run.wait_for("keeps crashing");
    project
        .kubectl("scale deployment/a --replicas 0")
        .succeeds();
    run.finish().succeeds();
}
