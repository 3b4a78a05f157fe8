//! `build`, `test`, `verify` and `exec`, on a real engine and registry where those can run.

mod adopting;
mod against_buildkit;
mod bases;
mod cache;
mod cancelling;
mod classic;
mod containers;
mod custom;
mod dev_loop;
mod docker;
mod graph;
mod local_clusters;
mod other_builders;
mod registry;
mod skaffold_flags;
mod tags;
mod tests;
mod tokens;

use std::ops::{Deref, DerefMut};

use crate::support::{Docker, Exec, Project, Run};

const HEADER: &str = "apiVersion: skaffold/v4beta14\nkind: Config\n";
/// Copies the whole `src` folder, and needs no base image.
const COPY_SOURCES: &str = "FROM scratch\nCOPY src /src\n";

/// Has the project's first artifact, and needs no node.
const IDLE_DEPLOYMENT: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 0, \
    selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: @ID@}]}}}}";
const DEPLOYED: &str =
    "manifests: {rawYaml: [app.yaml]}\ndeploy: {kubectl: {}, statusCheck: false}\n";

/// A project that builds on the engine, and pushes only when told to.
struct Workshop {
    docker: Docker,
    project: Project,
}

impl Workshop {
    fn new(config: &str) -> Self {
        Self::of(Project::new(), config)
    }

    fn of(mut project: Project, config: &str) -> Self {
        let docker = Docker::for_project(&mut project);
        project.env("DEVLOOP_PUSH", "false");
        configure(&project, config);
        Self { docker, project }
    }

    fn deploying(config: &str, project: Project) -> Self {
        let shop = Self::of(project, config);
        shop.write("skaffold.yaml", shop.read("skaffold.yaml") + DEPLOYED)
            .write("app.yaml", IDLE_DEPLOYMENT);
        shop
    }

    #[track_caller]
    fn deployed(&self) -> String {
        self.field("deployment/a", "/spec/template/spec/containers/0/image")
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// `text` follows a `FROM` line for the base image.
    fn dockerfile(&self, path: &str, text: &str) -> &Self {
        self.write(path, text);
        self.write(
            path,
            format!("FROM {}\n{}", Docker::base_image(), self.read(path)),
        );
        self
    }

    #[track_caller]
    fn build(&self, flags: &str) -> Run {
        self.devloop(&format!("build --quiet {flags}")).succeeds()
    }

    /// What a line of shell prints in the first image of a build.
    #[track_caller]
    fn look(&self, built: &Run, script: &str) -> String {
        self.docker.output_of(&image(built, 0), script)
    }

    /// From now on the classic builder runs. A buildx that Docker itself finds cannot be hidden.
    fn hide_buildx(&mut self) {
        fs_err::remove_dir_all(self.home.join(".docker/cli-plugins")).unwrap();
        let path = std::env::var_os("PATH").unwrap();
        let folders = std::env::split_paths(&path);
        let folders = folders.filter(|folder| !folder.join("docker-buildx").exists());
        self.env("PATH", std::env::join_paths(folders).unwrap());
        if self.program("docker", "buildx version").run().code == Some(0) {
            self.env("DOCKER_BUILDKIT", "0");
        }
    }

    /// Puts a script first on `PATH` that logs its arguments to `calls`, and then runs `script`.
    fn mock(&mut self, name: &str, script: &str) {
        let log = self.path("calls");
        self.write_script(
            &format!("mocks/{name}"),
            format!(
                "#!/bin/sh\necho \"{name} $*\" >> '{}'\n{script}\n",
                log.display()
            ),
        );
        let mocks = self.path("mocks");
        self.put_first_on_path(&mocks);
    }

    #[track_caller]
    fn was_called_with(&self, text: &str) -> &Self {
        let (calls, text) = (self.read("calls"), self.expand(text));
        assert!(calls.contains(&text), "expected {text:?} among:\n{calls}");
        self
    }
}

impl Deref for Workshop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl DerefMut for Workshop {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.project
    }
}

fn configure(project: &Project, config: &str) {
    project.write("skaffold.yaml", config);
    project.write(
        "skaffold.yaml",
        format!("{HEADER}{}\n", project.read("skaffold.yaml")),
    );
}

#[track_caller]
fn shell(project: &Project, script: &str) {
    project
        .program("sh", "-ec")
        .arg(project.expand(script))
        .run()
        .succeeds();
}

/// The name to deploy, from `build --quiet`.
#[track_caller]
fn image(built: &Run, index: usize) -> String {
    built.json()["builds"][index]["tag"]
        .as_str()
        .unwrap()
        .to_owned()
}
