//! Watches deployed objects until they have rolled out, or says why they will not.
//!
//! Each wait starts from a fresh read, so it cannot mistake the version before for this one.

mod check;
mod explain;
mod pod_problem;
mod rollout;
mod selectors;
mod view;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

pub use selectors::Selectors;
pub use watcher::RolloutWatcher;

use crate::cluster::Cluster;
use crate::error::Result;
use crate::event::{Event, Reporter};
use crate::manifest::Object;

/// How one module's rollouts are judged.
#[derive(Debug, Clone)]
pub struct Options {
    pub deadline: Duration,
    /// Pods may fail until the deadline.
    pub tolerate_failures: bool,
    /// The first failure ends the wait for the others.
    pub fail_fast: bool,
    pub selectors: Selectors,
}

/// Waits for all of `objects`. Reports every failure but the last, which it returns.
pub async fn wait<'a>(
    cluster: &Cluster,
    objects: impl IntoIterator<Item = &'a Object>,
    options: &Options,
    reporter: &Reporter,
) -> Result<()> {
    let mut watcher = RolloutWatcher::new(cluster, reporter);
    let options = Arc::new(options.clone());
    for object in objects {
        watcher.watch(Arc::new(object.clone()), options.clone());
    }
    let mut failures = Vec::new();
    while !watcher.is_empty() {
        failures.extend(watcher.next().await.1.err());
        if options.fail_fast && !failures.is_empty() && !watcher.has_pending_failures() {
            break;
        }
    }
    drop(watcher);
    let last = failures.pop();
    for error in failures {
        reporter.send(Event::Error(error));
    }
    last.map_or(Ok(()), Err)
}
