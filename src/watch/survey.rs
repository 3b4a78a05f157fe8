//! What is on the disk now, for the followed paths at and below some path.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::scope::{Scope, Tree, below};
use crate::platform;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// File times come from a clock that lags the real one by up to a scheduler tick.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// Differs after any edit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    changed: i64,
    length: Option<u64>,
}

impl Stamp {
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
        let stamp = Self::of(own);
        match own.is_symlink().then(|| path.metadata()) {
            Some(Ok(target)) if target.is_file() => {
                let mut target = Self::of(&target);
                target.changed = target.changed.max(stamp.changed);
                target
            }
            _ if own.is_dir() => Self::default(),
            _ => stamp,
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
pub struct Survey {
    pub files: BTreeMap<PathBuf, Stamp>,
    /// The folders of trees, and where each really is.
    pub folders: BTreeMap<PathBuf, PathBuf>,
    /// For each file input, tree root and link: the entries on which it depends.
    pub routes: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl Survey {
    pub fn take(scope: &Scope, top: &Path) -> Self {
        let mut survey = Self::default();
        for (file, ()) in below(&scope.files, top) {
            survey.routes.insert(file.clone(), route(file));
            if let Ok(metadata) = file.symlink_metadata() {
                survey.add_file(file.clone(), &metadata);
            }
        }
        for tree in &scope.trees {
            if tree.root.starts_with(top) {
                survey.add_root(tree);
            } else if top.starts_with(&tree.root) {
                survey.add_part(tree, top);
            }
        }
        survey
    }

    fn add_root(&mut self, tree: &Tree) {
        let root = tree.root.clone();
        self.routes.insert(root.clone(), route(&root));
        if root.is_dir() {
            self.add_folder(tree, root);
        } else if let Ok(metadata) = root.symlink_metadata() {
            self.add_file(root, &metadata);
        }
    }

    fn add_part(&mut self, tree: &Tree, path: &Path) {
        match path.symlink_metadata() {
            Ok(found) if !tree.has(path, found.is_dir()) => {}
            Ok(found) if found.is_dir() => self.add_folder(tree, path.to_owned()),
            Ok(found) => self.add_file(path.to_owned(), &found),
            Err(_) => {}
        }
    }

    /// Links to folders are not entered, so there are no loops.
    fn add_folder(&mut self, tree: &Tree, top: PathBuf) {
        let real = route(&top).pop().unwrap_or_default();
        let mut folders = vec![(top, real)];
        while let Some((folder, real)) = folders.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    if tree.takes(&path, true) {
                        folders.push((path, real.join(entry.file_name())));
                    }
                } else if tree.takes(&path, false)
                    && let Ok(metadata) = entry.metadata()
                {
                    self.add_file(path, &metadata);
                }
            }
            self.folders.insert(folder, real);
        }
    }

    fn add_file(&mut self, path: PathBuf, metadata: &Metadata) {
        if metadata.is_symlink() && !path.is_dir() {
            self.routes.insert(path.clone(), route(&path));
        }
        let stamp = Stamp::at(&path, metadata);
        self.files.insert(path, stamp);
    }
}

/// Each link that opening `path` passes through, then where it ends or the first missing step.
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
