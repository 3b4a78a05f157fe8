//! Builds a Dockerfile: with the engine's own BuildKit, any buildx builder, or the classic builder.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::docker_flags::CliFlags;
use super::docker_inputs::DockerInputs;
use super::{Job, Plan};
use crate::build::dockerfile::Dockerfile;
use crate::build::store::{GET_BUILDX, Record};
use crate::build::{Platform, blocking, output};
use crate::config::model::{self, BuildArgs, DockerBuild, DockerSecret};
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::image::Reference;
use crate::program::Program;
use crate::template::Vars;

pub struct Docker {
    pub(super) settings: DockerBuild,
    labels: BuildArgs,
}

impl Docker {
    /// A Dockerfile that is meant for kaniko builds the same way.
    pub fn of(written: &model::Artifact) -> Self {
        let Some(kaniko) = written.kaniko.clone() else {
            return Self {
                settings: written.docker.clone().unwrap_or_default(),
                labels: BuildArgs::new(),
            };
        };
        let settings = DockerBuild {
            dockerfile: kaniko.dockerfile,
            target: kaniko.target,
            build_args: kaniko.build_args,
            ..DockerBuild::default()
        };
        Self {
            settings,
            labels: kaniko.label,
        }
    }

    pub fn recipes(&self, job: &Job) -> Vec<PathBuf> {
        let own_flags = job.expand_all(&self.settings.cli_flags);
        self.inputs(&own_flags.unwrap_or_default()).recipes(job)
    }

    pub fn named_images(&self, job: &Job) -> Result<BTreeSet<String>> {
        let own_flags = job.expand_all(&self.settings.cli_flags)?;
        self.inputs(&own_flags).named_images(job)
    }

    pub async fn plan(&self, job: &Job<'_>) -> Result<Plan> {
        let own_flags = job.expand_all(&self.settings.cli_flags)?;
        let mut plan = self.inputs(&own_flags).plan(job).await?;
        plan.settings["flags"] = json!([own_flags, self.flags(job)?]);
        plan.settings["builder"] = json!([
            job.options.buildx_builder,
            job.artifact.local.use_buildkit.unwrap_or(true)
        ]);
        plan.is_always_built |= self.settings.no_cache || CliFlags(&own_flags).skips_cache();
        // Docker reads these variables by itself.
        let default_platform = job
            .artifact
            .platforms
            .is_empty()
            .then_some("DOCKER_DEFAULT_PLATFORM");
        for name in default_platform.into_iter().chain(["SOURCE_DATE_EPOCH"]) {
            if let Ok(value) = std::env::var(name) {
                plan.settings[name] = value.into();
            }
        }
        Ok(plan)
    }

    pub async fn build(&self, job: &Job<'_>, task: &RunningTask) -> Result<Record> {
        let (image, platforms) = (&job.image, &job.artifact.platforms[..]);
        if job.pushes() && job.options.buildx_builder.is_some() {
            return self.build_into_registry(job, task).await;
        }
        if platforms.len() <= 1 {
            return self.build_into_engine(job, image, platforms, task).await;
        }
        // An engine holds one platform under each name.
        let mut parts = Vec::new();
        for platform in platforms {
            let part = image.with_tag(&Reference::tag_from(&format!(
                "{}_{platform}",
                image.tag_or_latest()
            )))?;
            self.build_into_engine(job, &part, std::slice::from_ref(platform), task)
                .await?;
            parts.push((platform, job.stores.push(&part, task).await?));
        }
        Ok(Record {
            id: None,
            digest: Some(job.stores.registries.join(image, &parts).await?),
        })
    }

    async fn build_into_engine(
        &self,
        job: &Job<'_>,
        image: &Reference,
        platforms: &[Platform],
        task: &RunningTask,
    ) -> Result<Record> {
        let engine = job.stores.engine;
        let program = match &job.options.buildx_builder {
            Some(name) => engine.buildx_builder(name).await?.arg("--load"),
            None => engine.own_builder(job.wants_buildkit(), task).await,
        };
        let outcome = self.run(program, job, image, platforms, task).await;
        match outcome {
            Err(error) if job.wants_buildkit() && job.uses_classic_builder().await => {
                return Err(error.hint(format!("if it needs BuildKit, {GET_BUILDX}")));
            }
            outcome => outcome?,
        }
        job.in_engine(&image.to_string()).await
    }

    async fn build_into_registry(&self, job: &Job<'_>, task: &RunningTask) -> Result<Record> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("metadata.json");
        let builder = job
            .stores
            .engine
            .buildx_builder(job.options.buildx_builder.as_deref().unwrap_or_default())
            .await?;
        let program = builder.args(["--push", "--metadata-file"]).arg(&file);
        self.run(program, job, &job.image, &job.artifact.platforms, task)
            .await?;
        let metadata: Value =
            serde_json::from_slice(&std::fs::read(file).unwrap_or_default()).unwrap_or_default();
        // Older engines give the image's id here, which no registry knows.
        match metadata["containerimage.digest"].as_str() {
            Some(digest)
                if job
                    .stores
                    .registries
                    .digest(&job.image.pinned(digest))
                    .await
                    .is_ok() =>
            {
                Ok(Record {
                    id: None,
                    digest: Some(digest.to_owned()),
                })
            }
            _ => job.in_registry().await,
        }
    }

