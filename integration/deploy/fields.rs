//! Which fields of a live object an apply puts back, removes and leaves alone.

use serde_json::json;

use super::fixtures::*;
use crate::support::{Exec, Fault, Project, Request, eventually};

const CONTAINER: &str = "/spec/template/spec/containers/0";

fn edit_by_hand(project: &Project, object: &str, steps: serde_json::Value) {
    project.write("steps.json", steps.to_string());
    let patch = format!("patch {object} --type json --patch-file steps.json");
    project.kubectl(&patch).succeeds();
}

#[test]
fn fields_that_others_set_survive_every_run() {
    let account = object("v1", "ServiceAccount", "default, labels: {team: shop}", "");
    let twice = "env: [{name: A, value: a}, {name: A, value: b}],";
    let project = project_of(&[
        &account,
        &config_map("shared"),
        &deployment("web", "", twice),
    ]);
    eventually("the account", || project.exists("serviceaccount/default"));
    let pull_secret =
        json!([{"op": "add", "path": "/imagePullSecrets", "value": [{"name": "registry"}]}]);
    edit_by_hand(&project, "serviceaccount/default", pull_secret);
    project.write(
        "theirs.yaml",
        object("v1", "ConfigMap", "shared", "data: {theirs: x}"),
    );
    project.kubectl("apply -f theirs.yaml").succeeds();
    project.devloop(RUN).succeeds();
    let sidecar = json!({"name": "sidecar", "image": "proxy"});
    let sidecar =
        json!([{"op": "add", "path": "/spec/template/spec/containers/-", "value": sidecar}]);
    edit_by_hand(&project, "deployment/web", sidecar);

    project.devloop(RUN).succeeds().says("3 unchanged");
    project
        .edit("app.yaml", ": red", ": blue")
        .edit("app.yaml", "value: b", "value: c");
    project.devloop(RUN).succeeds().says("2 changed");
    assert_eq!(
        project.field("serviceaccount/default", "/imagePullSecrets/0/name"),
        "registry"
    );
    assert_eq!(
        project.field("configmap/shared", "/data"),
        json!({"colour": "blue", "theirs": "x"})
    );
    assert_eq!(
        project.field("deployment/web", "/spec/template/spec/containers/1/name"),
        "sidecar"
    );
}

#[test]
fn drift_that_leaves_the_owners_as_they_were_is_put_back() {
    let secret = object("v1", "Secret", "door", "stringData: {word: ours}");
    let container =
        "env: [{name: A, value: a}, {name: B}], stdin: false, resources: {limits: {cpu: 0.5}},";
    let project = project_of(&[&secret, &deployment("web", "", container)]);
    project.devloop(RUN).succeeds();
    project.write("theirs.yaml", secret.replace("ours", "theirs"));
    let overwrite = "apply --server-side --force-conflicts --field-manager other -f theirs.yaml";
    project.kubectl(overwrite).succeeds();
    let variable = |index: usize| format!("{CONTAINER}/env/{index}");
    let swap = json!([{"op": "move", "from": variable(1), "path": variable(0)}]);
    edit_by_hand(&project, "deployment/web", swap);

    project
        .devloop("diff")
        .exits(1)
        .says("Secret/door")
        .says("Deployment/web");
    project.devloop(RUN).succeeds().says("2 changed");
    assert_eq!(project.field("secret/door", "/data/word"), "b3Vycw==");
    assert_eq!(project.field("deployment/web", &variable(0))["name"], "A");
    let proxy = project.proxy();
    project.devloop(RUN).succeeds().says("2 unchanged");
    assert!(!proxy.requests().iter().any(Request::is_write));
}

