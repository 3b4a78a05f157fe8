//! Copies files that a container writes, such as lock files, back to this machine.
//!
//! One container of the image is read around each sync, and every few seconds between them.
//! Nothing is ever deleted on this machine.

mod history;
mod local;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use history::{History, Verdict, Version};
use tokio_util::task::AbortOnDropHandle;

use super::container_reader::{self, RemoteFile};
use super::synced_containers::{RunKey, SyncedContainers};
use crate::cluster::Cluster;
use crate::config::model::{CopyBackRule, Text};
use crate::error::{Code, Error, Result};
use crate::event::{Reporter, Warnings};
use crate::location::shown;
use crate::observe::pod::PodContainer;
use crate::observe::{lock, spawn};

const INTERVAL: Duration = Duration::from_secs(2);
/// The pause after a slow reading is this many times as long as the reading.
const REST: u32 = 4;

pub struct CopyBack {
    /// A sync holds this, so that nothing is read while one of its commands is writing.
    pub reader: tokio::sync::Mutex<Reader>,
    /// The artifact's deployed image.
    pub image: Mutex<String>,
    _task: AbortOnDropHandle<()>,
}

pub struct Rule {
    src: Text,
    dest: PathBuf,
    /// Nothing is written outside this folder.
    root: PathBuf,
}

pub struct Reader {
    rules: Vec<Rule>,
    cluster: Cluster,
    containers: Arc<Mutex<SyncedContainers>>,
    source: Option<RunKey>,
    history: History,
    /// Changes that were read once. They count when the next reading finds them the same.
    unsettled: HashMap<PathBuf, Version>,
    last_failure: Option<String>,
    reporter: Reporter,
    warnings: Warnings,
}

/// Why the container is read.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    /// Any program may be half way through a file.
    Interval,
    /// These files have just been copied into the container, so a difference in them is no news.
    Copied(&'a [PathBuf]),
    CommandsEnded,
}

impl Rule {
    pub fn new(written: &CopyBackRule, context: &Path, project: &Path) -> Result<Self> {
        let (root, dest) = written.destination(context, project)?;
        let src = written.src.clone();
        Ok(Self { src, dest, root })
    }
}

impl CopyBack {
    pub fn start(
        rules: Vec<Rule>,
        cluster: &Cluster,
        containers: &Arc<Mutex<SyncedContainers>>,
        reporter: &Reporter,
    ) -> Arc<Self> {
        let reader = Reader {
            rules,
            cluster: cluster.clone(),
            containers: containers.clone(),
            source: None,
            history: History::new(SystemTime::now()),
            unsettled: HashMap::new(),
            last_failure: None,
            reporter: reporter.clone(),
            warnings: Warnings::new(reporter),
        };
        Arc::new_cyclic(|this| Self {
            reader: reader.into(),
            image: Mutex::default(),
            _task: spawn(Self::poll(this.clone())),
        })
    }

    async fn poll(this: Weak<Self>) {
        let mut pause = INTERVAL;
        loop {
            tokio::time::sleep(pause).await;
            let Some(this) = this.upgrade() else { return };
            let mut reader = this.reader.lock().await;
            let (image, began) = (lock(&this.image).clone(), Instant::now());
            reader.read(&image, Occasion::Interval).await;
            pause = INTERVAL.max(began.elapsed() * REST);
        }
    }
}

impl Reader {
    /// Whether a changed file is only what was copied from the container that still runs `image`.
    pub fn is_copy(&mut self, image: &str, path: &Path) -> bool {
        self.choose_source(image).is_some()
            && self
                .history
                .is_copy(path, || local::version(path).ok().flatten())
    }

    fn choose_source(&mut self, image: &str) -> Option<PodContainer> {
        let (key, container) =
            lock(&self.containers).source_to_read(image, self.source.as_ref())?;
        if self.source.replace(key.clone()) != Some(key) {
            self.history.retain(&HashSet::new());
            self.unsettled.clear();
            self.last_failure = None;
        }
        Some(container)
    }

    pub async fn read(&mut self, image: &str, occasion: Occasion<'_>) {
        let Some(container) = self.choose_source(image) else {
            return;
        };
        let mut files = Vec::new();
        for (index, rule) in self.rules.iter().enumerate() {
            match container_reader::read(&self.cluster, &container, &rule.src).await {
                Ok(found) => files.extend(found.into_iter().map(|file| (index, file))),
                // A container that is ending fails once.
                Err(cause) => {
                    if self.last_failure.replace(cause.clone()).as_ref() == Some(&cause) {
                        self.warn(index, Error::new(cause).about("cannot copy files back"));
                    }
                    return;
                }
            }
        }
        self.last_failure = None;
        let (mut present, mut copied) = (HashSet::new(), Vec::new());
        for (rule, file) in files {
            let mut path = self.rules[rule].dest.clone();
            path.extend(&file.below);
            match self.take(rule, &path, &file, occasion) {
                Ok(true) => copied.push(shown(&path).display().to_string()),
                Ok(false) => {}
                Err(error) => {
                    let subject = format!("{} is not copied back", shown(&path).display());
                    self.warn(rule, error.about(subject));
                }
            }
            present.insert(path);
        }
        self.history.retain(&present);
        let what = match &copied[..] {
            [] => return,
            [only] => only.clone(),
            many => format!("{} files", many.len()),
        };
        self.reporter
            .notice(format!("Copied {what} back from {container}"));
    }

    /// Returns whether the file was copied.
    fn take(
        &mut self,
        rule: usize,
        path: &Path,
        file: &RemoteFile,
        occasion: Occasion,
    ) -> Result<bool> {
        let remote = Version::of(&file.content, file.modified);
        let mut local = local::version(path)?;
        let verdict = match occasion {
            Occasion::Copied(paths) if paths.iter().any(|it| it == path) => Verdict::Leave,
            _ => self.history.judge(path, remote, local),
        };
        let is_settled = self.unsettled.remove(path) == Some(remote)
            || matches!(occasion, Occasion::CommandsEnded);
        if verdict != Verdict::Leave && !is_settled {
            self.unsettled.insert(path.to_owned(), remote);
            return Ok(false);
        }
        if verdict == Verdict::Copy {
            local = local::replace(path, &self.rules[rule].root, file, local)?;
        }
        self.history
            .record(path, remote, local, verdict == Verdict::Copy);
        if verdict == Verdict::Conflict {
            return Err(Error::new("it has changed here too")
                .hint("save it again to send yours, or fetch the container's with `kubectl cp`"));
        }
        Ok(verdict == Verdict::Copy)
    }

    fn warn(&self, rule: usize, error: Error) {
        self.warnings
            .once(&error.at(&self.rules[rule].src.at).with_code(Code::Sync));
    }
}
