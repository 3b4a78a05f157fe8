//! Real Helm releases in a real cluster.

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::Value;

use super::charts::publish;
use super::fixtures::{WIDGET_CRD, chart, config_map, configure, deployment};
use crate::support::{Exec, Project, Run, eventually, find_tool};

fn path_with(first: PathBuf) -> OsString {
    let tools = find_tool("kubectl").unwrap().parent().unwrap().to_owned();
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders = [first, tools]
        .into_iter()
        .chain(std::env::split_paths(&inherited));
    std::env::join_paths(folders).unwrap()
}

pub fn with_helm_3() -> Project {
    let mut project = Project::with_cluster();
    project.use_helm_3();
    project
}

pub fn helm(project: &Project, arguments: &str) -> Run {
    project.program("helm", arguments).run().succeeds()
}

/// Each release as `name:revision`.
pub fn installed(project: &Project) -> String {
    let listed = helm(project, "list -o json").json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let listed = listed.as_array().unwrap().iter();
    let listed = listed.map(|release| text(&release["name"]) + ":" + &text(&release["revision"]));
    listed.collect::<Vec<_>>().join(" ")
}

pub fn releases(project: &Project, list: &str) {
    configure(
        project,
        &format!("deploy: {{helm: {{releases: [{list}]}}}}"),
    );
}

pub fn word(project: &Project, release: &str) -> Value {
    project.field(&format!("configmap/{release}"), "/data/key")
}

fn lives_a_whole_life(project: &Project) {
    chart(project, "app");
    project.write("app/templates/web.yaml", deployment("web", "web"));
    releases(
        project,
        "{name: app, chartPath: app, wait: true, setValues: {word: first}}",
    );
    let deploy = |image: &str| {
        project
            .devloop(&format!("deploy -l team=blue -i {image}"))
            .succeeds()
    };
    let diff = |image: &str| project.devloop(&format!("diff -l team=blue -i {image}"));
    let image = || project.field("deployment/web", "/spec/template/spec/containers/0/image");

    diff("web:1")
        .exits(1)
        .says("create Deployment/web")
        .says("image: web:1");
    deploy("web:1,other:1");
    assert_eq!(
        (word(project, "app"), image()),
        ("first".into(), "web:1".into())
    );
    assert_eq!(
        project.field("deployment/web", "/metadata/labels/team"),
        "blue"
    );
    diff("web:1,other:1").exits(0);
    deploy("web:1,other:2");
    assert_eq!(
        installed(project),
        "app:1",
        "it does not use the other image"
    );

    releases(project, "{name: app, chartPath: app}");
    diff("web:2")
        .exits(1)
        .says("-  key: first\n+  key: plain")
        .says("release app");
    deploy("web:2");
    assert_eq!(
        (word(project, "app"), image()),
        ("plain".into(), "web:2".into())
    );

    project
        .kubectl(r#"patch configmap/app -p '{"data":{"key":"by hand"}}'"#)
        .succeeds();
    diff("web:2")
        .exits(1)
        .says("-  key: by hand\n+  key: plain");
    deploy("web:2");
    assert_eq!(
        (word(project, "app"), installed(project)),
        ("plain".into(), "app:2".into())
    );

    project.remove("app").devloop("delete").succeeds();
    assert_eq!(
        (word(project, "app"), installed(project)),
        (Value::Null, String::new())
    );
}

#[test]
fn a_release_lives_a_whole_life_with_helm_4() {
    let project = Project::with_cluster();
    helm(&project, "version --short").says("v4.");
    lives_a_whole_life(&project);
}

#[test]
fn a_release_lives_a_whole_life_with_helm_3() {
    lives_a_whole_life(&with_helm_3());
}

/// Skaffold runs `helm install` and marks nothing but the objects, so `helm` stands in for it.
#[test]
fn a_release_that_was_there_upgrades_in_place_and_stays_unless_adopted() {
    let project = Project::with_cluster();
    chart(&project, "app");
    helm(
        &project,
        "install app app --set word=theirs --server-side=false",
    );
    let uid = project.field("configmap/app", "/metadata/uid");
    releases(&project, "{name: app, chartPath: app}");
    project.edit("app/templates/settings.yaml", "| quote", "| upper");
    project.devloop("run").succeeds();
    assert_eq!(word(&project, "app"), "THEIRS");
    assert_eq!(project.field("configmap/app", "/metadata/uid"), uid);
    project.devloop("delete").succeeds();
    assert_eq!(installed(&project), "app:2");

    project.devloop("run --adopt").succeeds();
    project.devloop("delete").succeeds();
    assert_eq!(installed(&project), "");
    helm(&project, "install app app");
    project.devloop("delete --adopt").succeeds();
    assert_eq!(installed(&project), "");
}

#[test]
fn a_repository_chart_goes_to_a_new_namespace_and_upgrades_only_on_request() {
    let project = Project::with_cluster();
    let url = publish(&project);
    let run = |more: &str| {
        let release = format!(
            "name: far, remoteChart: far, repo: '{url}', version: 1.0.0, namespace: @ID@-new"
        );
        releases(&project, &format!("{{{release}, {more}}}"));
        project.devloop("run")
    };
    run("").fails().says("set `createNamespace: true`");
    run("createNamespace: true").succeeds();
    run("createNamespace: true, setValues: {word: second}")
        .succeeds()
        .says("upgradeOnChange");
    assert_eq!(word(&project, "far -n @ID@-new"), "plain");
    run("createNamespace: true, setValues: {word: second}, upgradeOnChange: true").succeeds();
    assert_eq!(word(&project, "far -n @ID@-new"), "second");
}

#[test]
fn independent_releases_install_at_once_and_a_dependent_one_after() {
    let project = Project::with_cluster();
    chart(&project, "app");
    // Each of the first two installs ends only when the other has begun.
    let script = r#"
        #!/bin/sh
        manifests=$(cat)
        case $manifests in
          *"name: last"*) [ "$(kubectl get configmap one two -o name | wc -l)" = 2 ] || exit 1 ;;
          *"name: one"*) touch one; while [ ! -e two ]; do sleep 0.05; done ;;
          *) touch two; while [ ! -e one ]; do sleep 0.05; done ;;
        esac
        echo "$manifests" | sed s/plain/filtered/
        "#;
    project.write_script("meet", script);
    configure(
        &project,
        "
        deploy:
          helm:
            flags: {install: [--post-renderer=./meet]}
            releases:
            - {name: last, chartPath: app, dependsOn: [one, two]}
            - {name: one, chartPath: app}
            - {name: two, chartPath: app}
        ",
    );
    project.devloop("run").succeeds();
    assert_eq!(installed(&project), "last:1 one:1 two:1");
    assert_eq!(word(&project, "last"), "filtered");
}

