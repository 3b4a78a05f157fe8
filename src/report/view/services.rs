//! Works out each service's row from its tasks, pods and ports.

use std::net::{Ipv4Addr, SocketAddr};

use jiff::Timestamp;

use super::{Artifact, Pod, Problem, Service, ServiceKind, State, Step, Url};
use crate::event::{self, Current, Drift, Hold, Phase, Port, Progress, Status, Summary, Task};
use crate::manifest::ObjectId;
use crate::report::wording;

/// What the status holds about one service.
#[derive(Default, Clone)]
struct Facts<'a> {
    tasks: Vec<(&'a Task, &'a Current)>,
    urls: Vec<Url>,
    drifted: Vec<String>,
}

pub fn of(status: &Status) -> Vec<Service> {
    let (services, index) = (status.services.all(), status.services.index());
    let mut facts = vec![Facts::default(); services.len()];
    let has_failed_objects = status.failed().any(|task| matches!(task, Task::Apply(_)));
    for (task, current) in status.tasks() {
        let is_repeated = match (task, &current.phase) {
            (Task::Deploy, Phase::Failed(_)) => has_failed_objects,
            (Task::Release(id), Phase::Failed(_)) => {
                matches!(
                    status.phase(&Task::Apply(id.clone())),
                    Some(Phase::Failed(_))
                )
            }
            _ => false,
        };
        for place in index.of_task(task).iter().filter(|_| !is_repeated) {
            facts[*place].tasks.push((task, current));
        }
    }
    for port in &status.ports {
        for place in index.of_object(&port.id) {
            facts[*place].urls.push(url(port));
        }
    }
    for (id, drift) in &status.drifted {
        let verb = match drift {
            Drift::Changed => "changed",
            Drift::Deleted => "deleted",
        };
        for place in index.of_object(id) {
            facts[*place]
                .drifted
                .push(format!("someone else {verb} {id}"));
        }
    }
    let rows = services.iter().zip(facts);
    rows.map(|(service, facts)| row(status, service, facts))
        .collect()
}

fn row(status: &Status, service: &event::Service, facts: Facts) -> Service {
    let parts = &*service.parts;
    let pods = (parts.workload.as_ref()).map_or(&[][..], |id| status.pods(id));
    let (of_images, of_objects): (Vec<_>, Vec<_>) =
        (facts.tasks.iter().copied()).partition(|(task, _)| task.artifact().is_some());
    let (mut problems, mut waits) = (Vec::new(), Vec::new());
    for (task, current) in &facts.tasks {
        match &current.phase {
            Phase::Failed(error) => problems.push(Problem::of(Some(task), error)),
            Phase::Held(hold) => {
                waits.push(format!("{} {}", wording::name(task), wording::hold(hold)))
            }
            _ => {}
        }
    }
    let artifact = |name: &String| Artifact {
        name: name.clone(),
        image: match status
            .success(&Task::Build(name.clone()))
            .map(|it| &it.summary)
        {
            Some(Summary::Built(image) | Summary::Cached(image)) => Some(image.to_string()),
            _ => None,
        },
    };
    let mut row = Service {
        name: service.name.clone(),
        kind: parts.kind,
        state: State::Ready,
        summary: String::new(),
        paused: status.is_paused(service),
        can_restart: parts.workload.as_ref().is_some_and(ObjectId::can_restart),
        context: parts.context.clone(),
        workload: parts.workload.clone(),
        release: parts.release.as_ref().map(|id| id.name.clone()),
        artifacts: parts.artifacts.iter().map(artifact).collect(),
        build: current_step(&of_images).or_else(|| last_build(status, parts)),
        rollout: current_step(&of_objects).or_else(|| last_rollout(status, parts, pods)),
        pods: pods.into(),
        restarts: pods.iter().map(|pod| pod.restarts).sum(),
        urls: facts.urls,
        updated_at: updated_at(status, parts, pods),
        problems,
        waits,
        drifted: facts.drifted,
        objects: (parts.workload.iter().chain(&parts.objects))
            .map(ObjectId::to_string)
            .collect(),
    };
    (row.state, row.summary) = judge(&row, &facts.tasks);
    let is_starting = status.saves.newest_first().next().is_none() && row.objects.is_empty();
    if row.kind == ServiceKind::Project && is_starting && status.services.all().len() == 1 {
        (row.state, row.summary) = (State::Working, "starting".into());
    }
    let awaits_deploy =
        row.kind == ServiceKind::Artifact && status.success(&Task::Deploy).is_none();
    if awaits_deploy && row.state == State::Ready {
        (row.state, row.summary) = (State::Waiting, "not deployed yet".into());
    }
    row
}

