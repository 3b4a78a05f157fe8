//! Whatever `kubectl apply` accepts deploys, and what the server refuses is explained.

use serde_json::json;

use super::fixtures::*;
use crate::support::eventually;

/// The label that marks ownership rests on this, which Kubernetes does not document.
#[test]
fn an_apply_with_resource_version_1_creates_but_never_updates() {
    let project = project_of(&[&config_map("probe, resourceVersion: '1'")]);
    project
        .kubectl("apply --server-side -f app.yaml")
        .succeeds();
    project
        .kubectl("apply --server-side -f app.yaml")
        .fails()
        .says("the object has been modified");
}

#[test]
fn the_first_error_stops_the_run_and_names_the_place() {
    let project = project_of(&[
        &config_map("before"),
        &service("high", 70_000),
        &deployment("after", "", ""),
    ]);
    project
        .devloop(RUN)
        .exits(1)
        .says("app.yaml:6:1: Service/high")
        .says("between 1 and 65535")
        .says("hint:");
    assert!(project.exists("configmap/before") && !project.exists("deployment/after"));
}

#[test]
fn continue_on_error_applies_the_rest_and_lists_every_failure() {
    let project = project_of(&[
        &service("high", 70_000),
        &service("higher", 80_000),
        &kettle("blue"),
        &deployment("after", "", ""),
    ]);
    let run = project.devloop("run --continue-on-error").exits(1);
    run.says("Service/high:")
        .says("Service/higher:")
        .says("no kind Kettle")
        .says("1 created, 3 failed")
        .says("3 objects failed");
    assert!(project.exists("deployment/after"));
}

#[test]
fn an_immutable_field_needs_force_and_a_typo_never_costs_the_object() {
    let project = project_of(&[&job("chores", "one"), &config_map("settings")]);
    project.devloop(RUN).succeeds();
    let (first, settings) = (
        uid(&project, "job/chores"),
        uid(&project, "configmap/settings"),
    );
    project.edit("app.yaml", "[one]", "[two]");
    project.devloop(RUN).fails().says("--force");
    project.edit("app.yaml", "Never", "Nevr");
    project
        .devloop("run --status-check=false --force")
        .fails()
        .says("Nevr");
    assert_eq!(uid(&project, "job/chores"), first);

    project.edit("app.yaml", "Nevr", "Never");
    project
        .devloop("run --status-check=false --force")
        .succeeds()
        .says("replaced Job/chores");
    assert_eq!(uid(&project, "configmap/settings"), settings);
    let steps = || {
        project
            .list("pods")
            .iter()
            .map(|pod| pod["spec"]["containers"][0]["args"][0].clone())
            .collect::<Vec<_>>()
    };
    eventually("only the new pod", || steps() == ["two"]);
}

#[test]
fn force_does_not_replace_what_existed_before() {
    let project = project_of(&[&job("chores", "two")]);
    create(&project, &job("chores", "one"));
    let theirs = uid(&project, "job/chores");
    project
        .devloop("run --status-check=false --force")
        .fails()
        .says("--adopt");
    assert_eq!(uid(&project, "job/chores"), theirs);
}

#[test]
fn what_kubectl_applied_is_taken_over_field_by_field() {
    let settings = object(
        "v1",
        "ConfigMap",
        "settings",
        "data: {colour: red, obsolete: x}",
    );
    let project = project_of(&[
        &settings,
        &service("web", 80),
        &deployment("web", "replicas: 1,", "env: [{name: A, value: b}],"),
    ]);
    project.kubectl("apply -f app.yaml").succeeds();
    project
        .kubectl("scale deployment/web --replicas 3")
        .succeeds();
    project
        .kubectl("annotate configmap/settings reviewed=yes")
        .succeeds();
    project
        .edit("app.yaml", "red, obsolete: x", "green")
        .edit("app.yaml", "port: 80", "port: 81");
    project.edit(
        "app.yaml",
        "value: b",
        "valueFrom: {fieldRef: {fieldPath: metadata.name}}",
    );
    project.devloop(RUN).succeeds().says("3 changed");
    assert_eq!(
        project.field("configmap/settings", "/data"),
        json!({"colour": "green"})
    );
    assert_eq!(
        project.field("configmap/settings", "/metadata/annotations/reviewed"),
        "yes"
    );
    assert_eq!(
        project
            .field("service/web", "/spec/ports")
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(project.field("deployment/web", "/spec/replicas"), 1);
}

#[test]
fn an_aggregated_role_keeps_the_rules_that_were_gathered() {
    let selector = "{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}";
    let project = project_of(&[&object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        "@ID@",
        &format!("aggregationRule: {{clusterRoleSelectors: [{selector}]}}, rules: []"),
    )]);
    project.devloop(RUN).succeeds();
    let role = project.expand("clusterrole/@ID@");
    eventually("its rules", || project.field(&role, "/rules/0").is_object());
    project.devloop("diff").succeeds();
    project.devloop(RUN).succeeds().says("1 unchanged");
    project.devloop("delete").succeeds().says("1 deleted");
}

