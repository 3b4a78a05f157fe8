//! Keeps each running container of an image with the helper at the newest version of its files.
//!
//! An update is recorded before it is sent, so a container that starts later gets it too.

mod obstacles;
mod session;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

pub use obstacles::Obstacle;
use session::{Program, Progress, Session};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::pod::{Pod, PodContainer};
use super::pods::Pods;
use super::{lock, spawn};
use crate::error::Error;
use crate::event::Reporter;
use crate::image::helper::{self, Changes, Entry};
use crate::image::{Images, Reference};
use crate::manifest::Object;

#[derive(Clone)]
pub struct LiveContainers {
    pods: Pods,
    reporter: Reporter,
    /// By artifact.
    images: Arc<Mutex<HashMap<String, LiveImage>>>,
}

struct LiveImage {
    image: Reference,
    patch: watch::Sender<Patch>,
    /// One that the deployed objects show.
    obstacle: Option<Obstacle>,
    /// By pod uid, container name and restart count.
    attached: HashMap<(String, String, u32), Attached>,
}

/// All that the containers get on top of their image.
#[derive(Default)]
struct Patch {
    /// Counts the updates.
    version: u64,
    /// Each change with the version that made it.
    files: BTreeMap<String, (u64, Option<Entry>)>,
    restarts: bool,
}

struct Attached {
    progress: Arc<Mutex<Progress>>,
    _session: AbortOnDropHandle<()>,
}

/// Whether the newest files run in all of an artifact's containers.
pub enum Standing {
    Pending,
    Failed(Error),
    Done,
}

/// What the status shows of a pod's live updates.
#[derive(Default)]
pub struct PodState {
    pub is_patched: bool,
    pub has_failed: bool,
    pub is_starting: bool,
}

impl LiveContainers {
    pub(super) fn new(pods: &Pods, reporter: &Reporter) -> Self {
        Self {
            pods: pods.clone(),
            reporter: reporter.clone(),
            images: Arc::default(),
        }
    }

    /// Gives new containers their session, for as long as it runs.
    pub(super) async fn follow(self) {
        let mut changes = self.changes();
        while changes.changed().await.is_ok() {
            self.refresh();
        }
    }

