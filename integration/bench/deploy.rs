//! The life of 200 objects: first deploy, a deploy with no change, diff, and delete.

use std::time::Duration;

use crate::Bench;
use crate::fixtures::{SERVICES, deployed, write_services};
use crate::support::Cluster;
use crate::tools::Tool::{self, Devloop, Kubectl, Skaffold, Tilt};
use crate::tools::distant_project;

/// The controllers share the cores, and go on working after a tool has exited.
const CONTROLLERS_REST: Duration = Duration::from_millis(1500);

pub fn run(bench: &mut Bench) {
    bench.each_round_trip(&[Devloop, Kubectl, Skaffold, Tilt], life_cycle);
}

fn life_cycle(bench: &mut Bench, tool: Tool, round_trip: u64) {
    let (apply, diff, delete) = match tool {
        Kubectl => (
            "apply --server-side -f k8s",
            Some("diff --server-side -f k8s"),
            "delete --wait=false -f k8s",
        ),
        Tilt => ("ci --port 0", None, "down"),
        _ => (
            "run --status-check=false",
            (tool == Devloop).then_some("diff"),
            "delete",
        ),
    };
    let (project, proxy) = distant_project(&Cluster::shared(), round_trip);
    write_services(&project);
    let steps = [
        ("First deploy of 200 objects", Some(apply), SERVICES * 5),
        ("Deploy with no change", Some(apply), SERVICES * 5),
        ("Diff", diff, SERVICES * 5),
        ("Delete", Some(delete), 0),
    ];
    for _ in bench.repeats() {
        for (name, arguments, objects_after) in steps {
            let Some(arguments) = arguments else { continue };
            let before = proxy.request_count();
            let (time, _) = tool.timed(&project, arguments);
            let requests = proxy.requests_after(before);
            assert_eq!(deployed(&project), objects_after, "{name}");
            let sample = time.with_requests(requests.len());
            bench.results.add(name, Some(round_trip), tool, sample);
            if requests.iter().filter(|it| it.is_write()).count() >= SERVICES {
                std::thread::sleep(CONTROLLERS_REST);
            }
        }
    }
}
