//! The chosen part of one folder. A folder that can hold nothing chosen is never entered.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{FileSet, Ignore, Pattern, clean};
use crate::error::Result;
use crate::watch::Input;

/// How the program that builds treats symbolic links.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Links {
    /// Docker follows only a link that a source names, and never out of the context.
    Context,
    /// Other programs follow every link.
    Host,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tree {
    pub root: PathBuf,
    pub include: Vec<Pattern>,
    /// The root's own path as the patterns know it; empty for the context.
    prefix: String,
    ignore: Arc<Ignore>,
    links: Links,
}

impl Tree {
    pub fn new(root: &Path, include: Vec<Pattern>, ignore: Arc<Ignore>, links: Links) -> Self {
        Self {
            root: root.to_owned(),
            include,
            prefix: String::new(),
            ignore,
            links,
        }
    }

    pub fn seen_as(self, prefix: String) -> Self {
        Self { prefix, ..self }
    }

    /// Git rewrites its own folder whenever anything asks for the status, so that is left out.
    pub fn to_watch(&self) -> Input {
        let tree = self.clone();
        let filter = move |path: &Path, is_folder: bool| {
            let below = path
                .strip_prefix(&tree.root)
                .ok()
                .filter(|below| !is_git_data(below));
            below.is_some_and(|below| {
                let name = joined(&tree.prefix, &slashed(below));
                if is_folder {
                    tree.enters(&name)
                } else {
                    tree.holds(&name) || (tree.enters(&name) && path.is_symlink())
                }
            })
        };
        Input::Tree {
            root: self.root.clone(),
            filter: Arc::new(filter),
            // `walk` gives a tree of its own for each linked folder.
            follows_links: false,
        }
    }

    /// Passes on everything chosen, and gives what its links lead to, each with the path that it stands for.
    pub fn walk(
        &self,
        mut found: impl FnMut(PathBuf, Metadata),
    ) -> Result<Vec<(PathBuf, FileSet)>> {
        let mut linked = Vec::new();
        let mut pending = vec![(self.root.clone(), self.prefix.clone(), Vec::new())];
        // `ignored_parents` are copied after all, with their modes, if anything in them is.
        while let Some((folder, folder_name, mut ignored_parents)) = pending.pop() {
            for entry in self.list(&folder, &folder_name)?.into_iter().flatten() {
                let entry = entry?;
                let name = joined(&folder_name, &entry.file_name().to_string_lossy());
                let Some(kind) = unless_gone(entry.file_type())? else {
                    continue;
                };
                let on_the_way = !kind.is_file() && self.enters(&name);
                let is_held = self.holds(&name);
                if kind.is_symlink() && (is_held || on_the_way) {
                    linked.extend(self.behind_link(&entry.path(), &name));
                }
                if is_held {
                    for (parent, metadata) in ignored_parents.drain(..) {
                        found(parent, metadata);
                    }
                }
                if (is_held || (kind.is_symlink() && on_the_way))
                    && let Some(metadata) = unless_gone(entry.metadata())?
                {
                    found(entry.path(), metadata);
                }
                if kind.is_dir() && on_the_way {
                    let mut parents = ignored_parents.clone();
                    if self.links == Links::Context && !is_held && self.includes(&name) {
                        parents.extend(unless_gone(entry.metadata())?.map(|it| (entry.path(), it)));
                    }
                    pending.push((entry.path(), name, parents));
                }
            }
        }
        Ok(linked)
    }

    /// An ignored folder that is entered only in search of exceptions need not be readable.
    fn list(&self, folder: &Path, name: &str) -> io::Result<Option<fs_err::ReadDir>> {
        match fs_err::read_dir(folder) {
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied && self.ignore.ignores(name) =>
            {
                Ok(None)
            }
            listed => unless_gone(listed),
        }
    }

    pub fn holds(&self, name: &str) -> bool {
        self.includes(name) && !self.ignore.ignores(name)
    }

    fn includes(&self, name: &str) -> bool {
        self.include.iter().any(|pattern| pattern.covers(name))
    }

    fn enters(&self, name: &str) -> bool {
        self.include
            .iter()
            .any(|pattern| pattern.covers(name) || pattern.reaches_below(name))
            && !self.ignore.ignores_all_of(name)
    }

    fn behind_link(&self, link: &Path, name: &str) -> Option<(PathBuf, FileSet)> {
        let (target, tree) = match self.links {
            Links::Context => self.within_context(link, name)?,
            Links::Host => {
                let target = link.canonicalize().ok()?;
                if !target.is_dir() {
                    let files = FileSet {
                        files: vec![target.clone()],
                        trees: Vec::new(),
                    };
                    return self.holds(name).then_some((target, files));
                }
                let is_walked_anyway = target
                    .strip_prefix(&self.root)
                    .is_ok_and(|below| self.holds(&joined(&self.prefix, &slashed(below))));
                let tree = Self {
                    root: target.clone(),
                    ..self.clone()
                }
                .seen_as(name.to_owned());
                (!is_walked_anyway).then_some((target, tree))?
            }
        };
        Some((
            target,
            FileSet {
                trees: vec![tree],
                files: Vec::new(),
            },
        ))
    }

    fn within_context(&self, link: &Path, name: &str) -> Option<(PathBuf, Self)> {
        let passes_through = self.include.iter().any(|it| it.reaches_below(name));
        if !passes_through && !self.include.iter().any(|it| it.matches(name)) {
            return None;
        }
        let written = slashed(&link.read_link().ok()?);
        let target = clean(&if written.starts_with('/') {
            written
        } else {
            format!("{name}/../{written}")
        });
        let mut include = vec![Pattern::literal(&target)];
        // The rest of the source may name any link behind this one.
        include.extend(passes_through.then(|| include[0].contents()));
        let tree = Self {
            include,
            ..self.clone()
        };
        Some((self.root.join(&target), tree))
    }
}

/// A file may go between being listed and being read; the watcher then reports it.
pub fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

pub fn is_git_data(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
}

pub fn slashed(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.to_owned()
    } else {
        format!("{folder}/{name}")
    }
}
