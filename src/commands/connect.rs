//! From flags and a project to its place in a cluster.

use super::flags::cluster::ClusterFlags;
use super::flags::deploy::OwnerFlags;
use crate::cluster::{Cluster, Detail, Resource};
use crate::config::Project;
use crate::deploy::{DeployTarget, Options, ProjectId};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::helm::Access;
use crate::sandbox::{self, Sandbox};

/// `project` may be missing only if `owner` names it. Of `options`, what depends on the cluster is
/// filled in here.
pub async fn connect(
    project: Option<&Project>,
    flags: &ClusterFlags,
    owner: &OwnerFlags,
    options: Options,
    reporter: &Reporter,
) -> Result<DeployTarget> {
    let id = project_id(project, owner)?;
    let target = flags.target(
        project
            .and_then(Project::kube_context)
            .map(|name| name.as_str()),
    )?;
    let cluster = Cluster::connect(&target).await?.reporting_to(reporter);
    let chosen = flags.namespace.clone().filter(|name| !name.is_empty());
    let options = Options {
        access: Access {
            context: target.has_kubeconfig().then(|| target.context.clone()),
            ..flags.access()
        },
        server: target.server(),
        has_no_nodes: target.context == sandbox::CONTEXT && has_no_nodes(&cluster).await,
        context: target.context,
        namespace_is_chosen: chosen.is_some(),
        namespace: chosen.unwrap_or(target.namespace),
        adopt: owner.adopt,
        ..options
    };
    let target = DeployTarget::new(cluster, id, options, reporter);
    if let Some(project) = project {
        target.announce_project(project);
    }
    Ok(target)
}

pub fn project_id(project: Option<&Project>, owner: &OwnerFlags) -> Result<ProjectId> {
    match (
        owner.project_id.as_deref().filter(|id| !id.is_empty()),
        project,
    ) {
        (None, Some(project)) => ProjectId::of(project),
        (id, _) => ProjectId::chosen(id.unwrap_or_default()),
    }
}

async fn has_no_nodes(cluster: &Cluster) -> bool {
    let nodes = Resource::new("", "v1", "Node", "nodes", false);
    cluster
        .list(&nodes, "", "", Detail::Metadata, drop)
        .await
        .is_ok_and(|nodes| nodes.is_empty())
}

/// Fails if the cluster cannot be reached. The connection opens even if this is never awaited.
pub fn check_reachable(target: &DeployTarget) -> impl Future<Output = Result<()>> + use<> {
    let cluster = target.cluster.clone();
    let answer = tokio::spawn(async move { cluster.served("", "v1").await });
    async {
        match answer.await {
            Ok(Err(api_error)) if api_error.is_outage() => Err(api_error.into()),
            _ => Ok(()),
        }
    }
}

impl ClusterFlags {
    /// Comes before the config is loaded, since profiles may go by the context's name.
    pub fn choose_sandbox(&mut self, reporter: &Reporter) {
        if self.kube_context.replace(sandbox::CONTEXT.into()).is_some()
            | self.kubeconfig.take().is_some()
        {
            reporter.warn(Error::new(
                "--kube-context and --kubeconfig have no effect with --sandbox",
            ));
        }
    }

    pub async fn start_sandbox(&mut self, reporter: &Reporter) -> Result<Sandbox> {
        let sandbox = Sandbox::start(reporter).await?;
        self.destination = None;
        self.kubeconfig = Some(sandbox.kubeconfig().to_owned());
        Ok(sandbox)
    }
}
