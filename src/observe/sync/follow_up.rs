//! What runs in a container once it has been given files.

use std::path::PathBuf;
use std::sync::Arc;

use super::rules::Rules;
use crate::cluster::Cluster;
use crate::config::model::Located;
use crate::error::Result;
use crate::event::Reporter;
use crate::observe::hooks;
use crate::observe::pod::PodContainer;

#[derive(Clone, Default)]
pub struct FollowUp {
    pub rules: Arc<Rules>,
    /// The command that restarts the container's program.
    pub restart: Option<Located<Vec<String>>>,
    /// The `after` hooks that run in the container.
    pub hooks: Vec<Located<Vec<String>>>,
}

impl FollowUp {
    /// Runs the commands that `changed` calls for, and then restarts the program.
    pub async fn run(
        &self,
        cluster: &Cluster,
        containers: &[PodContainer],
        changed: impl IntoIterator<Item = &PathBuf>,
        reporter: &Reporter,
    ) -> Result<()> {
        let commands = self.rules.commands_after(changed);
        for command in &commands {
            let name = command.first().map_or("", String::as_str);
            hooks::run_as(&format!("`{name}`"), cluster, containers, command, reporter).await?;
        }
        match &self.restart {
            Some(command) => {
                hooks::run_as("the restart", cluster, containers, command, reporter).await
            }
            None => Ok(()),
        }
    }
}
