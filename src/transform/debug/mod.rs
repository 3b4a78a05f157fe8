//! What `debug` changes in workloads, so that a debugger can attach to their containers.
//!
//! `build` says what is in each image, and nothing here does I/O. Ports, names and annotations are
//! Skaffold's, since IDEs look for them.

pub mod annotation;
mod buildpacks;
mod command_line;
mod container;
mod image;
mod pod;
mod runtime;
mod shell;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use image::{Executable, Files, Image};
pub use pod::images_in;
pub use runtime::Runtime;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::event::{Reporter, Warnings};
use crate::image::{Images, Reference};
use crate::manifest::Object;
use crate::mutex::lock;

pub const DEFAULT_REGISTRY: &str = "gcr.io/k8s-skaffold/skaffold-debug-support";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub helpers: Helpers,
    /// Where the helper images are.
    pub registry: String,
    /// Python is debugged with pydevd, and not with debugpy.
    pub uses_pydevd: bool,
    /// Where to look for debuggers before the usual places.
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
}

/// Where debuggers come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Helpers {
    /// This machine if it has one that fits, and else the helper images.
    #[default]
    Auto,
    Local,
    Registry,
}

/// What the builds of one `debug` tell its renders. It outlives a reload of the config, as the last
/// good images do.
pub struct Session {
    pub settings: Settings,
    images: Mutex<BTreeMap<String, Arc<Image>>>,
    warnings: SharedWarnings,
}

impl Session {
    pub fn new(settings: Settings, reporter: &Reporter) -> Self {
        Self {
            settings,
            images: Mutex::default(),
            warnings: SharedWarnings(Some(Arc::new(Warnings::new(reporter)))),
        }
    }

    pub fn add(&self, name: &Reference, image: Image) {
        lock(&self.images).insert(name.to_string(), Arc::new(image));
    }

    /// For a render with these images.
    pub fn debugging(&self, images: &Images) -> Debugging {
        let (known, mut by_name) = (lock(&self.images), BTreeMap::new());
        for (_, name) in images.iter() {
            let whole = name.to_string();
            if let Some(image) = known.get(&whole) {
                // A chart that is given the repository and the tag apart has no digest.
                let tagged = whole.split('@').next().unwrap_or_default().to_owned();
                by_name.extend([(tagged, image.clone()), (whole, image.clone())]);
            }
        }
        let stated = |image: &Arc<Image>| Some((image.artifact.clone(), image.runtime?));
        Debugging {
            settings: self.settings.clone(),
            runtimes: by_name.values().filter_map(stated).collect(),
            images: by_name,
            warnings: self.warnings.clone(),
        }
    }
}

/// Serialised, this is all that a new image does not show. A release is upgraded when it changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Debugging {
    settings: Settings,
    /// Each `runtimeType`, by artifact.
    runtimes: BTreeMap<String, Runtime>,
    /// By the name that a container has for it.
    #[serde(skip)]
    pub images: BTreeMap<String, Arc<Image>>,
    #[serde(skip)]
    warnings: SharedWarnings,
}

impl Debugging {
    /// The workload with its debuggers, or `None` if it stays as it is. It has its built images.
    pub fn apply(&self, object: &Object) -> Option<Object> {
        let mut warnings = Vec::new();
        let changed = pod::rewrite_workload(object, self, &mut warnings);
        for warning in warnings {
            self.warnings.give(warning.about(&object.id).at(&object.at));
        }
        changed
    }
}

/// Charts are rewritten in the middle of a deploy, so the way to warn travels with the settings.
#[derive(Clone, Default)]
struct SharedWarnings(Option<Arc<Warnings>>);

impl SharedWarnings {
    fn give(&self, warning: Error) {
        if let Some(warnings) = &self.0 {
            warnings.once(&warning);
        }
    }
}

/// They have no bearing on what is rendered.
impl PartialEq for SharedWarnings {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for SharedWarnings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedWarnings")
    }
}
