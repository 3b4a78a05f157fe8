//! Declared order, and a first deploy to an empty cluster.

use super::fixtures::*;
use crate::support::{Project, eventually};

#[test]
fn the_first_deploy_example_goes_onto_an_empty_sandbox() {
    let project = Project::new();
    project.copy_example("first-deploy");
    project.devloop("run --sandbox").succeeds().says_in_order(&[
        "devloop-sandbox",
        "created Menu",
        "created Namespace/cafe",
        "6 created",
    ]);
}

#[test]
fn a_custom_resource_before_its_definition_and_a_namespace_last_need_one_run() {
    let pod = object(
        "v1",
        "Pod",
        "probe, namespace: @ID@-app",
        "spec: {containers: [{name: main, image: probe}]}",
    );
    let project = project_of(&[
        &kettle("blue, namespace: @ID@-app"),
        &pod,
        &kettle_definition(),
        &namespace("@ID@-app"),
    ]);
    project.devloop(RUN).succeeds().says_in_order(&[
        "created Kettle",
        "created Pod/probe",
        "created CustomResourceDefinition",
        "created Namespace",
        "4 created",
    ]);
    assert_eq!(
        project.field("kettles.@ID@.example.com/blue -n @ID@-app", "/spec/litres"),
        2
    );
    project.devloop("delete").succeeds().says_in_order(&[
        "deleted Kettle",
        "deleted Pod",
        "deleted CustomResourceDefinition",
        "deleted Namespace",
    ]);
    assert!(!project.exists(KETTLE_CRD) && !project.exists("namespace/@ID@-app"));
    project
        .devloop("delete")
        .succeeds()
        .says("Nothing is on record");
}

#[test]
fn a_custom_kind_called_namespace_is_an_ordinary_object() {
    let custom = object(
        "@ID@.example.com/v1",
        "Namespace",
        "@ID@-app, namespace: @ID@-app",
        "spec: {queues: 3}",
    );
    let project = project_of(&[
        &custom,
        &namespace("@ID@-app"),
        &definition("Namespace", "queues: {type: integer}"),
    ]);
    project.devloop(RUN).succeeds();
    assert_eq!(
        project.field(
            "namespaces.@ID@.example.com/@ID@-app -n @ID@-app",
            "/spec/queues"
        ),
        3
    );
    declare(
        &project,
        &[
            &namespace("@ID@-app"),
            &definition("Namespace", "queues: {type: integer}"),
        ],
    );
    project.devloop(RUN).succeeds().says("pruned Namespace.");
    assert!(project.exists("namespace/@ID@-app"));
    project.devloop("delete").succeeds();
}

#[test]
fn a_controller_is_created_before_the_ingresses_of_later_entries() {
    let project = Project::with_cluster();
    let ingress = |name| {
        object(
            "networking.k8s.io/v1",
            "Ingress",
            name,
            "spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}",
        )
    };
    configure(&project, "z.yaml, m.yaml, a.yaml", "");
    project.write(
        "z.yaml",
        [
            object("v1", "ServiceAccount", "router", ""),
            deployment("router", "", ""),
        ]
        .join("\n---\n"),
    );
    project
        .write("m.yaml", ingress("first"))
        .write("a.yaml", ingress("second"));
    let proxy = project.proxy();
    project.devloop(RUN).succeeds();
    assert_eq!(
        created(&proxy),
        [
            "serviceaccounts/router",
            "deployments/router",
            "ingresses/first",
            "ingresses/second"
        ]
    );
}

#[test]
fn sequential_mode_keeps_the_exact_order_and_says_when_hoisting_would_help() {
    let project = project_of(&[
        &config_map("walnut"),
        &service("cedar", 80),
        &config_map("alder"),
    ]);
    let proxy = project.proxy();
    project.devloop("run --apply-mode sequential").succeeds();
    assert_eq!(
        created(&proxy),
        ["configmaps/walnut", "services/cedar", "configmaps/alder"]
    );

    declare(&project, &[&kettle("blue"), &kettle_definition()]);
    project
        .devloop("run --apply-mode sequential")
        .fails()
        .says("app.yaml:1:1")
        .says("declared later")
        .says("--apply-mode batch");
    assert!(!project.exists(KETTLE_CRD) && project.exists("configmap/walnut"));
}

#[test]
fn sequential_mode_waits_for_an_entry_to_roll_out() {
    let project = Project::with_cluster();
    configure(
        &project,
        "first.yaml, second.yaml",
        "deploy: {kubectl: {}, statusCheckDeadlineSeconds: 1}",
    );
    project
        .write("first.yaml", deployment("web", "", ""))
        .write("second.yaml", config_map("later"));
    project
        .devloop("run --apply-mode sequential")
        .fails()
        .says("Deployment/web");
    assert!(!project.exists("configmap/later"));
    project.write("first.yaml", deployment("web", "replicas: 0,", ""));
    configure(&project, "first.yaml, second.yaml", "");
    project.devloop("run --apply-mode sequential").succeeds();
    assert!(project.exists("configmap/later"));
}

