//! `devloop run`: build, render and deploy once.

use super::flags::build::BuildFlags;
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
    build: BuildFlags,
    #[command(flatten)]
    render: RenderFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let deploy = async {
        let flags = args.pipeline.naming(&args.build.names).resolved(reporter);
        let project = flags
            .project
            .load(Mode::Run, &flags.cluster, reporter)
            .await?;
        project.check_support(&[Stage::Build, Stage::Render, Stage::Deploy], reporter)?;
        let mut pipeline = Pipeline::open(flags, &project, None, reporter).await?;
        let prepare = async |pipeline: &Pipeline| {
            let images = pipeline
                .images(&pipeline.builder(Mode::Run, &project, &args.build).await?)
                .await?;
            let options = render::Options {
                default_repo: args.build.names.default_repo.clone(),
                ..args.render.options(&pipeline.flags.cluster)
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
