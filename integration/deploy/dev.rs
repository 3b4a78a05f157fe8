//! The watch loop, on manifests.

use std::process::Stdio;

use nix::sys::signal::Signal;

use super::fixtures::*;
use crate::support::{Docker, Exec, Fault, Project, Running, eventually};

const LOGGING_HOOK: &str =
    "deploy: {kubectl: {hooks: {before: [{host: {command: [sh, -c, 'echo ran >> hook.log']}}]}}}";

fn colour(project: &Project, name: &str) -> serde_json::Value {
    project.field(&format!("configmap/{name}"), "/data/colour")
}

fn start(project: &Project, flags: &str) -> Running {
    let mut dev = project
        .command(&format!("{DEV} {flags}"))
        .stdin(Stdio::piped())
        .start();
    dev.wait_for(IDLE);
    dev
}

#[test]
fn it_follows_renames_new_files_removed_files_and_the_config() {
    let project = Project::with_cluster();
    configure(&project, "'k8s/*.yaml'", "");
    project.write("k8s/paint.yaml", config_map("paint"));
    let mut dev = start(&project, "");
    let paint = uid(&project, "configmap/paint");

    project.write(
        "k8s/.paint.tmp",
        config_map("paint").replace("red", "green"),
    );
    std::fs::rename(
        project.path("k8s/.paint.tmp"),
        project.path("k8s/paint.yaml"),
    )
    .unwrap();
    dev.wait_for("changed ConfigMap/paint");
    project.write("k8s/brush.yaml", config_map("brush"));
    dev.wait_for("created ConfigMap/brush");
    project.remove("k8s/brush.yaml");
    dev.wait_for("pruned ConfigMap/brush");
    project.write("more.yaml", config_map("more"));
    configure(&project, "'k8s/*.yaml', more.yaml", "");
    dev.wait_for("created ConfigMap/more");
    assert_eq!(
        (colour(&project, "paint"), uid(&project, "configmap/paint")),
        ("green".into(), paint)
    );
    dev.stop().succeeds().says("2 deleted");
    assert_eq!(records(&project), 0);
}

#[test]
fn a_broken_file_is_reported_nothing_is_deleted_and_the_fix_deploys() {
    let project = project_of(&[&config_map("paint")]);
    let mut dev = start(&project, "");
    let paint = uid(&project, "configmap/paint");
    for (file, from, to) in [
        ("app.yaml", "red", "blue"),
        ("skaffold.yaml", "blue", "grey"),
    ] {
        project.write(file, project.read(file) + "oops: [never closed\n");
        dev.wait_for(&format!("error: {file}:"));
        project
            .edit("app.yaml", from, to)
            .edit(file, "oops: [never closed\n", "");
        eventually("the fix", || colour(&project, "paint") == to);
    }
    assert_eq!(uid(&project, "configmap/paint"), paint);
}

#[test]
fn a_config_that_is_saved_as_it_was_is_not_loaded_again() {
    let project = project_of(&[&config_map("paint")]);
    let mut dev = start(&project, "");
    std::fs::File::open(project.path("skaffold.yaml"))
        .and_then(|file| file.set_modified(std::time::SystemTime::now()))
        .unwrap();
    project.edit("app.yaml", "red", "blue");
    dev.wait_for("changed ConfigMap/paint");
    dev.stop().succeeds().never_says("The config has changed");
}

#[test]
fn it_starts_on_a_refused_manifest_and_deploys_the_fix() {
    let project = project_of(&[&service("web", 70_000)]);
    let mut dev = start(&project, "");
    project.edit("app.yaml", "70000", "80");
    dev.wait_for("created Service/web");
    dev.stop().succeeds().says("1 deleted");
}

#[test]
fn every_way_of_stopping_cleans_up_unless_told_not_to() {
    let project = project_of(&[&config_map("paint"), &config_map("theirs")]);
    create(&project, &config_map("theirs"));
    for signal in [
        Some(Signal::SIGINT),
        Some(Signal::SIGTERM),
        Some(Signal::SIGHUP),
        None,
    ] {
        let mut dev = start(&project, "");
        match signal {
            Some(signal) => dev.signal(signal),
            None => dev.type_in("q\n"),
        }
        dev.finish().succeeds();
        assert!(
            !project.exists("configmap/paint") && project.exists("configmap/theirs"),
            "{signal:?}"
        );
    }
    start(&project, "--cleanup=false").stop().succeeds();
    assert!(project.exists("configmap/paint"));
    project.devloop("delete").succeeds().says("1 deleted");
}

#[test]
fn a_second_ctrl_c_leaves_at_once_and_says_how_to_finish() {
    let project = project_of(&[&config_map("paint")]);
    let proxy = project.proxy();
    let mut dev = start(&project, "-n @ID@");
    proxy.inject(|_| Some(Fault::Stall));
    eventually("it to leave", || {
        dev.ctrl_c();
        !dev.is_running()
    });
    dev.finish()
        .exits(130)
        .says(&project.expand("devloop delete -n @ID@"));
    proxy.heal();
    project
        .devloop("delete -n @ID@")
        .succeeds()
        .says("1 deleted");
}

