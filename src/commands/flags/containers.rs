//! How `verify` and `exec` run their containers.

use std::path::PathBuf;

use super::cluster::ClusterFlags;
use super::images::BuiltImageFlags;
use super::project::ProjectFlags;
use crate::build::LocalCluster;
use crate::config::Mode;
use crate::config::Project;
use crate::error::Result;
use crate::event::Reporter;
use crate::verify::{Group, Runner};

#[derive(clap::Args)]
pub struct ContainerFlags {
    /// File of KEY=VALUE lines to set in every container
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Docker network to join [default: a new one, removed afterwards]
    #[arg(long, value_name = "NAME")]
    docker_network: Option<String>,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    images: BuiltImageFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl ContainerFlags {
    pub async fn load(&self, mode: Mode, reporter: &Reporter) -> Result<Project> {
        self.project.load(mode, &self.cluster, reporter).await
    }

    pub async fn run(
        &self,
        mode: Mode,
        project: &Project,
        group: Group<'_>,
        reporter: &Reporter,
    ) -> Result<()> {
        let (images, options) =
            self.images
                .resolve(mode, project, &self.project, &self.cluster, |artifact| {
                    group.uses(artifact)
                })?;
        let runner = Runner {
            engine: LocalCluster::engine(options.local_cluster.as_ref()),
            images,
            env_file: self.env_file.as_deref(),
            network: self.docker_network.as_deref(),
            reporter,
        };
        runner.run(&group).await
    }
}
