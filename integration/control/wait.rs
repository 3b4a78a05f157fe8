//! `devloop wait`, with each thing that can come between a save and the cluster.

use super::*;
use crate::support::{Fault, eventually};

#[test]
fn a_save_counts_even_if_polling_would_not_find_it_for_an_hour() {
    let project = shop();
    let _dev = start(&project, "--trigger polling -i 3600000");
    set(&project, "paint", "blue");
    set(&project, "new", "one");
    project.devloop("wait").succeeds();
    assert_eq!(
        [live(&project, "paint"), live(&project, "new")],
        ["blue", "one"]
    );
}

#[test]
fn it_may_follow_the_start_of_dev_at_once_and_covers_pruning() {
    let project = shop();
    let _dev = project.start("dev");
    eventually("the socket", || {
        project.home.join(".cache/devloop/running").exists()
    });
    project.devloop("wait web").succeeds();
    assert!(project.exists("deployment/web"));
    project.remove("k8s/paint.yaml");
    project.devloop("wait").succeeds();
    assert!(!project.exists("configmap/paint"));
    project
        .devloop("wait wbe")
        .exits(1)
        .says("there is no service `wbe`");
}

#[test]
fn a_broken_service_fails_only_the_waits_that_include_it_until_it_is_fixed() {
    let project = shop();
    let _dev = start(&project, "");
    project.write("k8s/api.yaml", config_map("api", "blue") + "dta: {}\n");
    project
        .devloop("wait")
        .exits(1)
        .says("k8s/api.yaml:")
        .says("dta");
    set(&project, "web", "blue");
    project.devloop("wait web").succeeds();
    assert_eq!(live(&project, "web"), "blue");
    project
        .devloop("wait api")
        .exits(1)
        .says("k8s/api.yaml:")
        .says("dta");
    let failure = project.devloop("wait --events json").exits(1).json();
    assert_eq!(
        failure["file"],
        project.path("k8s/api.yaml").to_str().unwrap()
    );
    assert!(failure["line"].is_u64(), "{failure}");

    let api = service(&project, "api");
    assert_eq!(
        [&api["state"], &service(&project, "web")["state"]],
        ["failed", "ready"]
    );
    assert_eq!(api["problems"][0]["line"], failure["line"]);
    set(&project, "api", "red");
    project.devloop("wait").succeeds();
    assert_eq!(service(&project, "api")["state"], "ready");
}

#[test]
fn it_waits_for_a_rollout_and_a_timeout_says_what_was_going_on() {
    let project = shop();
    let _dev = start(&project, "");
    project.edit("k8s/api-pods.yaml", "replicas: 0", "replicas: 1");
    project.devloop("wait web").succeeds();
    let late = project.devloop("wait --timeout 300ms").exits(1);
    late.says("not ready after 300ms")
        .says("api: Deployment/api");
    project.edit(
        "k8s/api-pods.yaml",
        "replicas: 1",
        "replicas: 1\n  progressDeadlineSeconds: 1",
    );
    project.edit("k8s/api-pods.yaml", "image: api", "image: other");
    project
        .devloop("wait api")
        .exits(1)
        .says("k8s/api-pods.yaml:1");
    project.write("k8s/api-pods.yaml", deployment("api"));
    project.devloop("wait").succeeds();
    project.devloop("wait --timeout soon").exits(127);
}

#[test]
fn with_the_manual_trigger_it_fails_until_the_edit_is_let_through() {
    let project = shop();
    let _dev = start(&project, "--trigger manual");
    set(&project, "paint", "blue");
    project.devloop("wait").exits(1).says("waits for Enter");
    assert_eq!(live(&project, "paint"), "red");
    project.devloop("resume").succeeds();
    project.devloop("wait").succeeds();
    assert_eq!(live(&project, "paint"), "blue");
}

#[test]
fn it_covers_a_slow_hook_and_remembers_one_that_has_failed() {
    let project = shop();
    let hook = "until [ -e go ]; do sleep 0.05; done; echo checking; test ! -e bad && touch done";
    let hooks = format!("after: [{{host: {{command: [sh, -c, '{hook}']}}}}]");
    let deploy = format!("deploy: {{kubectl: {{hooks: {{{hooks}}}}}}}\n");
    project
        .write("devloop.yaml", format!("{CONFIG}{deploy}"))
        .write("go", "");
    let _dev = start(&project, "");
    project.remove("go").remove("done");
    set(&project, "paint", "blue");
    project
        .devloop("wait --timeout 600ms")
        .exits(1)
        .says("not ready");
    project.write("go", "");
    project.devloop("wait").succeeds();
    assert!(project.path("done").exists());

    project.write("bad", "");
    set(&project, "paint", "green");
    project.devloop("wait").exits(1).says("hook");
    // This deploy has nothing to send, so it runs no hook.
    set(&project, "paint", "green");
    project.devloop("wait").exits(1).says("hook");
    assert_eq!(service(&project, "project")["state"], "failed");
    project.remove("bad");
    set(&project, "paint", "pink");
    project.devloop("wait").succeeds();
}

#[test]
fn a_dev_that_stops_gives_no_success() {
    let project = shop();
    let proxy = project.proxy();
    let dev = start(&project, "--cleanup=false");
    proxy.inject(|request| request.mentions("blue").then_some(Fault::Refuse(503)));
    set(&project, "paint", "blue");
    let wait = project.start("wait");
    eventually("the write", || {
        proxy.requests().iter().any(|it| it.mentions("blue"))
    });
    dev.stop();
    wait.finish().exits(1);
    project
        .devloop("wait")
        .exits(1)
        .says("no `devloop dev` is running");
}

#[test]
fn it_covers_every_context() {
    let project = shop();
    project.kubectl("create namespace @ID@-other").succeeds();
    project.edit_kubeconfig(|settings| {
        let mut other = settings["contexts"][0].clone();
        other["name"] = "other".into();
        other["context"]["namespace"] = project.expand("@ID@-other").into();
        settings["contexts"].as_array_mut().unwrap().push(other);
    });
    let second = "---\napiVersion: devloop/v1\nkind: Config\nmetadata: {name: far}\n\
        manifests: {rawYaml: [far.yaml]}\ndeploy: {kubeContext: other}\n";
    let far = |value| format!("{}---\n{}", config_map("web", value), deployment("web"));
    project
        .write("devloop.yaml", format!("{CONFIG}{second}"))
        .write("far.yaml", far("red"));
    let _dev = start(&project, "");
    project.write("far.yaml", far("blue"));
    project.devloop("wait").succeeds();
    assert_eq!(live(&project, "web -n @ID@-other"), "blue");
    project.write("far.yaml", "a: [\n");
    project.devloop("wait api").succeeds();
    project
        .devloop("wait deployment/web.@ID@-other")
        .exits(1)
        .says("far.yaml:");
}
