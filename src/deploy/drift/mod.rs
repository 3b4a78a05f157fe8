//! Notices when someone else changes or deletes a deployed object while `dev` runs.
//!
//! A watch for each deployed kind, narrowed to the project's label, raises a suspicion. Watches lag
//! behind devloop's own writes, so the object is read again before anything is reported.

mod verdict;
mod watches;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::live::Live;
use super::place::DesiredObject;
use super::{DeployTarget, IN_FLIGHT};
use crate::cluster::{Changed, Detail};
use crate::event::{Drift, Event, Outcome};
use crate::manifest::ObjectId;
use watches::{Observed, Watches};

/// Gives the watches time to show devloop's own writes, and gathers a burst of changes.
const SETTLE: Duration = Duration::from_millis(300);

/// Sends [`Event::Drift`] from a task of its own, until it is dropped.
pub struct DriftWatcher {
    state: Arc<Mutex<State>>,
    changed: Changed,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    objects: HashMap<ObjectId, Tracked>,
    /// Set while devloop or a deploy hook may be writing.
    is_paused: bool,
    /// Goes up with each pause, so that a read which overlapped one is not used.
    pauses: u64,
}

struct Tracked {
    desired: Arc<DesiredObject>,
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
        let objects = &mut lock(&self.state).objects;
        let is_same = |old: &Tracked| {
            old.resource_version == live.resource_version && old.desired.digest == desired.digest
        };
        if !objects.get(desired.id()).is_some_and(is_same) {
            let tracked = Tracked {
                desired: desired.clone(),
                resource_version: live.resource_version.clone(),
                judged: live.proof.is_some().then(|| own_hash(live)),
                was_touched: false,
                drift: None,
                found: None,
            };
            objects.insert(desired.id().clone(), tracked);
        }
    }

    pub fn untrack(&self, id: &ObjectId) {
        lock(&self.state).objects.remove(id);
    }

    pub fn retain(&self, is_declared: impl Fn(&ObjectId) -> bool) {
        lock(&self.state).objects.retain(|id, _| is_declared(id));
    }

    /// Stops tracking the drifted objects. Returns each as it was found, or None if it is deleted.
    pub fn take_drifted(&self) -> Vec<(ObjectId, Option<Live>)> {
        let objects = &mut lock(&self.state).objects;
        let drifted = objects.extract_if(|_, tracked| tracked.drift.is_some());
        drifted.map(|(id, tracked)| (id, tracked.found)).collect()
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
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
                let desired = state.objects.values().map(|tracked| &*tracked.desired);
                watches.cover(&target, desired, &changed);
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

impl State {
    fn suspects(&mut self, watches: &Watches) -> Vec<Suspect> {
        let mut suspects = Vec::new();
        for tracked in self.objects.values_mut() {
            let observed = watches.observed(&tracked.desired);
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
