//! Which config, modules and profiles to use.

use std::path::{Path, PathBuf};

use super::cluster::ClusterFlags;
use crate::config::Mode;
use crate::config::{self, Project, Refresh, RemoteCache, Selection, global};
use crate::error::Result;
use crate::event::Reporter;
use crate::location::absolute;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Project")]
pub struct ProjectFlags {
    /// Config file, URL, or - for stdin [default: devloop.yaml, skaffold.yaml or skaffold.yml]
    #[arg(short, long, value_name = "FILE")]
    pub filename: Option<PathBuf>,
    /// Only these modules and those that they require
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    pub module: Vec<String>,
    /// Profiles to switch on; -NAME switches one off
    #[arg(
        short,
        long,
        value_name = "NAME",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub profile: Vec<String>,
    /// Use this Flux Kustomization in place of a config
    #[arg(long, value_name = "FILE", conflicts_with = "filename")]
    pub flux: Option<PathBuf>,
    /// Which one, if the --flux file holds several
    #[arg(long, value_name = "NAME", requires = "flux")]
    flux_name: Option<String>,
    /// Folder that its spec.path starts from [default: the top of the git repository]
    #[arg(long, value_name = "DIR", requires = "flux")]
    flux_root: Option<PathBuf>,
    /// File of local patches to apply after it
    #[arg(long, value_name = "FILE", requires = "flux")]
    flux_patch: Vec<PathBuf>,
    /// Switch profiles on by their activation rules
    #[arg(long, default_value_t = true)]
    profile_auto_activation: bool,
    /// Pass --profile on to required modules
    #[arg(long, default_value_t = true)]
    propagate_profiles: bool,
    /// Where required git repositories are kept [default: in your cache folder]
    #[arg(long, value_name = "DIR")]
    remote_cache_dir: Option<PathBuf>,
    /// When to fetch required git repositories
    #[arg(long, value_name = "WHEN", value_enum, default_value_t)]
    sync_remote_cache: Refresh,
    /// File of settings for each cluster [default: ~/.skaffold/config]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ProjectFlags {
    pub async fn load(
        &self,
        mode: Mode,
        cluster: &ClusterFlags,
        reporter: &Reporter,
    ) -> Result<Project> {
        config::load(&self.selection(mode, cluster), reporter)
            .await
            .0
    }

    pub fn selection(&self, mode: Mode, cluster: &ClusterFlags) -> Selection {
        Selection {
            file: self.filename.clone(),
            flux: self.flux_entry(),
            modules: named(&self.module),
            profiles: named(&self.profile),
            mode,
            kube_context: cluster.profile_context(),
            kubeconfig: cluster.kubeconfig.clone(),
            no_auto_activation: !self.profile_auto_activation,
            no_propagation: !self.propagate_profiles,
            remote_cache: RemoteCache {
                dir: self.remote_cache_dir.clone(),
                refresh: self.sync_remote_cache,
            },
            ..Selection::default()
        }
    }

    fn flux_entry(&self) -> Option<serde_json::Value> {
        // Relative, so that they also lead into the checkout of another revision.
        let relative = |path: &PathBuf| {
            let path = pathdiff::diff_paths(absolute(path), absolute(".")).unwrap_or(path.clone());
            Path::new(".").join(path).to_string_lossy().into_owned()
        };
        Some(serde_json::json!({
            "file": relative(self.flux.as_ref()?),
            "name": self.flux_name,
            "root": self.flux_root.as_ref().map(relative),
            "patches": self.flux_patch.iter().map(relative).collect::<Vec<_>>(),
        }))
    }

    /// What `devloop config set` has stored for this context.
    pub fn settings(&self, context: &str) -> Result<global::Settings> {
        let Some(path) = global::path(self.config.as_deref()) else {
            return Ok(global::Settings::default());
        };
        Ok(global::File::read(&path)?.for_context(context))
    }
}

/// Scripts pass `-p "$PROFILE"` with nothing in it.
fn named(names: &[String]) -> Vec<String> {
    names
        .iter()
        .filter(|name| !name.is_empty())
        .cloned()
        .collect()
}
