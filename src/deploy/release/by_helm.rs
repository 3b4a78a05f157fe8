//! Has `helm` apply a release, under the same guards as devloop's own way.
//!
//! Helm would delete at once what has left the chart. Those objects are marked as kept while it
//! runs, and are pruned later like any other leftovers.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};

use super::job::{Attempt, Done, Failure, Job};
use super::objects::{find, place};
use super::snapshot::Snapshot;
use crate::cluster::{Detail, Request};
use crate::config::model::HelmApplier;
use crate::deploy::place::DesiredObject;
use crate::error::{Code, Error, Result};
use crate::event::{Hold, Outcome};
use crate::helm::revision::Details;
use crate::helm::{HelmUpgrade, Revision, UpgradeOptions, WRITER_LABEL, Writer, marks};
use crate::manifest::ObjectId;
use crate::plan::holds_data;
use crate::program;

const POLICY_ANNOTATION: &str = "helm.sh/resource-policy";
/// Says that devloop set the policy, so that a run after a kill takes it off again.
const HELD_ANNOTATION: &str = "devloop.dev/kept-during-upgrade";

impl Job {
    pub(super) async fn deploy_by_helm(
        &self,
        snapshot: &mut Snapshot,
        options: &UpgradeOptions,
        why: &str,
    ) -> Attempt {
        let (target, renderer) = (self.target(), self.renderer());
        let is_upgrade = snapshot.history.upgrade_base().is_some();
        if snapshot.is_settled
            && snapshot.history.unreadable.is_none()
            && !snapshot.history.is_current(&target.cluster, &self.id).await
        {
            return Ok(None);
        }
        let rendered = match self.render_for_guards(snapshot).await {
            // Helm creates the CRDs before it renders.
            Err(error) if !is_upgrade && error.is_failure() && self.lacks_crds().await => {
                // Without a render, any image may be one that the chart uses.
                if let Some(held) = self.context.held_images.first() {
                    return Err(Failure::Held(Hold::Image(held.artifact.clone())));
                }
                None
            }
            rendered => Some(rendered?),
        };
        let mut details = Details {
            depends_on: self.depends_on.clone(),
            is_edit: self.is_edit(snapshot),
            ..Details::default()
        };
        let mut leftovers = BTreeMap::new();
        let (mut absent, mut secrets) = (Vec::new(), Vec::new());
        if let Some(revision) = rendered {
            self.check_images(&revision)?;
            if self.adopts(snapshot)
                && !self.would_change(&snapshot.drifted()).await
                && let Some(done) = self.adopt_if_current(snapshot, &revision, options).await?
            {
                return Ok(Some(done));
            }
            if self.is_repeat(snapshot, &revision).await
                && !self.would_change(&snapshot.drifted()).await
            {
                self.keep_revision(snapshot, Some(revision)).await;
                return Ok(Some(Done::new(Outcome::Unchanged)));
            }
            let placed = self.place(&revision).await?;
            let moved = self
                .check_owners(snapshot, &placed.objects, options)
                .await?;
            let mut marked = json!({});
            marks::mark(&mut marked, &self.id);
            try_join_all(moved.iter().map(|it| self.patch(it, &marked, "helm"))).await?;
            leftovers = snapshot.leftovers_after(&placed);
            absent = self.absent_with_data(snapshot, &placed.objects).await?;
            let of_secrets = placed.objects.iter().filter(|it| it.id().is("", "Secret"));
            secrets.extend(of_secrets.map(|it| it.object.body.clone()));
            (details.lookups, details.apis) = (revision.details.lookups, revision.details.apis);
        }
        self.announce(snapshot);
        if self.context.applier != HelmApplier::Helm && !snapshot.is_settled {
            let notice = format!(
                "release `{}` is applied by `helm`, which is slower: {why}",
                self.id.name
            );
            target.reporter.notice(notice);
        }
        if is_upgrade && let Some(warning) = renderer.obsolete_setting().await? {
            target.reporter.warn(warning);
        }
        snapshot.is_stale = true;
        let held = self.hold_leftovers(snapshot, &leftovers).await?;
        let printed = self.run_helm(snapshot, secrets).await;
        let released =
            json!({"metadata": {"annotations": {POLICY_ANNOTATION: null, HELD_ANNOTATION: null}}});
        let released = join_all(held.iter().map(|it| self.patch(it, &released, "devloop"))).await;
        details.images = Some(self.release.images_in(printed?.texts()));
        released.into_iter().collect::<Result<()>>()?;
        details.leftovers = Vec::from_iter(leftovers.clone());
        let templates = snapshot.templates_of(&leftovers);
        *snapshot = Snapshot::read(target, &self.context.helm, &self.release).await?;
        snapshot
            .history
            .set_details(&target.cluster, &self.id, details)
            .await
            .map_err(Error::from)?;
        snapshot.leftovers = leftovers;
        snapshot.templates = templates;
        for live in absent.iter().filter_map(|it| snapshot.live.get(it.id())) {
            target.note_created(&live.uid);
        }
        let outcome = if is_upgrade {
            Outcome::Changed
        } else {
            Outcome::Created
        };
        Ok(Some(Done {
            changed: snapshot.objects(),
            ..Done::new(outcome)
        }))
    }

