//! A release in the cluster, known by its record alone, and the steps around its removal.

use std::collections::HashMap;

use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use super::hooks::{Hooks, hook_objects};
use super::objects::stub;
use super::snapshot::read_histories;
use crate::deploy::DeployTarget;
use crate::error::Result;
use crate::helm::{self, DEFAULT_TIMEOUT, History, Revision, UpgradeOptions};
use crate::manifest::{Object, ObjectId};

const UNINSTALLING: &str = "uninstalling";

pub struct Installed {
    id: ObjectId,
    history: History,
    /// The project that installed or adopted it.
    pub owner: Option<String>,
    /// Also those of earlier revisions that may still exist. One that names no namespace has the
    /// release's, even if its kind has none.
    pub objects: Vec<Object>,
    /// What its hooks may have left. Helm does not mark these as the release's.
    pub hook_objects: Vec<Object>,
    /// The releases that must outlast it.
    pub depends_on: Vec<ObjectId>,
    /// False if only `helm` can use its records, and then it deletes the objects too.
    pub is_native: bool,
}

impl Installed {
    /// The ids may come from the inventory, which anyone may have edited.
    pub async fn read_all(
        target: &DeployTarget,
        ids: &[ObjectId],
    ) -> HashMap<ObjectId, Result<Option<Self>>> {
        let mut read = HashMap::new();
        let mut valid = Vec::new();
        for id in ids {
            match helm::check_name(&id.name) {
                Ok(()) => valid.push(id.clone()),
                Err(error) => drop(read.insert(id.clone(), Err(error))),
            }
        }
        let histories = read_histories(target, &target.helm(), &valid, &[]).await;
        for (id, history) in valid.into_iter().zip(histories) {
            let installed = history.and_then(|history| Self::of(&id, history));
            read.insert(id.clone(), installed.map_err(|error| error.about(&id)));
        }
        read
    }

    fn of(id: &ObjectId, history: History) -> Result<Option<Self>> {
        let Some(latest) = history.latest() else {
            return Ok(None);
        };
        let (mut objects, mut hooks) = (IndexMap::new(), IndexMap::new());
        let by_id = |object: Object| (object.id.clone(), object);
        for revision in history.in_effect() {
            for (id, version) in &revision.details.leftovers {
                objects.extend([by_id(stub(id, version)?)]);
            }
            let manifest = helm::objects_in(revision.manifest(), None, &id.namespace)?;
            objects.extend(manifest.into_iter().map(by_id));
            let of_uninstall = ["pre-delete", "post-delete"]
                .map(|it| revision.hooks_of(it))
                .concat();
            for (index, hook) in revision.hooks().iter().enumerate() {
                // What an uninstall creates, such as a request for a last backup, is meant to outlast it.
                if of_uninstall.contains(&index) {
                    continue;
                }
                // Helm parses a hook only when it runs it, so a broken one has made nothing.
                let made = hook_objects(hook, id).unwrap_or_default();
                hooks.extend(made.into_iter().map(by_id));
            }
        }
        hooks.retain(|id, hook| !objects.contains_key(id) && !hook.has_generated_name());
        Ok(Some(Self {
            id: id.clone(),
            owner: Some(history.owner().to_owned()).filter(|owner| !owner.is_empty()),
            objects: objects.into_values().collect(),
            hook_objects: hooks.into_values().collect(),
            depends_on: latest.details.depends_on.clone(),
            is_native: history.unreadable.is_none(),
            history,
        }))
    }

    /// Runs the `pre-delete` hooks. The record then says so, and a second try does not run them again.
    pub async fn begin_uninstall(&self, target: &DeployTarget) -> Result<()> {
        if !self.is_native {
            return Ok(());
        }
        let (cluster, id) = (&target.cluster, &self.id);
        helm::await_unlocked(cluster, id, &self.history, DEFAULT_TIMEOUT).await?;
        let history = self.unlocked_history(target).await?;
        let Some(mut revision) = installed(&history).filter(|it| it.status() != UNINSTALLING)
        else {
            return Ok(());
        };
        if revision.hooks_of("pre-delete").is_empty() {
            return Ok(());
        }
        self.run_hooks(target, &mut revision, "pre-delete").await?;
        let last_status = revision.status().to_owned();
        revision.set_status(UNINSTALLING, Some("Deletion in progress"));
        helm::replace_revision(cluster, id, &revision, &last_status).await
    }

    /// Follows the deletion of the objects: runs the `post-delete` hooks and deletes the records.
    pub async fn finish_uninstall(&self, target: &DeployTarget) -> Result<()> {
        if !self.is_native {
            return target.helm().uninstall(&self.id).await;
        }
        let history = self.unlocked_history(target).await?;
        if let Some(mut revision) = installed(&history) {
            self.run_hooks(target, &mut revision, "post-delete").await?;
        }
        Ok(history.purge(&target.cluster, &self.id).await?)
    }

    /// A history that was read while someone was writing to it is read again.
    async fn unlocked_history(&self, target: &DeployTarget) -> Result<History> {
        if !self.history.latest().is_some_and(|it| it.is_pending()) {
            return Ok(self.history.clone());
        }
        let ids = std::slice::from_ref(&self.id);
        read_histories(target, &target.helm(), ids, &[])
            .await
            .remove(0)
    }

    async fn run_hooks(
        &self,
        target: &DeployTarget,
        revision: &mut Revision,
        event: &str,
    ) -> Result<()> {
        let options = UpgradeOptions {
            timeout: DEFAULT_TIMEOUT,
            ..UpgradeOptions::default()
        };
        let never = CancellationToken::new();
        let mut hooks = Hooks::new(target, &self.id, &options, &never);
        hooks.is_retry = true;
        let ObjectId {
            name, namespace, ..
        } = &self.id;
        let hint = format!(
            "`helm uninstall {name} -n {namespace} --no-hooks` removes the release without it"
        );
        let ran = hooks.run(revision, event).await;
        ran.map_err(|error| error.hint(hint))
    }
}

fn installed(history: &History) -> Option<Revision> {
    let latest = history.latest().filter(|it| !it.is_uninstalled());
    latest.map(|latest| Revision::clone(latest))
}
