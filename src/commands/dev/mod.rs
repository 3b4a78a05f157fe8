//! `devloop dev`: the pass of `run`, repeated on what changed, and then `delete`.

mod flags;
mod inbox;
mod keys;
mod session;
mod syncing;

use flags::LoopFlags;
use session::Session;

use super::flags::build::BuildFlags;
use super::flags::render::RenderFlags;
use super::pipeline::PipelineFlags;
use super::stop::Stop;
use crate::deploy::Results;
use crate::error::Result;
use crate::event::Reporter;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    watch: LoopFlags,
    #[command(flatten)]
    pipeline: PipelineFlags,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    render: RenderFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let (stop, wants_cleanup) = (Stop::listen(reporter)?, args.watch.cleanup);
    let mut session = tokio::select! {
        session = Session::open(args, reporter) => session?,
        () = stop.requested() => return Ok(()),
    };
    let cleans_up = wants_cleanup && !session.pipeline.is_sandbox();
    if cleans_up {
        stop.set_how_to_finish(format!("run `{}`", session.delete_command()));
    }
    tokio::select! {
        () = session.run() => stop.request(),
        () = stop.requested() => {}
    }
    let mut deployer = session.close();
    report::flush();
    if !cleans_up {
        return Ok(());
    }
    reporter.notice("Cleaning up. Press Ctrl-C again to leave at once.");
    let mut results = Results::new(reporter);
    let outcome = deployer.clean_up(&mut results).await;
    if outcome.is_ok() || !results.is_empty() {
        results.summarise();
    }
    outcome.map_err(|error| error.note("the cleanup is not complete; `devloop delete` finishes it"))
}
