//! Starts each release's job, and remembers how it ended and what it left in the cluster.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::{BoxFuture, join_all, try_join_all};
use futures::stream::{FuturesUnordered, StreamExt};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::job::{Context, Done, Failure, Job, Shared};
use super::snapshot::Snapshot;
use crate::cluster::Cluster;
use crate::deploy::live::Live;
use crate::deploy::place::DesiredObject;
use crate::deploy::{DeployTarget, HeldImage};
use crate::error::{Code, Error, Result};
use crate::event::Hold;
use crate::helm::{Helm, Release};
use crate::image::Images;
use crate::manifest::{Object, ObjectId};
use crate::plan::ownership::Candidates;

type Objects = Vec<Arc<Object>>;

pub struct Releases {
    pub helm: Helm,
    slots: HashMap<ObjectId, Slot>,
}

/// What a release would be deployed from now.
#[derive(Clone)]
pub struct Inputs {
    fingerprint: Result<String>,
    images: Images,
    held: Vec<HeldImage>,
}

pub enum Status<'a> {
    Due,
    Running {
        /// Its objects are applied, and it waits for them or for a hook.
        is_waiting: bool,
        /// It has been told to stop, and the release is then due.
        is_outdated: bool,
    },
    Ended(&'a Result<Done, Failure>),
}

#[derive(Default)]
struct Slot {
    snapshot: Option<Snapshot>,
    last: Option<Run>,
    /// Whether its next job must wait for the releases that are declared before it.
    came_too_early: bool,
    /// Whether its last job that could write succeeded, so that its rollouts have been checked.
    has_succeeded: bool,
}

/// A job that was started.
struct Run {
    inputs: Inputs,
    cancel: CancellationToken,
    shared: watch::Sender<Shared>,
    result: Option<Result<Done, Failure>>,
    is_waiting: bool,
    /// Whether a release that is declared before it was not yet up when it started.
    overtook: bool,
}

impl Inputs {
    /// Empty if a file cannot be read.
    pub fn digest(&self) -> &str {
        self.fingerprint.as_deref().unwrap_or_default()
    }

    fn hold_on(&self, artifact: &str) -> Option<&HeldImage> {
        self.held.iter().find(|held| held.artifact == artifact)
    }
}

impl Run {
    /// Whether the job would go another way with these inputs.
    fn is_outdated(&self, now: &Inputs, shared: &Shared) -> bool {
        let is_built = |name: &String| {
            now.images
                .iter()
                .any(|(_, image)| image.to_string() == *name)
        };
        let has_other_images = match &self.result {
            Some(Err(Failure::Held(Hold::Image(artifact)))) => {
                self.inputs.hold_on(artifact) != now.hold_on(artifact)
            }
            _ => {
                self.inputs.images != now.images
                    && (shared.images.as_ref()).is_none_or(|named| !named.iter().all(is_built))
            }
        };
        let text = |inputs: &Inputs| {
            inputs
                .fingerprint
                .clone()
                .map_err(|error| error.to_string())
        };
        has_other_images || text(&self.inputs) != text(now)
    }
}

impl Releases {
    pub fn new(helm: Helm) -> Self {
        Self {
            helm,
            slots: HashMap::new(),
        }
    }

    /// Unless `follows_files`, a file that has changed since the release's job started does not count.
    pub fn inputs(
        &self,
        release: &Release,
        id: &ObjectId,
        held: &[HeldImage],
        follows_files: bool,
    ) -> Inputs {
        let images = release.images().clone();
        let last = self.run(id).map(|run| &run.inputs);
        let fingerprint = match last.filter(|last| !follows_files && last.images == images) {
            Some(last) => last.fingerprint.clone(),
            None => release.fingerprint(),
        };
        Inputs {
            fingerprint,
            images,
            held: held.to_vec(),
        }
    }

