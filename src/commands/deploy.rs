//! `devloop deploy`: render and deploy with images that are built already.

use super::flags::build::BuildFlags;
use super::flags::images::DeployImageFlags;
use super::flags::render::RenderFlags;
use super::pipeline::{Pipeline, PipelineFlags, deploy_once};
use crate::config::{Mode, Stage};
use crate::dev::ImageSource;
use crate::error::Result;
use crate::event::Reporter;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pipeline: PipelineFlags,
    #[command(flatten)]
    images: DeployImageFlags,
    #[command(flatten)]
    render: RenderFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let prepare = async {
        let flags = args
            .pipeline
            .naming(&args.images.built.names)
            .resolved(reporter);
        let project = flags
            .project
            .load(Mode::Deploy, &flags.cluster, reporter)
            .await?;
        project.check_support(&[Stage::Render, Stage::Deploy], reporter)?;
        let parts = flags.by_context(Mode::Deploy, project, reporter)?;
        let mut prepared = Vec::new();
        for (pipeline, project) in
            Pipeline::open_each(Mode::Deploy, parts, &args.render, reporter).await?
        {
            let flags = &pipeline.flags;
            let images = (args.images).images(
                Mode::Deploy,
                &project,
                &flags.project,
                &flags.cluster,
                reporter,
            );
            let mut images = images.await?;
            if args.render.placement().is_some() {
                images = BuildFlags::from(args.images.built.names.clone())
                    .with_platforms(&images, &project, &flags.project, &flags.cluster, reporter)
                    .await?;
            }
            let loaded = pipeline.with_images(project, ImageSource::Given(images))?;
            prepared.push((pipeline, loaded));
        }
        Ok(prepared)
    };
    deploy_once(Box::pin(prepare), reporter).await
}
