//! Builds with Cloud Native Buildpacks, through `pack`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Job, Plan};
use crate::build::files::FileSet;
use crate::build::output;
use crate::build::store::Record;
use crate::config::Mode;
use crate::config::model::BuildpacksBuild;
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::location::absolute;
use crate::program::Program;

/// It makes Google's buildpacks add a file watcher, and write sync rules into the image's metadata.
const DEV_MODE: &str = "--env=GOOGLE_DEVMODE=1";
const METADATA_LABEL: &str = "io.buildpacks.build.metadata";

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
        json!([pack, variables(pack, job)?, inherited]),
    );
    if wants_dev_mode(job) {
        plan.settings = json!([plan.settings, DEV_MODE]);
    }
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
            variables(pack, job)?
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
        .args(wants_dev_mode(job).then_some(DEV_MODE))
        .args(volumes)
        .args(&pack.build_args);
    output::run_quietly(task, job.stores.engine.aim(program).await).await?;
    job.in_engine(&image).await
}

fn wants_dev_mode(job: &Job) -> bool {
    job.options.mode == Mode::Dev && job.artifact.syncs_automatically
}

/// The globs that the image's buildpacks want synced, each with its folder in the image.
pub fn sync_rules(labels: &BTreeMap<String, String>) -> Result<Vec<(String, String)>> {
    let label = labels.get(METADATA_LABEL).map_or("{}", String::as_str);
    let metadata: Value = serde_json::from_str(label)
        .map_err(|error| Error::new(format!("the label {METADATA_LABEL} is not JSON: {error}")))?;
    let entries = metadata["bom"].as_array().into_iter().flatten();
    let listed = entries.filter_map(|entry| entry["metadata"]["devmode.sync"].as_array());
    let rule = |rule: &Value| {
        // Buildpacks write these keys with a capital, and others without.
        let field = |name: &str| {
            let mut fields = rule.as_object()?.iter();
            let (_, value) = fields.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            value.as_str().map(str::to_owned)
        };
        field("src").zip(field("dest"))
    };
    let rules: Vec<_> = listed.flatten().filter_map(rule).collect();
    if rules.is_empty() {
        return Err(Error::new("its buildpacks give no sync rules"));
    }
    Ok(rules)
}

/// Of two with the same name, `pack` takes the later.
fn variables(pack: &BuildpacksBuild, job: &Job) -> Result<Vec<String>> {
    let go_flags = job.go_flags().map(|it| format!("GOOGLE_GOGCFLAGS={it}"));
    Ok(go_flags
        .into_iter()
        .chain(job.expand_all(&pack.env)?)
        .collect())
}
