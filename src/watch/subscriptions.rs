//! The folders that the system watches for us, and what an event in one of them means.
//!
//! Only folders are watched, since a save by rename replaces the file. Each is watched alone, so
//! that a folder that is filtered out costs nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use notify::{ErrorKind, EventKindMask, PathOp, RecommendedWatcher, Watcher, WatcherKind};

use super::scan::Scan;
use super::scope::{below, take_below};
use super::worker::Message;

/// The number of components in `/home/user`.
const HOME_DEPTH: usize = 3;

pub type Backend = Box<dyn Watcher + Send>;

pub fn system_backend(worker: Sender<Message>) -> notify::Result<Backend> {
    // Reads are left out, or a build would start the next one.
    let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
    let relay = move |event| drop(worker.send(Message::Event(event)));
    let config = notify::Config::default().with_event_kinds(kinds);
    Ok(Box::new(RecommendedWatcher::new(relay, config)?))
}

/// Whether the system says when a writer closes its file.
pub fn reports_closing() -> bool {
    RecommendedWatcher::kind() == WatcherKind::Inotify
}

pub struct Subscriptions {
    backend: Backend,
    watched: BTreeMap<PathBuf, ()>,
    /// A real entry, and the followed paths that depend on it.
    dependents: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl Subscriptions {
    pub fn new(backend: Backend) -> Self {
        Self {
            backend,
            watched: BTreeMap::new(),
            dependents: BTreeMap::new(),
        }
    }

    /// Paths in a followed tree or file that are this real path under another name.
    pub fn aliases<'a>(&'a self, real: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
        real.ancestors().flat_map(move |entry| {
            let rest = real.strip_prefix(entry).unwrap_or(real);
            let followed = self.dependents.get(entry).into_iter().flatten();
            followed.map(move |path| path.iter().chain(rest).collect())
        })
    }

    /// The followed files and roots that are reached through this real path.
    pub fn reached_through<'a>(&'a self, real: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        below(&self.dependents, real).flat_map(|(_, followed)| followed)
    }

    /// A watch stays with a folder that moves, and ends with one that is removed. True if there
    /// was one at or below this path.
    pub fn forget(&mut self, real: &Path) -> bool {
        let gone = take_below(&mut self.watched, real);
        let any = !gone.is_empty();
        let _ = self.apply(gone.into_keys().map(PathOp::unwatch).collect());
        any
    }

    /// Watches what the scan needs, and returns the folders that were not watched before.
    pub fn update(&mut self, scan: &Scan) -> notify::Result<Vec<PathBuf>> {
        self.dependents.clear();
        for (path, entries) in &scan.routes {
            for entry in entries {
                let followed = self.dependents.entry(entry.clone()).or_default();
                followed.push(path.clone());
            }
        }
        let wanted = self.wanted(scan);
        let old = std::mem::replace(&mut self.watched, wanted);
        let new = self.watched.keys().filter(|path| !old.contains_key(*path));
        let new: Vec<_> = new.cloned().collect();
        let gone = old.keys().filter(|path| !self.watched.contains_key(*path));
        let mut changes: Vec<_> = gone.map(PathOp::unwatch).collect();
        changes.extend(new.iter().map(PathOp::watch_non_recursive));
        self.apply(changes)?;
        Ok(new)
    }

    fn wanted(&self, scan: &Scan) -> BTreeMap<PathBuf, ()> {
        let parents = self.dependents.keys().filter_map(|entry| entry.parent());
        // Links at the very top, such as /tmp on macOS, do not change, and the top is busy.
        let parents: BTreeSet<_> = parents.filter(|path| path.parent().is_some()).collect();
        let mut wanted = BTreeMap::from_iter(scan.folders.values().map(|it| (it.clone(), ())));
        // A watch gets no event when a folder above it is replaced. So the folders between the
        // inputs are watched too, but not busy ones near the top, such as the user's home.
        let holds_all = |folder: &Path| {
            let mut ends = parents.first().into_iter().chain(parents.last());
            ends.all(|parent| parent.starts_with(folder))
        };
        for parent in &parents {
            let top = parent.ancestors().filter(|up| parents.contains(up)).last();
            let between = parent.ancestors().take_while(|up| {
                top.is_some_and(|top| up.starts_with(top))
                    || (up.components().count() > HOME_DEPTH && !holds_all(up))
            });
            wanted.extend(between.map(|folder| (folder.to_owned(), ())));
        }
        wanted
    }

    /// A folder that is gone or closed to us is not an error, because its parent's events cover it.
    fn apply(&mut self, mut changes: Vec<PathOp>) -> notify::Result<()> {
        while !changes.is_empty() {
            let Err(failure) = self.backend.update_paths(changes) else {
                break;
            };
            if failure.origin.is_none() || matches!(failure.source.kind, ErrorKind::MaxFilesWatch) {
                return Err(failure.source);
            }
            if let Some(PathOp::Watch(folder, _)) = &failure.origin
                && matches!(failure.source.kind, ErrorKind::PathNotFound)
            {
                self.watched.remove(folder);
            }
            changes = failure.remaining;
        }
        Ok(())
    }
}
