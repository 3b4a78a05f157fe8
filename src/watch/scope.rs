//! Which paths are followed. Nothing here looks at the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Filter, Input};

#[derive(Default)]
pub struct Scope {
    pub files: BTreeMap<PathBuf, ()>,
    pub trees: Vec<Tree>,
}

pub struct Tree {
    pub root: PathBuf,
    filter: Filter,
}

impl Scope {
    pub fn new(inputs: &[Input]) -> Self {
        let mut scope = Self::default();
        for input in inputs.iter().cloned() {
            match input {
                Input::File(path) => drop(scope.files.insert(path, ())),
                Input::Tree { root, filter } => scope.trees.push(Tree { root, filter }),
            }
        }
        scope
    }

    pub fn has_file(&self, path: &Path) -> bool {
        self.files.contains_key(path) || self.trees.iter().any(|tree| tree.has(path, false))
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        self.trees.iter().any(|tree| tree.has(path, true))
    }

    /// Every file and tree root.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        (self.files.keys()).chain(self.trees.iter().map(|tree| &tree.root))
    }

    /// The files and tree roots that `other` does not have.
    pub fn roots_missing_from<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a PathBuf> {
        let files = self.files.keys();
        let trees = self.trees.iter();
        let trees = trees.filter(|tree| !other.trees.iter().any(|known| known.is(tree)));
        (files.filter(|file| !other.files.contains_key(*file))).chain(trees.map(|tree| &tree.root))
    }
}

impl Tree {
    fn is(&self, other: &Self) -> bool {
        self.root == other.root && Arc::ptr_eq(&self.filter, &other.filter)
    }

    /// Whether to take this entry of a folder that was itself taken.
    pub fn takes(&self, path: &Path, is_dir: bool) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !is_litter(&name) && (self.filter)(path, is_dir)
    }

    /// Whether a walk from the root would reach and take `path`.
    pub fn has(&self, path: &Path, is_dir: bool) -> bool {
        let mut steps = path.ancestors().take_while(|step| *step != self.root);
        path.starts_with(&self.root) && steps.all(|step| self.takes(step, is_dir || step != path))
    }
}

/// What editors leave beside a file while it is open or being saved, and git's own folder, which
/// even `git status` writes to.
fn is_litter(name: &str) -> bool {
    const NAMES: [&str; 3] = [".git", ".DS_Store", "4913"];
    const STARTS: [&str; 2] = [".#", ".goutputstream-"];
    const ENDS: [&str; 5] = ["~", "___jb_tmp___", "___jb_old___", ".kate-swp", ".crswap"];
    let is_vim_swap = |(_, end): (&str, &str)| end.len() == 1;
    NAMES.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDS.iter().any(|end| name.ends_with(end))
        || (name.starts_with('#') && name.ends_with('#'))
        || (name.starts_with('.') && name.rsplit_once(".sw").is_some_and(is_vim_swap))
}

/// The entries at and below `folder`. Paths sort by component, so they are adjacent.
pub fn below<'a, T>(
    map: &'a BTreeMap<PathBuf, T>,
    folder: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    map.range::<Path, _>((Bound::Included(folder), Bound::Unbounded))
        .take_while(move |(path, _)| path.starts_with(folder))
}

/// Removes and returns the entries at and below `folder`.
pub fn take_below<T>(map: &mut BTreeMap<PathBuf, T>, folder: &Path) -> BTreeMap<PathBuf, T> {
    let paths: Vec<_> = below(map, folder).map(|(path, _)| path.clone()).collect();
    let entries = paths.iter().filter_map(|path| map.remove_entry(path));
    entries.collect()
}

/// The paths that are not below another of them.
pub fn outermost(paths: BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(paths);
    paths.dedup_by(|path, kept| path.starts_with(kept));
    paths
}
