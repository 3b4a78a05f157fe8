//! A first config for the files in a folder.

mod artifacts;
mod found_files;

pub use artifacts::{Pairing, from_flag, pair_up, with_dockerfile};
pub use found_files::FoundFiles;

use super::model::{Artifact, Config, HelmDeploy, KubectlDeploy, Kustomize, Release, Text};
use super::version::Version;
use super::write::{self, Comments};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::Node;

pub fn config(
    name: &str,
    version: Version,
    artifacts: Vec<Artifact>,
    found: &FoundFiles,
) -> Result<String> {
    let texts = |paths: &[String]| paths.iter().map(|path| Text::from(&**path)).collect();
    let mut config = Config {
        api_version: version.to_string(),
        kind: "Config".to_owned(),
        ..Config::default()
    };
    config.metadata.name = Some(label(name))
        .filter(|name| !name.is_empty())
        .map(Text::from);
    config.build.artifacts = artifacts;
    config.manifests.raw_yaml = texts(&found.manifests);
    config.manifests.kustomize = (!found.kustomizations.is_empty()).then(|| Kustomize {
        paths: texts(&found.kustomizations),
        ..Kustomize::default()
    });
    let releases = found.charts.iter().map(|(name, path)| Release {
        name: label(name).into(),
        chart_path: Some(path.clone().into()),
        ..Release::default()
    });
    config.deploy.helm = (!found.charts.is_empty()).then(|| HelmDeploy {
        releases: releases.collect(),
        ..HelmDeploy::default()
    });
    // Beside another deployer, Skaffold does not imply this one.
    if config.deploy.helm.is_some() && config.manifests != Default::default() {
        config.deploy.kubectl = Some(KubectlDeploy::default());
    }
    let json = serde_json::to_value(config).map_err(|error| Error::new(error.to_string()))?;
    Ok(write::to_text(
        &Node::from_json(&json, &Location::default()),
        Comments::default(),
    ))
}

/// Converts a name to a DNS label.
fn label(name: &str) -> String {
    let name = name
        .to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    name[..name.len().min(53)].trim_matches('-').to_owned()
}
