//! `devloop completion`.

use super::parse;
use crate::error::Result;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

pub async fn run(args: Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut parse::grammar(), "devloop", &mut script);
    report::data(&String::from_utf8_lossy(&script))
}
