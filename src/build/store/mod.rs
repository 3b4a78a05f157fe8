//! Where images are kept: the Docker engine, registries, and the record of what was built from what.

mod buildkit;
mod cache;
mod engine;
mod engine_address;
mod registry;

pub use cache::{Cache, Record};
pub use engine::Engine;
use registry::Registries;

use super::image_config::ImageConfig;
use super::memo::Memo;
use super::task::Task;
use crate::error::{Error, Result};
use crate::image::Reference;

/// All three, for one pass. Registry credentials expire, so they are fetched anew for each.
pub struct Stores<'a> {
    pub engine: &'a Engine,
    pub cache: &'a Cache,
    pub registries: Registries<'a>,
    remote_configs: Memo<String, Option<ImageConfig>>,
}

impl<'a> Stores<'a> {
    pub fn new(engine: &'a Engine, cache: &'a Cache, insecure_registries: &'a [String]) -> Self {
        Self {
            engine,
            cache,
            registries: Registries::new(insecure_registries),
            remote_configs: Memo::default(),
        }
    }

    /// Pushes from the engine, and gives the digest in the registry.
    pub async fn push(&self, image: &Reference, task: &Task) -> Result<String> {
        let with_hint = |error: Error| {
            error.about(format!("cannot push {image}")).hint("name a registry of yours with --default-repo and run `docker login`, or pass --push=false")
        };
        if !image.name.contains('/') {
            return Err(with_hint(Error::new("its name has no registry")));
        }
        match self.engine.push(image, task).await.map_err(with_hint)? {
            Some(digest) => Ok(digest),
            None => self.registries.digest(image).await,
        }
    }

    /// An image's config, with its id if the engine has it. `None` if it cannot be found.
    pub async fn describe(&self, image: &str) -> Option<(ImageConfig, Option<String>)> {
        let reference = Reference::parse(image).ok()?;
        if let Ok(Some(local)) = self.engine.inspect(&reference.to_string()).await {
            return Some((local.config, Some(local.id)));
        }
        let config = self
            .remote_configs
            .get(image.to_owned(), self.remote_config(&reference))
            .await;
        Some((config?, None))
    }

    /// Registries limit how often a manifest may be fetched, so the answer is kept for a while.
    async fn remote_config(&self, image: &Reference) -> Option<ImageConfig> {
        let known = self.cache.base(&image.to_string());
        if matches!(known, Some((_, true))) || self.cache.was_unanswered_lately(&image.to_string())
        {
            return known.map(|(config, _)| config);
        }
        match self.registries.config(image).await {
            Ok(config) => {
                self.cache.keep_base(image.to_string(), config.clone());
                Some(config)
            }
            Err(error) => {
                tracing::info!("{error}");
                self.cache.note_unanswered(image.to_string());
                known.map(|(config, _)| config)
            }
        }
    }
}
