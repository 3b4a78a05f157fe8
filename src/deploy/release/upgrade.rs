//! Installs or upgrades a release in Helm's steps: CRDs, lock, hooks, objects, wait, hooks, record.

use std::sync::Arc;

use serde_json::json;

use super::hooks::Hooks;
use super::job::{Attempt, Done, Failure, Job};
use super::objects::{Placed, find, place};
use super::snapshot::Snapshot;
use super::wait;
use crate::cluster::{ApiError, Detail, Reason, Request};
use crate::deploy::apply::unknown_kind;
use crate::deploy::place::DesiredObject;
use crate::error::{Code, Error, Result};
use crate::event::Outcome;
use crate::helm::revision::{DEPLOYED, FAILED};
use crate::helm::{History, Revision, UpgradeOptions, WRITER_LABEL, Writer};
use crate::manifest::Object;

/// How much of an error goes into a revision's description.
const MOST_DESCRIBED: usize = 500;

impl Job {
    pub(super) async fn upgrade(
        &self,
        snapshot: &mut Snapshot,
        options: &UpgradeOptions,
    ) -> Attempt {
        let (cluster, history) = (&self.target().cluster, &snapshot.history);
        let is_upgrade = history.upgrade_base().is_some();
        let (rendered, is_current) =
            tokio::join!(self.render(history), history.is_current(cluster, &self.id));
        if !is_current {
            return Ok(None);
        }
        let installs_crds = !is_upgrade && !options.skip_crds;
        let mut revision = match rendered {
            Err(error) if installs_crds && error.is_failure() && self.lacks_crds().await => {
                let why = "the chart does not render before its CRDs are there";
                return self.deploy_by_helm(snapshot, options, why).await;
            }
            rendered => rendered?,
        };
        if !revision.has_known_format() {
            let why = "devloop does not know the format of its chart";
            return self.deploy_by_helm(snapshot, options, why).await;
        }
        self.check_images(&revision)?;
        if installs_crds && self.create_crds(&revision, options).await? {
            revision = self.render(history).await?;
        }
        if let Some(mut done) = self.adopt_if_current(snapshot, &revision, options).await? {
            self.repair(snapshot, &snapshot.drifted(), options, &mut done)
                .await?;
            return Ok(Some(done));
        }
        if self.is_repeat(snapshot, &revision).await {
            self.keep_revision(snapshot, Some(revision)).await;
            let mut done = Done::new(Outcome::Unchanged);
            self.repair(snapshot, &snapshot.drifted(), options, &mut done)
                .await?;
            return Ok(Some(done));
        }
        self.announce(snapshot);
        let placed = self.place(&revision).await?;
        if let Some(object) = placed.unknown.first() {
            return Err(Failure::TooEarly(unknown_kind(cluster, object).await));
        }
        self.check_owners(snapshot, &placed.objects, options)
            .await?;
        self.describe(&mut revision, snapshot, &placed, options);
        self.write(snapshot, revision, placed, options).await
    }

    /// The next revision, with built images and labels.
    pub(super) async fn render(&self, history: &History) -> Result<Revision> {
        let mut revision = self
            .until_cancelled(self.renderer().next_revision(history))
            .await?;
        self.release.substitute_in(&mut revision)?;
        Ok(revision)
    }

    pub(super) async fn place(&self, revision: &Revision) -> Result<Placed> {
        let objects = (self.release).objects_in(revision.manifest(), &self.id.namespace)?;
        place(&self.target().cluster, objects, Some(&self.id), 0).await
    }

    /// Creates what is missing of the chart's `crds/`, and says whether anything was.
    async fn create_crds(&self, revision: &Revision, options: &UpgradeOptions) -> Result<bool> {
        let missing = self.missing_crds(revision).await?;
        let mut scratch = Snapshot::default();
        let apply_options = self.apply_options(revision, options);
        self.apply(&mut scratch, &missing, apply_options).await?;
        self.until_cancelled(wait::until_served(self.target(), &missing))
            .await?;
        Ok(!missing.is_empty())
    }

