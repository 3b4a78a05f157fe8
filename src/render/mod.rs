//! A project to its objects in declared order, and the files that they came from.
//!
//! A [`Renderer`] reads again only what changed, and an object that did not change stays the same
//! `Arc`. A render is whole or it fails: a missing or broken file never yields fewer objects.

mod cache;
mod flux;
mod glob;
mod hooks;
mod kustomization;
mod load;
mod options;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use kustomization::{Kustomization, kustomizations};
pub use options::Options;

use crate::config::Project;
use crate::error::Result;
use crate::event::Reporter;
use crate::helm::Release;
use crate::image::Images;
use crate::location::Location;
use crate::manifest::Object;
use crate::transform::Substitutions;
use crate::watch::Input;
use crate::yaml;

#[derive(Clone)]
pub struct Rendered {
    /// One for each of the project's modules, in the same order.
    pub modules: Vec<RenderedModule>,
}

#[derive(Clone, Default)]
pub struct RenderedModule {
    /// In declared order. Default namespaces are not filled in.
    pub objects: Vec<Arc<Object>>,
    /// The real Helm releases, which are rendered when they are deployed.
    pub releases: Vec<Release>,
}

impl Rendered {
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.modules.iter().flat_map(|module| &module.objects)
    }
}

pub struct Renderer {
    options: Options,
    substitutions: Arc<Substitutions>,
    lister: sources::Lister,
    cache: cache::Cache,
    hooks: hooks::RenderHooks,
    /// The sources of the last render, if that succeeded.
    listing: Option<sources::Listing>,
    changed: BTreeSet<PathBuf>,
}

impl Renderer {
    pub fn new(options: Options) -> Self {
        Self {
            substitutions: Arc::default(),
            lister: sources::Lister::default(),
            options,
            cache: cache::Cache::default(),
            listing: None,
            changed: BTreeSet::new(),
            hooks: hooks::RenderHooks::default(),
        }
    }

    /// May be dropped at any point: the next call does what is left.
    pub async fn render(
        &mut self,
        project: &Project,
        images: &Images,
        reporter: &Reporter,
    ) -> Result<Rendered> {
        let substitutions = self.options.substitutions(project, images)?;
        if substitutions.setters != self.substitutions.setters {
            self.cache = cache::Cache::default();
        }
        if substitutions != *self.substitutions {
            self.substitutions = Arc::new(substitutions);
            self.listing = None;
        }
        let mut rendered = self.collect_after_hooks(project, reporter).await?;
        let after = self.hooks.run_after(
            project,
            &self.options,
            &self.substitutions,
            &mut rendered,
            reporter,
        );
        after.await?;
        Ok(rendered)
    }

    /// A caller that watches the config and [`Self::inputs`] passes every changed path. An edit to a
    /// plain manifest then reads no other file.
    pub fn note_changes(&mut self, paths: &BTreeSet<PathBuf>) {
        self.changed.extend(paths.iter().cloned());
    }

    /// What to watch. After a failure, it includes what has to change for a fix.
    pub fn inputs(&self) -> Vec<Input> {
        let listed = self.lister.inputs().iter().cloned();
        let read = self.cache.inputs().cloned();
        self.options.inputs().chain(listed).chain(read).collect()
    }

    /// Forgets all but what it has read, so that URLs and unchanged charts give the very same
    /// objects in another copy of the project, random values included.
    pub fn for_another_checkout(self) -> Self {
        Self {
            lister: sources::Lister::default(),
            hooks: hooks::RenderHooks::default(),
            ..self
        }
    }

    /// The entry of the config that brought in an object of the last render.
    pub fn entry_of(&self, object: &Object) -> Location {
        self.lister
            .entries
            .get(object.entry)
            .cloned()
            .unwrap_or_default()
    }

    /// The name of the release whose chart gave the object, in the last render.
    pub fn release_of(&self, object: &Object) -> Option<&str> {
        self.lister
            .release_names
            .get(&object.entry)
            .map(String::as_str)
    }

