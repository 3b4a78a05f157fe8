//! Where images are kept: the Docker engine, registries, and the record of what was built from what.

mod authorities;
mod buildkit;
mod cache;
mod credentials;
mod engine;
mod engine_address;
mod engine_check;
mod push_check;
mod registry;

pub use buildkit::GET_BUILDX;
pub use cache::{Cache, Record};
pub use engine::{Engine, LocalImage};
pub use engine_address::minikube_profile_file;
pub use push_check::unreachable_hint;
use registry::Registries;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::image_config::ImageConfig;
use super::memo::Memo;
use super::options::default_concurrency;
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::image::Reference;

/// All three, for one batch of builds.
pub struct Stores<'a> {
    pub engine: &'a Engine,
    pub cache: &'a Cache,
    pub registries: &'a Registries,
    lookups: &'a Lookups,
}

/// The answers that one batch of builds shares. Logins expire, so they are kept no longer.
pub struct Lookups {
    registries: Registries,
    local_images: Memo<String, Option<LocalImage>>,
    remote_configs: Memo<String, Option<ImageConfig>>,
    remote_digests: Memo<String, Option<String>>,
    turns: Semaphore,
    is_offline: bool,
}

impl Lookups {
    pub fn new(insecure_registries: &[String]) -> Self {
        Self {
            registries: Registries::new(insecure_registries),
            local_images: Memo::default(),
            remote_configs: Memo::default(),
            remote_digests: Memo::default(),
            turns: Semaphore::new(default_concurrency()),
            is_offline: false,
        }
    }

    /// Asks neither the engine nor a registry. A base that is not in the cache is taken to have no `ONBUILD`.
    pub fn offline() -> Self {
        Self {
            is_offline: true,
            ..Self::new(&[])
        }
    }
}

impl<'a> Stores<'a> {
    pub fn new(engine: &'a Engine, cache: &'a Cache, lookups: &'a Lookups) -> Self {
        Self {
            engine,
            cache,
            registries: &lookups.registries,
            lookups,
        }
    }

    /// Pushes from the engine, and gives the digest in the registry.
    pub async fn push(&self, image: &Reference, task: &RunningTask) -> Result<String> {
        let with_hint = |error: Error| {
            error.about(format!("cannot push {image}")).hint("name a registry of yours with --default-repo and run `docker login`, or pass --push=false")
        };
        check_has_registry(image).map_err(|error| error.about(format!("cannot push {image}")))?;
        let _turn = self.turn().await;
        match self.engine.push(image, task).await.map_err(with_hint)? {
            Some(digest) => Ok(digest),
            None => self.registries.digest(image).await,
        }
    }

    /// From the engine, or else from its registry.
    pub async fn config(&self, image: &Reference) -> Option<ImageConfig> {
        match self.in_engine(image).await {
            Some(local) => Some(local.config),
            None if self.lookups.is_offline => {
                let known = self.cache.base(&image.to_string());
                Some(known.map(|(config, _)| config).unwrap_or_default())
            }
            None => {
                self.lookups
                    .remote_configs
                    .get(image.to_string(), self.remote_config(image))
                    .await
            }
        }
    }

    /// Artifacts share their bases, so the answer is kept until [`Self::look_again`].
    pub async fn in_engine(&self, image: &Reference) -> Option<LocalImage> {
        if self.lookups.is_offline {
            return None;
        }
        let name = image.to_string();
        self.lookups
            .local_images
            .get(name.clone(), async {
                self.engine.inspect(&name).await.ok()?
            })
            .await
    }

    pub async fn local_id(&self, image: &str) -> Option<String> {
        Some(self.in_engine(&Reference::parse(image).ok()?).await?.id)
    }

    /// What the name stands for in its registry now, or at least in this batch.
    pub async fn latest_digest(&self, image: &Reference) -> Option<String> {
        if self.lookups.is_offline {
            return None;
        }
        let ask = async { self.registries.digest(image).await.ok() };
        self.lookups
            .remote_digests
            .get(image.to_string(), ask)
            .await
    }

    /// Limits the programs that run for artifacts outside their builds, such as pushes.
    pub async fn turn(&self) -> Option<SemaphorePermit<'a>> {
        self.lookups.turns.acquire().await.ok()
    }

    /// For when a hook or a build may have changed what the engine holds.
    pub fn look_again(&self) {
        self.lookups.local_images.clear();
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

/// A bare name would go to Docker Hub's own `library`.
pub fn check_has_registry(image: &Reference) -> Result<()> {
    if image.name.contains('/') {
        return Ok(());
    }
    Err(Error::new("its name has no registry").hint(
        "name a registry of yours with --default-repo. If the nodes use your Docker \
         engine, pass --push=false or run `devloop config set local-cluster true`",
    ))
}

pub fn registry_of(image: &Reference) -> &str {
    registry::locate(image).0
}
