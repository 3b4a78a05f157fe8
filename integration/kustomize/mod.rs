//! The native renderer, against the real kustomize and on its own.

mod beyond;
mod errors;
mod fallback;
mod flux;
mod generator;
mod same_bytes;
mod workflow;

use crate::support::{Exec, Project, Run};

/// A project from one text, in which each `== PATH` line starts a file.
fn project(files: &str) -> Project {
    let project = Project::new();
    add(&project, files);
    project
}

fn add(project: &Project, files: &str) {
    for file in format!("\n{files}").split("\n== ").skip(1) {
        let (path, text) = file.split_once('\n').unwrap_or((file, ""));
        project.write_bytes(path, project.expand(&format!("{text}\n")));
    }
}

fn real(project: &Project, arguments: &str) -> Run {
    project
        .program("kustomize", &format!("build {arguments}"))
        .run()
}

/// Renders with no program on PATH, so that nothing can have fallen back.
fn native(project: &Project, arguments: &str) -> Run {
    project
        .command(&format!("kustomize {arguments}"))
        .env("PATH", "")
        .run()
}