    /// Where the release stands. A job that runs for older inputs is told to stop waiting.
    pub fn status(&self, id: &ObjectId, inputs: &Inputs) -> Status<'_> {
        let Some(run) = self.run(id) else {
            return Status::Due;
        };
        // The job cannot note its images, and go on to write, while this is borrowed.
        let shared = run.shared.borrow();
        let is_outdated = run.is_outdated(inputs, &shared);
        match &run.result {
            None => {
                if is_outdated {
                    run.cancel.cancel();
                }
                Status::Running {
                    is_waiting: run.is_waiting,
                    is_outdated,
                }
            }
            Some(_) if is_outdated => Status::Due,
            Some(result) => Status::Ended(result),
        }
    }

    /// Reads together those of the releases that no job has looked at.
    pub async fn read_ahead(&mut self, target: &DeployTarget, mut releases: Vec<&Release>) {
        let id = |release: &Release| release.id(&target.options.namespace);
        releases.retain(|release| !self.slots.contains_key(&id(release)));
        let snapshots = Snapshot::read_all(target, &self.helm, &releases).await;
        for (release, snapshot) in releases.into_iter().zip(snapshots) {
            // The job reads again, and reports the error.
            self.slots.entry(id(release)).or_default().snapshot = snapshot.ok();
        }
    }

    pub fn start(
        &mut self,
        context: &Arc<Context>,
        release: &Release,
        depends_on: Vec<ObjectId>,
        inputs: Inputs,
        overtook: bool,
    ) {
        let mut job = Job::new(context, release, inputs.digest().to_owned());
        job.depends_on = depends_on;
        let slot = self.slots.entry(job.id.clone()).or_default();
        let (shared, unreadable) = (job.shared.clone(), inputs.fingerprint.clone().err());
        slot.last = Some(Run {
            inputs,
            cancel: job.cancel.clone(),
            shared: shared.clone(),
            result: None,
            is_waiting: false,
            overtook,
        });
        let (mut snapshot, runtime) = (slot.snapshot.take(), Handle::current());
        // On a thread of its own, the job's parsing and compressing hold up no other task.
        let running = tokio::task::spawn_blocking(move || {
            let result = match unreadable {
                Some(error) => Err(Failure::Other(error)),
                None => runtime
                    .block_on(job.run(&mut snapshot))
                    .map_err(|failure| failure.blame(&job.release)),
            };
            (snapshot, result)
        });
        tokio::spawn(async move {
            let crashed =
                |error: tokio::task::JoinError| (None, Err(Error::new(error.to_string()).into()));
            let end = running.await.unwrap_or_else(crashed);
            shared.send_modify(|shared| shared.end = Some(end));
        });
    }

    /// Takes what a job has told since the last call: the release's objects, and its result. A job
    /// that was cancelled, or came before a release which it may need, has none and is due again.
    pub fn collect(&mut self, id: &ObjectId) -> (Option<Objects>, Option<Result<Done, Failure>>) {
        let Some(slot) = self.slots.get_mut(id) else {
            return (None, None);
        };
        let Some(run) = &mut slot.last else {
            return (None, None);
        };
        let (mut applied, mut end) = (None, None);
        run.shared.send_if_modified(|shared| {
            (applied, end) = (shared.applied.take(), shared.end.take());
            false
        });
        run.is_waiting |= applied.is_some();
        let Some((snapshot, mut result)) = end else {
            return (applied, None);
        };
        let objects = snapshot.as_ref().map(Snapshot::objects);
        if let Ok(done) = &mut result
            && !slot.has_succeeded
        {
            done.changed = objects.clone().unwrap_or_default();
        }
        if !matches!(result, Err(Failure::Held(_))) {
            slot.has_succeeded = result.is_ok();
        }
        slot.snapshot = snapshot.filter(|snapshot| !snapshot.is_stale);
        slot.came_too_early = run.overtook && matches!(result, Err(Failure::TooEarly(_)));
        let is_cancelled =
            matches!(&result, Err(Failure::Other(error)) if error.code() == Code::Cancelled);
        if slot.came_too_early || is_cancelled {
            slot.last = None;
            return (objects, None);
        }
        (objects, Some(run.result.insert(result).clone()))
    }

    pub fn came_too_early(&self, id: &ObjectId) -> bool {
        self.slots.get(id).is_some_and(|slot| slot.came_too_early)
    }

    /// Ends when a running job has something for [`Self::collect`].
    pub fn progress(&self, id: &ObjectId) -> BoxFuture<'static, ()> {
        let running = self.run(id).filter(|run| run.result.is_none());
        let Some(mut shared) = running.map(|run| run.shared.subscribe()) else {
            return Box::pin(std::future::pending());
        };
        Box::pin(async move {
            let _ = shared
                .wait_for(|it| it.end.is_some() || it.applied.is_some())
                .await;
        })
    }

    pub async fn any_progress(&self, ids: impl Iterator<Item = &ObjectId>) {
        let mut waits: FuturesUnordered<_> = ids.map(|id| self.progress(id)).collect();
        waits.next().await;
    }

    /// Stops the jobs of the releases that `is_chosen` picks, and waits until each has stored its record.
    pub async fn stop(&mut self, is_chosen: impl Fn(&ObjectId) -> bool) {
        let chosen = self.slots.iter().filter(|(id, _)| is_chosen(id));
        let running = chosen.filter_map(|(id, slot)| Some((id, slot.last.as_ref()?)));
        let running = running.filter(|(_, run)| run.result.is_none());
        let stop = async |(id, run): (&ObjectId, &Run)| {
            run.cancel.cancel();
            let _ = run
                .shared
                .subscribe()
                .wait_for(|shared| shared.end.is_some())
                .await;
            id.clone()
        };
        for id in join_all(running.map(stop)).await {
            self.collect(&id);
        }
    }

    /// What the earlier revisions of the deployed releases have left.
    pub fn leftovers(&self) -> Candidates {
        let all = self.with_leftovers();
        all.flat_map(|(id, snapshot)| snapshot.candidates(id, &snapshot.leftovers))
            .collect()
    }

    pub fn running(&self) -> HashSet<ObjectId> {
        let is_running = |id: &&ObjectId| self.run(id).is_some_and(|run| run.result.is_none());
        self.slots.keys().filter(is_running).cloned().collect()
    }

    /// Each object that an ended job has left as declared, after the id of its release.
    pub fn applied(&self) -> impl Iterator<Item = (&ObjectId, &Arc<DesiredObject>, &Live)> {
        let settled = self.slots.iter().filter_map(|(id, slot)| {
            Some((id, slot.snapshot.as_ref().filter(|it| it.is_settled)?))
        });
        settled.flat_map(|(id, snapshot)| {
            let applied = (snapshot.placed.objects.iter()).filter(|it| snapshot.is_applied(it));
            applied.filter_map(move |it| Some((id, it, snapshot.live.get(it.id())?)))
        })
    }

    pub fn has_leftovers(&self) -> bool {
        self.with_leftovers().next().is_some()
    }

    /// Gives up the leftovers of each release that someone else has deployed since, who may need them.
    pub async fn confirm_leftovers(&mut self, cluster: &Cluster) {
        let overtaken = self.with_leftovers().map(async |(id, snapshot)| {
            let history = &snapshot.history;
            let is_current = history.unreadable.is_some() || history.is_current(cluster, id).await;
            (!is_current).then(|| id.clone())
        });
        for id in join_all(overtaken).await.into_iter().flatten() {
            self.slots.entry(id).or_default().snapshot = None;
        }
    }

    /// Takes the objects that are dealt with off their releases' lists of leftovers.
    pub async fn clear_leftovers(
        &mut self,
        cluster: &Cluster,
        is_done: impl Fn(&ObjectId) -> bool,
    ) -> Result<()> {
        let snapshots = self
            .slots
            .iter_mut()
            .filter_map(|(id, slot)| Some((id, slot.snapshot.as_mut()?)));
        let due = snapshots.filter(|(_, snapshot)| snapshot.leftovers.keys().any(&is_done));
        let writes = due.map(|(id, snapshot)| {
            snapshot.leftovers.retain(|id, _| !is_done(id));
            let mut details = snapshot
                .history
                .latest()
                .map(|it| it.details.clone())
                .unwrap_or_default();
            details.leftovers = Vec::from_iter(snapshot.leftovers.clone());
            snapshot.history.set_details(cluster, id, details)
        });
        try_join_all(writes).await?;
        Ok(())
    }

    /// Makes the next deploy look at the cluster again for the chosen releases, unless they are running.
    pub fn forget(&mut self, is_chosen: impl Fn(&ObjectId) -> bool) {
        let is_running = |slot: &Slot| slot.last.as_ref().is_some_and(|run| run.result.is_none());
        self.slots
            .retain(|id, slot| is_running(slot) || !is_chosen(id));
    }

    /// Drops what was read ahead of the chosen releases.
    pub fn forget_read_ahead(&mut self, is_chosen: impl Fn(&ObjectId) -> bool) {
        self.slots
            .retain(|id, slot| slot.last.is_some() || slot.has_succeeded || !is_chosen(id));
    }

    pub fn retry_failed(&mut self) {
        let has_failed = |slot: &Slot| {
            slot.last
                .as_ref()
                .is_some_and(|run| matches!(run.result, Some(Err(_))))
        };
        self.slots.retain(|_, slot| !has_failed(slot));
    }

    /// Makes those due again that lacked a kind, webhook or object, and says whether there are any.
    pub fn retry_too_early(&mut self) -> bool {
        let mut is_any_due = false;
        for slot in self.slots.values_mut() {
            let run = slot
                .last
                .take_if(|run| matches!(run.result, Some(Err(Failure::TooEarly(_)))));
            is_any_due |= run.is_some();
        }
        is_any_due
    }

    fn with_leftovers(&self) -> impl Iterator<Item = (&ObjectId, &Snapshot)> {
        let deployed = (self.slots.iter()).filter(|(_, slot)| {
            slot.last
                .as_ref()
                .is_some_and(|run| matches!(run.result, Some(Ok(_))))
        });
        let snapshots = deployed.filter_map(|(id, slot)| Some((id, slot.snapshot.as_ref()?)));
        snapshots.filter(|(_, snapshot)| !snapshot.leftovers.is_empty())
    }

    fn run(&self, id: &ObjectId) -> Option<&Run> {
        self.slots.get(id)?.last.as_ref()
    }
}