    async fn run(
        &self,
        program: Program,
        job: &Job<'_>,
        image: &Reference,
        platforms: &[Platform],
        task: &RunningTask,
    ) -> Result<()> {
        let own_flags = job.expand_all(&self.settings.cli_flags)?;
        let inputs = self.inputs(&own_flags);
        let files = inputs.read(job)?;
        let dockerfile = Dockerfile::parse(&files.dockerfile.text());
        let arguments = inputs
            .arguments(&dockerfile, job)?
            .into_iter()
            .map(|(name, value)| match value {
                Some(value) => format!("--build-arg={name}={value}"),
                None => format!("--build-arg={name}"),
            });
        let mut cache_sources = job.expand_all(&self.settings.cache_from)?;
        for source in cache_sources
            .iter_mut()
            .filter(|source| **source == job.artifact.name)
        {
            *source = job.image.to_string();
        }
        let program = program
            .dir(&job.options.working_dir)
            .arg(format!("--tag={image}"))
            .args(
                (!platforms.is_empty())
                    .then(|| format!("--platform={}", Platform::list(platforms))),
            )
            .args(arguments)
            .args(
                cache_sources
                    .iter()
                    .map(|source| format!("--cache-from={source}")),
            )
            .args(&own_flags)
            .args(self.flags(job)?)
            .arg("--file");
        let mut converted = None;
        let program = if files.need_archive() && job.uses_classic_builder().await {
            let (archive, dockerfile) = blocking(move || files.archive()).await?;
            program.args([&dockerfile, "-"]).input_file(archive)
        } else if files.need_converting() {
            let folder = converted.insert(tempfile::tempdir()?);
            program.args([
                &files.write_converted(folder.path())?,
                &job.artifact.context,
            ])
        } else {
            program.args([&files.dockerfile.path, &job.artifact.context])
        };
        output::run_dockerfile_build(task, program).await
    }

    fn inputs<'a>(&'a self, flags: &'a [String]) -> DockerInputs<'a> {
        let DockerBuild {
            dockerfile,
            build_args,
            target,
            pull_parent,
            ..
        } = &self.settings;
        DockerInputs {
            dockerfile,
            arguments: build_args,
            target: target.as_deref(),
            flags: CliFlags(flags),
            pulls: *pull_parent || CliFlags(flags).is_on("--pull"),
            is_scripted: false,
        }
    }

    fn flags(&self, job: &Job) -> Result<Vec<String>> {
        let settings = &self.settings;
        let mut flags = Vec::from_iter(
            settings
                .add_host
                .iter()
                .map(|host| format!("--add-host={host}")),
        );
        flags.extend(
            settings
                .target
                .iter()
                .map(|target| format!("--target={target}")),
        );
        flags.extend(
            settings
                .network
                .iter()
                .map(|network| {
                    Ok(format!(
                        "--network={}",
                        network.expand(&Vars::new())?.to_lowercase()
                    ))
                })
                .collect::<Result<Vec<_>>>()?,
        );
        flags.extend(settings.ssh.iter().map(|ssh| format!("--ssh={ssh}")));
        let switches = [
            (settings.no_cache, "--no-cache"),
            (settings.squash, "--squash"),
            (settings.pull_parent, "--pull"),
        ];
        flags.extend(
            switches
                .iter()
                .filter(|(is_on, _)| *is_on)
                .map(|(_, flag)| (*flag).to_owned()),
        );
        for secret in &settings.secrets {
            flags.push(secret_flag(secret)?);
        }
        for (name, value) in &self.labels {
            let value = value
                .as_ref()
                .map(|value| value.expand(&job.variables()))
                .transpose()?;
            flags.push(format!("--label={name}={}", value.unwrap_or_default()));
        }
        Ok(flags)
    }
}

fn secret_flag(secret: &DockerSecret) -> Result<String> {
    let mut fields = vec![format!("id={}", secret.id)];
    if let Some(written) = &secret.src {
        let at_home = written.strip_prefix("~/").map(|rest| {
            let home = std::env::home_dir()
                .ok_or_else(|| Error::new("the home folder is not known").at(&written.at));
            home.map(|home| home.join(rest).to_string_lossy().into_owned())
        });
        fields.push(format!(
            "src={}",
            at_home.transpose()?.as_deref().unwrap_or(written)
        ));
    }
    fields.extend(secret.env.iter().map(|name| format!("env={name}")));
    // The value is a line of CSV.
    let quoted = |field: String| {
        if field.contains([',', '"']) {
            format!("\"{}\"", field.replace('"', "\"\""))
        } else {
            field
        }
    };
    Ok(format!(
        "--secret={}",
        Vec::from_iter(fields.into_iter().map(quoted)).join(",")
    ))
}
