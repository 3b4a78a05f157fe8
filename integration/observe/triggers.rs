//! What sets the loop going: triggers, the `--auto-*` flags and keys.

use super::world::{IDLE, Site, finish_pass, start_dev, with_nodes, write_services};

const ARTIFACT: &str =
    "sync: {infer: ['site/**']}, hooks: {before: [{command: [echo, building @NAME@]}]}";
const WAITING: &str = "Press Enter";

#[test]
#[ignore = "needs Docker"]
fn with_the_manual_trigger_only_keys_start_work() {
    let project = with_nodes();
    write_services(&project, &["a"], ARTIFACT, "");
    let mut dev = start_dev(&project, "--trigger manual");
    let site = Site::of(&mut dev, "Service/a");

    project.write("a/site/index.html", "a 2");
    dev.wait_for(WAITING);
    assert_eq!(site.page("/"), "a 1");
    dev.type_in("\n");
    dev.wait_for("a/site/index.html in");
    assert_eq!(site.page("/"), "a 2");

    dev.type_in("r\n");
    dev.wait_for("building a");
    finish_pass(&project, &mut dev);
    assert_eq!(site.page("/"), "a 2");

    dev.type_in("q\n");
    dev.finish().succeeds();
    assert!(!project.exists("deployment/a"));
}

#[test]
#[ignore = "needs Docker"]
fn with_polling_and_no_auto_build_files_sync_but_builds_wait() {
    let project = with_nodes();
    write_services(&project, &["a"], ARTIFACT, "");
    let mut dev = start_dev(&project, "--trigger polling -i 50 --auto-build=false");
    let site = Site::of(&mut dev, "Service/a");

    project.edit("a/start.sh", "has started", "is new");
    dev.wait_for(WAITING);
    project.write("a/site/index.html", "a 2");
    site.wait_for("a 2");
    assert_eq!(dev.output().matches("building a\n").count(), 1);
    dev.type_in("\n");
    dev.wait_for("[a] a is new");
}

#[test]
#[ignore = "needs Docker"]
fn with_no_auto_sync_or_auto_deploy_only_builds_start_by_themselves() {
    let project = with_nodes();
    write_services(&project, &["a", "b"], ARTIFACT, "");
    let mut dev = start_dev(&project, "--auto-sync=false --auto-deploy=false");
    let b = Site::of(&mut dev, "Service/b");

    project.write("b/site/index.html", "b 2");
    dev.wait_for(WAITING);
    dev.wait_for(IDLE);
    project.edit("a/start.sh", "has started", "is new");
    dev.wait_for("building a");
    dev.wait_for(WAITING);
    assert_eq!(project.field("deployment/a", "/metadata/generation"), 1);
    assert_eq!(b.page("/"), "b 1");

    dev.type_in("\n");
    dev.wait_for("[a] a is new");
    assert_eq!(b.page("/"), "b 2");
}
