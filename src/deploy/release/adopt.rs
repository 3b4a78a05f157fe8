//! Makes a release the project's without a new revision, which would run its hooks again and renew
//! its random values.

use std::collections::BTreeMap;

use super::job::{Done, Job};
use super::snapshot::Snapshot;
use crate::error::Result;
use crate::event::Outcome;
use crate::helm::revision::OWNER_LABEL;
use crate::helm::{Revision, UpgradeOptions};

impl Job {
    /// The result, if `rendered` shows that the release is as the config wants it.
    pub(super) async fn adopt_if_current(
        &self,
        snapshot: &mut Snapshot,
        rendered: &Revision,
        options: &UpgradeOptions,
    ) -> Result<Option<Done>> {
        if !self.can_adopt_in_place(snapshot) || !self.renders_the_same(snapshot, rendered).await {
            return Ok(None);
        }
        let cluster = &self.target().cluster;
        let mut labels = options.labels.clone();
        labels.retain(|_, value| value != "null");
        let number = snapshot.history.latest().map_or(0, |it| it.number());
        labels.extend(self.release.input_labels(&self.fingerprint, number));
        labels.extend([self.owner_label()]);
        snapshot
            .history
            .add_labels(cluster, &self.id, labels)
            .await?;
        let mut details = rendered.details.clone();
        details.images = Some(self.release.images_in(rendered.texts()));
        details.leftovers = Vec::from_iter(snapshot.leftovers.clone());
        details.depends_on.clone_from(&self.depends_on);
        snapshot
            .history
            .set_details(cluster, &self.id, details)
            .await?;
        Ok(Some(Done {
            reason: Some("adopted with no new revision".into()),
            ..Done::new(Outcome::Unchanged)
        }))
    }

    /// A release that the config never upgrades is not upgraded to adopt it either.
    pub(super) async fn adopt_if_never_upgraded(&self, snapshot: &mut Snapshot) -> Result<()> {
        if self.release.upgrades() || !self.can_adopt_in_place(snapshot) {
            return Ok(());
        }
        let target = self.target();
        let owner = BTreeMap::from([self.owner_label()]);
        (snapshot
            .history
            .add_labels(&target.cluster, &self.id, owner))
        .await
    }

    fn owner_label(&self) -> (String, String) {
        (OWNER_LABEL.into(), self.target().project.as_str().into())
    }

    fn can_adopt_in_place(&self, snapshot: &Snapshot) -> bool {
        let history = &snapshot.history;
        self.adopts(snapshot)
            && history.unreadable.is_none()
            && history.latest().is_some_and(|it| it.is_deployed())
    }
}
