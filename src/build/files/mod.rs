//! The files that feed a build. One description decides both what is hashed and what is watched.

mod ignore;
mod pattern;
mod snapshot;
#[cfg(all(test, unix))]
mod tests;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use ignore::{Ignore, Precedence};
pub use pattern::{Dialect, Pattern, clean};
pub use snapshot::{Hashes, Snapshot, read_into};
pub use tree::{Links, Tree, is_git_data, slashed};

use crate::config::model::Text;
use crate::error::Result;
use crate::location::absolute;
use crate::watch::Input;

/// Paths are absolute, and need not exist.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileSet {
    pub trees: Vec<Tree>,
    pub files: Vec<PathBuf>,
}

impl FileSet {
    /// The `paths` and `ignore` lists of a config. A pattern may lead out of `context`.
    pub fn listed(context: &Path, paths: &[Text], ignore: &[Text]) -> Result<Self> {
        let ignore = Arc::new(Ignore::listed(ignore)?);
        let mut inside = Tree::new(context, Vec::new(), ignore.clone(), Links::Host);
        let mut trees = Vec::new();
        for written in paths {
            let located = |error: crate::error::Error| error.at(&written.at);
            for text in pattern::alternatives(written).map_err(located)? {
                let path = absolute(context.join(&text));
                let pattern =
                    Pattern::new(&relative(&path, context), Dialect::Config).map_err(located)?;
                if path.starts_with(context) {
                    inside.include.push(pattern);
                } else {
                    let is_plain =
                        |folder: &&Path| !relative(folder, context).contains(['*', '?', '[']);
                    let root = path.ancestors().skip(1).find(is_plain).unwrap_or(&path);
                    let root = if context.starts_with(&path) {
                        &path
                    } else {
                        root
                    };
                    let tree = Tree::new(root, vec![pattern], ignore.clone(), Links::Host);
                    trees.push(tree.seen_as(relative(root, context)));
                }
            }
        }
        trees.extend((!inside.include.is_empty()).then_some(inside));
        Ok(Self {
            trees,
            files: Vec::new(),
        })
    }

    /// Files and whole folders that a tool has named, less the paths in `ignored`.
    pub fn named(paths: impl IntoIterator<Item = PathBuf>, ignored: &[PathBuf]) -> Self {
        let mut set = Self::default();
        for path in paths {
            if path.is_file() {
                set.files.push(path);
            } else if let Some((parent, name)) = path.parent().zip(path.file_name()) {
                let below = ignored
                    .iter()
                    .filter_map(|ignored| ignored.strip_prefix(parent).ok());
                let ignore = Ignore::paths(below.map(slashed).filter(|path| !path.is_empty()));
                let include = vec![Pattern::literal(&name.to_string_lossy())];
                set.trees
                    .push(Tree::new(parent, include, Arc::new(ignore), Links::Host));
            }
        }
        set
    }

    pub fn extend(&mut self, other: Self) {
        let trees: Vec<_> = other
            .trees
            .into_iter()
            .filter(|tree| !self.trees.contains(tree))
            .collect();
        self.trees.extend(trees);
        self.files.extend(other.files);
        self.files.sort();
        self.files.dedup();
    }

    pub fn to_watch(&self) -> Vec<Input> {
        self.files
            .iter()
            .cloned()
            .map(Input::File)
            .chain(self.trees.iter().map(Tree::to_watch))
            .collect()
    }
}

/// The way from `base` to `path`, with `/` between the names.
pub fn relative(path: &Path, base: &Path) -> String {
    slashed(pathdiff::diff_paths(path, base).as_deref().unwrap_or(path))
}
