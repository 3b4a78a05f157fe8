//! devloop: builds, deploys and watches a Kubernetes project described by a `skaffold.yaml`.

mod api;
mod build;
mod cluster;
mod commands;
mod compare;
mod config;
mod deploy;
mod dev;
mod download;
mod error;
mod event;
mod helm;
mod hooks;
mod image;
mod init;
mod kubeconfig;
mod kustomize;
mod location;
mod manifest;
mod mutex;
mod observe;
mod plan;
mod platform;
mod program;
mod render;
mod report;
mod review;
mod sandbox;
mod template;
#[cfg(test)]
mod testing;
mod text;
mod transform;
mod verify;
mod watch;
mod yaml;

#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    platform::raise_file_limit();
    cluster::install_cryptography();
    commands::main()
}
