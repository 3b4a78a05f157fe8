//! The settings for each cluster, in the file that Skaffold keeps them in, so that both tools agree.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_yaml::{Mapping, Value};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debug_helpers_registry: Option<String>,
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

pub fn to_text(settings: &impl Serialize) -> Result<String> {
    serde_yaml::to_string(settings).map_err(|error| Error::new(error.to_string()))
}

impl Settings {
    fn covers(&self, context: &str) -> bool {
        matches(self.kube_context.as_deref().unwrap_or_default(), context)
    }

    /// Sets or removes a setting that only Skaffold reads.
    pub fn set_other(&mut self, name: &str, value: Option<Value>) {
        set(&mut self.others, name, value);
    }

    /// The same under `survey`, or in its entry for the survey with this id.
    pub fn set_survey(&mut self, id: Option<&str>, name: &str, value: Option<Value>) {
        let as_map = |value: Option<&Value>| value.and_then(Value::as_mapping).cloned();
        let mut survey = as_map(self.others.get("survey")).unwrap_or_default();
        if let Some(id) = id {
            let listed = survey.get("user-surveys").and_then(Value::as_sequence);
            let mut all = listed.cloned().unwrap_or_default();
            let mut own = as_map(all.iter().find(|it| it["id"] == id)).unwrap_or_default();
            own.insert("id".into(), id.into());
            set(&mut own, name, value);
            all.retain(|it| it["id"] != id);
            all.push(own.into());
            survey.insert("user-surveys".into(), all.into());
        } else {
            set(&mut survey, name, value);
        }
        self.set_other("survey", (!survey.is_empty()).then(|| survey.into()));
    }
}

fn set(map: &mut Mapping, name: &str, value: Option<Value>) {
    match value {
        Some(value) => map.insert(name.into(), value),
        None => map.shift_remove(name),
    };
}

impl File {
    /// A file that does not exist has no settings.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = crate::text::read(path)?;
        let file: Option<Self> = serde_yaml::from_str(&text).map_err(|error| {
            let (line, column) = error
                .location()
                .map_or((0, 0), |at| (at.line(), at.column()));
            Error::new(format!("not a valid settings file: {error}")).at(&Location::of_file(path)
                .with_text(&text)
                .moved_to(line, column))
        })?;
        Ok(file.unwrap_or_default())
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        crate::text::replace_file(path, &to_text(self)?)
    }

    /// The entry under exactly this name, made if it is missing. The empty name is `global`.
    pub fn entry(&mut self, context: &str) -> &mut Settings {
        if context.is_empty() {
            return self.global.get_or_insert_default();
        }
        let entries = &mut self.kube_contexts;
        let found = entries
            .iter()
            .rposition(|entry| entry.kube_context.as_deref() == Some(context));
        let index = found.unwrap_or_else(|| {
            // A new entry outranks a regex that matched until now, so it starts with those settings.
            let inherited = entries
                .iter()
                .rfind(|entry| entry.covers(context))
                .cloned()
                .unwrap_or_default();
            entries.push(Settings {
                kube_context: Some(context.to_owned()),
                ..inherited
            });
            entries.len() - 1
        });
        &mut entries[index]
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
            debug_helpers_registry: (own.debug_helpers_registry)
                .filter(|registry| !registry.is_empty())
                .or(global.debug_helpers_registry),
            ..own
        }
    }

    /// An entry under the very name comes first: `dev` as a regex also matches `dev-eu`.
    fn entry_for(&self, context: &str) -> Option<&Settings> {
        let entries = || self.kube_contexts.iter().filter(|_| !context.is_empty());
        let exact = entries().rfind(|entry| entry.kube_context.as_deref() == Some(context));
        exact.or_else(|| entries().rfind(|entry| entry.covers(context)))
    }
}
