//! What follows a deploy: rollout status, logs, port-forwards and file sync.
//!
//! Nothing here polls. With no workloads and no forwards, nothing here makes a request.

mod api;
mod exec;
mod forward;
pub mod hooks;
mod logs;
mod mirror;
mod model;
mod pod;
mod pods;
mod scope;
mod socket;
pub mod status;
mod sync;

use std::collections::BTreeSet;
use std::path::PathBuf;

use forward::Forwards;
pub use forward::Modes as ForwardModes;
use logs::Logs;
use pods::Pods;
use scope::Scope;
pub use sync::Synced;
use sync::Syncer;

use crate::cluster::Cluster;
use crate::config::Project;
use crate::error::Result;
use crate::event::Reporter;
use crate::hooks::HookEnv;
use crate::image::{Images, Layout};
use crate::manifest::Object;

/// What to keep up for as long as the command runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Follow {
    pub logs: bool,
    pub forwards: ForwardModes,
    pub sync: bool,
}

/// Works in the background until it is dropped.
pub struct Observer {
    pods: Pods,
    logs: Option<Logs>,
    forwards: Forwards,
    syncer: Option<Syncer>,
}

impl Observer {
    /// Logs are shown from this moment on, so it comes before the first deploy.
    pub fn new(cluster: &Cluster, follow: Follow, reporter: &Reporter) -> Self {
        let pods = Pods::new(cluster);
        Self {
            logs: follow.logs.then(|| Logs::start(&pods, reporter)),
            forwards: Forwards::new(follow.forwards, &pods, reporter),
            syncer: follow.sync.then(|| Syncer::start(&pods, reporter)),
            pods,
        }
    }

    /// Takes everything that is now deployed, and does not wait for the cluster. `namespace` is
    /// for `portForward` entries that name none.
    pub async fn update<'a>(
        &mut self,
        project: &Project,
        objects: impl IntoIterator<Item = &'a Object>,
        images: &Images,
        namespace: &str,
    ) -> Result<()> {
        let objects: Vec<_> = objects.into_iter().collect();
        if let Some(logs) = &self.logs {
            logs.update(project, images);
        }
        // A fault in one of them must not leave the others behind.
        let synced = self
            .syncer
            .as_mut()
            .map_or(Ok(()), |it| it.update(project, images));
        let forwarded = self.forwards.update(project, &objects, namespace).await;

        let built: Vec<_> = images.iter().map(|(_, image)| image.to_string()).collect();
        let scope = Scope::of(&objects, &built);
        let mut namespaces: BTreeSet<_> = self.forwards.namespaces().collect();
        if self.logs.is_some() || self.syncer.as_ref().is_some_and(Syncer::is_needed) {
            namespaces.extend(scope.namespaces());
        }
        self.pods.follow(scope, namespaces);
        synced.and(forwarded)
    }

    /// Whether there is a reason to stay: logs to show or ports to serve.
    pub fn is_following(&self) -> bool {
        self.logs.is_some() || self.forwards.namespaces().next().is_some()
    }

    /// For a rebuild that gave the deployed images again: files synced on top of them are outdated.
    pub fn resync(&self) {
        if let Some(syncer) = &self.syncer {
            syncer.resync();
        }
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
