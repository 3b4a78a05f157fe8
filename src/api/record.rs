//! The note that each running `dev` leaves in the user's cache folder, so that commands find it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::event::Target;
use crate::platform;

/// Of both the record and the routes behind its socket.
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub version: u32,
    pub pid: u32,
    pub socket: PathBuf,
    /// Its working folder. This and the other paths have no links in them.
    pub folder: String,
    /// Those of its modules and artifacts.
    pub other_folders: Vec<String>,
    pub config: Option<String>,
    pub kubeconfig: Option<String>,
    pub profiles: Vec<String>,
    pub modules: Vec<String>,
    /// Empty until it has read its config.
    pub targets: Vec<Target>,
    /// False with `--tail=false`.
    pub has_container_logs: bool,
}

impl Record {
    /// The form in which paths are stored and compared.
    pub fn real_path(path: impl AsRef<Path>) -> String {
        let path = crate::location::absolute(path);
        path.canonicalize().unwrap_or(path).display().to_string()
    }

    /// The same for the names of profiles or modules.
    pub fn names(given: &[String]) -> Vec<String> {
        let names = given.iter().filter(|name| !name.is_empty()).cloned();
        Vec::from_iter(std::collections::BTreeSet::from_iter(names))
    }

    /// Those of this user whose `dev` still runs. The others were left by a kill, and are removed.
    pub async fn all() -> Vec<Self> {
        let entries = folder().and_then(|folder| Ok(std::fs::read_dir(folder)?));
        let files = entries.into_iter().flatten().flatten().map(|it| it.path());
        let mut records = Vec::new();
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "json")) {
            let text = std::fs::read(&file).unwrap_or_default();
            let Ok(record) = serde_json::from_slice::<Self>(&text) else {
                continue;
            };
            let refusal = platform::connect_socket(&record.socket).await.err();
            match refusal.map(|error| error.kind()) {
                Some(ErrorKind::NotFound | ErrorKind::ConnectionRefused) => record.remove(&file),
                _ => records.push(record),
            }
        }
        records.sort_by_key(|record| record.pid);
        records
    }

    pub(super) fn remove(&self, file: &Path) {
        let _ = std::fs::remove_file(file);
        platform::socket::remove(&self.socket);
    }

    pub fn is_same_deployment(&self, other: &Self) -> bool {
        let is_shared = |own: &Target| {
            let same = |it: &Target| {
                (&it.server, &it.namespace, &it.project)
                    == (&own.server, &own.namespace, &own.project)
            };
            other.targets.iter().any(same)
        };
        let has_all_modules = self.modules.is_empty() || other.modules.is_empty();
        self.targets.iter().any(is_shared)
            && self.profiles == other.profiles
            && (has_all_modules || self.modules.iter().any(|it| other.modules.contains(it)))
    }

    /// Which process it is, and where it runs.
    pub fn describe(&self) -> String {
        let mut text = format!("process {}, in {}", self.pid, self.folder);
        for target in &self.targets {
            text += &format!(", namespace {} of {}", target.namespace, target.context);
        }
        if !self.profiles.is_empty() {
            text += &format!(", profile {}", self.profiles.join(","));
        }
        text
    }
}

pub(super) fn folder() -> Result<PathBuf> {
    let cache = platform::cache_dir().ok_or_else(|| Error::new("there is no home folder"))?;
    Ok(cache.join("running"))
}
