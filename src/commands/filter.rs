//! `devloop filter`: puts images, labels and values into the manifests on stdin.
//!
//! Scripts use it as a post-renderer. So does devloop, when it has `helm` apply a release.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::io::AsyncReadExt;

use super::flags::build::BuildFlags;
use super::flags::cluster::ClusterFlags;
use super::flags::debug::ProtocolFlags;
use super::flags::project::ProjectFlags;
use super::flags::render::{LabelFlags, SetFlags};
use crate::build::Builder;
use crate::config::Mode;
use crate::error::Result;
use crate::event::Reporter;
use crate::image::{DefaultRepo, Images};
use crate::transform::debug;
use crate::{helm, render, report, text};

#[derive(clap::Args)]
pub struct Args {
    /// File of built images from `devloop build --file-output`
    #[arg(short = 'a', long, value_name = "FILE")]
    build_artifacts: Option<PathBuf>,
    /// Program that the manifests go through first
    #[arg(long, value_name = "PROGRAM")]
    post_renderer: Option<String>,
    /// The context that profiles are activated for [default: the current one]
    #[arg(long, value_name = "NAME")]
    kube_context: Option<String>,
    /// Kubeconfig to read in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Start each container under a debugger from the helper images, as `debug` would
    #[arg(long, help_heading = "Debugging")]
    debugging: bool,
    #[command(flatten)]
    protocols: ProtocolFlags,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    set: SetFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    if helm::is_filtering_for_devloop() {
        let mut manifests = String::new();
        tokio::io::stdin().read_to_string(&mut manifests).await?;
        return report::data(&helm::filter(manifests).await?);
    }
    let cluster = ClusterFlags {
        kube_context: args.kube_context,
        kubeconfig: args.kubeconfig,
        ..ClusterFlags::default()
    };
    let project = args.project.load(Mode::Inspect, &cluster, reporter).await?;
    let file = args.build_artifacts.as_deref();
    let images = Images::given([], &[], file, None, &DefaultRepo::default())?;
    let options = render::Options {
        labels: args.labels.merged(),
        set: args.set.merged(),
        ..render::Options::default()
    };
    let mut substitutions = options.substitutions(&project, &images)?;

    let (mut manifests, at) = text::read_stdin()?;
    if let Some(program) = &args.post_renderer {
        manifests = helm::post_render(program, &[], manifests).await?;
    }
    let objects = substitutions.parse(&manifests, &at)?;
    if args.debugging {
        let target = cluster.target(project.kube_context().map(|name| name.as_str()));
        let context = target.map(|it| it.context).unwrap_or_default();
        let settings = args.protocols.settings(&args.project.settings(&context)?);
        let session = debug::Session::new(settings, reporter);
        let images = match images.is_empty() {
            true => debug::images_in(&objects),
            false => images,
        };
        let options = BuildFlags::default().options(Mode::Debug, &project, &args.project, &cluster);
        let builder = Builder::new(&project, options?, reporter)?;
        builder.describe_for_debugging(&images, &session).await;
        substitutions.debugging = Some(session.debugging(&images));
    }
    let objects = objects.into_iter();
    let edited = objects.map(|object| Arc::new(substitutions.apply(&object).unwrap_or(object)));
    report::data(&render::to_yaml(&Vec::from_iter(edited), &substitutions))
}
