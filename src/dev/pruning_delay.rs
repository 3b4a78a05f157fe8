//! When the files are at rest, so that an object which is missing from them has been removed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

/// Editors, generators and checkouts take files away and bring them back within this time.
const QUIET: Duration = Duration::from_secs(2);
const GIT_POLL: Duration = Duration::from_millis(500);
/// While one of these is in git's folder, the tree is on its way from one commit to another.
const GIT_MARKERS: [&str; 3] = ["index.lock", "rebase-merge", "rebase-apply"];

pub struct PruningDelay {
    git_folder: Option<PathBuf>,
    quiet_at: Instant,
}

impl PruningDelay {
    pub fn new(project: &Path) -> Self {
        Self {
            git_folder: project.ancestors().find_map(git_folder),
            quiet_at: Instant::now(),
        }
    }

    pub fn note_change(&mut self) {
        self.quiet_at = Instant::now() + QUIET;
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet_at <= Instant::now()
    }

    /// What shows that git is changing the tree, if it is.
    pub fn git_marker(&self) -> Option<PathBuf> {
        let folder = self.git_folder.as_ref()?;
        let mut markers = GIT_MARKERS.iter().map(|name| folder.join(name));
        markers.find(|marker| marker.exists())
    }

    pub fn is_at_rest(&self) -> bool {
        self.is_quiet() && self.git_marker().is_none()
    }

    /// When to ask [`Self::is_at_rest`] again.
    pub fn next_look(&self) -> Instant {
        if self.is_quiet() {
            Instant::now() + GIT_POLL
        } else {
            self.quiet_at
        }
    }
}

/// In a worktree or a submodule, `.git` is a file that names the folder.
fn git_folder(tree: &Path) -> Option<PathBuf> {
    let git = tree.join(".git");
    if git.is_dir() {
        return Some(git);
    }
    let text = std::fs::read_to_string(git).ok()?;
    Some(tree.join(text.strip_prefix("gitdir:")?.trim()))
}
