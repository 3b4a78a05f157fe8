//! Which cluster and namespace to use.

use std::path::PathBuf;
use std::sync::Arc;

use crate::build::LocalCluster;
use crate::cluster::Target;
use crate::commands::contexts::Destination;
use crate::config::ContextPattern;
use crate::error::Result;
use crate::helm::Access;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// Namespace for objects that name none
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Context of the kubeconfig to use
    #[arg(long, value_name = "NAME")]
    pub kube_context: Option<String>,
    /// Kubeconfig to read in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Write, push and delete only for contexts whose whole name matches; repeatable
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    pub allow_context: Vec<ContextPattern>,
    /// Set once the kubeconfig has been read. It then decides in place of the flags above.
    #[arg(skip)]
    pub destination: Option<Arc<Destination>>,
}

impl ClusterFlags {
    /// The context that the flag names, else the one that the config names, else the current one.
    pub fn target(&self, configured_context: Option<&str>) -> Result<Target> {
        if let Some(destination) = &self.destination {
            return destination.target.clone();
        }
        let chosen = self.kube_context.as_deref().filter(|name| !name.is_empty());
        let context = chosen.or(configured_context);
        Target::resolve(
            self.kubeconfig.as_deref(),
            context.filter(|name| !name.is_empty()),
        )
    }

    /// Whether the context is one of a cluster on this machine, by its name or the user's setting.
    pub fn is_local(&self) -> bool {
        let settings = (self.destination.as_ref()).and_then(|it| it.settings.as_ref().ok());
        let chosen = settings.and_then(|it| it.local_cluster);
        (self.target(None))
            .is_ok_and(|it| LocalCluster::detect(&it.context, &it.cluster, chosen, true).is_some())
    }

    /// How Helm and hooks find the same cluster.
    pub fn access(&self) -> Access {
        let destination = self.destination.as_deref();
        let copy = destination.and_then(|it| it.kubeconfig.as_ref());
        let context = match destination.map(|it| &it.target) {
            Some(Ok(target)) => target.has_kubeconfig().then(|| target.context.clone()),
            _ => self.kube_context.clone(),
        };
        Access {
            kubeconfig: copy.map(|it| it.path.clone()).or(self.kubeconfig.clone()),
            context,
        }
    }

    /// The context that profiles go by, if the kubeconfig is not to be asked.
    pub fn profile_context(&self) -> Option<String> {
        let at_start = self
            .destination
            .as_ref()
            .map(|it| it.default_context.clone());
        self.kube_context.clone().or(at_start)
    }
}

fn pattern(text: &str) -> Result<ContextPattern, String> {
    ContextPattern::new(text).map_err(|error| error.message().to_owned())
}
