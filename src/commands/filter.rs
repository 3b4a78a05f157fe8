//! `devloop filter`: Helm calls this as its post-renderer.

use std::path::PathBuf;

use tokio::io::AsyncReadExt;

use crate::error::Result;
use crate::helm;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// What to change, as written by the devloop that runs Helm
    instructions: PathBuf,
}

pub async fn run(args: Args) -> Result<()> {
    report::reserve_stdout();
    let mut manifests = String::new();
    tokio::io::stdin().read_to_string(&mut manifests).await?;
    report::data(&helm::filter(&args.instructions, manifests).await?)
}
