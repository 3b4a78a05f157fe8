//! Shows what every container of the project's pods prints from the start of the command on.

mod cursor;
mod job;
mod style;
mod tail;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
pub(super) use job::JobLogs;
use tail::Tail;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::pod::Pod;
use super::pods::Pods;
use super::{lock, spawn};
use crate::cluster::ApiError;
use crate::config::{Project, model};
use crate::error::{Error, Result};
use crate::event::{Event, LogSource, Reporter};
use crate::image::Images;

/// The first lines of a pod may come before the node's clock has reached this one's.
const CLOCK_SKEW: Duration = Duration::from_secs(2);

/// Which lines are read, and where they go.
pub struct LogOptions {
    /// How far back to start; None for all that the node has.
    pub history: Option<Duration>,
    pub follows: bool,
    pub show: Box<dyn Fn(Timestamp, LogSource, String) + Send + Sync>,
}

pub struct Logs {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

struct Shared {
    pods: Pods,
    reporter: Reporter,
    options: LogOptions,
    began: Instant,
    styles: Mutex<Styles>,
    warned: Mutex<HashSet<u16>>,
}

#[derive(Default)]
struct Styles {
    /// A pod follows the module that built one of its images.
    by_image: HashMap<String, model::Logs>,
    otherwise: model::Logs,
}

impl Logs {
    pub fn start(pods: &Pods, reporter: &Reporter) -> Self {
        let events = reporter.clone();
        let options = LogOptions {
            history: Some(CLOCK_SKEW),
            follows: true,
            show: Box::new(move |_, source, line| events.send(Event::Log { source, line })),
        };
        let shared = Shared::new(pods, options, reporter);
        Self {
            _task: spawn(tail_every_pod(shared.clone())),
            shared,
        }
    }

    pub fn update(&self, project: &Project, images: &Images) {
        let mut styles = Styles::default();
        for config in project.modules.iter().map(|module| &module.config) {
            let built = config
                .build
                .artifacts
                .iter()
                .filter_map(|it| images.get(&it.image));
            styles
                .by_image
                .extend(built.map(|image| (image.to_string(), config.deploy.logs.clone())));
        }
        if let Some(module) = project
            .modules
            .iter()
            .find(|module| module.file == project.file)
        {
            styles.otherwise = module.config.deploy.logs.clone();
        }
        *lock(&self.shared.styles) = styles;
    }
}

/// Reads the logs of the pods' containers, one after another unless they are followed.
pub async fn read(pods: &Pods, options: LogOptions, reporter: &Reporter) -> Result<()> {
    let shared = Shared::new(pods, options, reporter);
    if shared.options.follows {
        tail_every_pod(shared).await;
        return Ok(());
    }
    for pod in pods.ours() {
        let started = (pod.statuses()).filter(|it| it.is_running() || it.last_exit().is_some());
        for container in started {
            let (_sender, latest) = watch::channel(pod.clone());
            let read = Tail::new(&shared, latest, &container.name)
                .read(false)
                .await;
            read.or_else(|error| match error.is_not_found() {
                true => Ok(()),
                false => Err(Error::from(error).about(format!("pod {}", pod.metadata.name))),
            })?;
        }
    }
    Ok(())
}

impl Shared {
    fn new(pods: &Pods, options: LogOptions, reporter: &Reporter) -> Arc<Self> {
        Arc::new(Self {
            pods: pods.clone(),
            reporter: reporter.clone(),
            options,
            began: Instant::now(),
            styles: Mutex::default(),
            warned: Mutex::default(),
        })
    }

    fn with_style<T>(&self, pod: &Pod, apply: impl FnOnce(&model::Logs) -> T) -> T {
        let styles = lock(&self.styles);
        let own = pod
            .containers()
            .find_map(|it| styles.by_image.get(&it.image));
        apply(own.unwrap_or(&styles.otherwise))
    }

    /// One warning for each kind of error, however many containers it hits.
    fn warn_once(&self, error: &ApiError) {
        if lock(&self.warned).insert(error.code) {
            self.reporter
                .warn(Error::new(format!("cannot read logs: {error}")));
        }
    }
}

async fn tail_every_pod(shared: Arc<Shared>) {
    let mut changes = shared.pods.changes();
    let mut known: HashMap<String, watch::Sender<Arc<Pod>>> = HashMap::new();
    let mut tails = JoinSet::new();
    loop {
        if let Some(error) = shared.pods.api_error() {
            shared.warn_once(&error);
        }
        let mut before = std::mem::take(&mut known);
        for pod in shared
            .pods
            .ours()
            .into_iter()
            .filter(|pod| pod.statuses().next().is_some())
        {
            let latest = before.remove(&pod.metadata.uid).unwrap_or_else(|| {
                let latest = watch::Sender::new(pod.clone());
                for container in pod.containers() {
                    tails.spawn(Tail::new(&shared, latest.subscribe(), &container.name).run());
                }
                latest
            });
            if !Arc::ptr_eq(&latest.borrow(), &pod) {
                latest.send_replace(pod.clone());
            }
            known.insert(pod.metadata.uid.clone(), latest);
        }
        // Dropping a pod's sender tells its tails that it is gone.
        drop(before);
        while tails.try_join_next().is_some() {}
        if changes.changed().await.is_err() {
            return;
        }
    }
}