#[test]
fn a_failed_install_is_mended_by_the_next_run_and_a_removed_release_is_pruned() {
    let project = Project::with_cluster();
    chart(&project, "app");
    project.write("app/templates/bad.yaml", config_map("Not_Valid", "x"));
    releases(&project, "{name: one, chartPath: app}");
    project
        .devloop("run")
        .exits(1)
        .says("release `one`")
        .says("Not_Valid");
    project
        .remove("app/templates/bad.yaml")
        .devloop("run")
        .succeeds();
    assert_eq!(word(&project, "one"), "plain");
    releases(&project, "{name: two, chartPath: app}");
    project
        .devloop("diff")
        .exits(1)
        .says("create ConfigMap/two")
        .says_in_order(&["prune Release.helm.sh/one", "prune ConfigMap/one"]);
    project.devloop("run").succeeds();
    assert_eq!(installed(&project), "two:1");
}

#[test]
fn dev_upgrades_only_the_release_of_the_example_whose_files_changed() {
    let project = Project::with_cluster();
    project.copy_example("helm");
    let page = |name: &str| {
        project
            .field(&format!("configmap/{name}"), "/data/index.html")
            .to_string()
    };
    let mut dev = project.start("dev --status-check=false --port-forward=off");
    dev.wait_for("Watching");
    assert!(page("status").contains("All is well in development."));
    project.edit("values/shop.yaml", "Open all day", "Closed");
    dev.wait_for("Watching");
    assert!(page("shop").contains("Closed"));
    assert_eq!(installed(&project), "shop:2 status:1");
    project.edit("chart/templates/page.yaml", "<h1>", "{{ broken");
    dev.wait_for("page.yaml");
    project.edit("chart/templates/page.yaml", "{{ broken", "<h1 id=top>");
    eventually("both upgrades", || installed(&project) == "shop:3 status:2");
    dev.stop().succeeds();
    assert_eq!(installed(&project), "");
}

#[test]
fn a_release_that_needs_an_earlier_ones_kind_is_tried_again() {
    let project = Project::with_cluster();
    chart(&project, "operator");
    chart(&project, "user");
    project.write("operator/templates/crd.yaml", WIDGET_CRD);
    project.write(
        "user/templates/widget.yaml",
        "apiVersion: @ID@.test/v1\nkind: Widget\nmetadata: {name: first}",
    );
    // The operator is held back until the user's first install has failed.
    let helm = find_tool("helm").unwrap();
    project.write_script(
        "bin/helm",
        format!(
            r#"
        #!/bin/sh
        [ "$1 $2" != "install operator" ] || while [ ! -e tried ]; do sleep 0.05; done
        exec '{}' "$@"
        "#,
            helm.display()
        ),
    );
    releases(
        &project,
        "{name: operator, chartPath: operator}, {name: user, chartPath: user}",
    );
    let mut run = project.command("run");
    let mut run = run.env("PATH", path_with(project.path("bin"))).start();
    run.wait_for("helm user: failed");
    project.write("tried", "");
    run.finish().succeeds();
    assert!(project.exists("widgets.@ID@.test/first"));
}

#[test]
fn a_chart_under_manifests_deploys_as_plain_objects() {
    let project = Project::with_cluster();
    chart(&project, "app");
    configure(
        &project,
        "manifests: {helm: {releases: [{name: app, chartPath: app}]}}",
    );
    project.devloop("run").succeeds();
    assert_eq!(
        (word(&project, "app"), installed(&project)),
        ("plain".into(), String::new())
    );
}
