//! The status check on pods that run, or that cannot.

use crate::observe::world::{
    World, pods, record_event, start_dev, with_real_node, write_services, write_workloads,
};
use crate::support::eventually;

const PATIENT_RUN: &str = "run --fast-fail-status-check=false";

fn with_workloads(workloads: &[(&str, &str, &str, &str)]) -> World {
    let project = with_real_node();
    write_workloads(&project, workloads);
    project
}

#[test]
#[ignore = "needs the real node"]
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
#[ignore = "needs the real node"]
fn a_container_that_ends_at_once_fails_the_run_though_it_has_no_probe() {
    #[rustfmt::skip]
    let project = with_workloads(&[
        ("Deployment", "crash", "", "command: [sh, -c, 'echo no $0; exit 3', database]"),
        ("StatefulSet", "soon", "", "command: ['true']"),
        ("Deployment", "typo", "", "command: [/no-such-program]"),
    ]);
    (project.devloop(PATIENT_RUN).fails())
        .says_in_order(&[
            "Deployment/crash: container main keeps crashing: it exited with code 3",
            "no database",
        ])
        .says("StatefulSet/soon: container main keeps restarting: it exited with code 0")
        .says_in_order(&[
            "Deployment/typo: container main keeps crashing: it could not start",
            "/no-such-program",
        ]);
}

#[test]
#[ignore = "needs the real node"]
fn a_kill_by_a_probe_a_hook_or_the_memory_limit_is_named_with_the_last_lines() {
    #[rustfmt::skip]
    let project = with_workloads(&[
        ("Deployment", "probe", "", "command: [sh, -c, 'trap exit TERM; echo warming $0; sleep 600 & wait', up], \
            startupProbe: {tcpSocket: {port: 1}, initialDelaySeconds: 2, periodSeconds: 1, failureThreshold: 1}"),
        ("Deployment", "hook", "", "lifecycle: {postStart: {exec: {command: ['false']}}}"),
        ("Deployment", "memory", "", "command: [sh, -c, 'echo loading $0; exec tail /dev/zero', all], \
            resources: {limits: {memory: 32Mi}}, readinessProbe: {tcpSocket: {port: 1}}"),
    ]);
    (project.devloop(PATIENT_RUN).fails())
        .says_in_order(&[
            "Deployment/probe: container main keeps restarting: it was killed by its startup probe: dial tcp",
            "warming up",
        ])
        .says_in_order(&[
            "Deployment/hook: container main keeps restarting: it was killed because its postStart hook failed",
            "app has started",
        ])
        .says_in_order(&["Deployment/memory: container main keeps restarting", "limit of 32Mi", "loading all"]);
}

#[test]
#[ignore = "needs the real node"]
fn a_failed_job_is_explained_by_its_own_container_also_when_its_pod_is_deleted() {
    let sidecar = "restartPolicy: Never, initContainers: [{name: proxy, image: '@ID@-app', restartPolicy: Always}]";
    #[rustfmt::skip]
    let project = with_workloads(&[
        ("Job", "migrate", sidecar, "command: [sh, -c, 'echo bad $0; exit 4', column]"),
        ("Job", "retry", "restartPolicy: OnFailure", "command: [sh, -c, 'echo no $0; exit 5', table]"),
        ("Job", "slow", "restartPolicy: Never", "command: [sh, -c, 'echo row $0; sleep 600', one]"),
    ]);
    let run = project.start(PATIENT_RUN);
    eventually("the slow Job to start", || {
        project.kubectl("logs job/slow").stdout.contains("row one")
    });
    (project.kubectl(r#"patch job/slow -p '{"spec": {"activeDeadlineSeconds": 1}}'"#)).succeeds();
    (run.finish().fails())
        .says_in_order(&[
            "k8s/migrate.yaml:1:1: Job/migrate",
            "container main exited with code 4",
            "bad column",
        ])
        .says_in_order(&[
            "k8s/retry.yaml:1:1: Job/retry",
            "container main exited with code 5",
            "no table",
        ])
        .says_in_order(&[
            "k8s/slow.yaml:1:1: Job/slow",
            "container main was still running",
            "row one",
        ])
        .never_says("container proxy");
    assert_eq!(pods(&project, "retry"), [""; 0]);
}

#[test]
#[ignore = "needs the real node"]
fn problems_that_last_are_explained_and_one_that_passes_is_forgiven() {
    let mount = "volumeMounts: [{name: v, mountPath: /v}]";
    #[rustfmt::skip]
    let project = with_workloads(&[
        ("Pod", "far", "nodeSelector: {no-such: label}", ""),
        ("Deployment", "env", "", "envFrom: [{configMapRef: {name: settings}}]"),
        ("StatefulSet", "volume", "volumes: [{name: v, secret: {secretName: keys}}]", mount),
        ("Pod", "key", "volumes: [{name: v, configMap: {name: kube-root-ca.crt, items: [{key: a, path: a}]}}]", mount),
        ("Deployment", "claim", "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: \
            {storageClassName: gold, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}}}]", mount),
        ("Deployment", "late", "", "envFrom: [{configMapRef: {name: late}}]"),
    ]);
    let mut run = project.limit_to_namespace().start(PATIENT_RUN);
    run.wait_for_anywhere("Pod/far: 0/1 ready: no node can take the pod");
    record_event(
        &project,
        "far",
        "Normal",
        "NotTriggerScaleUp",
        "no group fits",
    );
    run.wait_for_anywhere(r#"configmap "late" not found"#);
    project.kubectl("create configmap late").succeeds();
    (run.finish().fails())
        .says_in_order(&["far.yaml:1:1: Pod/far: no node can take the pod", "affinity/selector", "no group fits"])
        .says(r#"env.yaml:1:1: Deployment/env: container main cannot start: configmap "settings" not found"#)
        .says(r#"volume.yaml:1:1: StatefulSet/volume: MountVolume.SetUp failed for volume "v" : secret "keys" not found"#)
        .says_in_order(&["key.yaml:1:1: Pod/key: MountVolume", "non-existent config key: a"])
        .says_in_order(&["claim.yaml:1:1: Deployment/claim: the claim claim-", "StorageClass gold, which does not exist"])
        .says("Deployment/late: 1/1 ready");
}

#[test]
#[ignore = "needs the real node"]
fn dev_names_the_probe_that_kills_a_container_after_its_rollout() {
    let project = with_real_node();
    write_services(&project, &["web"], "", "");
    let probe = "livenessProbe: {httpGet: {port: http}, initialDelaySeconds: 10, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 3}";
    project.edit(
        "k8s/web.yaml",
        "readinessProbe:",
        &format!("{probe}\n          readinessProbe:"),
    );
    let mut dev = start_dev(&project, "");
    project
        .kubectl("exec deployment/web -- rm site/index.html")
        .succeeds();
    let warning = dev.wait_for("was killed by its liveness probe");
    assert!(warning.ends_with("statuscode: 404"), "{warning}");
}

#[test]
#[ignore = "needs the real node"]
fn crashes_can_be_tolerated_until_the_deadline() {
    let project = with_workloads(&[("Deployment", "a", "", "command: ['false']")]);
    let mut run = project.start("run --tolerate-failures-until-deadline");
    run.wait_for("keeps crashing");
    project
        .kubectl("scale deployment/a --replicas 0")
        .succeeds();
    run.finish().succeeds();
}
