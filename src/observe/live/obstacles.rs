//! The reasons for which an image must be rolled out, and not updated in place.
//!
//! None names a pod, so that the same cause gives the same words and is told only once.

use std::path::Path;

use serde_json::Value;

use crate::image::Reference;
use crate::image::helper::{Entry, Kind};
use crate::manifest::Object;
use crate::observe::pod::PodContainer;

#[derive(Debug, Clone)]
pub struct Obstacle {
    pub reason: String,
    /// It stands in the way of every update, so the helper is of no use.
    pub is_lasting: bool,
}

impl Obstacle {
    pub fn lasting(reason: String) -> Self {
        Self {
            reason,
            is_lasting: true,
        }
    }
}

impl From<String> for Obstacle {
    fn from(reason: String) -> Self {
        Self {
            reason,
            is_lasting: false,
        }
    }
}

/// A container that runs to its end would not run again, and would miss the update if it did.
pub fn in_objects(objects: &[&Object], image: &Reference) -> Option<Obstacle> {
    objects.iter().find_map(|Object { id, body, .. }| {
        let is_job = id.group == "batch";
        let place = if is_job { "" } else { " in an init container" };
        runs_once(body, image, is_job).then(|| Obstacle::lasting(format!("{id} runs it{place}")))
    })
}

fn runs_once(value: &Value, image: &Reference, is_once: bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| runs_once(item, image, is_once)),
        Value::Object(fields) => fields.iter().any(|(key, field)| match field.as_str() {
            Some(text) => {
                let is_sidecar = value["restartPolicy"] == "Always";
                is_once && !is_sidecar && key == "image" && image.is_written_as(text)
            }
            None => runs_once(field, image, is_once || key == "initContainers"),
        }),
        _ => false,
    }
}

/// It would crash again before an update could arrive.
pub fn crash(container: &PodContainer) -> Option<Obstacle> {
    let is_crashing = waiting_reason(container) == "CrashLoopBackOff";
    is_crashing.then(|| format!("container {} is crashing", container.name).into())
}

/// Whether it runs, or is about to.
pub fn will_run(container: &PodContainer) -> bool {
    let status = container.pod.status_of(&container.name);
    let has_ended = status.is_some_and(|it| it.state.terminated.is_some());
    let is_starting = matches!(
        waiting_reason(container),
        "" | "ContainerCreating" | "PodInitializing"
    );
    let is_scheduled = container
        .pod
        .condition("PodScheduled")
        .is_none_or(|it| it.is_true());
    is_starting && is_scheduled && (!has_ended || container.pod.spec.restart_policy == "Always")
}

fn waiting_reason(container: &PodContainer) -> &str {
    let status = container.pod.status_of(&container.name);
    let waiting = status.and_then(|it| it.state.waiting.as_ref());
    waiting.map_or("", |it| &it.reason)
}

/// A change must not reach into a volume, whose files outlive the container.
pub fn volume(container: &PodContainer, path: &str, change: Option<&Entry>) -> Option<Obstacle> {
    let replaces_all_below = change.is_none_or(|it| it.kind != Kind::Folder);
    let mounts = &container.pod.container(&container.name)?.volume_mounts;
    let mut places = mounts.iter().map(|it| Path::new("/").join(&it.mount_path));
    let place = places.find(|place| {
        Path::new(path).starts_with(place) || (replaces_all_below && place.starts_with(path))
    })?;
    let (name, place) = (&container.name, place.display());
    Some(format!("container {name} has a volume at {place}").into())
}

/// `error` is a number of Linux, whatever system devloop runs on.
pub fn refusal(container: &str, path: &str, error: u64) -> Obstacle {
    let cause = match error {
        1 | 13 => {
            return Obstacle::lasting(format!(
                "container {container} may not write the image's files as their owner, and its \
                 securityContext or its node keeps the helper from doing so"
            ));
        }
        30 => {
            let reason = format!("container {container} has a read-only root file system");
            return Obstacle::lasting(reason);
        }
        18 => "it is on a volume".into(),
        28 | 122 => "the disk is full".into(),
        other => format!("system error {other}"),
    };
    format!("container {container} cannot take {path}: {cause}").into()
}
