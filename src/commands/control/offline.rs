//! Where `status` and `logs` look: at the running `dev`, or else at the cluster.

use std::path::Path;

use futures::future::try_join_all;

use super::find::{Which, has_config, not_running};
use crate::api::Client;
use crate::cluster::Cluster;
use crate::commands::connect::connect;
use crate::commands::contexts::{self, Group};
use crate::commands::flags::cluster::ClusterFlags;
use crate::commands::flags::deploy::OwnerFlags;
use crate::commands::flags::project::ProjectFlags;
use crate::config::Mode;
use crate::deploy::{Options, recorded};
use crate::error::{Code, Error, Result};
use crate::event::{Event, Reporter};
use crate::location::absolute;
use crate::observe::Deployment;
use crate::platform;

#[derive(clap::Args)]
pub struct SourceFlags {
    /// Ask the dev with this process id, wherever it runs
    #[arg(long, value_name = "ID")]
    pid: Option<u32>,
    /// Name of the project in the cluster [default: from its name, git remote and path]
    #[arg(long, value_name = "ID")]
    project_id: Option<String>,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// What is deployed, in each context.
pub struct Deployed {
    pub contexts: Vec<(Cluster, Deployment)>,
    /// It has been told of the services, and prints nothing.
    pub facts: Reporter,
}

impl SourceFlags {
    pub async fn find_dev(&self) -> Result<Option<Client>> {
        let which = Which {
            filename: self.project.filename.clone(),
            module: self.project.module.clone(),
            profile: self.project.profile.clone(),
            namespace: self.cluster.namespace.clone(),
            kube_context: self.cluster.kube_context.clone(),
            pid: self.pid,
            kubeconfig: self.cluster.kubeconfig.clone(),
            project_id: self.project_id.clone(),
        };
        match which.find().await? {
            None if self.pid.is_some() => Err(not_running().await),
            found => Ok(found),
        }
    }

    pub async fn read_cluster(self, reporter: &Reporter) -> Result<Deployed> {
        self.move_to_project().await?;
        let project = self
            .project
            .load(Mode::Delete, &self.cluster, reporter)
            .await?;
        let groups = contexts::split(Mode::Delete, &project, &self.project, &self.cluster);
        let facts = Reporter::default();
        let (_, events) = facts.subscribe();
        let owner = OwnerFlags {
            project_id: self.project_id,
            ..OwnerFlags::default()
        };
        let read = async |Group { project, cluster }: &Group| {
            let target =
                connect(Some(project), cluster, &owner, Options::default(), &facts).await?;
            let deployment = recorded(&target, project).await?;
            deployment.report(&target.options.context, &facts);
            Ok::<_, Error>((target.cluster, deployment))
        };
        let contexts = try_join_all(groups.iter().map(read)).await;
        for event in events.take() {
            if matches!(event, Event::Warning(_)) {
                reporter.send(event);
            }
        }
        Ok(Deployed {
            contexts: contexts?,
            facts,
        })
    }

    /// A project's paths and `skaffold.env` go by the working folder. So from a folder below the
    /// config, the command is run again there.
    async fn move_to_project(&self) -> Result<()> {
        let here = absolute(".");
        let is_named = self.project.filename.is_some() || self.project.flux.is_some();
        let top = here.ancestors().find(|folder| has_config(folder));
        let Some(top) = top.filter(|top| *top != here && !is_named) else {
            return Ok(());
        };
        let mut again = std::process::Command::new(std::env::current_exe()?);
        again.args(std::env::args_os().skip(1)).current_dir(top);
        if let Some(file) = &self.cluster.kubeconfig {
            again.arg("--kubeconfig").arg(absolute(file));
        }
        if let Some(files) = std::env::var_os("KUBECONFIG") {
            let files = std::env::split_paths(&files).filter(|file| file != Path::new(""));
            again.envs(std::env::join_paths(files.map(absolute)).map(|it| ("KUBECONFIG", it)));
        }
        let code = platform::run_in_foreground(again).await?;
        Err(Error::of(
            Code::Exit(code),
            "it has run in the project's folder",
        ))
    }
}

impl Deployed {
    pub fn is_empty(&self) -> bool {
        (self.contexts.iter()).all(|(_, it)| it.objects.is_empty() && it.releases.is_empty())
    }
}