#[test]
fn a_variable_set_twice_deploys_and_can_be_changed_and_removed() {
    let project = project_of(&[&deployment(
        "web",
        "minReadySeconds: 5,",
        "env: [{name: LEVEL, value: quiet}, {name: LEVEL, value: loud}],",
    )]);
    let variables = || project.field("deployment/web", "/spec/template/spec/containers/0/env");
    project.devloop(RUN).succeeds().says("warning:");
    assert_eq!(variables()[1]["value"], "loud");
    // An older server records no owners for such an object, so a dropped field stays.
    let owners = project.kubectl("get deployment/web -o yaml --show-managed-fields");
    let version = project.kubectl("get --raw /version").succeeds().json();
    let minor = version["minor"].as_str().unwrap().trim_end_matches('+');
    let is_older = minor.parse::<u32>().unwrap() < 29;
    let dropped =
        (is_older && !owners.succeeds().stdout.contains("f:minReadySeconds")).then_some(5);
    project
        .edit("app.yaml", "loud", "louder")
        .edit("app.yaml", "minReadySeconds: 5,", "");
    project.devloop(RUN).succeeds().says("1 changed");
    assert_eq!(
        (
            &variables()[1]["value"],
            project.field("deployment/web", "/spec/minReadySeconds")
        ),
        (&json!("louder"), json!(dropped))
    );
    project.edit(
        "app.yaml",
        "{name: LEVEL, value: quiet}, {name: LEVEL, value: louder}",
        "{name: OTHER, value: x}",
    );
    project.devloop(RUN).succeeds();
    assert_eq!(variables(), json!([{"name": "OTHER", "value": "x"}]));
    project.devloop("delete").succeeds().says("1 deleted");
}

#[test]
fn an_unknown_field_is_refused_unless_validation_is_off() {
    let project = project_of(&[&deployment("web", "replica: 2,", "")]);
    project
        .devloop(RUN)
        .fails()
        .says("spec.replica")
        .says("disableValidation");
    configure(
        &project,
        "app.yaml",
        "deploy: {kubectl: {flags: {disableValidation: true}}}",
    );
    project.devloop(RUN).succeeds().says("1 created");
}

#[test]
fn an_exported_manifest_with_nulls_deploys() {
    let exported = "old, uid: 0a, resourceVersion: '77', creationTimestamp: null, managedFields: [{manager: x}], labels: {gone: null}";
    let kettle = object(
        "@ID@.example.com/v1",
        "Kettle",
        "blue",
        "spec: {litres: null}",
    );
    let project = project_of(&[
        &object(
            "v1",
            "Service",
            exported,
            "spec: {ports: [{port: 80}]}, status: {loadBalancer: {}}",
        ),
        &kettle,
        &kettle_definition(),
    ]);
    project.devloop(RUN).succeeds().says("3 created");
    assert_eq!(
        project.field("service/old", "/metadata/labels/gone"),
        json!(null)
    );
    project.devloop("delete").succeeds();
}

#[test]
fn a_key_that_leaves_string_data_leaves_the_secret_and_no_value_is_printed() {
    let project = project_of(&[&object(
        "v1",
        "Secret",
        "keys",
        "stringData: {old: hunter-two, new: swordfish}",
    )]);
    project
        .devloop("run -v trace")
        .succeeds()
        .never_says("hunter-two")
        .never_says("aHVudGVy");
    project.edit("app.yaml", "old: hunter-two, ", "");
    project.devloop(RUN).succeeds();
    assert_eq!(
        project.field("secret/keys", "/data"),
        json!({"new": "c3dvcmRmaXNo"})
    );
    project.edit("app.yaml", "swordfish", "20250817");
    project
        .devloop(RUN)
        .fails()
        .says("quotes")
        .never_says("20250817");
}

#[test]
fn a_deployment_can_switch_to_recreate() {
    let project = project_of(&[&deployment("web", "", "")]);
    project.devloop(RUN).succeeds();
    declare(
        &project,
        &[&deployment("web", "strategy: {type: Recreate},", "")],
    );
    project.devloop(RUN).succeeds().says("1 changed");
    assert_eq!(
        project.field("deployment/web", "/spec/strategy"),
        json!({"type": "Recreate"})
    );
}

