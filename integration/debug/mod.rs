//! `devloop debug`: what it deploys, where its debuggers come from, and attaching to them.

pub mod attach;
mod clients;
mod helpers;
mod programs;
mod session;
mod workloads;

use std::process::Stdio;

use serde_json::Value;

use crate::observe::world::{IDLE, World, project_on, write_workloads};
use crate::support::{Cluster, Exec, Project, Running};

const ANNOTATION: &str = "/spec/template/metadata/annotations/debug.cloud.google.com~1config";

/// A project that builds images for a cluster where no pod starts.
fn without_nodes() -> World {
    let mut project = project_on(&Cluster::shared());
    project.env("DEVLOOP_STATUS_CHECK", "false");
    project
}

/// Starts `debug` and waits until it has deployed.
#[track_caller]
fn start_debug(project: &Project, flags: &str) -> Running {
    let mut command = project.command(&format!("debug {flags}"));
    let mut debug = command.stdin(Stdio::piped()).start();
    debug.wait_for(IDLE);
    debug
}

/// The first container of a Deployment.
#[track_caller]
fn container(project: &Project, name: &str) -> Value {
    let path = "/spec/template/spec/containers/0";
    project.field(&format!("deployment/{name}"), path)
}

/// Gives the artifact `app` a Dockerfile of these lines, on BusyBox.
fn write_dockerfile(project: &Project, lines: &str) {
    let text = format!("ARG BASE_IMAGE\nFROM $BASE_IMAGE\nWORKDIR /app\n{lines}\n");
    project.write("app/Dockerfile", text);
}

/// The artifact `app`, and a Deployment `app` whose container `main` has these fields.
fn write_project(project: &Project, fields: &str) {
    write_workloads(project, &[("Deployment", "app", "", fields)]);
    let config = project.read("devloop.yaml");
    let (without_forwards, _) = config.split_once("portForward:").unwrap();
    project.write("devloop.yaml", without_forwards);
}
