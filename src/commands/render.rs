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
    #[command(flatten)]
    view: ViewFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    let output = args.output.filter(|file| !file.as_os_str().is_empty());
    if output
        .as_ref()
        .is_some_and(|file| file.starts_with("gs://"))
    {
        return Err(Error::new("devloop does not upload to `gs://`")
            .hint("pipe the output to `gcloud storage cp - gs://…`"));
    }
    let (project, _) = args.view.load(Mode::Render, reporter).await?;
    let images = args.view.images(Mode::Render, &project, reporter).await?;
    let options = render::Options {
        offline: args.offline,
        ..args.view.options()
    };
    let namespace = options.namespace.clone().filter(|_| !args.offline);
    let mut renderer = Renderer::new(options);
    let rendered = renderer.render(&project, &images, reporter).await?;
    let text = renderer.print(&rendered, namespace.as_deref());
    match output {
        Some(file) => crate::text::replace_file(file.as_ref(), &text),
        None => report::data(&text),
    }
}
