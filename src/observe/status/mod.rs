//! Watches deployed objects until they have rolled out, or says why they will not.
//!
//! Each wait starts from a fresh read, so it cannot mistake the version before for this one.

mod check;
mod confirm;
mod container_problem;
mod explain;
mod job;
mod pod_problem;
mod rollout;
mod selectors;
mod settle;
mod view;
mod watcher;

use std::time::Duration;

pub use job::JobWatch;
pub(super) use rollout::{Kind, Verdict};
pub use selectors::Selectors;
pub use watcher::RolloutWatcher;

/// How one module's rollouts are judged.
#[derive(Debug, Clone)]
pub struct Options {
    pub deadline: Duration,
    /// Pods may fail until the deadline.
    pub tolerate_failures: bool,
    /// The first failure ends the wait for the others.
    pub fail_fast: bool,
    pub selectors: Selectors,
    /// No autoscaler adds nodes to this cluster.
    pub is_local: bool,
}
