//! Which config, modules and profiles a command asks for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use kube::config::Kubeconfig;

use super::document::Document;
use super::git::RemoteCache;
use crate::error::{Error, Result, with_causes};

#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// A file, its folder, a URL or `-`. Default: the first usual name in `dir`.
    pub file: Option<PathBuf>,
    /// One entry of `manifests.flux`, to load in place of any config file.
    pub flux: Option<serde_json::Value>,
    /// What stands for the working directory. Default: the real one.
    pub dir: PathBuf,
    /// Default: all.
    pub modules: Vec<String>,
    /// Each is a name, or `-name` to switch one off.
    pub profiles: Vec<String>,
    /// Leaves every profile's `activation` unread.
    pub no_auto_activation: bool,
    /// Keeps `profiles` from reaching required modules.
    pub no_propagation: bool,
    /// For printing: no manifests or deployer are implied, and faults that allow it are warnings.
    pub as_written: bool,
    pub mode: super::Mode,
    pub kube_context: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    pub remote_cache: RemoteCache,
}

impl Selection {
    /// What `activation.kubeContext` is matched against. Empty where there is no kubeconfig.
    pub fn context(&self) -> Result<String> {
        if let Some(name) = &self.kube_context {
            return Ok(name.clone());
        }
        let mut named = self
            .kubeconfigs()?
            .into_iter()
            .filter_map(|file| file.current_context);
        Ok(named.find(|name| !name.is_empty()).unwrap_or_default())
    }

    /// The namespace of that context.
    pub fn namespace(&self) -> Result<String> {
        let name = self.context()?;
        let mut contexts = self
            .kubeconfigs()?
            .into_iter()
            .flat_map(|file| file.contexts);
        let namespace = contexts
            .find(|entry| entry.name == name)
            .and_then(|entry| entry.context?.namespace);
        Ok(namespace
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "default".to_owned()))
    }

    fn kubeconfigs(&self) -> Result<Vec<Kubeconfig>> {
        let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let files: Vec<PathBuf> = match (&self.kubeconfig, listed) {
            (Some(file), _) => vec![file.clone()],
            (None, Some(list)) => std::env::split_paths(&list).collect(),
            (None, None) => std::env::home_dir()
                .map(|home| home.join(".kube/config"))
                .into_iter()
                .collect(),
        };
        let read =
            |file| Kubeconfig::read_from(file).map_err(|error| Error::new(with_causes(&error)));
        files
            .iter()
            .filter(|file| file.is_file())
            .map(read)
            .collect()
    }

    /// Refuses a module or profile that no file defines.
    pub(super) fn check_names(&self, documents: &[&Document]) -> Result<()> {
        let modules = || documents.iter().filter_map(|document| document.name());
        let profiles = || {
            documents
                .iter()
                .flat_map(|document| &document.written.profiles)
                .map(|profile| profile.name.as_str())
        };
        if let Some(name) = self
            .modules
            .iter()
            .find(|name| modules().all(|known| known != *name))
        {
            return Err(unknown("module", name, modules()));
        }
        let mut named = self
            .profiles
            .iter()
            .map(|name| name.strip_prefix('-').unwrap_or(name));
        match named.find(|name| profiles().all(|known| known != *name)) {
            Some(name) => Err(unknown("profile", name, profiles())),
            None => Ok(()),
        }
    }
}

pub(super) fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known: Vec<_> = known.collect::<BTreeSet<_>>().into_iter().collect();
    let note = match known[..] {
        [] => format!("no {what} is defined with a name"),
        _ => format!("the {what}s are {}", known.join(", ")),
    };
    Error::new(format!("there is no {what} `{name}`"))
        .note(note)
        .suggest(name, known)
}
