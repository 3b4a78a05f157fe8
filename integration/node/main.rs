//! `stand-in-node -- COMMAND…` runs the stand-in node on `$KUBECONFIG` while the command runs.
//!
//! `stand-in-node --apiserver-flags` prints what the sandbox's API server needs for it.

#[path = "mod.rs"]
mod node;

use std::error::Error;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode};

use tokio::signal::unix::{SignalKind, signal};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (program, arguments) = match &arguments[..] {
        [flag] if flag == "--apiserver-flags" => {
            writeln!(std::io::stdout(), "{}", node::APISERVER_FLAGS.join("\n"))?;
            return Ok(ExitCode::SUCCESS);
        }
        [dashes, program, arguments @ ..] if dashes == "--" => (program, arguments),
        _ => return Err("usage: devloop sandbox -- stand-in-node -- COMMAND…".into()),
    };
    let kubeconfig = std::env::var_os("KUBECONFIG").ok_or("KUBECONFIG is not set")?;
    let _node = node::Node::start(Path::new(&kubeconfig)).map_err(|error| error.to_string())?;

    // Ctrl-C is the command's to handle, and it needs the node while it cleans up.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let _interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    let code = Command::new(program).args(arguments).status()?.code();
    Ok(code
        .and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from))
}
