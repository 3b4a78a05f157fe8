//! `devloop apply`: deploy files that are rendered already, as part of the project.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flags::render::LabelFlags;
use super::pipeline::{Pipeline, PipelineFlags, deploy_once};
use crate::config::{Mode, Project};
use crate::dev::{ImageSource, Manifests};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::image::Images;
use crate::location::absolute;
use crate::manifest::{self, Object};
use crate::plan::ownership::APPLIED;
use crate::render::{self, Rendered, RenderedModule};

#[derive(clap::Args)]
pub struct Args {
    /// Manifests, such as the output of `devloop render`; - is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    pipeline: PipelineFlags,
    #[command(flatten)]
    labels: LabelFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let mut objects = Vec::new();
    for (entry, file) in args.files.iter().enumerate() {
        let read = read(file)?.into_iter();
        objects.extend(read.map(|object| Object { entry, ..object }));
    }
    let prepare = async {
        let flags = args.pipeline.resolved(reporter);
        let project = flags
            .project
            .load(Mode::Apply, &flags.cluster, reporter)
            .await?;
        let Ok([(flags, project)]) =
            <[_; 1]>::try_from(flags.by_context(Mode::Apply, project, reporter)?)
        else {
            return Err(
                Error::new("the project's modules go to more than one context")
                    .hint("say where these files go with --kube-context or -m"),
            );
        };
        let options = render::Options {
            labels: args.labels.merged(),
            ..render::Options::default()
        };
        let substitutions = options.substitutions(&project, &Images::default())?;
        let labelled = |object| Arc::new(substitutions.with_labels(&object).unwrap_or(object));
        let rendered = Rendered {
            modules: vec![RenderedModule {
                objects: objects.into_iter().map(labelled).collect(),
                releases: Vec::new(),
            }],
        };
        let manifests = Box::new(|_: &PipelineFlags| Manifests::Given(rendered));
        let pipeline = Pipeline::open(Mode::Apply, flags, &project, manifests, reporter).await?;
        let images = ImageSource::Given(Images::default());
        let loaded = pipeline.with_images(without_own_work(project), images)?;
        Ok(vec![(pipeline, loaded)])
    };
    deploy_once(Box::pin(prepare), reporter).await
}

fn read(file: &Path) -> Result<Vec<Object>> {
    if file != Path::new("-") {
        return manifest::read(&absolute(file));
    }
    let (text, at) = crate::text::read_stdin()?;
    manifest::parse(&text, &at.with_text(&text))
}

/// One module's settings, with no releases and no hooks.
fn without_own_work(mut project: Project) -> Project {
    let chosen = project
        .modules
        .iter()
        .rposition(|module| module.config.deploy.kubectl.is_some());
    let mut module = project
        .modules
        .swap_remove(chosen.unwrap_or(project.modules.len() - 1));
    // The files do not tell which module an object is from.
    module.name = Some(APPLIED.into());
    module.config.deploy.helm = None;
    if let Some(kubectl) = &mut module.config.deploy.kubectl {
        kubectl.hooks = Default::default();
    }
    Project {
        modules: vec![module],
        partial: true,
        ..project
    }
}
