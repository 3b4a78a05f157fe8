//! Tells whether a release needs no new revision, so that it is left alone and its random values stay.

use super::job::{Done, Job};
use super::snapshot::Snapshot;
use crate::deploy::run_id::remove_run_ids;
use crate::event::Outcome;
use crate::helm::Revision;

impl Job {
    /// The result, if it is known without a render that the release needs no new revision.
    pub(super) async fn leave_alone(&self, snapshot: &Snapshot) -> Option<Done> {
        let (release, latest) = (&self.release, snapshot.history.latest()?);
        if !latest.is_deployed() || self.adopts(snapshot) {
            return None;
        }
        let is_same = release.is_source_of(latest, &self.fingerprint);
        let mut done = Done::new(Outcome::Unchanged);
        if !release.upgrades() {
            done.reason = (!is_same).then(|| "not upgraded without `upgradeOnChange: true`".into());
            return Some(done);
        }
        // In one `dev` session, a remote chart's version is taken not to move.
        let is_current = is_same
            && (release.is_repeatable() || snapshot.is_settled)
            // A kind that the cluster has lost took the release's objects with it.
            && snapshot.placed.unknown.is_empty()
            && latest.lookups_hold(&self.target().cluster, &self.id).await;
        is_current.then_some(done)
    }

    /// Whether the newest revision was made from the same files, settings and images.
    pub(super) fn has_same_source(&self, snapshot: &Snapshot) -> bool {
        let is_same = |latest: &Revision| {
            latest.is_deployed() && self.release.is_source_of(latest, &self.fingerprint)
        };
        !self.adopts(snapshot) && snapshot.history.latest().is_some_and(|it| is_same(it))
    }

    /// Whether an input that can change unseen, such as a remote chart, has given the same again.
    pub(super) async fn is_repeat(&self, snapshot: &Snapshot, rendered: &Revision) -> bool {
        self.has_same_source(snapshot) && self.renders_the_same(snapshot, rendered).await
    }

    /// Whether the newest revision has the same chart, values and objects, random values apart.
    pub(super) async fn renders_the_same(&self, snapshot: &Snapshot, rendered: &Revision) -> bool {
        let Some(latest) = snapshot.history.latest() else {
            return false;
        };
        if !snapshot.placed.unknown.is_empty()
            || latest.body["chart"]["metadata"] != rendered.body["chart"]["metadata"]
            || latest.body["config"] != rendered.body["config"]
        {
            return false;
        }
        if latest.texts().eq(rendered.texts()) {
            return true;
        }
        let (Some(stored), Some(first)) = (self.content(latest), self.content(rendered)) else {
            return false;
        };
        if stored == first {
            return true;
        }
        if !latest.lookups_hold(&self.target().cluster, &self.id).await {
            return false;
        }
        let again = self.render(&snapshot.history).await.ok();
        let Some(second) = again.and_then(|again| self.content(&again)) else {
            return false;
        };
        let [stored, first, second] =
            [&stored, &first, &second].map(|it| Vec::from_iter(it.lines()));
        differs_by_chance(&stored, &first, &second)
    }

    /// The objects and hooks in one form, since Skaffold reformats them and adds its run id.
    fn content(&self, revision: &Revision) -> Option<String> {
        let mut objects = Vec::new();
        for text in revision.texts() {
            objects.extend(self.release.objects_in(text, &self.id.namespace).ok()?);
        }
        objects.sort_by(|one, other| one.id.cmp(&other.id));
        let texts = objects.into_iter().map(|mut object| {
            remove_run_ids(&mut object.body);
            object.body.sort_all_objects();
            crate::yaml::emit(&object.body)
        });
        Some(texts.collect())
    }

    /// Takes note of the images that the newest revision names, and stores what has changed of its
    /// details. `rendered` is a repeat of it.
    pub(super) async fn keep_revision(&self, snapshot: &mut Snapshot, rendered: Option<Revision>) {
        let history = &mut snapshot.history;
        let mut details = history
            .latest()
            .map(|it| it.details.clone())
            .unwrap_or_default();
        self.shared
            .send_modify(|shared| shared.images.clone_from(&details.images));
        if history.owner() == self.target().project.as_str() {
            details.depends_on.clone_from(&self.depends_on);
        }
        if let Some(rendered) = rendered {
            (details.lookups, details.apis) = (rendered.details.lookups, rendered.details.apis);
        }
        // A user who may not write can still deploy what is unchanged.
        let _ = history
            .set_details(&self.target().cluster, &self.id, details)
            .await;
    }
}

/// Whether a render differs from the stored one only in lines that also differ from a second render.
fn differs_by_chance(stored: &[&str], first: &[&str], second: &[&str]) -> bool {
    let is_explained = |line: usize| stored[line] == first[line] || first[line] != second[line];
    stored.len() == first.len() && first.len() == second.len() && (0..first.len()).all(is_explained)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_line_that_two_renders_agree_on_is_a_change() {
        let cases = [
            (["red x1", "red x2", "red x3"], true),
            (["red x1", "blue x2", "blue x3"], false),
            (["red x1", "red x2 new", "red x3 new"], false),
            (["red x1", "red x2", "red"], false),
        ];
        for (texts, is_chance) in cases {
            let [stored, first, second] = texts.map(|text| Vec::from_iter(text.split(' ')));
            assert_eq!(
                super::differs_by_chance(&stored, &first, &second),
                is_chance,
                "{texts:?}"
            );
        }
    }
}
