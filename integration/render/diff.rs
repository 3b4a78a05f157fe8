//! `diff` against a cluster.

use super::fixtures::{WIDGET_CRD, config_map, configure, deployment, secret};
use crate::support::{Cluster, Docker, Project, Request, eventually, repository};

const IN_A_NEW_NAMESPACE: &str = "
    apiVersion: @ID@.test/v1
    kind: Widget
    metadata: {name: first, namespace: @ID@-new}
    spec: {size: 3}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: inside, namespace: @ID@-new}
    ---
    apiVersion: v1
    kind: Namespace
    metadata: {name: @ID@-new}
    ";

fn with_manifests() -> Project {
    let project = Project::with_cluster();
    configure(&project, "");
    project
}

#[test]
fn it_works_before_the_namespace_and_crd_exist_and_writes_nothing() {
    let project = with_manifests();
    project
        .write("k8s/a.yaml", IN_A_NEW_NAMESPACE)
        .write("k8s/b.yaml", WIDGET_CRD);
    let proxy = project.proxy();
    let diff = project.devloop("diff").exits(1);
    diff.says_in_order(&[
        "create Widget",
        "+  size: 3",
        "create ConfigMap/inside",
        "create Custom",
        "4 to create",
    ]);
    assert!(!proxy.requests().iter().any(Request::is_write));
    project.devloop("run").succeeds();
    project
        .devloop("diff")
        .exits(0)
        .says("No changes, 4 unchanged");
}

#[test]
fn it_shows_each_kind_of_change_with_no_noise_or_secret() {
    let project = with_manifests();
    project.write(
        "k8s/a.yaml",
        config_map("changed", "old") + "  dropped: x\n",
    );
    project.write("k8s/b.yaml", deployment("web", "web:1"));
    project.write("k8s/c.yaml", secret("login", "hunter2"));
    project.write("k8s/d.yaml", config_map("edited", "declared"));
    project.write("k8s/e.yaml", secret("removed", "hunter2"));
    project.devloop("run").succeeds();
    project
        .write("k8s/a.yaml", config_map("changed", "new"))
        .remove("k8s/e.yaml");
    project
        .edit("k8s/b.yaml", "app: web", "app: other")
        .edit("k8s/c.yaml", "hunter2", "hunter3");
    project
        .kubectl(r#"patch configmap/edited -p '{"data":{"key":"by hand"}}'"#)
        .succeeds();
    let proxy = project.proxy();
    let mut diff = project.devloop("diff").exits(1).says_in_order(&[
        "change ConfigMap/changed",
        "-  dropped: x\n-  key: old\n+  key: new",
        "replace Deployment/web",
        "--force",
        "change Secret/login",
        "(before)",
        "(after)",
        "-  key: by hand\n+  key: declared",
        "prune Secret/removed",
        "! this deployment created it, and no longer declares it",
        "3 to change, 1 to replace, 1 to prune",
    ]);
    // The second is the start of `hunter` in base64.
    for unwanted in [
        "hunter",
        "aHVudGVy",
        "resourceVersion",
        "managedFields",
        "devloop.dev",
        "progressDeadline",
    ] {
        diff = diff.never_says(unwanted);
    }
    assert!(!proxy.requests().iter().any(Request::is_write));
    project.devloop("run --force").succeeds();
    project.devloop("diff").exits(0);
}

#[test]
fn an_object_that_fails_its_dry_run_is_reported_beside_the_rest() {
    let project = with_manifests();
    project.write(
        "k8s/a.yaml",
        deployment("web", "web").replace("replicas", "replicass"),
    );
    project.write(
        "k8s/b.yaml",
        secret("login", "x")
            .replace("stringData", "data")
            .replace("unchanging", "hunter2!"),
    );

    project.write("k8s/d.yaml", config_map("fine", "x"));
    let diff = project.devloop("diff").exits(2).never_says("hunter");
    diff.says_in_order(&[
        "failed Deployment/web",
        "k8s/a.yaml:1:1",
        "replicass",
        "create ConfigMap/fine",
        "1 to create, 2 failed",
    ]);
    let json = project.devloop("diff -o json").exits(2).json();
    assert!(
        json["objects"][0]["error"]
            .as_str()
            .unwrap()
            .contains("replicass")
    );
}

#[test]
fn what_run_refuses_is_no_creation() {
    let project = with_manifests();
    let widget = "{apiVersion: @ID@.test/v1, kind: Widget, metadata: {name: first}}";
    let homeless =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: lost, namespace: @ID@-none}}";
    for (manifest, heading) in [
        (widget, "failed Widget"),
        (homeless, "failed ConfigMap/lost"),
    ] {
        project.write("k8s/b.yaml", manifest);
        project
            .devloop("diff")
            .exits(2)
            .says(heading)
            .never_says("to create");
        project.devloop("run").fails();
    }

    // A new workload may be the operator that adds the kind, but an unchanged one is not.
    project
        .write("k8s/a.yaml", deployment("web", "web"))
        .write("k8s/b.yaml", widget);
    project.devloop("diff").exits(1).says("`run` fails unless");
    project
        .remove("k8s/b.yaml")
        .devloop("run --status-check=false")
        .succeeds();
    project.write("k8s/b.yaml", widget);
    project.devloop("diff").exits(2).says("failed Widget");
}

