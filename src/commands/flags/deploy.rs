//! How objects are applied, and whose they are.

use std::time::Duration;

use crate::commands::control::duration_or_zero;
use crate::config::model::{ApplyMode, HelmApplier};
use crate::deploy::Options;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Deploying")]
pub struct DeployFlags {
    /// The order in which objects are sent [default: deploy.applyMode, or batch]
    #[arg(long, value_name = "MODE")]
    apply_mode: Option<ApplyMode>,
    /// Apply the other objects after one fails, and list every failure
    #[arg(long)]
    continue_on_error: Option<bool>,
    /// Delete and create again an object whose immutable field changed
    #[arg(long)]
    force: bool,
    /// How long to wait for an object that is still being deleted [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = duration_or_zero)]
    wait_for_deletions_max: Option<Duration>,
    /// How often to look whether it has gone [default: 150ms]
    #[arg(long, value_name = "TIME", value_parser = duration_or_zero)]
    wait_for_deletions_delay: Option<Duration>,
    /// What applies the objects of Helm releases [default: deploy.helm.applyWith, or devloop]
    #[arg(long, value_name = "TOOL")]
    helm_apply_with: Option<HelmApplier>,
    #[command(flatten)]
    pub owner: OwnerFlags,
    /// Deploy to a throwaway, empty control plane in place of your cluster
    #[arg(long)]
    pub sandbox: bool,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Deploying")]
pub struct OwnerFlags {
    /// Treat declared objects that exist already as this project's, so that they can be deleted
    #[arg(long)]
    pub adopt: bool,
    /// Name of the project in the cluster [default: from its name, git remote and path]
    #[arg(long, value_name = "ID")]
    pub project_id: Option<String>,
}

impl DeployFlags {
    pub fn options(&self) -> Options {
        Options {
            mode: self.apply_mode,
            continue_on_error: self.continue_on_error,
            force: self.force,
            deletion_wait: self.wait_for_deletions_max,
            deletion_poll: self.wait_for_deletions_delay,
            helm_applier: self.helm_apply_with,
            ..Options::default()
        }
    }
}
