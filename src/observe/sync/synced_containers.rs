//! The running containers of each synced image, and the files that they got on top of it.
//!
//! A container that starts later, after a crash or in a new pod, is given those files too.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::batch::{Batch, Files};
use super::container_writer::{ContainerWriter, Write};
use super::follow_up::FollowUp;
use crate::error::{Code, Error, Result};
use crate::event::Reporter;
use crate::observe::hooks;
use crate::observe::pod::PodContainer;
use crate::observe::pods::Pods;
use crate::observe::spawn;

/// Each waiting `tar` holds a connection, so only this many containers of an image get one.
const MOST_STARTED_AHEAD: usize = 8;

/// One run of a container: pod uid, container name and restart count.
pub type RunKey = (String, String, u32);

pub struct SyncedContainers {
    pods: Pods,
    reporter: Reporter,
    /// By image reference, so a new image starts with a clean record.
    pub images: HashMap<String, SyncedImage>,
}

#[derive(Default)]
pub struct SyncedImage {
    files: Files,
    /// The edits that led to those files.
    changed: BTreeSet<PathBuf>,
    pub follow_up: FollowUp,
    attached: HashMap<RunKey, Attached>,
    /// Where hooks have followed a replay of these files. Once is the limit, in case it is the
    /// hook that restarts the container.
    hooked: HashSet<(String, String)>,
}

struct Attached {
    container: PodContainer,
    writes: mpsc::UnboundedSender<Write>,
    replay: Replay,
    _task: AbortOnDropHandle<()>,
}

/// The copying of earlier edits into a container that started after them.
#[derive(Clone, Default)]
pub struct Replay {
    pub ended: CancellationToken,
    /// Why the files did not arrive.
    pub error: Arc<OnceLock<Error>>,
}

impl SyncedContainers {
    pub fn new(pods: &Pods, reporter: &Reporter) -> Self {
        Self {
            pods: pods.clone(),
            reporter: reporter.clone(),
            images: HashMap::new(),
        }
    }

    /// Catches up with the pods: new containers get a writer, and ended ones lose theirs.
    pub fn refresh(&mut self) {
        if self.images.is_empty() {
            return;
        }
        let pods = self.pods.ours();
        for (image, synced) in &mut self.images {
            let mut before = std::mem::take(&mut synced.attached);
            for pod in pods.iter().filter(|pod| !pod.is_over()) {
                let statuses = pod
                    .containers()
                    .filter(|it| it.image == *image)
                    .filter_map(|it| pod.status_of(&it.name));
                for status in statuses.filter(|status| status.is_running()) {
                    let key = (
                        pod.metadata.uid.clone(),
                        status.name.clone(),
                        status.restart_count,
                    );
                    let attached = before.remove(&key).unwrap_or_else(|| {
                        let container = PodContainer {
                            pod: pod.clone(),
                            name: status.name.clone(),
                        };
                        synced.attach(container, &self.pods, &self.reporter)
                    });
                    synced.attached.insert(key, attached);
                }
            }
        }
    }

    /// Writes the files that were synced on top of `image` to each of its containers again.
    pub fn resync(&mut self, image: &str) {
        if let Some(synced) = self.images.get_mut(image).filter(|it| !it.files.is_empty()) {
            synced.attached.clear();
            synced.hooked.clear();
            self.refresh();
        }
    }

    /// One for each running container of the image.
    pub fn replays(&mut self, image: &str) -> Vec<Replay> {
        self.refresh();
        let synced = self.images.get(image).filter(|it| !it.files.is_empty());
        let attached = synced.into_iter().flat_map(|it| it.attached.values());
        attached.map(|it| it.replay.clone()).collect()
    }

