//! The programs that make images. Each says what a build reads, and then runs it.

mod bazel;
mod buildpacks;
mod custom;
mod docker;
mod docker_files;
mod docker_flags;
mod docker_inputs;
mod docker_text;
mod jib;
mod jib_sync;
mod ko;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub use buildpacks::sync_rules as buildpacks_sync_rules;
pub use custom::listed_by_command;
pub use jib_sync::JibSync;
use serde_json::{Value, json};

use super::Options;
use super::artifact::Artifact;
use super::dockerfile::{Copies, CopySource};
use super::files::{FileSet, Ignore};
use super::store::{Record, Stores};
use crate::config::Mode;
use crate::config::model::{self, BazelBuild, BuildpacksBuild, CustomBuild, KoBuild, Text};
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::image::Reference;
use crate::location::shown;
use crate::template::Vars;

pub enum Recipe {
    Docker(Box<docker::Docker>),
    Custom(CustomBuild),
    Ko(KoBuild),
    Jib(jib::Jib),
    Buildpacks(BuildpacksBuild),
    Bazel(BazelBuild),
}

impl Recipe {
    pub fn of(written: &model::Artifact) -> Self {
        (written.custom.clone().map(Self::Custom))
            .or_else(|| written.ko.clone().map(Self::Ko))
            .or_else(|| written.jib.clone().map(jib::Jib::new).map(Self::Jib))
            .or_else(|| written.buildpacks.clone().map(Self::Buildpacks))
            .or_else(|| written.bazel.clone().map(Self::Bazel))
            .unwrap_or_else(|| Self::Docker(Box::new(docker::Docker::of(written))))
    }

    pub fn docker_settings(&self) -> Option<&model::DockerBuild> {
        match self {
            Self::Docker(docker) => Some(&docker.settings),
            _ => None,
        }
    }

    /// Other builders run on this machine, and may write among their own inputs.
    pub fn is_docker(&self) -> bool {
        matches!(self, Self::Docker(_))
    }

    /// Only the project's own tool or script can say what the build reads.
    pub fn lists_inputs_by_program(&self) -> bool {
        match self {
            Self::Jib(_) | Self::Bazel(_) => true,
            Self::Custom(custom) => {
                (custom.dependencies.as_ref()).is_some_and(|it| it.command.is_some())
            }
            _ => false,
        }
    }

    /// Two builds in one folder would write over each other's output.
    pub fn needs_context_to_itself(&self) -> bool {
        matches!(self, Self::Jib(_) | Self::Bazel(_))
    }
}

/// All that one build depends on.
#[derive(Default)]
pub struct Plan {
    pub files: FileSet,
    /// Whatever is no file and can change the image.
    pub settings: Value,
    /// Those of the files that say how to build.
    pub recipes: Vec<PathBuf>,
    pub in_image: Vec<CopySource>,
    pub copies: Copies,
    /// Leaves out each path that any builder would.
    pub surely_ignored: Ignore,
    /// What Skaffold's `inputDigest` covers.
    pub counted_in_tag: FileSet,
    /// As the config spells it.
    pub dockerfile: Option<String>,
    pub warnings: Vec<Error>,
    /// The images in the engine that it starts from, each with the id that it has now.
    pub local_bases: Vec<(String, Option<String>)>,
    /// No earlier image will do: the settings say so, or a base cannot be checked.
    pub is_always_built: bool,
}

impl Plan {
    fn of(files: FileSet, settings: Value) -> Self {
        Self {
            counted_in_tag: files.clone(),
            files,
            settings,
            ..Self::default()
        }
    }
}

/// One artifact, to be built under one name.
pub struct Job<'a> {
    pub artifact: &'a Artifact,
    pub options: &'a Options,
    pub stores: &'a Stores<'a>,
    pub image: Reference,
    /// Each alias with its image. Empty before anything is built.
    pub required: Vec<(&'a str, Reference)>,
    /// The images of the other artifacts that it starts from without requiring them.
    pub named: Vec<Reference>,
    /// The image is neither pushed nor loaded, whatever the artifact says.
    pub stays_in_engine: bool,
}

impl<'a> Job<'a> {
    /// Enough to plan with, before tags and required images are known.
    pub fn untagged(artifact: &'a Artifact, options: &'a Options, stores: &'a Stores<'a>) -> Self {
        Self {
            artifact,
            options,
            stores,
            image: artifact.reference.clone(),
            required: Vec::new(),
            named: Vec::new(),
            stays_in_engine: false,
        }
    }

    pub async fn plan(&self) -> Result<Plan> {
        let context = &self.artifact.context;
        if !context.is_dir() {
            let message = format!(
                "the context of {}, {}, is not a folder",
                self.artifact.name,
                shown(context).display()
            );
            return Err(Error::new(message).at(&self.artifact.at));
        }
        // Other builders may run a program to list their inputs.
        let _turn = match &self.artifact.recipe {
            Recipe::Docker(_) => None,
            _ => self.stores.turn().await,
        };
        let mut plan = match &self.artifact.recipe {
            Recipe::Docker(docker) => docker.plan(self).await,
            Recipe::Custom(custom) => custom::plan(custom, self).await,
            Recipe::Ko(ko) => ko::plan(ko, self),
            Recipe::Jib(jib) => jib.plan(self).await,
            Recipe::Buildpacks(pack) => buildpacks::plan(pack, self),
            Recipe::Bazel(bazel) => bazel::plan(bazel, self).await,
        }?;
        for base in self.bases_in_settings() {
            let id = self.stores.local_id(base).await;
            if id.is_some() {
                plan.settings = json!([plan.settings, base, id]);
            }
            plan.local_bases.push((base.to_owned(), id));
        }
        Ok(plan)
    }

