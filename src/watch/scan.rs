//! Reads the state of the followed files at and below some path.

use std::collections::BTreeMap;
use std::fs::{FileType, Metadata};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::scope::{Scope, Tree, below};
use crate::platform;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// File times come from a clock that lags the real one by up to a scheduler tick.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// Metadata that differs after any edit of a file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FileState {
    inode: u64,
    changed: i64,
    length: Option<u64>,
}

impl FileState {
    pub fn of(metadata: &Metadata) -> Self {
        let (inode, changed) = platform::change_stamp(metadata);
        Self {
            inode,
            changed,
            length: metadata.is_file().then_some(metadata.len()),
        }
    }

    /// A link to a file counts as that file, and as changed when either is.
    fn at(path: &Path, own: &Metadata) -> Self {
        let state = Self::of(own);
        match own.is_symlink().then(|| path.metadata()) {
            Some(Ok(target)) if target.is_file() => {
                let mut target = Self::of(&target);
                target.changed = target.changed.max(state.changed);
                target
            }
            _ if own.is_dir() => Self::default(),
            _ => state,
        }
    }

    pub fn is_empty(self) -> bool {
        self.length == Some(0)
    }

    pub fn is_since(self, time: SystemTime) -> bool {
        let time = time.duration_since(SystemTime::UNIX_EPOCH);
        let time = time.unwrap_or_default().saturating_sub(CLOCK_LAG);
        u128::try_from(self.changed).is_ok_and(|changed| changed >= time.as_nanos())
    }
}

/// Keys are paths as the inputs spell them; values that are paths have no links in them.
#[derive(Default)]
pub struct Scan {
    pub files: BTreeMap<PathBuf, FileState>,
    /// The folders of trees, and where each really is.
    pub folders: BTreeMap<PathBuf, PathBuf>,
    /// For each file input, tree root and link: the entries on which it depends.
    pub routes: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl Scan {
    pub fn take(scope: &Scope, top: &Path) -> Self {
        let mut scan = Self::default();
        for (file, ()) in below(&scope.files, top) {
            scan.routes.insert(file.clone(), route(file));
            if let Ok(metadata) = file.symlink_metadata() {
                scan.add_file(file.clone(), &metadata);
            }
        }
        for (root, trees) in below(&scope.trees, top) {
            scan.add_root(root, trees);
        }
        let above = scope.trees_around(top).filter(|tree| tree.root != top);
        scan.add_part(top, above);
        scan
    }

    fn add_root(&mut self, root: &Path, trees: &[Tree]) {
        self.routes.insert(root.to_owned(), route(root));
        if root.is_dir() {
            self.add_folder(root.to_owned(), trees.iter().collect());
        } else if let Ok(metadata) = root.symlink_metadata() {
            self.add_file(root.to_owned(), &metadata);
        }
    }

    /// Adds a path that is below the roots of `trees`.
    fn add_part<'a>(&mut self, path: &Path, trees: impl Iterator<Item = &'a Tree>) {
        let parent = path.parent().unwrap_or(path);
        let trees: Vec<_> = trees.filter(|tree| tree.has(parent, true)).collect();
        if let Ok(metadata) = path.symlink_metadata() {
            let entering = self.add_entry(path, metadata.file_type(), &trees);
            if !entering.is_empty() {
                self.add_folder(path.to_owned(), entering);
            }
        }
    }

    /// Lists each folder once, however many trees share it.
    fn add_folder(&mut self, top: PathBuf, trees: Vec<&Tree>) {
        let mut folders = vec![(real_path(&top), top, trees)];
        while let Some((real, folder, trees)) = folders.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let Ok(kind) = entry.file_type() else {
                    continue;
                };
                let path = entry.path();
                let entering = self.add_entry(&path, kind, &trees);
                if entering.is_empty() {
                    continue;
                }
                let real = if kind.is_symlink() {
                    real_path(&path)
                } else {
                    real.join(entry.file_name())
                };
                folders.push((real, path, entering));
            }
            self.folders.insert(folder, real);
        }
    }

    /// Adds an entry of a folder that `trees` have entered. Returns those that enter it too.
    fn add_entry<'a>(&mut self, path: &Path, kind: FileType, trees: &[&'a Tree]) -> Vec<&'a Tree> {
        let trees = trees.iter().copied();
        if kind.is_dir() {
            return trees.filter(|tree| tree.takes(path, true)).collect();
        }
        let is_link_to_folder = kind.is_symlink() && path.is_dir();
        let is_file_for = |tree: &Tree| !(is_link_to_folder && tree.follows_links);
        if trees
            .clone()
            .any(|tree| is_file_for(tree) && tree.takes(path, false))
            && let Ok(metadata) = path.symlink_metadata()
        {
            self.add_file(path.to_owned(), &metadata);
        }
        if !kind.is_symlink() || path.is_file() {
            return Vec::new();
        }
        let follows = |tree: &&Tree| {
            tree.follows_links && tree.takes(path, true) && !is_loop(path, &tree.root)
        };
        let mut following: Vec<_> = trees.filter(follows).collect();
        // A dangling link has a route too, since its folder may appear later.
        if !following.is_empty() {
            self.routes.insert(path.to_owned(), route(path));
        }
        following.retain(|_| is_link_to_folder);
        following
    }

    fn add_file(&mut self, path: PathBuf, metadata: &Metadata) {
        if metadata.is_symlink() && !path.is_dir() {
            self.routes.insert(path.clone(), route(&path));
        }
        let state = FileState::at(&path, metadata);
        self.files.insert(path, state);
    }
}

/// Whether `link` leads to a folder that a walk from `root` passes through on its way to `link`.
fn is_loop(link: &Path, root: &Path) -> bool {
    let target = real_path(link);
    let above = link.ancestors().skip(1);
    let mut walked = above.take_while(|folder| folder.starts_with(root));
    walked.any(|folder| real_path(folder) == target)
}

fn real_path(path: &Path) -> PathBuf {
    route(path).pop().unwrap_or_default()
}

/// Lists each link that opening `path` passes through, then where it ends or the first missing step.
fn route(path: &Path) -> Vec<PathBuf> {
    let steps_of = |path: &Path| -> Vec<PathBuf> {
        let steps = path.components().rev();
        steps.map(|step| step.as_os_str().into()).collect()
    };
    let (mut entries, mut real, mut steps) = (Vec::new(), PathBuf::new(), steps_of(path));
    while let Some(step) = steps.pop() {
        match step.components().next() {
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) => drop(real.pop()),
            _ => real.push(step),
        }
        match real.read_link() {
            Ok(target) if entries.len() < MAX_LINKS => {
                entries.push(real.clone());
                real.pop();
                steps.extend(steps_of(&target));
            }
            Err(_) if real.exists() => {}
            _ => break,
        }
    }
    entries.push(real);
    entries
}
