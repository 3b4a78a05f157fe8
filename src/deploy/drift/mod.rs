//! Notices when someone else changes or deletes a deployed object while `dev` runs.
//!
//! A watch for each deployed kind, narrowed by label, raises a suspicion. Watches lag
//! behind devloop's own writes, so the object is read again before anything is reported.

mod verdict;
mod watches;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::live::Live;
use super::place::DesiredObject;
use super::{DeployTarget, IN_FLIGHT};
use crate::cluster::{Changed, Detail};
use crate::event::{Drift, Event, Outcome, Reporter};
use crate::manifest::ObjectId;
use crate::mutex::lock;
use watches::{Collection, Observed, Watches};

/// Gives the watches time to show devloop's own writes, and gathers a burst of changes.
const SETTLE: Duration = Duration::from_millis(300);

/// Sends [`Event::Drift`] from a task of its own, until it is dropped.
pub struct DriftWatcher {
    state: Arc<Mutex<State>>,
    changed: Changed,
    reporter: Reporter,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    objects: HashMap<ObjectId, Tracked>,
    /// Set while devloop or a deploy hook may be writing.
    is_paused: bool,
    /// Goes up with each pause, so that a read which overlapped one is not used.
    pauses: u64,
    /// The releases that are being deployed in the background.
    running_releases: HashSet<ObjectId>,
}

struct Tracked {
    desired: Arc<DesiredObject>,
    release: Option<ObjectId>,
    /// The version that devloop wrote, or found to be as declared.
    resource_version: String,
    /// The hash that its watch showed when it was last judged; None until one is known.
    judged: Option<String>,
    /// Someone else may now own declared fields, so a change of any field calls for a look.
    was_touched: bool,
    drift: Option<Drift>,
    /// What was read when it was found changed.
    found: Option<Live>,
}

/// An object that someone else has changed or deleted.
pub struct Drifted {
    pub id: ObjectId,
    /// The Helm release that it belongs to.
    pub release: Option<ObjectId>,
    /// None if it is deleted.
    pub found: Option<Live>,
}

/// Stands for the hash of an object that its watch does not list.
const UNLISTED: &str = "unlisted";

/// Changes with the fields that devloop owns, and with no others if the server tracks them.
fn own_hash(live: &Live) -> String {
    let hash = live.proof.as_ref().unwrap_or(&live.content);
    format!("{hash} {}", live.terminating)
}

/// Changes with anything but the status.
fn content_hash(live: &Live) -> String {
    format!("{} {} {}", live.uid, live.content, live.terminating)
}

impl DriftWatcher {
    pub fn start(target: &DeployTarget) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let changed = Changed::new(());
        let task = tokio::spawn(run(target.clone(), state.clone(), changed.clone()));
        Self {
            state,
            changed,
            reporter: target.reporter.clone(),
            _task: AbortOnDropHandle::new(task),
        }
    }

    pub fn pause(&self) {
        let mut state = lock(&self.state);
        state.is_paused = true;
        state.pauses += 1;
    }

    pub fn resume(&self) {
        lock(&self.state).is_paused = false;
        self.changed.send_replace(());
    }

    /// `live` is the object as devloop left it.
    pub fn track(&self, desired: &Arc<DesiredObject>, live: &Live) {
        lock(&self.state).track(None, desired, live);
    }

    pub fn untrack(&self, id: &ObjectId) {
        lock(&self.state).objects.remove(id);
    }

    /// Stops tracking all other objects that are in no release.
    pub fn retain_declared(&self, declared: &HashSet<&ObjectId>) {
        let objects = &mut lock(&self.state).objects;
        objects.retain(|id, tracked| tracked.release.is_some() || declared.contains(id));
    }

    /// Replaces the objects of releases. Those of a running release stay, and are not judged.
    pub fn track_releases<'a>(
        &self,
        applied: impl Iterator<Item = (&'a ObjectId, &'a Arc<DesiredObject>, &'a Live)>,
        running: HashSet<ObjectId>,
    ) {
        let mut state = lock(&self.state);
        let mut ids = HashSet::new();
        for (release, desired, live) in applied {
            // A release's own result does not name the objects that it has put back.
            if let Some(drift) = state.track(Some(release), desired, live) {
                let outcome = match drift {
                    Drift::Changed => Outcome::Changed,
                    Drift::Deleted => Outcome::Created,
                };
                self.reporter.send(Event::Object {
                    id: desired.id().clone(),
                    outcome,
                    reason: None,
                });
            }
            ids.insert(desired.id());
        }
        state.objects.retain(|id, tracked| {
            let release = tracked.release.as_ref();
            release.is_none_or(|release| ids.contains(id) || running.contains(release))
        });
        state.running_releases = running;
    }

    pub fn drifted(&self) -> Vec<Drifted> {
        let objects = &lock(&self.state).objects;
        let drifted = objects.iter().filter(|(_, it)| it.drift.is_some());
        let drifted = drifted.map(|(id, tracked)| Drifted {
            id: id.clone(),
            release: tracked.release.clone(),
            found: tracked.found.clone(),
        });
        drifted.collect()
    }
}

