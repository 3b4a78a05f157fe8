//! A project to its objects in declared order, and the files that they came from.
//!
//! A [`Renderer`] reads again only what changed, and an object that did not change stays the same
//! `Arc`. A render is whole or it fails: a missing or broken file never yields fewer objects.

mod cache;
mod fetch;
mod flux;
mod glob;
mod hooks;
mod kustomization;
mod load;
mod options;
mod selector;
mod setters;
mod sources;
mod stamp;
mod substitute;

use std::sync::Arc;

pub use fetch::is_url;
pub use kustomization::{Kustomization, kustomizations};
pub use options::Options;
pub use stamp::Stamps;
pub use substitute::Substitutions;

use crate::config::Project;
use crate::error::Result;
use crate::helm::Release;
use crate::image::Images;
use crate::location::Location;
use crate::manifest::Object;
use crate::report::Reporter;
use crate::watch::Input;
use crate::yaml;

pub struct Rendered {
    /// One for each of the project's modules, in the same order.
    pub modules: Vec<RenderedModule>,
}

#[derive(Clone, Default)]
pub struct RenderedModule {
    /// In declared order. Default namespaces are not filled in.
    pub objects: Vec<Arc<Object>>,
    /// Ready to install.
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
}

impl Renderer {
    pub fn new(options: Options) -> Self {
        Self {
            substitutions: Arc::default(),
            lister: sources::Lister::new(&options),
            options,
            cache: cache::Cache::default(),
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
        }
        let mut rendered = self.collect_after_hooks(project, reporter).await?;
        let after = self
            .hooks
            .run_after(project, &self.options, &mut rendered, reporter);
        after.await?;
        Ok(rendered)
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
            lister: sources::Lister::new(&self.options),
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

    /// Whether the object is of a kind that takes images and labels.
    pub fn edits(&self, object: &Object) -> bool {
        self.substitutions.edits(object)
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
        let listing = self
            .lister
            .list(project, &self.options, &self.substitutions, reporter)?;
        let loader = load::Loader::new(project, &self.options, &self.substitutions, reporter);
        self.cache.refresh(&listing.sources, &loader).await?;
        let modules = listing.releases.into_iter().map(|releases| RenderedModule {
            objects: Vec::new(),
            releases,
        });
        let mut modules: Vec<_> = modules.collect();
        for source in &listing.sources {
            let objects = self.cache.finished(source, &loader);
            modules[source.module].objects.extend_from_slice(objects);
        }
        Ok(Rendered { modules })
    }
}

/// The objects as one stream of YAML documents.
pub fn to_yaml<'a>(objects: impl IntoIterator<Item = &'a Object>) -> String {
    let documents = objects.into_iter().map(|object| yaml::emit(&object.body));
    documents.collect::<Vec<_>>().join("---\n")
}
