//! The page of a running `dev`: who may reach it, and what a browser shows.

mod access;
mod browser;
mod chromium;

use crate::observe::world::{World, with_stand_in, write_services};
use crate::support::{Project, Running};

/// For a project whose pods never start.
pub const DEV: &str = "dev --status-check=false --allow-context .*";

/// The address that `dev` has printed.
struct Address {
    host: String,
    token: String,
}

impl Address {
    #[track_caller]
    fn of(dev: &mut Running) -> Self {
        let line = dev.wait_for_anywhere("The page is at ");
        let (_, address) = line.split_once("http://").unwrap();
        let (host, token) = address.split_once("/#token=").unwrap();
        Self {
            host: host.into(),
            token: token.into(),
        }
    }

    fn url(&self) -> String {
        format!("http://{}/#token={}", self.host, self.token)
    }
}

/// A Deployment for each name, in `k8s/NAME.yaml`.
pub fn deployments(names: &[impl AsRef<str>]) -> Project {
    let project = Project::with_cluster();
    project.write(
        "devloop.yaml",
        "
        apiVersion: devloop/v1
        kind: Config
        metadata: {name: @ID@}
        manifests: {rawYaml: [k8s/*.yaml]}
        ",
    );
    let deployment = "
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: NAME}
        spec:
          replicas: 0
          selector: {matchLabels: {app: NAME}}
          template:
            metadata: {labels: {app: NAME}}
            spec: {containers: [{name: main, image: example.invalid/NAME}]}
        ";
    for name in names.iter().map(AsRef::as_ref) {
        project.write(
            &format!("k8s/{name}.yaml"),
            deployment.replace("NAME", name),
        );
    }
    project
}

/// Web services whose pods run on the stand-in node.
pub fn running_services(names: &[&str]) -> World {
    let project = with_stand_in();
    write_services(&project, names, "", "");
    project
}
