//! Drives the built `devloop` against a real API server, Docker engine, registry and Helm.

mod against_helm;
mod build;
mod compose;
mod config;
mod control;
mod debug;
mod deploy;
mod diagnose;
mod ide;
mod kustomize;
mod layers;
mod live;
mod manual;
mod node;
mod observe;
mod on_node;
mod page;
mod panel;
mod reliability;
mod render;
mod scripts;
mod snapshots;
mod support;
