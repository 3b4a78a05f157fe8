//! A release's hooks, CRDs, lock and history, and objects that move between releases.

use nix::sys::signal::Signal;
use serde_json::Value;

use super::fixtures::{WIDGET_CRD, chart, config_map, configure, write_config};
use super::releases::{helm, installed, releases, with_helm_3, word};
use crate::support::{Fault, Project, eventually};

const RUN: &str = "run --status-check=false";
const DEV: &str = "dev --status-check=false --port-forward=off";
const APP: &str = "{name: app, chartPath: app}";

/// No scheduler takes this pod, so it runs until the test ends it.
const ENDLESS_HOOK: &str = "{apiVersion: v1, kind: Pod, \
    metadata: {name: migrate, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}, \
    spec: {schedulerName: none, restartPolicy: Never, containers: [{name: main, image: migrate}]}}";

fn with_app() -> Project {
    let project = Project::with_cluster();
    chart(&project, "app");
    releases(&project, APP);
    project
}

/// Each revision's status, oldest first.
fn history(project: &Project) -> String {
    let revisions = helm(project, "history app -o json").json();
    let statuses = revisions.as_array().unwrap().iter();
    let statuses = statuses.map(|revision| revision["status"].as_str().unwrap());
    statuses.collect::<Vec<_>>().join(" ")
}

fn hook(name: &str, annotations: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{{annotations}}}}}}}\n"
    )
}

fn uid(project: &Project, object: &str) -> Value {
    let uid = project.field(object, "/metadata/uid");
    assert!(uid.is_string(), "there is no {object}");
    uid
}

#[test]
fn hooks_run_by_weight_around_the_objects_and_are_deleted_by_policy() {
    let project = with_app();
    let hooks = [
        hook(
            "a",
            "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '10'",
        ),
        hook("b", "helm.sh/hook: pre-install, helm.sh/hook-weight: '-1'"),
        hook("c", "helm.sh/hook: post-install"),
        hook(
            "d",
            "helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded",
        ),
        hook("e", "helm.sh/hook: post-delete"),
    ];
    project.write("app/templates/hooks.yaml", hooks.concat());
    project.devloop(RUN).succeeds();
    let written = |name: &str| {
        let version = project.field(&format!("configmap/{name}"), "/metadata/resourceVersion");
        version.as_str().unwrap().parse::<u64>().unwrap()
    };
    assert!(["b", "a", "app", "c"].map(written).is_sorted());
    assert!(!project.exists("configmap/d") && !project.exists("configmap/e"));

    let before = ["configmap/a", "configmap/b"].map(|hook| uid(&project, hook));
    project.edit("app/values.yaml", "plain", "second");
    project.devloop(RUN).succeeds();
    assert_ne!(uid(&project, "configmap/a"), before[0]);
    assert_eq!(uid(&project, "configmap/b"), before[1]);

    project.devloop("delete").succeeds();
    let exists =
        ["a", "b", "c", "app", "e"].map(|name| project.exists(&format!("configmap/{name}")));
    assert_eq!(exists, [false, false, false, false, true]);
}

#[test]
fn a_subcharts_crds_come_before_the_render_and_an_api_that_appears_is_a_change() {
    let project = with_app();
    chart(&project, "user");
    let widget = "{{ if .Capabilities.APIVersions.Has \"@ID@.test/v1/Widget\" }}\n\
        apiVersion: @ID@.test/v1\nkind: Widget\nmetadata:\n  name: {{ .Release.Name }}\n{{ end }}";
    project.write("app/templates/widget.yaml", widget);
    project.write("user/templates/widget.yaml", widget);
    project.write(
        "app/charts/kinds/Chart.yaml",
        "{apiVersion: v2, name: kinds, version: 1.0.0}",
    );
    project.write("app/charts/kinds/crds/widget.yaml", WIDGET_CRD);
    releases(&project, "{name: user, chartPath: user}");
    project.devloop(RUN).succeeds();
    releases(
        &project,
        &format!("{APP}, {{name: user, chartPath: user, dependsOn: [app]}}"),
    );
    project.devloop(RUN).succeeds();
    assert_eq!(project.list("widgets.@ID@.test").len(), 2);
    project.devloop(RUN).succeeds();
    assert_eq!(installed(&project), "app:1 user:2");
}

