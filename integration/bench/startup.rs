//! How the start of `dev` grows with the number of globs and artifacts.

use std::time::Instant;

use serde_json::{Value, json};

use crate::dev::{IDLE, Session};
use crate::fixtures::{config_map, yaml};
use crate::images::{ENDLESS_BUILD, can_build, wait_for_endless_build};
use crate::results::Sample;
use crate::support::{Cluster, Docker, Exec, Project};
use crate::tools::Tool::Devloop;
use crate::tools::proxied_project;
use crate::{Bench, repeats, sized};

const SIZES: [(&str, usize); 2] = [("200", 200), ("1,600", 1600)];

pub fn run(bench: &mut Bench) {
    for (label, count) in SIZES {
        bench.each(&[Devloop], |results, tool| {
            for _ in repeats() {
                let name = format!("Start of dev, {label} globs");
                results.add(&name, Some(0), tool, with_globs(sized(count)));
            }
        });
    }
    if !can_build() {
        return;
    }
    for (label, count) in SIZES {
        bench.each(&[Devloop], |results, tool| {
            for _ in repeats() {
                let name = format!("Start of dev, {label} artifacts");
                results.add(&name, Some(0), tool, with_artifacts(sized(count)));
            }
        });
    }
}

/// The files hold no objects, so the server's time does not count.
fn with_globs(count: usize) -> Sample {
    let folders: Vec<_> = (0..count).map(|number| format!("k8s/{number}")).collect();
    let prepare = |project: &mut Project| {
        for folder in &folders {
            project.write(&format!("{folder}/empty.yaml"), "# Nothing yet.\n");
        }
    };
    let globs = folders.iter().map(|folder| format!("{folder}/*.yaml"));
    time_until_first_save(prepare, globs.collect(), Vec::new())
}

/// The first build never ends, so the builder's time does not count.
fn with_artifacts(count: usize) -> Sample {
    let contexts: Vec<_> = (0..count).map(|number| format!("app{number}")).collect();
    let prepare = |project: &mut Project| {
        for context in &contexts {
            project.write(&format!("{context}/main.txt"), context);
        }
        Docker::for_project(project)
    };
    let artifact = |context: &String| {
        let custom = json!({"buildCommand": ENDLESS_BUILD});
        json!({"image": format!("@ID@-{context}"), "context": context, "custom": custom})
    };
    let artifacts = contexts.iter().map(artifact).collect();
    time_until_first_save(prepare, Vec::new(), artifacts)
}

/// Saves a manifest once `dev` is idle or building. Its write shows that all is watched.
fn time_until_first_save<T>(
    prepare: impl FnOnce(&mut Project) -> T,
    mut manifests: Vec<String>,
    artifacts: Vec<Value>,
) -> Sample {
    let (mut project, proxy) = proxied_project(&Cluster::shared());
    let _prepared = prepare(&mut project);
    project.write("settings.yaml", yaml(&[config_map("settings")]));
    manifests.insert(0, "settings.yaml".into());
    let config = json!({
        "apiVersion": "skaffold/v4beta11",
        "kind": "Config",
        "build": {"artifacts": artifacts, "local": {"push": false, "concurrency": 1}},
        "manifests": {"rawYaml": manifests},
    });
    project.write("skaffold.yaml", yaml(&[config]));
    let started = Instant::now();
    let mut dev = Devloop.command(&project, "dev --tag 1").start();
    if artifacts.is_empty() {
        dev.wait_for(IDLE);
    } else {
        wait_for_endless_build(&project);
    }
    let mut session = Session::attach(Devloop, &project, &proxy, dev, "settings.yaml");
    session.save();
    let time = Sample::time(started.elapsed());
    session.stop();
    time
}
