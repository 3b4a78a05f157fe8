//! Keeps each source's objects until a file that they came from changes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use futures::stream::{FuturesOrdered, StreamExt};
use tokio::sync::Semaphore;

use super::Kustomization;
use super::flux::can_hold_variables;
use super::load::{Loaded, Loader, ReadFrom};
use super::sources::{ManifestSource, Origin, SourceKey};
use crate::error::Result;
use crate::location::Location;
use crate::manifest::Object;
use crate::transform::Substitutions;
use crate::watch::Input;

/// How many downloads and `helm template` runs there are at once.
const WAITING_JOBS: usize = 8;

#[derive(Default)]
pub struct Cache(HashMap<SourceKey, CachedSource>);

#[derive(Default)]
struct CachedSource {
    read_from: ReadFrom,
    /// After a failure, `declared` is kept only so that the fix can reuse its objects.
    is_loaded: bool,
    declared: Vec<Arc<Object>>,
    /// With images and labels. An object that takes neither is shared with `declared`.
    finished: Vec<Arc<Object>>,
    finished_with: Option<Arc<Substitutions>>,
}

impl Cache {
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.0.values().flat_map(|cached| &cached.read_from.inputs)
    }

    /// Reads every source that changed, several at once, and gives the first failure in order.
    /// Given `edited`, it looks at no other plain file.
    pub async fn refresh(
        &mut self,
        sources: &[ManifestSource],
        edited: Option<&BTreeSet<PathBuf>>,
        loader: &Loader<'_>,
    ) -> Result<()> {
        let (flux, plain): (Vec<_>, Vec<_>) = sources.iter().partition(|source| is_flux(source));
        let is_due = |source: &&ManifestSource| match (&source.origin, edited) {
            (Origin::File(path), Some(edited)) => edited
                .iter()
                .any(|other| other.as_os_str() == path.as_os_str()),
            _ => !self.is_current(source, &[]),
        };
        let due: Vec<_> = plain.iter().copied().filter(is_due).collect();
        let mut outcome = self.refresh_together(&due, loader).await;
        // A Flux entry may take variables from anything but a later Flux entry.
        let mut earlier = plain;
        for source in flux {
            let cached = earlier.iter().filter_map(|source| self.0.get(&source.key));
            let declared = cached.flat_map(|cached| &cached.declared);
            let others: Vec<_> = declared
                .filter(|object| can_hold_variables(object))
                .cloned()
                .collect();
            if !self.is_current(source, &others) {
                let loaded = loader.load(source, false, others).await;
                outcome = outcome.and(self.store(source, loaded));
            }
            earlier.push(source);
        }
        if self.0.len() > sources.len() {
            let wanted: HashSet<_> = sources.iter().map(|source| &source.key).collect();
            self.0.retain(|key, _| wanted.contains(key));
        }
        outcome
    }

    /// The source's objects, with images and labels in place.
    pub fn finished(&mut self, source: &ManifestSource, loader: &Loader) -> &[Arc<Object>] {
        let Some(cached) = self.0.get_mut(&source.key) else {
            return &[];
        };
        let used = cached.finished_with.as_ref();
        if !used.is_some_and(|used| Arc::ptr_eq(used, loader.substitutions)) {
            let finished = cached.declared.iter().map(|object| finish(object, loader));
            cached.finished = reuse(finished, &cached.finished);
            cached.finished_with = Some(loader.substitutions.clone());
        }
        &cached.finished
    }

    async fn refresh_together(
        &mut self,
        sources: &[&ManifestSource],
        loader: &Loader<'_>,
    ) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(2, NonZero::get);
        let (working, waiting) = (Semaphore::new(cores), Semaphore::new(WAITING_JOBS));
        let mut jobs = FuturesOrdered::new();
        for &source in sources {
            let cached = self.0.get(&source.key);
            let had_objects = cached.is_some_and(|cached| !cached.declared.is_empty());
            let turns = match source.origin {
                Origin::Url(_) | Origin::Chart(..) => &waiting,
                Origin::File(_) | Origin::Kustomization(_) => &working,
            };
            jobs.push_back(async move {
                let _turn = turns.acquire().await;
                // Boxed, so that thousands of waiting jobs stay small.
                (
                    source,
                    Box::pin(loader.load(source, had_objects, Vec::new())).await,
                )
            });
        }
        let mut outcome = Ok(());
        while let Some((source, loaded)) = jobs.next().await {
            outcome = outcome.and(self.store(source, loaded));
        }
        outcome
    }

    fn is_current(&self, source: &ManifestSource, others: &[Arc<Object>]) -> bool {
        self.0.get(&source.key).is_some_and(|cached| {
            cached.is_loaded
                && cached.read_from.stamps.still_hold()
                && cached.read_from.lookups.still_holds(others)
        })
    }

    fn store(&mut self, source: &ManifestSource, loaded: Loaded) -> Result<()> {
        let cached = self.0.entry(source.key.clone()).or_default();
        cached.read_from = loaded.read_from;
        cached.is_loaded = loaded.objects.is_ok();
        cached.declared = reuse(loaded.objects?.into_iter().map(Arc::new), &cached.declared);
        cached.finished_with = None;
        Ok(())
    }
}

fn is_flux(source: &ManifestSource) -> bool {
    matches!(&source.origin, Origin::Kustomization(found) if matches!(**found, Kustomization::Flux(..)))
}

fn finish(declared: &Arc<Object>, loader: &Loader) -> Arc<Object> {
    if let Some(warning) = loader.substitutions.spared_image(declared) {
        loader.reporter.warn(warning);
    }
    let (trace, nowhere) = (&loader.options.trace, Location::default());
    let with_images = loader.substitutions.with_images(declared);
    trace.step("built image", &nowhere, &with_images);
    let labelled = loader
        .substitutions
        .with_labels(with_images.as_ref().unwrap_or(declared));
    trace.step("--label", &nowhere, &labelled);
    let changed = labelled.or(with_images);
    (loader.substitutions)
        .with_debuggers(changed.as_ref().unwrap_or(declared))
        .or(changed)
        .map_or_else(|| declared.clone(), Arc::new)
}

/// `new`, with the `old` object in place of each that is the same.
pub fn reuse(new: impl Iterator<Item = Arc<Object>>, old: &[Arc<Object>]) -> Vec<Arc<Object>> {
    let by_id: HashMap<_, _> = old.iter().map(|object| (&object.id, object)).collect();
    let is_same = |a: &Object, b: &Object| {
        std::ptr::eq(a, b) || (&a.at, a.entry, &a.body) == (&b.at, b.entry, &b.body)
    };
    let reused = new.map(|object| match by_id.get(&object.id) {
        Some(&before) if is_same(before, &object) => before.clone(),
        _ => object,
    });
    reused.collect()
}
