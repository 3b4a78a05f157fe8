//! The folders that the system watches for us, and what an event in one of them means.
//!
//! Only folders are watched, since a save by rename replaces the file. On Linux each is watched
//! alone, so that a folder that is filtered out costs nothing. macOS allows few watches, and on
//! Windows a watch keeps the folders above it from being renamed. So there, one watch covers a
//! whole tree, and the events of folders that are filtered out are dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc::Sender;

use notify::{ErrorKind, EventKindMask, PathOp, RecommendedWatcher, Watcher, WatcherKind};

use super::scan::Scan;
use super::scope::{below, outermost, take_below};
use super::worker::Message;

/// The number of names in `/home/user` or `C:\Users\user`.
const HOME_DEPTH: usize = 2;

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
    watches_trees: bool,
    /// The folders whose events are needed.
    covered: BTreeMap<PathBuf, ()>,
    /// The system's watches, and whether each covers all that is below it.
    watched: BTreeMap<PathBuf, bool>,
    /// A real entry, and the followed paths that depend on it.
    dependents: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl Subscriptions {
    pub fn new(backend: Backend, system: WatcherKind) -> Self {
        Self {
            backend,
            watches_trees: matches!(
                system,
                WatcherKind::Fsevent | WatcherKind::ReadDirectoryChangesWatcher
            ),
            covered: BTreeMap::new(),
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
        let any = !take_below(&mut self.covered, real).is_empty();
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
        let covered = self.wanted(scan);
        let watched = self.watches_for(&covered, scan);
        let is_kept = |path: &PathBuf| watched.get(path) == self.watched.get(path);
        let gone = self.watched.keys().filter(|path| !is_kept(path));
        let mut changes: Vec<_> = gone.map(PathOp::unwatch).collect();
        let mut new: Vec<_> = (covered.keys())
            .filter(|path| !self.covered.contains_key(*path))
            .cloned()
            .collect();
        for (path, is_tree) in watched.iter().filter(|(path, _)| !is_kept(path)) {
            changes.push(match is_tree {
                true => PathOp::watch_recursive(path),
                false => PathOp::watch_non_recursive(path),
            });
            new.extend(self.covered.contains_key(path).then(|| path.clone()));
        }
        (self.covered, self.watched) = (covered, watched);
        self.apply(changes)?;
        Ok(new)
    }

    /// A folder that only holds the root of a tree, or that is near the top, may be large and busy.
    /// So it is watched alone.
    fn watches_for(&self, folders: &BTreeMap<PathBuf, ()>, scan: &Scan) -> BTreeMap<PathBuf, bool> {
        let mut watches = BTreeMap::from_iter(folders.keys().map(|path| (path.clone(), false)));
        if !self.watches_trees {
            return watches;
        }
        let mut trees: BTreeSet<_> = scan.folders.values().cloned().collect();
        let files = self.dependents.keys().filter(|it| !trees.contains(*it));
        let holders = files.filter_map(|file| file.parent());
        let holders: Vec<_> = holders.filter(|it| is_below_home(it)).collect();
        trees.extend(holders.into_iter().map(Path::to_owned));
        for root in outermost(trees) {
            take_below(&mut watches, &root);
            watches.insert(root, true);
        }
        watches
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
                top.is_some_and(|top| up.starts_with(top)) || (is_below_home(up) && !holds_all(up))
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

fn is_below_home(folder: &Path) -> bool {
    let names = folder.components();
    names
        .filter(|it| matches!(it, Component::Normal(_)))
        .count()
        > HOME_DEPTH
}