#[test]
fn an_unchanged_release_keeps_its_random_values_until_what_it_looked_up_changes() {
    let project = with_app();
    let value = "{{ (lookup \"v1\" \"ConfigMap\" .Release.Namespace \"source\").data.key }}";
    project.write("app/templates/seen.yaml", config_map("seen", value));
    project.write(
        "app/templates/random.yaml",
        config_map("random", "a{{ randAlpha 12 }}"),
    );
    project
        .kubectl("create configmap source --from-literal key=red")
        .succeeds();
    project.devloop(RUN).succeeds();
    let random = word(&project, "random");
    project.kubectl("delete configmap random").succeeds();
    project
        .devloop(RUN)
        .succeeds()
        .says("restored ConfigMap/random");
    assert_eq!(
        (word(&project, "random"), installed(&project)),
        (random, "app:1".into())
    );
    project
        .kubectl(r#"patch configmap source -p '{"data":{"key":"blue"}}'"#)
        .succeeds();
    project.devloop(RUN).succeeds();
    assert_eq!(word(&project, "seen"), "blue");
}

#[test]
fn neither_an_interrupt_nor_a_kill_leaves_the_release_locked() {
    let project = with_app();
    project.write("app/templates/hook.yaml", ENDLESS_HOOK);
    let start = || {
        let last = project.field("pod/migrate", "/metadata/uid");
        let run = project.start(RUN);
        eventually("a new hook", || {
            let pod = project.field("pod/migrate", "/metadata/uid");
            pod.is_string() && pod != last
        });
        run
    };
    start().stop();
    assert_eq!(history(&project), "failed");
    let killed = start();
    killed.signal(Signal::SIGKILL);
    killed.finish();
    assert_eq!(history(&project), "failed pending-install");

    let first = start();
    let mut second = project.start(RUN);
    second.wait_for("another deploy");
    let succeed = r#"patch pod migrate --subresource status -p '{"status":{"phase":"Succeeded"}}'"#;
    project.kubectl(succeed).succeeds();
    first.finish().succeeds();
    second.finish().succeeds();
    assert_eq!(history(&project), "failed failed deployed");
}

#[test]
fn a_save_ends_the_wait_for_a_hook_and_quick_saves_spare_the_last_good_revision() {
    let project = with_app();
    configure(
        &project,
        &format!("deploy: {{helm: {{releases: [{APP}], flags: {{upgrade: [--history-max=3]}}}}}}"),
    );
    let mut dev = project.start(&format!("{DEV} --cleanup=false"));
    dev.wait_for("Watching");
    project.write("app/templates/hook.yaml", ENDLESS_HOOK);
    eventually("the hook", || project.exists("pod/migrate"));
    project.remove("app/templates/hook.yaml");
    for value in ["one", "two", "three"] {
        project.write("app/values.yaml", format!("word: {value}"));
        eventually(value, || word(&project, "app") == value);
    }
    dev.stop().succeeds();
    assert_eq!(history(&project), "superseded superseded deployed");
    helm(&project, "rollback app 1");
    assert_eq!(word(&project, "app"), "plain");
}

fn objects_move_and_releases_are_renamed(flags: &str) {
    let project = with_app();
    let run = || project.devloop(&format!("{RUN} {flags}"));
    chart(&project, "other");
    project.write("other/templates/shared.yaml", config_map("shared", "x"));
    project.write("other/templates/dropped.yaml", config_map("dropped", "x"));
    releases(
        &project,
        &format!("{APP}, {{name: other, chartPath: other}}"),
    );
    run().succeeds();
    let before = uid(&project, "configmap/shared");
    let owner = || {
        project.field(
            "configmap/shared",
            "/metadata/annotations/meta.helm.sh~1release-name",
        )
    };

    project.write("app/templates/shared.yaml", config_map("shared", "moved"));
    run().fails().says("it is part of the release `other`");
    project
        .remove("other/templates/shared.yaml")
        .remove("other/templates/dropped.yaml");
    run().succeeds();
    assert_eq!(
        (uid(&project, "configmap/shared"), owner()),
        (before.clone(), "app".into())
    );
    assert!(!project.exists("configmap/dropped"));

    releases(&project, "{name: shop, chartPath: app}");
    run().succeeds();
    assert_eq!(
        (uid(&project, "configmap/shared"), owner()),
        (before, "shop".into())
    );
    assert_eq!(installed(&project), "shop:1");
    project.devloop("delete").succeeds();
    assert!(!project.exists("configmap/shared"));
}

#[test]
fn a_move_or_a_rename_recreates_nothing() {
    objects_move_and_releases_are_renamed("");
}

#[test]
fn a_move_or_a_rename_recreates_nothing_when_helm_applies() {
    objects_move_and_releases_are_renamed("--helm-apply-with helm");
}

#[test]
fn what_devloop_cannot_do_goes_to_helm_with_the_reason() {
    let mut project = with_app();
    configure(
        &project,
        &format!("deploy: {{helm: {{releases: [{APP}], flags: {{upgrade: [--reuse-values]}}}}}}"),
    );
    project
        .devloop(RUN)
        .succeeds()
        .never_says("applied by `helm`");
    project.write("app/templates/more.yaml", config_map("more", "x"));
    project
        .devloop(RUN)
        .succeeds()
        .says("does not handle --reuse-values");
    project.devloop("delete").succeeds();

    project.env("HELM_DRIVER", "configmap");
    project
        .devloop(RUN)
        .succeeds()
        .says("HELM_DRIVER is `configmap`");
    project.devloop(RUN).succeeds();
    assert_eq!(installed(&project), "app:1");
    project.devloop("delete").succeeds();
    assert_eq!(
        (installed(&project), word(&project, "app")),
        (String::new(), Value::Null)
    );
}

#[test]
fn a_hook_gets_the_built_image_with_helm_3_or_the_deploy_fails() {
    let project = with_helm_3();
    chart(&project, "app");
    let hook = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}, \
        spec: {completions: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: web}]}}}}";
    project.write("app/templates/hook.yaml", hook);
    releases(&project, APP);
    project.devloop("deploy -i web:1").succeeds();
    assert_eq!(
        project.field("job/migrate", "/spec/template/spec/containers/0/image"),
        "web:1"
    );
    let body = format!("deploy: {{helm: {{applyWith: helm, releases: [{APP}]}}}}");
    write_config(&project, "devloop.yaml", "devloop/v1", &body);
    let run = project.devloop("deploy -i web:2").fails();
    run.says("Helm 3 cannot give a built image to the hook `migrate`");
}

