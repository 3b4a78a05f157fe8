//! One reading of the config, and what the loop derives from it.

use std::collections::HashSet;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::action::{ArtifactOutline, Deploy, ProjectOutline};
use super::live::LiveSettings;
use super::self_writes::Writes;
use crate::build::Builder;
use crate::config::Project;
use crate::config::model::{Artifact, Hooks, LiveMode};
use crate::deploy::HeldImage;
use crate::error::Result;
use crate::image::{Images, Reference};
use crate::observe::status;

/// A project with its images. The loop replaces it as a whole when the config changes.
pub struct Loaded {
    pub project: Project,
    pub images: ImageSource,
    /// How each module's rollouts are checked; `None` if they are not.
    pub rollouts: Vec<Option<Arc<status::Options>>>,
}

pub enum ImageSource {
    Builder(Box<Builder>),
    Given(Images),
}

impl Loaded {
    pub fn builder(&self) -> Option<&Builder> {
        match &self.images {
            ImageSource::Builder(builder) => Some(builder),
            ImageSource::Given(_) => None,
        }
    }

    pub(super) fn has_sync_hooks(&self, artifact: &str) -> bool {
        let modules = self.project.modules.iter();
        (modules.flat_map(|module| &module.config.build.artifacts))
            .filter(|written| written.image.as_str() == artifact)
            .filter_map(|written| written.sync.as_ref())
            .any(|sync| sync.hooks != Hooks::default())
    }

    /// What the programs of a render or a deploy may write.
    pub(super) fn deploy_writes(&self) -> Writes {
        let configs = || self.project.modules.iter().map(|module| &module.config);
        let has_hooks = configs().any(|config| {
            config.manifests.hooks != Hooks::default() || crate::plan::has_hooks(&config.deploy)
        });
        if has_hooks {
            Writes::Anything
        } else if configs().any(|it| it.manifests.helm.is_some() || it.deploy.helm.is_some()) {
            Writes::ChartDependencies
        } else {
            Writes::Nothing
        }
    }

    pub(super) fn artifact(&self, name: &str) -> Option<&Artifact> {
        let modules = self.project.modules.iter();
        let mut artifacts = modules.flat_map(|module| &module.config.build.artifacts);
        artifacts.find(|written| written.image.as_str() == name)
    }

    pub(super) fn outline(&self, live: &LiveSettings) -> ProjectOutline {
        let modules = self.project.modules.iter();
        let synced: HashSet<_> = (modules.flat_map(|module| &module.config.build.artifacts))
            .filter(|artifact| artifact.sync.is_some())
            .map(|artifact| artifact.image.as_str())
            .collect();
        let artifacts = self.builder().map(Builder::outline).unwrap_or_default();
        let artifacts = artifacts.into_iter().map(|build| ArtifactOutline {
            has_sync_rules: synced.contains(build.name.as_str()),
            is_live: (self.artifact(&build.name))
                .is_some_and(|it| live.mode(it) != LiveMode::Rollout),
            build,
        });
        ProjectOutline {
            modules: self.project.modules.len(),
            artifacts: artifacts.collect(),
        }
    }
}

/// The images of one deploy.
#[derive(Default)]
pub(super) struct DeployImages {
    pub built: Images,
    /// With a placeholder for each artifact that has no image yet.
    pub to_render: Images,
    pub held: Vec<HeldImage>,
}

impl DeployImages {
    pub fn of(loaded: &Loaded, order: &Deploy) -> Result<Self> {
        let mut images = Self::default();
        let builder = match &loaded.images {
            ImageSource::Builder(builder) => builder,
            ImageSource::Given(given) => {
                images.built = given.clone();
                images.to_render = given.clone();
                return Ok(images);
            }
        };
        let mut held = order.held.iter().peekable();
        for (index, (artifact, built)) in builder.names().zip(&order.images).enumerate() {
            let image = match built {
                Some(image) => image.clone(),
                None => placeholder(artifact, &builder.repository(index)?)?,
            };
            if let Some(held) = held.next_if(|held| held.artifact == index) {
                images.held.push(HeldImage {
                    artifact: artifact.to_owned(),
                    image: image.clone(),
                    is_building: held.is_building,
                });
            }
            if built.is_some() {
                images.built.insert(artifact, image.clone());
            }
            images.to_render.insert(artifact, image);
            (images.to_render).set_platforms(artifact, builder.platforms(index));
        }
        Ok(images)
    }
}

/// Marks the objects that use an artifact with no image. None of them is ever sent.
fn placeholder(artifact: &str, repository: &Reference) -> Result<Reference> {
    let hash = hex::encode(Sha256::digest(artifact));
    let tagged = repository.with_tag(&hash)?;
    Ok(tagged.pinned(&format!("sha256:{hash}")))
}