#[test]
fn a_hand_edit_that_clashes_goes_and_others_stay() {
    let door = object(
        "v1",
        "Service",
        "door",
        "spec: {ports: [{name: http, port: 80}]}",
    );
    let source = "{fieldRef: {fieldPath: metadata.name}}";
    let container = format!(
        "env: [{{name: A, valueFrom: {source}}}], readinessProbe: {{tcpSocket: {{port: 80}}}},"
    );
    let project = project_of(&[&door, &deployment("web", "", &container)]);
    project.devloop(RUN).succeeds();
    let ports = json!([{"name": "http", "port": 81}, {"name": "debug", "port": 9}]);
    edit_by_hand(
        &project,
        "service/door",
        json!([{"op": "replace", "path": "/spec/ports", "value": ports}]),
    );
    let variables = json!([{"name": "A", "value": "a"}, {"name": "DEBUG", "value": "1"}]);
    let probe = json!({"exec": {"command": ["true"]}});
    let steps = json!([
        {"op": "replace", "path": format!("{CONTAINER}/env"), "value": variables},
        {"op": "replace", "path": format!("{CONTAINER}/readinessProbe"), "value": probe},
    ]);
    edit_by_hand(&project, "deployment/web", steps);
    let before = uid(&project, "service/door");

    project.devloop("diff").exits(1).never_says("--force");
    let run = project.devloop(&format!("{RUN} --force")).succeeds();
    run.says("2 changed")
        .says("env[0].value`, which someone else set");
    assert_eq!(uid(&project, "service/door"), before);
    let ports = project.kubectl("get service/door -o jsonpath={.spec.ports[*].port}");
    assert_eq!(ports.succeeds().stdout.trim(), "9 80");
    let container = project.field("deployment/web", CONTAINER);
    assert!(
        container["env"][0]["valueFrom"].is_object()
            && container["readinessProbe"]["exec"].is_null()
    );
    assert_eq!(container["env"][1]["name"], "DEBUG");
    project.devloop(RUN).succeeds().says("2 unchanged");
}

#[test]
fn a_service_account_can_be_changed_and_removed_under_either_name() {
    let project = project_of(&[]);
    for (line, expected) in [
        ("serviceAccountName: one,", json!("one")),
        ("", json!(null)),
        ("serviceAccount: two,", json!("two")),
        ("serviceAccount: three,", json!("three")),
        ("", json!(null)),
    ] {
        let web = deployment("web", "", "").replace("containers:", &format!("{line} containers:"));
        declare(&project, &[&web]);
        project.devloop(RUN).succeeds();
        let account = project.field("deployment/web", "/spec/template/spec/serviceAccountName");
        assert_eq!(account, expected, "{line}");
    }
    project.devloop(RUN).succeeds().says("1 unchanged");
}

#[test]
fn replicas_that_leave_the_manifest_keep_their_count() {
    let project = project_of(&[&deployment("theirs", "replicas: 3,", "")]);
    project.kubectl("apply -f app.yaml").succeeds();
    let web = |spec| deployment("web", spec, "");
    declare(
        &project,
        &[&deployment("theirs", "", ""), &web("replicas: 3,")],
    );
    project.devloop(RUN).succeeds();
    project.edit("app.yaml", "replicas: 3,", "");
    project.devloop("diff").never_says("replicas: 1");
    project.devloop(RUN).succeeds();
    for name in ["deployment/theirs", "deployment/web"] {
        assert_eq!(project.field(name, "/spec/replicas"), 3, "{name}");
    }
}

#[test]
fn a_null_arrives_where_the_schema_allows_it_at_no_cost_to_a_save() {
    let fields = "litres: {type: integer}, values: {type: object, x-kubernetes-preserve-unknown-fields: true}";
    let spec = "spec: {litres: null, values: {cpu: null, colour: red}}";
    let blue = object("@ID@.example.com/v1", "Kettle", "blue", spec);
    let project = project_of(&[&definition("Kettle", fields), &blue]);
    let proxy = project.proxy();
    let mut dev = project.start(&format!("{DEV} --tail=false"));
    dev.wait_for(IDLE);
    let before = proxy.request_count();
    project.edit("app.yaml", "colour: red", "colour: green");
    dev.wait_for("1 changed");
    assert_eq!(
        proxy
            .requests_after(before)
            .iter()
            .filter(|it| it.is_write())
            .count(),
        1
    );
    let found = project.field("kettles.@ID@.example.com/blue", "/spec");
    assert_eq!(found, json!({"values": {"cpu": null, "colour": "green"}}));
}

