//! Finds the image that Skaffold built from an artifact's present inputs, for `--adopt`.
//!
//! A build of devloop's would give another id, which replaces every pod and is refused in a Job.
//! The key is that of Skaffold 2.24 for a Dockerfile. Any doubt gives no match, and so a build.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use md5::Md5;
use regex::Regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::artifact::Artifact;
use super::files::read_into;
use super::store::{Record, Stores};
use super::tags::{Counted, TagSources, Tagger};
use super::{Builder, Platform, blocking};
use crate::config::model::{DockerBuild, Text};
use crate::error::{Error, Result};
use crate::template::{Vars, escaped_as_in_go};

static DECLARES_RUN_MODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\s*(?i:ARG)\s+SKAFFOLD_RUN_MODE\b").expect("a valid regex"));

/// The image, which may no longer exist.
pub async fn find(builder: &Builder, artifact: &Artifact, stores: &Stores<'_>) -> Option<Record> {
    let usual = || Some(std::env::home_dir()?.join(".skaffold/cache"));
    let file = builder.options.cache_file.clone().or_else(usual)?;
    let text = crate::text::read(&file).ok()?;
    let mut images: HashMap<String, Record> = serde_yaml::from_str(&text).ok()?;
    // Skaffold names the platform only if the config or the cluster's nodes gave it one.
    let is_native = artifact
        .platforms
        .iter()
        .all(|it| *it == Platform::native());
    for names_platforms in [true, false].into_iter().take(1 + usize::from(is_native)) {
        let key = key(
            builder,
            artifact,
            stores,
            names_platforms,
            &mut HashMap::new(),
        )
        .await;
        let key = key.inspect_err(|error| tracing::info!("{error}")).ok()?;
        if let Some(record) = images.remove(&key) {
            return Some(record);
        }
    }
    None
}

/// `known` has the keys found so far, as many artifacts may require one.
async fn key(
    builder: &Builder,
    artifact: &Artifact,
    stores: &Stores<'_>,
    names_platforms: bool,
    known: &mut HashMap<String, String>,
) -> Result<String> {
    if let Some(key) = known.get(&artifact.name) {
        return Ok(key.clone());
    }
    let mut inputs = own_inputs(builder, artifact, stores).await?;
    if names_platforms {
        let mut platforms = Vec::from_iter(artifact.platforms.iter().map(Platform::to_string));
        if platforms.is_empty() {
            platforms.push(Platform::native().to_string());
        }
        platforms.sort();
        inputs.extend(platforms);
    }
    let mut keys = vec![hash_of(&inputs)];
    let required = artifact.requires.iter();
    let mut required = Vec::from_iter(required.map(|(_, index)| &builder.artifacts[*index]));
    required.sort_by_key(|it| &it.name);
    for other in required {
        keys.push(Box::pin(key(builder, other, stores, names_platforms, known)).await?);
    }
    let key = match &keys[..] {
        [own] => own.clone(),
        all => hash_of(all),
    };
    known.insert(artifact.name.clone(), key.clone());
    Ok(key)
}

/// The settings, a hash for each file of the build and of its tests, and the build arguments.
async fn own_inputs(
    builder: &Builder,
    artifact: &Artifact,
    stores: &Stores<'_>,
) -> Result<Vec<String>> {
    let settings = artifact.recipe.docker_settings();
    let settings =
        settings.ok_or_else(|| Error::new("only a Dockerfile's image is taken from Skaffold"))?;
    let sources = TagSources::new(&[]);
    let own = Tagger::new(builder, &sources)
        .counted(artifact, stores)
        .await?;
    let mut of_tests = Vec::new();
    for tests in builder.tests_of(artifact) {
        of_tests.push(Counted {
            files: tests.files().await?,
            dockerfile: None,
            context: own.context.clone(),
            spelled_from: own.spelled_from.clone(),
        });
    }
    let mut inputs = vec![escaped_as_in_go(describe(settings).to_string())];
    inputs.extend(blocking(move || file_hashes(std::iter::once(own).chain(of_tests))).await?);
    let mut arguments = Vec::new();
    let dockerfile =
        crate::text::read_dockerfile(&artifact.context.join(settings.dockerfile.as_str()))?;
    if DECLARES_RUN_MODE.is_match(&dockerfile) {
        arguments.push(format!("SKAFFOLD_RUN_MODE={}", builder.options.mode.name()));
    }
    for (name, value) in &settings.build_args {
        arguments.push(match value {
            Some(value) => format!("{name}={}", value.expand(&Vars::new())?),
            None => name.clone(),
        });
    }
    arguments.sort();
    Ok([inputs, arguments].concat())
}

