//! Which cluster and namespace to use.

use std::path::PathBuf;

use crate::cluster::Target;
use crate::error::Result;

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
}

impl ClusterFlags {
    /// The context that the flag names, else the one that the config names, else the current one.
    pub fn target(&self, configured_context: Option<&str>) -> Result<Target> {
        let context = self.kube_context.as_deref().or(configured_context);
        Target::resolve(
            self.kubeconfig.as_deref(),
            context.filter(|name| !name.is_empty()),
        )
    }
}
