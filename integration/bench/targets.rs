//! What devloop aims for, checked against one run.

use crate::OPTIONS;
use crate::live::{BARE_BUILD, WITH_LIVE, WITHOUT_LIVE};
use crate::results::Results;
use crate::tools::Tool::{self, Devloop, Helm, Kubectl, Kustomize, Skaffold};

/// A measure is found by the start of its name, at the longest round trip.
enum Target {
    FasterThan(Tool, f64),
    AtMost(f64),
    /// At most this many round trips of time.
    RoundTrips(f64),
    /// At most this many times another of devloop's measures.
    Within(f64, &'static str),
    /// At most this many seconds more than another of devloop's measures.
    Above(f64, &'static str),
}
use Target::{Above, AtMost, FasterThan, RoundTrips, Within};

const TARGETS: [(&str, Target); 32] = [
    ("First deploy", FasterThan(Kubectl, 7.0)),
    ("Deploy with no change", FasterThan(Kubectl, 12.0)),
    ("Diff", FasterThan(Kubectl, 10.0)),
    ("Delete", FasterThan(Kubectl, 7.0)),
    ("Save to applied", AtMost(0.150)),
    ("Save beside a hung build", RoundTrips(2.0)),
    ("Memory while watching", AtMost(30.0)),
    ("End of the work to the end of wait", AtMost(0.020)),
    ("Page open: memory", AtMost(35.0)),
    ("Page open: CPU", AtMost(0.010)),
    ("Flood and stalled page: save to applied", AtMost(0.150)),
    (
        "Flood and stalled page: memory at 200,000",
        Within(1.1, "Before a flood: memory"),
    ),
    (
        "Start of dev, 1,600 globs",
        Within(8.0, "Start of dev, 200 globs"),
    ),
    (
        "Start of dev, 1,600 artifacts",
        Within(8.0, "Start of dev, 200 artifacts"),
    ),
    ("Helm install", FasterThan(Helm, 7.0)),
    ("Helm value saved", FasterThan(Helm, 80.0)),
    ("Helm uninstall", FasterThan(Helm, 2.0)),
    ("50 unchanged Helm releases", RoundTrips(10.0)),
    ("Kustomize 100 services", FasterThan(Kustomize, 50.0)),
    ("Kustomize CRDs", FasterThan(Kustomize, 10.0)),
    (
        "Kustomize 1,000 services",
        Within(13.0, "Kustomize 100 services"),
    ),
    ("Render ten modules", FasterThan(Skaffold, 10.0)),
    ("Save to synced file", FasterThan(Skaffold, 10.0)),
    ("Own time around a rebuild", FasterThan(Skaffold, 10.0)),
    (WITH_LIVE, Above(1.0, BARE_BUILD)),
    (WITH_LIVE, Within(0.33, WITHOUT_LIVE)),
    ("Cached build", FasterThan(Skaffold, 5.0)),
    ("Idle on 100,000 files: CPU", AtMost(0.010)),
    (
        "10,000 ConfigMaps: first deploy",
        Within(6.5, "2,000 ConfigMaps: first deploy"),
    ),
    (
        "10,000 ConfigMaps: memory",
        Within(5.0, "2,000 ConfigMaps: memory"),
    ),
    (
        "10,000 ConfigMaps: save to applied",
        Within(2.0, "200 ConfigMaps: save to applied"),
    ),
    (
        "Memory after 1,000 edits",
        Within(1.1, "Memory after 100 edits"),
    ),
];

/// One line for each target that this run measured.
pub fn verdicts(results: &Results) -> String {
    TARGETS
        .iter()
        .filter_map(|(name, target)| verdict(results, name, target))
        .collect()
}

fn verdict(results: &Results, name: &str, target: &Target) -> Option<String> {
    let ours = results.farthest(name, Devloop)?;
    let (is_met, detail) = match *target {
        FasterThan(peer, times) => {
            let ratio = results.farthest(name, peer)?.value / ours.value;
            (
                ratio >= times,
                format!(
                    "{ratio:.1} times faster than {}; wanted {times}",
                    peer.name()
                ),
            )
        }
        AtMost(limit) => (
            ours.value <= limit,
            format!("{ours}; wanted at most {}", ours.of_value(limit)),
        ),
        RoundTrips(limit) => {
            let longest = OPTIONS.round_trips.iter().max().filter(|time| **time > 0)?;
            let count = ours.value * 1000.0 / *longest as f64;
            (
                count <= limit,
                format!("{count:.1} round trips; wanted at most {limit}"),
            )
        }
        Above(seconds, other) => {
            let extra = ours.value - results.farthest(other, Devloop)?.value;
            (
                extra <= seconds,
                format!("{extra:.2} s more than \"{other}\"; wanted at most {seconds}"),
            )
        }
        Within(times, other) => {
            let ratio = ours.value / results.farthest(other, Devloop)?.value;
            (
                ratio <= times,
                format!("{ratio:.2} times \"{other}\"; wanted at most {times}"),
            )
        }
    };
    Some(format!(
        "{:6} {name}: {detail}\n",
        if is_met { "met" } else { "MISSED" }
    ))
}
