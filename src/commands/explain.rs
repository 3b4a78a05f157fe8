//! `devloop explain`: where an object came from, and what changed it on the way. Needs no cluster.

use super::flags::view::ViewFlags;
use crate::config::Mode;
use crate::error::Result;
use crate::event::Reporter;
use crate::manifest::Trace;
use crate::render::{self, Renderer};
use crate::report;
use crate::review::explain::{History, Profiles, Subject};

/// The command whose profiles are activated, since that is what would deploy the objects.
const AS_FOR: Mode = Mode::Run;

#[derive(clap::Args)]
pub struct Args {
    /// The object, such as deployment/web
    #[arg(value_name = "KIND/NAME")]
    object: Subject,
    /// One field, such as spec.template.spec.containers[0].image
    field: Option<String>,
    /// Never ask the cluster, even for Flux's substituteFrom
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    view: ViewFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let (project, selection) = args.view.load(AS_FOR, reporter).await?;
    let images = args.view.images(Mode::Inspect, &project, reporter).await?;
    let trace = Trace::on();
    let options = render::Options {
        offline: args.offline,
        trace: trace.clone(),
        ..args.view.options()
    };
    // First, so that files that hooks write end up as the real render leaves them.
    let profiles = Profiles::render(&project, &selection, &options, &images).await;
    let mut renderer = Renderer::new(options.clone());
    let rendered = renderer.render(&project, &images, reporter).await?;
    let objects: Vec<_> = rendered.objects().cloned().collect();
    let found = args
        .object
        .find(&objects, options.namespace.as_deref(), &trace)?;
    let histories = found.into_iter().map(|object| {
        let history = History {
            object,
            entry: renderer.entry_of(object),
            release: renderer.release_of(object),
            steps: trace.history(object),
            profiles: profiles.steps(object),
        };
        history.describe(args.field.as_deref())
    });
    report::data(&histories.collect::<Result<Vec<_>>>()?.join("\n"))
}
