//! Decides whether a release may have an object that exists already.
//!
//! Helm refuses any that is not marked as the release's. devloop also lets it have one that another
//! release of the project has given up, so that a move or a rename recreates nothing.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::job::Job;
use super::objects::find;
use super::snapshot::{Snapshot, read_histories};
use crate::cluster::Detail;
use crate::deploy::place::DesiredObject;
use crate::error::{Code, Error, Result};
use crate::helm::{TAKE_OWNERSHIP_HINT, UpgradeOptions, marks};
use crate::manifest::ObjectId;

impl Job {
    /// Fails if one of the objects is someone else's. Gives those that come from another release.
    pub(super) async fn check_owners(
        &self,
        snapshot: &Snapshot,
        objects: &[Arc<DesiredObject>],
        options: &UpgradeOptions,
    ) -> Result<Vec<Arc<DesiredObject>>> {
        if options.take_ownership {
            return Ok(Vec::new());
        }
        let new = || {
            objects
                .iter()
                .filter(|it| !snapshot.live.contains_key(it.id()))
        };
        let found = find(&self.target().cluster, new(), "", Detail::Metadata).await?;
        let mut by_owner: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for desired in new() {
            match found.get(desired.id()).map(marks::release_of) {
                Some(None) => {
                    return Err(conflict(desired, "it exists, and is part of no release"));
                }
                Some(Some(owner)) if owner != self.id => {
                    by_owner.entry(owner).or_default().push(desired.clone());
                }
                _ => {}
            }
        }
        for (owner, objects) in &by_owner {
            let kept = self.kept_by(owner).await?;
            let is_kept =
                |it: &&Arc<DesiredObject>| kept.as_ref().is_none_or(|kept| kept.contains(it.id()));
            if let Some(desired) = objects.iter().find(is_kept) {
                let (name, namespace) = (&owner.name, &owner.namespace);
                let message = format!("it is part of the release `{name}` in {namespace}");
                return Err(conflict(desired, &message));
            }
        }
        Ok(by_owner.into_values().flatten().collect())
    }

    /// The objects that the other release has after this deploy. `None` if it gives up nothing.
    async fn kept_by(&self, other: &ObjectId) -> Result<Option<HashSet<ObjectId>>> {
        let (context, target) = (&self.context, self.target());
        let declared = context.declared.get(other);
        if declared.is_none() && !context.removed.contains(other) {
            return Ok(None);
        }
        let ids = [other.clone()];
        let history = read_histories(target, &context.helm, &ids, &[])
            .await
            .remove(0)?;
        let Some(release) = declared else {
            let is_own = history.latest().is_none() || history.owner() == target.project.as_str();
            return Ok(is_own.then(HashSet::new));
        };
        let revision = match history.latest() {
            Some(latest) if latest.is_deployed() && !release.upgrades() => (**latest).clone(),
            _ => {
                let renderer = context.renderer(release, other);
                let rendered = self.until_cancelled(renderer.next_revision(&history)).await;
                rendered.map_err(|error| error.about(format!("release `{}`", other.name)))?
            }
        };
        // A rendered object has the release's namespace even if its kind has none.
        let both = |id: ObjectId| [ObjectId::new(&id.group, &id.kind, "", &id.name), id];
        let objects = release.objects_in(revision.manifest(), &other.namespace)?;
        Ok(Some(
            objects.into_iter().flat_map(|it| both(it.id)).collect(),
        ))
    }
}

fn conflict(desired: &DesiredObject, message: &str) -> Error {
    let error = desired.object.error(message);
    error.with_code(Code::Helm).hint(TAKE_OWNERSHIP_HINT)
}
