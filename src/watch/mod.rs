//! Turns file events into batches of changed paths.
//!
//! An event only says where to look. What changed is decided by comparing the files with their
//! last scan, so lost events, polling and replaced folders all take the same path.

mod barrier;
mod input;
mod limits;
mod scan;
mod scope;
mod settle;
mod stamp;
mod subscriptions;

#[cfg(test)]
mod tests;
mod worker;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, SystemTime};

use notify::{RecommendedWatcher, WatcherKind};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::oneshot;

use crate::event::Reporter;
pub use input::{Filter, Input};
pub use limits::check_limits;
pub use stamp::Stamps;
use subscriptions::Backend;
use worker::{Message, Worker};

#[derive(Debug, Clone, Copy)]
pub enum Trigger {
    /// Uses the system's file events. At the system's limit, it warns and falls back to polling.
    Notify,
    /// Scans every file this often, for file systems that send no events.
    Polling(Duration),
}

pub struct Watcher {
    worker: Sender<Message>,
    batches: UnboundedReceiver<BTreeSet<PathBuf>>,
    asked: bool,
}

impl Watcher {
    pub fn new(trigger: Trigger, reporter: &Reporter) -> Self {
        let system = <RecommendedWatcher as notify::Watcher>::kind();
        Self::with_backend(trigger, reporter, system, subscriptions::system_backend)
    }

    fn with_backend(
        trigger: Trigger,
        reporter: &Reporter,
        system: WatcherKind,
        backend: impl FnOnce(Sender<Message>) -> notify::Result<Backend>,
    ) -> Self {
        let (sender, messages) = channel();
        let (deliver, batches) = unbounded_channel();
        let mut worker = Worker::new(system, deliver, reporter.clone());
        match trigger {
            Trigger::Notify => worker.listen(backend(sender.clone())),
            Trigger::Polling(interval) => worker.poll(interval),
        }
        std::thread::spawn(move || worker.run(&messages));
        Self {
            worker: sender,
            batches,
            asked: false,
        }
    }

    /// Follows exactly these inputs from now on. Only those that differ from the last call cost
    /// anything; a tree is the same if its root and the `Arc` of its filter are.
    ///
    /// `read_since` is a time before the stages began to read them. A newly followed path that
    /// has changed since then is reported, so no edit falls between the reading and this call.
    ///
    /// The scan happens in the background, before the next batch of [`Self::changes`].
    pub fn follow(&self, inputs: &[Input], read_since: SystemTime) {
        let inputs = inputs.to_vec();
        let _ = self.worker.send(Message::Follow { inputs, read_since });
    }

    /// Waits until the inputs of the last [`Self::follow`] have been scanned and are watched.
    pub fn followed(&self) -> impl Future<Output = ()> + use<> {
        let (done, finished) = oneshot::channel();
        let _ = self.worker.send(Message::Flush(done));
        async move { drop(finished.await) }
    }

    /// Completes once every change from before this call is in a batch, provided that
    /// [`Self::changes`] is being asked. Without `scans_all`, only changes that are known count.
    pub fn barrier(&self, scans_all: bool) -> impl Future<Output = ()> + use<> {
        let (done, finished) = oneshot::channel();
        let _ = self.worker.send(Message::Barrier { done, scans_all });
        async move { drop(finished.await) }
    }

    /// The batch that [`Self::changes`] would give at once, if there is one.
    pub fn delivered(&mut self) -> Option<BTreeSet<PathBuf>> {
        let batch = self.batches.try_recv().ok()?;
        self.asked = false;
        Some(batch)
    }

    /// Waits for files to be created, changed or removed, and gives them as the inputs spell
    /// them. Changes add up until they are asked for, and none is lost if this is cancelled.
    ///
    /// A folder is given only when it changed before it was followed, and may have lost a file.
    pub async fn changes(&mut self) -> BTreeSet<PathBuf> {
        if !std::mem::replace(&mut self.asked, true) {
            let _ = self.worker.send(Message::Wanted);
        }
        let Some(batch) = self.batches.recv().await else {
            return std::future::pending().await;
        };
        self.asked = false;
        batch
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.worker.send(Message::Stop);
    }
}
