//! What a dev loop remembers of each artifact and test between passes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Layout;
use super::builders::Plan;
use super::files::{FileSet, Hashes, Snapshot};
use crate::image::Reference;
use crate::watch::Input;

/// Counts requests, so that one which comes during the work is not settled by it.
#[derive(Default)]
pub struct Due {
    asked: u64,
    answered: Option<u64>,
}

impl Due {
    pub fn is_due(&self) -> bool {
        self.answered != Some(self.asked)
    }

    pub fn mark(&mut self) {
        self.asked += 1;
    }

    /// Taken before the work starts, and given to [`Self::settle`] if it ends well.
    pub fn ticket(&self) -> u64 {
        self.asked
    }

    pub fn settle(&mut self, ticket: u64) {
        self.answered = Some(ticket);
    }
}

#[derive(Default)]
pub struct Watched {
    files: FileSet,
    pub inputs: Vec<Input>,
}

impl Watched {
    /// The watcher surveys a tree afresh unless it gets the very same input, so those are kept.
    pub fn set(&mut self, files: &FileSet) {
        if self.files != *files {
            *self = Self {
                files: files.clone(),
                inputs: files.to_watch(),
            };
        }
    }

    pub fn widen(&mut self, more: FileSet) {
        let mut files = self.files.clone();
        files.extend(more);
        self.set(&files);
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.inputs.iter().any(|input| input.covers(path))
    }
}

#[derive(Default)]
pub struct ArtifactProgress {
    pub due: Due,
    /// The user asked for a build, whatever the cache holds.
    pub is_forced: bool,
    pub watched: Watched,
    /// The last good image, and what it was made from.
    pub built: Option<(Reference, Arc<Plan>)>,
    pub layout: Option<Layout>,
    /// `None` until they are first needed.
    pub hashes: Option<Hashes>,
    /// The inputs as the running build found them.
    pub building_from: Option<Arc<Snapshot>>,
    /// Inputs that have cancelled a build since the last one ended.
    pub interrupted_by: BTreeSet<PathBuf>,
    /// Inputs that were written to during the last build.
    pub written_meanwhile: BTreeSet<PathBuf>,
    /// The inputs as the last build left them, if those writes were its own.
    pub left_behind: Option<Arc<Snapshot>>,
}

impl ArtifactProgress {
    pub fn is_affected_by(&self, path: &Path) -> bool {
        let is_own_write = |left: &Arc<Snapshot>| {
            self.written_meanwhile.contains(path) && !left.is_behind_on(path)
        };
        self.watched.covers(path) && !self.left_behind.as_ref().is_some_and(is_own_write)
    }

    /// A builder that `may_write` among its inputs would cancel itself for ever, so there each
    /// path counts once.
    pub fn is_outdated_by(&mut self, path: &Path, may_write: bool) -> bool {
        let is_newer = self
            .building_from
            .as_ref()
            .is_some_and(|snapshot| self.watched.covers(path) && snapshot.is_behind_on(path));
        is_newer && (!may_write || self.interrupted_by.insert(path.to_owned()))
    }
}

#[derive(Default)]
pub struct CheckProgress {
    pub due: Due,
    pub watched: Watched,
}
