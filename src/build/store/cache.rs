//! Remembers which image each set of inputs gave. An entry is only a lead: the image is looked up before use.
//!
//! Files are replaced whole and under a lock, so neither a kill nor a second devloop can damage one.
//! A cache that cannot be read or written costs time, and never fails a build.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::build::files::Hashes;
use crate::build::image_config::ImageConfig;
use crate::error::Error;
use crate::event::Reporter;
use crate::location::{absolute, shown};
use crate::mutex::lock;
use crate::platform;

/// In the default file's name too, so that releases with different formats never share one.
const VERSION: u32 = 1;
const MAX_IMAGES: usize = 1000;
const MAX_BASES: usize = 100;
const BASE_LIFETIME_SECONDS: i64 = 24 * 60 * 60;
/// Offline, each question to a registry takes seconds to fail.
const BASE_RETRY: Duration = Duration::from_secs(300);
const LOCK_RETRY: Duration = Duration::from_millis(50);

type ChangeStamp = (u64, i64);

/// Where a built image is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// In the engine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// In a registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// Both maps run from oldest to newest.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Contents {
    devloop_cache: u32,
    images: IndexMap<String, Record>,
    bases: IndexMap<String, Base>,
}

#[derive(Serialize, Deserialize)]
struct Base {
    fetched: i64,
    config: ImageConfig,
}

pub struct Cache {
    folder: Option<PathBuf>,
    file: Option<PathBuf>,
    /// As last read, with the stamp that the file had.
    read: Mutex<(Option<ChangeStamp>, Arc<Contents>)>,
    /// Bases whose registries did not answer, and when. Not stored.
    unanswered: Mutex<HashMap<String, Instant>>,
    reporter: Reporter,
    warned: Once,
}

impl Cache {
    pub fn open(given_file: Option<&Path>, reporter: &Reporter) -> Self {
        let folder = platform::cache_dir().map(|folder| folder.join("build"));
        let default_file = || Some(folder.as_ref()?.join(format!("images-v{VERSION}.json")));
        let file = given_file
            .map(|file| own_file(absolute(file), reporter))
            .or_else(default_file);
        Self {
            folder,
            file,
            read: Mutex::default(),
            unanswered: Mutex::default(),
            reporter: reporter.clone(),
            warned: Once::new(),
        }
    }

    pub fn image(&self, key: &str) -> Option<Record> {
        self.contents().images.get(key).cloned()
    }

    pub fn keep_image(&self, key: String, record: Record) {
        self.update(|contents| add_newest(&mut contents.images, key, record, MAX_IMAGES));
    }

    /// The config of an image in a registry, and whether it was fetched lately.
    pub(super) fn base(&self, image: &str) -> Option<(ImageConfig, bool)> {
        let contents = self.contents();
        let base = contents.bases.get(image)?;
        Some((
            base.config.clone(),
            jiff::Timestamp::now()
                .as_second()
                .saturating_sub(base.fetched)
                < BASE_LIFETIME_SECONDS,
        ))
    }

    pub(super) fn keep_base(&self, image: String, config: ImageConfig) {
        let base = Base {
            fetched: jiff::Timestamp::now().as_second(),
            config,
        };
        self.update(|contents| add_newest(&mut contents.bases, image, base, MAX_BASES));
    }

    pub(super) fn note_unanswered(&self, image: String) {
        lock(&self.unanswered).insert(image, Instant::now());
    }

    pub(super) fn was_unanswered_lately(&self, image: &str) -> bool {
        lock(&self.unanswered)
            .get(image)
            .is_some_and(|when| when.elapsed() < BASE_RETRY)
    }

    pub fn hashes(&self, owner: &str) -> Hashes {
        self.file_for("files", owner)
            .and_then(|file| read_json(&file))
            .unwrap_or_default()
    }

    pub fn keep_hashes(&self, owner: &str, hashes: &Hashes) {
        if let Some(file) = self.file_for("files", owner) {
            self.warn_of(write_json(&file, hashes));
        }
    }

