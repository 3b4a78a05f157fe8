//! The settings for each cluster, in the file that Skaffold keeps them in, so that both tools agree.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_yaml::Mapping;

use super::profiles::matches;
use crate::error::{Error, Result};
use crate::location::Location;

/// One entry of the file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Settings {
    #[serde(skip_serializing_if = "Option::is_none")]
    kube_context: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_repo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multi_level_repo: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_cluster: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub insecure_registries: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind_disable_load: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub k3d_disable_load: Option<bool>,
    /// Skaffold's other settings, kept for it.
    #[serde(flatten)]
    others: Mapping,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct File {
    #[serde(skip_serializing_if = "Option::is_none")]
    global: Option<Settings>,
    kube_contexts: Vec<Settings>,
    #[serde(flatten)]
    others: Mapping,
}

/// `--config`, or else `~/.skaffold/config`.
pub fn path(given: Option<&Path>) -> Option<PathBuf> {
    given
        .map(Path::to_owned)
        .or_else(|| Some(std::env::home_dir()?.join(".skaffold/config")))
}

impl File {
    /// A file that does not exist has no settings.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let file: Option<Self> =
            serde_yaml::from_str(&crate::text::read(path)?).map_err(|error| {
                let (line, column) = error
                    .location()
                    .map_or((0, 0), |at| (at.line(), at.column()));
                Error::new(format!("not a valid settings file: {error}"))
                    .at(&Location::of_file(path).moved_to(line, column))
            })?;
        Ok(file.unwrap_or_default())
    }

    /// The context's own settings, and the global ones where it has none.
    pub fn for_context(&self, context: &str) -> Settings {
        let global = self.global.clone().unwrap_or_default();
        let Some(own) = self.entry_for(context).cloned() else {
            return global;
        };
        Settings {
            default_repo: own
                .default_repo
                .filter(|repo| !repo.is_empty())
                .or(global.default_repo),
            multi_level_repo: own.multi_level_repo.or(global.multi_level_repo),
            local_cluster: own.local_cluster.or(global.local_cluster),
            insecure_registries: [own.insecure_registries, global.insecure_registries].concat(),
            kind_disable_load: own.kind_disable_load.or(global.kind_disable_load),
            k3d_disable_load: own.k3d_disable_load.or(global.k3d_disable_load),
            ..own
        }
    }

    fn entry_for(&self, context: &str) -> Option<&Settings> {
        let mut entries = self.kube_contexts.iter().filter(|_| !context.is_empty());
        entries.rfind(|entry| matches(entry.kube_context.as_deref().unwrap_or_default(), context))
    }
}
