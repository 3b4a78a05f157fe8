//! Builds with a line of the user's own shell, which gets Skaffold's variables.

use std::path::Path;

use serde_json::json;

use super::docker_flags::CliFlags;
use super::docker_inputs::DockerInputs;
use super::{Job, Plan};
use crate::build::Platform;
use crate::build::files::FileSet;
use crate::build::output;
use crate::build::store::Record;
use crate::config::model::{CustomBuild, Text};
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::location::absolute;
use crate::program::Program;
use crate::template::Vars;

pub async fn plan(custom: &CustomBuild, job: &Job<'_>) -> Result<Plan> {
    let (context, dependencies) = (
        &job.artifact.context,
        custom.dependencies.clone().unwrap_or_default(),
    );
    let mut plan = if let Some(named) = &dependencies.dockerfile {
        let dockerfile = if named.path.is_empty() {
            &"Dockerfile".into()
        } else {
            &named.path
        };
        let inputs = DockerInputs {
            dockerfile,
            arguments: &named.build_args,
            target: None,
            flags: CliFlags::default(),
            pulls: false,
            is_scripted: true,
        };
        let mut plan = inputs.plan(job).await?;
        // The script may choose any stage.
        plan.files.extend(plan.counted_in_tag.clone());
        plan
    } else if let Some(command) = &dependencies.command {
        Plan::of(listed_by_command(command, context).await?, json!({}))
    } else {
        Plan::of(
            FileSet::listed(context, &dependencies.paths, &dependencies.ignore)?,
            json!({}),
        )
    };
    let command = custom.build_command.expand(&Vars::new())?;
    // An edit of the script changes the image, whether or not it is listed.
    let words = shlex::split(&command)
        .unwrap_or_default()
        .into_iter()
        .take(2);
    plan.files.files.extend(
        words
            .map(|word| absolute(context.join(word)))
            .find(|path| path.is_file() && path.starts_with(&job.options.working_dir)),
    );
    plan.settings["command"] = command.into();
    Ok(plan)
}

/// The paths that a line of shell prints as a JSON list.
pub async fn listed_by_command(command: &Text, context: &Path) -> Result<FileSet> {
    let located = |error: Error| error.about("cannot list the dependencies").at(&command.at);
    let printed = Program::shell(command)
        .dir(context)
        .text()
        .await
        .map_err(located)?;
    let paths: Option<Vec<String>> = serde_json::from_str(&printed).map_err(|error| {
        located(Error::new(format!(
            "the command printed no JSON list of paths: {error}"
        )))
    })?;
    Ok(FileSet::named(
        paths
            .into_iter()
            .flatten()
            .map(|path| absolute(context.join(path))),
        &[],
    ))
}

pub async fn build(custom: &CustomBuild, job: &Job<'_>, task: &RunningTask) -> Result<Record> {
    let artifact = job.artifact;
    let variables = [
        ("IMAGE", job.image.to_string()),
        ("IMAGE_REPO", job.image.name.clone()),
        ("IMAGE_TAG", job.image.tag_or_latest().to_owned()),
        ("PUSH_IMAGE", job.pushes().to_string()),
        ("PLATFORMS", Platform::list(&artifact.platforms)),
        ("SKIP_TEST", job.options.skip_tests.to_string()),
    ];
    let script = Program::shell(&custom.build_command.expand(&Vars::new())?)
        .dir(&artifact.context)
        .envs(
            job.required
                .iter()
                .map(|(alias, image)| (alias, image.to_string())),
        )
        .envs(variables)
        .envs(job.options.hook_env.kubeconfig())
        .envs([("BUILD_CONTEXT", &artifact.context)]);
    let located = |error: Error| error.at(&custom.build_command.at);
    output::run_quietly(task, job.stores.engine.aim(script).await)
        .await
        .map_err(located)?;
    let found = job.where_it_was_sent().await;
    found.map_err(|error| {
        located(error).note("the command must build $IMAGE, and push it if $PUSH_IMAGE is true")
    })
}
