//! Finds the container that keeps a pod from running, and what is wrong with it. No I/O.

use super::pod_problem::{Cause, Run};
use super::rollout::Kind;
use crate::observe::exit::describe;
use crate::observe::messages::{Meaning, is_failed_pull, meaning};
use crate::observe::model::CoreEvent;
use crate::observe::pod::{ContainerStatus, Pod};

/// `events` are the pod's.
pub fn worst(kind: Kind, pod: &Pod, events: &[&CoreEvent]) -> Option<(Cause, String)> {
    let problems = pod.statuses().filter_map(|status| {
        let (cause, message) =
            waiting(pod, status, events).or_else(|| ended(kind, pod, status, events))?;
        // The others are stopped because of the one that ended first, and sidecars last of all.
        let is_sidecar = pod.sidecars().any(|it| it.name == status.name);
        let ended_at = status.last_exit().map(|exit| &exit.finished_at);
        let rank = (
            !cause.is_certain(),
            cause == Cause::Slow,
            is_sidecar,
            ended_at,
        );
        Some((rank, (cause, message)))
    });
    problems.min_by_key(|(rank, _)| *rank).map(|(_, it)| it)
}

fn waiting(pod: &Pod, status: &ContainerStatus, events: &[&CoreEvent]) -> Option<(Cause, String)> {
    let (name, waiting) = (&status.name, status.state.waiting.as_ref()?);
    let lasting = |cause, why: &str| match meaning(why) {
        Meaning::Temporary | Meaning::BackingOff => Cause::Slow,
        _ => cause,
    };
    match &*waiting.reason {
        "ErrImagePull"
        | "ImagePullBackOff"
        | "ErrImageNeverPull"
        | "InvalidImageName"
        | "RegistryUnavailable"
        | "SignatureValidationFailed" => {
            let image = &pod.container(name)?.image;
            // While an older kubelet backs off, only an event still holds the registry's answer.
            let pulls = events
                .iter()
                .filter(|it| is_failed_pull(&it.message, image));
            let why = match pulls.max_by_key(|it| it.time()) {
                Some(pull) if meaning(&waiting.message) == Meaning::BackingOff => &pull.message,
                _ => &waiting.message,
            };
            let message = format!("cannot pull image {image}: {why}");
            Some((lasting(Cause::Image, why), message))
        }
        "CreateContainerConfigError" | "CreateContainerError" => Some((
            lasting(Cause::Settings, &waiting.message),
            format!("container {name} cannot start: {}", waiting.message),
        )),
        _ => None,
    }
}

fn ended(
    kind: Kind,
    pod: &Pod,
    status: &ContainerStatus,
    events: &[&CoreEvent],
) -> Option<(Cause, String)> {
    let name = &status.name;
    // The end of a pod's deletion is no fault of its containers.
    let latest = (status.state.terminated.as_ref()).filter(|_| !pod.metadata.is_terminating());
    let exit = latest.or(status.last_state.terminated.as_ref())?;
    let (ended_by, how) = describe(pod, name, exit, events);
    let run = Run {
        container: name.clone(),
        id: exit.container_id.clone(),
        is_previous: latest.is_none(),
        ended_by,
    };
    let is_backing_off =
        (status.state.waiting.as_ref()).is_some_and(|it| it.reason == "CrashLoopBackOff");
    if exit.exit_code == 0 && !is_backing_off && !run.was_killed() {
        return None;
    }
    let has_ended_again = status.restart_count > 0 && !status.is_running();
    Some(if has_ended_again && kind != Kind::Job {
        let verb = match exit.exit_code == 0 || run.was_killed() {
            true => "restarting",
            false => "crashing",
        };
        let message = format!("container {name} keeps {verb}: it {how}");
        (Cause::CrashLoop(run), message)
    } else {
        (Cause::Exit(run), format!("container {name} {how}"))
    })
}
