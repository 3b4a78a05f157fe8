//! Where the images come from, for commands that do not have to build them.

use std::path::PathBuf;

use super::build::{BuildFlags, NameFlags};
use super::cluster::ClusterFlags;
use super::project::ProjectFlags;
use crate::build::{Builder, Options};
use crate::commands::contexts;
use crate::config::Mode;
use crate::config::Project;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::image::{GivenImage, Images};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Images")]
struct GivenFlags {
    /// File of built images from `devloop build --file-output`, or - for stdin
    #[arg(short = 'a', long, value_name = "FILE")]
    build_artifacts: Option<PathBuf>,
    /// Images that are built already, as IMAGE or ARTIFACT=IMAGE
    #[arg(short, long, value_name = "IMAGE", value_delimiter = ',')]
    images: Vec<GivenImage>,
}

impl GivenFlags {
    fn any(&self) -> bool {
        self.build_artifacts.is_some() || !self.images.is_empty()
    }

    /// Each of `needed` must get an image.
    fn images<'a>(
        &self,
        needed: impl IntoIterator<Item = &'a str>,
        options: &Options,
    ) -> Result<Images> {
        Images::given(
            needed,
            &self.images,
            self.build_artifacts.as_deref(),
            options.tag.as_deref(),
            &options.repo,
        )
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DigestSource {
    /// Build, and pin what was built
    Local,
    /// Pin each tag to the digest that its registry has
    Remote,
    /// Tags alone
    Tag,
    /// The last image built from the present sources, or else the tag
    Cache,
    /// Leave images as the manifests name them
    None,
}

/// For `run` and `dev`.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Images")]
pub struct DigestFlags {
    /// With none, build nothing and deploy the images that the manifests name
    #[arg(long, value_name = "SOURCE", hide_possible_values = true)]
    digest_source: Option<DigestSource>,
}

impl DigestFlags {
    /// Warns about a source that a deploy has no use for.
    pub fn builds_nothing(&self, reporter: &Reporter) -> bool {
        match self.digest_source {
            Some(DigestSource::None) => return true,
            Some(DigestSource::Local) | None => {}
            Some(_) => reporter.warn(
                Error::new("`--digest-source` has no effect on a deploy unless it is none")
                    .hint("`devloop deploy` takes images that are built already"),
            ),
        }
        false
    }

    /// For a render in place of the deploy.
    pub fn for_render(&self, build: BuildFlags) -> ImageFlags {
        ImageFlags {
            given: GivenFlags::default(),
            digest_source: self.digest_source,
            build,
        }
    }
}

/// For commands that only read: `render`, `diff`, `plan` and `explain`.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Images")]
pub struct ImageFlags {
    #[command(flatten)]
    given: GivenFlags,
    /// How images are named [default: for render, tag on a local cluster and else remote; for diff, cache; else tag]
    #[arg(long, value_name = "SOURCE")]
    digest_source: Option<DigestSource>,
    #[command(flatten)]
    pub build: BuildFlags,
}

impl ImageFlags {
    /// Builds only with `--digest-source=local`.
    pub async fn images(
        &self,
        mode: Mode,
        project: &Project,
        project_flags: &ProjectFlags,
        cluster_flags: &ClusterFlags,
        reporter: &Reporter,
    ) -> Result<Images> {
        if !self.given.any()
            && (self.digest_source == Some(DigestSource::None)
                || artifacts(project).next().is_none())
        {
            return Ok(Images::default());
        }
        let options = self
            .build
            .options(mode, project, project_flags, cluster_flags)?;
        if self.given.any() {
            let images = self.given.images([], &options)?;
            if self.digest_source != Some(DigestSource::Remote) {
                return Ok(images);
            }
            return Builder::new(project, options, reporter)?.pin(&images).await;
        }
        let source = self.digest_source.unwrap_or(match mode {
            Mode::Render | Mode::Run if options.local_cluster.is_none() => DigestSource::Remote,
            Mode::Diff => DigestSource::Cache,
            _ => DigestSource::Tag,
        });
        if source == DigestSource::Local && self.build.may_push() {
            match cluster_flags.destination {
                Some(_) => contexts::check_allowed(Some(project), cluster_flags)?,
                None => drop(contexts::split_allowed(
                    mode,
                    project,
                    project_flags,
                    cluster_flags,
                )?),
            }
        }
        let builder = self
            .build
            .builder(mode, project, project_flags, cluster_flags, None, reporter)
            .await?;
        match source {
            DigestSource::Local if mode == Mode::Run && !self.build.skips_tests() => {
                let images = builder.build().await?;
                let options = Options {
                    tests: true,
                    ..options
                };
                let tester = Builder::new(project, options, reporter)?;
                tester.test(&images).await.map(|()| images)
            }
            DigestSource::Local => builder.build().await,
            DigestSource::Remote => builder.pin(&builder.tags().await?).await,
            DigestSource::Cache => builder.cached_images().await,
            DigestSource::Tag | DigestSource::None => builder.tags().await,
        }
    }
}

/// For commands that run what was built earlier: `test`, `verify` and `exec`.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Images")]
pub struct BuiltImageFlags {
    #[command(flatten)]
    given: GivenFlags,
    #[command(flatten)]
    pub names: NameFlags,
}

impl BuiltImageFlags {
    /// Fails unless every artifact that `is_needed` has an image.
    pub fn resolve(
        &self,
        mode: Mode,
        project: &Project,
        project_flags: &ProjectFlags,
        cluster_flags: &ClusterFlags,
        is_needed: impl Fn(&str) -> bool,
    ) -> Result<(Images, Options)> {
        let options = BuildFlags::from(self.names.clone()).options(
            mode,
            project,
            project_flags,
            cluster_flags,
        )?;
        Ok((
            self.given
                .images(artifacts(project).filter(|name| is_needed(name)), &options)?,
            options,
        ))
    }
}

/// For `deploy`.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Images")]
pub struct DeployImageFlags {
    #[command(flatten)]
    pub built: BuiltImageFlags,
    /// Copy the images from Docker into a local cluster first
    #[arg(long)]
    load_images: bool,
}

impl DeployImageFlags {
    /// Fails unless every artifact has an image.
    pub async fn images(
        &self,
        mode: Mode,
        project: &Project,
        project_flags: &ProjectFlags,
        cluster_flags: &ClusterFlags,
        reporter: &Reporter,
    ) -> Result<Images> {
        if !self.built.given.any() && artifacts(project).next().is_none() {
            return Ok(Images::default());
        }
        let (images, options) =
            self.built
                .resolve(mode, project, project_flags, cluster_flags, |_| true)?;
        if self.load_images {
            Builder::new(project, options, reporter)?
                .load(&images)
                .await?;
        }
        Ok(images)
    }
}

pub fn artifacts(project: &Project) -> impl Iterator<Item = &str> {
    project
        .modules
        .iter()
        .flat_map(|module| &module.config.build.artifacts)
        .map(|artifact| artifact.image.as_str())
}
