//! Builds with Cloud Native Buildpacks, through `pack`.

use serde_json::json;

use super::{Job, Plan};
use crate::build::files::FileSet;
use crate::build::output;
use crate::build::store::Record;
use crate::config::model::BuildpacksBuild;
use crate::error::Result;
use crate::event::RunningTask;
use crate::location::absolute;
use crate::program::Program;

pub fn plan(pack: &BuildpacksBuild, job: &Job) -> Result<Plan> {
    let (context, listed) = (
        &job.artifact.context,
        pack.dependencies.clone().unwrap_or_default(),
    );
    let inherited: Vec<_> = pack
        .env
        .iter()
        .filter(|entry| !entry.contains('='))
        .map(|name| std::env::var(name.as_str()).ok())
        .collect();
    let mut plan = Plan::of(
        FileSet::listed(context, &listed.paths, &listed.ignore)?,
        json!([pack, job.expand_all(&pack.env)?, inherited]),
    );
    plan.is_always_built = pack.clear_cache;
    plan.recipes
        .push(absolute(context.join(&*pack.project_descriptor)));
    plan.files.files.extend(plan.recipes.clone());
    Ok(plan)
}

pub async fn build(pack: &BuildpacksBuild, job: &Job<'_>, task: &RunningTask) -> Result<Record> {
    job.refuse_many_platforms("pack")?;
    let context = &job.artifact.context;
    // pack reuses the layers of the image that has the name already.
    let image = job.image.with_tag("latest")?.to_string();
    let descriptor = context.join(&*pack.project_descriptor);
    let volumes = pack.volumes.iter().map(|volume| {
        let options = volume
            .options
            .as_ref()
            .map(|options| format!(":{options}"))
            .unwrap_or_default();
        format!("--volume={}:{}{options}", volume.host, volume.target)
    });
    let program = Program::new("pack")
        .dir(&job.options.working_dir)
        .args(["build", &image, "--pull-policy=if-not-present", "--path"])
        .arg(context)
        .args(
            descriptor
                .is_file()
                .then(|| format!("--descriptor={}", descriptor.display())),
        )
        .args(
            pack.builder
                .iter()
                .map(|builder| format!("--builder={}", job.base(builder))),
        )
        .args(
            pack.run_image
                .iter()
                .map(|base| format!("--run-image={}", job.base(base))),
        )
        .args(
            pack.buildpacks
                .iter()
                .map(|buildpack| format!("--buildpack={buildpack}")),
        )
        .args(
            job.expand_all(&pack.env)?
                .iter()
                .map(|entry| format!("--env={entry}")),
        )
        .args(
            job.artifact
                .platforms
                .iter()
                .map(|platform| format!("--platform={platform}")),
        )
        .args(pack.trust_builder.then_some("--trust-builder"))
        .args(pack.clear_cache.then_some("--clear-cache"))
        .args(volumes)
        .args(&pack.build_args);
    output::run_quietly(task, job.stores.engine.aim(program).await).await?;
    job.in_engine(&image).await
}
