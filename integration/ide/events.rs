//! The streams, the state and the requests, with no image and no pod.

use super::*;

#[test]
fn an_edit_is_held_until_either_version_releases_it_and_a_failure_is_told() {
    let project = paint();
    let mut dev = project.start(&format!("dev --rpc-http-port 0 {BY_HAND}"));
    let api = Http::of(&mut dev);
    let mut events = api.follow("/v2/events");
    assert_eq!(
        stages(&events.iteration()),
        "DevLoop-1 InProgress, Render-1 InProgress, Render-1 Succeeded, \
         Deploy-1 InProgress, Deploy-1 Succeeded, DevLoop-1 Succeeded"
    );
    let mut deployed = "red";
    for (version, new, intent) in [("v1", "blue", "deploy"), ("v2", "green", "devloop")] {
        let execute = format!("POST /{version}/execute");
        set_colour(&project, new);
        api.ok(&execute, r#"{"build": true, "sync": true, "other": 1}"#);
        project.devloop("wait").exits(1).says("waits for Enter");
        assert_eq!(colour(&project), deployed);
        api.ok(&execute, &json!({intent: true}).to_string());
        assert!(stages(&events.iteration()).ends_with("Succeeded"));
        assert_eq!(colour(&project), new);
        deployed = new;
    }
    let state = |version: &str| api.ok(&format!("GET /{version}/state"), "")["deployState"].take();
    assert_eq!(state("v1")["status"], "Complete");
    assert_eq!(
        state("v2"),
        json!({"status": "Succeeded", "autoTrigger": false, "statusCode": "DEPLOY_SUCCESS"})
    );

    project.edit("paint.yaml", "\"data\"", "\"dta\"");
    api.ok("POST /v2/execute", r#"{"deploy": true}"#);
    let failed = events.iteration();
    assert!(stages(&failed).ends_with("Deploy-4 Failed, DevLoop-4 Failed"));
    let problem = &failed.last().unwrap()["taskEvent"]["actionableErr"];
    assert_eq!(problem["errCode"], "DEPLOY_UNKNOWN");
    assert!(problem["message"].as_str().unwrap().contains("paint"));
    assert_eq!(state("v1")["status"], "Failed");
}

#[test]
fn a_bad_request_gets_the_gateways_answer() {
    let project = paint();
    let mut dev = project.start("dev --rpc-http-port 0");
    let api = Http::of(&mut dev);
    let cases = [
        ("PUT /v1/sync/auto_execute", r#"{"enabled": true}"#, 409, 6),
        ("PUT /v1/sync/auto_execute", "{}", 400, 3),
        ("POST /v2/execute", r#"{"build": "yes"}"#, 400, 3),
        ("POST /v2/execute", "{", 400, 3),
        ("GET /v2/execute", "", 501, 12),
        ("GET /v2/event_log", "", 404, 5),
    ];
    for (request, body, status, code) in cases {
        let (given, answer) = api.call(request, body);
        assert_eq!(
            (given, &answer["code"]),
            (status, &json!(code)),
            "{request}"
        );
    }
}

#[test]
fn grpc_has_every_method_in_both_versions() {
    let project = paint();
    let mut dev = project.start(&format!("dev --rpc-port 0 {BY_HAND}"));
    let at = address(&mut dev, "gRPC");
    let call = |method: &str, body: &str| grpcurl(&project, &at, method, body).finish();
    let mut streams = ["v1/Events", "v1/EventLog", "v2/Events"].map(|method| {
        let mut stream = grpcurl(&project, &at, method, "{}");
        stream.wait_for("metaEvent");
        stream
    });
    dev.wait_for("Watching for changes");
    for version in ["v1", "v2"] {
        let call = |name: &str, body: &str| call(&format!("{version}/{name}"), body);
        let switch =
            |name: &str, on: bool| call(name, &json!({"state": {"enabled": on}}).to_string());
        set_colour(&project, version);
        call("Execute", r#"{"intent": {"deploy": true}}"#).succeeds();
        project.devloop("wait").succeeds();
        assert_eq!(colour(&project), version);

        set_colour(&project, "held");
        project.devloop("wait").exits(1);
        for (name, field) in [
            ("AutoBuild", "buildState"),
            ("AutoSync", "fileSyncState"),
            ("AutoDeploy", "deployState"),
        ] {
            switch(name, false).fails().says("AlreadyExists");
            switch(name, true).succeeds();
            assert_eq!(call("GetState", "{}").json()[field]["autoTrigger"], true);
        }
        project.devloop("wait").succeeds();
        assert_eq!(colour(&project), "held");
        for name in ["AutoBuild", "AutoSync", "AutoDeploy"] {
            switch(name, false).succeeds();
        }
        call("Handle", r#"{"metaEvent": {"entry": "from a client"}}"#).succeeds();
    }
    for stream in &mut streams {
        stream.wait_for("from a client");
    }
    dev.stop().succeeds();
    let [old, older, _] = streams.map(|stream| values(&stream.finish().succeeds()));
    assert_eq!(old, older);
    let events = Vec::from_iter(old.iter().map(|entry| entry["event"].clone()));
    let deploys = outline(&events, "deployEvent", &["status"]);
    assert_eq!(deploys, ["In Progress", "Complete"].repeat(5));
}

#[test]
fn a_command_that_has_failed_waits_for_its_client_and_tells_why() {
    let project = Project::new();
    project.write("skaffold.yaml", format!("{HEADER}biuld: {{}}\n"));
    let mut build = project.start("build --rpc-http-port 0 --wait-for-connection");
    let api = Http::of(&mut build);
    build.wait_for_anywhere("Waiting for a client");
    assert_eq!(api.call("POST /v1/execute", "{}").1["code"], 9);
    assert_eq!(api.follow("/v1/events").count(), 1);
    assert!(build.is_running());
    let last = api.follow("/v2/events").last().unwrap();
    let message = last["terminationEvent"]["err"]["message"].to_string();
    assert!(message.contains("skaffold.yaml:3:1"), "{last}");
    build.finish().exits(1).says("biuld");

    let mut build = project.start("build --rpc-port 0 --wait-for-connection");
    build.wait_for("Waiting for a client");
    let taken = address(&mut build, "gRPC").replace("127.0.0.1:", "");
    let second = project.devloop(&format!("build --rpc-http-port {taken}"));
    second.exits(1).says("cannot have port");
    build.stop().exits(1);
}

#[test]
fn the_log_files_need_no_server_and_only_the_events_are_appended() {
    let project = paint();
    for _ in 0..2 {
        let flags = "--event-log-file logs/events --last-log-file logs/last";
        project.devloop(&format!("run {flags}")).succeeds();
    }
    let read = |file: &str| -> Vec<Value> {
        let text = project.read(file);
        Vec::from_iter(text.lines().map(|it| serde_json::from_str(it).unwrap()))
    };
    let deploys = outline(
        &read("logs/events.v2"),
        "deploySubtaskEvent",
        &["taskId", "status"],
    );
    assert_eq!(
        deploys,
        ["Deploy-0 InProgress", "Deploy-0 Succeeded"].repeat(2)
    );
    let last = read("logs/events").pop().unwrap();
    assert_eq!(last["event"]["deployEvent"], json!({"status": "Complete"}));
    let text = project.read("logs/last");
    assert!(
        text.contains("1 unchanged") && !text.contains("created"),
        "{text}"
    );
    let render = project.devloop("render --offline --enable-rpc").succeeds();
    assert_eq!(render.says("deprecated").documents().len(), 1);
}

/// No pod starts in this cluster, so a rollout lasts until the Deployment wants none.
fn deploy_web(project: &Project, replicas: u8) {
    let config = project.read("skaffold.yaml");
    project.write(
        "skaffold.yaml",
        config.replace("[paint.yaml]", "[paint.yaml, web.yaml]"),
    );
    project.write("web.yaml", deployment(replicas));
}

#[test]
fn an_edit_during_a_rollout_starts_a_new_iteration() {
    let project = paint();
    deploy_web(&project, 1);
    let mut dev = project.start("dev --rpc-http-port 0");
    let mut events = Http::of(&mut dev).follow("/v2/events");
    dev.wait_for("Watching for changes");
    project.write("web.yaml", deployment(0));
    let ends =
        "StatusCheck-1 InProgress, StatusCheck-1 Canceled, Deploy-1 Canceled, DevLoop-1 Canceled";
    let (first, second) = (stages(&events.iteration()), stages(&events.iteration()));
    assert!(first.ends_with(ends), "{first}");
    let ends = "StatusCheck-2 Succeeded, Deploy-2 Succeeded, DevLoop-2 Succeeded";
    assert!(second.ends_with(ends), "{second}");
}

#[test]
fn a_run_that_stays_for_its_forwards_has_finished_its_deploy() {
    let project = paint();
    deploy_web(&project, 0);
    let mut run = project.start("run --rpc-http-port 0 --port-forward=pods");
    let api = Http::of(&mut run);
    let mut events = api.follow("/v1/events").map(|mut it| it["event"].take());
    let port = events.find_map(|it| it.get("portEvent").cloned()).unwrap();
    assert_eq!(
        (&port["resourceName"], &port["remotePort"]),
        (&json!("web"), &json!(80))
    );
    let state = api.ok("GET /v1/state", "");
    assert_eq!(state["deployState"]["status"], "Complete");
    run.stop().succeeds();
}
