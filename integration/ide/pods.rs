//! The events of builds, rollouts, forwards, syncs and containers' logs.

use super::*;
use crate::observe::world::{Site, pods, with_stand_in, write_services};

#[test]
#[ignore = "needs Docker"]
fn each_kind_of_work_is_released_by_itself_and_has_its_events() {
    let project = with_stand_in();
    write_services(&project, &["a"], "sync: {infer: ['site/**']}", "");
    project.edit("a/Dockerfile", "WORKDIR", "LABEL id=@ID@\nWORKDIR");
    let mut dev = project.start(&format!("dev --rpc-http-port 0 --port-forward {BY_HAND}"));
    let api = Http::of(&mut dev);
    let mut events = api.follow("/v2/events");
    let first = events.iteration();
    let expect = |events: &[Value], kind: &str, fields: &[&str], expected: &[&str]| {
        let expected = Vec::from_iter(expected.iter().map(|it| project.expand(it)));
        assert_eq!(outline(events, kind, fields), expected);
    };
    let steps = [
        "Cache InProgress",
        "Cache Failed",
        "Build InProgress",
        "Build Succeeded",
    ];
    expect(&first, "buildSubtaskEvent", &["step", "status"], &steps);
    let port = ["namespace", "resourceType", "resourceName"];
    expect(&first, "portEvent", &port, &["@ID@ service a"]);
    let rollouts = outline(&first, "statusCheckSubtaskEvent", &["resource", "status"]);
    let ready = project.expand("@ID@:deployment/a Succeeded");
    assert_eq!(rollouts.last(), Some(&ready));
    assert_eq!(stages(&first).matches("Deploy-1 InProgress").count(), 1);
    assert!(stages(&first).ends_with(
        "StatusCheck-1 Succeeded, Deploy-1 Succeeded, \
         PortForward-1 InProgress, PortForward-1 Succeeded, DevLoop-1 Succeeded"
    ));
    let meta = first.iter().find_map(|it| it.get("metaEvent")).unwrap();
    assert_eq!(
        meta["metadata"]["build"]["artifacts"],
        json!([{"type": "DOCKER", "name": project.expand("@ID@-a"), "context": "a", "dockerfile": "Dockerfile"}])
    );
    let line = Vec::from_iter(api.follow("/v2/applicationLogs").next());
    let fields = ["containerName", "message"];
    expect(
        &line,
        "applicationLogEvent",
        &fields,
        &["a a has started\n"],
    );
    let site = Site::of(&mut dev, "Service/a");
    let state = api.ok("GET /v1/state", "");
    assert_eq!(
        state["buildState"]["artifacts"][project.expand("@ID@-a")],
        "Complete"
    );
    assert_eq!(state["forwardedPorts"].as_object().unwrap().len(), 1);

    project.write("a/site/index.html", "a 2");
    api.ok("POST /v2/execute", r#"{"sync": true}"#);
    let (fields, synced) = (["status", "fileCount"], ["InProgress 0", "Succeeded 1"]);
    expect(&events.iteration(), "fileSyncEvent", &fields, &synced);
    assert_eq!(site.page("/"), "a 2");

    project.edit("a/start.sh", "has started", "is new");
    api.ok("POST /v2/execute", r#"{"build": true}"#);
    let built = stages(&events.iteration());
    assert!(
        built.ends_with("Build-3 Succeeded, DevLoop-3 Succeeded"),
        "{built}"
    );
    assert!(!built.contains("Deploy"), "{built}");
    api.ok("POST /v2/execute", r#"{"deploy": true}"#);
    assert!(stages(&events.iteration()).contains("StatusCheck-4 Succeeded"));
    dev.wait_for("a is new");

    project.edit(
        "a/Dockerfile",
        "WORKDIR",
        "RUN echo the oven is cold; false\nWORKDIR",
    );
    api.ok("POST /v1/execute", r#"{"build": true, "deploy": true}"#);
    let failed = events.iteration();
    assert!(stages(&failed).ends_with("Build-5 Failed, DevLoop-5 Failed"));
    let lines = outline(&failed, "skaffoldLogEvent", &["task_id", "message"]);
    let is_of_build = |line: &String| line.starts_with("Build-5") && line.contains("oven");
    assert!(lines.iter().any(is_of_build), "{lines:#?}");
}

#[test]
#[ignore = "needs Docker"]
fn a_debugged_container_is_announced_after_the_port_that_leads_to_it() {
    let project = with_stand_in();
    write_services(&project, &["a"], "", "");
    // A web server passes for Node.
    project.write_script("a/node", "#!/bin/sh\nexec httpd -f -p 8080\n");
    let command = "COPY node /bin/\nCMD [\"node\", \"app.js\"]";
    project.edit("a/Dockerfile", r#"CMD ["sh", "start.sh"]"#, command);
    let mut debug = project.start("debug --rpc-http-port 0");
    let api = Http::of(&mut debug);
    let old = api.follow("/v1/events").map(|mut it| it["event"].take());
    let mut streams: [Box<dyn Iterator<Item = Value>>; 2] =
        [Box::new(old), Box::new(api.follow("/v2/events"))];
    for events in &mut streams {
        let port = events.find(|it| it["portEvent"]["portName"] == "devtools");
        let port = port.unwrap()["portEvent"].take();
        let container = events.next().unwrap()["debuggingContainerEvent"].take();
        for field in ["namespace", "podName", "containerName"] {
            assert_eq!(port[field], container[field]);
        }
        assert_eq!(container["podName"], pods(&project, "a")[0]);
        assert_eq!(container["status"], "Started");
        assert_eq!(container["debugPorts"], json!({"devtools": 9229}));
    }
    let state = api.ok("GET /v2/state", "");
    assert_eq!(state["debuggingContainers"][0]["runtime"], "nodejs");
    assert_eq!(state["buildState"]["autoTrigger"], false);

    project
        .kubectl("scale deployment/a --replicas=0")
        .succeeds();
    for events in &mut streams {
        assert!(events.any(|it| it["debuggingContainerEvent"]["status"] == "Terminated"));
    }
    assert_eq!(
        api.ok("GET /v1/state", "")["debuggingContainers"],
        json!([])
    );
}
