//! `devloop run`: build, render and deploy once.

use super::flags::build::BuildFlags;
use super::flags::render::RenderFlags;
use super::pipeline::{Pipeline, PipelineFlags, deploy_once};
use crate::config::{Mode, Stage};
use crate::error::Result;
use crate::event::Reporter;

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
    let prepare = async {
        let flags = args.pipeline.naming(&args.build.names).resolved(reporter);
        let project = flags
            .project
            .load(Mode::Run, &flags.cluster, reporter)
            .await?;
        project.check_support(&[Stage::Build, Stage::Render, Stage::Deploy], reporter)?;
        let parts = flags.by_context(Mode::Run, project, reporter)?;
        let mut prepared = Vec::new();
        for (pipeline, project) in
            Pipeline::open_each(Mode::Run, parts, &args.render, reporter).await?
        {
            let loaded = pipeline
                .with_builder(Mode::Run, project, &args.build)
                .await?;
            prepared.push((pipeline, loaded));
        }
        Ok(prepared)
    };
    deploy_once(Box::pin(prepare), reporter).await
}