    /// Keeps every other devloop away from `name` until the file is dropped, or this one is killed.
    pub async fn lock(&self, name: &str, on_wait: impl FnOnce()) -> Option<File> {
        let file = self.warn_of(open_lock(&self.file_for("locks", name)?))?;
        let mut on_wait = Some(on_wait);
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            on_wait.take().into_iter().for_each(|on_wait| on_wait());
            tokio::time::sleep(LOCK_RETRY).await;
        }
        Some(file)
    }

    fn contents(&self) -> Arc<Contents> {
        let stamp = self
            .file
            .as_ref()
            .and_then(|file| file.metadata().ok())
            .map(|found| platform::change_stamp(&found));
        let mut read = lock(&self.read);
        if read.0 != stamp {
            *read = (
                stamp,
                Arc::new(
                    self.file
                        .as_deref()
                        .and_then(read_contents)
                        .unwrap_or_default(),
                ),
            );
        }
        read.1.clone()
    }

    fn update(&self, change: impl FnOnce(&mut Contents)) {
        let Some(file) = &self.file else { return };
        // Without the lock, the worst that can happen is that another devloop's entry is lost.
        let lock_file = self
            .file_for("locks", &file.to_string_lossy())
            .and_then(|path| open_lock(&path).ok());
        let _held = lock_file.filter(|lock| lock.lock().is_ok());
        let mut contents = Contents {
            devloop_cache: VERSION,
            ..read_contents(file).unwrap_or_default()
        };
        change(&mut contents);
        self.warn_of(write_json(file, &contents));
        *lock(&self.read) = Default::default();
    }

    fn file_for(&self, kind: &str, owner: &str) -> Option<PathBuf> {
        Some(
            self.folder
                .as_ref()?
                .join(format!("{kind}-v{VERSION}"))
                .join(hex::encode(Sha256::digest(owner))),
        )
    }

    fn warn_of<T>(&self, outcome: io::Result<T>) -> Option<T> {
        let warn = |error: &io::Error| {
            self.reporter
                .warn(Error::new(format!("cannot write the build cache: {error}")))
        };
        outcome
            .inspect_err(|error| self.warned.call_once(|| warn(error)))
            .ok()
    }
}

/// A file that holds anything else, such as Skaffold's cache, is left as it is.
fn own_file(given: PathBuf, reporter: &Reporter) -> PathBuf {
    let is_free = given
        .metadata()
        .map_or(true, |found| found.is_file() && found.len() == 0);
    if is_free || read_contents(&given).is_some() {
        return given;
    }
    let beside = given.with_added_extension(format!("devloop-v{VERSION}"));
    reporter.notice(format!(
        "{} is not devloop's cache; using {}",
        shown(&given).display(),
        shown(&beside).display()
    ));
    beside
}

fn add_newest<T>(entries: &mut IndexMap<String, T>, key: String, value: T, limit: usize) {
    entries.shift_remove(&key);
    entries.insert(key, value);
    entries.drain(..entries.len().saturating_sub(limit));
}

fn read_contents(file: &Path) -> Option<Contents> {
    read_json(file).filter(|contents: &Contents| contents.devloop_cache == VERSION)
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&crate::text::read_bytes(file).ok()?).ok()
}

fn write_json(file: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(made_parent(file)?)?;
    new.write_all(&serde_json::to_vec(value)?)?;
    new.persist(file).map(drop).map_err(|failure| failure.error)
}

fn open_lock(file: &Path) -> io::Result<File> {
    made_parent(file)?;
    Ok(fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .open(file)?
        .into())
}

fn made_parent(file: &Path) -> io::Result<&Path> {
    let parent = file.parent().unwrap_or(file);
    fs_err::create_dir_all(parent).map(|()| parent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_entries_go_first() {
        let mut entries = IndexMap::new();
        for key in ["a", "b", "a", "c"] {
            add_newest(&mut entries, key.to_owned(), (), 2);
        }
        assert_eq!(Vec::from_iter(entries.keys()), ["a", "c"]);
    }

    #[test]
    fn a_file_of_another_tool_or_release_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("cache");
        let cases = [
            ("", "cache"),
            (
                r#"{"devloopCache":1,"images":{"k":{"id":"sha256:1"}},"bases":{}}"#,
                "cache",
            ),
            (
                r#"{"devloopCache":2,"images":{},"bases":{}}"#,
                "cache.devloop-v1",
            ),
            ("abc:\n  id: sha256:1\n", "cache.devloop-v1"),
        ];
        for (text, used) in cases {
            std::fs::write(&file, text).unwrap();
            assert_eq!(
                own_file(file.clone(), &Reporter::default()),
                folder.path().join(used),
                "{text}"
            );
        }
    }
}
