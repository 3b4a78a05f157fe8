//! Flags, and one short file for each command that joins the stages.

mod apply;
mod build;
mod completion;
mod config;
mod connect;
mod contexts;
mod control;
mod debug;
mod delete;
mod deploy;
mod dev;
mod diagnose;
mod diff;
mod exec;
mod exit;
mod explain;
mod filter;
mod fix;
mod flags;
mod help;
mod init;
mod inspect;
mod job_targets;
mod kustomize;
mod man;
mod parse;
mod pipeline;
mod plan;
#[cfg(test)]
mod reference;
mod render;
mod run;
mod sandbox;
mod schema;
mod stop;
mod test;
mod verify;
mod version;

use std::process::ExitCode;

use self::exit::Exit;
use crate::api::ide::Steering;
use crate::error::{Code, Error, Result};
use crate::event::{Event, Reporter};
use crate::report;

/// Builds, deploys and watches a Kubernetes project. Reads devloop.yaml or skaffold.yaml.
#[derive(clap::Parser)]
#[command(name = "devloop", version)]
struct Cli {
    #[command(flatten)]
    output: flags::output::OutputFlags,
    // Only some commands have these, so `parse` adds and reads them.
    #[arg(skip)]
    api: flags::api::ApiFlags,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Build, deploy and follow every edit; clean up on exit
    Dev(dev::Args),
    /// As dev, with a debugger in each container of a built image
    Debug(debug::Args),
    /// Wait until every saved edit is deployed and ready
    Wait(control::wait::Args),
    /// Show each service, from the running dev or else from the cluster
    Status(control::status::Args),
    /// Print logs, from the running dev or else from the cluster
    Logs(control::logs::Args),
    /// Have the running dev replace the pods of services
    Restart(control::steer::Args),
    /// Have the running dev build and deploy services again
    Rebuild(control::steer::Args),
    /// Have the running dev hold back the edits to services
    Pause(control::steer::Args),
    /// Have the running dev go on after a pause, or as on Enter
    Resume(control::steer::Args),
    /// End the running dev, and wait for its cleanup
    Stop(control::find::Which),
    /// Build and deploy once
    Run(run::Args),
    /// Remove what devloop created for this project
    Delete(delete::Args),
    /// Build the project's images
    Build(build::Args),
    /// Test images that are already built
    Test(test::Args),
    /// Print the project's objects in declared order
    Render(render::Args),
    /// Deploy with images that are already built
    Deploy(deploy::Args),
    /// Apply manifests that are already rendered
    Apply(apply::Args),
    /// Show what a deploy would change
    Diff(diff::Args),
    /// Print a deploy's order, and what an empty cluster would lack
    Plan(plan::Args),
    /// Say where an object or a field came from
    Explain(explain::Args),
    /// Print what `kustomize build` prints
    Kustomize(kustomize::Args),
    /// Run the project's `verify` containers
    Verify(verify::Args),
    /// Run one of the project's `customActions`
    Exec(exec::Args),
    /// Run a command against a throwaway, empty control plane
    Sandbox(sandbox::Args),
    /// Write a config for the files in this folder
    Init(init::Args),
    /// Check this machine, the cluster and the config
    Diagnose(diagnose::Args),
    /// Print parts of the config as JSON, or edit them, for IDEs
    Inspect(inspect::Args),
    /// Upgrade a config to the newest schema
    Fix(fix::Args),
    /// Read and change the settings for each cluster
    Config(config::Args),
    /// Print the JSON Schema of the config file
    Schema(schema::Args),
    /// Print a shell's completion script
    Completion(completion::Args),
    /// Print the version
    Version(version::Args),
    /// Print the manual page
    Man(man::Args),
    /// Put images, labels and values into the manifests on stdin
    #[command(hide = true)]
    Filter(filter::Args),
}

