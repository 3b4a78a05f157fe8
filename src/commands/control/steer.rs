//! `devloop restart`, `rebuild`, `pause`, `resume` and `stop`.

use futures::StreamExt;

use super::find::Which;
use super::promptly;
use crate::error::{Code, Result};
use crate::report::view::{Overview, Problem};

#[derive(clap::Args)]
pub struct Args {
    /// The services, as `devloop status` names them [default: all]
    #[arg(value_name = "SERVICE")]
    services: Vec<String>,
    #[command(flatten)]
    which: Which,
}

/// Returns once `dev` has taken the command. `devloop wait` tells how the work ends.
pub async fn run(command: &str, args: Args) -> Result<()> {
    let dev = args.which.require().await?;
    // A restart takes as long as the cluster does, so only this request has a time limit.
    promptly(&dev, dev.get::<Overview>("status", &[])).await?;
    dev.send(command, &args.services).await
}

pub async fn stop(which: Which) -> Result<()> {
    let dev = which.require().await?;
    let mut end = promptly(&dev, dev.follow::<Option<Problem>>("end", &[])).await?;
    match dev.send("stop", &[]).await {
        Err(error) if error.code() != Code::NotRunning => return Err(error),
        _ => {}
    }
    let failure = end.next().await.transpose()?.flatten();
    failure.map_or(Ok(()), |problem| Err(problem.to_error()))
}
