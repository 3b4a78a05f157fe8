//! What a build of a Dockerfile reads: its sources less `.dockerignore`, its arguments and its bases.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::json;

use super::{Job, Plan};
use crate::build::dockerfile::{CopySource, Dockerfile, Variables};
use crate::build::files::{FileSet, Ignore, Links, Tree};
use crate::build::image_config::ImageConfig;
use crate::config::model::{BuildArgs, Text};
use crate::error::{Error, Result};
use crate::image::Reference;
use crate::location::{Location, absolute};
use crate::text;

/// A value of `None` is taken from the environment by the builder.
pub type Arguments = BTreeMap<String, Option<String>>;

pub struct DockerInputs<'a> {
    pub dockerfile: &'a Text,
    pub arguments: &'a BuildArgs,
    pub target: Option<&'a str>,
    /// The user's own flags for `docker build`, which may set arguments, a target or more contexts.
    pub flags: &'a [String],
    /// The registry's copy of each base counts, and not the engine's.
    pub pulls: bool,
}

/// In the context; or else, as Skaffold allows for a shared one, in the working directory.
pub fn locate(written: &str, job: &Job) -> PathBuf {
    let (own, shared) = (
        absolute(job.artifact.context.join(written)),
        absolute(job.options.working_dir.join(written)),
    );
    if !own.exists() && shared.is_file() {
        shared
    } else {
        own
    }
}

/// The Dockerfile, then its ignore files from the strongest.
pub fn recipes(written: &str, job: &Job) -> [PathBuf; 3] {
    let dockerfile = locate(written, job);
    let beside = dockerfile.with_added_extension("dockerignore");
    [
        dockerfile,
        beside,
        job.artifact.context.join(".dockerignore"),
    ]
}

impl DockerInputs<'_> {
    pub fn read(&self, job: &Job) -> Result<Dockerfile> {
        let written = flag_values(self.flags, &["--file", "-f"])
            .pop()
            .map_or_else(|| locate(self.dockerfile, job), absolute);
        let bytes = text::read_bytes(&written)
            .map_err(|error| error.at(&self.dockerfile.at).at(&job.artifact.at))?;
        Ok(Dockerfile::parse(&lenient(&bytes)))
    }

    /// Those that devloop adds are passed only if the Dockerfile declares them.
    pub fn arguments(&self, dockerfile: &Dockerfile, job: &Job) -> Result<Arguments> {
        let required = job.artifact.requires.iter().map(|(alias, _)| {
            (
                alias.as_str(),
                job.required_as(alias)
                    .map_or_else(|| "scratch".to_owned(), Reference::to_string),
            )
        });
        let added = required.chain([("SKAFFOLD_RUN_MODE", job.options.mode.name().to_owned())]);
        let mut all: Arguments = added
            .filter(|(name, _)| dockerfile.declares(name))
            .map(|(name, value)| (name.to_owned(), Some(value)))
            .collect();
        let variables = job.variables();
        for (name, value) in self.arguments {
            all.insert(
                name.clone(),
                value
                    .as_ref()
                    .map(|value| value.expand(&variables))
                    .transpose()?,
            );
        }
        Ok(all)
    }

    pub async fn plan(&self, job: &Job<'_>) -> Result<Plan> {
        let dockerfile = self.read(job)?;
        let mut values = self.values(&dockerfile, job)?;
        let variables = Variables::from_iter(values.clone());
        let bases = join_all(dockerfile.bases(&variables).into_iter().map(|base| async {
            let config = job.stores.config(&Reference::parse(&base).ok()?).await?;
            Some((base, config))
        }))
        .await;
        let configs: HashMap<String, ImageConfig> = bases.into_iter().flatten().collect();
        let target = flag_values(self.flags, &["--target"])
            .pop()
            .filter(|_| self.target.is_none())
            .or(self.target);
        let reading = dockerfile.read(&variables, target, &configs);

        let [own, ignore_files @ ..] = recipes(self.dockerfile, job);
        let ignore = Arc::new(read_ignore(&ignore_files)?);
        let tree = |sources: &[CopySource]| {
            Tree::new(
                &job.artifact.context,
                sources.iter().map(CopySource::to_pattern).collect(),
                ignore.clone(),
                Links::Context,
            )
        };
        let counted_in_tag = FileSet {
            trees: vec![tree(&reading.copied_anywhere)],
            files: vec![own.clone()],
        };
        let other_files = flag_values(self.flags, &["--file", "-f"])
            .into_iter()
            .map(absolute);
        let recipes: Vec<_> = other_files.chain([own]).chain(ignore_files).collect();
        let mut files = FileSet {
            trees: vec![tree(&reading.sources)],
            files: recipes.clone(),
        };
        files.extend(FileSet::named(self.other_contexts(), &[]));

        // Required images are in the key already, under names that no new tag changes.
        let is_required = |image: &String| {
            job.required
                .iter()
                .any(|(_, required)| required.to_string() == *image)
        };
        values.retain(|_, value| !is_required(value));
        let outside = reading.images.iter().filter(|image| !is_required(image));
        let versions = join_all(
            outside.map(|image| async move { (image, self.version_of(image, job).await) }),
        )
        .await;
        Ok(Plan {
            files,
            settings: json!({"arguments": values, "target": target, "images": versions, "dockerfile": self.dockerfile}),
            warnings: recipes.iter().filter_map(|file| misreading(file)).collect(),
            recipes,
            in_image: reading.in_image,
            counted_in_tag,
            dockerfile: Some(self.dockerfile.to_string()),
        })
    }

    /// The arguments as the builder will see them.
    fn values(&self, dockerfile: &Dockerfile, job: &Job) -> Result<BTreeMap<String, String>> {
        let flagged = flag_values(self.flags, &["--build-arg"])
            .into_iter()
            .map(|pair| match pair.split_once('=') {
                Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                None => (pair.to_owned(), None),
            });
        let all = self.arguments(dockerfile, job)?.into_iter().chain(flagged);
        let inherited =
            |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        Ok(all
            .filter_map(|(name, value)| {
                value
                    .or_else(|| inherited(&name))
                    .map(|value| (name, value))
            })
            .collect())
    }

    fn other_contexts(&self) -> Vec<PathBuf> {
        let places = flag_values(self.flags, &["--build-context"])
            .into_iter()
            .filter_map(|pair| Some(pair.split_once('=')?.1));
        places
            .filter(|place| !place.contains("://"))
            .map(absolute)
            .collect()
    }

    async fn version_of(&self, image: &str, job: &Job<'_>) -> Option<String> {
        let reference = Reference::parse(image).ok()?;
        if self.pulls {
            return job.stores.registries.digest(&reference).await.ok();
        }
        Some(job.stores.in_engine(&reference).await?.id)
    }
}

