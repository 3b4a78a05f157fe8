//! What `dev` rebuilds, cancels and remembers.

use super::*;
use crate::support::eventually;

const IDLE: &str = "Watching for changes";
/// Each artifact's `src` is a script that runs first, and then becomes its image's content.
const TWO_SCRIPTS: &str = "
    build:
      tagPolicy: {sha256: {}}
      artifacts:
        - {image: @ID@, context: a, custom: &script {buildCommand: sh src && docker build -t $IMAGE .}}
        - {image: @ID@-b, context: b, custom: *script}
    ";

fn shop(config: &str) -> Workshop {
    let shop = Workshop::deploying(config, Project::with_cluster());
    for folder in ["a", "b"] {
        shop.dockerfile(&format!("{folder}/Dockerfile"), "COPY src /\n");
        shop.write(&format!("{folder}/src"), "# @ID@");
    }
    shop
}

fn deployed_source(shop: &Workshop) -> String {
    shop.docker.output_of(&shop.deployed(), "cat /src")
}

#[test]
#[ignore = "needs Docker"]
fn a_newer_edit_cancels_the_build_that_it_outdates_and_no_other() {
    let shop = shop(TWO_SCRIPTS);
    let mut dev = shop.start("dev");
    dev.wait_for(IDLE);
    shop.write("a/src", "touch ../first; sleep 600");
    eventually("the build to start", || shop.path("first").exists());
    let waits = "touch ../second; until [ -e ../go ]; do sleep 0.01; done";
    shop.write("a/src", waits);
    dev.wait_for("cancelled");
    eventually("the next build to start", || shop.path("second").exists());
    assert_eq!(dev.output().matches("-b: building").count(), 1);

    shop.write("go", "");
    dev.wait_for(IDLE);
    assert_eq!(deployed_source(&shop), waits);
    dev.stop().succeeds();
}

#[test]
#[ignore = "needs Docker"]
fn a_build_that_hangs_or_fails_holds_up_no_other_image_and_no_manifest() {
    let shop = shop(TWO_SCRIPTS);
    shop.write("b/src", "sleep 600");
    let mut dev = shop.start("dev");
    dev.wait_for("created Deployment/a");
    shop.edit(
        "app.yaml",
        "{name: a}, spec",
        "{name: a, labels: {v: one}}, spec",
    );
    dev.wait_for("changed Deployment/a");

    shop.write("b/src", "exit 9");
    dev.wait_for("exit status: 9");
    shop.write("a/src", "# the second");
    dev.wait_for("changed Deployment/a");
    assert_eq!(deployed_source(&shop), "# the second");
    dev.wait_for(&shop.expand("Still failing: build @ID@-b"));
    assert_eq!(dev.output().matches("exit status: 9").count(), 1);
    dev.stop().succeeds();
}

#[test]
#[ignore = "needs Docker"]
fn an_object_waits_for_its_first_image_and_others_do_not() {
    let shop = shop(TWO_SCRIPTS);
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
    shop.write("app.yaml", format!("{settings}\n---\n{IDLE_DEPLOYMENT}"));
    shop.write("a/src", "exit 9");
    let mut dev = shop.start("dev");
    dev.wait_for("created ConfigMap/settings");
    dev.wait_for(&shop.expand("Deployment/a waits for the image @ID@"));
    assert!(!shop.exists("deployment/a"));
    shop.write("a/src", "# mended");
    dev.wait_for("created Deployment/a");
    assert_eq!(deployed_source(&shop), "# mended");
    dev.stop().succeeds().says("2 deleted");
}

#[test]
#[ignore = "needs Docker"]
fn a_test_that_keeps_writing_into_the_context_is_stopped_and_the_file_is_named() {
    let shop = shop(
        "
        build: {tagPolicy: {sha256: {}}, artifacts: [{image: @ID@, context: a}]}
        test: [{image: @ID@, custom: [{command: echo passed >> a/report}]}]
        ",
    );
    shop.dockerfile("a/Dockerfile", "COPY . /\n");
    let mut dev = shop.start("dev");
    dev.wait_for("a/report has changed during every build");
    dev.wait_for(IDLE);
    let rounds = shop.read("a/report").lines().count();
    shop.write("a/src", "an edit");
    dev.wait_for("changed Deployment/a");
    dev.wait_for(IDLE);
    assert_eq!(deployed_source(&shop), "an edit");
    assert_eq!(shop.read("a/report").lines().count(), rounds + 1);
    dev.stop().succeeds();
}