#[test]
fn a_cluster_wide_custom_resource_is_checked_without_a_namespace() {
    let project = with_app();
    project.write(
        "app/crds/widget.yaml",
        WIDGET_CRD.replace("Namespaced", "Cluster"),
    );
    let widget = "{apiVersion: @ID@.test/v1, kind: Widget, metadata: {name: wide}}";
    project.write("app/templates/widget.yaml", widget);
    project.devloop("run").succeeds().never_says("warning");
    assert!(project.exists("widgets.@ID@.test/wide"));
    project.devloop("run").succeeds().says("1 unchanged");
}

#[test]
fn unchanged_releases_start_no_helm_and_share_their_reads() {
    let mut project = with_app();
    let list = ["a", "b", "c", "d", "e"].map(|name| format!("{{name: {name}, chartPath: app}}"));
    releases(&project, &list.join(", "));
    project.devloop(RUN).succeeds();
    project.write_script("bin/helm", "#!/bin/sh\ntouch started; exit 1");
    project.put_first_on_path(&project.path("bin"));
    let proxy = project.proxy();
    project.devloop(RUN).succeeds().says("5 unchanged");
    assert!(!project.path("started").exists());
    let requests = proxy.requests();
    assert!(!requests.iter().any(|request| request.is_write()));
    let of_releases = requests
        .iter()
        .filter(|it| it.query.to_lowercase().contains("helm"));
    assert_eq!(
        of_releases.count(),
        3,
        "two lists of records and one of objects"
    );
}