    /// What `helm` is going to apply, with built images and labels.
    pub(super) async fn render_for_guards(&self, snapshot: &Snapshot) -> Result<Revision> {
        let (renderer, history) = (self.renderer(), &snapshot.history);
        let needs_records = self.release.reuses_values() || history.unreadable.is_some();
        let render = async {
            if needs_records && history.upgrade_base().is_some() {
                let how = HelmUpgrade {
                    dry_run: true,
                    ..HelmUpgrade::default()
                };
                renderer.run_helm(history, &how).await
            } else {
                renderer.next_revision(history).await
            }
        };
        let mut revision = self.until_cancelled(render).await?;
        let hook = self.release.substitute_in(&mut revision)?;
        if let Some(hook) = hook
            && self.context.helm.major_version().await? < 4
        {
            let message = format!("Helm 3 cannot give a built image to the hook `{hook}`");
            return Err(Error::of(Code::Helm, message)
                .note("`helm` applies this release, and Helm 3 keeps hooks from post-renderers")
                .hint("pass the image with `setValueTemplates`, or use Helm 4"));
        }
        Ok(revision)
    }

    /// Whether putting the recorded manifests back would change any of the objects.
    pub(super) async fn would_change(&self, objects: &[Arc<DesiredObject>]) -> bool {
        let options = self.apply_options(&Revision::default(), &UpgradeOptions::default());
        let previews = objects
            .iter()
            .map(|it| self.target().preview(it, options, false, false));
        join_all(previews).await.iter().any(|it| it.differs())
    }

    /// The objects that may hold data and that Helm is going to create. The end of `dev` deletes
    /// only those that it knows to have created.
    async fn absent_with_data(
        &self,
        snapshot: &Snapshot,
        objects: &[Arc<DesiredObject>],
    ) -> Result<Vec<Arc<DesiredObject>>> {
        let new = objects
            .iter()
            .filter(|it| holds_data(it.id()) && !snapshot.live.contains_key(it.id()));
        let found = find(&self.target().cluster, new.clone(), "", Detail::Metadata).await?;
        Ok(new
            .filter(|it| !found.contains_key(it.id()))
            .cloned()
            .collect())
    }

    async fn run_helm(&self, snapshot: &Snapshot, secrets: Vec<Value>) -> Result<Revision> {
        let (history, writer) = (&snapshot.history, Writer::start());
        let mut labels = self.labels(snapshot, &self.fingerprint);
        labels.insert(WRITER_LABEL.into(), writer.label(history.next_number()));
        let how = HelmUpgrade {
            labels,
            force: self.target().options.force,
            dry_run: false,
            secrets,
        };
        let renderer = self.renderer();
        let ended = program::until_cancelled(&self.cancel, renderer.run_helm(history, &how)).await;
        // An interrupted Helm may have left the revision pending, which the writer's file then explains.
        if ended
            .as_ref()
            .err()
            .is_none_or(|error| error.code() != Code::Cancelled)
        {
            writer.finish();
        }
        ended
    }

    /// Marks as kept the leftovers that Helm would delete, and gives them.
    async fn hold_leftovers(
        &self,
        snapshot: &Snapshot,
        leftovers: &BTreeMap<ObjectId, String>,
    ) -> Result<Vec<Arc<DesiredObject>>> {
        let cluster = &self.target().cluster;
        let Some(base) = snapshot
            .history
            .upgrade_base()
            .filter(|_| !leftovers.is_empty())
        else {
            return Ok(Vec::new());
        };
        let objects = self
            .release
            .objects_in(base.manifest(), &self.id.namespace)?;
        let mut leaving = place(cluster, objects, Some(&self.id), 0).await?.objects;
        leaving.retain(|desired| leftovers.contains_key(desired.id()));
        let found = find(cluster, &leaving, "", Detail::Metadata).await?;
        let needs_mark = |found: &Value| {
            let annotations = &found["metadata"]["annotations"];
            annotations[POLICY_ANNOTATION] != "keep" || annotations[HELD_ANNOTATION].is_string()
        };
        leaving.retain(|desired| found.get(desired.id()).is_some_and(needs_mark));
        let kept = json!({"metadata": {"annotations": {POLICY_ANNOTATION: "keep", HELD_ANNOTATION: "true"}}});
        try_join_all(leaving.iter().map(|it| self.patch(it, &kept, "devloop"))).await?;
        Ok(leaving)
    }

    async fn patch(&self, desired: &DesiredObject, patch: &Value, manager: &str) -> Result<()> {
        let request = Request::merge_patch(desired.path(), patch).query("fieldManager", manager);
        match self.target().cluster.send(&request.metadata_only()).await {
            Err(error) if !error.is_not_found() => Err(Error::from(error).about(desired.id())),
            _ => Ok(()),
        }
    }
}
