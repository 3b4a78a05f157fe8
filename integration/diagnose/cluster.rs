//! The cluster and its permissions, each beside what `run` then does.

use super::*;

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, \
    selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a}]}}}}";
const RUN: &str = "run --status-check=false";

fn deploying(objects: &[&str]) -> Project {
    let project = Project::with_cluster();
    configure(&project, "manifests: {rawYaml: [a.yaml]}");
    project.write("a.yaml", objects.join("\n---\n"));
    project
}

/// Runs the command in each hint as an admin.
fn paste(project: &Project, hints: &[&str]) {
    for hint in hints {
        let mut shell = project.program("sh", "-ec");
        shell.arg(hint.split('`').nth(1).unwrap());
        shell
            .env("KUBECONFIG", project.admin_kubeconfig())
            .run()
            .succeeds();
    }
}

#[track_caller]
fn wait_until_all_is_well(project: &Project) {
    eventually("the roles to take effect", || {
        Checks::of(project, "").texts("permissions", "status") == ["ok"]
    });
}

#[test]
fn plain_manifests_need_only_the_cluster_where_nothing_is_changed() {
    let project = deploying(&[WEB, SETTINGS]);
    configure(
        &project,
        "manifests: {rawYaml: [a.yaml], hooks: {before: [host: {command: [touch, ran]}]}}",
    );
    let proxy = project.proxy();
    let checks = Checks::of(&project, "--strict").are("ok cluster, ok permissions");
    checks.1.succeeds();
    let writes = Vec::from_iter(proxy.requests().into_iter().filter(|it| it.is_write()));
    assert!(
        !writes.is_empty()
            && writes
                .iter()
                .all(|it| it.mentions("\"kind\":\"SelfSubject"))
    );
    assert!(!project.path("ran").exists());

    let asked = proxy.request_count();
    let refused =
        Checks::of(&project, "--allow-context=other").are("failed cluster, skipped permissions");
    assert_eq!(refused.texts("cluster", "code"), ["context-not-allowed"]);
    assert_eq!(proxy.request_count(), asked);
}

#[test]
fn a_tenant_is_told_what_the_role_lacks_and_the_cure_lets_the_deploy_through() {
    let own_namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: @ID@}}";
    let project = deploying(&[own_namespace, WEB]);
    project.limit_to_namespace();
    Checks::of(&project, "").are("ok cluster, ok permissions");
    project.devloop(RUN).succeeds();

    let quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}}";
    project.write("a.yaml", [own_namespace, WEB, quota].join("\n---\n"));
    let checks = Checks::of(&project, "")
        .are("ok cluster, failed permissions, warning permissions")
        .says(&project.expand("you may not create or patch resourcequotas in @ID@"));
    project.devloop(RUN).fails().says("forbidden");
    paste(&project, &checks.texts("permissions", "hint"));
    wait_until_all_is_well(&project);
    project.devloop(RUN).succeeds();
}

#[test]
fn the_cures_alone_are_enough_for_a_user_with_no_role() {
    let project = deploying(&[WEB]);
    configure(
        &project,
        "manifests: {rawYaml: [a.yaml]}\ndeploy: {helm: {releases: [{name: a, chartPath: chart}]}}",
    );
    project
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: a, version: 1.0.0}",
        )
        .write(
            "chart/templates/a.yaml",
            "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}",
        );
    project.kubectl("create serviceaccount nobody").succeeds();
    let token = project.kubectl("create token nobody").succeeds().stdout;
    project.edit_kubeconfig(|it| it["users"][0]["user"] = json!({"token": token.trim()}));

    let checks = Checks::of(&project, "--strict -v=trace");
    let messages = checks.texts("permissions", "message").join("\n");
    for lacking in [
        "create, get or patch deployments.apps or serviceaccounts",
        "create, list or update configmaps",
        "create, get, list or patch secrets",
        "get pods/log",
        "create or get pods/portforward",
    ] {
        assert!(messages.contains(lacking), "no {lacking} in {messages}");
    }
    assert!(!messages.contains("pods/exec"), "{messages}");
    paste(&project, &checks.texts("permissions", "hint"));
    checks.1.exits(1).never_says(token.trim());
    wait_until_all_is_well(&project);
    project.devloop("run").succeeds().never_says("warning");
    project.devloop("delete").succeeds();
    assert!(!project.exists("deployment/web") && !project.exists("serviceaccount/a"));
}

#[test]
fn a_missing_namespace_or_kind_is_named_with_the_profiles_of_run() {
    let project = deploying(&[
        SETTINGS,
        "{apiVersion: @ID@.test/v1, kind: Widget, metadata: {name: a}}",
    ]);
    configure(
        &project,
        "manifests: {rawYaml: [a.yaml]}\n\
         profiles: [{name: a, activation: [command: run], deploy: {kubectl: {defaultNamespace: @ID@-new}}}]",
    );
    let checks = Checks::of(&project, "")
        .are("ok cluster, failed cluster, warning cluster, ok permissions")
        .says("the cluster has no kind Widget");
    paste(&project, &checks.texts("cluster", "hint")[..1]);
    assert!(project.exists("namespace/@ID@-new"));
    Checks::of(&project, "").are("ok cluster, warning cluster, ok permissions");
}

#[test]
fn refused_credentials_and_a_broken_manifest_are_both_reported() {
    let project = deploying(&["kind: ["]);
    project.edit_kubeconfig(|it| it["users"][0]["user"] = json!({"token": "expired"}));
    let checks =
        Checks::of(&project, "").are("failed manifests, failed cluster, skipped permissions");
    assert_eq!(checks.texts("cluster", "code"), ["unauthorized"]);
    assert!(checks.texts("manifests", "message")[0].starts_with("a.yaml:"));
}
