//! What `dev` says and does when someone else edits the cluster.

use std::process::Stdio;

use super::fixtures::*;
use crate::support::{Exec, Project, Running};

const PINK: &str = r#"-p '{"data": {"colour": "pink"}}'"#;

fn start(project: &Project) -> Running {
    let mut dev = project.command(DEV).stdin(Stdio::piped()).start();
    dev.wait_for(IDLE);
    dev
}

#[test]
fn a_changed_and_a_deleted_object_are_named_and_enter_puts_them_back() {
    let project = project_of(&[
        &config_map("paint"),
        &config_map("wall"),
        &service("web", 80),
    ]);
    let mut dev = start(&project);

    project
        .kubectl(&format!("patch configmap/paint {PINK}"))
        .succeeds();
    dev.wait_for("Someone else changed ConfigMap/paint");
    project.kubectl("delete service/web").succeeds();
    dev.wait_for("Someone else deleted Service/web");

    project.edit("app.yaml", "wall", "door");
    dev.wait_for("1 pruned");
    assert_eq!(project.field("configmap/paint", "/data/colour"), "pink");

    dev.type_in("\n");
    dev.wait_for("1 created, 1 changed, 1 unchanged");
    assert_eq!(project.field("configmap/paint", "/data/colour"), "red");
    assert!(project.exists("service/web"));

    project
        .kubectl(&format!("patch configmap/paint {PINK}"))
        .succeeds();
    dev.wait_for("Someone else changed ConfigMap/paint");
    dev.stop().succeeds().says("3 deleted");
}

#[test]
fn status_added_fields_autoscalers_and_own_writes_are_not_drift() {
    let web = deployment("web", "replicas: 1,", "");
    let project = project_of(&[&config_map("paint"), &web, &job("seed", "one")]);
    let mut dev = start(&project);

    project
        .edit("app.yaml", "red", "blue")
        .edit("app.yaml", "one", "two");
    dev.wait_for("replaced Job/seed");
    for command in [
        "annotate deployment/web note=harmless",
        r#"patch deployment/web --subresource status -p '{"status": {"collisionCount": 7}}'"#,
        r#"patch deployment/web --subresource scale --field-manager kube-controller-manager -p '{"spec": {"replicas": 4}}'"#,
    ] {
        project.kubectl(command).succeeds();
    }
    // By the time that this is reported, all of the above has been judged.
    project
        .kubectl(&format!("patch configmap/paint {PINK}"))
        .succeeds();
    dev.wait_for("Someone else changed ConfigMap/paint");
    dev.type_in("\n");
    dev.wait_for("1 changed, 2 unchanged");
    assert_eq!(project.field("deployment/web", "/spec/replicas"), 4);

    dev.stop()
        .succeeds()
        .never_says("else deleted")
        .never_says("else changed Deployment")
        .never_says("else changed Job");
}

#[test]
fn an_edit_that_is_undone_by_hand_is_drift_no_more() {
    let project = project_of(&[&deployment("web", "replicas: 1,", "")]);
    let mut dev = start(&project);
    project
        .kubectl("scale deployment/web --replicas 3")
        .succeeds();
    dev.wait_for("Someone else changed Deployment/web");
    project
        .kubectl("scale deployment/web --replicas 1")
        .succeeds();
    dev.wait_for("as declared again");
    project
        .kubectl("scale deployment/web --replicas 2")
        .succeeds();
    dev.wait_for("Someone else changed Deployment/web");
    dev.type_in("r\n");
    dev.wait_for("1 changed");
    assert_eq!(project.field("deployment/web", "/spec/replicas"), 1);
    dev.stop().succeeds();
}

#[test]
fn the_objects_of_a_release_are_watched_too() {
    let project = Project::with_cluster();
    let wall = config_map("wall").replace("red", "'{{ .Values.colour }}'");
    project
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 1.0.0}",
        )
        .write("chart/values.yaml", "colour: white")
        .write("chart/templates/paint.yaml", config_map("paint"))
        .write("chart/templates/wall.yaml", wall)
        .write("chart/templates/web.yaml", service("web", 80));
    configure(
        &project,
        "",
        "deploy: {helm: {releases: [{name: shop, chartPath: chart}]}}",
    );
    let mut dev = start(&project);

    project.edit("chart/values.yaml", "white", "grey");
    dev.wait_for("changed Release");
    project
        .kubectl(&format!("patch configmap/paint {PINK}"))
        .succeeds();
    dev.wait_for("Someone else changed ConfigMap/paint");
    project.kubectl("delete service/web").succeeds();
    dev.wait_for("Someone else deleted Service/web");

    dev.type_in("\n");
    dev.wait_for("changed Release");
    assert_eq!(project.field("configmap/paint", "/data/colour"), "red");
    assert!(project.exists("service/web"));
    project.kubectl("delete configmap/paint").succeeds();
    dev.wait_for("Someone else deleted ConfigMap/paint");
    dev.stop()
        .succeeds()
        .never_says("else changed ConfigMap/wall");
}
