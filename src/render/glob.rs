//! Turns one `rawYaml` entry into files, sorted by the bytes of their paths.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::location::{absolute, shown};
use crate::watch::{Filter, Input};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DoubleStar {
    AnyDepth,
    /// As in Skaffold, where it is just `*`.
    OneLevel,
}

/// A file, a folder or a glob. A folder, named or matched, stands for every manifest below it.
#[derive(Clone)]
pub struct Pattern {
    root: PathBuf,
    segments: Arc<[Segment]>,
    /// Made once, because a new filter makes the watcher scan the whole tree again.
    filter: Arc<OnceLock<Filter>>,
}

enum Segment {
    Name(GlobMatcher),
    AnyFolders,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    /// Something below this path may match.
    OnTheWay,
    /// This path, or a folder that holds it, matches.
    Matched,
}

impl Pattern {
    /// Only `text` can hold wildcards, whatever `dir` is called.
    pub fn new(dir: &Path, text: &str, double_star: DoubleStar) -> Result<Self> {
        let whole = absolute(dir.join(text));
        let is_wild = |part: &Component| {
            let name = part.as_os_str().to_string_lossy();
            name.contains(['*', '?', '[']) || name.contains('{') && name.contains(',')
        };
        if !Path::new(text).components().any(|part| is_wild(&part)) || whole.exists() {
            return Ok(Self {
                root: whole,
                segments: Arc::new([]),
                filter: Arc::default(),
            });
        }
        let shared = whole.components().zip(dir.components());
        let shared = shared.take_while(|(a, b)| a == b).count();
        let literal = whole.components().skip(shared);
        let literal = shared + literal.take_while(|part| !is_wild(part)).count();
        let segments = whole.iter().skip(literal);
        Ok(Self {
            root: whole.components().take(literal).collect(),
            segments: segments
                .map(|name| Segment::new(name, double_star))
                .collect::<Result<_>>()?,
            filter: Arc::default(),
        })
    }

    fn is_glob(&self) -> bool {
        !self.segments.is_empty()
    }

    /// A file that is named outright is taken whatever its extension.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        if !self.root.is_dir() {
            let named = !self.is_glob() && self.root.exists();
            return Ok(named.then(|| self.root.clone()).into_iter().collect());
        }
        let walk = WalkDir::new(&self.root).min_depth(1).follow_links(true);
        let wanted =
            |found: &walkdir::DirEntry| self.wants(found.path(), found.file_type().is_dir());
        let mut files = Vec::new();
        for found in walk.into_iter().filter_entry(wanted) {
            match found {
                Ok(found) if found.file_type().is_file() => files.push(found.into_path()),
                Ok(_) => {}
                Err(error) => self.excuse(&error)?,
            }
        }
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        Ok(files)
    }

    /// The error for an entry that gives no file.
    pub fn nothing_found(&self, text: &str) -> Error {
        if self.is_glob() || self.root.is_dir() {
            return Error::new(format!("`{text}` matches no .yaml, .yml or .json file"))
                .note(format!("looked in {}", shown(&self.root).display()))
                .hint("correct the entry, or remove it");
        }
        if let (true, Err(cause)) = (self.root.is_symlink(), self.root.metadata()) {
            return Error::new(format!(
                "cannot follow the link {}: {cause}",
                shown(&self.root).display()
            ));
        }
        let beside = self
            .root
            .parent()
            .into_iter()
            .flat_map(std::fs::read_dir)
            .flatten();
        let names = beside
            .flatten()
            .map(|found| found.file_name().to_string_lossy().into_owned());
        Error::new(format!("there is no file {}", shown(&self.root).display()))
            .suggest(
                &self.root.file_name().unwrap_or_default().to_string_lossy(),
                names,
            )
            .hint("correct the entry, or remove it")
    }

    pub fn input(&self) -> Input {
        if !self.is_glob() && !self.root.is_dir() {
            return Input::File(self.root.clone());
        }
        let pattern = Self {
            filter: Arc::default(),
            ..self.clone()
        };
        let filter = || -> Filter { Arc::new(move |path, is_dir| pattern.wants(path, is_dir)) };
        Input::Tree {
            root: self.root.clone(),
            filter: self.filter.get_or_init(filter).clone(),
            follows_links: true,
        }
    }

    /// Links that lead nowhere or in a circle hide no manifest; an unreadable folder may.
    fn excuse(&self, error: &walkdir::Error) -> Result<()> {
        let path = error.path().unwrap_or(&self.root);
        match error.io_error() {
            Some(cause) if path.is_dir() && self.wants(path, true) => Err(Error::new(format!(
                "cannot list {}: {cause}",
                shown(path).display()
            ))),
            _ => Ok(()),
        }
    }

    fn wants(&self, path: &Path, is_dir: bool) -> bool {
        let Ok(below) = path.strip_prefix(&self.root) else {
            return false;
        };
        if is_dir {
            return self.fit(below) != Fit::No;
        }
        let extension = path.extension().and_then(OsStr::to_str);
        matches!(extension, Some("yaml" | "yml" | "json")) && self.fit(below) == Fit::Matched
    }

    /// Follows every way of matching at once, so that many `**` cost no more than one.
    fn fit(&self, below: &Path) -> Fit {
        let end = self.segments.len();
        let mut reached = vec![false; end + 1];
        reached[0] = true;
        let mut names = below.iter();
        loop {
            for (index, segment) in self.segments.iter().enumerate() {
                reached[index + 1] |= reached[index] && matches!(segment, Segment::AnyFolders);
            }
            if reached[end] {
                return Fit::Matched;
            }
            if !reached.contains(&true) {
                return Fit::No;
            }
            let Some(name) = names.next() else {
                return Fit::OnTheWay;
            };
            for (index, segment) in self.segments.iter().enumerate().rev() {
                if let Segment::Name(glob) = segment {
                    let was_reached = std::mem::take(&mut reached[index]);
                    reached[index + 1] |= was_reached && glob.is_match(name);
                }
            }
        }
    }
}

