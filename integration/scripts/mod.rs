//! Command lines from scripts that were written for Skaffold.

mod deploying;
mod offline;
mod old_schemas;
mod setting_up;

use serde_json::Value;

use crate::support::{Exec, Project, Run};

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, \
    selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: 'web:old'}]}}}}";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// The artifact `web`, whose build says `compiling` and fails, and a Deployment of it.
fn with_failing_build(project: Project) -> Project {
    configure(
        &project,
        "
        build:
          local: {push: false}
          tagPolicy: {sha256: {}}
          artifacts: [{image: web, custom: {buildCommand: 'echo compiling; exit 1', dependencies: {paths: [web.yaml]}}}]
        manifests: {rawYaml: [web.yaml]}
        ",
    );
    project.write("web.yaml", WEB);
    project
}

fn configure(project: &Project, body: &str) {
    configure_in(project, "v4beta14", body);
}

fn configure_in(project: &Project, version: &str, body: &str) {
    let body = project.write("skaffold.yaml", body).read("skaffold.yaml");
    let header = format!("apiVersion: skaffold/{version}\nkind: Config\n");
    project.write("skaffold.yaml", header + &body + "\n");
}

fn append(project: &Project, lines: &str) {
    project.write(
        "skaffold.yaml",
        project.read("skaffold.yaml") + lines + "\n",
    );
}

/// Runs devloop through a link with Skaffold's name.
#[track_caller]
fn skaffold(project: &Project, arguments: &str) -> Run {
    let link = project.home.join("skaffold");
    if !link.exists() {
        fs_err::os::unix::fs::symlink(&*crate::support::DEVLOOP, &link).unwrap();
    }
    project.program(link, arguments).run()
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}
