//! What deploying a release would do to each of its objects. Nothing is written.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::job::{Context, Job};
use super::objects::Placed;
use super::snapshot::Snapshot;
use crate::compare::Comparison;
use crate::deploy::IN_FLIGHT;
use crate::deploy::place::{DesiredObject, definition_of};
use crate::error::Result;
use crate::helm::{self, Release};
use crate::manifest::Object;
use crate::plan::ownership::Candidates;

#[derive(Default)]
pub struct Preview {
    pub comparisons: Vec<Comparison>,
    /// What the release would no longer have.
    pub leftovers: Candidates,
}

/// One for each release. Its objects have the release's name on them.
pub async fn preview(context: Context, releases: &[Release]) -> Vec<Preview> {
    let context = Arc::new(context);
    let preview = async |release: &Release| {
        let id = release.id(&context.target.options.namespace);
        let preview = async {
            Job::new(&context, release, release.fingerprint()?)
                .preview()
                .await
                .map_err(|error| release.blame(error))
        };
        match preview.await {
            Ok(mut preview) => {
                for comparison in &mut preview.comparisons {
                    comparison.release = Some(release.name.clone());
                }
                preview
            }
            Err(error) => Preview {
                comparisons: vec![Comparison::new(id, &release.at).failed(error)],
                leftovers: Candidates::new(),
            },
        }
    };
    let previews = stream::iter(releases).map(preview);
    previews.buffered(helm::AT_ONCE).collect().await
}

impl Job {
    async fn preview(&self) -> Result<Preview> {
        let (target, release) = (self.target(), &self.release);
        release.check_cluster_flags(&target.options.context)?;
        let snapshot = Snapshot::read(target, &self.context.helm, release).await?;
        let is_upgrade = snapshot.history.upgrade_base().is_some();
        let options = release.upgrade_options(is_upgrade);
        let is_left_alone = self.leave_alone(&snapshot).await.is_some();
        if is_left_alone && !release.upgrades() {
            return Ok(Preview::default());
        }
        // Rendering an unchanged release again would show every random password as changed.
        let mut rendered = match self.why_helm(&snapshot, &options) {
            _ if is_left_alone => None,
            Some(_) => Some(self.render_for_guards(&snapshot).await?),
            None => Some(self.render(&snapshot.history).await?),
        };
        if let Some(revision) = &rendered
            && self.is_repeat(&snapshot, revision).await
        {
            rendered = None;
        }
        let mut crds = Vec::new();
        let (revision, placed) = match rendered {
            Some(revision) => {
                if !is_upgrade && !options.skip_crds {
                    crds = self.missing_crds(&revision).await?;
                }
                let placed = self.place(&revision).await?;
                (Arc::new(revision), placed)
            }
            None => {
                let mut placed = snapshot.placed.clone();
                (placed.objects).retain(|it| snapshot.is_applied(it) || !snapshot.has_expired(it));
                (
                    snapshot.history.latest().cloned().unwrap_or_default(),
                    placed,
                )
            }
        };
        self.check_owners(&snapshot, &placed.objects, &options)
            .await?;
        let Placed { objects, unknown } = &placed;
        let apply_options = self.apply_options(&revision, &options);
        let compare = async |desired: &Arc<DesiredObject>| {
            if snapshot.is_applied(desired) {
                return Comparison::of(&desired.object);
            }
            let definition = definition_of(&desired.resource);
            let schema_changes = objects
                .iter()
                .any(|it| *it.id() == definition && !snapshot.is_applied(it));
            target
                .preview(desired, apply_options, false, schema_changes)
                .await
        };
        let compared = stream::iter(crds.iter().chain(objects)).map(compare);
        let mut comparisons: Vec<_> = compared.buffered(IN_FLIGHT).collect().await;
        // The chart's `crds/` or another release may add their kinds.
        let created =
            |object: &Object| Comparison::of(object).between(None, Some(object.body.clone()));
        comparisons.extend(unknown.iter().map(created));
        let leftovers = snapshot.candidates(&self.id, &snapshot.leftovers_after(&placed));
        Ok(Preview {
            comparisons,
            leftovers,
        })
    }
}
