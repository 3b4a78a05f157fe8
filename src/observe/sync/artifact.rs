//! One artifact's sync settings, and what they make of its changed files.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::attributes::Accounts;
use super::batch::{File, Files};
use super::copy_back::CopyBack;
use super::rules::Rules;
use crate::cluster::Cluster;
use crate::config::model::{FileSync, SyncRule};
use crate::error::Result;
use crate::image::{AutoSync, Layout, Placement};
use crate::location::shown;
use crate::observe::pod::PodContainer;

/// A deployed artifact that has sync rules.
pub struct SyncedArtifact {
    pub image: String,
    pub context: PathBuf,
    pub module_dir: PathBuf,
    pub settings: FileSync,
    /// `sync.auto` is on by default for Buildpacks, and a rebuild then needs no explanation.
    pub is_written: bool,
    pub rules: Arc<Rules>,
    pub copy_back: Option<Arc<CopyBack>>,
    /// Set if it must always be rebuilt.
    pub rebuild_reason: Option<String>,
    pub accounts: OnceCell<Accounts>,
}

impl SyncedArtifact {
    /// Each file to copy or delete, with its place. An error is the reason to rebuild.
    pub async fn place(
        &self,
        changed: &[PathBuf],
        layout: impl Future<Output = Result<impl Layout>>,
    ) -> Result<Vec<(PathBuf, Placement)>, String> {
        if let Some(rebuild_reason) = &self.rebuild_reason {
            return Err(rebuild_reason.clone());
        }
        let layout = layout.await.map_err(|error| error.to_string())?;
        if let Some(recipe) = changed.iter().find(|path| layout.is_recipe(path)) {
            return Err(format!("{} has changed", shown(recipe).display()));
        }
        let mut rules = self.rules.clone();
        if self.settings.auto == Some(true) {
            match layout
                .auto_sync(changed)
                .await
                .map_err(|error| error.to_string())?
            {
                AutoSync::Rules(given) => rules = Arc::new(self.rules_from(given)?),
                AutoSync::Files(files) => {
                    let place = |(source, path)| (source, Placement::at(path));
                    return Ok(files.into_iter().map(place).collect());
                }
            }
        }
        let mut placed = Vec::new();
        for path in changed {
            let destinations = rules
                .destinations(path, layout.workdir(), layout.destinations(path))
                .map_err(|reason| format!("{} {reason}", shown(path).display()))?;
            placed.extend(destinations.into_iter().map(|place| (path.clone(), place)));
        }
        Ok(placed)
    }

    fn rules_from(&self, given: Vec<(String, String)>) -> Result<Rules, String> {
        let manual = given.iter().map(|(src, dest)| SyncRule {
            src: src.as_str().into(),
            dest: dest.as_str().into(),
            strip: String::new(),
        });
        let settings = FileSync {
            manual: manual.collect(),
            ..FileSync::default()
        };
        Rules::new(&settings, &self.context).map_err(|error| error.to_string())
    }

    /// Works out owners and modes. The names of owners are looked up in `container`, once.
    pub async fn with_attributes(
        &self,
        placed: Vec<(PathBuf, Placement)>,
        cluster: &Cluster,
        container: &PodContainer,
    ) -> Result<Files, String> {
        let mut files = Files::new();
        for (source, place) in placed {
            let mut owner = None;
            if let Some(written) = &place.owner {
                owner = Accounts::default().owner(written);
                if owner.is_none() {
                    let accounts = self
                        .accounts
                        .get_or_try_init(|| Accounts::read(cluster, container));
                    let unknown = || format!("{container} does not know the owner `{written}`");
                    owner = Some(accounts.await?.owner(written).ok_or_else(unknown)?);
                }
            }
            let file = File {
                source,
                owner,
                mode: place.octal_mode()?,
                copied_folders: place.copied_folders,
            };
            files.insert(place.path, file);
        }
        Ok(files)
    }
}
