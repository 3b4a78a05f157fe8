//! Whether a failed start ends `dev`, and whether its images go with it.

use crate::build::BuiltImages;
use crate::commands::flags::build::BuildFlags;
use crate::commands::stop::Stop;
use crate::error::{Code, Error, Result};
use crate::event::Reporter;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "The loop")]
pub struct EndingFlags {
    /// If false, clean up and exit when the first build, deploy or rollout fails
    #[arg(long, default_value_t = true)]
    keep_running_on_failure: bool,
    /// If false, the cleanup removes the images that were built; needs --cache-artifacts=false
    #[arg(long, default_value_t = true)]
    no_prune: bool,
    /// Keep the untagged parents of the images that are removed
    #[arg(long)]
    no_prune_children: bool,
}

pub struct Ending {
    flags: EndingFlags,
    images_to_remove: Option<BuiltImages>,
}

impl EndingFlags {
    /// Has the builds note their images, if those are to be removed.
    pub fn arrange(&self, build: &mut BuildFlags, cleans_up: bool, reporter: &Reporter) -> Ending {
        let needed = match (cleans_up, build.uses_cache()) {
            (false, _) => Some("the deployment needs its images, unless --cleanup removes it"),
            (true, true) => Some("the cache needs the images, unless --cache-artifacts=false"),
            (true, false) => None,
        };
        match needed {
            _ if self.no_prune => {}
            Some(why) => reporter.warn(Error::new("`--no-prune=false` has no effect").note(why)),
            None => build.built_images = Some(BuiltImages::default()),
        }
        Ending {
            flags: self.clone(),
            images_to_remove: build.built_images.clone(),
        }
    }
}

impl Ending {
    /// `session` includes the cleanup of the cluster.
    pub async fn after(
        self,
        mut session: impl Future<Output = Result<()>> + Unpin,
        stop: &Stop,
        reporter: &Reporter,
    ) -> Result<()> {
        let mut has_failed = false;
        tokio::select! {
            outcome = &mut session => outcome?,
            true = start_fails(reporter), if !self.flags.keep_running_on_failure => {
                has_failed = true;
                stop.request();
                session.await?;
            }
        }
        if let Some(images) = &self.images_to_remove {
            images.remove(self.flags.no_prune_children, reporter).await;
        }
        if has_failed {
            reporter.notice("Stopped at the first failure, for --keep-running-on-failure=false.");
            return Err(Error::of(Code::Exit(1), "the first deploy failed"));
        }
        Ok(())
    }
}

/// Whether anything fails before the loop first comes to rest with nothing rolling out.
async fn start_fails(reporter: &Reporter) -> bool {
    let mut changes = reporter.status_changes();
    while changes.changed().await.is_ok() {
        let has_rested = reporter.iteration() > 0;
        let (has_failed, is_busy) = reporter.with_status(|status| {
            let has_failed = status.failed().next().is_some();
            (has_failed, status.tasks().next().is_some())
        });
        if has_failed || (has_rested && !is_busy) {
            return has_failed;
        }
    }
    false
}
