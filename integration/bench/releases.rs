//! Helm releases: the life of one with 200 objects, and a run of 50 that have not changed.

use std::time::Duration;

use serde_json::{Value, json};

use crate::dev::{IDLE, Session, pause_until_quiet};
use crate::fixtures::{
    config_map, deployed, five_objects, revision, services, wait_for_pods, yaml,
};
use crate::results::Results;
use crate::support::{Cluster, Exec, Project};
use crate::tools::Tool::{self, Devloop, Helm};
use crate::tools::proxied_project;
use crate::{Bench, OPTIONS, repeats, sized};

const RUN: &str = "run --status-check=false";
const FROM_VALUES: &str = "{{ .Values.revision }}";

pub fn run(bench: &mut Bench) {
    if !Helm.is_installed() {
        return eprintln!("Skipped: this needs helm.");
    }
    for &round_trip in &OPTIONS.round_trips {
        bench.each(&[Devloop, Helm], |results, tool| {
            for _ in repeats() {
                life_cycle(results, tool, round_trip);
            }
        });
    }
    bench.each(&[Devloop], unchanged);
}

fn life_cycle(results: &mut Results, tool: Tool, round_trip: u64) {
    let (project, proxy) = proxied_project(&Cluster::shared());
    let mut templates: Vec<_> = (0..services())
        .map(|number| five_objects(&format!("app-{number}")))
        .collect();
    let middle = &mut templates[services() / 2];
    *middle = middle.replace(&revision(0), FROM_VALUES);
    write_releases(&project, &[write_chart(&project, "shop", &templates)]);
    proxy.set_round_trip(Duration::from_millis(round_trip));
    let timed = |arguments| {
        let before = proxy.request_count();
        let (time, _) = tool.timed(&project, arguments);
        time.with_requests(proxy.request_count() - before)
    };
    let mut add = |name, sample| results.add(name, Some(round_trip), tool, sample);
    let (install, delete) = match tool {
        Helm => ("install shop ./shop -f shop.yaml", "uninstall shop"),
        _ => (RUN, "delete"),
    };

    add("Helm install of 200 objects", timed(install));
    wait_for_pods(&project, services());
    assert_eq!(deployed(&project), services() * 5);

    if tool == Helm {
        project.edit("shop.yaml", &revision(0), &revision(1));
        add(
            "Helm value saved",
            timed("upgrade shop ./shop -f shop.yaml"),
        );
    } else {
        let arguments = "dev --status-check=false --cleanup=false";
        let mut dev = tool.command(&project, arguments).start();
        dev.wait_for(IDLE);
        let mut session = Session::attach(tool, &project, &proxy, dev, "shop.yaml");
        for _ in repeats() {
            pause_until_quiet(&proxy, tool);
            add("Helm value saved", session.edit());
        }
        session.stop();
    }
    let edited = format!("configmap/app-{}", services() / 2);
    assert_ne!(project.field(&edited, "/data/REVISION"), revision(0));

    add("Helm uninstall", timed(delete));
    wait_for_pods(&project, 0);
    assert_eq!(deployed(&project), 0);
}

fn unchanged(results: &mut Results, tool: Tool) {
    let (project, proxy) = proxied_project(&Cluster::shared());
    let release = |number| {
        let name = format!("part-{number}");
        let template = yaml(&[config_map(&name)]).replace(&revision(0), FROM_VALUES);
        write_chart(&project, &name, &[template])
    };
    write_releases(&project, &Vec::from_iter((0..sized(50)).map(release)));
    tool.timed(&project, RUN);
    assert_eq!(deployed(&project), sized(50));
    for &round_trip in &OPTIONS.round_trips {
        proxy.set_round_trip(Duration::from_millis(round_trip));
        for _ in repeats() {
            let before = proxy.request_count();
            let (time, _) = tool.timed(&project, RUN);
            let time = time.with_requests(proxy.request_count() - before);
            results.add("50 unchanged Helm releases", Some(round_trip), tool, time);
        }
    }
}

/// Writes a chart in the folder `name` and its values in `name.yaml`, and returns its release.
fn write_chart(project: &Project, name: &str, templates: &[String]) -> Value {
    let metadata = json!({"apiVersion": "v2", "name": name, "version": "1.0.0"});
    project.write(&format!("{name}/Chart.yaml"), yaml(&[metadata]));
    for (number, template) in templates.iter().enumerate() {
        project.write(&format!("{name}/templates/{number:04}.yaml"), template);
    }
    let values = format!("{name}.yaml");
    project.write(&values, yaml(&[json!({"revision": revision(0)})]));
    json!({"name": name, "chartPath": name, "valuesFiles": [values]})
}

fn write_releases(project: &Project, releases: &[Value]) {
    let config = json!({
        "apiVersion": "skaffold/v4beta11",
        "kind": "Config",
        "deploy": {"helm": {"releases": releases}},
    });
    project.write("skaffold.yaml", yaml(&[config]));
}