#[test]
fn a_save_sends_only_its_object_and_does_not_wait_for_the_record() {
    let project = with_app();
    project.write("app/templates/other.yaml", config_map("other", "x"));
    let proxy = project.proxy();
    let mut dev = project.start(&format!("{DEV} --cleanup=false"));
    dev.wait_for("Watching");
    let before = proxy.request_count();
    proxy.inject(|request| (request.method == "POST").then_some(Fault::Refuse(403)));
    project.edit("app/values.yaml", "plain", "second");
    dev.wait_for("cannot store its record");
    assert_eq!(word(&project, "app"), "second");
    let sent = proxy.requests_after(before);
    assert!(!sent.iter().any(|it| it.path.ends_with("/other")));
    dev.stop();

    // The record still has the old value, and the next run agrees with the files either way.
    proxy.heal();
    project.edit("app/values.yaml", "second", "plain");
    project
        .devloop(RUN)
        .succeeds()
        .says("restored ConfigMap/app");
    assert_eq!(
        (word(&project, "app"), history(&project)),
        ("plain".into(), "deployed".into())
    );
}

#[test]
fn random_values_stay_behind_a_post_renderer_until_what_it_reads_changes() {
    let project = with_app();
    project.write(
        "app/templates/random.yaml",
        config_map("random", "a{{ randAlpha 12 }}"),
    );
    project.write_script("paint", "#!/bin/sh\nsed s/plain/$(cat colour)/");
    project.write("colour", "red");
    let flags = "{install: [--post-renderer=./paint], upgrade: [--post-renderer=./paint]}";
    configure(
        &project,
        &format!("deploy: {{helm: {{releases: [{APP}], flags: {flags}}}}}"),
    );
    project.devloop(RUN).succeeds();
    project.devloop("diff").succeeds();
    project.devloop(RUN).succeeds();
    assert_eq!(installed(&project), "app:1");
    project.write("colour", "blue").devloop(RUN).succeeds();
    assert_eq!(word(&project, "app"), "blue");
}

#[test]
fn a_flag_creates_the_namespace_and_a_failure_holds_only_what_depends_on_it() {
    let project = with_app();
    chart(&project, "bad");
    project.write("bad/templates/bad.yaml", config_map("Not_Valid", "x"));
    let list = "{name: bad, chartPath: bad}, {name: after, chartPath: app, dependsOn: [bad]}, \
        {name: far, chartPath: app, namespace: @ID@-new}";
    configure(
        &project,
        &format!(
            "deploy: {{helm: {{releases: [{list}], flags: {{install: [--create-namespace]}}}}}}"
        ),
    );
    let run = project
        .devloop(&format!("{RUN} --continue-on-error"))
        .fails();
    run.says("a release that it depends on failed");
    assert_eq!(word(&project, "far -n @ID@-new"), "plain");

    let mut dev = project.start(DEV);
    dev.wait_for("Not_Valid");
    assert!(!project.exists("configmap/after"));
    project.remove("bad/templates/bad.yaml");
    eventually("the dependent release", || {
        project.exists("configmap/after")
    });
    dev.stop().succeeds();
    assert_eq!(installed(&project), "");
}