    pub(super) async fn missing_crds(
        &self,
        revision: &Revision,
    ) -> Result<Vec<Arc<DesiredObject>>> {
        let crds = self.until_cancelled(self.renderer().crds(revision)).await?;
        self.missing(crds).await
    }

    /// Whether a render may have failed only because the chart's CRDs are not there yet.
    pub(super) async fn lacks_crds(&self) -> bool {
        let missing = async { self.missing(self.renderer().all_crds().await?).await };
        (self.until_cancelled(missing).await).is_ok_and(|missing| !missing.is_empty())
    }

    async fn missing(&self, crds: Vec<Object>) -> Result<Vec<Arc<DesiredObject>>> {
        let cluster = &self.target().cluster;
        let mut placed = place(cluster, crds, None, 0).await?;
        if let Some(object) = placed.unknown.first() {
            return Err(unknown_kind(cluster, object).await);
        }
        let found = find(cluster, &placed.objects, "", Detail::Metadata).await?;
        placed.objects.retain(|crd| !found.contains_key(crd.id()));
        Ok(placed.objects)
    }

    /// Fills in what Helm's dry run leaves out, and what devloop notes of a revision.
    fn describe(
        &self,
        revision: &mut Revision,
        snapshot: &Snapshot,
        placed: &Placed,
        options: &UpgradeOptions,
    ) {
        let history = &snapshot.history;
        let description = match history.upgrade_base() {
            Some(_) => "Preparing upgrade",
            None => "Initial install underway",
        };
        revision.body["info"]["description"] = description.into();
        if let Some(latest) = history.latest().filter(|it| !it.is_uninstalled()) {
            revision.labels = latest.labels.clone();
        }
        revision.labels.remove(WRITER_LABEL);
        revision.labels.extend(options.labels.clone());
        revision.labels.retain(|_, value| value != "null");
        // A file that changed during the render may have been read in either state.
        let is_exact = self
            .release
            .fingerprint()
            .is_ok_and(|now| now == self.fingerprint);
        let fingerprint = if is_exact { &self.fingerprint } else { "" };
        revision.labels.extend(self.labels(snapshot, fingerprint));
        revision.details.images = Some(self.release.images_in(revision.texts()));
        revision.details.leftovers = Vec::from_iter(snapshot.leftovers_after(placed));
        revision.details.depends_on = self.depends_on.clone();
        revision.details.is_edit = self.is_edit(snapshot);
    }

