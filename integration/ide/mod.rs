//! What IDEs call: the event and control API, `inspect` and `version`.

mod access;
mod clients;
mod events;
mod inspect;
mod pods;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Exec, Project, Run, Running, patience, repository};

const HEADER: &str = "apiVersion: skaffold/v4beta14\nkind: Config\n";
const BY_HAND: &str = "--auto-build=false --auto-deploy=false --auto-sync=false";

/// A project of one ConfigMap.
fn paint() -> Project {
    let project = Project::with_cluster();
    let config = "metadata: {name: @ID@}\nmanifests: {rawYaml: [paint.yaml]}\n";
    project.write("skaffold.yaml", format!("{HEADER}{config}"));
    set_colour(&project, "red");
    project
}

fn set_colour(project: &Project, colour: &str) {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "paint"}, "data": {"colour": colour}});
    project.write("paint.yaml", object.to_string());
}

fn deployment(replicas: u8) -> String {
    let pod = "{containers: [{name: a, image: web, ports: [{containerPort: 80}]}]}";
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  replicas: {replicas}\n  \
         selector: {{matchLabels: {{a: a}}}}\n  template: {{metadata: {{labels: {{a: a}}}}, spec: {pod}}}\n"
    )
}

fn colour(project: &Project) -> Value {
    project.field("configmap/paint", "/data/colour")
}

/// The address that a command has printed for `HTTP` or `gRPC`.
fn address(command: &mut Running, protocol: &str) -> String {
    let line = command.wait_for_anywhere(&format!("The {protocol} API is at"));
    line.rsplit(' ').next().unwrap().to_owned()
}

struct Http(String);

impl Http {
    fn of(command: &mut Running) -> Self {
        Self(address(command, "HTTP"))
    }

    /// Gives the status code, and the connection at the start of the body.
    fn send(&self, request: &str, headers: &str, body: &str) -> (u16, BufReader<TcpStream>) {
        let mut connection = TcpStream::connect(&self.0).unwrap();
        connection.set_read_timeout(Some(patience())).unwrap();
        let length = body.len();
        let text = format!("{request} HTTP/1.0\r\n{headers}\r\nContent-Length: {length}\r\n\r\n");
        connection.write_all((text + body).as_bytes()).unwrap();
        let mut answer = BufReader::new(connection);
        let lines = answer.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), answer)
    }

    fn call(&self, request: &str, body: &str) -> (u16, Value) {
        let (code, answer) = self.send(request, "Host: localhost", body);
        (code, serde_json::from_reader(answer).unwrap())
    }

    #[track_caller]
    fn ok(&self, request: &str, body: &str) -> Value {
        let (code, answer) = self.call(request, body);
        assert_eq!(code, 200, "{request}: {answer}");
        answer
    }

    fn follow(&self, path: &str) -> Events {
        Events(self.send(&format!("GET {path}"), "Host: localhost", "").1)
    }
}

struct Events(BufReader<TcpStream>);

impl Iterator for Events {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let line = self.0.by_ref().lines().next()?.unwrap();
        Some(serde_json::from_str::<Value>(&line).unwrap()["result"].take())
    }
}

impl Events {
    /// The events of version 2, up to the end of the next iteration.
    fn iteration(&mut self) -> Vec<Value> {
        let mut events = Vec::new();
        for event in self {
            let task = &event["taskEvent"];
            let is_last = task["task"] == "DevLoop" && task["status"] != "InProgress";
            events.push(event);
            if is_last {
                return events;
            }
        }
        panic!("the stream ended within an iteration: {events:#?}");
    }
}

/// The events of one kind, each as these fields joined by spaces.
fn outline(events: &[Value], kind: &str, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let line = |event: &Value| Vec::from_iter(fields.iter().map(|it| text(&event[it]))).join(" ");
    Vec::from_iter(events.iter().filter_map(|it| it.get(kind)).map(line))
}

fn stages(events: &[Value]) -> String {
    outline(events, "taskEvent", &["id", "status"]).join(", ")
}

/// `method` is `v1/NAME` or `v2/NAME`.
fn grpcurl(project: &Project, address: &str, method: &str, body: &str) -> Running {
    let (version, name) = method.split_once('/').unwrap();
    let service = match version {
        "v1" => "proto.SkaffoldService",
        _ => "proto.v2.SkaffoldV2Service",
    };
    let mut command = project.program("grpcurl", &format!("-plaintext -proto {version}.proto"));
    command.arg("-import-path");
    command.arg(repository().join("src/api/ide/proto"));
    command.args(["-d", body, address, &format!("{service}/{name}")]);
    command.start()
}

/// The JSON values on stdout, one after another.
fn values(run: &Run) -> Vec<Value> {
    let values = serde_json::Deserializer::from_str(&run.stdout).into_iter();
    values.map(Result::unwrap).collect()
}
