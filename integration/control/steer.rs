//! `restart`, `rebuild`, `pause`, `resume` and `stop`.

use super::*;

#[test]
fn a_restart_is_no_drift_and_no_deploy_undoes_it() {
    let project = shop();
    let mut dev = start(&project, "--cleanup=false");
    let template = |name| project.field(&format!("deployment/{name}"), "/spec/template");
    let before = ["web", "api"].map(template);
    project.devloop("restart web").succeeds();
    project.devloop("wait").succeeds();
    let restarted = template("web");
    assert_ne!(restarted, before[0]);
    let first = get(&project, "/v1/saves")[0]["steps"].to_string();
    assert_eq!(first.matches("Deployment/web").count(), 1, "{first}");
    assert_eq!(template("api"), before[1]);
    let seen = project.field("deployment/web", "/status/observedGeneration");
    assert_eq!(
        seen,
        project.field("deployment/web", "/metadata/generation")
    );

    // Once this later change has been noticed, the restart has been judged too.
    project
        .kubectl("scale deployment/api --replicas 1")
        .succeeds();
    dev.wait_for("Someone else changed Deployment/api");
    project.devloop("wait").succeeds().says("Deployment/api");
    project.devloop("rebuild api").succeeds();
    project.edit(
        "k8s/web-pods.yaml",
        "replicas: 0",
        "replicas: 0\n  minReadySeconds: 1",
    );
    project.devloop("wait").succeeds();
    assert_eq!(project.field("deployment/api", "/spec/replicas"), 0);
    project
        .devloop("restart project")
        .exits(1)
        .says("no Deployment");
    dev.stop().never_says("Someone else changed Deployment/web");
    project.devloop("diff").succeeds();
    project.devloop("run").succeeds().says("5 unchanged in");
    assert_eq!(template("web"), restarted);
}

#[test]
fn a_paused_service_keeps_its_edits_back_while_the_others_go_on() {
    let project = shop();
    let _dev = start(&project, "");
    project.devloop("pause web").succeeds();
    project.devloop("wait").succeeds();
    set(&project, "web", "blue");
    set(&project, "api", "blue");
    project.devloop("wait api").succeeds();
    project
        .devloop("wait")
        .exits(1)
        .says("ConfigMap/web is not deployed: it is paused");
    project
        .devloop("rebuild web")
        .exits(1)
        .says("web is paused");
    assert_eq!(
        [live(&project, "web"), live(&project, "api")],
        ["red", "blue"]
    );
    assert_eq!(service(&project, "web")["state"], "paused");

    project.devloop("pause").succeeds();
    set(&project, "api", "green");
    project.devloop("wait api").exits(1).says("paused");
    project.devloop("resume web").succeeds();
    project.devloop("wait web").succeeds();
    assert_eq!(
        [live(&project, "web"), live(&project, "api")],
        ["blue", "blue"]
    );
    project.devloop("resume").succeeds();
    project.devloop("wait").succeeds();
    assert_eq!(live(&project, "api"), "green");
}

#[test]
fn a_release_is_waited_for_paused_and_read_from_the_cluster() {
    let project = Project::with_cluster();
    let config = "apiVersion: devloop/v1\nkind: Config\nmetadata: {name: @ID@}\n\
        deploy: {helm: {releases: [{name: shop, chartPath: chart}]}}\n";
    project
        .write("devloop.yaml", config)
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 1.0.0}",
        )
        .write("chart/values.yaml", "colour: red")
        .write(
            "chart/templates/map.yaml",
            config_map("web", "{{ .Values.colour }}"),
        )
        .write("chart/templates/web.yaml", deployment("web"));
    let dev = start(&project, "--cleanup=false");
    assert_eq!(service(&project, "web")["release"], "shop");
    project.devloop("pause shop").succeeds();
    project.write("chart/values.yaml", "colour: blue");
    project.devloop("wait web").exits(1).says("paused");
    assert_eq!(live(&project, "web"), "red");
    project.devloop("resume web").succeeds();
    project.devloop("wait web").succeeds();
    assert_eq!(live(&project, "web"), "blue");
    assert!(
        get(&project, "/v1/saves")
            .to_string()
            .contains("+  key: blue")
    );
    project.write("chart/templates/map.yaml", "{{ broken");
    project.devloop("wait web").exits(1).says("map.yaml");
    dev.stop();
    assert_eq!(service(&project, "web")["release"], "shop");
}

#[test]
fn stop_returns_once_the_cleanup_is_over() {
    let project = shop();
    let dev = start(&project, "");
    project.devloop("stop").succeeds();
    assert!(records(&project).is_empty());
    assert!(!project.exists("deployment/web"));
    dev.finish().succeeds();
}
