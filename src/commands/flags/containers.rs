//! How `verify` and `exec` run their containers.

use std::collections::HashMap;
use std::path::PathBuf;

use super::build::BuildFlags;
use super::cluster::ClusterFlags;
use super::images::BuiltImageFlags;
use super::project::ProjectFlags;
use crate::build::{Builder, LocalCluster};
use crate::commands::job_targets;
use crate::commands::stop::Stop;
use crate::config::Mode;
use crate::config::Project;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::image::Images;
use crate::verify::{Group, Jobs, Runner};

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
    /// Runs the containers that `choose` picks. After Ctrl-C it still deletes their Jobs.
    pub async fn run(
        &self,
        mode: Mode,
        choose: impl for<'a> FnOnce(&'a Project) -> Result<Group<'a>>,
        reporter: &Reporter,
    ) -> Result<()> {
        let (stop, jobs) = (Stop::listen(reporter)?, Jobs::default());
        let work = async {
            let project = self.project.load(mode, &self.cluster, reporter).await?;
            let group = choose(&project)?;
            if group.members.iter().any(|it| it.job_settings().is_some()) {
                let hint = "the next `verify` or `exec` on this machine deletes the Jobs";
                stop.set_how_to_finish(hint.into());
            }
            let runner = self.runner(mode, &project, &group, &jobs, reporter).await?;
            runner.run(&group).await
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = stop.requested() => Err(Error::cancelled()),
        };
        jobs.cleaned_up().await;
        outcome
    }

    async fn runner<'a>(
        &'a self,
        mode: Mode,
        project: &Project,
        group: &Group<'_>,
        jobs: &'a Jobs,
        reporter: &'a Reporter,
    ) -> Result<Runner<'a>> {
        let (images, options) =
            self.images
                .resolve(mode, project, &self.project, &self.cluster, |artifact| {
                    group.uses(artifact)
                })?;
        let flags = (&self.project, &self.cluster);
        let mut targets = HashMap::new();
        let mut to_load: HashMap<_, (ClusterFlags, Images)> = HashMap::new();
        for (index, target, flags) in
            job_targets::connect(mode, project, group, flags, reporter).await?
        {
            let name = group.members[index].container.image.as_str();
            if let Some(image) = images.get(name) {
                let entry = to_load.entry(target.context.clone());
                let (_, needed) = entry.or_insert((flags, Images::default()));
                needed.insert(name, image.clone());
            }
            targets.insert(index, target);
        }
        for (flags, needed) in to_load.into_values() {
            let build = BuildFlags::from(self.images.names.clone());
            let options = build.options(mode, project, &self.project, &flags)?;
            if options.loads
                && let Err(error) = Builder::new(project, options, reporter)?
                    .load(&needed)
                    .await
            {
                reporter.warn(error.note("the cluster may still have the image, or pull it"));
            }
        }
        Ok(Runner {
            engine: LocalCluster::engine(options.local_cluster.as_ref()),
            images,
            env_file: self.env_file.as_deref(),
            network: self.docker_network.as_deref(),
            jobs,
            targets,
            reporter,
        })
    }
}