#[test]
fn a_definition_can_drop_the_version_that_its_resources_were_written_in() {
    let version = |name: &str, stored: bool| {
        format!(
            "{{name: {name}, served: true, storage: {stored}, schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}"
        )
    };
    let crd = |versions: &str| {
        let spec = format!(
            "spec: {{group: @ID@.example.com, scope: Namespaced, names: {{kind: Kettle, plural: kettles}}, versions: [{versions}]}}"
        );
        object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "kettles.@ID@.example.com",
            &spec,
        )
    };
    let project = project_of(&[
        &kettle("blue"),
        &crd(&[version("v1", false), version("v2", true)].join(",")),
    ]);
    project.devloop(RUN).succeeds();
    declare(
        &project,
        &[
            &kettle("blue").replace("/v1", "/v2").replace("2}", "3}"),
            &crd(&version("v2", true)),
        ],
    );
    project.devloop(RUN).succeeds();
    assert_eq!(
        project.field("kettles.v2.@ID@.example.com/blue", "/spec/litres"),
        3
    );
    project.devloop("delete").succeeds().says("2 deleted");
}

#[test]
fn a_generated_name_is_created_once_and_anew_when_it_changes() {
    let project =
        project_of(&[&job("chores-", "one").replace("{name: chores-}", "{generateName: chores-}")]);
    project.devloop(RUN).succeeds();
    project.devloop(RUN).succeeds().says("1 unchanged");
    project.edit("app.yaml", "[one]", "[two]");
    project.devloop(RUN).succeeds().says("1 created, 1 pruned");
    project.devloop("delete").succeeds();
    assert_eq!(project.list("jobs").len(), 0);
}

#[test]
fn the_last_of_two_declarations_wins_with_a_warning() {
    let project = project_of(&[
        &config_map("paint"),
        &config_map("paint").replace("red", "blue"),
    ]);
    project
        .devloop(RUN)
        .succeeds()
        .says("declared twice")
        .says("1 created");
    assert_eq!(project.field("configmap/paint", "/data/colour"), "blue");
}

#[test]
fn a_large_definition_deploys_and_too_large_an_object_is_named() {
    let fields: Vec<_> = (0..300)
        .map(|index| {
            format!(
                "page{index}: {{type: string, description: {}}}",
                "x".repeat(1000)
            )
        })
        .collect();
    let project = project_of(&[&definition("Kettle", &fields.join(", "))]);
    project.devloop(RUN).succeeds();
    project.devloop("delete").succeeds();
    declare(
        &project,
        &[&config_map("huge").replace("red", &"x".repeat(1_100_000))],
    );
    project.devloop(RUN).fails().says("too large");
}

#[test]
fn values_reach_the_cluster_as_kubectl_reads_them() {
    let words = object(
        "v1",
        "ConfigMap",
        "words",
        "data: {a: 'on', b: '0644', c: \"x\\u2028y\\x7f\"}",
    );
    let project = project_of(&[
        &words,
        &deployment("web", "minReadySeconds: 010,", "stdin: on,"),
    ]);
    project.write(
        "app.yaml",
        format!("\u{feff}{}", project.read("app.yaml").replace('\n', "\r\n")),
    );
    project.devloop(RUN).succeeds();
    assert_eq!(
        project.field("configmap/words", "/data"),
        json!({"a": "on", "b": "0644", "c": "x\u{2028}y\u{7f}"})
    );
    assert_eq!(project.field("deployment/web", "/spec/minReadySeconds"), 8);
    assert_eq!(
        project.field("deployment/web", "/spec/template/spec/containers/0/stdin"),
        true
    );
}

#[test]
fn run_waits_for_its_workloads_unless_told_not_to() {
    let project = project_of(&[&deployment("web", "", "")]);
    configure(
        &project,
        "app.yaml",
        "deploy: {kubectl: {}, statusCheckDeadlineSeconds: 1}",
    );
    project.devloop("run").fails().says("Deployment/web");
    project.devloop("run").fails().says("1 unchanged");
    project.devloop(RUN).succeeds();
}

#[test]
fn apply_takes_rendered_files_prunes_nothing_and_is_undone_by_delete() {
    let project = project_of(&[&config_map("declared")]);
    project.devloop("deploy").succeeds();
    project.write("extra.yaml", config_map("extra"));
    project
        .devloop("apply extra.yaml")
        .succeeds()
        .says("created ConfigMap/extra");
    assert!(project.exists("configmap/declared"));
    project.devloop("delete").succeeds().says("2 deleted");
}
