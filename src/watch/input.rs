//! What a stage read, and so what is worth watching.

use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Takes an absolute path and whether it is a folder. Returns whether to watch the file or enter the folder.
pub type Filter = Arc<dyn Fn(&Path, bool) -> bool + Send + Sync>;

/// Paths are absolute, and need not exist yet.
#[derive(Clone)]
pub enum Input {
    File(PathBuf),
    Tree {
        root: PathBuf,
        filter: Filter,
        /// Whether the stage reads through links to folders. Links to files are always followed.
        follows_links: bool,
    },
}

impl Input {
    /// Whether a change at `path` matters to this input.
    pub fn covers(&self, path: &Path) -> bool {
        match self {
            Self::File(file) => file.starts_with(path),
            // A path that is gone may have been either a file or a folder.
            Self::Tree {
                root,
                filter,
                follows_links,
            } if path.starts_with(root) && path != root => {
                let found = if *follows_links {
                    path.metadata()
                } else {
                    path.symlink_metadata()
                };
                found.map_or_else(
                    |_| filter(path, false) || filter(path, true),
                    |found| filter(path, found.is_dir()),
                )
            }
            Self::Tree { root, .. } => root.starts_with(path),
        }
    }
}
