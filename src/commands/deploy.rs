//! `devloop deploy`: render and deploy with images that are built already.

use super::flags::images::DeployImageFlags;
use super::flags::render::RenderFlags;
use super::pipeline::{Pipeline, PipelineFlags, until_stopped};
use crate::config::Mode;
use crate::config::Stage;
use crate::error::Result;
use crate::event::Reporter;
use crate::render::{self, Renderer};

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
    let deploy = async {
        let flags = args
            .pipeline
            .naming(&args.images.built.names)
            .resolved(reporter);
        let project = flags
            .project
            .load(Mode::Deploy, &flags.cluster, reporter)
            .await?;
        project.check_support(&[Stage::Render, Stage::Deploy], reporter)?;
        let mut pipeline = Pipeline::open(flags, &project, None, reporter).await?;
        let prepare = async |Pipeline { flags, .. }: &Pipeline| {
            let images = args
                .images
                .images(
                    Mode::Deploy,
                    &project,
                    &flags.project,
                    &flags.cluster,
                    reporter,
                )
                .await?;
            let options = render::Options {
                default_repo: args.images.built.names.default_repo.clone(),
                ..args.render.options(&flags.cluster)
            };
            let rendered = Renderer::new(options)
                .render(&project, &images, reporter)
                .await?;
            Ok((images, rendered))
        };
        pipeline.deploy_once(&project, true, prepare).await?;
        Ok(pipeline)
    };
    until_stopped(deploy, reporter).await
}
