//! Which config, modules and profiles to use.

use std::path::PathBuf;

use super::cluster::ClusterFlags;
use crate::config::{self, Project, Selection, global};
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
            modules: self.module.clone(),
            profiles: self.profile.clone(),
            command: command.to_owned(),
            kube_context: cluster.kube_context.clone(),
            kubeconfig: cluster.kubeconfig.clone(),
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
