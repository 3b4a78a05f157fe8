//! The pods of the project's namespaces: one watch for each, shared by logs, sync and forwards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::lock;
use super::pod::Pod;
use super::scope::Scope;
use crate::cluster::{ApiError, Changed, Cluster, Reflector, Request};
use crate::manifest::ObjectId;

#[derive(Clone)]
pub struct Pods {
    pub cluster: Cluster,
    changed: Changed,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    scope: Scope,
    reflectors: BTreeMap<String, Reflector<Pod>>,
}

impl Pods {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            cluster: cluster.clone(),
            changed: Changed::new(()),
            state: Arc::default(),
        }
    }

    /// Watches exactly these namespaces from now on. Watches that are still wanted go on.
    pub fn follow(&self, scope: Scope, namespaces: BTreeSet<String>) {
        let mut state = lock(&self.state);
        if state.scope == scope && state.reflectors.keys().eq(&namespaces) {
            return;
        }
        state.scope = scope;
        state.reflectors.retain(|name, _| namespaces.contains(name));
        for name in namespaces {
            let request = Request::core(&name, "pods");
            state
                .reflectors
                .entry(name)
                .or_insert_with(|| Reflector::start(&self.cluster, request, &self.changed));
        }
        self.changed.send_replace(());
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// For news of a pod that does not come from the cluster.
    pub fn signal_change(&self) {
        self.changed.send_replace(());
    }

    /// Waits until every namespace has been read, or has failed to be.
    pub async fn settled(&self) {
        let mut changes = self.changes();
        let is_settled = || {
            lock(&self.state)
                .reflectors
                .values()
                .all(|it| it.read().has_answer())
        };
        while !is_settled() && changes.changed().await.is_ok() {}
    }

    /// The pods of the project's own workloads.
    pub fn ours(&self) -> Vec<Arc<Pod>> {
        let (state, mut ours) = (lock(&self.state), Vec::new());
        for reflector in state.reflectors.values() {
            ours.extend(
                reflector
                    .read()
                    .items
                    .values()
                    .filter(|pod| state.scope.includes(pod))
                    .cloned(),
            );
        }
        ours
    }

    pub fn workload_of(&self, pod: &Pod) -> Option<Arc<ObjectId>> {
        lock(&self.state).scope.workload_of(pod).cloned()
    }

    pub fn all_in(&self, namespace: &str) -> Vec<Arc<Pod>> {
        let state = lock(&self.state);
        let reflector = state.reflectors.get(namespace);
        reflector
            .map(|it| it.read().items.values().cloned().collect())
            .unwrap_or_default()
    }

    /// Why some pods cannot be seen at all.
    pub fn api_error(&self) -> Option<ApiError> {
        let state = lock(&self.state);
        state
            .reflectors
            .values()
            .find_map(|it| it.read().error.clone().filter(ApiError::is_permanent))
    }
}