    /// The last render as YAML. `namespace` goes on those objects that take labels and name none.
    pub fn print(&self, rendered: &Rendered, namespace: Option<&str>) -> String {
        let placed = rendered.objects().map(|object| {
            let mut object = object.clone();
            let is_unplaced = object.id.namespace.is_empty() && self.substitutions.edits(&object);
            if let Some(namespace) = namespace.filter(|_| is_unplaced) {
                Arc::make_mut(&mut object).set_namespace(namespace);
            }
            object
        });
        to_yaml(&placed.collect::<Vec<_>>(), &self.substitutions)
    }

    /// A hook may write manifests, which wakes `dev`, which would run the hook again for ever. So
    /// after the first time, hooks run only if the render would differ from the last one.
    async fn collect_after_hooks(
        &mut self,
        project: &Project,
        reporter: &Reporter,
    ) -> Result<Rendered> {
        if !hooks::any_before(project) {
            return self.collect(project, reporter).await;
        }
        if self.hooks.has_run(project) {
            let collected = self.collect(project, reporter).await;
            if self.hooks.has_seen(&collected) {
                return collected;
            }
        }
        let outcome = self
            .hooks
            .run_before(project, &self.options, reporter)
            .await;
        // Even after a failed hook, since this is what finds the files to watch.
        let collected = self.collect(project, reporter).await;
        outcome?;
        self.hooks.remember(project, &collected);
        collected
    }

    async fn collect(&mut self, project: &Project, reporter: &Reporter) -> Result<Rendered> {
        let changed = std::mem::take(&mut self.changed);
        // A hook writes files before the watcher can report them.
        let last = self.listing.take().filter(|_| !hooks::any_before(project));
        let (listing, edited) = match last.filter(|last| last.holds_after(&changed)) {
            Some(last) => (last, Some(&changed)),
            None => (
                self.lister
                    .list(project, &self.options, &self.substitutions, reporter)?,
                None,
            ),
        };
        let loader = load::Loader::new(project, &self.options, &self.substitutions, reporter);
        self.cache
            .refresh(&listing.sources, edited, &loader)
            .await?;
        let modules = listing
            .releases
            .iter()
            .cloned()
            .map(|releases| RenderedModule {
                objects: Vec::new(),
                releases,
            });
        let mut modules: Vec<_> = modules.collect();
        let mut implied = Vec::new();
        for source in &listing.sources {
            let objects = self.cache.finished(source, &loader);
            modules[source.module].objects.extend_from_slice(objects);
            if matches!(source.origin, sources::Origin::Chart(..)) {
                // The Namespace of `createNamespace` comes first, and is located in the config.
                implied.extend(objects.first().filter(|it| it.at == source.at).cloned());
            }
        }
        drop_if_declared(&implied, &mut modules);
        self.listing = Some(listing);
        Ok(Rendered { modules })
    }
}

/// Removes each of the `implied` objects that the project also declares, perhaps with labels.
fn drop_if_declared(implied: &[Arc<Object>], modules: &mut [RenderedModule]) {
    let is_implied = |object: &Arc<Object>| implied.iter().any(|it| Arc::ptr_eq(it, object));
    for namespace in implied {
        let mut objects = modules.iter().flat_map(|module| &module.objects);
        if objects.any(|object| object.id == namespace.id && !is_implied(object)) {
            for module in modules.iter_mut() {
                module.objects.retain(|it| !Arc::ptr_eq(it, namespace));
            }
        }
    }
}

/// The objects as one stream of YAML documents. Items that devloop leaves alone stay in their `List`.
pub fn to_yaml(objects: &[Arc<Object>], substitutions: &Substitutions) -> String {
    let list = |object: &Object| object.list.clone().filter(|_| substitutions.spares_lists);
    let together = |a: &Arc<Object>, b: &Arc<Object>| {
        list(a)
            .zip(list(b))
            .is_some_and(|(a, b)| Arc::ptr_eq(&a, &b))
    };
    let documents = objects
        .chunk_by(together)
        .map(|items| match list(&items[0]) {
            None => yaml::emit(&items[0].body),
            Some(list) => {
                let mut list = Arc::unwrap_or_clone(list);
                list["items"] = items.iter().map(|item| item.body.clone()).collect();
                yaml::emit(&list)
            }
        });
    documents.collect::<Vec<_>>().join("---\n")
}
