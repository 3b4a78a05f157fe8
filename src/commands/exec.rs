//! `devloop exec`.

use super::flags::containers::ContainerFlags;
use crate::config::Mode;
use crate::error::Result;
use crate::event::Reporter;
use crate::verify::Group;

#[derive(clap::Args)]
pub struct Args {
    /// The name of an entry of `customActions`
    action: String,
    #[command(flatten)]
    containers: ContainerFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let Args { action, containers } = &args;
    containers
        .run(
            Mode::Exec,
            |project| Group::of_action(project, action),
            reporter,
        )
        .await
}
