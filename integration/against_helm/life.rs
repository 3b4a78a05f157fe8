//! One release's life: install, upgrade, rollback, another upgrade, and removal.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::json;

use super::api::Api;
use super::facts::{self, Facts, Life};
use super::writes::{Write, short_name};
use crate::support::{Exec, Project, Proxy, eventually};

const RELEASE: &str = "trial";

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Helm,
    Devloop,
}

pub enum Chart {
    /// In the project's folder `chart`.
    Local,
    /// Version 1.0.0 at this address, in a registry with no TLS.
    Remote(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Install,
    Upgrade,
    /// Always by `helm`, which shows that it can work from devloop's records, and devloop from its.
    Rollback,
    UpgradeAgain,
    Remove,
}

/// Leaves the namespace as it was, so that the next life has the same names and checksums.
pub fn play(project: &Project, proxy: &Proxy, chart: &Chart, tool: Tool) -> Life {
    use Step::*;
    let mut observer = Observer {
        api: Api::of(project),
        namespace: &project.id,
        objects: BTreeMap::new(),
        hooks: BTreeSet::new(),
    };
    let mut life = Life::new();
    for step in [Install, Upgrade, Rollback, UpgradeAgain, Remove] {
        let tool = if step == Rollback { Tool::Helm } else { tool };
        let earlier_requests = proxy.request_count();
        let mut running = match tool {
            Tool::Helm => helm(project, chart, step).start(),
            Tool::Devloop => devloop(project, chart, step).start(),
        };
        eventually("the step to end", || {
            observer.api.complete_pods(&project.id);
            !running.is_running()
        });
        let run = running.finish().succeeds();
        let requests = proxy.requests_after(earlier_requests);
        let writes: Vec<_> = requests.iter().filter_map(Write::of).collect();
        let is_devloops = |write: &Write| write.user_agent.starts_with("devloop/");
        assert!(
            tool == Tool::Helm || writes.iter().all(is_devloops),
            "the work was left to helm by {run}"
        );
        life.push((step, observer.observe(step, &writes)));
    }
    facts::mask(&mut life, facts::is_generated);
    life
}

fn values_files(step: Step) -> &'static [&'static str] {
    match step {
        Step::Install => &["install.yaml"],
        _ => &["install.yaml", "upgrade.yaml"],
    }
}

fn helm(project: &Project, chart: &Chart, step: Step) -> Command {
    let chart = match chart {
        Chart::Local => "chart".to_owned(),
        Chart::Remote(address) => format!("{address} --version 1.0.0 --plain-http"),
    };
    let values = values_files(step).join(",");
    let arguments = match step {
        Step::Install => format!("install {RELEASE} {chart} -f {values}"),
        Step::Upgrade | Step::UpgradeAgain => format!("upgrade {RELEASE} {chart} -f {values}"),
        Step::Rollback => format!("rollback {RELEASE} 1"),
        Step::Remove => format!("uninstall {RELEASE}"),
    };
    project.program("helm", &arguments)
}

fn devloop(project: &Project, chart: &Chart, step: Step) -> Command {
    let mut helm = match chart {
        Chart::Local => json!({
            "releases": [{"chartPath": "chart", "skipBuildDependencies": true}],
        }),
        Chart::Remote(address) => json!({
            "releases": [{"remoteChart": address, "version": "1.0.0", "upgradeOnChange": true}],
            "flags": {"install": ["--plain-http"], "upgrade": ["--plain-http"]},
        }),
    };
    helm["releases"][0]["name"] = json!(RELEASE);
    helm["releases"][0]["valuesFiles"] = json!(values_files(step));
    let config = json!({"apiVersion": "devloop/v1", "kind": "Config", "deploy": {"helm": helm}});
    project.write("devloop.yaml", config.to_string());
    project.command(match step {
        Step::Remove => "delete",
        _ => "run --status-check=false",
    })
}

struct Observer<'a> {
    api: Api,
    namespace: &'a str,
    /// Every object that was ever written, by path, as it was after the last step.
    objects: BTreeMap<String, Facts>,
    hooks: BTreeSet<String>,
}

impl Observer<'_> {
    fn observe(&mut self, step: Step, writes: &[Write]) -> Facts {
        for write in writes {
            self.objects.entry(write.path.clone()).or_default();
            if write.is_hook {
                self.hooks.insert(write.path.clone());
            }
        }
        let mut all = Facts::new();
        let mut changed = BTreeSet::new();
        for (path, before) in &mut self.objects {
            let now = self.api.get(path);
            let now = now.map(|it| facts::of_object(&short_name(path, self.namespace), it));
            let now = now.unwrap_or_default();
            if now != *before {
                changed.insert(path.clone());
            }
            let differs_by_design = step == Step::Remove
                && (self.hooks.contains(path) || path.contains("/persistentvolumeclaims/"));
            if !differs_by_design {
                all.extend(now.clone());
            }
            *before = now;
        }
        let secrets = format!("/api/v1/namespaces/{}/secrets", self.namespace);
        for secret in self
            .api
            .list(&format!("{secrets}?labelSelector=owner%3Dhelm"))
        {
            all.extend(facts::of_record(&secret));
        }
        all.insert("order".into(), self.order(step, writes, &changed));
        all
    }

    /// Each write to a hook, with the word `objects` wherever others were changed.
    fn order(&self, step: Step, writes: &[Write], changed: &BTreeSet<String>) -> String {
        let mut order = Vec::new();
        for write in writes {
            let name = short_name(&write.path, self.namespace);
            let is_removal = step == Step::Remove;
            match (self.hooks.contains(&write.path), write.is_delete) {
                (true, false) => order.push(format!("create {name}")),
                (true, true) if !is_removal => order.push(format!("delete {name}")),
                (false, is_delete) if is_delete == is_removal && changed.contains(&write.path) => {
                    order.push("objects".to_owned());
                }
                _ => {}
            }
        }
        order.dedup_by(|a, b| a == "objects" && b == "objects");
        order.join(", ")
    }
}

impl Drop for Observer<'_> {
    fn drop(&mut self) {
        for path in self.objects.keys() {
            self.api.remove(path);
        }
        if !std::thread::panicking() {
            eventually("what the release left to go", || {
                self.objects.keys().all(|path| self.api.remove(path))
            });
        }
    }
}
