//! What `dev` does about each edit.

use super::world::{
    IDLE, Site, World, finish_pass, pods, start_dev, with_nodes, with_stand_in, write_services,
};
use crate::support::Running;

/// Each build announces itself, then waits for as long as the file `hold-NAME` exists.
const GATE: &str = "hooks: {before: [{command: [sh, -c, 'echo building @NAME@; while [ -e hold-@NAME@ ]; do sleep 0.05; done']}]}";

fn two_services() -> (World, Running, [Site; 2]) {
    let project = with_nodes();
    write_services(&project, &["a", "b"], GATE, "");
    let mut dev = start_dev(&project, "");
    let sites = ["Service/a", "Service/b"].map(|target| Site::of(&mut dev, target));
    (project, dev, sites)
}

fn builds(dev: &mut Running) -> [usize; 2] {
    let output = dev.output();
    ["building a\n", "building b\n"].map(|line| output.matches(line).count())
}

#[test]
#[ignore = "needs Docker"]
fn an_edit_rebuilds_and_applies_only_what_it_feeds() {
    let project = with_nodes();
    write_services(&project, &["a", "b"], GATE, "");
    let proxy = project.proxy();
    let mut dev = start_dev(&project, "");
    let (before, pods_of_b) = (proxy.request_count(), pods(&project, "b"));

    project.write("a/site/index.html", "a 2");
    finish_pass(&project, &mut dev);
    assert_eq!(Site::of(&mut dev, "Service/a").page("/"), "a 2");
    assert_eq!(builds(&mut dev), [2, 1]);
    let writes = proxy
        .requests_after(before)
        .into_iter()
        .filter(|it| it.is_write());
    let written: Vec<_> = writes
        .map(|it| it.path.rsplit(&project.id).next().unwrap().to_owned())
        .collect();
    assert_eq!(written, ["/deployments/a"]);

    project.write("b/not-in-the-image.txt", "x");
    project.edit("k8s/a.yaml", "replicas: 1", "replicas: 2");
    finish_pass(&project, &mut dev);
    assert_eq!(
        project.field("deployment/a", "/status/availableReplicas"),
        2
    );
    assert_eq!(builds(&mut dev), [2, 1]);
    assert_eq!(pods(&project, "b"), pods_of_b);
}

#[test]
#[ignore = "needs Docker"]
fn a_newer_edit_cancels_the_build_and_a_failed_build_leaves_the_last_version() {
    let (project, mut dev, [a, _]) = two_services();
    let (dockerfile, first_pods) = (project.read("a/Dockerfile"), pods(&project, "a"));

    project.write(
        "a/Dockerfile",
        format!("{dockerfile}RUN sleep 3600 # @ID@\n"),
    );
    dev.wait_for("RUN sleep 3600");
    project.write(
        "a/Dockerfile",
        format!("{dockerfile}RUN echo broken at $((6*7)) && false\n"),
    );
    dev.wait_for("broken at 42");
    dev.wait_for(IDLE);
    assert_eq!(
        (a.page("/"), pods(&project, "a")),
        ("a 1".into(), first_pods)
    );

    project
        .write("a/site/index.html", "a 2")
        .write("a/Dockerfile", dockerfile);
    a.wait_for("a 2");
}

#[test]
#[ignore = "needs Docker"]
fn a_broken_build_holds_up_no_other_service_and_waits_for_its_own_fix() {
    let (project, mut dev, [a, b]) = two_services();
    project.edit(
        "a/Dockerfile",
        "CMD",
        "RUN echo broken at $((6*7)) && false\nCMD",
    );
    dev.wait_for("broken at 42");
    dev.wait_for(IDLE);
    project.write("b/site/index.html", "b 2");
    b.wait_for("b 2");
    assert_eq!(a.page("/"), "a 1");
    assert_eq!(builds(&mut dev), [2, 2]);

    project.edit(
        "a/Dockerfile",
        "echo broken at $((6*7)) && false",
        "echo a 2 >site/index.html",
    );
    a.wait_for("a 2");
}

#[test]
#[ignore = "needs Docker"]
fn a_fix_does_not_wait_for_a_rollout_that_never_ends() {
    let (project, mut dev, [a, _]) = two_services();
    let start = project.read("a/start.sh");
    project.write("a/start.sh", "echo never ready; exec sleep 3600\n");
    dev.wait_for("[a] never ready");
    assert_eq!(a.page("/"), "a 1");
    project
        .write("a/site/index.html", "a 2")
        .write("a/start.sh", start);
    a.wait_for("a 2");
}

#[test]
#[ignore = "needs Docker"]
fn synced_edits_survive_a_pass_for_something_else() {
    let project = with_nodes();
    write_services(
        &project,
        &["a"],
        &format!("{GATE}, sync: {{infer: ['site/**']}}"),
        "",
    );
    let mut dev = start_dev(&project, "");
    let site = Site::of(&mut dev, "Service/a");
    project.write("a/site/index.html", "a 2");
    dev.wait_for(IDLE);
    let first_pods = pods(&project, "a");

    project.write(
        "k8s/more.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: more}}",
    );
    dev.wait_for(IDLE);
    assert_eq!(
        (builds(&mut dev), pods(&project, "a")),
        ([1, 0], first_pods)
    );

    project.edit(
        "k8s/a.yaml",
        "terminationGracePeriodSeconds: 1",
        "terminationGracePeriodSeconds: 2",
    );
    finish_pass(&project, &mut dev);
    site.wait_for("a 2");
}

