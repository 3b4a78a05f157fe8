//! The flags of commands that show objects and deploy nothing.

use super::cluster::ClusterFlags;
use super::images::ImageFlags;
use super::project::ProjectFlags;
use super::render::RenderFlags;
use crate::commands::contexts::{self, Group};
use crate::config::Mode;
use crate::config::{self, Project, Selection, Stage};
use crate::error::Result;
use crate::event::Reporter;
use crate::image::Images;
use crate::render;

#[derive(clap::Args, Clone)]
pub struct ViewFlags {
    #[command(flatten)]
    pub project: ProjectFlags,
    #[command(flatten)]
    pub render: RenderFlags,
    #[command(flatten)]
    pub images: ImageFlags,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

impl ViewFlags {
    /// The project with the profiles that `mode` activates, and what chose them.
    pub async fn load(&self, mode: Mode, reporter: &Reporter) -> Result<(Project, Selection)> {
        let selection = self.project.selection(mode, &self.cluster);
        let project = config::load(&selection, reporter).await.0?;
        project.check_support(&[Stage::Render], reporter)?;
        (self.images.build).warn_of_unmatched_names(&project, reporter);
        Ok((project, selection))
    }

    /// The project's modules by context, each part with flags that lead there.
    pub fn by_context(&self, mode: Mode, project: &Project) -> Vec<(Project, Self)> {
        let groups = contexts::split(mode, project, &self.project, &self.cluster);
        let view = |Group { project, cluster }| {
            (
                project,
                Self {
                    cluster,
                    ..self.clone()
                },
            )
        };
        groups.into_iter().map(view).collect()
    }

    /// `mode` decides the default of `--digest-source`.
    pub async fn images(
        &self,
        mode: Mode,
        project: &Project,
        reporter: &Reporter,
    ) -> Result<Images> {
        let (flags, cluster) = (&self.project, &self.cluster);
        let images = self.images.images(mode, project, flags, cluster, reporter);
        let images = images.await?;
        if self.render.placement().is_none() {
            return Ok(images);
        }
        let build = &self.images.build;
        (build.with_platforms(&images, project, flags, cluster, reporter)).await
    }

    /// Real releases give their objects, like any other source.
    pub fn options(&self) -> render::Options {
        render::Options {
            template_releases: true,
            default_repo: self.images.build.names.default_repo.clone(),
            ..self.render.options(&self.cluster)
        }
    }
}
