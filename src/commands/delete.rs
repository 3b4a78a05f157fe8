//! `devloop delete`: remove what devloop created for the project.

use super::connect::{check_reachable, connect};
use super::flags::cluster::ClusterFlags;
use super::flags::deploy::OwnerFlags;
use super::flags::project::ProjectFlags;
use super::flags::render::RenderFlags;
use crate::config::Mode;
use crate::config::{Project, Stage};
use crate::deploy::{Options, Results, Teardown};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::image::Images;
use crate::render::{Rendered, Renderer};

#[derive(clap::Args)]
pub struct Args {
    /// Print what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Every deployment of the project, whatever its namespace, profiles and modules
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    owner: OwnerFlags,
    #[command(flatten)]
    render: RenderFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let mut results = Results::new(reporter);
    let project = load(&args, reporter).await?;
    let site = connect(
        project.as_ref(),
        &args.cluster,
        &args.owner,
        Options::default(),
        reporter,
    )
    .await?;
    drop(check_reachable(&site));
    let rendered = match &project {
        Some(project) => render(&args, project, reporter).await,
        None => None,
    };
    let teardown = Teardown {
        project: project.as_ref(),
        rendered: rendered.as_ref(),
        everywhere: args.all,
        dry_run: args.dry_run,
    };
    let outcome = teardown.run(&site, &mut results).await;
    if !results.is_empty() {
        results.summarise();
        if args.dry_run {
            reporter.notice("Dry run: nothing was deleted.");
        }
    }
    outcome
}

async fn load(args: &Args, reporter: &Reporter) -> Result<Option<Project>> {
    let narrows = !args.project.module.is_empty() || !args.project.profile.is_empty();
    match args
        .project
        .load(Mode::Delete, &args.cluster, reporter)
        .await
    {
        Ok(project) => {
            project.check_support(&[Stage::Deploy], reporter)?;
            Ok(Some(project))
        }
        // A mistyped -m or -p must not widen what is deleted.
        Err(error) if narrows => Err(error),
        Err(error) if args.owner.project_id.is_some() => {
            reporter.warn(error.note("going by the inventory alone"));
            Ok(None)
        }
        Err(error) => {
            Err(error
                .note("with --project-id, `delete` needs no config; every deploy prints the id"))
        }
    }
}

/// The manifests only add to the inventory, so a fault in them stops nothing.
async fn render(args: &Args, project: &Project, reporter: &Reporter) -> Option<Rendered> {
    let warn = |error: Error| reporter.warn(error.note("going by the inventory alone"));
    let mut renderer = Renderer::new(args.render.options(&args.cluster));
    renderer
        .render(project, &Images::default(), reporter)
        .await
        .map_err(warn)
        .ok()
}
