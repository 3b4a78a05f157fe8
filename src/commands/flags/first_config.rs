//! Whether `run` and `dev` write a config where they find none.

use super::project::ProjectFlags;
use crate::commands::init;
use crate::config::Source;
use crate::error::Result;
use crate::event::Reporter;
use crate::location::absolute;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Project")]
pub struct FirstConfigFlags {
    /// Where there is no config, first write one as `devloop init` does [default: with --assume-yes]
    #[arg(long)]
    auto_create_config: Option<bool>,
    /// The same, with no questions about it
    #[arg(long)]
    auto: bool,
    /// Answer yes to a new config, and in `dev` to a cluster that is not local
    #[arg(long)]
    pub assume_yes: bool,
}

impl FirstConfigFlags {
    pub async fn write(&self, project: &ProjectFlags, reporter: &Reporter) -> Result<()> {
        let is_wanted = self.auto || self.auto_create_config.unwrap_or(self.assume_yes);
        let is_named = project.filename.is_some() || project.flux.is_some();
        if !is_wanted || is_named || Source::find(None, &absolute("."), &mut Vec::new()).is_ok() {
            return Ok(());
        }
        init::write_first_config(self.auto || self.assume_yes, reporter).await
    }
}
