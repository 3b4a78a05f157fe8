//! `devloop exec`.

use super::flags::containers::ContainerFlags;
use crate::error::Result;
use crate::report::Reporter;
use crate::verify::Group;

#[derive(clap::Args)]
pub struct Args {
    /// The name of an entry of `customActions`
    action: String,
    #[command(flatten)]
    containers: ContainerFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let project = args.containers.load("exec", reporter).await?;
    args.containers
        .run(
            "exec",
            &project,
            Group::of_action(&project, &args.action)?,
            reporter,
        )
        .await
}
