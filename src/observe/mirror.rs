//! A local copy of one collection, kept current by one watch.
//!
//! It starts from a consistent list, so it is never older than a write that came before it. A
//! dropped watch resumes where it was, and an expired one lists again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::api::{self, Backoff, Fault, Lines, Url};
use super::model::{Item, Meta};
use crate::cluster::Cluster;

/// The server ends each watch after this long, so one that lasts longer has stalled.
const WATCH_SECONDS: u64 = 60;
const STALLED: Duration = Duration::from_secs(WATCH_SECONDS + 10);
/// Far above etcd's limit for one object.
const MAX_EVENT_BYTES: usize = 16 << 20;
const PAGE: usize = 500;

/// Rung after every change to the mirrors that share it.
pub type Bell = watch::Sender<()>;

pub struct Mirror<T> {
    contents: Arc<Mutex<Contents<T>>>,
    _task: AbortOnDropHandle<()>,
}

pub struct Contents<T> {
    pub items: BTreeMap<String, Arc<T>>,
    /// False until the first list has arrived.
    pub listed: bool,
    /// Why the copy may be out of date.
    pub fault: Option<Fault>,
}

impl<T> Contents<T> {
    pub fn has_answer(&self) -> bool {
        self.listed || self.fault.is_some()
    }
}

impl<T: Item> Mirror<T> {
    pub fn start(cluster: &Cluster, url: Url, bell: &Bell) -> Self {
        let contents = Arc::new(Mutex::new(Contents {
            items: BTreeMap::new(),
            listed: false,
            fault: None,
        }));
        let follower = Follower {
            cluster: cluster.clone(),
            url,
            contents: contents.clone(),
            bell: bell.clone(),
            version: None,
        };
        Self {
            contents,
            _task: spawn(follower.run()),
        }
    }

    pub fn read(&self) -> MutexGuard<'_, Contents<T>> {
        lock(&self.contents)
    }
}

/// Runs `work` in the background for as long as the handle is kept.
pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(work))
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Every item of a collection, and the version at which it was read.
pub async fn list<T: DeserializeOwned>(
    cluster: &Cluster,
    url: &Url,
) -> Result<(Vec<T>, String), Fault> {
    #[derive(Deserialize)]
    struct Page<T> {
        items: Option<Vec<T>>,
        metadata: Position,
    }
    #[derive(Deserialize, Default)]
    #[serde(default, rename_all = "camelCase")]
    struct Position {
        resource_version: String,
        r#continue: String,
    }

    let first = url.clone().with("limit", PAGE);
    let (mut items, mut url) = (Vec::new(), first.clone());
    loop {
        let page: Page<T> = api::get(&cluster.client(), &url).await?;
        items.extend(page.items.into_iter().flatten());
        if page.metadata.r#continue.is_empty() {
            return Ok((items, page.metadata.resource_version));
        }
        url = first.clone().with("continue", page.metadata.r#continue);
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
enum Change<T> {
    #[serde(alias = "ADDED")]
    Modified(T),
    Deleted(T),
    Bookmark {
        metadata: Box<Meta>,
    },
    Error {
        code: u16,
        #[serde(default)]
        message: String,
    },
}

struct Follower<T> {
    cluster: Cluster,
    url: Url,
    contents: Arc<Mutex<Contents<T>>>,
    bell: Bell,
    /// Where the next watch resumes; none if a list has to come first.
    version: Option<String>,
}

impl<T: Item> Follower<T> {
    async fn run(mut self) {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            match self.follow().await {
                Ok(()) => {}
                Err(fault) if fault.code == 410 => self.version = None,
                Err(fault) => {
                    tracing::debug!("watch of {:?}: {fault}", self.url);
                    // After a restore from backup, the server may never reach the old version.
                    self.version = None;
                    self.edit(|contents| contents.fault = Some(fault));
                }
            }
            if began.elapsed() > Duration::from_secs(5) {
                backoff.reset();
            }
            backoff.pause().await;
        }
    }

    async fn follow(&mut self) -> Result<(), Fault> {
        let version = match &self.version {
            Some(version) => version.clone(),
            None => self.relist().await?,
        };
        let url = (self.url.clone().with("watch", true))
            .with("resourceVersion", version)
            .with("allowWatchBookmarks", true)
            .with("timeoutSeconds", WATCH_SECONDS);
        let client = self.cluster.client();
        let mut lines = Lines::open(&client, &url, MAX_EVENT_BYTES).await?;
        let stalled = tokio::time::Instant::now() + STALLED;
        while let Ok(Ok(Some(line))) = tokio::time::timeout_at(stalled, lines.next()).await {
            self.take(serde_json::from_slice(&line).map_err(Fault::link)?)?;
        }
        Ok(())
    }

    async fn relist(&mut self) -> Result<String, Fault> {
        let (items, version) = list::<T>(&self.cluster, &self.url).await?;
        let items = items
            .into_iter()
            .map(|item| (item.meta().name.clone(), Arc::new(item)))
            .collect();
        self.edit(|contents| {
            *contents = Contents {
                items,
                listed: true,
                fault: None,
            }
        });
        Ok(self.version.insert(version).clone())
    }

    fn take(&mut self, change: Change<T>) -> Result<(), Fault> {
        let version = match change {
            Change::Error { code, message } => return Err(Fault { code, message }),
            Change::Bookmark { metadata } => metadata.resource_version,
            Change::Deleted(item) => {
                self.edit(|contents| drop(contents.items.remove(&item.meta().name)));
                item.meta().resource_version.clone()
            }
            Change::Modified(item) => {
                let (name, version) = (
                    item.meta().name.clone(),
                    item.meta().resource_version.clone(),
                );
                self.edit(|contents| drop(contents.items.insert(name, Arc::new(item))));
                version
            }
        };
        self.version = Some(version);
        Ok(())
    }

    fn edit(&self, change: impl FnOnce(&mut Contents<T>)) {
        change(&mut lock(&self.contents));
        self.bell.send_replace(());
    }
}
