//! `devloop delete`: remove what devloop created for the project.

use super::connect::{check_reachable, connect};
use super::contexts;
use super::flags::cluster::ClusterFlags;
use super::flags::deploy::OwnerFlags;
use super::flags::project::ProjectFlags;
use super::flags::render::RenderFlags;
use crate::config::Mode;
use crate::config::{Project, Stage};
use crate::deploy::{Extent, Options, Results, Teardown};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::image::Images;
use crate::render::{self, Rendered, Renderer};

#[derive(clap::Args)]
pub struct Args {
    /// Print what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Every deployment of the project, whatever its namespace, profiles and modules
    #[arg(long)]
    all: bool,
    /// The deployment with this name, as `delete` lists it, whichever flags it was made with
    #[arg(long, value_name = "NAME", conflicts_with_all = ["all", "leftovers"])]
    deployment: Option<String>,
    /// Only what is no longer declared but was not pruned, such as volume claims
    #[arg(long, conflicts_with = "all")]
    leftovers: bool,
    /// The registry that render hooks are told of
    #[arg(short, long, value_name = "REPO")]
    default_repo: Option<String>,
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
    let Some(project) = load(&args, reporter).await? else {
        if !args.dry_run {
            contexts::check_allowed(None, &args.cluster)?;
        }
        return delete(&args, None, &args.cluster, reporter).await;
    };
    let groups = if args.dry_run {
        contexts::split(Mode::Delete, &project, &args.project, &args.cluster)
    } else {
        contexts::split_allowed(Mode::Delete, &project, &args.project, &args.cluster)?
    };
    // One cluster that is down does not keep the others from being cleaned up.
    let mut outcomes = Vec::new();
    for group in groups.iter().rev() {
        outcomes.push(delete(&args, Some(&group.project), &group.cluster, reporter).await);
    }
    contexts::last_failure(outcomes, reporter)
}

async fn delete(
    args: &Args,
    project: Option<&Project>,
    cluster: &ClusterFlags,
    reporter: &Reporter,
) -> Result<()> {
    let mut results = Results::new(reporter);
    let target = connect(project, cluster, &args.owner, Options::default(), reporter).await?;
    drop(check_reachable(&target));
    let rendered = match project {
        Some(project) => render(args, project, cluster, reporter).await,
        None => None,
    };
    let teardown = Teardown {
        project,
        rendered: rendered.as_ref(),
        extent: extent(args),
        dry_run: args.dry_run,
    };
    let outcome = teardown.run(&target, &mut results).await;
    if !results.is_empty() {
        results.summarise();
        if args.dry_run {
            reporter.notice("Dry run: nothing was deleted.");
        }
    }
    outcome
}

fn extent(args: &Args) -> Extent {
    match &args.deployment {
        Some(name) => Extent::Named(name.clone()),
        None if args.leftovers => Extent::Leftovers,
        None if args.all => Extent::All,
        None => Extent::Deployment,
    }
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
async fn render(
    args: &Args,
    project: &Project,
    cluster: &ClusterFlags,
    reporter: &Reporter,
) -> Option<Rendered> {
    let warn = |error: Error| reporter.warn(error.note("going by the inventory alone"));
    let mut renderer = Renderer::new(render::Options {
        default_repo: args.default_repo.clone(),
        ..args.render.options(cluster)
    });
    renderer
        .render(project, &Images::default(), reporter)
        .await
        .map_err(warn)
        .ok()
}
