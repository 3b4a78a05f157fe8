//! Renders a kustomization to the objects that kustomize 5.8.1 prints for it.

mod options;

use std::path::{Path, PathBuf};

pub use options::Options;

use crate::error::{Error, Result};
use crate::manifest::{Object, ObjectId};
use crate::report::Reporter;

pub struct Built {
    pub objects: Result<Vec<Object>>,
    /// Every file that was read or looked for, as absolute paths; complete up to a failure.
    pub files: Vec<PathBuf>,
    /// Folders in which any new file may change the result.
    pub folders: Vec<PathBuf>,
}

/// A Flux `Kustomization` to render as kustomize-controller would.
#[derive(Clone, Debug)]
pub struct FluxEntry {
    pub file: PathBuf,
    /// Which one, if the file holds several.
    pub name: Option<String>,
    /// What `spec.path` is relative to; by default the git repository that holds `file`.
    pub root: Option<PathBuf>,
    /// Local patch files, applied last.
    pub patches: Vec<PathBuf>,
}

/// Finds a ConfigMap or Secret that `substituteFrom` names, and gives the whole object.
pub type Lookup<'a> = &'a mut dyn FnMut(&ObjectId) -> Result<Option<serde_json::Value>>;

/// Blocks while it works.
pub fn build(dir: &Path, options: &Options, _reporter: &Reporter) -> Built {
    Built {
        objects: options
            .flags()
            .and(Err(Error::new("kustomize is not built yet"))),
        files: vec![dir.into()],
        folders: Vec::new(),
    }
}

/// Blocks while it works. `lookup` is asked for what the Kustomization's own objects do not hold.
pub fn build_flux(
    entry: &FluxEntry,
    options: &Options,
    _lookup: Lookup,
    reporter: &Reporter,
) -> Built {
    build(&entry.file, options, reporter)
}
