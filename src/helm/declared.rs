//! The dependencies that a chart declares. Helm itself reports a declaration that is broken.

use std::path::{Path, PathBuf};

use crate::location::absolute;
use crate::yaml::{self, Dialect, Node};

/// The files that say what a chart depends on.
pub const DECLARATIONS: [&str; 2] = ["Chart.yaml", "requirements.yaml"];
pub const LOCKS: [&str; 2] = ["Chart.lock", "requirements.lock"];

pub struct Dependencies {
    chart: PathBuf,
    /// Without those that name no repository, which are folders in `charts/`.
    entries: Vec<Dependency>,
}

struct Dependency {
    name: String,
    version: String,
    repository: String,
}

impl Dependency {
    fn folder(&self) -> Option<&Path> {
        self.repository.strip_prefix("file://").map(Path::new)
    }
}

impl Dependencies {
    pub fn of(chart: &Path) -> Self {
        let files = DECLARATIONS.map(|name| yaml::read(&chart.join(name), Dialect::Kubectl));
        let documents = files.iter().flatten().flatten();
        let lists = documents.filter_map(|document| document.get("dependencies")?.as_list());
        let entries = lists.flatten().map(|entry| {
            let field = |name| entry.get(name).filter(|value| !value.is_null());
            let text = |name| field(name).and_then(Node::as_str).unwrap_or_default();
            Dependency {
                name: text("name").into(),
                version: text("version").into(),
                repository: text("repository").into(),
            }
        });
        Self {
            chart: chart.to_owned(),
            entries: entries.filter(|it| !it.repository.is_empty()).collect(),
        }
    }

    pub fn has_any_to_fetch(&self) -> bool {
        !self.entries.is_empty()
    }

    pub fn has_remote(&self) -> bool {
        self.entries.iter().any(|it| it.folder().is_none())
    }

    /// Whether a build may download another version than the last one did.
    pub fn has_unpinned(&self) -> bool {
        let mut remote = self.entries.iter().filter(|it| it.folder().is_none());
        remote.any(|it| !is_exact_version(&it.version))
            && !LOCKS.iter().any(|name| self.chart.join(name).exists())
    }

    /// Whether all of them are remote, and `charts/` has each already.
    pub fn are_vendored(&self) -> bool {
        let found = std::fs::read_dir(self.chart.join("charts"));
        let found = found.into_iter().flatten().flatten();
        let names: Vec<_> = found.map(|file| file.file_name()).collect();
        let is_present = |dependency: &Dependency| {
            let start = match is_exact_version(&dependency.version) {
                true => format!("{}-{}.tgz", dependency.name, dependency.version),
                false => format!("{}-", dependency.name),
            };
            let mut names = names.iter().map(|name| name.to_string_lossy());
            names.any(|name| name == dependency.name || name.starts_with(&start))
        };
        (self.entries.iter()).all(|it| it.folder().is_none() && is_present(it))
    }

    /// The folder of each `file://` dependency, and whether its path is written as a relative one.
    pub fn folders(&self) -> impl DoubleEndedIterator<Item = (PathBuf, bool)> {
        let written = self.entries.iter().filter_map(Dependency::folder);
        written.map(|folder| (absolute(self.chart.join(folder)), folder.is_relative()))
    }
}

/// Whether the text is one version, and not a range.
pub fn is_exact_version(version: &str) -> bool {
    let numbers = version.trim_start_matches('v').split(['-', '+']).next();
    let numbers = numbers.unwrap_or_default().split('.');
    numbers.map(|it| it.parse::<u64>().is_ok()).eq([true; 3]) && !version.contains(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_pinned_only_by_a_lock_file() {
        let chart = tempfile::tempdir().unwrap();
        let has_unpinned = |version: &str| {
            let entry = format!("{{name: db, version: '{version}', repository: 'oci://r.test'}}");
            let text = format!("dependencies: [{entry}]");
            std::fs::write(chart.path().join("Chart.yaml"), text).unwrap();
            Dependencies::of(chart.path()).has_unpinned()
        };
        assert!(!has_unpinned("1.2.3-rc.1"));
        for range in ["1.x.x", "^1.2.3", "1.2.3 - 2.0.0", ""] {
            assert!(has_unpinned(range), "{range}");
        }
        std::fs::write(chart.path().join("Chart.lock"), "").unwrap();
        assert!(!has_unpinned("1.x.x"));
    }
}
