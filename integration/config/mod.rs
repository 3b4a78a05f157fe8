//! The config file, the command line, and the commands that are about them.

mod commands;
mod differences;
mod errors;
mod example;
mod fix;
mod flags;
mod help;
mod init;
mod modules;
mod profiles;
mod source_lines;
mod versions;

use serde_json::Value;

use crate::support::{Project, Run};

const NEWEST: &str = "skaffold/v4beta14";

/// A module in Skaffold's newest schema, whose `body` starts on line 3.
fn module(body: &str) -> String {
    module_in(NEWEST, body)
}

fn module_in(version: &str, body: &str) -> String {
    let body = body.strip_prefix('\n').unwrap_or(body);
    let margin = body.len() - body.trim_start_matches(' ').len();
    let lines: Vec<_> = body
        .trim_end()
        .lines()
        .map(|line| line.get(margin..).unwrap_or_default())
        .collect();
    format!(
        "apiVersion: {version}\nkind: Config\n{}\n",
        lines.join("\n")
    )
}

fn project_with(config: &str) -> Project {
    let project = Project::new();
    project.write("skaffold.yaml", config);
    project
}

/// Writes `NAME.yaml`, a ConfigMap, for each path such as `k8s/web`.
fn write_objects(project: &Project, paths: &[&str]) {
    for path in paths {
        let name = path.rsplit('/').next().unwrap();
        project.write(
            &format!("{path}.yaml"),
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"),
        );
    }
}

#[track_caller]
fn names(run: Run) -> Vec<String> {
    let documents = run.succeeds().documents();
    documents
        .iter()
        .map(|document| {
            document["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        })
        .collect()
}

#[track_caller]
fn rendered(project: &Project, flags: &str) -> Vec<String> {
    names(project.devloop(&format!("render --offline {flags}")))
}

/// The last module as `diagnose` prints it, with paths relative to the project again.
#[track_caller]
fn effective(project: &Project, flags: &str) -> Value {
    let last = project
        .devloop(&format!("diagnose --yaml-only {flags}"))
        .succeeds()
        .documents()
        .pop()
        .unwrap();
    let top = project.dir.display().to_string();
    serde_json::from_str(
        &last
            .to_string()
            .replace(&format!("{top}/"), "")
            .replace(&top, "."),
    )
    .unwrap()
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}
