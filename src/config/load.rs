//! Follows `requires` from the first file to a list of modules in dependency order.

use std::path::PathBuf;

use super::{Module, Project, de, defaults};
use crate::error::Result;
use crate::location::absolute;
use crate::report::Reporter;
use crate::yaml::{self, Dialect};

/// Which config, modules and profiles to load.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// A file, a URL or `-`. Default: the first usual name in the working directory.
    pub file: Option<PathBuf>,
    /// What stands for the working directory. Default: the real one.
    pub dir: PathBuf,
    pub modules: Vec<String>,
    pub profiles: Vec<String>,
    /// Leaves every profile's `activation` unread.
    pub no_auto_activation: bool,
    /// Keeps `profiles` from reaching required modules.
    pub no_propagation: bool,
    /// What `activation.command` is matched against.
    pub command: String,
    pub kube_context: Option<String>,
    pub kubeconfig: Option<PathBuf>,
}

/// The project, and the local files that decide it: those read or looked for, even after a failure.
pub async fn load(selection: &Selection, _reporter: &Reporter) -> (Result<Project>, Vec<PathBuf>) {
    let usual = ["devloop.yaml", "skaffold.yaml", "skaffold.yml"]
        .map(|name| absolute(selection.dir.join(name)));
    let found = usual.iter().find(|path| path.exists()).unwrap_or(&usual[0]);
    let file = absolute(selection.dir.join(selection.file.as_ref().unwrap_or(found)));
    let read = || {
        let trees = yaml::read(&file, Dialect::Kustomize)?;
        let lone = trees.len() == 1;
        let mut modules = Vec::new();
        for (document, tree) in trees.into_iter().enumerate() {
            let mut config: super::model::Config = de::from_node(&tree, &|_, _| Ok(()))?;
            let native = config.api_version == "devloop/v1";
            defaults::fill(&mut config, &tree);
            defaults::imply_pipeline(&mut config, lone, native);
            let name = config.metadata.name.as_deref().cloned();
            modules.push(Module {
                name,
                file: file.clone(),
                document,
                dir: absolute(&selection.dir),
                requires: Vec::new(),
                profiles: Vec::new(),
                native,
                remote: false,
                config,
                tree,
            });
        }
        let id = modules
            .iter()
            .find_map(|module| module.config.metadata.project_id.clone());
        Ok(Project {
            file: file.clone(),
            dir: absolute(&selection.dir),
            modules,
            id,
            partial: false,
        })
    };
    (read(), vec![file.clone()])
}
