//! `devloop render`: prints the project's objects in declared order. Needs no cluster.

use std::borrow::Cow;
use std::path::PathBuf;

use super::flags::cluster::ClusterFlags;
use super::flags::project::ProjectFlags;
use super::flags::render::RenderFlags;
use crate::config::Stage;
use crate::error::{Error, Result};
use crate::image::Images;
use crate::manifest::Object;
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
    let images = Images::default();
    let options = render::Options {
        offline: args.offline,
        template_releases: true,
        ..args.render.options(&args.cluster)
    };
    let namespace = options.namespace.clone().filter(|_| !args.offline);
    let mut renderer = Renderer::new(options);
    let rendered = renderer.render(&project, &images, reporter).await?;
    let placed = rendered.objects().map(|object| {
        let namespace = namespace.as_deref().filter(|_| renderer.edits(object));
        in_namespace(object, namespace)
    });
    let placed: Vec<_> = placed.collect();
    let text = render::to_yaml(placed.iter().map(Cow::as_ref));
    match output {
        Some(file) => Ok(fs_err::write(file, text)?),
        None => reporter.data(&text),
    }
}

fn in_namespace<'a>(object: &'a Object, namespace: Option<&str>) -> Cow<'a, Object> {
    let mut object = Cow::Borrowed(object);
    if let Some(namespace) = namespace.filter(|_| object.id.namespace.is_empty()) {
        object.to_mut().set_namespace(namespace);
    }
    object
}
