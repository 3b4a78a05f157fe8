//! What follows a deploy: rollout status, logs, port-forwards and file sync.
//!
//! Only `sync.copyBack` polls. With no workloads and no forwards, nothing here makes a request.

mod cluster_events;
mod debugged;
mod deployment;
mod exit;
mod forward;
pub mod hooks;
mod live;
mod logs;
mod messages;
mod model;
mod pod;
mod pod_facts;
mod pods;
mod scope;
mod services;
pub mod status;
mod sync;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

pub use cluster_events::{ClusterEvent, cluster_events};
pub use deployment::Deployment;
use forward::Forwards;
pub use forward::Modes as ForwardModes;
pub use live::{LiveContainers, Obstacle, Standing as LiveStanding};
pub use logs::LogOptions;
use logs::Logs;
use pods::Pods;
use scope::Scope;
pub use status::JobWatch;
pub use sync::Synced;
use sync::{Replay, Syncer};
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::Cluster;
use crate::config::Project;
use crate::error::Result;
use crate::event::Reporter;
use crate::hooks::HookEnv;
use crate::image::{Images, Layout};
use crate::manifest::Object;
use crate::mutex::lock;

/// Which background work runs for as long as the command does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Follow {
    pub logs: bool,
    pub forwards: ForwardModes,
    pub sync: bool,
    /// Reports the containers that a debugger can attach to.
    pub debuggers: bool,
}

/// Shows logs, forwards ports and syncs files in the background until it is dropped. Its methods may
/// run side by side.
pub struct Observer {
    pods: Pods,
    logs: Option<Logs>,
    /// Its lock also makes updates take turns.
    forwards: tokio::sync::Mutex<Forwards>,
    has_forwards: AtomicBool,
    syncer: Option<Syncer>,
    live: LiveContainers,
    _live_sessions: Option<AbortOnDropHandle<()>>,
    /// Only `dev` reports pods, for its status.
    pod_reports: Option<AbortOnDropHandle<()>>,
    _debugger_reports: Option<AbortOnDropHandle<()>>,
}

impl Observer {
    /// Logs are shown from this moment on, so it comes before the first deploy.
    pub fn new(cluster: &Cluster, follow: Follow, reporter: &Reporter) -> Self {
        let pods = Pods::new(cluster);
        let live = LiveContainers::new(&pods, reporter);
        Self {
            logs: follow.logs.then(|| Logs::start(&pods, reporter)),
            forwards: Forwards::new(follow.forwards, &pods, reporter).into(),
            has_forwards: AtomicBool::new(false),
            syncer: follow.sync.then(|| Syncer::start(&pods, reporter)),
            pod_reports: (follow.sync).then(|| {
                spawn(pod_facts::follow(
                    pods.clone(),
                    live.clone(),
                    reporter.clone(),
                ))
            }),
            _live_sessions: follow.sync.then(|| spawn(live.clone().follow())),
            live,
            _debugger_reports: (follow.debuggers)
                .then(|| spawn(debugged::follow(pods.clone(), reporter.clone()))),
            pods,
        }
    }

    /// Takes every object that is deployed or about to be, and does not wait for the cluster.
    /// `namespace` is for `portForward` entries that name none.
    pub async fn update<'a>(
        &self,
        project: &Project,
        objects: impl IntoIterator<Item = &'a Object>,
        images: &Images,
        namespace: &str,
    ) -> Result<()> {
        let objects: Vec<_> = objects.into_iter().collect();
        let mut forwards = self.forwards.lock().await;
        if let Some(logs) = &self.logs {
            logs.update(project, images);
        }
        // An error in one of them must not leave the others behind.
        let synced = self
            .syncer
            .as_ref()
            .map_or(Ok(()), |it| it.update(project, images));
        let forwarded = forwards.update(project, &objects, namespace).await;

        let built: Vec<_> = images.iter().map(|(_, image)| image.to_string()).collect();
        let scope = Scope::of(&objects, &built);
        let mut namespaces: BTreeSet<_> = forwards.namespaces().collect();
        self.has_forwards
            .store(!namespaces.is_empty(), Ordering::Relaxed);
        if self.logs.is_some() || self.pod_reports.is_some() {
            namespaces.extend(scope.namespaces());
        }
        self.pods.follow(scope, namespaces);
        if self.syncer.is_some() {
            self.live.update(&objects, images);
        }
        synced.and(forwarded)
    }

    /// The containers that have the helper of `--live`.
    pub fn live(&self) -> &LiveContainers {
        &self.live
    }

    /// Whether there is a reason to stay: logs to show or ports to serve.
    pub fn is_following(&self) -> bool {
        self.logs.is_some() || self.has_forwards.load(Ordering::Relaxed)
    }

    /// Writes the artifact's synced files into its containers again. A rebuild that gives the deployed
    /// image restarts no pod, so the containers would otherwise keep edits that have been undone.
    pub fn resync(&self, artifact: &str) {
        if let Some(syncer) = &self.syncer {
            syncer.resync(artifact);
        }
    }

    /// How far the artifact's synced files have got into containers that started after them.
    pub fn replays(&self, artifact: &str) -> Vec<Replay> {
        (self.syncer.as_ref()).map_or_else(Vec::new, |syncer| syncer.replays(artifact))
    }

    /// Whether the artifact's sync rules cover all of these changes. Nothing is sent.
    pub async fn has_rules_for(
        &self,
        artifact: &str,
        changed: &[PathBuf],
        layout: impl Future<Output = Result<impl Layout>>,
    ) -> bool {
        match &self.syncer {
            Some(syncer) => syncer.has_rules_for(artifact, changed, layout).await,
            None => false,
        }
    }

    /// Puts an artifact's changed inputs into its containers. Only a failed hook is an error.
    pub async fn sync(
        &self,
        artifact: &str,
        changed: &[PathBuf],
        layout: impl Future<Output = Result<impl Layout>>,
        hook_env: &HookEnv,
    ) -> Result<Synced> {
        match &self.syncer {
            Some(syncer) => syncer.sync(artifact, changed, layout, hook_env).await,
            None => Ok(Synced::NeedsRebuild),
        }
    }
}

/// Runs `work` in the background for as long as the handle is kept.
fn spawn(work: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(work))
}
