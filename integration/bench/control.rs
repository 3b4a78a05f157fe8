//! A `dev` that is being watched: how soon `wait` returns, and what readers and floods cost.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::builds::cpu_time;
use crate::dev::{Session, pause_until_quiet};
use crate::fixtures::{
    config_map, manifest_file, object, revision, services, wait_for_pods, write_services, yaml,
};
use crate::images::{can_build, write_artifact, write_config};
use crate::node::{APISERVER_FLAGS, Node};
use crate::results::Sample;
use crate::support::{Cluster, Docker, Exec, Project, eventually, eventually_some};
use crate::tools::Tool::Devloop;
use crate::tools::{memory_of, proxied_project};
use crate::{Bench, repeats, sized};

const IDLE_TIME: Duration = Duration::from_secs(5);
/// What an open page keeps reading.
const STREAMS: [&str; 2] = ["/v1/status?follow=true", "/v1/logs?follow=true"];

pub fn run(bench: &mut Bench) {
    with_the_page_open(bench);
    if can_build() {
        beside_a_flood(bench);
    }
}

/// Asks the page's server as the page does, and reads nothing yet.
fn request(project: &Project, path: &str) -> TcpStream {
    let status = Devloop.timed(project, "status -o json").1.json();
    let page = status["dev"]["page"].as_str().expect("dev has no page");
    let (root, token) = page.split_once("/#token=").unwrap();
    let host = root.trim_start_matches("http://");
    let mut connection = TcpStream::connect(host).unwrap();
    let headers = format!("Host: {host}\r\nAuthorization: Bearer {token}");
    write!(connection, "GET {path} HTTP/1.0\r\n{headers}\r\n\r\n").unwrap();
    connection
}

/// The lines of a successful answer, after its head.
fn body(connection: TcpStream) -> impl Iterator<Item = String> {
    let mut lines = BufReader::new(connection).lines().map_while(Result::ok);
    assert!(lines.next().unwrap().contains(" 200 "));
    lines.skip_while(|line| !line.is_empty()).skip(1)
}

fn with_the_page_open(bench: &mut Bench) {
    bench.each(&[Devloop], |results, tool| {
        let (project, proxy) = proxied_project(&Cluster::shared());
        write_services(&project);
        let arguments = "dev --status-check=false --cleanup=false --events json";
        let mut dev = tool.command(&project, arguments).start();
        dev.wait_for(r#""event":"watching""#);
        wait_for_pods(&project, services());
        for path in STREAMS {
            let lines = body(request(&project, path));
            std::thread::spawn(move || lines.for_each(drop));
        }
        // The work has to outlast the start of `wait`, or that start would be measured.
        proxy.set_round_trip(Duration::from_millis(400));
        let file = manifest_file(services() / 2);
        for edit in repeats() {
            pause_until_quiet(&proxy, tool);
            project.edit(&file, &revision(edit), &revision(edit + 1));
            let mut wait = tool.command(&project, "wait");
            assert!(wait.status().unwrap().success());
            let returned = SystemTime::now();
            dev.wait_for(r#""outcome":"changed""#);
            let end = dev.wait_for(r#""type":"deploy","subject":null,"phase":"succeeded""#);
            let end: Value = serde_json::from_str(&end).unwrap();
            let end: jiff::Timestamp = end["time"].as_str().unwrap().parse().unwrap();
            let delay = Sample::time(returned.duration_since(end.into()).unwrap());
            results.add("End of the work to the end of wait", None, tool, delay);
        }
        proxy.set_round_trip(Duration::ZERO);
        assert_eq!(body(request(&project, "/v1/saves")).count(), 1);
        results.add("Page open: memory", None, tool, memory_of(dev.id()));
        if cfg!(target_os = "linux") {
            std::thread::sleep(Duration::from_secs(1));
            let before = cpu_time(dev.id());
            std::thread::sleep(IDLE_TIME);
            let spent = Sample::time(cpu_time(dev.id()).saturating_sub(before));
            results.add("Page open: CPU time in 5 s at rest", None, tool, spent);
        }
        dev.stop();
    });
}

fn beside_a_flood(bench: &mut Bench) {
    let cluster = Cluster::private(&APISERVER_FLAGS);
    let _node = Node::start(cluster.kubeconfig()).unwrap();
    bench.each(&[Devloop], |results, tool| {
        let (mut project, proxy) = proxied_project(&cluster);
        let _docker = Docker::for_project(&mut project);
        write_flood(&project);
        let dev = tool.command(&project, "dev").start();
        eventually("dev to start", || project.exists("deployment/loud"));
        tool.timed(&project, "wait");
        let _stalled = STREAMS.map(|path| request(&project, path));
        let mut session = Session::attach(tool, &project, &proxy, dev, "settings.yaml");
        for _ in repeats() {
            pause_until_quiet(&proxy, tool);
            results.add(
                "Before a flood: save to applied",
                Some(0),
                tool,
                session.save(),
            );
        }
        results.add("Before a flood: memory", None, tool, session.memory());
        project
            .kubectl("exec deployment/loud -- touch /tmp/go")
            .succeeds();
        // The stand-in node and the proxy pass on only a few thousand lines a second if unoptimised.
        let wait_for_lines = |count: usize| {
            let mut seen = 0;
            while seen < count as u64 {
                seen = eventually_some("the flood to go on", || {
                    std::thread::sleep(Duration::from_millis(300));
                    let page = body(request(&project, "/v1/logs?last=true&limit=1")).next();
                    let page: Value = serde_json::from_str(&page.unwrap()).unwrap();
                    page["next"].as_u64().filter(|lines| *lines > seen)
                });
            }
        };
        wait_for_lines(sized(100_000));
        results.add(
            "Flood and stalled page: memory at 100,000 lines",
            None,
            tool,
            session.memory(),
        );
        for _ in repeats() {
            pause_until_quiet(&proxy, tool);
            results.add(
                "Flood and stalled page: save to applied",
                Some(0),
                tool,
                session.save(),
            );
        }
        wait_for_lines(sized(200_000));
        results.add(
            "Flood and stalled page: memory at 200,000 lines",
            None,
            tool,
            session.memory(),
        );
        session.stop();
    });
}

/// One container, which prints without a pause once it has the file `/tmp/go`.
fn write_flood(project: &Project) {
    let artifact = write_artifact(project, "loud");
    let script = "until [ -e /tmp/go ]; do sleep 0.1; done; yes $(seq -s- 40) | head -n 1000000; exec sleep 600";
    let container =
        json!({"name": "loud", "image": artifact["image"], "command": ["sh", "-c", script]});
    let labels = json!({"app": "loud"});
    let pod = json!({"containers": [container], "terminationGracePeriodSeconds": 1});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"spec": {"selector": {"matchLabels": labels}, "template": template}});
    project
        .write(
            "loud.yaml",
            yaml(&[object("apps/v1", "Deployment", "loud", spec)]),
        )
        .write("settings.yaml", yaml(&[config_map("settings")]));
    write_config(project, &[artifact], &["settings.yaml", "loud.yaml"]);
}