#[test]
fn an_api_that_cannot_create_by_an_apply_gets_a_post() {
    let project = project_of(&[&service("door", 80)]);
    let proxy = project.proxy();
    let is_apply =
        |request: &Request| request.path.ends_with("/door") && request.query.contains("force");
    proxy.inject(move |request| is_apply(request).then_some(Fault::Refuse(415)));
    project.devloop(RUN).succeeds().says("1 created");
    project.edit("app.yaml", "port: 80", "port: 81");
    project.devloop(RUN).succeeds().says("1 changed");
    assert_eq!(project.field("service/door", "/spec/ports/0/port"), 81);
    project.devloop("delete").succeeds().says("1 deleted");
}

#[test]
fn no_refusal_shows_a_part_of_a_secret() {
    let login =
        "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: Zebra-crossing}";
    let project = project_of(&[&object("v1", "Secret", "login", login)]);
    for command in [RUN, "diff"] {
        project
            .devloop(command)
            .fails()
            .says("invalid character")
            .never_says("'Z'");
    }
    declare(
        &project,
        &[&object(
            "v1",
            "Secret",
            "key",
            "stringData: {'Zebra/crossing': ''}",
        )],
    );
    project
        .devloop(RUN)
        .fails()
        .says("a key is not valid")
        .never_says("Zebra");
}

/// A deployed Secret with an edit to come, and a policy that quotes it on every update or deletion.
fn project_with_quoted_secret(action: &str) -> Project {
    let login = object(
        "v1",
        "Secret",
        "login",
        "stringData: {word: zebra-crossing}",
    );
    let project = project_of(&[&login]);
    project.devloop(RUN).succeeds();
    project.apply_policy(
        r#"{apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [secrets]}"#,
        r#"{expression: "false", messageExpression: "'it was ' + oldObject.data.word + (object == null ? '' : ' then ' + object.data.word)"}"#,
        action,
    );
    eventually("the policy", || {
        let label = project.kubectl("label secret/login a=b --dry-run=server");
        label.stderr.contains("emVicmEt")
    });
    project.edit("app.yaml", "zebra-crossing", "pelican-lights");
    project
}

#[test]
fn a_warning_shows_neither_the_new_value_of_a_secret_nor_the_one_that_it_replaced() {
    let project = project_with_quoted_secret("Warn");
    let warned = project.devloop(RUN).succeeds();
    let warned = warned.says("Secret/login: the server sent a warning");
    warned.never_says("emVicmEt").never_says("cGVsaWNh");
    project.kubectl("delete -f policy.yaml").succeeds();
}

#[test]
fn a_denial_shows_neither_the_new_value_of_a_secret_nor_the_stored_one() {
    let project = project_with_quoted_secret("Deny");
    for command in [RUN, "diff", "delete"] {
        let denied = project.devloop(command).fails().says("it was ***");
        let denied = denied.never_says("emVicmEt").never_says("cGVsaWNh");
        denied.never_says("--force");
    }
    project.kubectl("delete -f policy.yaml").succeeds();
}

#[test]
fn a_value_in_data_must_be_base64() {
    let data = r#"data: {wrapped: "YW\nJ=", plain: zebra-crossing}"#;
    let project = project_of(&[&object("v1", "Secret", "login", data)]);
    let failed = project.devloop(RUN).fails().never_says("zebra");
    failed.says("`plain` in `data` is not base64");
    project.edit("app.yaml", "zebra-crossing", "YQ==");
    project.devloop(RUN).succeeds();
}

#[test]
fn endless_standard_input_is_refused() {
    let project = project_of(&[]);
    let script = format!("-c 'yes | {} apply -'", *crate::support::DEVLOOP);
    project
        .program("sh", &script)
        .run()
        .fails()
        .says("(stdin): the file is larger than 64 MiB");
}
