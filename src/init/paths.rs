//! Paths as a config spells them.

use std::path::Path;

use crate::location::absolute;

/// The way from `folder` to `path`, if it can be written as text.
pub fn relative(path: impl AsRef<Path>, folder: &str) -> Option<String> {
    let way = pathdiff::diff_paths(absolute(path), absolute(folder))?;
    let parts: Option<Vec<_>> = way.iter().map(|part| part.to_str()).collect();
    match parts?.join("/") {
        text if text.is_empty() => Some(".".into()),
        text => Some(text),
    }
}

/// The path without `./`, a final `/` or a needless `..`.
pub fn tidy(path: &str) -> String {
    relative(path, ".").unwrap_or_else(|| path.to_owned())
}

pub fn join(folder: &str, path: &str) -> String {
    relative(Path::new(folder).join(path), ".").unwrap_or_else(|| path.to_owned())
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

pub fn last(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn parts(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|part| *part != ".")
}

/// The folder, then each one above it up to `.`.
pub fn upwards(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |it| (*it != ".").then(|| parent(it)))
}

/// How many folders two paths start with in common.
pub fn shared_depth(a: &str, b: &str) -> usize {
    parts(a).zip(parts(b)).take_while(|(a, b)| a == b).count()
}