#[test]
fn it_moves_with_a_new_default_namespace_and_cleans_up_there() {
    let project = project_of(&[&config_map("paint")]);
    project.kubectl("create namespace @ID@-other").succeeds();
    let mut dev = start(&project, "");
    configure(
        &project,
        "app.yaml",
        "deploy: {kubectl: {defaultNamespace: @ID@-other}}",
    );
    dev.wait_for("kept ConfigMap/paint");
    dev.stop().succeeds();
    assert!(!project.exists("configmap/paint") && !project.exists("configmap/paint -n @ID@-other"));
    assert_eq!(records(&project), 0);
}

#[test]
fn an_edit_that_finds_its_object_gone_restores_everything() {
    let project = project_of(&[&config_map("paint"), &service("web", 80)]);
    let dev = start(&project, "");
    project
        .kubectl("delete configmaps,services --all")
        .succeeds();
    project.edit("app.yaml", "red", "blue");
    eventually("the service", || project.exists("service/web"));
    dev.stop().succeeds().says("2 deleted");
}

#[test]
fn an_edit_deletes_nothing_and_yields_to_a_later_copy_of_its_object() {
    let project = project_of(&[&config_map("paint"), &config_map("wall")]);
    project.write("later.yaml", config_map("paint").replace("red", "green"));
    configure(&project, "app.yaml, later.yaml", "");
    let mut dev = start(&project, "");

    project.write("app.yaml", project.read("app.yaml").replace("red", "blue"));
    dev.wait_for("1 changed, 1 unchanged");
    assert_eq!(colour(&project, "paint"), "green");
    assert_eq!(colour(&project, "wall"), "blue");

    project.edit("later.yaml", "green", "white");
    dev.wait_for("1 changed, 1 unchanged");
    assert_eq!(colour(&project, "paint"), "white");
    assert_eq!(colour(&project, "wall"), "blue");

    project.edit("app.yaml", "wall", "door");
    dev.wait_for("1 pruned");
    assert!(project.exists("configmap/door") && !project.exists("configmap/wall"));
    dev.stop().succeeds().says("2 deleted");
}

#[test]
fn a_manual_trigger_waits_for_enter_and_r_repairs_drift() {
    let project = project_of(&[&config_map("paint")]);
    for flags in [
        "--trigger manual",
        "--auto-deploy=false --trigger polling -i 50",
    ] {
        declare(&project, &[&config_map("paint")]);
        let mut dev = start(&project, flags);
        project.edit("app.yaml", "red", "blue");
        dev.wait_for("Press Enter");
        assert_eq!(colour(&project, "paint"), "red");
        dev.type_in("\n");
        dev.wait_for("changed ConfigMap/paint");
        project
            .kubectl(r#"patch configmap/paint -p '{"data": {"colour": "pink"}}'"#)
            .succeeds();
        dev.type_in("r\n");
        eventually("the repair", || colour(&project, "paint") == "blue");
        dev.stop().succeeds();
    }
}

#[test]
fn an_edited_job_is_made_anew_without_force() {
    let project = project_of(&[&job("seed", "one")]);
    let mut dev = start(&project, "");
    let first = uid(&project, "job/seed");
    project.edit("app.yaml", "one", "two");
    dev.wait_for("replaced Job/seed");
    assert_ne!(uid(&project, "job/seed"), first);
    let step = project.field("job/seed", "/spec/template/spec/containers/0/args/0");
    assert_eq!(step, "two");
    dev.stop().succeeds().says("1 deleted");
}

#[test]
fn an_object_that_lacked_its_namespace_goes_out_with_the_next_change() {
    let lost = service("lost, namespace: @ID@-late", 80);
    let project = project_of(&[&lost, &config_map("paint")]);
    configure(&project, "app.yaml", LOGGING_HOOK);
    let mut dev = start(&project, "");
    assert!(dev.output().contains("failed Service/lost"));
    assert!(project.exists("configmap/paint"));
    project.kubectl("create namespace @ID@-late").succeeds();
    project.edit("app.yaml", "red", "blue");
    dev.wait_for("created Service/lost");
    assert_eq!(project.read("hook.log"), "ran\nran\n");
    dev.stop().succeeds().says("2 deleted");
}

#[test]
#[ignore = "needs Docker"]
fn no_hook_runs_while_all_that_is_due_is_held() {
    let web = deployment("web", "", "");
    let mut project = project_of(&[&web]);
    let _docker = Docker::for_project(&mut project);
    let build = "build: {local: {push: false}, tagPolicy: {sha256: {}}, artifacts: [{image: web, context: src, custom: {buildCommand: exit 1}}]}";
    configure(&project, "app.yaml", &format!("{build}\n{LOGGING_HOOK}"));
    project.write("src/main", "");
    let mut dev = start(&project, "");
    assert!(!project.path("hook.log").exists());

    declare(&project, &[&web, &config_map("paint")]);
    dev.wait_for("created ConfigMap/paint");
    assert_eq!(project.read("hook.log"), "ran\n");
    assert!(!project.exists("deployment/web"));
    dev.stop().succeeds();
}