    /// Signals any change to a pod or to a session.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.pods.changes()
    }

    pub(super) fn update(&self, objects: &[&Object], images: &Images) {
        let mut live = lock(&self.images);
        live.retain(|artifact, it| images.get(artifact) == Some(&it.image));
        for (artifact, image) in images.iter().filter(|(_, image)| image.has_helper()) {
            let known = live.entry(artifact.into()).or_insert_with(|| LiveImage {
                image: image.clone(),
                patch: watch::Sender::default(),
                obstacle: None,
                attached: HashMap::new(),
            });
            known.obstacle = obstacles::in_objects(objects, image);
        }
        drop(live);
        self.refresh();
    }

    fn refresh(&self) {
        let mut images = lock(&self.images);
        if images.is_empty() {
            return;
        }
        let pods = self.pods.ours();
        for (artifact, live) in images.iter_mut() {
            let mut before = std::mem::take(&mut live.attached);
            for container in containers_of(&pods, &live.image) {
                let status = container.pod.status_of(&container.name);
                let Some(status) = status.filter(|it| it.is_running()) else {
                    continue;
                };
                let uid = container.pod.metadata.uid.clone();
                let key = (uid, status.name.clone(), status.restart_count);
                let attached = before.remove(&key).unwrap_or_else(|| {
                    let session = Session::new(self, artifact, container, live.patch.subscribe());
                    Attached {
                        progress: session.progress(),
                        _session: spawn(session.run()),
                    }
                });
                live.attached.insert(key, attached);
            }
        }
    }

    fn look<T>(&self, artifact: &str, at: impl FnOnce(&LiveImage, &[Arc<Pod>]) -> T) -> Option<T> {
        self.refresh();
        let images = lock(&self.images);
        images.get(artifact).map(|it| at(it, &self.pods.ours()))
    }

    /// Fails if an update could not reach every container.
    pub async fn check(&self, artifact: &str) -> Result<(), Obstacle> {
        self.pods.settled().await;
        let found = self.look(artifact, |live, pods| {
            let obstacle = live.obstacle(pods, u64::MAX);
            (obstacle, !live.attached.is_empty())
        });
        match (found.unwrap_or_default(), self.pods.api_error()) {
            ((Some(obstacle), _), _) => Err(obstacle),
            ((None, true), _) => Ok(()),
            (_, Some(error)) => Err(Obstacle::lasting(error.message)),
            _ => Err("no running container has its image".to_owned().into()),
        }
    }

    /// Adds to what every container of the artifact gets, now or when it starts.
    pub fn record(&self, artifact: &str, changes: Changes, restarts: bool) {
        if let Some(live) = lock(&self.images).get(artifact) {
            live.patch.send_modify(|patch| {
                (patch.version, patch.restarts) = (patch.version + 1, restarts);
                for (path, change) in changes {
                    patch.files.insert(path, (patch.version, change));
                }
            });
        }
    }

    /// Waits until each running container has all that is recorded.
    pub async fn delivered(&self, artifact: &str) -> Result<(), Obstacle> {
        let mut changes = self.changes();
        loop {
            let found = self.look(artifact, |live, pods| {
                let version = live.version();
                let has_arrived = live.progress().all(|it| it.version == version);
                (live.obstacle(pods, version), has_arrived)
            });
            match found {
                Some((Some(obstacle), _)) => return Err(obstacle),
                Some((None, false)) if changes.changed().await.is_ok() => {}
                _ => return Ok(()),
            }
        }
    }

    /// Why some container of the artifact runs older files, and will not get the newest.
    pub fn obstacle(&self, artifact: &str) -> Option<Obstacle> {
        let find = |live: &LiveImage, pods: &[Arc<Pod>]| {
            let version = Some(live.version()).filter(|version| *version > 0)?;
            live.obstacle(pods, version)
        };
        self.look(artifact, find).flatten()
    }

    pub fn standing(&self, artifact: &str) -> Standing {
        let judge = |live: &LiveImage, pods: &[Arc<Pod>]| {
            let version = live.version();
            let coming = containers_of(pods, &live.image).filter(obstacles::will_run);
            if version > 0 && coming.count() > live.attached.len() {
                return Standing::Pending;
            }
            let mut standing = Standing::Done;
            for progress in live.progress() {
                match progress.program {
                    _ if progress.version < version => return Standing::Pending,
                    Program::Starting(_) => return Standing::Pending,
                    Program::Failed(error) => standing = Standing::Failed(error),
                    Program::Running => {}
                }
            }
            standing
        };
        self.look(artifact, judge).unwrap_or(Standing::Done)
    }

    /// Whether a container has taken an update since the last call.
    pub fn take_news(&self, artifact: &str) -> bool {
        let images = lock(&self.images);
        let attached = images
            .get(artifact)
            .into_iter()
            .flat_map(|it| it.attached.values());
        let news = attached.filter(|it| std::mem::take(&mut lock(&it.progress).is_news));
        news.count() > 0
    }

    pub fn has_pods(&self, artifact: &str) -> bool {
        let find = |live: &LiveImage, pods: &[Arc<Pod>]| containers_of(pods, &live.image).count();
        self.look(artifact, find).is_some_and(|count| count > 0)
    }
}

/// Of an image with the helper that `live` does not follow, nothing is known, so it counts as patched.
pub(super) fn state_of(pod: &Pod, live: Option<&LiveContainers>) -> PodState {
    let images = live.map(|live| lock(&live.images));
    let images = || images.iter().flat_map(|images| images.values());
    let is_followed = |image: &str| images().any(|it| it.image.is_written_as(image));
    let mut containers = pod.containers().filter(|it| helper::is_in(&it.image));
    let mut state = PodState {
        is_patched: containers.any(|it| !is_followed(&it.image)),
        ..PodState::default()
    };
    for live in images() {
        let own = live
            .attached
            .iter()
            .filter(|((uid, ..), _)| *uid == pod.metadata.uid);
        for (_, attached) in own {
            let progress = lock(&attached.progress);
            state.is_patched |= progress.version > 0;
            state.has_failed |= matches!(progress.program, Program::Failed(_));
            state.is_starting |= matches!(progress.program, Program::Starting(_));
        }
    }
    state
}

impl LiveImage {
    fn version(&self) -> u64 {
        self.patch.borrow().version
    }

    fn progress(&self) -> impl Iterator<Item = Progress> {
        self.attached.values().map(|it| lock(&it.progress).clone())
    }

    /// What keeps `version` from a container.
    fn obstacle(&self, pods: &[Arc<Pod>], version: u64) -> Option<Obstacle> {
        let mut behind = self.progress().filter(|it| it.version < version);
        (self.obstacle.clone())
            .or_else(|| behind.find_map(|it| it.obstacle))
            .or_else(|| containers_of(pods, &self.image).find_map(|it| obstacles::crash(&it)))
    }
}

fn containers_of(pods: &[Arc<Pod>], image: &Reference) -> impl Iterator<Item = PodContainer> {
    let current = pods.iter().filter(|pod| !pod.is_over());
    current.flat_map(move |pod| {
        let lasting = pod.spec.containers.iter().chain(pod.sidecars());
        let own = lasting.filter(|it| image.is_written_as(&it.image));
        own.map(|container| PodContainer {
            pod: pod.clone(),
            name: container.name.clone(),
        })
    })
}
