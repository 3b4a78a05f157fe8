//! A pending revision is Helm's lock on a release. This takes it, and frees one whose writer died.
//!
//! On its own machine a writer is known to be dead once the lock on its file is free. From
//! elsewhere it counts as dead once its heartbeat has stopped. `helm` has neither, so its lock is
//! respected until every timeout of its upgrade must have passed.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::history::{History, SECRETS, as_helm, is_overtaken, path, update};
use super::revision::{FAILED, Revision, secret_name};
use crate::cluster::{ApiError, Cluster, Detail, Request};
use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::program::LivenessFile;

/// On a revision that devloop is writing: its number, and the id of the [`Writer`].
pub const WRITER_LABEL: &str = "devloop.dev/writer";
const HEARTBEAT_ANNOTATION: &str = "devloop.dev/heartbeat";

const HEARTBEAT: Duration = Duration::from_secs(3);
/// How long a lock may show no sign of life.
const SILENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(250);

/// One attempt at writing a revision.
pub struct Writer {
    id: String,
    file: Option<LivenessFile>,
}

impl Writer {
    pub fn start() -> Self {
        let id = format!("{:016x}", fastrand::u64(..));
        let file = file_of(&id).and_then(LivenessFile::create);
        Self { id, file }
    }

    /// Helm copies labels to later revisions, so the number is part of it.
    pub fn label(&self, number: u64) -> String {
        format!("{number}-{}", self.id)
    }

    /// To be called once the revision is no longer pending. A writer that is only dropped leaves
    /// its file, which tells the next one that it is dead.
    pub fn finish(self) {
        if let Some(file) = self.file {
            file.remove();
        }
    }

    /// Stores a new revision. False if someone else has taken its number.
    pub async fn create(
        &self,
        cluster: &Cluster,
        id: &ObjectId,
        revision: &Revision,
    ) -> Result<bool, ApiError> {
        let label = self.label(revision.number());
        let mut secret = revision.to_secret("createdAt");
        secret["metadata"]["labels"][WRITER_LABEL] = label.as_str().into();
        if revision.is_pending() {
            secret["metadata"]["annotations"][HEARTBEAT_ANNOTATION] = now().into();
        }
        let request = as_helm(Request::post(SECRETS.path(&id.namespace), &secret));
        match cluster.send(&request).await {
            Ok(_) => Ok(true),
            // The reply to a first try may have been lost.
            Err(error) if error.is_conflict() => {
                let found = metadata(cluster, id, revision.number()).await?;
                Ok(found["labels"][WRITER_LABEL] == *label)
            }
            Err(error) => Err(error),
        }
    }

    /// Shows that the writer is alive. It returns only if the lock has been taken from it.
    pub async fn keep_alive(&self, cluster: &Cluster, id: &ObjectId, number: u64) -> Error {
        let pointer =
            |section: &str, key: &str| format!("/metadata/{section}/{}", key.replace('/', "~1"));
        loop {
            sleep(HEARTBEAT).await;
            let steps = json!([
                {"op": "test", "path": pointer("labels", WRITER_LABEL), "value": self.label(number)},
                {"op": "replace", "path": pointer("annotations", HEARTBEAT_ANNOTATION), "value": now()},
            ]);
            let request = as_helm(Request::json_patch(path(id, number), &steps));
            if (cluster.send(&request).await).is_err_and(|error| is_overtaken(&error)) {
                return taken_over(number);
            }
        }
    }

    /// Stores the outcome of a revision that had the status `pending`, which frees the lock.
    pub async fn conclude(
        self,
        cluster: &Cluster,
        id: &ObjectId,
        revision: &Revision,
        pending: &str,
    ) -> Result<()> {
        match cluster.send(&update(id, revision, pending)).await {
            Ok(_) => {}
            Err(error) if is_overtaken(&error) => {
                let found = metadata(cluster, id, revision.number()).await?;
                if found["labels"]["status"] != revision.status() {
                    self.finish();
                    return Err(taken_over(revision.number()));
                }
            }
            Err(error) => return Err(error.into()),
        }
        self.finish();
        Ok(())
    }
}

