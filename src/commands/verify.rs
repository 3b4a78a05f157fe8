//! `devloop verify`.

use super::flags::containers::ContainerFlags;
use crate::error::Result;
use crate::report::Reporter;
use crate::verify::Group;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    containers: ContainerFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let project = args.containers.load("verify", reporter).await?;
    args.containers
        .run("verify", &project, Group::of_checks(&project)?, reporter)
        .await
}