#[test]
#[ignore = "needs Docker"]
fn a_build_that_writes_among_its_inputs_comes_to_rest() {
    let shop = shop(TWO_SCRIPTS);
    shop.write("a/src", "echo same > output");
    let mut dev = shop.start("dev");
    dev.wait_for("a/output changed while");
    shop.write("b/src", "# a marker");
    dev.wait_for("-b: building");
    dev.wait_for(IDLE);
    assert!(!dev.output().contains("during every build"));
    dev.stop().succeeds();
}

#[test]
#[ignore = "needs Docker"]
fn a_failed_test_or_hook_holds_the_image_back_until_it_is_mended() {
    let shop = shop(
        "
        build:
          tagPolicy: {sha256: {}}
          artifacts: [{image: @ID@, context: a}]
          hooks: {after: [{command: [sh, hook.sh]}]}
        test: [{image: @ID@, custom: [{command: sh check.sh, dependencies: {paths: [check.sh]}}]}]
        ",
    );
    shop.write("check.sh", "").write("hook.sh", "");
    let mut dev = shop.start("dev");
    dev.wait_for(IDLE);
    let first = shop.deployed();
    shop.write("check.sh", "exit 5");
    dev.wait_for("exit status: 5");
    shop.write("a/src", "second");
    dev.wait_for(": building");
    dev.wait_for("exit status: 5");
    assert_eq!(shop.deployed(), first);
    shop.write("check.sh", "");
    eventually("the second image", || shop.deployed() != first);

    let second = shop.deployed();
    shop.write("hook.sh", "exit 6").write("a/src", "the third");
    dev.wait_for("exit status: 6");
    shop.write("hook.sh", "");
    dev.type_in("\n");
    eventually("the third image", || shop.deployed() != second);
    assert_eq!(deployed_source(&shop), "the third");
    dev.stop().succeeds();
}

#[test]
#[ignore = "needs Docker"]
fn what_is_watched_follows_the_dockerfile_even_from_a_broken_start() {
    let shop = shop("build: {tagPolicy: {sha256: {}}, artifacts: [{image: @ID@, context: a}]}");
    shop.remove("a/Dockerfile");
    let mut dev = shop.start("dev");
    dev.wait_for("cannot read a/Dockerfile");
    shop.dockerfile("whole", "COPY later/file /src\n");
    shell(&shop, "mv whole a/Dockerfile");
    dev.wait_for("cannot build");
    shop.write("a/later/file", "@ID@");
    eventually("a deploy", || shop.exists("deployment/a"));
    assert_eq!(deployed_source(&shop), shop.id);
    dev.stop().succeeds();
}

#[test]
#[ignore = "needs Docker"]
fn an_image_follows_a_base_that_it_names_and_is_built_anew_on_request() {
    let shop = shop(
        "build: {tagPolicy: {sha256: {}}, artifacts: [{image: @ID@, context: a, docker: {noCache: true}}, {image: @ID@-b, context: b}]}",
    );
    let stamp = "RUN cat /proc/sys/kernel/random/uuid > /stamp";
    shop.write("a/Dockerfile", format!("FROM @ID@-b\n{stamp}\n"));
    let mut dev = shop.start("dev");
    dev.wait_for(IDLE);
    shop.write("b/src", "# the second @ID@");
    dev.wait_for("changed Deployment/a");
    assert_eq!(deployed_source(&shop), shop.read("b/src"));
    let before = shop.deployed();
    dev.type_in("r\n");
    eventually("a new image", || shop.deployed() != before);
    dev.stop().succeeds();
}