#[test]
fn a_pod_declared_before_its_account_is_sent_again() {
    let pod = object(
        "v1",
        "Pod",
        "probe",
        "spec: {serviceAccountName: late, containers: [{name: main, image: probe}]}",
    );
    let quota = object("v1", "LimitRange", "barrier", "spec: {limits: []}");
    let project = project_of(&[&pod, &quota, &object("v1", "ServiceAccount", "late", "")]);
    project.devloop(RUN).succeeds().says("3 created");
}

#[test]
fn a_kind_that_an_earlier_workload_adds_is_waited_for() {
    let project = project_of(&[&deployment("operator", "", ""), &kettle("blue")]);
    let mut run = project.start(RUN);
    run.wait_for("waiting for the cluster to know its kind");
    create(&project, &kettle_definition());
    run.finish().succeeds().says("2 created");
    project.devloop("delete").succeeds().says("deleted Kettle");
    project.kubectl(&format!("delete {KETTLE_CRD}")).succeeds();
}

#[test]
fn a_kind_that_nothing_could_add_fails_before_any_change() {
    let project = project_of(&[&config_map("first"), &kettle("blue")]);
    project
        .devloop(RUN)
        .fails()
        .says("no kind Kettle")
        .says("CustomResourceDefinition");
    declare(
        &project,
        &[&object("extensions/v1beta1", "Deployment", "old", "")],
    );
    project.devloop(RUN).fails().says("use apiVersion apps/v1");
    assert!(!project.exists("configmap/first"));
    assert_eq!(records(&project), 0);
}

#[test]
fn an_object_waits_for_the_webhook_that_the_project_brings_up() {
    let rule =
        "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}";
    let hook = format!(
        "webhooks: [{{name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, rules: [{rule}], \
         objectSelector: {{matchLabels: {{checked: @ID@}}}}, clientConfig: {{service: {{name: absent, namespace: @ID@}}}}}}]"
    );
    let hook = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "@ID@",
        &hook,
    );
    let checked = config_map("checked, labels: {checked: @ID@}");
    let project = project_of(&[&deployment("backend", "", ""), &checked]);
    create(&project, &hook);
    eventually("the webhook to be in force", || {
        project.kubectl("create -f app.yaml --dry-run=server").code != Some(0)
    });
    let mut run = project.start(RUN);
    run.wait_for("waiting for an admission webhook");
    project
        .kubectl("delete validatingwebhookconfiguration/@ID@")
        .succeeds();
    run.finish().succeeds();
    assert!(project.exists("configmap/checked"));
}

#[test]
fn a_definition_and_its_resource_gain_a_field_together() {
    let project = project_of(&[&kettle("blue"), &kettle_definition()]);
    project.devloop(RUN).succeeds();
    project
        .edit("app.yaml", "litres: 2", "litres: 2, whistles: true")
        .edit(
            "app.yaml",
            "{type: integer}",
            "{type: integer}, whistles: {type: boolean}",
        );
    project.devloop(RUN).succeeds().says("2 changed");
    assert_eq!(
        project.field("kettles.@ID@.example.com/blue", "/spec/whistles"),
        true
    );
    project.devloop("delete").succeeds();
}

#[test]
fn a_run_straight_after_a_delete_waits_for_the_old_namespace() {
    let project = project_of(&[&config_map("settings"), &namespace("@ID@-app")]);
    project.devloop("run -n @ID@-app").succeeds();
    project.devloop("delete -n @ID@-app").succeeds();
    project
        .devloop("run -n @ID@-app")
        .succeeds()
        .says("2 created");
    project
        .devloop("delete -n @ID@-app")
        .succeeds()
        .says("2 deleted");
}

#[test]
fn a_module_gets_the_namespace_that_a_later_one_declares() {
    let project = Project::with_cluster();
    let module = |name| {
        format!(
            "apiVersion: skaffold/v4beta11\nkind: Config\nmetadata: {{name: {name}}}\nmanifests: {{rawYaml: [{name}.yaml]}}\ndeploy: {{kubectl: {{}}}}\n"
        )
    };
    project.write(
        "skaffold.yaml",
        [module("app"), module("base")].join("---\n"),
    );
    project
        .write("app.yaml", config_map("settings, namespace: @ID@-app"))
        .write("base.yaml", namespace("@ID@-app"));
    project.devloop(RUN).succeeds().says("2 created");
    project
        .devloop("delete -m base")
        .succeeds()
        .says(&project.expand("kept Namespace/@ID@-app"));
    project.devloop("delete").succeeds().says("2 deleted");
}
