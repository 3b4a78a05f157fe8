//! Objects that move between a Helm release and the manifests.

use super::fixtures::{chart, config_map, configure, secret};
use crate::support::Project;

const RUN: &str = "run --status-check=false";
const AS_MANIFEST: &str = "manifests: {rawYaml: [moved.yaml]}";

fn as_release(project: &Project, flags: &str) {
    let helm = format!("releases: [{{name: app, chartPath: app}}], flags: {{install: [{flags}]}}");
    configure(project, &format!("deploy: {{helm: {{{helm}}}}}"));
}

fn with_chart() -> Project {
    let project = Project::with_cluster();
    chart(&project, "app");
    project.write("moved.yaml", config_map("app", "plain"));
    project
}

#[test]
fn an_object_that_leaves_a_pruned_release_for_the_manifests_is_there_afterwards() {
    let project = with_chart();
    as_release(&project, "");
    project.devloop(RUN).succeeds();
    configure(&project, AS_MANIFEST);
    project.devloop(RUN).succeeds().says("1 pruned");
    assert!(project.exists("configmap/app"));
    project.devloop("delete").succeeds().says("1 deleted");
}

#[test]
fn a_claim_that_is_still_declared_outlives_its_release() {
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, \
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}";
    let project = with_chart();
    project.write("app/templates/claim.yaml", claim);
    project.write("moved.yaml", claim);
    as_release(&project, "");
    project.devloop(RUN).succeeds();
    let uid = project.field("pvc/data", "/metadata/uid");
    configure(&project, AS_MANIFEST);
    project
        .devloop("diff")
        .never_says("prune PersistentVolumeClaim");
    project
        .devloop(RUN)
        .succeeds()
        .says("pruned Release.helm.sh/app");
    project.devloop("diff").succeeds();
    assert_eq!(project.field("pvc/data", "/metadata/uid"), uid);
    project.devloop("delete").succeeds();
    assert!(!project.exists("configmap/app"));
}

#[test]
fn diff_shows_what_an_uninstall_deletes_and_no_secret() {
    let role =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: @ID@}}";
    let kept = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}";
    let project = with_chart();
    project.write("app/templates/role.yaml", role);
    project.write("app/templates/kept.yaml", kept);
    project.write("app/templates/login.yaml", secret("login", "sesame"));
    as_release(&project, "");
    project.devloop(RUN).succeeds();
    configure(&project, AS_MANIFEST);
    (project.devloop("diff").exits(1))
        .says("prune Secret/login")
        .says(&project.expand("prune ClusterRole/@ID@ (release app"))
        .says("3 to prune")
        .never_says("sesame");
    project.devloop(RUN).succeeds();
    assert!(!project.exists("secret/login"));
    assert!(project.exists("configmap/kept") && project.exists("configmap/app"));
}

#[test]
fn an_object_that_a_release_takes_over_is_not_pruned() {
    let project = with_chart();
    configure(&project, AS_MANIFEST);
    project.devloop(RUN).succeeds();
    as_release(&project, "");
    project.devloop(RUN).fails().says("--take-ownership");
    as_release(&project, "--take-ownership");
    project.devloop("diff").never_says("prune");
    project.devloop(RUN).succeeds().never_says("pruned");
    project.devloop(RUN).succeeds().never_says("pruned");
    assert!(project.exists("configmap/app"));
    project.devloop("delete").succeeds();
    assert!(!project.exists("configmap/app"));
}
