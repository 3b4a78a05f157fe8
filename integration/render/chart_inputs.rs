//! What goes into a chart's render: values, dependencies, flags and the cluster.

use serde_json::{Value, json};

use super::charts::publish;
use super::fixtures::{WIDGET_CRD, chart, config_map, configure};
use crate::support::{Exec, Project};

const RUN: &str = "run --status-check=false";

fn depend(project: &Project, name: &str, on: &str) {
    let dependency = format!("{{name: {on}, version: 1.0.0, repository: 'file://../{on}'}}");
    let text =
        format!("{{apiVersion: v2, name: {name}, version: 1.0.0, dependencies: [{dependency}]}}");
    project.write(&format!("{name}/Chart.yaml"), text);
}

#[test]
fn values_arrive_whole_and_with_their_types() {
    let mut project = Project::new();
    project.env("PEERS", "ou=a,dc=b");
    chart(&project, "app");
    project.write("app/values.yaml", "{gone: {a: 1}, emptied: [a]}");
    project.write(
        "app/templates/settings.yaml",
        config_map("all", "{{ toJson .Values | quote }}"),
    );
    configure(
        &project,
        r#"
        manifests:
          helm:
            releases:
            - name: app
              chartPath: app
              setValues:
                gone: null
                emptied: []
                grid: [[1, 2], [{hosts: [a, b]}]]
                list: "{a,b}"
                escaped: 'a\,b'
                path: 'C:\dir'
                json: '{"a":1,"b":2}'
                tag: "20240101"
                db: {tag: 1.10, port: "5432", volumes: [{emptyDir: {}}]}
                old.tag: 1
              setValueTemplates: {peers: '{{.PEERS}}', build: '{{.IMAGE_TAG}}'}
        "#,
    );
    let rendered = project
        .devloop("render -i web:1234567 --set old.tag=new")
        .succeeds()
        .documents();
    let values: Value = serde_json::from_str(rendered[0]["data"]["key"].as_str().unwrap()).unwrap();
    let expected = json!({
        "emptied": [], "grid": [[1, 2], [{"hosts": ["a", "b"]}]], "list": ["a", "b"],
        "escaped": "a,b", "path": r"C:\dir", "json": r#"{"a":1,"b":2}"#,
        "tag": "20240101", "peers": "ou=a,dc=b", "build": "1234567",
        "db": {"tag": "1.10", "port": 5432, "volumes": [{"emptyDir": {}}]}, "old": {"tag": "new"},
    });
    assert_eq!(values, expected);
}

#[test]
fn secret_values_reach_neither_an_error_nor_a_temporary_file() {
    let mut project = Project::new();
    let temporary = project.path("tmp");
    project.env("TMPDIR", temporary).write("tmp/keep", "");
    chart(&project, "app");
    chart(&project, "lib");
    depend(&project, "app", "lib");
    project.write("app/mine.yaml", "db: {password: zebra-crossing}");
    project.write_script("look", "#!/bin/sh\ngrep -r zebra tmp >found\ncat");
    let release = "{name: app, chartPath: app, valuesFiles: [app/mine.yaml], overrides: {token: zebra-stripes}}";
    let flags = "{template: [--post-renderer=./look]}";
    configure(
        &project,
        &format!("manifests: {{helm: {{flags: {flags}, releases: [{release}]}}}}"),
    );
    project.devloop("render").succeeds();
    assert_eq!(project.read("found"), "");

    project.write(
        "app/templates/bad.yaml",
        "{{ fail (trunc -6 .Values.db.password) }}",
    );
    project
        .devloop("render")
        .fails()
        .says("templates/bad.yaml")
        .never_says("ossing");
    project.write("app/mine.yaml", "word: *pelican");
    project
        .devloop("render")
        .fails()
        .says("unknown anchor")
        .never_says("pelican");
}

#[test]
fn an_edit_to_any_input_upgrades_the_release_and_nothing_is_written_to_the_chart() {
    let project = Project::with_cluster();
    for name in ["app", "middle", "leaf"] {
        chart(&project, name);
        let template = config_map(name, "{{ .Values.word }}-first");
        project.write(&format!("{name}/templates/settings.yaml"), template);
    }
    depend(&project, "app", "middle");
    depend(&project, "middle", "leaf");
    project.write("extra.yaml", "word: red");
    project.write_script("stamp", "#!/bin/sh\nsed s/first/second/");
    let flags = "[-f, extra.yaml, --post-renderer=./stamp]";
    let helm = format!(
        "flags: {{install: {flags}, upgrade: {flags}}}, releases: [{{name: app, chartPath: app}}]"
    );
    configure(&project, &format!("deploy: {{helm: {{{helm}}}}}"));
    project.devloop(RUN).succeeds();
    let edits = [
        (
            "leaf/values.yaml",
            "plain",
            "edited",
            "leaf",
            "edited-second",
        ),
        ("extra.yaml", "red", "blue", "app", "blue-second"),
        ("stamp", "second", "third", "app", "blue-third"),
    ];
    for (file, from, to, name, expected) in edits {
        project.edit(file, from, to).devloop(RUN).succeeds();
        assert_eq!(
            project.field(&format!("configmap/{name}"), "/data/key"),
            expected
        );
    }
    for written in ["app/charts", "app/Chart.lock", "middle/charts"] {
        assert!(!project.path(written).exists(), "{written}");
    }
}

