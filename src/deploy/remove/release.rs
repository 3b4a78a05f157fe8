//! Uninstalls releases. A release's objects are decided one by one, like any others.

use futures::future::join_all;

use super::subjects::is_container;
use super::{Judged, Removal, Removed};
use crate::deploy::Results;
use crate::error::{Error, Result};
use crate::manifest::{Object, ObjectId};
use crate::plan::ownership::{Candidate, Candidates, Subject};

fn candidates(release: &ObjectId, objects: &[Object], are_hooks: bool) -> Candidates {
    (objects.iter())
        .map(|object| {
            (
                object.id.clone(),
                Candidate::of_release(release, object, are_hooks),
            )
        })
        .collect()
}

impl Removal<'_> {
    /// Each release goes before those that it depends on. Gives the hooks' objects that a dry run
    /// would have deleted.
    pub(super) async fn uninstall_all(
        &self,
        judged: &Judged,
        removed: &mut Removed,
        results: &mut Results,
    ) -> Result<Vec<ObjectId>> {
        let mut left: Vec<_> = judged
            .going()
            .map(|it| &it.live.id)
            .filter(|id| id.is_release())
            .collect();
        let mut hooks = Candidates::new();
        while !left.is_empty() {
            let is_needed = |id: &&ObjectId| {
                left.iter()
                    .any(|other| judged.releases[*other].depends_on.contains(id))
            };
            let (mut needed, mut free): (Vec<_>, Vec<_>) =
                left.iter().copied().partition(is_needed);
            // Records from different versions of the config can form a ring.
            if free.is_empty() {
                free = std::mem::take(&mut needed);
            }
            for id in self.uninstall(judged, free, removed, results).await? {
                hooks.extend(candidates(id, &judged.releases[id].hook_objects, true));
            }
            left = needed;
        }
        // Hooks run during the uninstall, so their objects can only be looked at now.
        hooks.retain(|id, _| !is_container(id));
        let hooks = self.judge(hooks).await?;
        let going = hooks.going().map(|it| it.live.id.clone()).collect();
        if !hooks.subjects.is_empty() {
            Box::pin(self.carry_out(hooks, removed, results)).await?;
        }
        Ok(going)
    }

    /// Gives those that are gone.
    async fn uninstall<'j>(
        &self,
        judged: &'j Judged,
        mut ids: Vec<&'j ObjectId>,
        removed: &mut Removed,
        results: &mut Results,
    ) -> Result<Vec<&'j ObjectId>> {
        let target = self.target();
        let is_in =
            |subject: &Subject, id: &ObjectId| subject.candidate.release.as_ref() == Some(id);
        let unfinished = || Err(Error::new("some of its objects could not be deleted"));
        let begun = join_all(ids.iter().map(async |id| {
            match () {
                () if judged
                    .failures
                    .iter()
                    .any(|(_, release, _)| release.as_ref() == Some(id)) =>
                {
                    unfinished()
                }
                () if self.dry_run => Ok(()),
                () => judged.releases[*id].begin_uninstall(target).await,
            }
        }));
        ids = keep_successes(&ids, begun.await, removed, results);
        let is_deleted_here = |it: &Subject, id: &ObjectId| {
            is_in(it, id) && judged.releases[id].is_native && !is_container(&it.live.id)
        };
        let objects = judged
            .going()
            .filter(|it| ids.iter().any(|id| is_deleted_here(it, id)));
        self.delete_in_order(judged, objects.collect(), removed, results)
            .await?;
        let is_left = |it: &Subject| !removed.off_record.contains(&it.live.id);
        let finished = join_all(ids.iter().map(async |id| {
            match () {
                () if judged
                    .going()
                    .any(|it| is_deleted_here(it, id) && is_left(it)) =>
                {
                    unfinished()
                }
                () if self.dry_run => Ok(()),
                () => judged.releases[*id].finish_uninstall(target).await,
            }
        }))
        .await;
        ids = keep_successes(&ids, finished, removed, results);
        for id in &ids {
            self.tell_deleted(id, results);
            let objects = judged
                .going()
                .filter(|it| is_in(it, id) && !is_container(&it.live.id));
            removed
                .off_record
                .extend(objects.map(|it| &it.live.id).chain([*id]).cloned());
        }
        Ok(ids)
    }
}

impl Judged {
    /// Whether the object goes as part of a release that does.
    pub(super) fn is_uninstalled(&self, subject: &Subject) -> bool {
        (subject.candidate.release.as_ref()).is_some_and(|id| self.releases.contains_key(id))
    }
}

fn keep_successes<'a>(
    ids: &[&'a ObjectId],
    outcomes: Vec<Result<()>>,
    removed: &mut Removed,
    results: &mut Results,
) -> Vec<&'a ObjectId> {
    let mut successes = Vec::new();
    for (id, outcome) in ids.iter().zip(outcomes) {
        match outcome {
            Ok(()) => successes.push(*id),
            Err(error) => {
                removed.fail(id, error.about(format!("cannot uninstall {id:#}")), results)
            }
        }
    }
    successes
}
