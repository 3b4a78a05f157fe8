//! An image's files as a container sees them, and how two images differ.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::image::helper::{Changes, Entry, Kind};

/// Updates are sent uncompressed, so beyond this size a push is no slower.
const MOST_BYTES: u64 = 100 << 20;
/// A container has these from its runtime or from the helper, whatever its image holds.
const NOT_THE_IMAGES: [&str; 10] = [
    "/.devloop",
    "/.dockerenv",
    "/dev",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/mtab",
    "/etc/resolv.conf",
    "/proc",
    "/run/.containerenv",
    "/sys",
];

/// By absolute path, without the root itself.
#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<String, Entry>);

impl Tree {
    pub fn insert(&mut self, path: String, entry: Entry) {
        if !NOT_THE_IMAGES.iter().any(|it| is_within(&path, it)) {
            self.0.insert(path, entry);
        }
    }

    pub fn remove_below(&mut self, folder: &str) {
        // The character after `/` is `0`.
        let below = format!("{folder}/")..format!("{folder}0");
        self.0.extract_if(below, |_, _| true).for_each(drop);
    }

    /// The empty path is the root.
    pub fn has_folder(&self, path: &str) -> bool {
        path.is_empty() || self.0.get(path).is_some_and(|it| it.kind == Kind::Folder)
    }

    pub fn apply(&mut self, changes: &Changes) {
        for (path, change) in changes {
            match change {
                Some(entry) => self.insert(path.clone(), entry.clone()),
                None => drop(self.0.remove(path)),
            }
        }
    }

    /// Times do not count: a copied file is dated when it arrives.
    pub fn changes_from(&self, old: &Self) -> Result<Changes, String> {
        let gone = old.0.keys().filter(|path| !self.0.contains_key(*path));
        let mut changes: Changes = gone.map(|path| (path.clone(), None)).collect();
        let mut bytes = 0;
        for (path, entry) in &self.0 {
            if old.0.get(path).is_some_and(|old| is_same(old, entry)) {
                continue;
            }
            if entry.kind == Kind::Special || entry.content.is_none() {
                return Err(format!("{path} is a special file, or has capabilities"));
            }
            bytes += entry.size;
            check_size(bytes)?;
            // A slice would keep the archive of the whole image in memory.
            let content = entry.content.as_deref().map(Bytes::copy_from_slice);
            let entry = Entry {
                content,
                ..entry.clone()
            };
            changes.insert(path.clone(), Some(entry));
        }
        let mut paths = changes.keys();
        match paths.find(|path| path.contains(char::REPLACEMENT_CHARACTER)) {
            Some(path) => Err(format!("the name of {path} is not UTF-8")),
            None => Ok(changes),
        }
    }
}

pub fn is_same(a: &Entry, b: &Entry) -> bool {
    let attributes = |it: &Entry| (it.kind, it.mode, it.uid, it.gid, it.size);
    let is_one_file = a.stamp.is_some() && a.stamp == b.stamp;
    attributes(a) == attributes(b)
        && (is_one_file || (a.content.is_some() && a.content == b.content))
}

pub fn is_within(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The root is the empty path.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn check_size(bytes: u64) -> Result<(), String> {
    match bytes > MOST_BYTES {
        true => Err(format!("more than {} MiB have changed", MOST_BYTES >> 20)),
        false => Ok(()),
    }
}
