//! Commands that write to a cluster.

use super::*;

fn shop() -> Project {
    let mut project = with_failing_build(Project::with_cluster());
    project.env("SKAFFOLD_STATUS_CHECK", "false");
    project
}

#[test]
fn with_no_digest_source_the_manifests_own_images_are_deployed() {
    let project = shop();
    project.devloop("run --digest-source=none").succeeds();
    assert_eq!(project.field("deployment/web", IMAGE), "web:old");

    project.edit("web.yaml", "web:old", "web:new");
    let mut dev = project.start("dev --digest-source=none");
    dev.wait_for("Watching for changes");
    assert_eq!(project.field("deployment/web", IMAGE), "web:new");
    dev.stop().succeeds().never_says("compiling");

    project
        .devloop("run --digest-source=tag")
        .exits(1)
        .says_in_order(&["`--digest-source` has no effect", "compiling"]);
}

#[test]
fn run_deploys_everything_whichever_artifacts_it_builds() {
    let project = shop();
    project.devloop("run -b docs").succeeds();
    assert_eq!(project.field("deployment/web", IMAGE), "web:old");
}

#[test]
fn apply_sets_labels() {
    let project = shop();
    project
        .devloop("apply web.yaml -l team=shop")
        .succeeds()
        .never_says("warning");
    for labels in ["/metadata/labels", "/spec/template/metadata/labels"] {
        assert_eq!(project.field("deployment/web", labels)["team"], "shop");
    }
}

#[test]
fn a_muted_deploy_gives_its_totals_and_a_deploy_can_ring() {
    let project = shop();
    let run = "run --digest-source=none";
    project
        .devloop(&format!("{run} --mute-logs=deploy"))
        .succeeds()
        .says("1 created")
        .never_says("Deployment/web");
    for (flag, bells) in [("", 0), ("--toot", 1)] {
        let printed = project.command(&format!("{run} {flag}")).output().unwrap();
        let rung = printed.stderr.iter().filter(|byte| **byte == 7);
        assert_eq!(rung.count(), bells, "{flag}");
    }
    project
        .devloop(&format!("{run} --mute-logs=all --events=json"))
        .succeeds()
        .says(r#""unchanged""#);
}

#[test]
fn the_wait_for_a_deletion_has_the_limit_given() {
    let project = shop();
    project.edit(
        "web.yaml",
        "{name: web}",
        "{name: web, finalizers: [example.com/hold]}",
    );
    let run = "run --digest-source=none --wait-for-deletions-max";
    project.devloop(&format!("{run} 2m0s")).succeeds();
    project
        .kubectl("delete deployment web --wait=false")
        .succeeds();
    project
        .devloop(&format!("{run} 300ms --wait-for-deletions-delay 1h"))
        .exits(1)
        .says("still being deleted after 300ms");
    let release = r#"patch deployment web --type=merge -p '{"metadata":{"finalizers":null}}'"#;
    project.kubectl(release).succeeds();
}

#[test]
fn dev_can_end_at_a_failed_start_and_still_outlives_a_later_failure() {
    let project = shop();
    let dev = "dev --keep-running-on-failure=false";
    project.devloop(dev).exits(1).says("compiling");

    let mut running = project.start(&format!("{dev} --digest-source=none"));
    running.wait_for("Watching for changes");
    project.write("web.yaml", "kind: [");
    running.wait_for("Still failing");
    project.write("web.yaml", WEB.replace("web:old", "web:new"));
    running.wait_for("changed Deployment/web");
    running.stop().succeeds();
}

#[test]
fn delete_tells_render_hooks_the_default_repo() {
    let project = shop();
    let hook = "hooks: {before: [{host: {command: [sh, -c, 'echo for $SKAFFOLD_DEFAULT_REPO']}}]}";
    project.edit("skaffold.yaml", "{rawYaml:", &format!("{{{hook}, rawYaml:"));
    project
        .devloop("delete -d r.test --assume-yes=false --interactive")
        .succeeds()
        .says("for r.test")
        .never_says("warning");
}

#[test]
fn hooks_hear_of_the_manifests_namespaces_once_those_are_applied() {
    let project = Project::with_cluster();
    let hook = |when| {
        format!("{when}: [{{host: {{command: [sh, -c, 'echo $SKAFFOLD_NAMESPACES > {when}']}}}}]")
    };
    let hooks = format!("{{{}, {}}}", hook("before"), hook("after"));
    configure(
        &project,
        &format!("deploy: {{kubectl: {{hooks: {hooks}}}}}"),
    );
    project.write(
        "k8s/a.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: @ID@-b}}\n---\n\
         {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: @ID@-b}}",
    );
    project.devloop("run").succeeds();
    assert_eq!(project.read("before"), project.expand("@ID@\n"));
    assert_eq!(project.read("after"), project.expand("@ID@,@ID@-b\n"));

    project.edit("skaffold.yaml", "skaffold/v4beta14", "devloop/v1");
    project.devloop("run").succeeds();
    assert_eq!(project.read("before"), project.expand("@ID@,@ID@-b\n"));
    project.devloop("delete").succeeds();
}
