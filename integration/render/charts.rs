//! Charts as plain objects, by `helm template`.

use serde_json::json;

use super::fixtures::{chart, config_map, configure, deployment, names, serve};
use crate::support::{Exec, Project};

/// Publishes a chart named `far` at version 1.0.0 on loopback, and gives the repository's URL.
pub fn publish(project: &Project) -> String {
    chart(project, "source/far");
    let url = serve(project.path("site"));
    project
        .program("helm", "package source/far -d site")
        .run()
        .succeeds();
    project
        .program("helm", &format!("repo index site --url {url}"))
        .run()
        .succeeds();
    url
}

#[test]
fn each_kind_of_value_beats_the_one_before() {
    let project = Project::new();
    chart(&project, "app");
    project.write(
        "app/templates/settings.yaml",
        config_map("all", "{{ omit .Values \"word\" | toJson | quote }}"),
    );
    project.write(
        "one, two.yaml",
        "{a: file, b: file, c: file, d: file, e: file}",
    );
    project.write("motd.txt", "from a file");
    configure(
        &project,
        "
        manifests:
          helm:
            releases:
            - name: app
              chartPath: app
              valuesFiles: ['one, two.yaml']
              overrides: {b: overrides, c: overrides, d: overrides, e: overrides}
              setValues: {c: setValues, d: setValues, e: setValues, deep: {list: [1]}}
              setValueTemplates: {d: '{{.IMAGE_TAG_my_web}}', e: template}
              setFiles: {motd: motd.txt}
        ",
    );
    let rendered = project
        .devloop("render -i my/web:7 --set e=flag")
        .succeeds()
        .documents();
    let values: serde_json::Value =
        serde_json::from_str(rendered[0]["data"]["key"].as_str().unwrap()).unwrap();
    let expected = json!({
        "a": "file", "b": "overrides", "c": "setValues", "d": "7", "e": "flag",
        "deep": {"list": [1]}, "motd": "from a file",
    });
    assert_eq!(values, expected);
}

#[test]
fn a_chart_comes_from_a_repository_or_depends_on_one_that_does() {
    let project = Project::new();
    let url = publish(&project);
    project.write("app/Chart.yaml", format!("apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{{name: far, version: 1.0.0, repository: '{url}'}}]"));
    project.write("app/templates/web.yaml", deployment("web", "web"));
    configure(
        &project,
        &format!(
            "
        deploy:
          helm:
            releases:
            - {{name: remote, remoteChart: far, repo: '{url}', version: 1.0.0}}
            - {{name: local, chartPath: app}}
        "
        ),
    );
    let rendered = project
        .devloop("render -i web:7")
        .succeeds()
        .says("image: web:7");
    assert_eq!(names(&rendered), ["remote", "local", "web"]);
}

#[test]
fn a_bad_release_is_named_with_its_line() {
    let project = Project::new();
    chart(&project, "app");
    chart(&project, "broken");
    project.write("broken/templates/bad.yaml", "{{ fail .Values.password }}");
    let cases = [
        ("{name: a, chartPath: gone}", "there is no chart at gone"),
        ("{name: --a, chartPath: app}", "not a valid release name"),
        (
            "{name: a, chartPath: app, valuesFiles: [gone.yaml]}",
            "cannot read gone.yaml",
        ),
        (
            "{name: a, chartPath: broken, setValues: {password: hunter2}}",
            "broken/templates/bad.yaml",
        ),
        (
            "{name: a, chartPath: app, dependsOn: [b]}, {name: b, chartPath: app, dependsOn: [a]}",
            "a -> b -> a",
        ),
    ];
    for (releases, message) in cases {
        configure(
            &project,
            &format!("deploy: {{helm: {{releases: [{releases}]}}}}"),
        );
        let failed = project.devloop("render").exits(1).says(message);
        failed.says("skaffold.yaml:3:").never_says("hunter2");
    }
}

#[test]
fn a_chart_is_packaged_and_its_tests_are_skipped_on_request() {
    let project = Project::new();
    chart(&project, "app");
    project.write(
        "app/templates/settings.yaml",
        config_map("v{{ .Chart.Version }}-{{ .Chart.AppVersion }}", "x"),
    );
    let test =
        "{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}";
    project.write("app/templates/test.yaml", test);
    let rendered = |more: &str| {
        configure(
            &project,
            &format!("manifests: {{helm: {{releases: [{{name: a, chartPath: app, {more}}}]}}}}"),
        );
        names(&project.devloop("render").succeeds())
    };
    assert_eq!(rendered(""), ["v1.0.0-", "test"]);
    assert_eq!(
        rendered("skipTests: true, packaged: {version: 2.0.0, appVersion: b}"),
        ["v2.0.0-b"]
    );
}
