//! `devloop dev`: the loop of `run` with a watcher, and then `delete`.

mod flags;
mod keys;
mod reload;

use std::time::SystemTime;

use flags::LoopFlags;
use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use keys::{Key, Keys};
use reload::{Reloader, load};

use super::connect::check_reachable;
use super::flags::build::BuildFlags;
use super::flags::render::RenderFlags;
use super::pipeline::{Pipeline, PipelineFlags};
use super::stop::Stop;
use crate::config::Mode;
use crate::deploy::{Deployer, Results};
use crate::dev::{self, Command, Watch};
use crate::error::{Code, Error, Result};
use crate::event::{Reporter, Task};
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
    let stop = Stop::listen(reporter)?;
    let read_since = SystemTime::now();
    // This fails only where there is nothing to watch or nowhere to deploy.
    let open = async {
        let flags = args.pipeline.naming(&args.build.names).resolved(reporter);
        let (project, config_files) = load(&flags, reporter).await;
        let project = project?;
        let manifests = Box::new(|flags: &PipelineFlags| flags.manifests(&args.render));
        let pipeline = Pipeline::open(Mode::Dev, flags, &project, manifests, reporter).await?;
        check_reachable(&pipeline.stages.target).await?;
        let loaded = pipeline
            .with_builder(Mode::Dev, project, &args.build)
            .await?;
        Ok::<_, Error>((pipeline, loaded, config_files))
    };
    let (pipeline, loaded, config_files) = tokio::select! {
        opened = open => opened?,
        () = stop.requested() => return Ok(()),
    };
    let cleans_up = args.watch.cleanup && !pipeline.is_sandbox();
    if cleans_up {
        let command = pipeline.flags.delete_command(&loaded.project);
        stop.set_how_to_finish(format!("run `{command}`"));
    }
    {
        let reloader = Reloader::new(&pipeline, &args.build, &loaded.project);
        let watch = Watch {
            trigger: args.watch.trigger(),
            automatic: args.watch.automatic(),
            only: args.watch.watch_image.clone(),
            config_files,
            read_since,
            reload: &|| reloader.reload().boxed_local(),
        };
        let commands = commands(&stop, reporter);
        dev::run(&pipeline.stages, loaded, Some(watch), commands).await?;
    }
    let deployer = pipeline.stages.into_deployer();
    report::flush();
    if cleans_up {
        clean_up(deployer, reporter).await?;
    }
    Ok(())
}

/// Keys and signals. Dropping the stream gives the terminal back.
fn commands<'a>(stop: &'a Stop, reporter: &Reporter) -> LocalBoxStream<'a, Command> {
    let keys = Keys::listen();
    if keys.is_on_terminal() {
        reporter.notice("Press r to rebuild and redeploy, Enter to retry, q to quit.");
    }
    let pressed = stream::unfold(keys, move |mut keys| async move {
        let command = match keys.next().await {
            Key::Go => Command::Go,
            Key::Rebuild => Command::Rebuild,
            Key::Quit => {
                stop.request();
                Command::Stop
            }
        };
        Some((command, keys))
    });
    let signalled = stop.requested().map(|()| Command::Stop).into_stream();
    stream::select(signalled, pressed).boxed_local()
}

async fn clean_up(mut deployer: Deployer, reporter: &Reporter) -> Result<()> {
    reporter.notice("Cleaning up. Press Ctrl-C again to leave at once.");
    let task = reporter.start(Task::CleanUp);
    let mut results = Results::new(reporter);
    let outcome = deployer.clean_up(&mut results).await;
    let outcome = task.finish(outcome.map_err(|error| error.with_code(Code::CleanUp)));
    if outcome.is_ok() || !results.is_empty() {
        results.summarise();
    }
    outcome.map_err(|error| error.note("the cleanup is not complete; `devloop delete` finishes it"))
}
