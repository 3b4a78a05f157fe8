//! Small projects, charts and a file server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use crate::support::{Project, Run};

pub const WIDGET_CRD: &str = "
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.@ID@.test}
    spec:
      group: @ID@.test
      scope: Namespaced
      names: {kind: Widget, plural: widgets}
      versions:
      - name: v1
        served: true
        storage: true
        schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    ";

/// A `skaffold.yaml` with this body, which is YAML on one line or indented as `Project::write` takes it.
pub fn configure(project: &Project, body: &str) {
    write_config(project, "skaffold.yaml", "skaffold/v4beta13", body);
}

pub fn write_config(project: &Project, file: &str, version: &str, body: &str) {
    let body = project.write("config.part", body).read("config.part");
    project.remove("config.part");
    project.write(
        file,
        format!("apiVersion: {version}\nkind: Config\n{body}\n"),
    );
}

pub fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  key: {value}\n")
}

pub fn secret(name: &str, value: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  word: {value}\n  other: unchanging\n"
    )
}

/// It has no replicas, so it is ready with no node.
pub fn deployment(name: &str, image: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  replicas: 0
  selector:
    matchLabels: {{app: web}}
  template:
    metadata:
      labels: {{app: web}}
    spec:
      containers:
      - name: web
        image: {image}
"
    )
}

/// A chart whose ConfigMap, named after the release, holds the value `word`.
pub fn chart(project: &Project, dir: &str) {
    let name = dir.rsplit('/').next().unwrap();
    let declaration = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n");
    let template = config_map("{{ .Release.Name }}", "{{ .Values.word | quote }}");
    project.write(&format!("{dir}/Chart.yaml"), declaration);
    project.write(&format!("{dir}/values.yaml"), "word: plain\n");
    project.write(&format!("{dir}/templates/settings.yaml"), template);
}

/// The names of the objects that `render` printed, in order.
pub fn names(run: &Run) -> Vec<String> {
    let documents = run.documents();
    let names = documents
        .iter()
        .map(|object| object["metadata"]["name"].as_str());
    names.map(|name| name.unwrap().to_owned()).collect()
}

/// Serves the folder's files on loopback for as long as the tests run, and gives its URL.
pub fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head.first().and_then(|line| line.split([' ', '?']).nth(1));
            let file = std::fs::read(folder.join(path.unwrap_or("/").trim_start_matches('/')));
            let status = if file.is_ok() {
                "200 OK"
            } else {
                "404 Not Found"
            };
            let body = file.unwrap_or_default();
            let head = format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}
