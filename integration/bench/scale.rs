//! How devloop's time and memory grow with the size of a project and the length of a session.

use std::time::Instant;

use crate::Bench;
use crate::dev::{Session, pause_until_quiet};
use crate::fixtures::{PLAIN_CONFIG, config_map, manifest_file, yaml};
use crate::results::Sample;
use crate::support::{Cluster, Project};
use crate::tools::Tool::Devloop;
use crate::tools::distant_project;

/// ConfigMaps, five to a file: no controller acts on them, so the cost is devloop's and the server's.
fn write_config_maps(project: &Project, files: usize) {
    for file in 0..files {
        let objects: Vec<_> = (0..5)
            .map(|n| config_map(&format!("map-{file}-{n}")))
            .collect();
        project.write(&manifest_file(file), yaml(&objects));
    }
    project.write("skaffold.yaml", PLAIN_CONFIG);
}

pub fn objects(bench: &mut Bench) {
    for (count, files) in [("200", 40), ("2,000", 400), ("10,000", 2000)] {
        bench.each(&[Devloop], |bench, tool| {
            let (project, proxy) = distant_project(&Cluster::private(&[]), 0);
            write_config_maps(&project, files);
            let runs = bench.options.runs;
            let mut add = |what: &str, sample| {
                let name = format!("{count} ConfigMaps: {what}");
                bench.results.add(&name, Some(0), tool, sample);
            };
            let (before, started) = (proxy.request_count(), Instant::now());
            let mut session = Session::start(tool, &project, &proxy, files);
            let requests = proxy.request_count() - before;
            add(
                "first deploy",
                Sample::time(started.elapsed()).with_requests(requests),
            );
            for _ in 0..runs {
                pause_until_quiet(&proxy, tool);
                add("save to applied", session.edit());
            }
            add("memory", session.memory());
            drop(session);
            add(
                "deploy with no change",
                tool.timed(&project, "run --status-check=false").0,
            );
        });
    }
}

pub fn edits(bench: &mut Bench) {
    bench.each(&[Devloop], |bench, tool| {
        let (project, proxy) = distant_project(&Cluster::shared(), 0);
        write_config_maps(&project, 40);
        let mut session = Session::start(tool, &project, &proxy, 40);
        for (name, more) in [
            ("Memory after 100 edits", 100),
            ("Memory after 1,000 edits", 900),
        ] {
            for _ in 0..more {
                session.edit();
            }
            bench.results.add(name, None, tool, session.memory());
        }
    });
}