#[test]
#[ignore = "needs Docker"]
fn a_sync_does_not_wait_for_the_build_of_another_artifact() {
    let project = with_nodes();
    let artifact = format!("{GATE}, sync: {{infer: ['site/**']}}");
    write_services(&project, &["a", "b"], &artifact, "");
    let mut dev = start_dev(&project, "");
    let a = Site::of(&mut dev, "Service/a");
    project.write("hold-b", "");
    project.edit("b/start.sh", "has started", "is back");
    dev.wait_for("building b");
    project.write("a/site/index.html", "a 2");
    a.wait_for("a 2");

    project.remove("hold-b");
    dev.wait_for("b is back");
    assert_eq!(builds(&mut dev), [1, 2]);
    assert_eq!(dev.output().matches("a/site/index.html in").count(), 1);
}

#[test]
#[ignore = "needs Docker"]
fn a_sync_that_fails_during_a_build_is_tried_once_and_not_lost() {
    let project = with_nodes();
    let hook = "{host: {command: [sh, -c, 'echo hook $((6*7)); [ ! -e broken ]']}}";
    let artifact = format!("{GATE}, sync: {{infer: ['site/**'], hooks: {{before: [{hook}]}}}}");
    write_services(&project, &["a", "b"], &artifact, "");
    project.edit("a/Dockerfile", "CMD", "RUN rm \"$(which tar)\"\nCMD");
    let mut dev = start_dev(&project, "");
    let a = Site::of(&mut dev, "Service/a");
    let edit_during_build = |dev: &mut Running, page: &str, expected: &str| {
        project.write("hold-b", "");
        project.write("b/Dockerfile", project.read("b/Dockerfile") + "# More.\n");
        dev.wait_for("building b");
        project.write("a/site/index.html", page);
        dev.wait_for(expected);
        project.remove("hold-b");
        dev.wait_for(IDLE);
        dev.output().matches("hook 42").count()
    };

    assert_eq!(edit_during_build(&mut dev, "a 2", "has no `tar`"), 1);
    a.wait_for("a 2");

    project.write("broken", "");
    assert_eq!(edit_during_build(&mut dev, "a 3", "exit status: 1"), 2);
    project.remove("broken");
    dev.type_in("\n");
    a.wait_for("a 3");
}

#[test]
#[ignore = "needs Docker"]
fn an_edit_is_not_lost_to_an_image_that_was_waiting_to_be_deployed() {
    let project = with_nodes();
    write_services(&project, &["a"], "sync: {infer: ['site/**']}", "");
    let mut dev = start_dev(&project, "");
    let site = Site::of(&mut dev, "Service/a");
    project.write("k8s/broken.yaml", "a: b: c");
    dev.wait_for(IDLE);
    project.edit("a/start.sh", "has started", "is back");
    dev.wait_for(IDLE);
    project.write("a/site/index.html", "a 2");
    dev.wait_for(IDLE);

    project.remove("k8s/broken.yaml");
    finish_pass(&project, &mut dev);
    dev.wait_for_anywhere("a is back");
    site.wait_for("a 2");
}

#[test]
#[ignore = "needs Docker"]
fn going_back_to_the_deployed_source_undoes_what_was_synced() {
    let project = with_nodes();
    write_services(&project, &["a"], "sync: {infer: ['site/**']}", "");
    let mut dev = start_dev(&project, "--auto-sync=false");
    let (site, dockerfile) = (
        Site::of(&mut dev, "Service/a"),
        project.read("a/Dockerfile"),
    );
    project.write("a/site/index.html", "a 2");
    dev.wait_for("Press Enter");
    dev.type_in("\n");
    site.wait_for("a 2");

    // Held back, so that it goes to the next build, which gives the deployed image again.
    project.write("a/site/index.html", "a 1");
    dev.wait_for("Press Enter");
    project.write("a/Dockerfile", dockerfile + "# Only a comment is new.\n");
    site.wait_for("a 1");
    assert_eq!(project.field("deployment/a", "/metadata/generation"), 1);
}

#[test]
#[ignore = "needs Docker"]
fn files_are_synced_through_a_server_that_cannot_end_a_commands_input() {
    let project = with_stand_in();
    write_services(&project, &["a"], "sync: {infer: ['site/**']}", "");
    let as_before_1_30 = "metadata: {annotations: {stand-in/only-v4: ''}, labels:";
    project.edit("k8s/a.yaml", "metadata: {labels:", as_before_1_30);
    let mut dev = start_dev(&project, "");
    project.write("a/site/index.html", "a 2");
    dev.wait_for("a/site/index.html in");
    assert_eq!(Site::of(&mut dev, "Service/a").page("/"), "a 2");
}
