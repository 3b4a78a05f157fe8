//! The status check where no pod has to run. The test plays a custom resource's controller.

use crate::support::{Fault, Project, Proxy, Running, eventually};

const CONFIG: &str = "
    apiVersion: devloop/v1
    kind: Config
    metadata: {name: @ID@}
    manifests: {rawYaml: [app.yaml]}
    ";

/// Its status starts as `Ready: False`, as if a controller had seen it at once.
fn with_widget() -> Project {
    let project = Project::with_cluster();
    project.write("devloop.yaml", CONFIG).write(
        "app.yaml",
        "
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: widgets.@ID@.example.com}
        spec:
          group: @ID@.example.com
          scope: Namespaced
          names: {kind: Widget, plural: widgets}
          versions:
            - name: v1
              served: true
              storage: true
              schema:
                openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
        ---
        apiVersion: @ID@.example.com/v1
        kind: Widget
        metadata: {name: a}
        status:
          conditions: [{type: Ready, status: 'False', message: warming up}]
        ",
    );
    project
}

fn start_waiting(project: &Project) -> Running {
    let mut run = project.start("run");
    run.wait_for(".com/a: warming up");
    run
}

fn set_condition(project: &Project, name: &str, status: &str, message: &str) {
    let condition = serde_json::json!({"type": name, "status": status, "message": message});
    let patch = format!(r#"'{{"status": {{"conditions": [{condition}]}}}}'"#);
    project
        .kubectl(&format!(
            "patch widgets.@ID@.example.com a --type merge -p {patch}"
        ))
        .succeeds();
}

fn widget_watches(proxy: &Proxy) -> usize {
    proxy
        .requests()
        .iter()
        .filter(|it| it.is_watch() && it.path.ends_with("/widgets"))
        .count()
}

#[test]
fn progress_arrives_over_one_watch_with_no_polling() {
    let project = with_widget();
    let proxy = project.proxy();
    let mut run = start_waiting(&project);
    eventually("the watch", || widget_watches(&proxy) == 1);
    let before = proxy.request_count();
    for step in ["step one", "step two"] {
        set_condition(&project, "Ready", "False", step);
        run.wait_for(step);
    }
    assert_eq!(proxy.request_count(), before);
    set_condition(&project, "Ready", "True", "");
    run.finish().succeeds().says(".com/a: ready");
}

#[test]
fn a_stalled_resource_fails_at_its_line_with_its_own_message() {
    let project = with_widget();
    let run = start_waiting(&project);
    set_condition(&project, "Stalled", "True", "no such disk class");
    run.finish()
        .fails()
        .says_in_order(&["app.yaml:15:1: Widget", "/a: no such disk class"]);
}

#[test]
fn the_wait_ends_when_the_object_is_deleted() {
    let project = with_widget();
    let run = start_waiting(&project);
    project
        .kubectl("delete widgets.@ID@.example.com a")
        .succeeds();
    run.finish()
        .fails()
        .says("it was deleted while devloop waited for it");
}

#[test]
fn the_deadline_names_the_last_state_and_the_check_can_be_turned_off() {
    let project = with_widget();
    project.edit(
        "devloop.yaml",
        "manifests:",
        "deploy: {kubectl: {}, statusCheckDeadlineSeconds: 1}\nmanifests:",
    );
    project
        .devloop("run")
        .fails()
        .says(".com/a: not ready after 1 s");
    project.devloop("run --status-check=false").succeeds();
    project.write("kinds.json", r#"{"selectors": [{"kind": "Gadget"}]}"#);
    project
        .devloop("run --status-check-selectors kinds.json")
        .succeeds();
}

#[test]
fn a_change_during_an_outage_is_seen_though_the_watch_has_expired() {
    let project = with_widget();
    let proxy = project.proxy();
    let mut run = start_waiting(&project);
    eventually("the watch", || widget_watches(&proxy) == 1);

    proxy.inject(|request| request.is_watch().then_some(Fault::ExpireWatch));
    proxy.cut_connections();
    set_condition(&project, "Ready", "False", "seen by a new list");
    run.wait_for("seen by a new list");

    proxy.go_down();
    run.wait_for("cannot read its status");
    set_condition(&project, "Ready", "True", "");
    proxy.heal();
    run.finish().succeeds();
}

#[test]
fn a_quota_that_refuses_the_pods_is_named() {
    let project = Project::with_cluster();
    project.write("devloop.yaml", CONFIG).write(
        "app.yaml",
        "
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: web.invalid/web}]}
        ",
    );
    project
        .kubectl("create quota small --hard pods=0")
        .succeeds();
    eventually("the quota to be counted", || {
        project.field("quota/small", "/status/used/pods") == "0"
    });
    let mut run = project.limit_to_namespace().start("run");
    run.wait_for("exceeded quota: small");
    // The refusal may pass, so devloop gives it ten seconds.
    let run = run.finish_within(crate::support::patience() * 4);
    run.fails()
        .says("app.yaml:1:1: Deployment/web: cannot create a pod");
}
