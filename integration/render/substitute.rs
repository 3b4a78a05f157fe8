//! Images, labels and `--set` values.

use serde_json::{Value, json};

use super::fixtures::{configure, deployment, write_config};
use crate::support::Project;

const IMAGE: &str = "/spec/template/spec/containers/0/image";
const TASK: &str = "{apiVersion: ci.test/v1, kind: Task, metadata: {name: t}, spec: {steps: [{from: web}], image: web}}";

fn rendered(project: &Project, flags: &str, pointer: &str) -> Value {
    let rendered = project.devloop(&format!("render {flags}")).succeeds();
    rendered.documents()[0]
        .pointer(pointer)
        .cloned()
        .unwrap_or_default()
}

#[test]
fn given_images_are_put_in() {
    let project = Project::new();
    configure(&project, "build: {artifacts: [{image: web}]}");
    project.write("k8s/web.yaml", deployment("web", "web:old"));
    project.write(
        "builds.json",
        r#"{"builds":[{"imageName":"web","tag":"r.test/web:1"}]}"#,
    );
    let cases = [
        ("--digest-source none", "web:old"),
        ("--build-artifacts builds.json", "r.test/web:1"),
        ("-a builds.json --tag 2", "r.test/web:2"),
        ("--images web:3,other:4", "web:3"),
        ("-i web=elsewhere.test/w:4", "elsewhere.test/w:4"),
        ("-i web:5 --default-repo r.test/team", "r.test/team/web:5"),
    ];
    for (flags, expected) in cases {
        assert_eq!(rendered(&project, flags, IMAGE), expected, "{flags}");
    }
}

#[test]
fn a_custom_resource_takes_images_where_the_selector_allows() {
    let project = Project::new();
    project.write("k8s/task.yaml", TASK);
    configure(&project, "");
    let untouched = json!({"steps": [{"from": "web"}], "image": "web"});
    assert_eq!(rendered(&project, "-i web:1", "/spec"), untouched);
    configure(
        &project,
        "resourceSelector: {allow: [{groupKind: Task.ci.test, image: ['.spec.steps.*.from']}]}",
    );
    let expected = json!({"steps": [{"from": "web:1"}], "image": "web"});
    assert_eq!(rendered(&project, "-i web:1", "/spec"), expected);
    let flags = "-i web:1 --resource-selector-rules-file rules.yaml";
    project.write(
        "rules.yaml",
        "deny: [{groupKind: Task.ci.test, image: ['.*']}]",
    );
    assert_eq!(rendered(&project, flags, "/spec"), untouched);
    project.write("rules.yaml", "alow: []");
    let failed = project.devloop(&format!("render {flags}")).fails();
    failed
        .says("rules.yaml:1:1: unknown field `alow`")
        .says("did you mean `allow`?");
}

#[test]
fn labels_go_on_workloads_and_pods_but_not_on_selectors() {
    let project = Project::new();
    configure(&project, "");
    project.write("k8s/web.yaml", deployment("web", "web"));
    let web = rendered(&project, "-l team=blue,app=other --label bare", "");
    assert_eq!(
        web["metadata"]["labels"],
        json!({"team": "blue", "app": "other", "bare": ""})
    );
    assert_eq!(
        web["spec"]["template"]["metadata"]["labels"],
        json!({"team": "blue", "app": "web", "bare": ""})
    );
    assert_eq!(
        web["spec"]["selector"]["matchLabels"],
        json!({"app": "web"})
    );
}

#[test]
fn set_beats_the_value_file() {
    let project = Project::new();
    configure(&project, "");
    project.write(
        "k8s/web.yaml",
        deployment("web", "web:old # from-param: ${name}:${tag}"),
    );
    project.write("values.env", "name=api\ntag=1\n");
    assert_eq!(rendered(&project, "--set tag=2", IMAGE), "web:2");
    assert_eq!(
        rendered(&project, "--set-value-file values.env --set tag=2", IMAGE),
        "api:2"
    );
    project.write("values.env", "a=1\ntwo secret words\n");
    let failed = project
        .devloop("render --set-value-file values.env")
        .fails();
    failed.says("values.env:2:1").never_says("secret");
}

#[test]
fn the_items_of_a_list_take_images_only_in_devloops_own_config() {
    let project = Project::new();
    let pod =
        "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{image: web}]}}";
    project.write(
        "k8s/all.yaml",
        format!("{{apiVersion: v1, kind: List, items: [{pod}]}}"),
    );
    configure(&project, "");
    assert_eq!(
        rendered(&project, "-i web:1", "/items/0/spec/containers/0/image"),
        "web"
    );
    project
        .devloop("render -i web:1")
        .says("Pod/a: in Skaffold's config, the items of a `List` get no built image");
    write_config(
        &project,
        "devloop.yaml",
        "devloop/v1",
        "manifests: {rawYaml: [k8s]}",
    );
    assert_eq!(
        rendered(&project, "-i web:1", "/spec/containers/0/image"),
        "web:1"
    );
}

#[test]
fn a_kustomization_takes_values_and_images() {
    let project = Project::new();
    configure(&project, "manifests: {kustomize: {}}");
    project.write("kustomization.yaml", "resources: [web.yaml]");
    project.write("web.yaml", deployment("web", "other # from-param: ${name}"));
    assert_eq!(
        rendered(&project, "--set name=web -i web:1", IMAGE),
        "web:1"
    );
}
