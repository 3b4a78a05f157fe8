//! The flags of the API that IDEs use, and the server's life around a command.

use std::path::PathBuf;

use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::api::ide::{Options, Server, Steering};
use crate::commands::stop::Stop;
use crate::error::{Code, Error, Result};
use crate::event::Reporter;

const WITH_LOOP: [&str; 2] = ["dev", "debug"];
const OTHERS: [&str; 8] = [
    "run", "build", "test", "render", "deploy", "apply", "verify", "exec",
];

#[derive(clap::Args, Default)]
#[command(next_help_heading = "For IDEs")]
pub struct ApiFlags {
    /// Serve Skaffold's event and control API over gRPC, on this loopback port; 0 is any free one
    #[arg(long, value_name = "PORT")]
    rpc_port: Option<u16>,
    /// The same over HTTP
    #[arg(long, value_name = "PORT")]
    rpc_http_port: Option<u16>,
    #[arg(long, hide = true)]
    enable_rpc: bool,
    /// Do not exit until a client has opened the events of version 2
    #[arg(long)]
    wait_for_connection: bool,
    /// Append the API's events to FILE (version 1) and FILE.v2
    #[arg(long, value_name = "FILE")]
    event_log_file: Option<PathBuf>,
    /// Write the output, without containers' logs, to this file too
    #[arg(long, value_name = "FILE")]
    last_log_file: Option<PathBuf>,
    #[arg(skip)]
    has_loop: bool,
}

impl ApiFlags {
    /// Gives the flags to a command that has them.
    pub fn add_to(command: Command) -> Command {
        if has_api(command.get_name()) {
            Self::augment_args(command)
        } else {
            command
        }
    }

    pub fn of(matches: &ArgMatches) -> Result<Self, clap::Error> {
        match matches.subcommand() {
            Some((name, flags)) if has_api(name) => Ok(Self {
                has_loop: WITH_LOOP.contains(&name),
                ..Self::from_arg_matches(flags)?
            }),
            _ => Ok(Self::default()),
        }
    }

    /// Runs the command, with the API and the log files if any was asked for.
    pub async fn serve(
        self,
        reporter: &Reporter,
        command: impl AsyncFnOnce(&Steering) -> Result<()>,
    ) -> Result<()> {
        let is_only_switch = self.enable_rpc && self.rpc_http_port.is_none();
        let options = Options {
            grpc_port: self.rpc_port.or(is_only_switch.then_some(0)),
            http_port: self.rpc_http_port,
            event_log: self.event_log_file,
            last_log: self.last_log_file,
            has_loop: self.has_loop,
        };
        let listens = options.grpc_port.or(options.http_port).is_some();
        if self.enable_rpc {
            let warning = Error::new("Flag --enable-rpc has been deprecated");
            reporter.warn(warning.hint("--rpc-port or --rpc-http-port alone starts the API"));
        }
        if self.wait_for_connection && !listens {
            let text = "--wait-for-connection has no effect without --rpc-port or --rpc-http-port";
            reporter.warn(Error::new(text));
        }
        if !listens && options.event_log.is_none() && options.last_log.is_none() {
            return command(&Steering::default()).await;
        }
        let server = Server::start(&options, reporter).await?;
        let outcome = command(server.steering()).await;
        server.end(&outcome).await;
        // Whoever has stopped devloop does not want it to stay.
        let was_stopped = match &outcome {
            Ok(()) => self.has_loop,
            Err(error) => error.code() == Code::Cancelled,
        };
        if self.wait_for_connection && listens && !was_stopped && !server.connected().is_cancelled()
        {
            let stop = Stop::listen(reporter)?;
            reporter.notice("Waiting for a client to open /v2/events. Press Ctrl-C to leave.");
            tokio::select! {
                () = server.connected().cancelled() => {}
                () = stop.requested() => {}
            }
        }
        server.close().await;
        outcome
    }
}

fn has_api(command: &str) -> bool {
    WITH_LOOP.contains(&command) || OTHERS.contains(&command)
}
