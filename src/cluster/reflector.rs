//! A local copy of one collection, kept current by one watch.
//!
//! It starts from a consistent list, so it is never older than a write that came before it. A
//! dropped watch resumes where it was, and an expired one lists again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{ApiError, Backoff, Cluster, Request};

use crate::mutex::lock;

/// The server ends each watch after this long, so one that lasts longer has stalled.
const WATCH_SECONDS: u64 = 60;
const STALLED: Duration = Duration::from_secs(WATCH_SECONDS + 10);
/// Far above etcd's limit for one object.
const MAX_EVENT_BYTES: usize = 16 << 20;
const PAGE: usize = 500;

/// Signals each change to the reflectors that share it.
pub type Changed = watch::Sender<()>;

/// What a reflector keeps of each object. Fields that the type does not name are dropped on reading.
pub trait Item: DeserializeOwned + Send + Sync + 'static {
    fn name(&self) -> &str;
    fn resource_version(&self) -> &str;
}

impl Item for Value {
    fn name(&self) -> &str {
        self["metadata"]["name"].as_str().unwrap_or_default()
    }

    fn resource_version(&self) -> &str {
        self["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default()
    }
}

/// Watches in the background until it is dropped.
pub struct Reflector<T> {
    contents: Arc<Mutex<Contents<T>>>,
    _task: AbortOnDropHandle<()>,
}

pub struct Contents<T> {
    /// By name. An item is replaced whenever it changes.
    pub items: BTreeMap<String, Arc<T>>,
    /// False until the first list has arrived.
    pub listed: bool,
    /// Why the copy may be out of date.
    pub error: Option<ApiError>,
}

impl<T> Contents<T> {
    pub fn has_answer(&self) -> bool {
        self.listed || self.error.is_some()
    }
}

impl<T: Item> Reflector<T> {
    /// `request` gets a collection of one namespace. It may have selectors, or ask for metadata only.
    pub fn start(cluster: &Cluster, request: Request, changed: &Changed) -> Self {
        let contents = Arc::new(Mutex::new(Contents {
            items: BTreeMap::new(),
            listed: false,
            error: None,
        }));
        let list_watch = ListWatch {
            cluster: cluster.clone(),
            request,
            contents: contents.clone(),
            changed: changed.clone(),
            version: None,
        };
        Self {
            contents,
            _task: AbortOnDropHandle::new(tokio::spawn(list_watch.run())),
        }
    }

    pub fn read(&self) -> MutexGuard<'_, Contents<T>> {
        lock(&self.contents)
    }
}

impl Cluster {
    /// Every item of a collection, and the version at which it was read. It does not retry.
    pub async fn list_once<T: DeserializeOwned>(
        &self,
        request: &Request,
    ) -> Result<(Vec<T>, String), ApiError> {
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

        let first = request.clone().for_list().query("limit", PAGE);
        let (mut items, mut request) = (Vec::new(), first.clone());
        loop {
            let page: Page<T> = self.read_once(&request).await?;
            items.extend(page.items.into_iter().flatten());
            if page.metadata.r#continue.is_empty() {
                return Ok((items, page.metadata.resource_version));
            }
            request = first.clone().query("continue", page.metadata.r#continue);
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
enum Change<T> {
    #[serde(alias = "ADDED")]
    Modified(T),
    Deleted(T),
    Bookmark(Value),
    Error {
        code: u16,
        #[serde(default)]
        message: String,
    },
}

struct ListWatch<T> {
    cluster: Cluster,
    request: Request,
    contents: Arc<Mutex<Contents<T>>>,
    changed: Changed,
    /// Where the next watch resumes; none if a list has to come first.
    version: Option<String>,
}

impl<T: Item> ListWatch<T> {
    async fn run(mut self) {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            match self.follow().await {
                Ok(()) => {}
                Err(error) if error.code == 410 => self.version = None,
                Err(error) => {
                    tracing::debug!("watch of {}: {error}", self.request.uri);
                    // After a restore from backup, the server may never reach the old version.
                    self.version = None;
                    self.edit(|contents| contents.error = Some(error));
                }
            }
            if began.elapsed() > Duration::from_secs(5) {
                backoff = Backoff::default();
            }
            backoff.pause().await;
        }
    }

    async fn follow(&mut self) -> Result<(), ApiError> {
        let version = match &self.version {
            Some(version) => version.clone(),
            None => self.relist().await?,
        };
        let request = (self.request.clone().query("watch", true))
            .query("resourceVersion", version)
            .query("allowWatchBookmarks", true)
            .query("timeoutSeconds", WATCH_SECONDS);
        let mut lines = self.cluster.lines(&request, MAX_EVENT_BYTES).await?;
        let stalled = tokio::time::Instant::now() + STALLED;
        while let Ok(Ok(Some(line))) = tokio::time::timeout_at(stalled, lines.next()).await {
            self.take(serde_json::from_slice(&line).map_err(ApiError::broken)?)?;
        }
        Ok(())
    }

    async fn relist(&mut self) -> Result<String, ApiError> {
        let (items, version) = self.cluster.list_once::<T>(&self.request).await?;
        let items = items
            .into_iter()
            .map(|item| (item.name().to_owned(), Arc::new(item)))
            .collect();
        self.edit(|contents| {
            *contents = Contents {
                items,
                listed: true,
                error: None,
            }
        });
        Ok(self.version.insert(version).clone())
    }

    fn take(&mut self, change: Change<T>) -> Result<(), ApiError> {
        let version = match change {
            Change::Error { code, message } => return Err(ApiError::with_status(code, message)),
            Change::Bookmark(mark) => mark.resource_version().to_owned(),
            Change::Deleted(item) => {
                self.edit(|contents| drop(contents.items.remove(item.name())));
                item.resource_version().to_owned()
            }
            Change::Modified(item) => {
                let (name, version) = (item.name().to_owned(), item.resource_version().to_owned());
                self.edit(|contents| drop(contents.items.insert(name, Arc::new(item))));
                version
            }
        };
        self.version = Some(version);
        Ok(())
    }

    fn edit(&self, change: impl FnOnce(&mut Contents<T>)) {
        change(&mut lock(&self.contents));
        self.changed.send_replace(());
    }
}
