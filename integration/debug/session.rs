//! What a running `debug` tells its user and their IDE.

use serde_json::{Value, json};

use super::{start_debug, write_dockerfile, write_project};
use crate::observe::world::{Site, World, pods, spare_port, with_stand_in};

/// A web server passes for Node, and listens where the inspector would.
fn with_mock_node() -> World {
    let project = with_stand_in();
    write_project(&project, "");
    project.write_script("app/node", "#!/bin/sh\nexec httpd -f -p 9229 -h /app\n");
    let lines = "COPY node /bin/\nRUN echo one > index.html\nCMD [\"node\", \"app.js\"]";
    write_dockerfile(&project, lines);
    project
}

#[test]
#[ignore = "needs Docker"]
fn each_pod_is_announced_as_it_starts_and_ends_and_the_local_port_stays() {
    let project = with_mock_node();
    let mut debug = project.start("debug --events json");
    let mut next = |is_running: bool| {
        let sign = format!(r#""event":"debugging","running":{is_running}"#);
        serde_json::from_str::<Value>(&debug.wait_for(&sign)).unwrap()
    };
    let first = next(true);
    assert_eq!(first["pod"], pods(&project, "app")[0]);
    let facts = ["container", "runtime", "workingDir"].map(|name| &first[name]);
    assert_eq!(json!(facts), json!(["main", "nodejs", "/app"]));
    let site = Site {
        address: first["ports"][0]["address"].as_str().unwrap().to_owned(),
    };
    site.wait_for("one");

    project
        .kubectl("scale deployment/app --replicas=0")
        .succeeds();
    assert_eq!(next(false)["pod"], first["pod"]);
    project
        .kubectl("scale deployment/app --replicas=1")
        .succeeds();
    let second = next(true);
    assert_ne!(second["pod"], first["pod"]);
    assert_eq!(second["ports"], first["ports"]);
    site.wait_for("one");
}

#[test]
#[ignore = "needs Docker"]
fn launch_json_keeps_what_the_user_wrote_and_a_broken_one_is_not_touched() {
    let project = with_mock_node();
    let own = "\u{feff}{\r\n\t// Ours.\r\n\t\"configurations\": [{\"name\": \"tests\"},],\r\n}\r\n";
    project.write_bytes(".vscode/launch.json", own);
    let mut debug = start_debug(&project, "--launch-json");
    debug.wait_for_anywhere("Wrote");
    let written = project.read(".vscode/launch.json");
    assert!(written.contains("\t// Ours.\r\n\t\"configurations\": [{\"name\": \"tests\"},\r\n"));
    assert!(
        written.contains("\t\t\t\"localRoot\": \"${workspaceFolder}/app\",\r\n"),
        "{written}"
    );

    project.write(".vscode/launch.json", "{\n\"configurations\": [}");
    project
        .kubectl("delete pods -l app=app --wait=false")
        .succeeds();
    debug.wait_for_anywhere("launch.json:2:20");
    assert_eq!(
        project.read(".vscode/launch.json"),
        "{\n\"configurations\": [}"
    );
}

#[test]
#[ignore = "needs Docker"]
fn it_says_how_to_make_a_missing_forward_and_that_live_updates_are_off() {
    let project = with_mock_node();
    let mut debug = start_debug(&project, "--port-forward=off --live");
    debug.wait_for_anywhere("live updates are off in `debug`");
    debug.wait_for_anywhere(&format!(
        "forward: kubectl port-forward -n {} app-",
        project.id
    ));
    debug.wait_for_anywhere("attach: node inspect 127.0.0.1:9229");
    debug.stop().succeeds().never_says("Forwarding");
}

#[test]
#[ignore = "needs Docker"]
fn the_command_line_of_cloud_code_for_vs_code_follows_edits() {
    let project = with_mock_node();
    let flags = format!(
        "-v info --port-forward --auto-build --auto-deploy --auto-sync --rpc-http-port {} \
         --filename devloop.yaml --wait-for-deletions-max 2m0s --wait-for-connection",
        spare_port()
    );
    let mut debug = start_debug(&project, &flags);
    let site = Site::of(&mut debug, "Deployment/app:9229");
    site.wait_for("one");
    project.edit("app/Dockerfile", "echo one", "echo two");
    site.wait_for("two");
}

#[test]
#[ignore = "needs Docker"]
fn the_command_line_of_cloud_code_for_intellij_holds_edits_and_leaves_the_deployment() {
    let project = with_mock_node();
    let flags = format!(
        "--filename devloop.yaml --label ide=cloudcodeintellij --cleanup=false --auto-build=false \
         --auto-deploy=false --auto-sync=false --default-repo team.test --rpc-port {} --enable-rpc=true \
         --port-forward=true --wait-for-deletions-max=2m0s --status-check=true --verbosity info",
        spare_port()
    );
    let mut debug = start_debug(&project, &flags);
    let site = Site::of(&mut debug, "Deployment/app:9229");
    project.edit("app/Dockerfile", "echo one", "echo two");
    debug.wait_for("Press Enter");
    site.wait_for("one");
    debug.stop().succeeds();
    let label = project.field("deployment/app", "/metadata/labels/ide");
    assert_eq!(label, "cloudcodeintellij");
}