/// Waits until the newest revision is no longer pending, and marks it as failed if its writer is
/// dead. The history must be read again afterwards. `timeout` is Helm's limit for one step.
pub async fn await_unlocked(
    cluster: &Cluster,
    id: &ObjectId,
    history: &History,
    timeout: Duration,
) -> Result<()> {
    let Some(pending) = history.latest().filter(|it| it.is_pending()) else {
        return Ok(());
    };
    // Hooks before, the wait for the objects, and hooks after.
    let longest_upgrade = timeout.saturating_mul(3);
    let started = Instant::now();
    let mut last_change = (Value::Null, started);
    loop {
        let found = metadata(cluster, id, pending.number()).await?;
        if found["labels"]["status"] != pending.status() {
            return Ok(());
        }
        if found["resourceVersion"] != last_change.0 {
            last_change = (found["resourceVersion"].clone(), Instant::now());
        }
        let has_heartbeat = found["annotations"][HEARTBEAT_ANNOTATION].is_string();
        let is_silent = last_change.1.elapsed() > SILENCE;
        let is_dead = match local_writer(history) {
            Some(file) => LivenessFile::abandoned(&file).is_some(),
            None if has_heartbeat => is_silent,
            None => age(&found).is_some_and(|age| age > longest_upgrade),
        };
        if is_dead {
            return mark_abandoned(cluster, id, history).await;
        }
        if (is_silent && !has_heartbeat) || started.elapsed() > longest_upgrade {
            return Err(locked(id, pending));
        }
        sleep(POLL).await;
    }
}

fn locked(id: &ObjectId, pending: &Revision) -> Error {
    let ObjectId {
        name, namespace, ..
    } = id;
    let (number, status) = (pending.number(), pending.status());
    Error::new(format!("something else is deploying it: revision {number} is {status}")).hint(format!(
        "wait for that; if it has died, run `helm rollback {name} -n {namespace}`, or `helm uninstall` if it never installed"
    ))
}

async fn mark_abandoned(cluster: &Cluster, id: &ObjectId, history: &History) -> Result<()> {
    let Some(pending) = history.latest() else {
        return Ok(());
    };
    let mut failed = Revision::clone(pending);
    failed.labels.remove(WRITER_LABEL);
    failed.set_status(
        FAILED,
        Some("Interrupted: its writer ended before it was done"),
    );
    match cluster.send(&update(id, &failed, pending.status())).await {
        Err(error) if !is_overtaken(&error) => return Err(error.into()),
        _ => {}
    }
    if let Some(file) = local_writer(history) {
        let _ = std::fs::remove_file(file);
    }
    Ok(())
}

/// The file of the pending revision's writer, if that ran on this machine.
fn local_writer(history: &History) -> Option<PathBuf> {
    let writer = match &history.revisions[..] {
        // Helm's own rollback after a failed upgrade adds a revision.
        [.., upgrade, last] if last.status() == "pending-rollback" => upgrade,
        revisions => revisions.last()?,
    };
    let (number, id) = writer.label(WRITER_LABEL).split_once('-')?;
    let is_valid =
        number == writer.number().to_string() && id.chars().all(|c| c.is_ascii_hexdigit());
    file_of(id).filter(|file| is_valid && file.is_file())
}

fn file_of(writer: &str) -> Option<PathBuf> {
    Some(
        crate::platform::cache_dir()?
            .join("release-writers-v1")
            .join(writer),
    )
}

/// Null if the revision is gone.
async fn metadata(cluster: &Cluster, id: &ObjectId, number: u64) -> Result<Value, ApiError> {
    let name = secret_name(&id.name, number);
    let found = cluster.get(&SECRETS, &id.namespace, &name, Detail::Metadata);
    Ok(found.await?.unwrap_or_default()["metadata"].take())
}

/// The time since Helm last wrote the revision.
fn age(metadata: &Value) -> Option<Duration> {
    let seconds = |label: &str| metadata["labels"][label].as_str()?.parse::<i64>().ok();
    let written = seconds("createdAt").max(seconds("modifiedAt"))?;
    let age = Timestamp::now().as_second().checked_sub(written)?;
    Some(Duration::from_secs(age.try_into().ok()?))
}

fn taken_over(number: u64) -> Error {
    Error::new(format!(
        "someone else ended revision {number} while it was being deployed"
    ))
    .hint("deploy again")
}

fn now() -> String {
    Timestamp::now().to_string()
}