    /// The images that it starts from or copies from. Empty if that cannot be read yet.
    pub fn named_images(&self) -> BTreeSet<String> {
        match &self.artifact.recipe {
            Recipe::Docker(docker) => docker.named_images(self).unwrap_or_default(),
            _ => self.bases_in_settings().map(str::to_owned).collect(),
        }
    }

    /// Those that the builder takes from the engine, but for required artifacts.
    fn bases_in_settings(&self) -> impl Iterator<Item = &str> {
        let bases = match &self.artifact.recipe {
            Recipe::Buildpacks(pack) => {
                [&pack.builder, &pack.run_image].map(|it| it.as_ref().map(|it| it.as_str()))
            }
            Recipe::Jib(jib) => [jib.base_in_engine(), None],
            _ => [None, None],
        };
        let is_alias = |base: &str| self.artifact.requires.iter().any(|(it, _)| it == base);
        bases.into_iter().flatten().filter(move |it| !is_alias(it))
    }

    pub fn pushes(&self) -> bool {
        self.artifact.push && !self.stays_in_engine
    }

    pub fn wants_buildkit(&self) -> bool {
        let by_default = || std::env::var_os("DOCKER_BUILDKIT").is_none_or(|value| value != "0");
        self.artifact.local.use_buildkit.unwrap_or_else(by_default)
    }

    async fn uses_classic_builder(&self) -> bool {
        self.options.buildx_builder.is_none()
            && !(self.wants_buildkit() && self.stores.engine.has_buildx().await)
    }

    /// The files in which a user would mend a plan that fails.
    pub fn files_to_mend(&self) -> FileSet {
        match &self.artifact.recipe {
            Recipe::Docker(docker) => FileSet {
                files: docker.recipes(self),
                trees: Vec::new(),
            },
            _ => FileSet::named([self.artifact.context.clone()], &[]),
        }
    }

    /// Leaves the image in the engine or in its registry, and says which.
    pub async fn build(&self, task: &RunningTask) -> Result<Record> {
        match &self.artifact.recipe {
            Recipe::Docker(docker) => docker.build(self, task).await,
            Recipe::Custom(custom) => custom::build(custom, self, task).await,
            Recipe::Ko(ko) => ko::build(ko, self, task).await,
            Recipe::Jib(jib) => jib.build(self, task).await,
            Recipe::Buildpacks(pack) => buildpacks::build(pack, self, task).await,
            Recipe::Bazel(bazel) => bazel::build(bazel, self, task).await,
        }
    }

    /// For `debug`, the flags that the Go compiler should get.
    fn go_flags(&self) -> Option<&'static str> {
        (self.options.mode == Mode::Debug).then_some("all=-N -l")
    }

    /// What templates in a builder's settings may use.
    fn variables(&self) -> Vars {
        let (repo, name) = self
            .image
            .name
            .rsplit_once('/')
            .unwrap_or(("", &self.image.name));
        let pairs = [
            ("IMAGE_REPO", repo),
            ("IMAGE_NAME", name),
            ("IMAGE_TAG", self.image.tag_or_latest()),
        ];
        pairs
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into()
    }

    fn expand_all(&self, templates: &[Text]) -> Result<Vec<String>> {
        let variables = self.variables();
        templates
            .iter()
            .map(|text| text.expand(&variables))
            .collect()
    }

    fn required_as(&self, alias: &str) -> Option<&Reference> {
        self.required
            .iter()
            .find(|(own, _)| *own == alias)
            .map(|(_, image)| image)
    }

    /// A base image from the config, which may be the alias of a required artifact.
    fn base(&self, written: &str) -> String {
        self.required_as(written)
            .map_or_else(|| written.to_owned(), Reference::to_string)
    }

    async fn in_engine(&self, image: &str) -> Result<Record> {
        let found = self.stores.engine.inspect(image).await?;
        let found = found.ok_or_else(|| {
            Error::new(format!(
                "the build ended well, but Docker has no image {image}"
            ))
        })?;
        Ok(Record {
            id: Some(found.id),
            digest: None,
        })
    }

    async fn in_registry(&self) -> Result<Record> {
        Ok(Record {
            id: None,
            digest: Some(self.stores.registries.digest(&self.image).await?),
        })
    }

    /// For builders that push by themselves.
    async fn where_it_was_sent(&self) -> Result<Record> {
        if self.pushes() {
            self.in_registry().await
        } else {
            self.in_engine(&self.image.to_string()).await
        }
    }

    fn refuse_many_platforms(&self, builder: &str) -> Result<()> {
        if self.artifact.platforms.len() <= 1 {
            return Ok(());
        }
        Err(
            Error::new(format!("{builder} builds for one platform at a time"))
                .hint("name one with --platform, or in the artifact's `platforms`"),
        )
    }
}
