//! `devloop dev`: the loop of `run` with a watcher, and then `delete`.

mod announce;
mod ending;
mod flags;
mod keys;
mod live;
mod page;
mod reload;

use std::time::SystemTime;

use ending::EndingFlags;
use flags::LoopFlags;
use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::try_join_all;
use futures::{FutureExt, StreamExt, stream};
use keys::Keys;
use live::LiveFlags;
use page::PageFlags;
use reload::{Reloader, load};
use tokio::sync::mpsc::UnboundedReceiver;

use super::contexts;
use super::flags::build::BuildFlags;
use super::flags::first_config::FirstConfigFlags;
use super::flags::images::DigestFlags;
use super::flags::render::RenderFlags;
use super::pipeline::{Pipeline, PipelineFlags};
use super::stop::Stop;
use crate::api::ide::Steering;
use crate::api::{Handle, Socket};
use crate::config::Mode;
use crate::deploy::{Deployer, Results};
use crate::dev::{self, Message, OnExit, Watch};
use crate::error::{Code, Error, Result};
use crate::event::{Reporter, Task};
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    watch: LoopFlags,
    #[command(flatten)]
    ending: EndingFlags,
    #[command(flatten)]
    first_config: FirstConfigFlags,
    #[command(flatten)]
    live: LiveFlags,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    pub pipeline: PipelineFlags,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    digests: DigestFlags,
    #[command(flatten)]
    render: RenderFlags,
}

pub async fn run(mut args: Args, steering: &Steering, reporter: &Reporter) -> Result<()> {
    let stop = Stop::listen(reporter)?;
    let (handle, messages) = Handle::new(reporter, stop.token());
    steering.attach(&handle, args.watch.automatic());
    let mut socket = announce::open_socket(&handle, &args.pipeline, reporter);
    let ending = (args.ending).arrange(&mut args.build, args.watch.cleanup, reporter);
    let session = develop(args, &handle, messages, socket.as_mut(), &stop, reporter);
    let outcome = ending.after(Box::pin(session), &stop, reporter).await;
    match socket {
        Some(socket) => socket.close(&handle, &outcome).await,
        None => handle.end(&outcome),
    }
    outcome
}

async fn develop(
    args: Args,
    handle: &Handle,
    messages: UnboundedReceiver<Message>,
    socket: Option<&mut Socket>,
    stop: &Stop,
    reporter: &Reporter,
) -> Result<()> {
    let read_since = SystemTime::now();
    let mode = args.pipeline.watching_mode();
    // This fails only where there is nothing to watch or nowhere to deploy.
    let open = async {
        let mut flags = args.pipeline.naming(&args.build.names).resolved(reporter);
        flags.builds_nothing = args.digests.builds_nothing(reporter);
        args.first_config.write(&flags.project, reporter).await?;
        let (project, config_files) = load(&flags, reporter).await;
        let project = project?;
        args.build.warn_of_unmatched_names(&project, reporter);
        let delete_command = flags.delete_command(&project);
        let parts = flags.by_context(mode, project, reporter)?;
        for (flags, project) in &parts {
            if args.watch.interactive && !args.first_config.assume_yes && !flags.deploy.sandbox {
                contexts::confirm(project, &flags.cluster, reporter).await?;
            }
        }
        let (mut pipelines, mut projects) = (Vec::new(), Vec::new());
        for (pipeline, project) in Pipeline::open_each(mode, parts, &args.render, reporter).await? {
            projects.push(pipeline.with_builder(mode, project, &args.build).await?);
            pipelines.push(pipeline);
        }
        Ok::<_, Error>((pipelines, projects, config_files, delete_command))
    };
    let (pipelines, projects, config_files, delete_command) = tokio::select! {
        opened = open => opened?,
        () = stop.requested() => return Ok(()),
    };
    let live = match mode {
        Mode::Debug => args.live.off_for_debug(&projects, reporter)?,
        _ => args.live.settings(&projects)?,
    };
    if let Some(socket) = socket {
        announce::add_project(socket, &projects, reporter).await;
    }
    let on_exit = match args.watch.cleanup {
        _ if pipelines.iter().any(Pipeline::is_sandbox) => OnExit::Discard,
        true => OnExit::CleanUp,
        false => OnExit::Keep,
    };
    let cleans_up = on_exit == OnExit::CleanUp;
    if cleans_up {
        stop.set_how_to_finish(format!("run `{delete_command}`"));
    }

    // Each context has a loop of its own, and every message goes to all of them.
    let (mut senders, mut loops) = (Vec::new(), Vec::new());
    for (pipeline, loaded) in pipelines.iter().zip(projects) {
        let (sender, received) = mpsc::unbounded();
        senders.push(sender);
        let signalled = stop.requested().map(|()| Message::Stop).into_stream();
        let commands = stream::select(signalled, received).boxed_local();
        let (flags, config_files) = (&args.watch, config_files.clone());
        let reloader = Reloader::new(pipeline, &args.build);
        let live = live.clone();
        loops.push(async move {
            let watch = Watch {
                trigger: flags.trigger(),
                automatic: flags.automatic(),
                on_exit,
                live,
                only: flags.watch_image.clone(),
                config_files,
                read_since,
                reload: &|| reloader.reload().boxed_local(),
            };
            dev::run(&pipeline.stages, loaded, Some(watch), commands).await
        });
    }
    let page = args.page.serve(handle, reporter).await;
    let confirms_quit = cleans_up && args.watch.interactive;
    let keys = Keys::listen(confirms_quit, handle, page.as_ref(), reporter);
    tokio::select! {
        ended = try_join_all(loops) => drop(ended?),
        never = keys.obey() => match never {},
        () = pass_on(messages, senders) => {}
    }

    // These own the copies of the kubeconfig, which `helm` may need for the cleanup.
    let _clusters = Vec::from_iter(pipelines.iter().map(|it| it.flags.cluster.clone()));
    let left_behind = pipelines
        .iter()
        .filter_map(|it| it.stages.live.left_behind.take());
    let mut outcomes = Vec::from_iter(left_behind.map(Err));
    let deployers = Vec::from_iter(pipelines.into_iter().map(|it| it.stages.into_deployer()));
    report::flush();
    if !cleans_up {
        return contexts::last_failure(outcomes, reporter);
    }
    reporter.notice("Cleaning up. Press Ctrl-C again to leave at once.");
    for deployer in deployers.into_iter().rev() {
        outcomes.push(clean_up(deployer, reporter).await);
    }
    contexts::last_failure(outcomes, reporter)
}

async fn pass_on(mut messages: UnboundedReceiver<Message>, loops: Vec<UnboundedSender<Message>>) {
    while let Some(message) = messages.recv().await {
        for sender in &loops {
            let _ = sender.unbounded_send(message.clone());
        }
    }
}

async fn clean_up(deployer: Deployer, reporter: &Reporter) -> Result<()> {
    let task = reporter.start(Task::CleanUp);
    let mut results = Results::new(reporter);
    let outcome = deployer.clean_up(false, &mut results).await;
    let outcome = task.finish(outcome.map_err(|error| error.with_code(Code::CleanUp)));
    if outcome.is_ok() || !results.is_empty() {
        results.summarise();
    }
    outcome.map_err(|error| error.note("the cleanup is not complete; `devloop delete` finishes it"))
}
