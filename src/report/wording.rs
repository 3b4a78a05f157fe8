//! The words for tasks and their phases, which lines and JSON share.

use std::time::Duration;

use crate::event::{Hold, Phase, Progress, Summary, Task};
use crate::location::shown;

/// What sort of task it is, and what it works on.
pub fn kind_and_subject(task: &Task) -> (&'static str, Option<String>) {
    match task {
        Task::Config => ("config", None),
        Task::Build(name) => ("build", Some(name.clone())),
        Task::BuildHooks(_) => ("build hooks", None),
        Task::Tag(name) => ("tag", Some(name.clone())),
        Task::Load(name) => ("load", Some(name.clone())),
        Task::Test(name) => ("test", Some(name.clone())),
        Task::Sync(name) => ("sync", Some(name.clone())),
        Task::Render => ("render", None),
        Task::Deploy => ("deploy", None),
        Task::Apply(id) => ("apply", Some(id.to_string())),
        Task::Release(id) => ("helm", Some(id.name.clone())),
        Task::Rollout(id) => ("rollout", Some(id.to_string())),
        Task::Finalizers => ("finalizers", None),
        Task::Verify(name) => ("verify", Some(name.clone())),
        Task::Action(name) => ("exec", Some(name.clone())),
        Task::Sandbox => ("sandbox", None),
        Task::CleanUp => ("cleanup", None),
    }
}

pub fn name(task: &Task) -> String {
    match (task, kind_and_subject(task)) {
        (Task::Finalizers, _) => "Custom resources".into(),
        (Task::Apply(_) | Task::Rollout(_), (_, Some(object))) => object,
        (_, (kind, Some(subject))) => format!("{kind} {subject}"),
        (_, (kind, None)) => kind.into(),
    }
}

/// The text of a phase's line, or None if it gets no line. `before` is the phase that it follows.
pub fn detail(
    task: &Task,
    phase: &Phase,
    before: Option<&Phase>,
    elapsed: Duration,
) -> Option<String> {
    let had_line = matches!(before, Some(Phase::Progress(_)));
    Some(match (task, phase) {
        (_, Phase::Progress(progress)) => doing(task, progress),
        (Task::Config | Task::BuildHooks(_) | Task::Render | Task::Deploy | Task::CleanUp, _)
        | (_, Phase::Started | Phase::Held(_) | Phase::Cleared) => return None,
        (Task::Rollout(_) | Task::Apply(_), _) | (_, Phase::Cancelled) if !had_line => return None,
        (Task::Apply(_), _) => end_of_wait(phase, before).into(),
        (Task::Rollout(_), Phase::Cancelled) => "no longer awaited".into(),
        (_, Phase::Cancelled) => "cancelled".into(),
        (Task::Finalizers, Phase::Failed(_)) => "still there".into(),
        (Task::Sandbox, Phase::Failed(_)) => "did not start".into(),
        (_, Phase::Failed(_)) => "failed".into(),
        (_, Phase::Succeeded(summary)) => done(task, summary, elapsed),
    })
}

pub fn hold(hold: &Hold) -> String {
    match hold {
        Hold::Manual => "waits for Enter".into(),
        Hold::Paused => "is paused".into(),
        Hold::Requires(name) | Hold::Image(name) => format!("waits for the image {name}"),
        Hold::Rollout(id) => format!("waits for {id} to roll out"),
        Hold::After(id) => format!("waits for {id}"),
        Hold::Hooks => "waits for its module's hooks".into(),
        Hold::Config => "waits for the config".into(),
        Hold::Loop(file) => format!("stopped, as {} keeps changing", shown(file).display()),
    }
}

pub fn doing(task: &Task, progress: &Progress) -> String {
    match progress {
        Progress::Starting if *task == Task::Sandbox => "starting an empty control plane",
        Progress::Starting => "starting",
        Progress::Running => "running",
        Progress::Building => "building",
        Progress::AwaitingOtherBuild => "waiting for another build",
        Progress::AwaitingOtherDeploy => "waiting for another deploy of it",
        Progress::Pushing(image) => return format!("pushing {image}"),
        Progress::Loading => "loading into the cluster",
        Progress::Installing => "installing",
        Progress::Upgrading => "upgrading",
        Progress::AwaitingDeletion => "waiting for the old one to be deleted",
        Progress::AwaitingWebhook => "waiting for an admission webhook",
        Progress::AwaitingKind => "waiting for the cluster to know its kind",
        Progress::AwaitingFinalizers => "waiting for their finalizers",
        Progress::Reported(text) => text,
    }
    .into()
}

fn done(task: &Task, summary: &Summary, elapsed: Duration) -> String {
    let took = |what: &str| format!("{what} in {:.1}s", elapsed.as_secs_f64());
    match (task, summary) {
        (Task::Finalizers, Summary::Done) => "gone".into(),
        (Task::Sandbox, Summary::Done) => took("ready"),
        (Task::Test(_) | Task::Verify(_) | Task::Action(_), Summary::Done) => took("passed"),
        (_, Summary::Done) => took("done"),
        (_, Summary::Built(image)) => took(&image.to_string()),
        (_, Summary::Cached(image)) => format!("{image} (cached)"),
        (_, Summary::Tagged(image)) => image.to_string(),
        (_, Summary::Synced(files)) => match &files[..] {
            [only] => format!("{} in {} ms", shown(only).display(), elapsed.as_millis()),
            _ => format!("{} files in {} ms", files.len(), elapsed.as_millis()),
        },
        (_, Summary::Installed) => "installed".into(),
        (_, Summary::Upgraded) => "upgraded".into(),
        (_, Summary::Ready(state)) => state.clone(),
        (_, Summary::NotChecked) => "not checked".into(),
    }
}

fn end_of_wait(phase: &Phase, before: Option<&Phase>) -> &'static str {
    let awaited_deletion = matches!(before, Some(Phase::Progress(Progress::AwaitingDeletion)));
    match phase {
        Phase::Succeeded(_) if awaited_deletion => "the old one is gone",
        Phase::Succeeded(_) => "the wait is over",
        Phase::Failed(_) if awaited_deletion => "the old one is stuck",
        _ => "no longer awaited",
    }
}