impl Segment {
    fn new(name: &OsStr, double_star: DoubleStar) -> Result<Self> {
        let name = name.to_string_lossy();
        if name == "**" && double_star == DoubleStar::AnyDepth {
            return Ok(Self::AnyFolders);
        }
        let glob = GlobBuilder::new(&name).build().map_err(|error| {
            Error::new(format!("`{name}` is not a valid pattern: {}", error.kind()))
        })?;
        Ok(Self::Name(glob.compile_matcher()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[&str]) -> tempfile::TempDir {
        let dir = tempfile::Builder::new().prefix("[odd]*").tempdir().unwrap();
        for file in files {
            let path = dir.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        dir
    }

    fn matches(dir: &Path, text: &str, double_star: DoubleStar) -> String {
        let files = Pattern::new(dir, text, double_star).unwrap().files();
        let names = files.unwrap().into_iter().map(|file| {
            let below = file.strip_prefix(dir).unwrap();
            below.to_string_lossy().replace('\\', "/")
        });
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_entry_gives_its_manifests_in_byte_order() {
        use DoubleStar::{AnyDepth, OneLevel};
        let dir = tree(&[
            "k/b.yaml",
            "k/B.json",
            "k/a/c.yml",
            "k/a/d/e.yaml",
            "k/a-z.yaml",
            "k/notes.txt",
        ]);
        let all = "k/B.json k/a-z.yaml k/a/c.yml k/a/d/e.yaml k/b.yaml";
        let cases = [
            ("k/*.yaml", OneLevel, "k/a-z.yaml k/b.yaml"),
            ("k", OneLevel, all),
            ("./k/*", OneLevel, all),
            ("k/**", OneLevel, all),
            ("k/**/*.y*ml", OneLevel, "k/a/c.yml"),
            ("k/**/?.yaml", AnyDepth, "k/a/d/e.yaml k/b.yaml"),
            ("**/d/**/*.yaml", AnyDepth, "k/a/d/e.yaml"),
            ("k/a/../[^a].yaml", AnyDepth, "k/b.yaml"),
            ("k/notes.txt", AnyDepth, "k/notes.txt"),
            ("k/*.txt", AnyDepth, ""),
            ("gone/*.yaml", AnyDepth, ""),
        ];
        for (text, double_star, expected) in cases {
            assert_eq!(matches(dir.path(), text, double_star), expected, "{text}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn links_that_dangle_or_loop_are_passed_over() {
        let dir = tree(&["k/a.yaml"]);
        std::os::unix::fs::symlink("nowhere", dir.path().join("k/.#a.yaml")).unwrap();
        std::os::unix::fs::symlink(".", dir.path().join("k/again")).unwrap();
        assert_eq!(matches(dir.path(), "k", DoubleStar::AnyDepth), "k/a.yaml");
    }

    #[test]
    fn the_watch_covers_files_that_do_not_exist_yet() {
        let dir = tree(&["k/a.yaml"]);
        let pattern = Pattern::new(dir.path(), "k/*.yaml", DoubleStar::AnyDepth).unwrap();
        assert!(pattern.input().covers(&dir.path().join("k/new.yaml")));
        assert!(!pattern.input().covers(&dir.path().join("k/new.txt")));
    }
}
