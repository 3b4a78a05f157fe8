//! Who can use the API, and what a client can cost.

use super::*;

#[test]
fn a_web_page_can_neither_drive_nor_read_it() {
    let project = paint();
    let mut dev = project.start("dev --rpc-port 0 --rpc-http-port 0");
    let (api, grpc) = (Http::of(&mut dev), Http(address(&mut dev, "gRPC")));
    assert!(api.0.starts_with("127.0.0.1:") && grpc.0.starts_with("127.0.0.1:"));
    let from_pages = [
        "Host: shop.example",
        "Host: localhost.example:80",
        "Host: localhost\r\nOrigin: http://localhost:3000",
        "Host: localhost\r\nOrigin: null",
        "Host: localhost\r\nReferer: http://shop.example/",
        "Host: localhost\r\nSec-Fetch-Site: cross-site",
        "Host: localhost\r\nSec-Fetch-Site: same-site",
        "Accept: */*",
    ];
    for headers in from_pages {
        for request in ["GET /v2/events", "PUT /v2/deploy/auto_execute"] {
            assert_eq!(api.send(request, headers, "{}").0, 403, "{headers}");
        }
        let request = "POST /proto.SkaffoldService/Execute";
        assert_eq!(grpc.send(request, headers, "").0, 403, "{headers}");
    }
    let state = api.ok("GET /v2/state", "");
    assert_eq!(state["deployState"]["autoTrigger"], true);
    for headers in ["Sec-Fetch-Mode: cors", "Sec-Fetch-Site: none"] {
        let headers = format!("Host: {}\r\n{headers}", api.0);
        assert_eq!(api.send("GET /v2/state", &headers, "").0, 200);
    }
}

#[test]
fn the_pages_token_reaches_no_client() {
    let project = paint();
    let mut dev = project.start("dev --rpc-http-port 0");
    let events = Http::of(&mut dev).follow("/v2/events").iteration();
    let line = dev.wait_for_anywhere("#token=");
    let (page, token) = line.split_once("#token=").unwrap();
    let text = json!(events).to_string();
    assert!(text.contains(page) && !text.contains(token), "{text}");
}

#[test]
fn a_stalled_client_holds_up_nothing_and_a_flood_pushes_out_only_lines() {
    let project = paint();
    let flood =
        "test -e quiet || head -c 16000000 /dev/zero | tr '\\0' x | fold -w 8000; touch quiet";
    let hooks = json!({"after": [{"host": {"command": ["sh", "-c", flood]}}]});
    let config = project.read("skaffold.yaml");
    let deploy = json!({"kubectl": {"hooks": hooks}});
    project.write("skaffold.yaml", format!("{config}deploy: {deploy}\n"));
    let mut dev = project.start("dev --rpc-http-port 0");
    let api = Http::of(&mut dev);
    let _stalled = api.follow("/v2/events");
    dev.wait_for("Watching for changes");
    set_colour(&project, "blue");
    let is_second_end = |entry: &Value| {
        let iteration = &entry["event"]["devLoopEvent"];
        iteration["iteration"] == 1 && iteration["status"] == "Succeeded"
    };
    assert!(api.follow("/v1/events").any(|it| is_second_end(&it)));
    assert_eq!(colour(&project), "blue");

    let replayed = api.follow("/v2/events").iteration();
    assert!(stages(&replayed).starts_with("DevLoop-1 InProgress, Render-1"));
    let lines = outline(&replayed, "skaffoldLogEvent", &["message"]).concat();
    assert!(lines.contains("no longer kept"));
    assert!((3 << 20..4 << 20).contains(&lines.len()), "{}", lines.len());
    dev.stop().succeeds();
}
