//! `devloop filter`.

use crate::error::{Error, Result};
use crate::report::Reporter;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _reporter: &Reporter) -> Result<()> {
    Err(Error::new("`devloop filter` is not built yet"))
}
