//! What is followed after a deploy.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::{self, model::Deploy};
use crate::error::Result;
use crate::observe::status::{Options, Selectors};
use crate::observe::{Follow, ForwardModes};

const DEFAULT_DEADLINE_SECONDS: u64 = 600;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Rollout, logs and ports")]
pub struct ObserveFlags {
    /// Wait for workloads to roll out [default: deploy.statusCheck, or true]
    #[arg(long)]
    status_check: Option<bool>,
    /// Wait for each module before the next is deployed
    #[arg(long, default_value_t = true)]
    pub iterative_status_check: bool,
    /// Keep waiting while containers fail, until the deadline
    #[arg(long)]
    tolerate_failures_until_deadline: bool,
    /// Stop waiting for the other workloads when one fails
    #[arg(long, default_value_t = true)]
    fast_fail_status_check: bool,
    /// JSON file that names the custom kinds to wait for
    #[arg(long, value_name = "FILE")]
    status_check_selectors: Option<PathBuf>,
    /// Show the logs of the project's containers [default: true in dev]
    #[arg(long)]
    tail: Option<bool>,
    /// What to forward local ports to; alone, user and services [default: user in dev, user and debug in debug, or off]
    #[arg(long, value_name = "MODES", value_delimiter = ',', num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    port_forward: Vec<Mode>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Nothing
    #[value(aliases = ["false", "0"])]
    Off,
    /// The config's portForward entries
    User,
    /// Every port of the project's Services
    Services,
    /// Every containerPort of the project's workloads
    Pods,
    /// The ports of debuggers
    Debug,
    #[value(hide = true, alias = "1")]
    True,
}

impl ObserveFlags {
    /// How to wait for a module's rollout, or `None` not to.
    pub fn status(&self, deploy: &Deploy, is_local: bool) -> Result<Option<Options>> {
        if !self.status_check.or(deploy.status_check).unwrap_or(true) {
            return Ok(None);
        }
        let seconds = deploy
            .status_check_deadline_seconds
            .filter(|seconds| *seconds > 0);
        let selectors = self.status_check_selectors.as_deref().map(Selectors::read);
        Ok(Some(Options {
            deadline: Duration::from_secs(seconds.unwrap_or(DEFAULT_DEADLINE_SECONDS)),
            tolerate_failures: self.tolerate_failures_until_deadline
                || deploy.tolerate_failures_until_deadline,
            fail_fast: self.fast_fail_status_check,
            selectors: selectors.transpose()?.unwrap_or_default(),
            is_local,
        }))
    }

    /// The command chooses the defaults.
    pub fn follow(&self, command: config::Mode) -> Follow {
        let (in_dev, in_debug) = (command.watches(), command == config::Mode::Debug);
        let mut forwards = ForwardModes {
            user: in_dev && self.port_forward.is_empty(),
            debug: in_debug && self.port_forward.is_empty(),
            ..Default::default()
        };
        // The command line comes after the variable, so its `off` wins.
        for mode in &self.port_forward {
            match mode {
                Mode::Off => forwards = ForwardModes::default(),
                Mode::User => forwards.user = true,
                Mode::Services => forwards.services = true,
                Mode::Pods => forwards.pods = true,
                Mode::True => (forwards.user, forwards.services) = (true, true),
                Mode::Debug => forwards.debug = true,
            }
            forwards.debug |= in_debug && matches!(mode, Mode::Pods | Mode::True);
        }
        Follow {
            logs: self.tail.unwrap_or(in_dev),
            forwards,
            sync: in_dev,
            debuggers: in_debug || forwards.debug,
        }
    }
}
