//! Reads the config again while `dev` runs.

use std::path::PathBuf;

use crate::commands::connect::project_id;
use crate::commands::contexts;
use crate::commands::flags::build::BuildFlags;
use crate::commands::pipeline::{Pipeline, PipelineFlags};
use crate::config::{self, Project, Stage};
use crate::dev::Reload;
use crate::error::{Error, Result};
use crate::event::Reporter;

/// The project, and the files that it was read from or needs.
pub async fn load(flags: &PipelineFlags, reporter: &Reporter) -> (Result<Project>, Vec<PathBuf>) {
    let selection = flags
        .project
        .selection(flags.watching_mode(), &flags.cluster);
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
}

impl<'a> Reloader<'a> {
    pub fn new(pipeline: &'a Pipeline, build: &'a BuildFlags) -> Self {
        Self { pipeline, build }
    }

    pub async fn reload(&self) -> Reload {
        let pipeline = self.pipeline;
        let (project, files) = load(&pipeline.flags, &pipeline.stages.target.reporter).await;
        let loaded = async {
            let project = contexts::same_group(project?, &pipeline.flags.cluster)?;
            self.check_same_id(&project)?;
            let mode = pipeline.flags.watching_mode();
            pipeline.with_builder(mode, project, self.build).await
        };
        (loaded.await, files)
    }

    fn check_same_id(&self, project: &Project) -> Result<()> {
        let (flags, target) = (&self.pipeline.flags, &self.pipeline.stages.target);
        if project_id(Some(project), &flags.deploy.owner)? != target.project {
            target.reporter.warn(Error::new(format!(
                "the project has a new id, but stays {} until `dev` starts again",
                target.project
            )));
        }
        Ok(())
    }
}
