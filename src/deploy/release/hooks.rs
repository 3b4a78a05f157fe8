//! Runs a chart's hooks: one at a time, by weight, each awaited and deleted as its policy says.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::apply::send;
use super::objects::place;
use super::wait::{self, until_cancelled};
use crate::cluster::Detail;
use crate::deploy::DeployTarget;
use crate::deploy::apply::{ApplyOptions, Manager, unknown_kind};
use crate::deploy::place::DesiredObject;
use crate::deploy::remove::delete_request;
use crate::error::{Code, Error, Result};
use crate::helm::{self, Release, Revision, UpgradeOptions, marks};
use crate::manifest::{Object, ObjectId};
use crate::plan::ownership::Decision;

pub struct Hooks<'a> {
    target: &'a DeployTarget,
    release: &'a ObjectId,
    options: &'a UpgradeOptions,
    cancel: &'a CancellationToken,
    /// Whether the last attempt failed, and so may have left a hook that its policy does not delete.
    pub is_retry: bool,
    /// The release in the config, whose secret values no error may show.
    pub source: Option<&'a Release>,
}

impl<'a> Hooks<'a> {
    pub fn new(
        target: &'a DeployTarget,
        release: &'a ObjectId,
        options: &'a UpgradeOptions,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self {
            target,
            release,
            options,
            cancel,
            is_retry: false,
            source: None,
        }
    }

    /// Runs the hooks of an event such as `pre-install`, and notes in the revision how each ended.
    pub async fn run(&self, revision: &mut Revision, event: &str) -> Result<()> {
        if self.options.no_hooks {
            return Ok(());
        }
        let (mut succeeded, mut outcome) = (Vec::new(), Ok(()));
        for index in revision.hooks_of(event) {
            let objects = self.objects(revision, index).await?;
            let started = Timestamp::now();
            outcome = self.run_one(revision, index, &objects).await;
            revision.body["hooks"][index]["last_run"] = json!({
                "started_at": started.to_string(),
                "completed_at": Timestamp::now().to_string(),
                "phase": if outcome.is_ok() { "Succeeded" } else { "Failed" },
            });
            revision.fill_in_hook_policy(index);
            match &outcome {
                Ok(()) => succeeded.push((index, objects)),
                // An interrupted hook goes on running, and may need those before it.
                Err(error) if error.code() == Code::Cancelled => return outcome,
                Err(_) => {
                    if revision.hook_has_policy(index, "hook-failed") {
                        // The hook's own failure says more than this one would.
                        let _ = self.delete(&objects).await;
                    }
                    break;
                }
            }
        }
        for (index, objects) in succeeded.iter().rev() {
            if revision.hook_has_policy(*index, "hook-succeeded") {
                outcome = outcome.and(self.delete(objects).await);
            }
        }
        outcome.map_err(|error| error.about(format!("{event} hook")))
    }

    async fn objects(&self, revision: &Revision, index: usize) -> Result<Vec<Arc<DesiredObject>>> {
        let cluster = &self.target.cluster;
        let objects = hook_objects(&revision.hooks()[index], self.release)?;
        let placed = place(cluster, objects, None, revision.number()).await?;
        match placed.unknown.first() {
            Some(object) => Err(unknown_kind(cluster, object).await),
            None => Ok(placed.objects),
        }
    }

    async fn run_one(
        &self,
        revision: &Revision,
        index: usize,
        objects: &[Arc<DesiredObject>],
    ) -> Result<()> {
        let options = ApplyOptions {
            force: false,
            validate: revision.is_server_side() && !self.options.skip_validation,
            manager: Manager::Helm,
            deletion_wait: self.options.timeout,
        };
        let is_left_over = self.is_retry && objects.iter().all(|it| runs_once(it.id()));
        if is_left_over || revision.hook_has_policy(index, "before-hook-creation") {
            self.delete(objects).await?;
        }
        let run = async {
            for desired in objects {
                send(self.target, desired, None, options, self.source).await?;
            }
            wait::until_finished(self.target, objects, self.options.timeout).await
        };
        let outcome = until_cancelled(self.cancel, run).await;
        // A write that was under way must not land after the record says that the hook has ended.
        if self.cancel.is_cancelled() {
            self.target.settle().await;
        }
        outcome
    }

    /// What the guards keep stays, and is then updated in place. Helm itself never deletes a CRD.
    async fn delete(&self, objects: &[Arc<DesiredObject>]) -> Result<()> {
        let cluster = &self.target.cluster;
        for desired in objects.iter().filter(|it| !it.id().is_crd()) {
            let id = desired.id();
            let found = cluster.get(&desired.resource, &id.namespace, &id.name, Detail::Metadata);
            let Some(found) = found.await? else {
                continue;
            };
            if !marks::is_hook(&found) && marks::release_of(&found).as_ref() != Some(self.release) {
                let error = desired
                    .object
                    .error("it exists, and is neither a hook nor part of the release");
                return Err(error.hint("delete that object, or give the hook another name"));
            }
            if !runs_once(id)
                && !matches!(
                    self.target.judge_replacement(desired, true).await?,
                    Decision::Delete
                )
            {
                continue;
            }
            let uid = found["metadata"]["uid"].as_str().unwrap_or_default();
            match cluster
                .send(&delete_request(desired.path(), uid, None))
                .await
            {
                Err(error) if !error.is_not_found() && !error.is_conflict() => {
                    return Err(Error::from(error).about(format!("cannot delete {id}")));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub fn hook_objects(hook: &serde_json::Value, release: &ObjectId) -> Result<Vec<Object>> {
    let text = |field: &str| hook[field].as_str().unwrap_or_default();
    let source = format!("# Source: {}\n{}", text("path"), text("manifest"));
    helm::objects_in(&source, None, &release.namespace)
}

fn runs_once(id: &ObjectId) -> bool {
    id.is("batch", "Job") || id.is("", "Pod")
}