#[test]
fn an_unchanged_release_with_nested_dependencies_keeps_its_random_value() {
    let project = Project::with_cluster();
    chart(&project, "app");
    chart(&project, "middle");
    chart(&project, "leaf");
    project.remove("app/templates").remove("middle/templates");
    project.write(
        "leaf/templates/settings.yaml",
        config_map("leaf", "a{{ randAlpha 12 }}"),
    );
    depend(&project, "app", "middle");
    depend(&project, "middle", "leaf");
    configure(
        &project,
        "deploy: {helm: {releases: [{name: app, chartPath: app}]}}",
    );
    project.devloop(RUN).succeeds();
    let first = project.field("configmap/leaf", "/data/key");
    project.devloop(RUN).succeeds().says("unchanged");
    assert_eq!(project.field("configmap/leaf", "/data/key"), first);
}

#[test]
fn a_dependency_with_a_range_and_no_lock_follows_its_repository() {
    let project = Project::with_cluster();
    let url = publish(&project);
    let dependency = format!("{{name: far, version: 1.x.x, repository: '{url}'}}");
    project.write(
        "app/Chart.yaml",
        format!("{{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{dependency}]}}"),
    );
    configure(
        &project,
        "deploy: {helm: {releases: [{name: app, chartPath: app}]}}",
    );
    project.devloop(RUN).succeeds();
    project.edit("source/far/values.yaml", "plain", "newer");
    for command in [
        "package source/far -d site --version 1.1.0",
        &format!("repo index site --url {url}"),
    ] {
        project.program("helm", command).run().succeeds();
    }
    project.devloop(RUN).succeeds();
    assert_eq!(project.field("configmap/app", "/data/key"), "newer");
}

#[test]
fn a_chart_of_plain_objects_gets_its_crds_namespace_and_capabilities() {
    deploy_plain_objects(&Project::with_cluster());
}

#[test]
#[ignore = "needs DEVLOOP_TEST_HELM3, a folder with a `helm` of version 3"]
fn helm_3_gives_a_chart_of_plain_objects_the_same() {
    let mut project = Project::with_cluster();
    let folder = std::env::var_os("DEVLOOP_TEST_HELM3").unwrap();
    deploy_plain_objects(project.put_first_on_path(folder.as_ref()));
}

fn deploy_plain_objects(project: &Project) {
    chart(project, "app");
    project.write("app/crds/widget.yaml", WIDGET_CRD);
    project.write(
        "app/templates/widget.yaml",
        "{apiVersion: @ID@.test/v1, kind: Widget, metadata: {name: one}}",
    );
    let asked = r#"{{ with .Capabilities }}{{ .KubeVersion.Version }} {{ .APIVersions.Has "apps/v1/Deployment" }} {{ .APIVersions.Has "policy/v1beta1" }}{{ end }}"#;
    project.write("app/templates/settings.yaml", config_map("asked", asked));
    let hook = "wipe\n  annotations: {helm.sh/hook: 'pre-delete, post-rollback'}";
    project.write("app/templates/wipe.yaml", config_map(hook, "x"));
    let release = "{name: app, chartPath: app, namespace: @ID@-shop, createNamespace: true}";
    configure(
        project,
        &format!("manifests: {{helm: {{releases: [{release}]}}}}"),
    );
    project
        .devloop(RUN)
        .succeeds()
        .says("4 created")
        .never_says("wipe");

    let version = project.kubectl("get --raw /version").succeeds().json();
    let expected = format!("{} true false", version["gitVersion"].as_str().unwrap());
    assert_eq!(
        project.field("configmap/asked -n @ID@-shop", "/data/key"),
        expected
    );
    assert!(project.exists("widgets.@ID@.test/one -n @ID@-shop"));
    project.devloop("delete").succeeds();
}

#[test]
fn a_declared_namespace_takes_the_place_of_the_one_that_a_chart_creates() {
    let project = Project::new();
    chart(&project, "app");
    project.write(
        "app/templates/role.yaml",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: role}}",
    );
    project.write(
        "shop.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: a}}}",
    );
    let release = "{name: app, chartPath: app, namespace: shop, createNamespace: true}";
    configure(
        &project,
        &format!("manifests: {{rawYaml: [shop.yaml], helm: {{releases: [{release}]}}}}"),
    );
    let rendered = project.devloop("render").succeeds().documents();
    let expected = [
        json!({"name": "shop", "labels": {"team": "a"}}),
        json!({"name": "app", "namespace": "shop"}),
        json!({"name": "role"}),
    ];
    assert_eq!(
        Vec::from_iter(rendered.iter().map(|it| it["metadata"].clone())),
        expected
    );
}