#[test]
fn a_cluster_that_is_down_is_an_error_and_not_a_difference() {
    let project = with_manifests();
    project.write("k8s/a.yaml", config_map("a", "x"));
    let proxy = project.proxy();
    proxy.go_down();
    assert_eq!(project.devloop("diff").exits(2).stdout, "");
}

#[test]
fn what_others_add_to_an_object_is_no_difference() {
    let project = with_manifests();
    project.write(
        "k8s/a.yaml",
        deployment("web", "web").replace("  replicas: 0\n", ""),
    );
    project.devloop("run --status-check=false").succeeds();
    project
        .kubectl("scale deployment/web --replicas 0")
        .succeeds();
    project
        .kubectl("annotate deployment/web by=hand")
        .succeeds();
    eventually("the controller", || {
        project
            .field("deployment/web", "/status/observedGeneration")
            .as_u64()
            > Some(1)
    });
    project.devloop("diff").exits(0);
}

/// The examples that build images, or the others.
fn examples(with_images: bool) -> Vec<String> {
    let folders = fs_err::read_dir(repository().join("examples"))
        .unwrap()
        .flatten();
    let chosen = folders.filter(|folder| {
        let configs = ["devloop.yaml", "skaffold.yaml"]
            .map(|name| std::fs::read_to_string(folder.path().join(name)));
        configs
            .iter()
            .flatten()
            .any(|config| config.contains("artifacts:") == with_images)
    });
    let names: Vec<_> = chosen
        .map(|folder| folder.file_name().into_string().unwrap())
        .collect();
    assert!(!names.is_empty());
    names
}

fn is_empty_after_run(project: &Project, example: &str, flags: &str) {
    project.copy_example(example).git("init -q");
    project
        .devloop(&format!("diff {flags}"))
        .exits(1)
        .says("to create");
    project
        .devloop(&format!("run --status-check=false {flags}"))
        .succeeds();
    project
        .devloop(&format!("diff {flags}"))
        .exits(0)
        .says("No changes");
}

#[test]
fn it_is_empty_straight_after_run_for_every_example() {
    let cluster = Cluster::private(&[]);
    for example in examples(false) {
        is_empty_after_run(&Project::on(&cluster), &example, "");
    }
}

#[test]
#[ignore = "needs Docker"]
fn it_is_empty_straight_after_run_for_every_example_that_builds() {
    for example in examples(true) {
        let mut project = Project::with_cluster();
        let _docker = Docker::for_project(&mut project);
        is_empty_after_run(&project, &example, "--push=false --default-repo @ID@");
    }
}
