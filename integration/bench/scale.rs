//! How devloop's time and memory grow with the size of a project and the length of a session.

use std::time::Instant;

use crate::dev::{Session, pause_until_quiet};
use crate::fixtures::{PLAIN_CONFIG, config_map, manifest_file, yaml};
use crate::results::Sample;
use crate::support::{Cluster, Project};
use crate::tools::Tool::Devloop;
use crate::tools::proxied_project;
use crate::{Bench, repeats, sized};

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
    let cluster = Cluster::private(&[]);
    for (count, files) in [
        ("200", sized(40)),
        ("2,000", sized(400)),
        ("10,000", sized(2000)),
    ] {
        bench.each(&[Devloop], |results, tool| {
            let (project, proxy) = proxied_project(&cluster);
            write_config_maps(&project, files);
            let mut add = |what: &str, sample| {
                results.add(
                    &format!("{count} ConfigMaps: {what}"),
                    Some(0),
                    tool,
                    sample,
                )
            };
            let (before, started) = (proxy.request_count(), Instant::now());
            let mut session = Session::start(tool, &project, &proxy, files);
            add(
                "first deploy",
                Sample::time(started.elapsed()).with_requests(proxy.request_count() - before),
            );
            for _ in repeats() {
                pause_until_quiet(&proxy, tool);
                add("save to applied", session.edit());
            }
            add("memory", session.memory());
            session.stop();
            let objects = || {
                project
                    .kubectl("get configmaps -l bench --no-headers")
                    .succeeds()
                    .stdout
                    .lines()
                    .count()
            };
            assert_eq!(objects(), files * 5);
            for (what, arguments) in [
                ("deploy with no change", "run --status-check=false"),
                ("delete", "delete"),
            ] {
                let before = proxy.request_count();
                let (time, _) = tool.timed(&project, arguments);
                add(what, time.with_requests(proxy.request_count() - before));
            }
            assert_eq!(objects(), 0);
        });
    }
}

pub fn edits(bench: &mut Bench) {
    bench.each(&[Devloop], |results, tool| {
        let (project, proxy) = proxied_project(&Cluster::shared());
        write_config_maps(&project, 40);
        let mut session = Session::start(tool, &project, &proxy, 40);
        for (name, more) in [
            ("Memory after 100 edits", 100),
            ("Memory after 1,000 edits", 900),
        ] {
            for _ in 0..sized(more) {
                session.edit();
            }
            results.add(name, None, tool, session.memory());
        }
    });
}
