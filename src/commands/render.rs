//! `devloop render`: prints the project's objects in declared order. Needs no cluster.

use std::path::PathBuf;

use super::flags::cluster::ClusterFlags;
use super::flags::images::ImageFlags;
use super::flags::project::ProjectFlags;
use super::flags::render::RenderFlags;
use crate::config::Stage;
use crate::error::{Error, Result};

use crate::render::{self, Renderer};
use crate::report::Reporter;

#[derive(clap::Args)]
pub struct Args {
    /// Write the objects to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Never ask the cluster, and put no --namespace into objects
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    render: RenderFlags,
    #[command(flatten)]
    images: ImageFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    reporter.reserve_stdout();
    let output = args.output.filter(|file| !file.as_os_str().is_empty());
    if output
        .as_ref()
        .is_some_and(|file| file.starts_with("gs://"))
    {
        return Err(Error::new("devloop does not upload to `gs://`")
            .hint("pipe the output to `gcloud storage cp - gs://…`"));
    }
    let project = args.project.load("render", &args.cluster, reporter).await?;
    project.check_support(&[Stage::Render], reporter)?;
    let images = args
        .images
        .images("render", &project, &args.project, &args.cluster, reporter)
        .await?;
    let options = render::Options {
        offline: args.offline,
        default_repo: args.images.build.names.default_repo.clone(),
        template_releases: true,
        ..args.render.options(&args.cluster)
    };
    let namespace = options.namespace.clone().filter(|_| !args.offline);
    let mut renderer = Renderer::new(options);
    let rendered = renderer.render(&project, &images, reporter).await?;
    let text = renderer.print(&rendered, namespace.as_deref());
    match output {
        Some(file) => crate::text::replace_file(file.as_ref(), &text),
        None => reporter.data(&text),
    }
}
