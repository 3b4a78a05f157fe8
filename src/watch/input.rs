//! What a stage read, and so what is worth watching.

use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Given an absolute path and whether it is a folder: whether to follow the file or enter the folder.
pub type Filter = Arc<dyn Fn(&Path, bool) -> bool + Send + Sync>;

/// Paths are absolute, and need not exist yet.
#[derive(Clone)]
pub enum Input {
    File(PathBuf),
    Tree { root: PathBuf, filter: Filter },
}

impl Input {
    /// Whether a change at `path` matters to this input.
    pub fn covers(&self, path: &Path) -> bool {
        match self {
            Self::File(file) => file.starts_with(path),
            // A path that is gone may have been either a file or a folder.
            Self::Tree { root, filter } if path.starts_with(root) && path != root => {
                let is_dir = path.symlink_metadata().map(|found| found.is_dir());
                is_dir.map_or_else(
                    |_| filter(path, false) || filter(path, true),
                    |is_dir| filter(path, is_dir),
                )
            }
            Self::Tree { root, .. } => root.starts_with(path),
        }
    }
}