pub fn main() -> ExitCode {
    let (cli, warnings) = match parse::command_line() {
        Ok(parsed) => parsed,
        Err(error) => {
            return finish(
                Err(error),
                &report::start(report::Format::Plain, false, true),
            );
        }
    };
    let reporter = cli.output.reporter();
    for warning in warnings {
        reporter.warn(warning);
    }
    let outcome = runtime().and_then(|runtime| {
        let command =
            async |steering: &Steering| run_until_stopped(cli.command, steering, &reporter).await;
        let outcome = runtime.block_on(cli.api.serve(&reporter, command));
        runtime.block_on(stop::wait_for_programs(&reporter));
        // A thread that waits for a key or a credential plugin must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    finish(outcome, &reporter)
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    // The work is waiting, not computing; more threads would only cost memory.
    Ok(tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?)
}

async fn run_until_stopped(
    command: Command,
    steering: &Steering,
    reporter: &Reporter,
) -> Result<()> {
    if !command.needs_tidy_stop() {
        return dispatch(command, steering, reporter).await;
    }
    let stop = stop::Stop::listen(reporter)?;
    tokio::select! {
        outcome = dispatch(command, steering, reporter) => outcome,
        () = stop.requested() => Err(Error::cancelled()),
    }
}

impl Command {
    /// Whether a signal must cancel the work, to end its child processes and containers. Those
    /// that write to a cluster, and `sandbox`, listen for themselves, and the rest can simply die.
    fn needs_tidy_stop(&self) -> bool {
        !matches!(
            self,
            Self::Dev(_)
                | Self::Debug(_)
                | Self::Logs(_)
                | Self::Run(_)
                | Self::Deploy(_)
                | Self::Apply(_)
                | Self::Sandbox(_)
                | Self::Verify(_)
                | Self::Exec(_)
                | Self::Kustomize(_)
                | Self::Filter(_)
        )
    }
}

async fn dispatch(command: Command, steering: &Steering, reporter: &Reporter) -> Result<()> {
    match command {
        Command::Dev(args) => dev::run(args, steering, reporter).await,
        Command::Debug(args) => debug::run(args, steering, reporter).await,
        Command::Wait(args) => control::wait::run(args, reporter).await,
        Command::Status(args) => control::status::run(args, reporter).await,
        Command::Logs(args) => control::logs::run(args, reporter).await,
        Command::Restart(args) => control::steer::run("restart", args).await,
        Command::Rebuild(args) => control::steer::run("rebuild", args).await,
        Command::Pause(args) => control::steer::run("pause", args).await,
        Command::Resume(args) => control::steer::run("resume", args).await,
        Command::Stop(which) => control::steer::stop(which).await,
        Command::Run(args) => run::run(args, reporter).await,
        Command::Delete(args) => delete::run(args, reporter).await,
        Command::Build(args) => build::run(args, reporter).await,
        Command::Test(args) => test::run(args, reporter).await,
        Command::Render(args) => render::run(args, reporter).await,
        Command::Deploy(args) => deploy::run(args, reporter).await,
        Command::Apply(args) => apply::run(args, reporter).await,
        Command::Diff(args) => diff::run(args, reporter).await,
        Command::Plan(args) => plan::run(args, reporter).await,
        Command::Explain(args) => explain::run(args, reporter).await,
        Command::Kustomize(args) => kustomize::run(args, reporter).await,
        Command::Verify(args) => verify::run(args, reporter).await,
        Command::Exec(args) => exec::run(args, reporter).await,
        Command::Sandbox(args) => sandbox::run(args, reporter).await,
        Command::Init(args) => init::run(args, reporter).await,
        Command::Diagnose(args) => diagnose::run(args, reporter).await,
        Command::Inspect(args) => inspect::run(args, reporter).await,
        Command::Fix(args) => fix::run(args, reporter).await,
        Command::Config(args) => config::run(args, reporter).await,
        Command::Schema(args) => schema::run(args).await,
        Command::Completion(args) => completion::run(args).await,
        Command::Version(args) => version::run(args).await,
        Command::Filter(args) => filter::run(args, reporter).await,
        Command::Man(args) => man::run(args).await,
    }
}

fn finish(outcome: Result<()>, reporter: &Reporter) -> ExitCode {
    report::flush();
    let Err(error) = outcome else {
        return (Exit::Success as u8).into();
    };
    let code = match error.code() {
        Code::Exit(code) => return code.into(),
        Code::Usage => Exit::Usage,
        Code::Cancelled => Exit::Interrupted,
        _ => Exit::Failure,
    };
    reporter.send(Event::Error(error));
    report::flush();
    (code as u8).into()
}
