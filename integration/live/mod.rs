//! `dev --live`, on the stand-in node, and its helper in plain containers. `on_node::live` has what needs a kubelet.

mod helper;
mod leaving;
pub mod series;
mod ways;

use serde_json::Value;

use crate::observe::world::{Site, World, pods, start_dev, with_nodes, write_services};
use crate::support::{Project, Running};

/// A running `dev` with the service `web`.
pub struct Dev {
    pub running: Running,
    pub project: World,
}

impl Dev {
    fn of_web(flags: &str, prepare: impl FnOnce(&Project)) -> Self {
        let project = with_nodes();
        write_services(&project, &["web"], "", "");
        prepare(&project);
        Self::start(project, flags)
    }

    #[track_caller]
    pub fn start(project: World, flags: &str) -> Self {
        let running = start_dev(&project, flags);
        let mut dev = Self { running, project };
        dev.settle();
        dev
    }

    /// Waits until every save so far runs in every pod.
    #[track_caller]
    pub fn settle(&mut self) {
        self.project.devloop("wait").succeeds();
    }

    /// Writes a file, and waits for the line that says what becomes of it.
    #[track_caller]
    pub fn save(&mut self, file: &str, text: &str, says: &str) {
        self.project.write(file, text);
        self.expect(says);
    }

    #[track_caller]
    pub fn expect(&mut self, line: &str) {
        self.running.wait_for(&self.project.expand(line));
        self.settle();
    }

    fn page(&mut self) -> String {
        Site::of(&mut self.running, "Service/web").page("/")
    }

    fn pods(&self) -> Vec<String> {
        pods(&self.project, "web")
    }

    #[track_caller]
    fn in_pod(&self, script: &str) -> String {
        let command = format!("exec {} -- sh -c '{script}'", self.pods()[0]);
        self.project.kubectl(&command).succeeds().stdout
    }
}

/// The current pods of the first service, as `status` gives them.
pub fn pod_statuses(project: &Project) -> Vec<Value> {
    let status = project.devloop("status -o json").json();
    let pods = status["services"][0]["pods"].as_array().unwrap().iter();
    Vec::from_iter(pods.filter(|pod| pod["status"] != "Terminating").cloned())
}

pub fn has_helper(project: &Project, deployment: &str) -> bool {
    let template = project.field(&format!("deployment/{deployment}"), "/spec/template");
    let text = template.to_string();
    text.contains("devloop-live") || text.contains("/.devloop/")
}
