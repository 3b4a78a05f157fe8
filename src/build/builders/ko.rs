//! Builds a Go program with `ko`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Job, Plan};
use crate::build::Platform;
use crate::build::files::FileSet;
use crate::build::output;
use crate::build::store::Record;
use crate::config::model::{KoBuild, Text};
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::location::{Location, absolute};
use crate::program::Program;
use crate::template::Vars;

/// These change the image as much as the Go files do.
const ALWAYS_READ: [&str; 3] = ["**/go.{mod,sum,work}", "**/kodata", "**/.ko.yaml"];
const STEERING_VARIABLES: [&str; 6] = [
    "KO_DEFAULTBASEIMAGE",
    "KO_DEFAULTPLATFORMS",
    "GOFLAGS",
    "GOARCH",
    "CGO_ENABLED",
    "SOURCE_DATE_EPOCH",
];

pub fn plan(ko: &KoBuild, job: &Job) -> Result<Plan> {
    let context = &job.artifact.context;
    let mut listed = ko.dependencies.clone().unwrap_or_default();
    if listed.paths.is_empty() {
        listed.paths.push("**/*.go".into());
    }
    let inherited = STEERING_VARIABLES.map(|name| std::env::var(name).ok());
    let mut settings = json!([
        config(ko, job)?,
        labels(ko)?,
        ko.dir,
        package(ko, job),
        ko.from_image,
        inherited
    ]);
    if let Some(flags) = job.go_flags() {
        settings = json!([settings, flags]);
    }
    let mut plan = Plan::of(
        FileSet::listed(context, &listed.paths, &listed.ignore)?,
        settings,
    );
    listed.paths.extend(ALWAYS_READ.map(Text::from));
    plan.files = FileSet::listed(context, &listed.paths, &listed.ignore)?;
    Ok(plan)
}

pub async fn build(ko: &KoBuild, job: &Job<'_>, task: &RunningTask) -> Result<Record> {
    let (image, platforms, scratch) = (&job.image, &job.artifact.platforms, tempfile::tempdir()?);
    let (config_file, archive) = (
        scratch.path().join(".ko.yaml"),
        scratch.path().join("image.tar"),
    );
    fs_err::write(&config_file, config(ko, job)?.to_string())?;
    let base = ko.from_image.as_ref().map(|base| job.base(base));
    let program = Program::new("ko")
        .dir(folder(ko, job))
        .envs([("KO_CONFIG_PATH", scratch.path())])
        .envs([("KO_DOCKER_REPO", &image.name)])
        .envs(base.map(|base| ("KO_DEFAULTBASEIMAGE", base)))
        .args([
            "build",
            "--bare",
            "--sbom=none",
            &format!("--tags={}", image.tag_or_latest()),
        ])
        .args((!platforms.is_empty()).then(|| format!("--platform={}", Platform::list(platforms))))
        .args(
            job.stores
                .registries
                .is_insecure(image)
                .then_some("--insecure-registry"),
        )
        .args(job.go_flags().map(|_| "--disable-optimizations"))
        .args(labels(ko)?);
    let program = if job.pushes() {
        program
    } else {
        program.args(["--push=false", "--tarball"]).arg(&archive)
    };
    output::run_quietly(task, program.args(["--", &package(ko, job)])).await?;
    if job.pushes() {
        job.in_registry().await
    } else {
        job.in_engine(&job.stores.engine.load(&archive).await?)
            .await
    }
}

fn folder(ko: &KoBuild, job: &Job) -> PathBuf {
    absolute(
        job.artifact
            .context
            .join(ko.dir.as_ref().map_or(".", |dir| dir)),
    )
}

fn package(ko: &KoBuild, job: &Job) -> String {
    match (
        job.artifact.name.strip_prefix("ko://"),
        ko.main.as_ref().map(|main| main.as_str()),
    ) {
        (Some(import_path), _) => import_path.to_owned(),
        (None, Some(main)) if main.starts_with('.') => main.to_owned(),
        (None, Some(main)) => format!("./{main}"),
        (None, None) => ".".to_owned(),
    }
}

fn labels(ko: &KoBuild) -> Result<Vec<String>> {
    // The value is a line of CSV.
    let flag = |(name, value): (&String, &Text)| {
        Ok(format!(
            "--image-label=\"{}\"",
            format!("{name}={}", value.expand(&Vars::new())?).replace('"', "\"\"")
        ))
    };
    ko.labels.iter().map(flag).collect()
}

/// The user's `.ko.yaml`, with the artifact's settings in place of its `builds`.
fn config(ko: &KoBuild, job: &Job) -> Result<Value> {
    let given = std::env::var_os("KO_CONFIG_PATH").map_or_else(|| folder(ko, job), absolute);
    let mut config = read_config(&if given.is_file() {
        given
    } else {
        given.join(".ko.yaml")
    })?;
    // ko's own spelling of a variable works too.
    let expand = |templates: &[Text]| {
        job.expand_all(&Vec::from_iter(templates.iter().map(|text| Text {
            value: text.replace("{{.Env.", "{{."),
            at: text.at.clone(),
        })))
    };
    if [&ko.env, &ko.flags, &ko.ldflags]
        .iter()
        .any(|list| !list.is_empty())
    {
        let build = json!({"id": "devloop", "main": package(ko, job), "env": expand(&ko.env)?, "flags": expand(&ko.flags)?, "ldflags": expand(&ko.ldflags)?});
        config.insert("builds".into(), json!([build]));
    }
    Ok(config.into())
}

fn read_config(file: &Path) -> Result<serde_json::Map<String, Value>> {
    if !file.is_file() {
        return Ok(serde_json::Map::new());
    }
    let parsed: Result<Option<_>, _> = serde_yaml::from_str(&crate::text::read(file)?);
    parsed
        .map(Option::unwrap_or_default)
        .map_err(|error| Error::new(error.to_string()).at(&Location::of_file(file)))
}
