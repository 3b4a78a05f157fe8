//! `devloop diff`: what a deploy would change, or what differs from a git revision.

use super::connect::{connect, reach};
use super::flags::cluster::ClusterFlags;
use super::flags::deploy::OwnerFlags;
use super::flags::images::ImageFlags;
use super::flags::project::ProjectFlags;
use super::flags::render::RenderFlags;
use crate::config::Stage;
use crate::deploy::{self, Deployer};
use crate::diff::{self, Action, Comparison, Format};
use crate::error::{Error, Kind, Result};

use crate::render::{self, Renderer};
use crate::report::{Event, Reporter};

/// The exit codes of `kubectl diff`.
const DIFFERS: u8 = 1;
const TROUBLE: u8 = 2;

/// The command whose profiles are activated, since that is what would deploy the objects.
const AS_FOR: &str = "run";

#[derive(clap::Args)]
pub struct Args {
    /// Compare with this git revision; needs no cluster
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// How to write the differences
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    render: RenderFlags,
    #[command(flatten)]
    images: ImageFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    owner: OwnerFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    reporter.reserve_stdout();
    let shown = compare(&args, reporter).await.and_then(|comparisons| {
        match reporter.data(&args.output.write(&comparisons, reporter.data_has_colour())) {
            // A reader that stops early changes nothing about what differs.
            Err(error) if error.kind() == Kind::Failed => Err(error),
            _ => Ok(comparisons),
        }
    });
    let code = match shown {
        Ok(all) if all.iter().any(|each| each.action == Action::Failed) => TROUBLE,
        Ok(all) if all.iter().any(Comparison::differs) => DIFFERS,
        Ok(_) => return Ok(()),
        Err(error) if error.kind() == Kind::Failed => {
            reporter.send(Event::Error(error));
            TROUBLE
        }
        Err(error) => return Err(error),
    };
    Err(Error::of(Kind::Exit(code), "the diff is not empty"))
}

async fn compare(args: &Args, reporter: &Reporter) -> Result<Vec<Comparison>> {
    let project = args.project.load(AS_FOR, &args.cluster, reporter).await?;
    let options = render::Options {
        default_repo: args.images.build.names.default_repo.clone(),
        spare_charts: true,
        ..args.render.options(&args.cluster)
    };
    let images = |command| {
        args.images
            .images(command, &project, &args.project, &args.cluster, reporter)
    };
    if let Some(revision) = &args.base {
        project.check_support(&[Stage::Render], reporter)?;
        let renderer = Renderer::new(render::Options {
            offline: true,
            template_releases: true,
            ..options
        });
        // Both sides get the same names, so what was last built does not matter.
        let images = images("diff --base").await?;
        let selection = args.project.selection(AS_FOR, &args.cluster);
        return diff::against_revision(revision, &project, &selection, &images, renderer, reporter)
            .await;
    }
    project.check_support(&[Stage::Render, Stage::Deploy], reporter)?;
    let site = connect(
        Some(&project),
        &args.cluster,
        &args.owner,
        deploy::Options::default(),
        reporter,
    )
    .await?;
    let render = async {
        Renderer::new(options)
            .render(&project, &images("diff").await?, reporter)
            .await
    };
    let ((), rendered) = tokio::try_join!(reach(&site), render)?;
    Deployer::new(site).preview(&project, &rendered).await
}