/// A running build comes before a failure, as it may be the fix.
fn judge(row: &Service, tasks: &[(&Task, &Current)]) -> (State, String) {
    let mut running = tasks
        .iter()
        .filter(|(_, it)| state_of(&it.phase) == State::Working);
    let building = running.clone().find(|(task, _)| task.artifact().is_some());
    let working = |(task, current): &(&Task, &Current)| {
        let text = format!("{}: {}", wording::name(task), doing(task, &current.phase));
        (State::Working, text)
    };
    let mut pods = row.pods.iter().filter(|pod| pod.is_current());
    let failing = pods.clone().find(|pod| pod.failing);
    let of_pod = |state, pod: &Pod| (state, format!("pod {}: {}", pod.name, pod.status));
    let unready = |pod: &Pod| (State::Waiting, format!("pod {} is not ready", pod.name));
    let wait = row.waits.first().or(row.drifted.first());
    let paused = || (State::Paused, wait.map_or("paused".into(), String::clone));
    (building.map(working))
        .or_else(|| {
            row.problems
                .first()
                .map(|it| (State::Failed, it.headline()))
        })
        .or_else(|| running.next().map(working))
        .or_else(|| failing.map(|pod| of_pod(State::Failed, pod)))
        .or_else(|| row.paused.then(paused))
        .or_else(|| wait.map(|text| (State::Waiting, text.clone())))
        .or_else(|| pods.find(|pod| !pod.ready).map(unready))
        .unwrap_or((State::Ready, String::new()))
}

fn state_of(phase: &Phase) -> State {
    match phase {
        Phase::Failed(_) => State::Failed,
        Phase::Held(Hold::Paused) => State::Paused,
        Phase::Held(_) => State::Waiting,
        _ => State::Working,
    }
}

fn doing(task: &Task, phase: &Phase) -> String {
    match (task, phase) {
        (_, Phase::Failed(_)) => "failed",
        (_, Phase::Held(Hold::Paused)) => "paused",
        (_, Phase::Held(_)) => "waiting",
        (Task::Test(_), Phase::Progress(Progress::Running) | Phase::Started) => "testing",
        (_, Phase::Progress(progress)) => return wording::doing(task, progress),
        (Task::Build(_) | Task::Tag(_), _) => "building",
        (Task::Sync(_), _) => "syncing",
        (Task::Rollout(_), _) => "rolling out",
        (Task::Config | Task::Load(_), _) => "loading",
        (Task::Render, _) => "rendering",
        (Task::Deploy | Task::Apply(_) | Task::Release(_), _) => "applying",
        _ => "running",
    }
    .into()
}

fn current_step(tasks: &[(&Task, &Current)]) -> Option<Step> {
    let (task, current) = tasks.iter().min_by_key(|(_, it)| {
        let state = state_of(&it.phase);
        (state != State::Working, state)
    })?;
    Some(Step {
        state: state_of(&current.phase),
        detail: doing(task, &current.phase),
        since: Some(current.since),
    })
}

fn last_build(status: &Status, parts: &event::Parts) -> Option<Step> {
    let tasks = parts.artifacts.iter();
    let tasks = tasks.flat_map(|name| [Task::Build(name.clone()), Task::Sync(name.clone())]);
    let last = (tasks.filter_map(|task| status.success(&task))).max_by_key(|it| it.time)?;
    let detail = match last.summary {
        Summary::Cached(_) => "cached".into(),
        Summary::Synced(_) => format!("synced in {} ms", last.elapsed.as_millis()),
        _ => format!("built in {:.1}s", last.elapsed.as_secs_f64()),
    };
    Some(Step {
        state: State::Ready,
        detail,
        since: Some(last.time),
    })
}

/// Pods tell more than a rollout that ended a while ago.
fn last_rollout(status: &Status, parts: &event::Parts, pods: &[Pod]) -> Option<Step> {
    let success = status.success(&Task::Rollout(parts.workload.clone()?));
    let current: Vec<_> = pods.iter().filter(|pod| pod.is_current()).collect();
    let ready = current.iter().filter(|pod| pod.ready).count();
    let state = match () {
        () if current.iter().any(|pod| pod.failing) => State::Failed,
        () if ready < current.len() => State::Waiting,
        () => State::Ready,
    };
    let detail = match success.map(|it| &it.summary) {
        _ if !current.is_empty() => format!("{ready}/{} ready", current.len()),
        Some(Summary::Ready(text)) => text.clone(),
        _ => "not checked".into(),
    };
    (success.is_some() || !current.is_empty()).then(|| Step {
        state,
        detail,
        since: success.map(|it| it.time),
    })
}

fn updated_at(status: &Status, parts: &event::Parts, pods: &[Pod]) -> Option<Timestamp> {
    let newest = |task: fn(String) -> Task| {
        let tasks = parts.artifacts.iter().cloned().map(task);
        tasks
            .filter_map(|task| Some(status.success(&task)?.time))
            .max()
    };
    let ready = pods.iter().filter(|pod| pod.ready && pod.is_current());
    let started = ready.filter_map(|pod| pod.created_at).max();
    let written = || {
        let main = parts.workload.iter().chain(&parts.release);
        main.filter_map(|id| status.written_at(id)).next()
    };
    match parts.kind {
        ServiceKind::Project => status.last_write,
        ServiceKind::Artifact => newest(Task::Build),
        _ => started.or_else(written).max(newest(Task::Sync)),
    }
}

fn url(port: &Port) -> Url {
    let address = match port.address.ip().is_unspecified() {
        true => SocketAddr::from((Ipv4Addr::LOCALHOST, port.address.port())),
        false => port.address,
    };
    let is_secure = matches!(&*port.port, "443" | "8443" | "https");
    Url {
        url: format!("{}://{address}", if is_secure { "https" } else { "http" }),
        target: format!("{}:{}", port.id, port.port),
    }
}
