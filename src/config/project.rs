//! A loaded project: its modules with profiles applied and defaults filled in.

use std::path::{Path, PathBuf};

use super::model::{Config, Profile, Text};
use crate::location::{Location, absolute, shown};
use crate::yaml::Node;

#[derive(Debug, Clone)]
pub struct Project {
    /// `metadata.name` of the first file's first module, even if `-m` leaves that out.
    pub name: Option<String>,
    /// The first config file: absolute, or a URL, or `-`.
    pub file: PathBuf,
    /// The working directory. Absolute.
    pub dir: PathBuf,
    /// Never empty. Each comes after those that it requires.
    pub modules: Vec<Module>,
    /// `metadata.projectId` of the first file, whichever modules were chosen.
    pub id: Option<Text>,
    /// Whether modules were left out, by `-m` or because they go to another context.
    pub partial: bool,
    /// Every `deploy.allowedContexts` of the first file, whichever modules were chosen.
    pub allowed_contexts: Vec<Text>,
    /// Those that `-p` switches on.
    pub chosen_profiles: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Module {
    /// `metadata.name`. Unique in the project.
    pub name: Option<String>,
    /// Absolute, or a URL, or `-`.
    pub file: PathBuf,
    /// Which of the file's documents this is, from 0.
    pub document: usize,
    /// What its relative paths start from. Absolute.
    pub dir: PathBuf,
    /// The modules that it requires directly, as indexes into [`Project::modules`].
    pub requires: Vec<usize>,
    /// The active profiles, in the order applied.
    pub profiles: Vec<Text>,
    /// All of its profiles, active or not.
    pub written_profiles: Vec<Profile>,
    /// Written as `devloop/v1`, not in Skaffold's schema.
    pub native: bool,
    /// From a git repository or a URL, so not the user's to edit.
    pub remote: bool,
    pub config: Config,
    /// The config as written, after upgrades and profiles.
    pub(super) tree: Node,
}

impl Project {
    /// The first `deploy.kubeContext`, for commands that change no cluster. See [`Self::by_context`].
    pub fn kube_context(&self) -> Option<&Text> {
        self.modules
            .iter()
            .find_map(|module| module.config.deploy.kube_context.as_ref())
    }
}

impl Module {
    /// The absolute form of a path in this module's config.
    pub fn path(&self, written: impl AsRef<Path>) -> PathBuf {
        absolute(self.dir.join(written))
    }

    /// Its name, or else its file, for messages.
    pub fn label(&self) -> String {
        match (&self.name, self.document) {
            (Some(name), _) => name.clone(),
            (None, 0) => shown(&self.file).display().to_string(),
            (None, index) => format!("{}#{}", shown(&self.file).display(), index + 1),
        }
    }

    /// Where a field such as `build.artifacts.0.docker.squash` is written, or else the nearest
    /// section above it.
    pub fn place_of(&self, field: &str) -> &Location {
        let mut node = &self.tree;
        for step in field.split('.') {
            let item = || node.as_list()?.get(step.parse::<usize>().ok()?);
            match node.get(step).or_else(item) {
                Some(child) => node = child,
                None => break,
            }
        }
        &node.at
    }
}
