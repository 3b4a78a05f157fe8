//! Removes a field that the manifest lacks and that makes the server refuse the manifest.
//!
//! An apply merges, so a port renumbered by hand stays beside the declared one, and a `value`
//! beside the declared `valueFrom`. Dry runs find the fewest such fields that have to go.

use serde_json::Value;

use super::remedy::Remedy;
use super::{Attempt, DeployTarget};
use crate::cluster::{ApiError, Request};
use crate::deploy::fields::{
    Owners, Path, is_apply, managed_fields, manager_of, merge_patch, undeclared,
};
use crate::deploy::live::Live;

/// How far out from a refused field the other side of a clash is sought.
const LEVELS: usize = 3;
/// Each candidate costs a dry run.
const MOST_CANDIDATES: usize = 64;

pub struct Clash {
    current: Value,
    /// The object with the manifest's values, and without what clashes.
    resolved: Value,
    /// What the server makes of `resolved`.
    pub preview: Value,
    /// The clashing fields that someone set, which leaves out the server's defaults.
    edits: Vec<Path>,
}

impl DeployTarget {
    /// Says whether to try the apply again.
    pub(super) async fn remove_clash(&self, attempt: &mut Attempt<'_>) -> Result<bool, ApiError> {
        let Some(clash) = self.find_clash(attempt).await? else {
            return Ok(false);
        };
        let request = attempt.patch(&clash.current, &clash.resolved);
        let reply = match self.send_write(attempt, request, false).await {
            Err(api_error) if api_error.is_conflict() => {
                attempt.tried.retain(|it| *it != Remedy::RemoveClash);
                return Ok(true);
            }
            reply => reply?,
        };
        attempt.record(&reply, &Live::of(&reply.body, &self.project));
        // The patch has an entry of its own in `managedFields`, which the apply must take over.
        attempt.tried.retain(|it| *it != Remedy::TakeOver);
        for path in clash.edits {
            let message = format!(
                "removed `{path}`, which someone else set and which clashes with the manifest"
            );
            attempt.warnings.push(attempt.desired.object.error(message));
        }
        Ok(true)
    }

    /// None if the server refuses the manifest for another reason.
    pub(super) async fn find_clash(
        &self,
        attempt: &Attempt<'_>,
    ) -> Result<Option<Clash>, ApiError> {
        let current = self.fetch_whole(attempt.desired).await?;
        let is_known = |current: &Value| {
            (attempt.live.as_ref()).is_some_and(|live| current["metadata"]["uid"] == *live.uid)
        };
        let Some(current) = current.filter(is_known) else {
            return Ok(None);
        };
        let merged = self.merged(attempt, &current);
        let without = |paths: &[Path]| {
            let mut object = merged.clone();
            for path in paths.iter().rev() {
                path.remove_from(&mut object);
            }
            object
        };
        // The patch names no version, so that a controller's write in between is no conflict.
        let dry_run = async |paths: &[Path]| {
            let patch = merge_patch(&current, &without(paths));
            let request = Request::merge_patch(attempt.desired.path(), &patch);
            self.send_write(attempt, request, true).await
        };
        let Err(api_error) = dry_run(&[]).await else {
            return Ok(None);
        };
        let removable = removable(
            &merged,
            &self.body(attempt),
            &attempt.options.manager.name(&self.project),
        );
        let mut candidates = Vec::new();
        for level in 0..LEVELS {
            let causes = api_error.causes.iter().filter(|it| !it.field.is_empty());
            let scopes: Vec<_> = causes
                .map(|it| Path::parse(&it.field).ancestor(level))
                .collect();
            let is_near = |path: &&Path| scopes.iter().any(|scope| scope.overlaps(path));
            let near: Vec<_> = removable.iter().filter(is_near).cloned().collect();
            if near == candidates || near.len() > MOST_CANDIDATES {
                continue;
            }
            candidates = near;
            let Ok(mut reply) = dry_run(&candidates).await else {
                continue;
            };
            for index in (0..candidates.len()).rev() {
                let fewer = [&candidates[..index], &candidates[index + 1..]].concat();
                if !fewer.is_empty()
                    && let Ok(passed) = dry_run(&fewer).await
                {
                    (candidates, reply) = (fewer, passed);
                }
            }
            let resolved = without(&candidates);
            let anyone = Owners::of(managed_fields(&current), |_| true);
            candidates.retain(|path| !path.owners(&merged, anyone.clone()).is_empty());
            return Ok(Some(Clash {
                resolved,
                preview: reply.body,
                edits: candidates,
                current,
            }));
        }
        Ok(None)
    }
}

/// The places that the manifest lacks, in order. What another tool applies is no hand edit, and
/// that tool would only put it back.
fn removable(object: &Value, manifest: &Value, manager: &str) -> Vec<Path> {
    let entries = managed_fields(object);
    let tools = Owners::of(entries, |it| {
        is_apply(it) && ![manager, "kubectl"].contains(&manager_of(it))
    });
    let outside = ["metadata", "status"].map(Path::parse);
    let mut paths = undeclared(object, manifest, &Owners::of(entries, |_| true));
    paths.retain(|path| {
        !outside.iter().any(|other| other.overlaps(path))
            && path.owners(object, tools.clone()).is_empty()
    });
    paths.sort();
    paths
}
