//! `devloop man`.

use std::path::{Path, PathBuf};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::help;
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
    let mut root = help::documented().disable_help_subcommand(true);
    root.build();
    if let Some(dir) = &args.out_dir {
        fs_err::create_dir_all(dir)?;
        return write_pages(&root, dir);
    }
    let command = match &args.command {
        None => &root,
        Some(name) => root.find_subcommand(name).ok_or_else(|| {
            Error::of(Code::Usage, format!("there is no command `{name}`"))
                .suggest(name, help::commands_of(&root).map(Command::get_name))
        })?,
    };
    report::data(&page(command)?)
}

fn write_pages(command: &Command, dir: &Path) -> Result<()> {
    let name = Man::new(command.clone()).get_filename();
    fs_err::write(dir.join(name), page(command)?)?;
    help::commands_of(command).try_for_each(|inner| write_pages(inner, dir))
}

fn page(command: &Command) -> Result<String> {
    let name = command.get_bin_name().unwrap_or_default();
    let mut more = Roff::new();
    let examples = help::topics::examples(name);
    if !examples.is_empty() {
        more.control("SH", ["EXAMPLES"]);
    }
    for (line, purpose) in examples {
        more.control("TP", []).text([bold(line)]);
        more.text([roman(purpose)]);
    }
    if help::reads_variables(name) {
        more.control("SH", ["ENVIRONMENT"]);
        more.text([roman(help::VARIABLES)]);
    }
    let mut page = Vec::new();
    Man::new(command.clone()).render(&mut page)?;
    more.to_writer(&mut page)?;
    Ok(String::from_utf8_lossy(&page).into_owned())
}