fn read_ignore(candidates: &[PathBuf]) -> Result<Ignore> {
    let read = |file: &Path| {
        Ignore::dockerignore(&lenient(&text::read_bytes(file)?), &Location::of_file(file))
    };
    candidates
        .iter()
        .find(|file| file.is_file())
        .map_or_else(|| Ok(Ignore::default()), |file| read(file))
}

/// Docker takes any bytes, as in a comment in Latin-1, and reads none as UTF-16.
fn lenient(bytes: &[u8]) -> String {
    encoding_rs::UTF_8
        .decode_with_bom_removal(bytes)
        .0
        .into_owned()
}

/// Docker's own error does not name the cause: for a `.dockerignore` it is `PROTOCOL_ERROR`.
fn misreading(file: &Path) -> Option<Error> {
    let bytes = text::read_bytes(file).ok()?;
    let text = bytes.trim_ascii_end();
    let cause = if text.contains(&0) {
        "it is in UTF-16"
    } else if text.contains(&b'\r') && !text.contains(&b'\n') {
        "its lines end in CR alone"
    } else {
        return None;
    };
    let warning = Error::new(format!("Docker will misread this file: {cause}"));
    let warning = warning.hint("save it as UTF-8, with LF or CRLF line ends");
    Some(warning.at(&Location::of_file(file)))
}

/// The values given as `--name value` or `--name=value`.
fn flag_values<'a>(flags: &'a [String], names: &[&str]) -> Vec<&'a str> {
    let value = |(index, flag): (usize, &'a String)| match flag.split_once('=') {
        Some((name, value)) => names.contains(&name).then_some(value),
        None => flags
            .get(index + 1)
            .filter(|_| names.contains(&flag.as_str()))
            .map(String::as_str),
    };
    flags.iter().enumerate().filter_map(value).collect()
}
