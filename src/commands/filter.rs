//! `devloop filter`: Helm calls this as its post-renderer.

use tokio::io::AsyncReadExt;

use crate::error::Result;
use crate::helm;
use crate::report;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> Result<()> {
    report::reserve_stdout();
    let mut manifests = String::new();
    tokio::io::stdin().read_to_string(&mut manifests).await?;
    report::data(&helm::filter(manifests).await?)
}
