//! `devloop build`.

use std::path::PathBuf;

use serde_json::json;

use super::contexts::{self, Group};
use super::flags::build::BuildFlags;
use super::flags::cluster::ClusterFlags;
use super::flags::images::artifacts;
use super::flags::project::ProjectFlags;
use crate::config::{Mode, Project, Stage};
use crate::error::Result;
use crate::event::{Reporter, Summary, Task};
use crate::image::{Images, Reference};
use crate::report;
use crate::template;

#[derive(clap::Args)]
pub struct Args {
    /// Print the built images as JSON, and progress on stderr
    #[arg(short, long)]
    quiet: bool,
    /// Go template over .Builds, each with .ImageName and .Tag, in place of that JSON
    #[arg(short, long, value_name = "TEMPLATE")]
    output: Option<String>,
    /// Write the built images to a file, for --build-artifacts
    #[arg(long, value_name = "FILE")]
    file_output: Option<PathBuf>,
    /// Work out the tags, and build nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let prints = args.quiet || (args.output.is_some() && args.file_output.is_none());
    if prints {
        report::reserve_stdout();
    }
    let project = args
        .project
        .load(Mode::Build, &args.cluster, reporter)
        .await?;
    project.check_support(&[Stage::Build], reporter)?;
    args.build.warn_of_unmatched_names(&project, reporter);
    if args.cluster.kube_context.is_some()
        && let Err(error) = args.cluster.target(None)
    {
        reporter.warn(error.note("only the context's name and stored settings count"));
    }
    let groups = if args.dry_run || !args.build.may_push() {
        contexts::split(Mode::Build, &project, &args.project, &args.cluster)
    } else {
        contexts::split_allowed(Mode::Build, &project, &args.project, &args.cluster)?
    };
    let mut images = Images::default();
    // The context decides on the default repo, and on whether to push.
    for Group { project, cluster } in &groups {
        let builder =
            (args.build).builder(Mode::Build, project, &args.project, cluster, None, reporter);
        let builder = builder.await?;
        let built = if args.dry_run {
            builder.tags().await?
        } else {
            builder.build().await?
        };
        for (artifact, image) in built.iter() {
            images.insert(artifact, image.clone());
        }
    }
    if artifacts(&project).next().is_none() {
        reporter.notice("The project has no artifacts to build");
    }
    for (artifact, image) in images.iter().filter(|_| args.dry_run && !prints) {
        let task = reporter.start(Task::Tag(artifact.into()));
        task.succeed(Summary::Tagged(image.clone()));
    }
    let text = describe(&images, &project, args.output.as_deref())?;
    if let Some(file) = &args.file_output {
        crate::text::replace_file(file, &text)?;
    }
    if prints { report::data(&text) } else { Ok(()) }
}

fn describe(images: &Images, project: &Project, template: Option<&str>) -> Result<String> {
    let Some(template) = template else {
        return Ok(images.to_json());
    };
    let runtime = |name: &str| {
        let modules = project.modules.iter();
        let mut all = modules.flat_map(|module| &module.config.build.artifacts);
        let artifact = all.find(|artifact| artifact.image.as_str() == name)?;
        artifact.runtime_type.as_ref().map(|it| it.as_str())
    };
    let build = |(name, image): (&str, &Reference)| {
        let runtime = runtime(name).unwrap_or_default();
        json!({"ImageName": name, "Tag": image.to_string(), "RuntimeType": runtime})
    };
    let builds = Vec::from_iter(images.iter().map(build));
    let json_name = |field: &str| heck::AsLowerCamelCase(field).to_string();
    template::format_with_json_names(template, &json!({"Builds": builds}), json_name)
        .map_err(|error| error.about("--output"))
}
