//! Keeps the list of rollouts under way, and gives their results one at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use indexmap::IndexMap;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::Options;
use super::check::{self, Change, RolloutCheck, Update};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::event::{Progress, Reporter, RunningTask, Task};
use crate::manifest::{Object, ObjectId};
use crate::observe::spawn;

/// Watches rollouts in the background. It reports each as a [`Task::Rollout`], and leaves it to the
/// caller of [`Self::next`] to show errors.
pub struct RolloutWatcher {
    cluster: Cluster,
    reporter: Reporter,
    rollouts: IndexMap<ObjectId, Rollout>,
    /// Checks that start together share their watches, so new ones wait here for `next`.
    unstarted: Vec<RolloutCheck>,
    sender: mpsc::UnboundedSender<Vec<Update>>,
    receiver: mpsc::UnboundedReceiver<Vec<Update>>,
    unread: VecDeque<Update>,
}

struct Rollout {
    /// None once it has failed, and is only watched for a recovery.
    task: Option<RunningTask>,
    /// Its check and updates point here weakly, so they lapse when this version is forgotten.
    _version: Arc<()>,
    /// Runs the checks that started together, for as long as one of them is wanted.
    worker: Option<Arc<AbortOnDropHandle<()>>>,
}

impl RolloutWatcher {
    pub fn new(cluster: &Cluster, reporter: &Reporter) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            cluster: cluster.clone(),
            reporter: reporter.clone(),
            rollouts: IndexMap::new(),
            unstarted: Vec::new(),
            sender,
            receiver,
            unread: VecDeque::new(),
        }
    }

    /// Watches an object that has just been written, and ends the wait for its older version. The
    /// object needs its namespace and its real name. Returns false if its kind does not roll out.
    pub fn watch(&mut self, object: Arc<Object>, options: Arc<Options>) -> bool {
        self.forget(&object.id);
        let Some(kind) = options.selectors.kind_of(&object.id) else {
            return false;
        };
        let version = Arc::new(());
        let id = object.id.clone();
        let check = RolloutCheck::new(object, kind, options, Arc::downgrade(&version));
        self.unstarted.push(check);
        let rollout = Rollout {
            task: Some(self.reporter.start(Task::Rollout(id.clone()))),
            _version: version,
            worker: None,
        };
        self.rollouts.insert(id, rollout);
        true
    }

    /// Ends the wait for an object. No further result comes for it.
    pub fn forget(&mut self, id: &ObjectId) {
        self.rollouts.swap_remove(id);
    }

    /// Whether [`Self::next`] has another failure ready. A caller that stops at the first failure
    /// can then still show those that were found with it.
    pub fn has_pending_failures(&self) -> bool {
        let is_failure = |update: &Update| matches!(update.change, Change::Failed(_));
        self.unread
            .iter()
            .any(|update| update.is_current() && is_failure(update))
    }

    /// The next rollout to end. One that failed comes a second time, with `Ok`, if it recovers.
    ///
    /// Progress is reported only while this is awaited. It is cancel-safe, and with nothing to watch
    /// it never returns.
    pub async fn next(&mut self) -> (ObjectId, Result<()>) {
        self.start_checks();
        loop {
            while let Some(update) = self.unread.pop_front() {
                if let Some(result) = self.report(update) {
                    return result;
                }
            }
            self.unread
                .extend(self.receiver.recv().await.into_iter().flatten());
        }
    }

    fn start_checks(&mut self) {
        if self.unstarted.is_empty() {
            return;
        }
        let checks = std::mem::take(&mut self.unstarted);
        let worker = Arc::new(spawn(check::run(
            self.cluster.clone(),
            checks,
            self.sender.clone(),
        )));
        for rollout in self.rollouts.values_mut() {
            rollout.worker.get_or_insert_with(|| worker.clone());
        }
    }

    fn report(&mut self, update: Update) -> Option<(ObjectId, Result<()>)> {
        if !update.is_current() {
            return None;
        }
        let Update { id, change, .. } = update;
        let task = &mut self.rollouts.get_mut(&id)?.task;
        match change {
            Change::Progress(detail) => task.as_ref()?.progress(Progress::Reported(detail)),
            Change::Warning(warning) => self.reporter.warn(warning),
            Change::Failed(error) => {
                task.take()?.fail(&error);
                return Some((id, Err(error)));
            }
            Change::Done(summary) => {
                let task = task.take().unwrap_or_else(|| {
                    let recovery = self.reporter.start(Task::Rollout(id.clone()));
                    recovery.progress(Progress::Reported("has recovered".into()));
                    recovery
                });
                task.succeed(summary);
                self.forget(&id);
                return Some((id, Ok(())));
            }
        }
        None
    }
}