    /// The containers that a sync would reach, or why it would be of no use.
    pub fn running(&mut self, image: &str) -> Result<Vec<PodContainer>, String> {
        self.refresh();
        for pod in self.pods.ours().iter().filter(|pod| !pod.is_over()) {
            let statuses = pod
                .containers()
                .filter(|it| it.image == image)
                .filter_map(|it| pod.status_of(&it.name));
            let mut crashed =
                statuses.filter(|it| it.last_exit().is_some_and(|exit| exit.exit_code != 0));
            // It would crash again before the files could arrive.
            if let Some(status) = crashed.find(|it| !it.ready) {
                return Err(format!("container {} is crashing", status.name));
            }
        }
        let attached = self
            .images
            .get(image)
            .into_iter()
            .flat_map(|it| it.attached.values());
        let containers: Vec<_> = attached
            .map(|attached| attached.container.clone())
            .collect();
        match self.pods.api_error() {
            _ if !containers.is_empty() => Ok(containers),
            Some(error) => Err(error.message),
            None => Err("no running container has its image".into()),
        }
    }

    /// A container that has the synced files: the `preferred` one for as long as it runs.
    pub fn source_to_read(
        &mut self,
        image: &str,
        preferred: Option<&RunKey>,
    ) -> Option<(RunKey, PodContainer)> {
        self.refresh();
        let attached = self.images.get(image)?.attached.iter();
        let (key, chosen) = attached.min_by_key(|(key, _)| (Some(*key) != preferred, *key))?;
        let is_current = chosen.replay.ended.is_cancelled() && chosen.replay.error.get().is_none();
        is_current.then(|| (key.clone(), chosen.container.clone()))
    }

    pub fn record(&mut self, image: &str, files: Files) {
        if let Some(synced) = self.images.get_mut(image) {
            synced.files.extend(files);
        }
    }

    /// Records `files` and hands their batch to every writer. Each receiver gives one result.
    pub fn dispatch(
        &mut self,
        image: &str,
        changed: &[PathBuf],
        files: Files,
        batch: &Arc<Batch>,
    ) -> Vec<oneshot::Receiver<Result<(), String>>> {
        let Some(synced) = self.images.get_mut(image) else {
            return Vec::new();
        };
        synced.files.extend(files);
        synced.changed.extend(changed.iter().cloned());
        synced.hooked.clear();
        let send = |attached: &Attached| {
            let (outcome, receiver) = oneshot::channel();
            let _ = attached.writes.send(Write {
                batch: batch.clone(),
                outcome,
            });
            receiver
        };
        synced.attached.values().map(send).collect()
    }
}

impl SyncedImage {
    fn attach(&mut self, container: PodContainer, pods: &Pods, reporter: &Reporter) -> Attached {
        let files = self.files.clone();
        let is_first = !files.is_empty()
            && self
                .hooked
                .insert((container.pod.metadata.uid.clone(), container.name.clone()));
        let (follow_up, changed) = (self.follow_up.clone(), self.changed.clone());
        let start_ahead = self.attached.len() < MOST_STARTED_AHEAD;
        let (cluster, reporter, target) =
            (pods.cluster.clone(), reporter.clone(), [container.clone()]);
        let (writes, queue) = mpsc::unbounded_channel();
        let replay = Replay::default();
        let (ending, failure) = (replay.ended.clone().drop_guard(), replay.error.clone());
        let task = spawn(async move {
            let mut writer = ContainerWriter::new(&cluster, target[0].clone());
            let explain = |error: Error| {
                let error = error
                    .about("cannot sync earlier edits")
                    .with_code(Code::Sync);
                error.hint("rebuild, so that the image holds them")
            };
            let replay = async {
                if !files.is_empty() {
                    let write = async {
                        writer
                            .write(&Batch::read(files).await?)
                            .await
                            .map_err(Error::new)
                    };
                    let mut written = write.await.map_err(explain);
                    if written.is_ok() {
                        written = follow_up
                            .run(&cluster, &target, &changed, &reporter)
                            .await
                            .map_err(explain);
                    }
                    written.inspect_err(|error| drop(failure.set(error.clone())))?;
                    reporter.notice(format!("Synced earlier edits to {}", target[0]));
                }
                for command in follow_up.hooks.iter().filter(|_| is_first) {
                    hooks::run(&cluster, &target, command, &reporter)
                        .await
                        .map_err(explain)?;
                }
                Ok::<_, Error>(())
            };
            if let Err(error) = replay.await {
                reporter.warn(error);
            }
            drop(ending);
            writer.serve(queue, start_ahead).await;
        });
        Attached {
            container,
            writes,
            replay,
            _task: task,
        }
    }
}
