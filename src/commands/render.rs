//! `devloop render`: prints the project's objects in declared order. Needs no cluster.

use std::path::PathBuf;

use super::flags::view::ViewFlags;
use crate::config::Mode;
use crate::error::{Error, Result};
use crate::report;

use crate::event::Reporter;
use crate::render::{self, Renderer};

#[derive(clap::Args)]
pub struct Args {
    /// Write the objects to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Never ask the cluster, and put no --namespace into objects
    #[arg(long)]
    offline: bool,
    /// Show the output of builds
    #[arg(long, default_value_t = true)]
    loud: bool,
    #[command(flatten)]
    view: ViewFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    if !args.loud {
        report::mute(report::Stage::ALL);
    }
    let (view, output) = (&args.view, args.output);
    print(Mode::Render, view, args.offline, output, reporter).await
}

pub async fn print(
    mode: Mode,
    view: &ViewFlags,
    offline: bool,
    output: Option<PathBuf>,
    reporter: &Reporter,
) -> Result<()> {
    report::reserve_stdout();
    let output = output.filter(|file| !file.as_os_str().is_empty());
    if output
        .as_ref()
        .is_some_and(|file| file.starts_with("gs://"))
    {
        return Err(Error::new("devloop does not upload to `gs://`")
            .hint("pipe the output to `gcloud storage cp - gs://…`"));
    }
    let (project, _) = view.load(mode, reporter).await?;
    let images = view.images(mode, &project, reporter).await?;
    let options = render::Options {
        offline,
        ..view.options()
    };
    let namespace = options.namespace.clone().filter(|_| !offline);
    let mut renderer = Renderer::new(options);
    let rendered = renderer.render(&project, &images, reporter).await?;
    let text = renderer.print(&rendered, namespace.as_deref());
    match output {
        Some(file) => crate::text::replace_file(file.as_ref(), &text),
        None => report::data(&text),
    }
}
