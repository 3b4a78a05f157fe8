//! Reads the config again while `dev` runs.

use std::path::PathBuf;

use crate::commands::connect::project_id;
use crate::commands::flags::build::BuildFlags;
use crate::commands::pipeline::{Pipeline, PipelineFlags};
use crate::config::{self, Mode, Project, Stage};
use crate::dev::Reload;
use crate::error::{Error, Result};
use crate::event::Reporter;

/// The project, and the files that it was read from or needs.
pub async fn load(flags: &PipelineFlags, reporter: &Reporter) -> (Result<Project>, Vec<PathBuf>) {
    let selection = flags.project.selection(Mode::Dev, &flags.cluster);
    let (project, files) = config::load(&selection, reporter).await;
    let supported = |project: Project| {
        project.check_support(&[Stage::Build, Stage::Render, Stage::Deploy], reporter)?;
        Ok(project)
    };
    (project.and_then(supported), files)
}

pub struct Reloader<'a> {
    pipeline: &'a Pipeline,
    build: &'a BuildFlags,
    /// The `deploy.kubeContext` that `dev` started with.
    context: Option<String>,
}

impl<'a> Reloader<'a> {
    pub fn new(pipeline: &'a Pipeline, build: &'a BuildFlags, project: &Project) -> Self {
        Self {
            pipeline,
            build,
            context: context_of(project),
        }
    }

    pub async fn reload(&self) -> Reload {
        let pipeline = self.pipeline;
        let (project, files) = load(&pipeline.flags, &pipeline.stages.target.reporter).await;
        let loaded = async {
            let project = project?;
            self.check_same_place(&project)?;
            pipeline.with_builder(Mode::Dev, project, self.build).await
        };
        (loaded.await, files)
    }

    fn check_same_place(&self, project: &Project) -> Result<()> {
        let (flags, target) = (&self.pipeline.flags, &self.pipeline.stages.target);
        if flags.cluster.kube_context.is_none() && context_of(project) != self.context {
            return Err(Error::new("`deploy.kubeContext` has changed")
                .hint("start `devloop dev` again to deploy there"));
        }
        if project_id(Some(project), &flags.deploy.owner)? != target.project {
            target.reporter.warn(Error::new(format!(
                "the project has a new id, but stays {} until `dev` starts again",
                target.project
            )));
        }
        Ok(())
    }
}

fn context_of(project: &Project) -> Option<String> {
    project.kube_context().map(|name| name.value.clone())
}
