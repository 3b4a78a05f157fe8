//! `devloop sandbox`.

use std::ffi::OsString;
use std::io;

use crate::error::{Code, Error, Result};
use crate::event::Reporter;
use crate::platform::{self, StopSignals};
use crate::report;
use crate::sandbox::Sandbox;

#[derive(clap::Args)]
pub struct Args {
    /// Extra flag for kube-apiserver, such as --apiserver-arg=--feature-gates=Name=true
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    apiserver_arg: Vec<String>,
    /// The program to run, with KUBECONFIG leading to the sandbox
    #[arg(value_name = "COMMAND")]
    program: OsString,
    /// Its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let cannot_run =
        |error: io::Error| Error::new(format!("cannot run `{}`: {error}", args.program.display()));
    // Found before the servers start, so that a typing mistake costs no wait.
    which::which(&args.program).map_err(|_| cannot_run(io::ErrorKind::NotFound.into()))?;

    let mut signals = StopSignals::listen()?;
    let sandbox = tokio::select! {
        sandbox = Sandbox::start_with(&args.apiserver_arg, reporter) => sandbox?,
        _ = signals.next() => return Err(Error::cancelled()),
    };
    let mut command = crate::program::command(&args.program);
    command
        .args(&args.arguments)
        .env("KUBECONFIG", sandbox.kubeconfig());
    // Each of these would lead a tool past the sandbox's kubeconfig.
    for tool in ["DEVLOOP", "SKAFFOLD"] {
        command.env_remove(format!("{tool}_KUBECONFIG"));
        command.env_remove(format!("{tool}_KUBE_CONTEXT"));
    }
    report::flush();
    match platform::run_in_foreground(command)
        .await
        .map_err(cannot_run)?
    {
        0 => Ok(()),
        code => Err(Error::of(Code::Exit(code), "the command failed")),
    }
}
