//! The `test` section: commands and structure tests that a built image must pass.

use std::path::PathBuf;
use std::time::Duration;

use super::Engine;
use super::builders::listed_by_command;
use super::files::{FileSet, Snapshot};
use crate::build::output;
use crate::config::Project;
use crate::config::model::{CustomTest, Test, Text};
use crate::error::{Code, Error, Result};
use crate::event::Reporter;
use crate::event::{Progress, RunningTask, Task};
use crate::image::Reference;
use crate::program::Program;
use crate::template::Vars;

/// The tests of one image.
pub struct ImageTests {
    context: PathBuf,
    settings: Test,
}

impl ImageTests {
    pub fn all(project: &Project) -> Vec<Self> {
        let each = project.modules.iter().flat_map(|module| {
            module.config.test.iter().map(|test| Self {
                context: module.path(&*test.context),
                settings: test.clone(),
            })
        });
        each.collect()
    }

    pub fn artifact(&self) -> &Text {
        &self.settings.image
    }

    /// Those whose change runs the tests again.
    pub async fn files(&self) -> Result<FileSet> {
        let mut files = FileSet::listed(&self.context, &self.settings.structure_tests, &[])?;
        for listed in self
            .settings
            .custom
            .iter()
            .filter_map(|test| test.dependencies.as_ref())
        {
            files.extend(match &listed.command {
                Some(command) => listed_by_command(command, &self.context).await?,
                None => FileSet::listed(&self.context, &listed.paths, &listed.ignore)?,
            });
        }
        Ok(files)
    }

    pub async fn run(&self, image: &Reference, engine: &Engine, reporter: &Reporter) -> Result<()> {
        let task = reporter.start(Task::Test(self.artifact().to_string()));
        task.progress(Progress::Running);
        let outcome = async {
            self.run_structure_tests(image, engine, &task).await?;
            for test in &self.settings.custom {
                self.run_command(test, image, engine, &task)
                    .await
                    .map_err(|error| error.at(&test.command.at))?;
            }
            Ok(())
        };
        let outcome = outcome
            .await
            .map_err(|error: Error| error.with_code(Code::Test));
        task.finish(outcome)
            .map_err(|error| error.about(format!("a test of {} failed", self.artifact())))
    }

    async fn run_command(
        &self,
        test: &CustomTest,
        image: &Reference,
        engine: &Engine,
        task: &RunningTask,
    ) -> Result<()> {
        let program = Program::shell(&test.command.expand(&Vars::new())?)
            .dir(&self.context)
            .envs([("IMAGE", image.to_string())])
            .envs([("TEST_CONTEXT", &self.context)]);
        output::within(
            test.timeout_seconds.map(Duration::from_secs),
            output::run_logged(task, engine.aim(program).await),
        )
        .await
    }

    async fn run_structure_tests(
        &self,
        image: &Reference,
        engine: &Engine,
        task: &RunningTask,
    ) -> Result<()> {
        let mut configs = Vec::new();
        for pattern in &self.settings.structure_tests {
            let found = Snapshot::take(&FileSet::listed(
                &self.context,
                std::slice::from_ref(pattern),
                &[],
            )?)?;
            let before = configs.len();
            configs.extend(
                found
                    .regular_files()
                    .map(|file| format!("--config={}", file.display())),
            );
            if configs.len() == before {
                return Err(Error::new(format!("`{pattern}` matches no file")).at(&pattern.at));
            }
        }
        if configs.is_empty() {
            return Ok(());
        }
        engine.ensure(&image.to_string()).await?;
        let program = Program::new("container-structure-test")
            .args(["test", "--verbosity=warn", &format!("--image={image}")])
            .args(configs);
        output::run_logged(
            task,
            engine
                .aim(program.args(&self.settings.structure_tests_args))
                .await,
        )
        .await
    }
}
