//! The life of 200 objects: first deploy, a deploy with no change, diff, and delete.

use std::time::Duration;

use crate::fixtures::{deployed, services, wait_for_pods, write_services};
use crate::results::Results;
use crate::support::Cluster;
use crate::tools::Tool::{self, Devloop, Kubectl, Skaffold, Tilt};
use crate::tools::proxied_project;
use crate::{Bench, OPTIONS, repeats};

pub fn run(bench: &mut Bench) {
    for &round_trip in &OPTIONS.round_trips {
        bench.each(&[Devloop, Kubectl, Skaffold, Tilt], |results, tool| {
            life_cycle(results, tool, round_trip)
        });
    }
}

fn life_cycle(results: &mut Results, tool: Tool, round_trip: u64) {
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
    let (project, proxy) = proxied_project(&Cluster::shared());
    proxy.set_round_trip(Duration::from_millis(round_trip));
    write_services(&project);
    let steps = [
        ("First deploy of 200 objects", Some(apply), services()),
        ("Deploy with no change", Some(apply), services()),
        ("Diff", diff, services()),
        ("Delete", Some(delete), 0),
    ];
    for _ in repeats() {
        for (name, arguments, services_after) in steps {
            let Some(arguments) = arguments else { continue };
            let before = proxy.request_count();
            let (time, _) = tool.timed(&project, arguments);
            let requests = proxy.requests_after(before);
            if requests.iter().any(|request| request.is_write()) {
                wait_for_pods(&project, services_after);
                assert_eq!(deployed(&project), services_after * 5, "{name}");
            }
            results.add(
                name,
                Some(round_trip),
                tool,
                time.with_requests(requests.len()),
            );
        }
    }
}
