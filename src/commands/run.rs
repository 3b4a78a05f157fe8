//! `devloop run`: build, render and deploy once.

use std::path::PathBuf;

use super::flags::build::BuildFlags;
use super::flags::first_config::FirstConfigFlags;
use super::flags::images::DigestFlags;
use super::flags::render::RenderFlags;
use super::flags::view::ViewFlags;
use super::pipeline::{Pipeline, PipelineFlags, deploy_once};
use super::render;
use super::stop::Stop;
use crate::config::{Mode, Stage};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// Print the objects as `devloop render` does, and deploy nothing
    #[arg(long)]
    render_only: bool,
    /// With --render-only, write the objects to this file
    #[arg(long, value_name = "FILE")]
    render_output: Option<PathBuf>,
    #[command(flatten)]
    first_config: FirstConfigFlags,
    #[command(flatten)]
    pipeline: PipelineFlags,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    digests: DigestFlags,
    #[command(flatten)]
    render: RenderFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    if args.render_only {
        return Box::pin(render_only(args, reporter)).await;
    }
    if args.render_output.is_some() {
        let warning = Error::new("`--render-output` has no effect without --render-only");
        reporter.warn(warning);
    }
    let prepare = async {
        let mut flags = args.pipeline.naming(&args.build.names).resolved(reporter);
        flags.builds_nothing = args.digests.builds_nothing(reporter);
        args.first_config.write(&flags.project, reporter).await?;
        let project = flags
            .project
            .load(Mode::Run, &flags.cluster, reporter)
            .await?;
        project.check_support(&[Stage::Build, Stage::Render, Stage::Deploy], reporter)?;
        args.build.warn_of_unmatched_names(&project, reporter);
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

async fn render_only(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let stop = Stop::listen(reporter)?;
    let view = ViewFlags {
        project: args.pipeline.project,
        render: args.render,
        images: args.digests.for_render(args.build),
        cluster: args.pipeline.cluster,
    };
    let print = async {
        args.first_config.write(&view.project, reporter).await?;
        render::print(Mode::Run, &view, false, args.render_output, reporter).await
    };
    let printed = stop.token().run_until_cancelled_owned(print).await;
    printed.unwrap_or_else(|| Err(Error::cancelled()))
}