    /// Takes the lock, carries the revision out, and stores how that ended.
    async fn write(
        &self,
        snapshot: &mut Snapshot,
        mut revision: Revision,
        placed: Placed,
        options: &UpgradeOptions,
    ) -> Attempt {
        let cluster = &self.target().cluster;
        let is_upgrade = snapshot.history.upgrade_base().is_some();
        let verb = if is_upgrade { "upgrade" } else { "install" };
        let due = self.due(snapshot, &placed);
        // Changing an object that is on record leaves nothing behind, so a save need not wait for the lock.
        let sends_first = snapshot.is_settled
            && due.iter().all(|it| snapshot.live.contains_key(it.id()))
            && (options.no_hooks || revision.hooks_of(&format!("pre-{verb}")).is_empty());
        if self.cancel.is_cancelled() {
            return Err(Error::cancelled().into());
        }
        let writer = Writer::start();
        snapshot.is_stale = true;
        let apply_options = self.apply_options(&revision, options);
        let send = async {
            match sends_first {
                true => Some(self.apply(snapshot, &due, apply_options).await),
                false => None,
            }
        };
        let (sent, locked) = tokio::join!(biased; send, self.lock(&writer, &revision, options));
        match locked {
            Ok(true) => {}
            Ok(false) => {
                writer.finish();
                return Ok(None);
            }
            Err(error) => {
                // Without an answer, the revision may have been stored all the same.
                if !error.is_outage() {
                    writer.finish();
                }
                let error = Error::from(error).about("cannot store its record");
                return Err(self.renderer().explain(error).into());
            }
        }
        snapshot.replace_objects(placed);
        let (number, pending) = (revision.number(), revision.status().to_owned());
        let steps = async {
            let mut hooks = Hooks::new(self.target(), &self.id, options, &self.cancel);
            hooks.source = Some(&self.release);
            hooks.is_retry = snapshot
                .history
                .latest()
                .is_some_and(|it| !it.is_deployed());
            let changed = match sent {
                Some(sent) => sent?,
                None => {
                    hooks.run(&mut revision, &format!("pre-{verb}")).await?;
                    self.apply(snapshot, &due, apply_options).await?
                }
            };
            if options.wait || !revision.hooks_of(&format!("post-{verb}")).is_empty() {
                (self.shared).send_modify(|shared| shared.applied = Some(snapshot.objects()));
            }
            if options.wait {
                let ready =
                    wait::until_ready(self.target(), &snapshot.placed.objects, &revision, options);
                self.until_cancelled(ready).await?;
            }
            hooks.run(&mut revision, &format!("post-{verb}")).await?;
            Ok(changed)
        };
        let outcome = tokio::select! {
            outcome = steps => outcome,
            lost = writer.keep_alive(cluster, &self.id, number) => Err(lost),
        };
        let ids = snapshot.placed.objects.iter().map(|desired| desired.id());
        let awaited = ids.filter(|id| options.wait && wait::is_awaited(id, &revision, options));
        let ready = awaited.cloned().collect();
        conclude(&mut revision, &outcome, is_upgrade, options);
        let stored = writer
            .conclude(cluster, &self.id, &revision, &pending)
            .await;
        if stored.is_ok() {
            let added = snapshot
                .history
                .add(cluster, &self.id, revision, options.history_max);
            // What is left undone here, the next revision does.
            snapshot.is_stale = added.await.is_err();
        }
        let changed = outcome.and_then(|changed| stored.map(|()| changed))?;
        let outcome = if is_upgrade {
            Outcome::Changed
        } else {
            Outcome::Created
        };
        Ok(Some(Done {
            changed,
            ready,
            ..Done::new(outcome)
        }))
    }

    /// Stores the pending revision. False if someone else has taken its number.
    async fn lock(
        &self,
        writer: &Writer,
        revision: &Revision,
        options: &UpgradeOptions,
    ) -> Result<bool, ApiError> {
        let cluster = &self.target().cluster;
        match writer.create(cluster, &self.id, revision).await {
            Err(error)
                if options.create_namespace && error.reason() == Reason::NamespaceMissing => {}
            created => return created,
        }
        let name = &self.id.namespace;
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"name": name}}});
        let request =
            Request::post("/api/v1/namespaces".into(), &namespace).query("fieldManager", "helm");
        match self.target().send_to_the_end(request).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => writer.create(cluster, &self.id, revision).await,
        }
    }

    fn due(&self, snapshot: &Snapshot, placed: &Placed) -> Vec<Arc<DesiredObject>> {
        let due = placed.objects.iter().filter(|it| !snapshot.is_applied(it));
        due.cloned().collect()
    }
}

fn conclude<T>(
    revision: &mut Revision,
    outcome: &Result<T>,
    is_upgrade: bool,
    options: &UpgradeOptions,
) {
    let verb = if is_upgrade { "Upgrade" } else { "Install" };
    let (status, description) = match outcome {
        Ok(_) => (
            DEPLOYED,
            options
                .description
                .clone()
                .unwrap_or(format!("{verb} complete")),
        ),
        Err(error) if error.code() == Code::Cancelled => (FAILED, format!("{verb} interrupted")),
        Err(error) => {
            let cause: String = error.message().chars().take(MOST_DESCRIBED).collect();
            (FAILED, format!("{verb} failed: {cause}"))
        }
    };
    revision.set_status(status, Some(&description));
}
