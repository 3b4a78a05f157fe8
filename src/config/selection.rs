//! Which config, modules and profiles a command asks for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::document::Document;
use super::git::RemoteCache;
use crate::error::{Error, Result};
use crate::kubeconfig::Kubeconfig;

#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// A file, its folder, a URL or `-`. Default: the first usual name in `dir`.
    pub file: Option<PathBuf>,
    /// The text of `file`, where that is not written yet.
    pub text: Option<String>,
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
        Ok(self.read_kubeconfig()?.current_context.unwrap_or_default())
    }

    /// The namespace of that context.
    pub fn namespace(&self) -> Result<String> {
        let context = self.read_kubeconfig()?.context(&self.context()?)?;
        Ok(context.unwrap_or_default().namespace().to_owned())
    }

    fn read_kubeconfig(&self) -> Result<Kubeconfig> {
        match &self.kubeconfig {
            Some(file) if !file.is_file() => Ok(Kubeconfig::default()),
            file => Kubeconfig::load(file.as_deref()),
        }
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
