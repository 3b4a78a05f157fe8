//! The `inputDigest` tag, computed as Skaffold computes it so that both tools name the same image.
//!
//! It misses modes, link targets, mounts and build arguments, so the cache has a key of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use md5::Md5;
use sha2::{Digest, Sha256};

use crate::build::files::{FileSet, read_into, relative};
use crate::error::Result;

/// The inputs of one artifact that count.
pub struct Counted {
    pub files: FileSet,
    /// Inputs that come from a Dockerfile include empty folders, and never `.dockerignore`.
    pub dockerfile: Option<String>,
    pub context: PathBuf,
    /// Skaffold sorts paths as it spells them: from the working directory, if it has one here.
    pub spelled_from: Option<PathBuf>,
}

impl Counted {
    pub fn spell(&self, path: &Path) -> String {
        self.spelled_from.as_ref().map_or_else(
            || path.to_string_lossy().into_owned(),
            |base| relative(path, base),
        )
    }

    pub fn paths(&self) -> Result<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::from_iter(self.files.files.iter().cloned());
        let counts_folder = |path: &Path| {
            self.dockerfile.is_some()
                && path
                    .read_dir()
                    .is_ok_and(|mut entries| entries.next().is_none())
        };
        for tree in &self.files.trees {
            tree.walk(|path, metadata| {
                paths.extend((!metadata.is_dir() || counts_folder(&path)).then_some(path))
            })?;
        }
        if self.dockerfile.is_some() {
            paths.remove(&self.context.join(".dockerignore"));
        }
        Ok(paths)
    }
}

/// `required` has an entry for each way in which another artifact is required, directly or not.
pub fn digest(own: &Counted, required: &[Counted], working_dir: &Path) -> Result<String> {
    let mut inputs = Vec::new();
    for counted in required.iter().chain([own]) {
        for path in counted.paths()? {
            let name = if own.spelled_from.is_some() == counted.spelled_from.is_some() {
                relative(&path, &own.context)
            } else {
                counted.spell(&path)
            };
            inputs.push((counted.spell(&path), name, path));
        }
    }
    // Skaffold looks for the Dockerfile once more, from the working directory.
    if let Some(written) = &own.dockerfile {
        let path = crate::location::absolute(working_dir.join(written));
        let is_spelled_alike = own.spelled_from.is_some() == Path::new(written).is_relative();
        inputs.push((
            written.clone(),
            if is_spelled_alike {
                relative(&path, &own.context)
            } else {
                written.clone()
            },
            path,
        ));
    }
    inputs.sort();
    let mut hashes = Vec::new();
    for (_, name, path) in inputs {
        let Ok(metadata) = path.symlink_metadata() else {
            continue;
        };
        let mut hash = Md5::new_with_prefix(name);
        if metadata.is_file() {
            read_into(&path, &mut hash)?;
        }
        hashes.push(hex::encode(hash.finalize()));
    }
    let list = serde_json::json!((!hashes.is_empty()).then_some(hashes));
    Ok(hex::encode(Sha256::digest(format!("{list}\n"))))
}
