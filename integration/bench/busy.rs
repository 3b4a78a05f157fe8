//! A save in `dev` while one artifact's build hangs and another service's rollout has failed.

use std::time::Duration;

use serde_json::json;

use crate::dev::{Session, pause_until_quiet};
use crate::fixtures::{config_map, deployment, yaml};
use crate::images::{ENDLESS_BUILD, can_build, wait_for_endless_build, write_config};
use crate::support::{Cluster, Docker, Exec};
use crate::tools::Tool::Devloop;
use crate::tools::proxied_project;
use crate::{Bench, OPTIONS, repeats};

pub fn run(bench: &mut Bench) {
    if !can_build() {
        return;
    }
    bench.each(&[Devloop], |results, tool| {
        let (mut project, proxy) = proxied_project(&Cluster::shared());
        let _docker = Docker::for_project(&mut project);
        // With no node its pod never starts, so the controller fails the rollout after a second.
        let mut failing = deployment("failing");
        failing["spec"]["progressDeadlineSeconds"] = json!(1);
        let waiting = deployment("@ID@-slow");
        project
            .write("settings.yaml", yaml(&[config_map("settings")]))
            .write(
                "services.yaml",
                yaml(&[config_map("failing"), failing, waiting]),
            )
            .write("slow/main.txt", "source");
        let custom = json!({"buildCommand": ENDLESS_BUILD});
        let artifact = json!({"image": "@ID@-slow", "context": "slow", "custom": custom});
        write_config(&project, &[artifact], &["settings.yaml", "services.yaml"]);

        let mut dev = tool.command(&project, "dev").start();
        wait_for_endless_build(&project);
        dev.wait_for_anywhere("error:");
        let mut session = Session::attach(tool, &project, &proxy, dev, "settings.yaml");
        for &round_trip in &OPTIONS.round_trips {
            proxy.set_round_trip(Duration::from_millis(round_trip));
            for _ in repeats() {
                pause_until_quiet(&proxy, tool);
                let name = "Save beside a hung build and a failed rollout";
                results.add(name, Some(round_trip), tool, session.save());
            }
        }
        session.stop();
    });
}
