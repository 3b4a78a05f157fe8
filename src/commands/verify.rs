//! `devloop verify`.

use super::flags::containers::ContainerFlags;
use crate::config::Mode;
use crate::error::Result;
use crate::event::Reporter;
use crate::verify::Group;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    containers: ContainerFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    (args.containers)
        .run(Mode::Verify, |project| Group::of_checks(project), reporter)
        .await
}
