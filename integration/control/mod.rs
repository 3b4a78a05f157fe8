//! The commands that look at a running `dev` and steer it, and the socket behind them.

mod pods;
mod rounds;
mod socket;
mod status;
mod steer;
mod wait;

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Project, Running, patience};

const IDLE: &str = "Watching for changes";
const CONFIG: &str = "apiVersion: devloop/v1\nkind: Config\nmetadata: {name: @ID@}\n\
    manifests: {rawYaml: [k8s/*.yaml]}\n";

fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  key: {value}\n")
}

/// With no replicas, it is ready in a cluster that has no node. It uses the ConfigMap of its name.
fn deployment(name: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  replicas: 0
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers: [{{name: main, image: {name}, envFrom: [{{configMapRef: {{name: {name}}}}}]}}]
"
    )
}

/// The services `web` and `api`, and the ConfigMap `paint`, which belongs to neither.
fn shop() -> Project {
    let project = Project::with_cluster();
    project.write("devloop.yaml", CONFIG);
    for name in ["web", "api"] {
        project.write(&format!("k8s/{name}-pods.yaml"), deployment(name));
    }
    for name in ["web", "api", "paint"] {
        set(&project, name, "red");
    }
    project
}

fn set(project: &Project, name: &str, value: &str) {
    project.write(&format!("k8s/{name}.yaml"), config_map(name, value));
}

fn live(project: &Project, name: &str) -> Value {
    project.field(&format!("configmap/{name}"), "/data/key")
}

fn start(project: &Project, flags: &str) -> Running {
    let mut dev = project.start(&format!("dev {flags}"));
    dev.wait_for(IDLE);
    project
        .devloop(&format!("wait --pid {}", dev.id()))
        .succeeds();
    dev
}

fn service(project: &Project, name: &str) -> Value {
    let status = project.devloop("status -o json").succeeds().json();
    let mut services = status["services"].as_array().unwrap().iter();
    let found = services.find(|service| service["name"] == name);
    found
        .unwrap_or_else(|| panic!("no {name} in {status:#}"))
        .clone()
}

fn records(project: &Project) -> Vec<PathBuf> {
    let entries = fs_err::read_dir(project.home.join(".cache/devloop/running")).unwrap();
    let files = entries.map(|entry| entry.unwrap().path());
    files
        .filter(|file| file.extension().unwrap() == "json")
        .collect()
}

fn socket_of(record: &std::path::Path) -> PathBuf {
    let record: Value = serde_json::from_slice(&fs_err::read(record).unwrap()).unwrap();
    record["socket"].as_str().unwrap().into()
}

/// Sends a request to the project's only `dev`, and reads nothing.
fn ask(project: &Project, path: &str) -> UnixStream {
    let mut socket = UnixStream::connect(socket_of(&records(project)[0])).unwrap();
    socket.set_read_timeout(Some(patience())).unwrap();
    write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    socket
}

fn get(project: &Project, path: &str) -> Value {
    json_body(ask(project, path))
}

fn json_body(mut connection: impl Read) -> Value {
    let mut answer = String::new();
    connection.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.0 200"), "{answer}");
    serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap()
}
