//! `devloop man`.

use std::path::PathBuf;

use clap::Command;

use super::parse;
use crate::error::{Code, Error, Result};
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// The command whose page to print [default: devloop itself]
    command: Option<String>,
    /// Write every page into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    out_dir: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let mut root = parse::grammar().disable_help_subcommand(true);
    if let Some(dir) = &args.out_dir {
        fs_err::create_dir_all(dir)?;
        return Ok(clap_mangen::generate_to(root, dir)?);
    }
    root.build();
    let command = match &args.command {
        None => &root,
        Some(name) => root.find_subcommand(name).ok_or_else(|| {
            Error::of(Code::Usage, format!("there is no command `{name}`"))
                .suggest(name, root.get_subcommands().map(Command::get_name))
        })?,
    };
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone()).render(&mut page)?;
    report::data(&String::from_utf8_lossy(&page))
}
