//! The pods of the project's namespaces: one watch for each, shared by logs, sync and forwards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::api::{Fault, Url};
use super::mirror::{Bell, Mirror, lock};
use super::pod::Pod;
use super::scope::Scope;
use crate::cluster::Cluster;

#[derive(Clone)]
pub struct Pods {
    pub cluster: Cluster,
    bell: Bell,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    scope: Scope,
    mirrors: BTreeMap<String, Mirror<Pod>>,
}

impl Pods {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            cluster: cluster.clone(),
            bell: Bell::new(()),
            state: Arc::default(),
        }
    }

    /// Watches exactly these namespaces from now on. Watches that are still wanted go on.
    pub fn follow(&self, scope: Scope, namespaces: BTreeSet<String>) {
        let mut state = lock(&self.state);
        if state.scope == scope && state.mirrors.keys().eq(&namespaces) {
            return;
        }
        state.scope = scope;
        state.mirrors.retain(|name, _| namespaces.contains(name));
        for name in namespaces {
            let url = Url::core(&name, "pods");
            state
                .mirrors
                .entry(name)
                .or_insert_with(|| Mirror::start(&self.cluster, url, &self.bell));
        }
        self.bell.send_replace(());
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.bell.subscribe()
    }

    /// Waits until every namespace has been read, or has failed to be.
    pub async fn settled(&self) {
        let mut changes = self.changes();
        let is_settled = || {
            lock(&self.state)
                .mirrors
                .values()
                .all(|it| it.read().has_answer())
        };
        while !is_settled() && changes.changed().await.is_ok() {}
    }

    /// The pods of the project's own workloads.
    pub fn ours(&self) -> Vec<Arc<Pod>> {
        let (state, mut ours) = (lock(&self.state), Vec::new());
        for mirror in state.mirrors.values() {
            ours.extend(
                mirror
                    .read()
                    .items
                    .values()
                    .filter(|pod| state.scope.includes(pod))
                    .cloned(),
            );
        }
        ours
    }

    pub fn all_in(&self, namespace: &str) -> Vec<Arc<Pod>> {
        let state = lock(&self.state);
        let mirror = state.mirrors.get(namespace);
        mirror
            .map(|it| it.read().items.values().cloned().collect())
            .unwrap_or_default()
    }

    /// Why some pods cannot be seen at all.
    pub fn refusal(&self) -> Option<Fault> {
        let state = lock(&self.state);
        state
            .mirrors
            .values()
            .find_map(|it| it.read().fault.clone().filter(Fault::is_final))
    }
}
