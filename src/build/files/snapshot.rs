//! A file set as it is on disk at one moment, and its digest.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::FileSet;
use super::tree::unless_gone;
use crate::error::Result;
use crate::platform;

/// Some file systems keep time this coarsely, so a younger file could change and keep its stamp.
const CLOCK_TICK: Duration = Duration::from_secs(3);
/// Patterns may choose other files through each link to one folder. The limit ends cycles.
const MAX_WAYS_IN: usize = 16;

/// Differs after any change to a file, even one that restores its modification time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    changed: i64,
    modified: i64,
    size: u64,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        let (inode, changed) = platform::change_stamp(metadata);
        Self {
            inode,
            changed,
            modified: metadata.modified().map_or(0, nanoseconds),
            size: metadata.len(),
        }
    }
}

pub struct Snapshot {
    entries: BTreeMap<PathBuf, Metadata>,
    /// The set that was asked for, with whatever its links lead to.
    pub files: FileSet,
    taken: SystemTime,
}

impl Snapshot {
    pub fn take(files: &FileSet) -> Result<Self> {
        let mut snapshot = Self {
            entries: BTreeMap::new(),
            files: FileSet::default(),
            taken: SystemTime::now(),
        };
        let (mut pending, mut followed) = (vec![files.clone()], HashMap::new());
        while let Some(set) = pending.pop() {
            for (target, linked) in snapshot.add(&set)? {
                let ways: &mut Vec<FileSet> = followed.entry(target).or_default();
                if ways.len() < MAX_WAYS_IN && !ways.contains(&linked) {
                    ways.push(linked.clone());
                    pending.push(linked);
                }
            }
            snapshot.files.extend(set);
        }
        Ok(snapshot)
    }

    fn add(&mut self, set: &FileSet) -> Result<Vec<(PathBuf, FileSet)>> {
        let mut linked = Vec::new();
        for tree in &set.trees {
            linked.extend(tree.walk(|path, metadata| {
                self.entries.insert(path, metadata);
            })?);
        }
        for path in &set.files {
            let Some(metadata) = unless_gone(fs_err::symlink_metadata(path))? else {
                continue;
            };
            if let Some(target) = metadata
                .is_symlink()
                .then(|| path.canonicalize().ok())
                .flatten()
            {
                linked.push((target.clone(), FileSet::named([target], &[])));
            }
            self.entries.insert(path.clone(), metadata);
        }
        Ok(linked)
    }

    /// Covers each entry's path from `base`, kind, mode and content.
    pub fn digest(&self, base: &Path, hashes: &mut Hashes) -> Result<String> {
        let (mut digest, mut known) = (Sha256::new(), HashMap::new());
        for (path, metadata) in &self.entries {
            let content = if metadata.is_file() {
                let name = path.to_string_lossy().into_owned();
                let hashed = hashes.of(path, &name, Stamp::of(metadata), self.taken)?;
                known.entry(name).insert_entry(hashed).get().hash.clone()
            } else if metadata.is_symlink() {
                format!("-> {:?}", unless_gone(fs_err::read_link(path))?)
            } else {
                metadata.is_dir().to_string()
            };
            digest.update(
                path.strip_prefix(base)
                    .unwrap_or(path)
                    .as_os_str()
                    .as_encoded_bytes(),
            );
            digest.update(format!(
                "\0{:o}\0{content}\0",
                platform::file_mode(metadata)
            ));
        }
        hashes.known = known;
        Ok(hex::encode(digest.finalize()))
    }

    /// What was added, removed or written to since, even if it was put back as it had been.
    pub fn touched_by<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = &'a Path> {
        let added = later
            .entries
            .keys()
            .filter(|path| !self.entries.contains_key(*path));
        let changed = self.entries.iter().filter(|(path, before)| {
            !later
                .entries
                .get(*path)
                .is_some_and(|now| is_same(before, now))
        });
        added
            .chain(changed.map(|(path, _)| path))
            .map(PathBuf::as_path)
    }

    pub fn entries(&self) -> &BTreeMap<PathBuf, Metadata> {
        &self.entries
    }

    pub fn regular_files(&self) -> impl Iterator<Item = &Path> {
        self.entries
            .iter()
            .filter(|(_, metadata)| metadata.is_file())
            .map(|(path, _)| path.as_path())
    }

    /// Whether `path` may have changed since. A folder may always have lost a file.
    pub fn is_behind_on(&self, path: &Path) -> bool {
        match (self.entries.get(path), path.symlink_metadata()) {
            (Some(before), Ok(now)) => {
                // A file system that keeps whole seconds gives two quick saves the same stamp.
                let is_coarse = Stamp::of(&now).changed % 1_000_000_000 == 0;
                now.is_dir() || is_coarse || !is_same(before, &now)
            }
            (None, Ok(_)) => true,
            (_, Err(_)) => self
                .entries
                .range(path.to_owned()..)
                .next()
                .is_some_and(|(first, _)| first.starts_with(path)),
        }
    }
}

/// A folder's own times change with the ignored files in it, so they say nothing.
fn is_same(before: &Metadata, now: &Metadata) -> bool {
    (before.is_dir() && now.is_dir()) || Stamp::of(before) == Stamp::of(now)
}

/// The hash of each file as it was last read, so that an unchanged file is not read again.
#[derive(Default, Serialize, Deserialize)]
pub struct Hashes {
    known: HashMap<String, Hashed>,
    /// Files whose content changed while their size and modification time did not.
    #[serde(skip)]
    pub disguised: Vec<PathBuf>,
    #[serde(skip)]
    pub is_unsaved: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Hashed {
    stamp: Stamp,
    hash: String,
    /// The file was old enough for its stamp to be trusted.
    settled: bool,
}

impl Hashes {
    fn of(&mut self, path: &Path, name: &str, stamp: Stamp, now: SystemTime) -> Result<Hashed> {
        let before = self.known.get(name);
        if let Some(known) = before.filter(|known| known.settled && known.stamp == stamp) {
            return Ok(known.clone());
        }
        let mut digest = Sha256::new();
        unless_gone(read_into(path, &mut digest))?;
        let hash = hex::encode(digest.finalize());
        let looks_the_same = |known: &Hashed| {
            (known.stamp.size, known.stamp.modified) == (stamp.size, stamp.modified)
        };
        if before.is_some_and(|known| known.hash != hash && looks_the_same(known)) {
            self.disguised.push(path.to_owned());
        }
        let settled = stamp.changed < nanoseconds(now - CLOCK_TICK);
        self.is_unsaved |=
            settled || before.is_none_or(|known| known.stamp != stamp || known.hash != hash);
        Ok(Hashed {
            stamp,
            hash,
            settled,
        })
    }
}

pub fn read_into(path: &Path, digest: &mut impl Digest) -> std::io::Result<()> {
    let (mut file, mut buffer) = (fs_err::File::open(path)?, [0; 1 << 15]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(()),
            count => digest.update(&buffer[..count]),
        }
    }
}

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| {
        i64::try_from(since.as_nanos()).unwrap_or(i64::MAX)
    })
}
