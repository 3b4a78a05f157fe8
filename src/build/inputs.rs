//! Which files each build and test reads, and whether a changed file is news to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Builder;
use super::files::{FileSet, Snapshot};
use crate::mutex::lock;
use crate::watch::Input;

#[derive(Default)]
pub struct Watched {
    files: FileSet,
    inputs: Vec<Input>,
}

impl Watched {
    /// The watcher scans a tree anew unless it gets the very same input, so equal ones are kept.
    pub fn set(&mut self, files: &FileSet) {
        if self.files != *files {
            self.files = files.clone();
            self.inputs = files.to_watch();
        }
    }

    pub fn widen(&mut self, more: FileSet) {
        let mut files = self.files.clone();
        files.extend(more);
        self.set(&files);
    }

    fn covers(&self, path: &Path) -> bool {
        self.inputs.iter().any(|input| input.covers(path))
    }
}

#[derive(Default)]
pub struct ArtifactInputs {
    pub watched: Watched,
    /// The files as the latest build found them, until one of them changes.
    pub seen: Option<Arc<Snapshot>>,
    /// The builder is reading the files of `seen`.
    pub is_building: bool,
    /// Inputs that have cancelled a build since the last one ended.
    pub interrupted_by: BTreeSet<PathBuf>,
    /// Inputs that were written to during the last build.
    pub written_meanwhile: BTreeSet<PathBuf>,
}

impl ArtifactInputs {
    fn has_missed(&self, path: &Path) -> bool {
        let is_behind = |seen: &Arc<Snapshot>| seen.is_behind_on(path);
        self.watched.covers(path) && self.seen.as_ref().is_none_or(is_behind)
    }
}

impl Builder {
    /// What the builds and tests read, as far as they have found out.
    pub fn inputs(&self) -> Vec<Input> {
        let mut inputs = Vec::new();
        for artifact in &self.known {
            inputs.extend_from_slice(&lock(&artifact.inputs).watched.inputs);
            inputs.extend_from_slice(&lock(&artifact.test_inputs).inputs);
        }
        inputs
    }

    /// Waits until a build or a test has listed its inputs again.
    pub async fn inputs_listed(&self) {
        self.listed.notified().await;
    }

    /// Those of `changed` that the artifact reads, and that its latest build has not seen.
    pub fn changed_sources(&self, artifact: usize, changed: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let mut inputs = lock(&self.known[artifact].inputs);
        let missed = changed.iter().filter(|path| inputs.has_missed(path));
        let missed: Vec<_> = missed.cloned().collect();
        if !missed.is_empty() {
            // A synced file that is removed again looks unchanged to the snapshot, but is not.
            inputs.seen = None;
        }
        missed
    }

    /// Those of `changed` for which the artifact's running build should start again.
    ///
    /// A builder that runs on this machine may write among its inputs and so cancel itself for
    /// ever. For such a builder each path counts once, and not if the last build may have written it.
    pub fn outdated_sources(&self, artifact: usize, changed: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let is_isolated = self.artifacts[artifact].recipe.is_docker();
        let mut inputs = lock(&self.known[artifact].inputs);
        let mut outdated = Vec::new();
        for path in changed {
            if inputs.is_building
                && !path.is_dir()
                && inputs.has_missed(path)
                && (is_isolated
                    || (!inputs.written_meanwhile.contains(path)
                        && inputs.interrupted_by.insert(path.clone())))
            {
                outdated.push(path.clone());
            }
        }
        outdated
    }

    /// Those of `changed` that the artifact's tests read.
    pub fn changed_test_files(&self, artifact: usize, changed: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let watched = lock(&self.known[artifact].test_inputs);
        let read = changed.iter().filter(|path| watched.covers(path));
        read.cloned().collect()
    }
}
