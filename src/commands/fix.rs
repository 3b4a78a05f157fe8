//! `devloop fix`.

use std::path::PathBuf;

use crate::config::{Source, Version, fix};
use crate::error::{Code, Error, Result};
use crate::event::Reporter;
use crate::location::{Location, absolute, shown};
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// Config file, URL, or - for stdin [default: devloop.yaml, skaffold.yaml or skaffold.yml]
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// The apiVersion to move to [default: devloop/v1 for a devloop.yaml, else Skaffold's newest]
    #[arg(long, value_name = "VERSION", value_parser = Version::named)]
    version: Option<Version>,
    /// Write to this file in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the file, and keep the old one beside it as FILE.v2
    #[arg(long)]
    overwrite: bool,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let source = Source::find(args.filename.as_deref(), &absolute("."), &mut Vec::new())?;
    let destination = match (args.output, &source) {
        (Some(_), _) if args.overwrite => {
            return Err(Error::of(Code::Usage, "use either --overwrite or --output"));
        }
        (None, Source::File(path)) if args.overwrite => Some(path.clone()),
        (None, _) if args.overwrite => {
            return Err(Error::of(Code::Usage, "--overwrite needs a local file"));
        }
        (output, _) => output,
    };
    let name = destination.clone().unwrap_or_else(|| source.name());
    let target = args.version.unwrap_or_else(|| Version::for_file(&name));
    let old = source.read().await?;
    let file = Location::of_file(source.name()).with_text(&old);
    let (new, warnings) = fix::fix(&old, &file, target)?;
    warnings
        .into_iter()
        .for_each(|warning| reporter.warn(warning));
    if new == old {
        reporter.notice(format!("the config is already {target} or newer"));
    }
    let Some(path) = destination else {
        return report::data(&new);
    };
    if crate::text::read(&path).is_ok_and(|present| present == new) {
        return Ok(());
    }
    if path.is_file() {
        let backup = crate::text::back_up(&path, if args.overwrite { "v2" } else { "bak" })?;
        reporter.notice(format!("kept the old file as {}", shown(&backup).display()));
    }
    crate::text::replace_file(&path, &new)?;
    reporter.notice(format!("wrote {} as {target}", shown(&path).display()));
    Ok(())
}
