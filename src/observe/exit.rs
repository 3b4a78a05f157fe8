//! Says why a container ended. Its status has only an exit code; who stopped it is in the pod's events.

use super::messages::{Meaning, meaning};
use super::model::CoreEvent;
use super::pod::{Exit, Pod};

/// The exit codes after SIGKILL and SIGTERM.
const KILLED: i32 = 137;
const TERMINATED: i32 = 143;

/// Who ended a container.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EndedBy {
    Itself,
    Probe,
    Hook,
    Memory,
    Node,
}

/// The text continues a sentence that starts with "container x". `events` are the pod's.
pub fn describe(
    pod: &Pod,
    container: &str,
    exit: &Exit,
    events: &[&CoreEvent],
) -> (EndedBy, String) {
    let limit = (pod.container(container)).and_then(|it| it.resources.limits.memory.as_ref());
    let code = exit.exit_code;
    match (&*exit.reason, limit) {
        ("OOMKilled", Some(limit)) => {
            let text = format!("ran out of memory, and was killed at its limit of {limit}");
            return (EndedBy::Memory, text);
        }
        ("OOMKilled", None) => return (EndedBy::Memory, "ran out of memory".into()),
        ("StartError" | "ContainerCannotRun", _) => {
            let text = format!("could not start: {}", exit.message.trim());
            return (EndedBy::Itself, text);
        }
        _ => {}
    }
    if code != 0 && !pod.status.reason.is_empty() {
        let text = format!("was stopped by the node: {}", pod.status.message.trim());
        return (EndedBy::Node, text);
    }
    let events = Vec::from_iter(events.iter().copied().filter(|it| it.is_about(container)));
    match (kill(exit, &events), limit) {
        (Some(kill), _) => kill,
        // Some runtimes miss the kernel's notice, and report a plain SIGKILL.
        (None, Some(limit)) if code == KILLED => (
            EndedBy::Memory,
            format!("was killed (exit code {code}), perhaps at its memory limit of {limit}"),
        ),
        (None, _) => (EndedBy::Itself, format!("exited with code {code}")),
    }
}

fn kill(exit: &Exit, events: &[&CoreEvent]) -> Option<(EndedBy, String)> {
    // Repeats of an event are merged into one, with the times of the first and the last.
    let during_run = events.iter().filter(|event| {
        event.last_timestamp >= exit.started_at && event.first_timestamp <= exit.finished_at
    });
    let said = during_run.map(|event| meaning(&event.message));
    let has_signal = matches!(exit.exit_code, KILLED | TERMINATED);
    let (_, probe) = said
        .filter_map(|said| match said {
            Meaning::KilledByHook => Some((0, None)),
            Meaning::KilledByProbe(probe) => Some((0, Some(probe))),
            // The kubelet drops the events of a pod that has had many.
            Meaning::ProbeFailed { probe, .. } if has_signal && probe != "Readiness" => {
                Some((1, Some(probe)))
            }
            _ => None,
        })
        .min()?;
    let Some(probe) = probe else {
        let text = "was killed because its postStart hook failed";
        return Some((EndedBy::Hook, text.into()));
    };
    let failures = events.iter().filter_map(|it| match meaning(&it.message) {
        Meaning::ProbeFailed { probe: of, why } if of.eq_ignore_ascii_case(probe) => {
            Some((&it.last_timestamp, why.trim()))
        }
        _ => None,
    });
    let text = format!("was killed by its {} probe", probe.to_lowercase());
    Some(match failures.max().filter(|(_, why)| !why.is_empty()) {
        Some((_, why)) => (EndedBy::Probe, format!("{text}: {why}")),
        None => (EndedBy::Probe, text),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exit_is_blamed_only_on_what_happened_during_its_run() {
        const KILLING: &str = "Container app failed liveness probe, will be restarted";
        const UNHEALTHY: &str = "Liveness probe failed: no answer";
        const BY_PROBE: &str = "was killed by its liveness probe: no answer";
        // The run lasts from second 3 to second 6.
        #[rustfmt::skip]
        let cases = [
            (0, vec![("app", 4, UNHEALTHY), ("app", 5, KILLING)], BY_PROBE),
            (137, vec![("app", 4, UNHEALTHY)], BY_PROBE),
            (1, vec![("app", 4, UNHEALTHY)], "exited with code 1"),
            (1, vec![("app", 2, KILLING)], "exited with code 1"),
            (1, vec![("app", 7, KILLING)], "exited with code 1"),
            (1, vec![("other", 5, KILLING)], "exited with code 1"),
            (143, vec![("app", 4, "FailedPostStartHook")], "was killed because its postStart hook failed"),
            (137, vec![("app", 4, "Readiness probe failed: 500")], "was killed (exit code 137), perhaps at its memory limit of 1Gi"),
        ];
        let pod = "spec: {containers: [{name: app, resources: {limits: {memory: 1Gi}}}]}";
        let pod: Pod = serde_yaml::from_str(pod).unwrap();
        let time = |second: u8| Some(format!("2026-01-01T00:00:0{second}Z"));
        for (exit_code, events, expected) in cases {
            let exit = Exit {
                exit_code,
                started_at: time(3),
                finished_at: time(6),
                ..Exit::default()
            };
            let events = Vec::from_iter(events.into_iter().map(|(container, second, message)| {
                let mut event = CoreEvent::default();
                event.involved_object.field_path = format!("spec.containers{{{container}}}");
                event.message = message.into();
                (event.first_timestamp, event.last_timestamp) = (time(second), time(second));
                event
            }));
            let (_, text) = describe(&pod, "app", &exit, &Vec::from_iter(&events));
            assert_eq!(text, expected, "{events:?}");
        }
    }
}
