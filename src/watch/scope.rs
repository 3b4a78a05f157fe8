//! Which paths are followed. Nothing here looks at the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Filter, Input};

#[derive(Default)]
pub struct Scope {
    pub files: BTreeMap<PathBuf, ()>,
    /// By root, so that the cost of a look-up does not grow with the number of roots.
    pub trees: BTreeMap<PathBuf, Vec<Tree>>,
}

pub struct Tree {
    pub root: PathBuf,
    pub follows_links: bool,
    filter: Filter,
}

impl Scope {
    pub fn new(inputs: Vec<Input>) -> Self {
        let mut scope = Self::default();
        for input in inputs {
            match input {
                Input::File(path) => drop(scope.files.insert(path, ())),
                Input::Tree {
                    root,
                    filter,
                    follows_links,
                } => {
                    let trees = scope.trees.entry(root.clone()).or_default();
                    trees.push(Tree {
                        root,
                        follows_links,
                        filter,
                    });
                }
            }
        }
        for trees in scope.trees.values_mut() {
            trees.sort_by_key(Tree::identity);
            trees.dedup_by_key(|tree| tree.identity());
        }
        scope
    }

    pub fn has_file(&self, path: &Path) -> bool {
        self.files.contains_key(path) || self.trees_around(path).any(|tree| tree.has(path, false))
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        self.trees_around(path).any(|tree| tree.has(path, true))
    }

    /// The trees whose root is `path` or a folder above it.
    pub fn trees_around<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Tree> {
        path.ancestors()
            .filter_map(|root| self.trees.get(root))
            .flatten()
    }

    /// Every file and tree root.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys().chain(self.trees.keys())
    }

    /// The files that `other` lacks, and the roots at which it has other trees or none.
    pub fn roots_differing_from<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = &'a PathBuf> {
        let files = self
            .files
            .keys()
            .filter(|file| !other.files.contains_key(*file));
        let trees = self.trees.iter().filter(|(root, trees)| {
            let others = other.trees.get(*root).into_iter().flatten();
            !others
                .map(Tree::identity)
                .eq(trees.iter().map(Tree::identity))
        });
        files.chain(trees.map(|(root, _)| root))
    }
}

impl Tree {
    /// Filters are closures, so only their addresses can be compared.
    fn identity(&self) -> (usize, bool) {
        (Arc::as_ptr(&self.filter).addr(), self.follows_links)
    }

    /// Whether to take this entry of a folder that was itself taken.
    pub fn takes(&self, path: &Path, is_dir: bool) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (self.filter)(path, is_dir) && !is_always_ignored(&name)
    }

    /// Whether a walk from the root would reach and take `path`.
    pub fn has(&self, path: &Path, is_dir: bool) -> bool {
        let mut steps = path.ancestors().take_while(|step| *step != self.root);
        path.starts_with(&self.root) && steps.all(|step| self.takes(step, is_dir || step != path))
    }
}

/// Matches editors' temporary files, and git's own folder, which even `git status` writes to.
fn is_always_ignored(name: &str) -> bool {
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
