//! The page's port, as any local program sees it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use super::{Address, DEV, deployments};
use crate::observe::world::{IDLE, spare_port};
use crate::support::patience;

/// Sends a request such as `GET /`, and reads nothing.
fn send(page: &Address, request: &str, headers: &[&str], body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&page.host).unwrap();
    stream.set_read_timeout(Some(patience())).unwrap();
    let (headers, length) = (headers.join("\r\n"), body.len());
    let fixed = format!("connection: close\r\ncontent-length: {length}");
    let text = format!("{request} HTTP/1.1\r\n{fixed}\r\n{headers}\r\n\r\n{body}");
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

fn answer(page: &Address, request: &str, headers: &[&str], body: &str) -> String {
    let mut answer = Vec::new();
    // A refusal may reset the connection, as the body is never read.
    let _ = send(page, request, headers, body).read_to_end(&mut answer);
    String::from_utf8(answer).unwrap()
}

#[test]
fn data_and_commands_need_the_token_and_the_pages_own_host_and_origin() {
    let project = deployments(&["web"]);
    let mut dev = project.start(DEV);
    let page = Address::of(&mut dev);
    dev.wait_for(IDLE);
    assert!(page.host.starts_with("127.0.0.1:"));
    let host = &*format!("host: {}", page.host);
    let token = &*format!("authorization: Bearer {}", page.token);
    let origin = &*format!("origin: http://{}", page.host);
    let cookie = &*format!("cookie: token={}", page.token);
    let refused: [(&[&str], u16); 9] = [
        (&[host], 401),
        (&[host, "authorization: Bearer "], 401),
        (&[host, &token[..token.len() - 1]], 401),
        (&[host, cookie], 401),
        (&["host: example.com", token], 403),
        (&["host: localhost.example.com", token], 403),
        (&[host, token, "origin: http://127.0.0.1:1"], 403),
        (&[host, token, "origin: https://example.com"], 403),
        (&[host, token, "origin: null"], 403),
    ];
    let stop = r#"{"command": "stop"}"#;
    let reads = ["status", "logs", "saves", "events", "exit"];
    let reads = reads.map(|path| (format!("GET /v1/{path}"), ""));
    for (request, body) in reads.into_iter().chain([("POST /v1/command".into(), stop)]) {
        for (headers, status) in refused {
            let headers = [headers, &["content-type: application/json"]].concat();
            let answer = answer(&page, &request, &headers, body);
            let expected = format!("HTTP/1.1 {status}");
            assert!(answer.starts_with(&expected), "{request} {headers:?}");
        }
    }
    assert!(answer(&page, "POST /ticket", &[host], "").starts_with("HTTP/1.1 401"));

    let tunnel = ["host: localhost:9000", "origin: http://localhost:9000"];
    for [host, origin] in [[host, origin], tunnel] {
        let status = answer(&page, "GET /v1/status", &[host, origin, token], "");
        assert!(status.contains(r#""name":"web""#), "{status}");
    }
    let html = answer(&page, "GET /", &[host], "");
    assert!(html.contains("content-security-policy: default-src 'none';"));
    assert!(!html.contains(&page.token) && !html.contains("set-cookie"));
    assert!(dev.is_running());
}

#[test]
fn the_page_moves_off_a_busy_port_and_can_be_turned_off() {
    let mut project = deployments(&["web"]);
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = busy.local_addr().unwrap().port();
    let start = |port: u16| {
        let mut dev = project.start(&format!("{DEV} --page-port {port}"));
        dev.wait_for(IDLE);
        (Address::of(&mut dev), dev.stop().succeeds())
    };
    let (moved, run) = start(port);
    run.says(&format!("the page cannot have port {port}"));
    assert_ne!(moved.host, format!("127.0.0.1:{port}"));
    let spare = spare_port();
    let (chosen, _) = start(spare);
    assert_eq!(chosen.host, format!("127.0.0.1:{spare}"));
    assert_ne!(chosen.token, moved.token);

    project.env("DEVLOOP_PAGE", "false");
    let mut dev = project.start(DEV);
    dev.wait_for(IDLE);
    assert!(!dev.output().contains("The page is at"));
}

#[test]
fn a_browser_that_stops_reading_delays_no_deploy() {
    let project = deployments(&["web"]);
    // The lines come to more than the sockets can buffer.
    let hook = "{host: {command: [seq, -f, '%01000g', '12000']}}";
    let deploy = format!("deploy: {{kubectl: {{hooks: {{after: [{hook}]}}}}}}\nmanifests:");
    project.edit("devloop.yaml", "manifests:", &deploy);
    let mut dev = project.start(DEV);
    let page = Address::of(&mut dev);
    let host = format!("host: {}", page.host);
    let token = format!("authorization: Bearer {}", page.token);
    let _stalled = ["status?follow=true", "logs?follow=true&after=0"].map(|path| {
        let mut stream = send(&page, &format!("GET /v1/{path}"), &[&host, &token], "");
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        assert_eq!(&start, b"HTTP/1.1 200");
        stream
    });
    dev.wait_for(IDLE);
    project.edit("k8s/web.yaml", "replicas: 0", "replicas: 1");
    dev.wait_for("changed Deployment/web");
    dev.stop().succeeds();
    assert!(!project.exists("deployment/web"));
}
