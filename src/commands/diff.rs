//! `devloop diff`: what a deploy would change, or what differs from a git revision.

use super::connect::{check_reachable, connect};
use super::exit::Exit;
use super::flags::deploy::OwnerFlags;
use super::flags::view::ViewFlags;
use crate::compare::{Action, Comparison};
use crate::config::Mode;
use crate::config::{Project, Stage};
use crate::deploy::{self, Deployer};
use crate::error::{Code, Error, Result};
use crate::event::{Event, Reporter};
use crate::render::{self, Renderer};
use crate::report;
use crate::review::diff::{self, Format};

/// The exit codes of `kubectl diff`.
const DIFFERS: u8 = Exit::Failure as u8;
const FAILURE: u8 = Exit::NotCompared as u8;

/// The command whose profiles are activated, since that is what would deploy the objects.
const AS_FOR: Mode = Mode::Run;

#[derive(clap::Args)]
pub struct Args {
    /// Compare with this git revision; needs no cluster
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// How to write the differences
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    view: ViewFlags,
    #[command(flatten)]
    owner: OwnerFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let shown = compare(&args, reporter).await.and_then(|comparisons| {
        match report::data(&args.output.write(&comparisons, report::data_has_colour())) {
            // A reader that stops early changes nothing about what differs.
            Err(error) if error.is_failure() => Err(error),
            _ => Ok(comparisons),
        }
    });
    let code = match shown {
        Ok(all) if all.iter().any(|each| each.action == Action::Failed) => FAILURE,
        Ok(all) if all.iter().any(Comparison::differs) => DIFFERS,
        Ok(_) => return Ok(()),
        Err(error) if error.is_failure() => {
            reporter.send(Event::Error(error));
            FAILURE
        }
        Err(error) => return Err(error),
    };
    Err(Error::of(Code::Exit(code), "the diff is not empty"))
}

async fn compare(args: &Args, reporter: &Reporter) -> Result<Vec<Comparison>> {
    let (project, selection) = args.view.load(AS_FOR, reporter).await?;
    if let Some(revision) = &args.base {
        let renderer = Renderer::new(render::Options {
            offline: true,
            ..args.view.options()
        });
        // Both sides get the same names, so what was last built does not matter.
        let images = args.view.images(Mode::Inspect, &project, reporter).await?;
        return diff::against_revision(revision, &project, &selection, &images, renderer, reporter)
            .await;
    }
    project.check_support(&[Stage::Deploy], reporter)?;
    let mut comparisons = Vec::new();
    for (project, view) in args.view.by_context(Mode::Diff, &project) {
        comparisons.extend(against_cluster(&project, &view, &args.owner, reporter).await?);
    }
    Ok(comparisons)
}

async fn against_cluster(
    project: &Project,
    view: &ViewFlags,
    owner: &OwnerFlags,
    reporter: &Reporter,
) -> Result<Vec<Comparison>> {
    let options = deploy::Options::default();
    let target = connect(Some(project), &view.cluster, owner, options, reporter).await?;
    let mut renderer = Renderer::new(render::Options {
        template_releases: false,
        ..view.options()
    });
    let render = async {
        let images = view.images(Mode::Diff, project, reporter).await?;
        renderer.render(project, &images, reporter).await
    };
    let ((), rendered) = tokio::try_join!(check_reachable(&target), render)?;
    Deployer::new(target).preview(project, &rendered).await
}
