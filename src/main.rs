//! devloop: builds, deploys and watches a Kubernetes project described by a `skaffold.yaml`.

mod build;
mod cluster;
mod commands;
mod config;
mod deploy;
mod diff;
mod download;
mod error;
mod explain;
mod helm;
mod hooks;
mod image;
mod kustomize;
mod location;
mod manifest;
mod observe;
mod plan;
mod platform;
mod program;
mod render;
mod report;
mod sandbox;
mod template;
mod text;
mod verify;
mod watch;
mod yaml;

fn main() -> std::process::ExitCode {
    commands::main()
}
