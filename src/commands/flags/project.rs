//! Which config, modules and profiles to use.

use std::path::PathBuf;

use super::cluster::ClusterFlags;
use crate::config::{self, Project, Refresh, RemoteCache, Selection, global};
use crate::error::Result;
use crate::report::Reporter;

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
    /// Switch profiles on by their activation rules
    #[arg(long, default_value_t = true)]
    profile_auto_activation: bool,
    /// Pass --profile on to required modules
    #[arg(long, default_value_t = true)]
    propagate_profiles: bool,
    /// Where required git repositories are kept [default: in your cache folder]
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    remote_cache_dir: Option<PathBuf>,
    /// When to fetch required git repositories
    #[arg(
        long,
        value_name = "WHEN",
        value_enum,
        default_value_t,
        hide_short_help = true
    )]
    sync_remote_cache: Refresh,
    /// File of settings for each cluster [default: ~/.skaffold/config]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ProjectFlags {
    pub async fn load(
        &self,
        command: &str,
        cluster: &ClusterFlags,
        reporter: &Reporter,
    ) -> Result<Project> {
        config::load(&self.selection(command, cluster), reporter)
            .await
            .0
    }

    pub fn selection(&self, command: &str, cluster: &ClusterFlags) -> Selection {
        Selection {
            file: self.filename.clone(),
            modules: named(&self.module),
            profiles: named(&self.profile),
            command: command.to_owned(),
            kube_context: cluster.kube_context.clone(),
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