/// The settings under Skaffold's own names and in its order. What is empty is null.
fn describe(docker: &DockerBuild) -> Value {
    let text = |text: &Option<Text>| text.as_ref().map_or("", |it| it.as_str()).to_owned();
    let list = |items: Vec<Value>| (!items.is_empty()).then_some(items);
    let texts = |texts: &[Text]| list(texts.iter().map(|it| json!(it.as_str())).collect());
    let arguments = docker.build_args.iter();
    let arguments = BTreeMap::from_iter(arguments.map(|(name, value)| (name, value.as_deref())));
    let secrets = docker.secrets.iter();
    let secrets = secrets
        .map(|it| json!({"ID": it.id.as_str(), "Source": text(&it.src), "Env": text(&it.env)}));
    json!({
        "DockerArtifact": {
            "DockerfilePath": docker.dockerfile.as_str(),
            "Target": docker.target.as_deref().unwrap_or_default(),
            "BuildArgs": (!arguments.is_empty()).then_some(arguments),
            "NetworkMode": text(&docker.network),
            "AddHost": (!docker.add_host.is_empty()).then_some(&docker.add_host),
            "CacheFrom": texts(&docker.cache_from),
            "CliFlags": texts(&docker.cli_flags),
            "PullParent": docker.pull_parent,
            "NoCache": docker.no_cache,
            "Squash": docker.squash,
            "Secrets": list(secrets.collect()),
            "SSH": text(&docker.ssh),
        },
        "BazelArtifact": null, "KoArtifact": null, "JibArtifact": null, "KanikoArtifact": null,
        "BuildpackArtifact": null, "CustomArtifact": null,
    })
}

fn file_hashes(sets: impl Iterator<Item = Counted>) -> Result<Vec<String>> {
    let mut files: Vec<(String, PathBuf)> = Vec::new();
    for set in sets {
        files.extend(
            set.paths()?
                .into_iter()
                .map(|path| (set.spell(&path), path)),
        );
    }
    files.sort();
    let hashes = files.iter().map(|(_, path)| file_hash(path).transpose());
    hashes.flatten().collect()
}

/// Of its mode as `ls -l` shows it, its name and its content. None if it does not exist.
fn file_hash(path: &Path) -> Result<Option<String>> {
    let Ok(metadata) = path.symlink_metadata() else {
        return Ok(None);
    };
    let kind = match (metadata.is_dir(), metadata.is_symlink()) {
        (true, _) => 'd',
        (_, true) => 'L',
        _ => '-',
    };
    let mode = crate::platform::file_mode(&metadata);
    let letter = |(place, letter)| {
        if mode & (0o400_u32 >> place) == 0 {
            '-'
        } else {
            letter
        }
    };
    let permissions: String = "rwxrwxrwx".char_indices().map(letter).collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut hash = Md5::new_with_prefix(format!("{kind}{permissions}{name}"));
    if metadata.is_file() {
        read_into(path, &mut hash)?;
    }
    Ok(Some(hex::encode(hash.finalize())))
}

fn hash_of(inputs: &[String]) -> String {
    hex::encode(Sha256::digest(escaped_as_in_go(format!(
        "{}\n",
        json!(inputs)
    ))))
}
