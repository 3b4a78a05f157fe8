//! Tells other processes on this machine whether the one that began some work is still alive.
//!
//! That process holds a lock on a file, which the system frees even after `kill -9`.

use std::fs::File;
use std::path::{Path, PathBuf};

/// One that is only dropped leaves its file, which tells the next process that the work is abandoned.
pub struct LivenessFile {
    path: PathBuf,
    file: File,
}

impl LivenessFile {
    /// None if the file cannot be made or locked. The work then never counts as abandoned.
    pub fn create(path: PathBuf) -> Option<Self> {
        std::fs::create_dir_all(path.parent()?).ok()?;
        let file = File::create(&path).ok()?;
        if file.try_lock().is_err() {
            // A file that is not locked would say that this process is dead.
            std::fs::remove_file(&path).ok()?;
            return None;
        }
        Some(Self { path, file })
    }

    /// The file at `path`, if there is one and its process has ended.
    pub fn abandoned(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        file.try_lock().ok()?;
        let path = path.to_owned();
        Some(Self { path, file })
    }

    /// To be called once nothing of the work is left.
    pub fn remove(self) {
        drop(self.file);
        let _ = std::fs::remove_file(self.path);
    }
}
