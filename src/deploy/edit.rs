//! Narrows a pass to what an edit touched, so that a save costs the same in a project of any size.

use std::sync::Arc;

use crate::manifest::{Object, ObjectId};
use crate::render::{Rendered, RenderedModule};

/// With more changes than this, the writes cost more than a pass over everything.
const FEW_OBJECTS: usize = 64;

/// A render that differs from the last one only in the content of a few objects.
pub struct Edit {
    /// The changed objects, any of the same name, and all Namespaces, CRDs and releases.
    pub part: Rendered,
    /// The versions that they replace.
    pub outdated: Vec<Arc<Object>>,
    pub left_out: usize,
}

impl Edit {
    /// Returns None if an object may have been added, removed or moved.
    pub fn between(last: &Rendered, now: &Rendered) -> Option<Self> {
        if !last
            .modules
            .iter()
            .map(shape)
            .eq(now.modules.iter().map(shape))
        {
            return None;
        }
        let mut outdated = Vec::new();
        for (old, new) in last.objects().zip(now.objects()) {
            if !Arc::ptr_eq(old, new) {
                if outdated.len() == FEW_OBJECTS || !keeps_its_place(old, new) {
                    return None;
                }
                outdated.push(old.clone());
            }
        }
        let matters = |object: &&Arc<Object>| {
            let id = &object.id;
            id.is_namespace() || id.is_crd() || outdated.iter().any(|old| old.id.name == id.name)
        };
        let narrowed = |module: &RenderedModule| RenderedModule {
            objects: module.objects.iter().filter(matters).cloned().collect(),
            releases: module.releases.clone(),
        };
        let part = Rendered {
            modules: now.modules.iter().map(narrowed).collect(),
        };
        Some(Self {
            left_out: now.objects().count() - part.objects().count(),
            part,
            outdated,
        })
    }
}

fn shape(module: &RenderedModule) -> (usize, Vec<(ObjectId, bool)>) {
    let releases = module.releases.iter();
    let names = releases.map(|release| (release.id(""), release.creates_namespace()));
    (module.objects.len(), names.collect())
}

/// A generated name follows from the content, and a CRD decides where other objects go.
fn keeps_its_place(old: &Object, new: &Object) -> bool {
    (&old.id, &old.version) == (&new.id, &new.version)
        && !new.id.is_crd()
        && !old.has_generated_name()
        && !new.has_generated_name()
}
