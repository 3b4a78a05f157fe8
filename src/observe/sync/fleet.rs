//! The running containers of each synced image, and the files that they got on top of it.
//!
//! A container that starts later, after a crash or in a new pod, is given those files too.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::batch::{Batch, Files};
use super::courier::{Courier, Delivery};
use crate::config::model::Located;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::observe::exec::Container;
use crate::observe::hooks;
use crate::observe::mirror::spawn;
use crate::observe::pods::Pods;

/// Each waiting `tar` holds a connection, so only this many containers of an image get one.
const MOST_STARTED_AHEAD: usize = 8;

pub struct Fleet {
    pods: Pods,
    reporter: Reporter,
    /// By image reference, so a new image starts with a clean record.
    pub overlays: HashMap<String, Overlay>,
}

#[derive(Default)]
pub struct Overlay {
    files: Files,
    /// The `after` hooks that run in the container.
    pub hooks: Vec<Located<Vec<String>>>,
    /// By pod uid, container name and restart count.
    runs: HashMap<(String, String, u32), Run>,
    /// Where hooks have followed a replay of these files. Once is the limit, in case it is the
    /// hook that restarts the container.
    hooked: HashSet<(String, String)>,
    /// Some changes went to a rebuild, which may give this very image again.
    pub is_stale: bool,
}

struct Run {
    container: Container,
    deliveries: mpsc::UnboundedSender<Delivery>,
    _task: AbortOnDropHandle<()>,
}

impl Fleet {
    pub fn new(pods: &Pods, reporter: &Reporter) -> Self {
        Self {
            pods: pods.clone(),
            reporter: reporter.clone(),
            overlays: HashMap::new(),
        }
    }

    /// Catches up with the pods: new containers get a courier, and ended ones lose theirs.
    pub fn muster(&mut self) {
        if self.overlays.is_empty() {
            return;
        }
        let pods = self.pods.ours();
        for (image, overlay) in &mut self.overlays {
            let mut before = std::mem::take(&mut overlay.runs);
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
                    let run = before.remove(&key).unwrap_or_else(|| {
                        let container = Container {
                            pod: pod.clone(),
                            name: status.name.clone(),
                        };
                        overlay.enlist(container, &self.pods, &self.reporter)
                    });
                    overlay.runs.insert(key, run);
                }
            }
        }
    }

    /// Has every container given its files afresh, where they may differ from the disk.
    pub fn refresh(&mut self) {
        for overlay in self.overlays.values_mut() {
            if std::mem::take(&mut overlay.is_stale) && !overlay.files.is_empty() {
                overlay.runs.clear();
                overlay.hooked.clear();
            }
        }
        self.muster();
    }

    /// The containers that a sync would reach, or why it would be of no use.
    pub fn reach(&mut self, image: &str) -> Result<Vec<Container>, String> {
        self.muster();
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
        let runs = self
            .overlays
            .get(image)
            .into_iter()
            .flat_map(|it| it.runs.values());
        let containers: Vec<_> = runs.map(|run| run.container.clone()).collect();
        match self.pods.refusal() {
            _ if !containers.is_empty() => Ok(containers),
            Some(fault) => Err(fault.message),
            None => Err("no running container has its image".into()),
        }
    }

    /// Records `files` and hands their batch to every courier. Each receiver tells how one fared.
    pub fn dispatch(
        &mut self,
        image: &str,
        files: Files,
        batch: &Arc<Batch>,
    ) -> Vec<oneshot::Receiver<Result<(), String>>> {
        let Some(overlay) = self.overlays.get_mut(image) else {
            return Vec::new();
        };
        overlay.files.extend(files);
        overlay.hooked.clear();
        let send = |run: &Run| {
            let (outcome, receiver) = oneshot::channel();
            let _ = run.deliveries.send(Delivery {
                batch: batch.clone(),
                outcome,
            });
            receiver
        };
        overlay.runs.values().map(send).collect()
    }
}

impl Overlay {
    fn enlist(&mut self, container: Container, pods: &Pods, reporter: &Reporter) -> Run {
        let files = self.files.clone();
        let is_first = !files.is_empty()
            && self
                .hooked
                .insert((container.pod.metadata.uid.clone(), container.name.clone()));
        let commands = if is_first {
            self.hooks.clone()
        } else {
            Vec::new()
        };
        let start_ahead = self.runs.len() < MOST_STARTED_AHEAD;
        let (cluster, reporter, target) =
            (pods.cluster.clone(), reporter.clone(), [container.clone()]);
        let (deliveries, queue) = mpsc::unbounded_channel();
        let task = spawn(async move {
            let mut courier = Courier::new(&cluster, target[0].clone());
            let replay = async {
                if !files.is_empty() {
                    courier
                        .deliver(&Batch::read(files).await?)
                        .await
                        .map_err(Error::new)?;
                    reporter.notice(format!("Synced earlier edits to {}", target[0]));
                }
                for command in &commands {
                    hooks::run(&cluster, &target, command, &reporter).await?;
                }
                Ok::<_, Error>(())
            };
            if let Err(error) = replay.await {
                reporter.warn(
                    error
                        .about("cannot sync earlier edits")
                        .hint("rebuild, so that the image holds them"),
                );
            }
            courier.serve(queue, start_ahead).await;
        });
        Run {
            container,
            deliveries,
            _task: task,
        }
    }
}
