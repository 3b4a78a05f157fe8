//! What sets the loop going.

use std::time::Duration;

use crate::dev::Automatic;
use crate::watch;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "The loop")]
pub struct LoopFlags {
    /// How changes are noticed
    #[arg(long, value_name = "HOW", default_value = "notify", ignore_case = true)]
    trigger: Trigger,
    /// Milliseconds between looks, with --trigger=polling
    #[arg(short = 'i', long, value_name = "MS", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    watch_poll_interval: u32,
    /// Follow the sources only of artifacts whose names contain this
    #[arg(short, long, value_name = "TEXT", value_delimiter = ',')]
    pub watch_image: Vec<String>,
    /// Build on a change; if false, on Enter
    #[arg(long, default_value_t = true)]
    auto_build: bool,
    /// Sync files on a change; if false, on Enter
    #[arg(long, default_value_t = true)]
    auto_sync: bool,
    /// Deploy on a change; if false, on Enter
    #[arg(long, default_value_t = true)]
    auto_deploy: bool,
    /// Delete the deployment on exit
    #[arg(long, default_value_t = true)]
    pub cleanup: bool,
    /// On a terminal, ask before using a new remote cluster, and before `q` cleans up
    #[arg(long, default_value_t = true)]
    pub interactive: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Trigger {
    /// By the system's file events
    Notify,
    /// By looking, for file systems that send no events
    Polling,
    /// As with notify, but nothing is done until Enter is pressed
    Manual,
}

impl LoopFlags {
    pub fn trigger(&self) -> watch::Trigger {
        match self.trigger {
            Trigger::Polling => {
                watch::Trigger::Polling(Duration::from_millis(self.watch_poll_interval.into()))
            }
            Trigger::Notify | Trigger::Manual => watch::Trigger::Notify,
        }
    }

    /// What starts without being asked for.
    pub fn automatic(&self) -> Automatic {
        let at_all = self.trigger != Trigger::Manual;
        Automatic {
            build: at_all && self.auto_build,
            sync: at_all && self.auto_sync,
            deploy: at_all && self.auto_deploy,
        }
    }
}