async fn run(target: DeployTarget, state: Arc<Mutex<State>>, changed: Changed) {
    let mut signals = changed.subscribe();
    let mut watches = Watches::default();
    loop {
        let (suspects, pauses) = {
            let mut state = lock(&state);
            signals.mark_unchanged();
            if state.is_paused {
                (Vec::new(), state.pauses)
            } else {
                let collections = state.objects.values().map(Tracked::collection);
                watches.cover(&target, collections, &changed);
                (state.suspects(&watches), state.pauses)
            }
        };
        let reads = suspects
            .into_iter()
            .map(|suspect| read(&target, suspect))
            .collect::<Vec<_>>();
        let mut reads = stream::iter(reads).buffered(IN_FLIGHT);
        while let Some(read) = reads.next().await {
            let mut state = lock(&state);
            if let Some((suspect, object)) = read.filter(|_| state.pauses == pauses) {
                state.judge(&target, suspect, object.as_ref());
            }
        }
        if signals.changed().await.is_err() {
            return;
        }
        tokio::time::sleep(SETTLE).await;
    }
}

/// An object whose watch shows a state that has not been judged.
struct Suspect {
    desired: Arc<DesiredObject>,
    content_hash: String,
}

/// None if the server gives no answer. The object then stays a suspect.
async fn read(target: &DeployTarget, suspect: Suspect) -> Option<(Suspect, Option<Value>)> {
    let (resource, id) = (&suspect.desired.resource, suspect.desired.id());
    let found = (target.cluster).get(resource, &id.namespace, &id.name, Detail::Whole);
    let found = found.await.ok()?;
    Some((suspect, found))
}

impl Tracked {
    fn collection(&self) -> Collection<'_> {
        Collection {
            resource: &self.desired.resource,
            namespace: &self.desired.id().namespace,
            is_helm: self.release.is_some(),
        }
    }
}

impl State {
    /// Returns the drift that this write has ended.
    fn track(
        &mut self,
        release: Option<&ObjectId>,
        desired: &Arc<DesiredObject>,
        live: &Live,
    ) -> Option<Drift> {
        let is_same = |old: &Tracked| {
            old.resource_version == live.resource_version && old.desired.digest == desired.digest
        };
        if self.objects.get(desired.id()).is_some_and(is_same) {
            return None;
        }
        let tracked = Tracked {
            desired: desired.clone(),
            release: release.cloned(),
            resource_version: live.resource_version.clone(),
            judged: live.proof.is_some().then(|| own_hash(live)),
            was_touched: false,
            drift: None,
            found: None,
        };
        self.objects.insert(desired.id().clone(), tracked)?.drift
    }

    fn suspects(&mut self, watches: &Watches) -> Vec<Suspect> {
        let mut suspects = Vec::new();
        for tracked in self.objects.values_mut() {
            if (tracked.release.as_ref()).is_some_and(|it| self.running_releases.contains(it)) {
                continue;
            }
            let observed = watches.observed(&tracked.collection(), &tracked.desired.id().name);
            let (own_hash, content_hash) = match &observed {
                Observed::Unknown => continue,
                Observed::Unlisted => (UNLISTED, UNLISTED),
                Observed::Listed(item) if item.is_older_than(&tracked.resource_version) => continue,
                Observed::Listed(item) => {
                    tracked.judged.get_or_insert_with(|| item.own_hash.clone());
                    (&*item.own_hash, &*item.content_hash)
                }
            };
            let hash = if tracked.was_touched {
                content_hash
            } else {
                own_hash
            };
            if tracked.judged.as_deref() != Some(hash) {
                suspects.push(Suspect {
                    desired: tracked.desired.clone(),
                    content_hash: content_hash.to_owned(),
                });
            }
        }
        suspects.sort_by(|one, other| one.desired.id().cmp(other.desired.id()));
        suspects
    }

    fn judge(&mut self, target: &DeployTarget, suspect: Suspect, object: Option<&Value>) {
        let id = suspect.desired.id().clone();
        let Some(tracked) = self.objects.get_mut(&id) else {
            return;
        };
        let found = object.map(|object| Live::of(object, &target.project));
        let is_untouched = |live: &Live| live.resource_version == tracked.resource_version;
        if found.as_ref().is_some_and(is_untouched) {
            return;
        }
        let drift = verdict::drift_of(&suspect.desired.object, object);
        tracked.judged = Some(suspect.content_hash);
        tracked.was_touched = true;
        tracked.found = found.filter(|_| drift == Some(Drift::Changed));
        if std::mem::replace(&mut tracked.drift, drift) == drift {
            return;
        }
        target.reporter.send(match drift {
            Some(change) => Event::Drift { id, change },
            // Whoever changed it has put it back.
            None => Event::Object {
                id,
                outcome: Outcome::Unchanged,
                reason: Some("it is as declared again".into()),
            },
        });
    }
}
