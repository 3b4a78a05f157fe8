//! What the checks before a deletion cost in a cluster that is full of other people's objects.

use std::time::Duration;

use serde_json::{Value, json};

use crate::dev::{Session, pause_until_quiet};
use crate::fixtures::{PLAIN_CONFIG, five_objects, manifest_file, object, services, yaml};
use crate::results::{Results, Sample};
use crate::support::{Cluster, Exec, Project, Proxy};
use crate::tools::Tool::Devloop;
use crate::tools::proxied_project;
use crate::{Bench, OPTIONS, sized};

const RUN: &str = "run --status-check=false";
const PATIENCE: Duration = Duration::from_secs(900);
/// How many kubectl processes fill the cluster.
const FILLERS: usize = 8;

pub fn run(bench: &mut Bench) {
    let cluster = Cluster::private(&[]);
    bench.each(&[Devloop], |results, _| {
        life_cycle(results, "Empty cluster", proxied_project(&cluster));
        let (project, proxy) = proxied_project(&cluster);
        fill(&project);
        life_cycle(results, "Crowded cluster", (project, proxy));
    });
}

fn life_cycle(results: &mut Results, cluster: &str, (project, proxy): (Project, Proxy)) {
    let measure = |results: &mut Results, what: &str, arguments: &str, outcome: &str| {
        let sample = peak_memory(&project, &proxy, arguments, outcome);
        results.add(
            &format!("{cluster}: peak memory of {what}"),
            Some(0),
            Devloop,
            sample,
        );
    };
    project.write("skaffold.yaml", PLAIN_CONFIG);
    for index in 0..services() {
        project.write(
            &manifest_file(index),
            five_objects(&format!("service-{index}")),
        );
    }
    let count = services() * 5;
    measure(results, "a first deploy", RUN, &format!("{count} created"));
    let mut session = Session::start(Devloop, &project, &proxy, services());
    pause_until_quiet(&proxy, Devloop);
    results.add(
        &format!("{cluster}: save to applied"),
        Some(0),
        Devloop,
        session.edit(),
    );
    session.stop();
    project.remove(&manifest_file(0));
    measure(results, "a deploy that prunes", RUN, "5 pruned");
    measure(
        results,
        "a delete",
        "delete",
        &format!("{} deleted", count - 5),
    );

    let namespace = object("v1", "Namespace", "@ID@-own", Value::Null);
    project.write(&manifest_file(0), yaml(&[namespace]));
    Devloop.timed(&project, &format!("{RUN} -n @ID@-own"));
    measure(
        results,
        "a delete with a Namespace",
        "delete -n @ID@-own",
        "deleted Namespace",
    );
}

/// GNU `time` reports it in kilobytes.
fn peak_memory(project: &Project, proxy: &Proxy, arguments: &str, outcome: &str) -> Sample {
    let mut command = project.program("time", "-f %M -o ../memory");
    command.arg(std::path::absolute(&OPTIONS.binary).unwrap());
    command.args(project.expand(arguments).split(' '));
    let before = proxy.request_count();
    command
        .start()
        .finish_within(PATIENCE)
        .succeeds()
        .says(outcome);
    let kilobytes: f64 = project.read("../memory").trim().parse().unwrap();
    Sample::megabytes(kilobytes * 1024.0 / 1e6).with_requests(proxy.request_count() - before)
}

/// The ConfigMaps go to the project's own namespace, where they are most in the way.
fn fill(project: &Project) {
    let config_map = |number| {
        let metadata = json!({"name": format!("foreign-{number}")});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": "x".repeat(200)}})
    };
    let objects: Vec<_> = (0..sized(20_000))
        .map(config_map)
        .chain((0..sized(300)).map(definition))
        .collect();
    let create = |(index, objects): (usize, &[Value])| {
        let file = format!("../foreign-{index}.json");
        project.write(
            &file,
            json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        );
        project
            .admin(&format!("create --validate=false -o name -f {file}"))
            .start()
    };
    let fillers: Vec<_> = objects
        .chunks(objects.len().div_ceil(FILLERS))
        .enumerate()
        .map(create)
        .collect();
    for filler in fillers {
        filler.finish_within(PATIENCE).succeeds();
    }
}

/// Ten kinds to a group, as an operator might have.
fn definition(number: usize) -> Value {
    let (group, plural) = (
        format!("operator{}.example.com", number / 10),
        format!("things{number}"),
    );
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let spec = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": format!("Thing{number}"), "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let name = format!("{plural}.{group}");
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &name,
        json!({"spec": spec}),
    )
}
