//! The commands with images that are built and pods that run.

use super::*;
use crate::observe::world::{Site, pods, with_stand_in, write_services, write_workloads};
use crate::support::eventually;

#[test]
#[ignore = "needs Docker"]
fn wait_covers_builds_syncs_and_restarts_and_logs_outlast_dev() {
    let project = with_stand_in();
    write_services(&project, &["a"], "sync: {infer: ['site/**']}", "");
    let mut dev = start(&project, "--cleanup=false");
    let site = Site::of(&mut dev, "Service/a");
    project.write("a/site/index.html", "a 2");
    project.devloop("wait a").succeeds();
    assert_eq!(site.page("/"), "a 2");

    let recipe = project.read("a/Dockerfile");
    project.write(
        "a/Dockerfile",
        format!("{recipe}RUN echo the oven is cold; false\n"),
    );
    project.devloop("wait a").exits(1).says("the oven is cold");
    assert_eq!(service(&project, "a")["build"]["state"], "failed");
    project.devloop("pause a").succeeds();
    project
        .write("a/Dockerfile", recipe)
        .edit("a/start.sh", "has started", "is new");
    project
        .devloop("wait a")
        .exits(1)
        .says("paused")
        .never_says("oven");
    project.devloop("resume").succeeds();
    let mut follower = project.start("logs a -f");
    project.devloop("wait a").succeeds();
    follower.wait_for("/a] a is new");

    project.write("a/site/index.html", "a 3");
    project.devloop("wait a").succeeds();
    let before = pods(&project, "a");
    project.devloop("restart").succeeds();
    project.devloop("wait").succeeds();
    assert_eq!(site.page("/"), "a 3");
    let after = pods(&project, "a");
    assert!(after.len() == 1 && after != before, "{after:?}");
    follower.wait_for(&format!("[{}/a] a is new", after[0]));
    eventually("the pod in the status", || {
        service(&project, "a")["state"] == "ready"
    });
    let row = service(&project, "a");
    assert_eq!(row["urls"][0]["url"], format!("http://{}", site.address));
    assert_eq!(row["artifacts"][0]["name"], project.expand("@ID@-a"));
    assert!(row["updatedAt"].is_string(), "{row}");
    let logs = project.devloop("logs a --since 1h").succeeds();
    logs.says_in_order(&["[build ", "a has started", "the oven is cold", "a is new"]);
    project
        .devloop("logs a --since 0.000001")
        .succeeds()
        .never_says("a is new");
    project
        .devloop("logs project")
        .succeeds()
        .never_says("a is new");

    dev.stop();
    follower.finish().succeeds();
    let logs = project.devloop("logs a --events json").succeeds();
    logs.says(r#""service":"a""#).says(r#""line":"a is new""#);
    project.start("logs -f").wait_for("a is new");
    assert_eq!(service(&project, "a")["rollout"]["detail"], "1/1 ready");
}

#[test]
#[ignore = "needs Docker"]
fn a_flood_and_stalled_readers_hold_up_no_deploy_and_push_out_no_other_lines() {
    let project = with_stand_in();
    let loud = "command: [sh, -c, 'line=$(seq -s- 200); for n in $(seq 4000); do echo $n $line; done; echo over; exec sleep 600']";
    write_workloads(
        &project,
        &[
            ("Deployment", "loud", "", loud),
            ("Deployment", "quiet", "", ""),
        ],
    );
    set(&project, "paint", "red");
    let dev = start(&project, "--port-forward=off");
    // The flood is many times what a socket holds, and these two read none of it.
    let _stalled = ["/v1/logs?follow=true", "/v1/status?follow=true"].map(|it| ask(&project, it));
    let last = || {
        get(
            &project,
            "/v1/logs?services=loud&kind=container&last=true&limit=1",
        )
    };
    eventually("the flood", || last()["lines"][0]["text"] == "over");
    set(&project, "paint", "blue");
    project.devloop("wait").succeeds();
    assert_eq!(live(&project, "paint"), "blue");
    project
        .devloop("logs quiet")
        .succeeds()
        .says("app has started")
        .never_says("199-200");
    let all = project.devloop("logs loud").succeeds().stdout;
    assert_eq!(all.matches("199-200").count(), 4000);
    project.devloop("stop").succeeds();
    dev.finish().succeeds();
}
