//! `devloop dev`: the loop of `run` with a watcher, and then `delete`.

mod flags;
mod keys;
mod reload;

use std::convert::Infallible;
use std::time::SystemTime;

use flags::LoopFlags;
use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::try_join_all;
use futures::{FutureExt, StreamExt, stream};
use keys::{Key, Keys};
use reload::{Reloader, load};

use super::contexts;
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
        let delete_command = flags.delete_command(&project);
        let parts = flags.by_context(Mode::Dev, project, reporter)?;
        for (flags, project) in &parts {
            if args.watch.interactive && !flags.deploy.sandbox {
                contexts::confirm(project, &flags.cluster, reporter).await?;
            }
        }
        let (mut pipelines, mut projects) = (Vec::new(), Vec::new());
        for (pipeline, project) in
            Pipeline::open_each(Mode::Dev, parts, &args.render, reporter).await?
        {
            projects.push(
                pipeline
                    .with_builder(Mode::Dev, project, &args.build)
                    .await?,
            );
            pipelines.push(pipeline);
        }
        Ok::<_, Error>((pipelines, projects, config_files, delete_command))
    };
    let (pipelines, projects, config_files, delete_command) = tokio::select! {
        opened = open => opened?,
        () = stop.requested() => return Ok(()),
    };
    let cleans_up = args.watch.cleanup && !pipelines.iter().any(Pipeline::is_sandbox);
    if cleans_up {
        stop.set_how_to_finish(format!("run `{delete_command}`"));
    }

    // Each context has a loop of its own, and every key goes to all of them.
    let (mut senders, mut loops) = (Vec::new(), Vec::new());
    for (pipeline, loaded) in pipelines.iter().zip(projects) {
        let (sender, pressed) = mpsc::unbounded();
        senders.push(sender);
        let signalled = stop.requested().map(|()| Command::Stop).into_stream();
        let commands = stream::select(signalled, pressed).boxed_local();
        let (flags, config_files) = (&args.watch, config_files.clone());
        let reloader = Reloader::new(pipeline, &args.build);
        loops.push(async move {
            let watch = Watch {
                trigger: flags.trigger(),
                automatic: flags.automatic(),
                only: flags.watch_image.clone(),
                config_files,
                read_since,
                reload: &|| reloader.reload().boxed_local(),
            };
            dev::run(&pipeline.stages, loaded, Some(watch), commands).await
        });
    }
    let keys = Keys::listen(cleans_up && args.watch.interactive, reporter);
    if keys.is_on_terminal() {
        reporter.notice("Press r to rebuild and redeploy, Enter to retry, q to quit.");
    }
    tokio::select! {
        ended = try_join_all(loops) => drop(ended?),
        never = send_keys(keys, &senders, &stop) => match never {},
    }

    // These own the copies of the kubeconfig, which `helm` may need for the cleanup.
    let _clusters = Vec::from_iter(pipelines.iter().map(|it| it.flags.cluster.clone()));
    let deployers = Vec::from_iter(pipelines.into_iter().map(|it| it.stages.into_deployer()));
    report::flush();
    if !cleans_up {
        return Ok(());
    }
    reporter.notice("Cleaning up. Press Ctrl-C again to leave at once.");
    let mut outcomes = Vec::new();
    for deployer in deployers.into_iter().rev() {
        outcomes.push(clean_up(deployer, reporter).await);
    }
    contexts::last_failure(outcomes, reporter)
}

/// Dropping the future gives the terminal back.
async fn send_keys(mut keys: Keys, loops: &[UnboundedSender<Command>], stop: &Stop) -> Infallible {
    loop {
        let command = match keys.next().await {
            Key::Go => Command::Go,
            Key::Rebuild => Command::Rebuild,
            Key::Quit => {
                stop.request();
                continue;
            }
        };
        for sender in loops {
            let _ = sender.unbounded_send(command);
        }
    }
}

async fn clean_up(mut deployer: Deployer, reporter: &Reporter) -> Result<()> {
    let task = reporter.start(Task::CleanUp);
    let mut results = Results::new(reporter);
    let outcome = deployer.clean_up(&mut results).await;
    let outcome = task.finish(outcome.map_err(|error| error.with_code(Code::CleanUp)));
    if outcome.is_ok() || !results.is_empty() {
        results.summarise();
    }
    outcome.map_err(|error| error.note("the cleanup is not complete; `devloop delete` finishes it"))
}
