//! Valid input that kustomize refuses or mishandles.

use serde_json::json;

use super::{native, project, real};

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {containers: [{name: app, image: app}]}}";

#[test]
fn a_custom_resource_may_have_any_shape_at_a_well_known_path() {
    let cases = [
        ("Cache", json!({"template": "<cache/>"})),
        ("Cache", json!({"containers": ["app"], "volumes": "none"})),
        (
            "Cache",
            json!({"deep": {"containers": [{"image": {"repository": "app"}}]}}),
        ),
        (
            "Deployment",
            json!({"template": "text", "selector": "text", "replicas": {"min": 1}}),
        ),
        ("Service", json!({"selector": "text"})),
    ];
    for (kind, spec) in cases {
        let custom = json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "own"}, "spec": spec});
        let replicas = if kind == "Deployment" {
            "replicas: [{name: own, count: 2}]"
        } else {
            ""
        };
        let project = project(&format!(
            "== kustomization.yaml
resources: [a.yaml]
sortOptions: {{order: fifo}}
commonLabels: {{a: b}}
images: [{{name: app, newTag: new}}]
{replicas}
== a.yaml
{custom}
---
{POD}"
        ));
        real(&project, ".").fails();
        let run = native(&project, ".")
            .succeeds()
            .says("kustomize 5.8.1 would refuse this: a.yaml:1:");
        assert_eq!(run.stderr.lines().count(), 1, "{run}");
        let objects = run.documents();
        assert_eq!(objects[0]["spec"], spec);
        assert_eq!(objects[0]["metadata"]["labels"]["a"], "b");
        assert_eq!(objects[1]["spec"]["containers"][0]["image"], "app:new");
    }
}

#[test]
fn a_built_in_kind_of_the_wrong_shape_is_still_refused() {
    let project = project(
        "== kustomization.yaml
resources: [a.yaml]
== a.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template: text",
    );
    native(&project, ".")
        .exits(1)
        .says("a.yaml:5:13")
        .says("Deployment/web");
}

#[test]
fn a_number_as_a_key_and_a_replacement_of_another_type_work() {
    let project = project(
        "== a/kustomization.yaml
resources: [a.yaml]
== a/a.yaml
{apiVersion: v1, kind: ConfigMap, metadata: {name: tcp}, data: {9000: web}}
== b/kustomization.yaml
resources: [a.yaml]
replacements: [{sourceValue: http, targets: [{select: {name: web}, fieldPaths: [spec.ports.0.targetPort]}]}]
== b/a.yaml
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{targetPort: 80}]}}",
    );
    for (dir, expected) in [("a", "\"9000\": web"), ("b", "targetPort: http")] {
        real(&project, dir).fails();
        native(&project, dir)
            .succeeds()
            .says(expected)
            .says("would refuse");
    }
}

#[test]
fn a_patch_file_may_hold_several_documents_but_then_no_target() {
    let project = project(&format!(
        "== kustomization.yaml
resources: [a.yaml]
patches:
- path: p.yaml
== a.yaml
{POD}
---
{{apiVersion: v1, kind: Service, metadata: {{name: app}}}}
== p.yaml
{{apiVersion: v1, kind: Service, metadata: {{name: app}}, $patch: delete}}
---
{{apiVersion: v1, kind: Pod, metadata: {{name: app}}, spec: {{hostname: new}}}}"
    ));
    native(&project, ".")
        .succeeds()
        .says("hostname: new")
        .never_says("Service");
    project.edit(
        "kustomization.yaml",
        "p.yaml",
        "p.yaml\n  target: {name: app}",
    );
    native(&project, ".")
        .exits(1)
        .says("kustomization.yaml:4:")
        .says("p.yaml:3:1")
        .says("its own entry");
}

#[test]
fn a_patch_that_loses_to_one_listed_before_it_gets_a_warning() {
    let general = "patches:\n- path: general.yaml";
    let strategic = "patchesStrategicMerge:\n- strategic.yaml";
    let patch =
        |fields| format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: app}}\nspec:\n  {fields}");
    let project = project(&format!(
        "== reversed
resources: [a.yaml]\n{general}\n{strategic}
== a.yaml
{POD}
== general.yaml
{}
== strategic.yaml
{}",
        patch("same: 1\n  hostname: general"),
        patch("hostname: strategic\n  same: 1\n  own: 1"),
    ));
    project.write("kustomization.yaml", project.read("reversed"));
    let run = native(&project, ".")
        .succeeds()
        .says("general.yaml:6:13")
        .says("`spec.hostname`")
        .says("strategic.yaml:5:13");
    assert_eq!(run.stderr.matches("warning").count(), 1, "{run}");
    assert_eq!(run.stdout, real(&project, ".").stdout);

    project.write(
        "kustomization.yaml",
        format!("resources: [a.yaml]\n{strategic}\n{general}"),
    );
    native(&project, ".")
        .succeeds()
        .says("hostname: general")
        .never_says("warning");
}
