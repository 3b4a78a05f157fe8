//! A chart on disk: which files it is made of, and a digest of them.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::ignore::Ignore;
use crate::error::{Error, Result};
use crate::location::absolute;
use crate::text;
use crate::watch::Input;
use crate::watch::Stamps;
use crate::yaml::{self, Dialect};

/// The files that say what a chart depends on.
const DECLARATIONS: [&str; 2] = ["Chart.yaml", "requirements.yaml"];
const LOCKS: [&str; 2] = ["Chart.lock", "requirements.lock"];

#[derive(Default)]
pub struct LocalChart {
    pub inputs: Vec<Input>,
    pub digest: String,
    /// A digest of what `helm dependency build` works from, if there is anything to build.
    pub dependencies: Option<String>,
    /// With those of its `file://` dependencies.
    files: Vec<PathBuf>,
    stamps: Stamps,
}

/// Charts are read again only when a file of theirs has changed. Clones share what is known.
#[derive(Clone, Default)]
pub struct Charts {
    read: Arc<Mutex<HashMap<ChartKey, Arc<LocalChart>>>>,
    /// Held while Helm writes to `charts/`.
    pub built: Arc<tokio::sync::Mutex<HashMap<PathBuf, Built>>>,
    /// Whether dependencies are built in a copy of the chart.
    pub are_spared: bool,
}

/// A chart whose dependencies are in place.
pub struct Built {
    /// The [`LocalChart::dependencies`] that were built.
    pub dependencies: String,
    pub path: PathBuf,
    pub _copy: Option<TempDir>,
}

/// A path, and whether devloop builds the chart's dependencies.
type ChartKey = (PathBuf, bool);

impl Charts {
    pub fn new(are_spared: bool) -> Self {
        Self {
            are_spared,
            ..Self::default()
        }
    }

    pub fn read(&self, path: &Path, builds_dependencies: bool) -> Result<Arc<LocalChart>> {
        let mut known = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (path.to_owned(), builds_dependencies);
        if let Some(chart) = known.get(&key).filter(|chart| chart.stamps.still_hold()) {
            return Ok(chart.clone());
        }
        let chart = Arc::new(LocalChart::read(path, builds_dependencies)?);
        known.insert(key, chart.clone());
        Ok(chart)
    }
}

impl LocalChart {
    fn read(path: &Path, builds_dependencies: bool) -> Result<Self> {
        let began = SystemTime::now();
        let mut reading = Reading::default();
        let dependencies = declared_dependencies(path).filter(|_| builds_dependencies);
        let own = reading.folder(path, dependencies.is_some())?;
        let mut needed = Sha256::new();
        for name in DECLARATIONS.iter().chain(&LOCKS) {
            needed.update(text::read_bytes(&path.join(name)).unwrap_or_default());
        }
        let mut seen = vec![path.to_owned()];
        let mut waiting = dependencies.clone().unwrap_or_default();
        while let Some(dependency) = waiting.pop() {
            // Links can make a circle of ever longer paths, so the real ones are compared.
            let real = dependency.canonicalize().ok();
            if let Some(real) = real.filter(|real| !seen.contains(real)) {
                needed.update(reading.folder(&dependency, false)?);
                waiting.extend(declared_dependencies(&dependency).unwrap_or_default());
                seen.push(real);
            }
        }
        let needed = hex::encode(needed.finalize());
        Ok(Self {
            inputs: reading.inputs,
            digest: own + &needed,
            dependencies: dependencies.map(|_| needed),
            stamps: Stamps::take(reading.paths.iter().cloned(), began),
            files: reading.paths,
        })
    }

    /// Copies the chart at `path` into `folder`, and gives its new path. Whole paths are kept, so
    /// that `file://../lib` still leads to the dependency.
    pub fn copy_into(&self, folder: &Path, path: &Path) -> Result<PathBuf> {
        let moved = |path: &Path| {
            let names = path
                .components()
                .filter(|part| matches!(part, Component::Normal(_)));
            folder.join(names.collect::<PathBuf>())
        };
        // Folders are listed before what is in them.
        for file in &self.files {
            if file.is_dir() {
                fs_err::create_dir_all(moved(file))?;
            } else if file.is_file() {
                fs_err::copy(file, moved(file))?;
            }
        }
        Ok(moved(path))
    }
}

#[derive(Default)]
struct Reading {
    inputs: Vec<Input>,
    paths: Vec<PathBuf>,
}

impl Reading {
    /// The digest of a chart's folder or archive.
    fn folder(&mut self, root: &Path, without_built: bool) -> Result<String> {
        let ignore = Ignore::parse(&text::read(&root.join(".helmignore")).unwrap_or_default());
        let base = root.to_owned();
        let wants = Arc::new(move |path: &Path, is_dir: bool| {
            let below = path.strip_prefix(&base).unwrap_or(path);
            let is_built = without_built && is_written_by_helm(below);
            !(is_built || below.starts_with(".git") || ignore.hides(below, is_dir))
        });
        let mut digest = Sha256::new();
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
        let wanted = |found: &walkdir::DirEntry| wants(found.path(), found.file_type().is_dir());
        // What cannot be listed, Helm reports in its own words.
        for found in walk.into_iter().filter_entry(wanted).flatten() {
            if found.file_type().is_file() {
                let name = found.path().strip_prefix(root).unwrap_or(found.path());
                digest.update(name.as_os_str().as_encoded_bytes());
                digest.update(Sha256::digest(text::read_bytes(found.path())?));
            }
            self.paths.push(found.into_path());
        }
        self.inputs.push(match root.metadata() {
            Ok(found) if found.is_file() => Input::File(root.to_owned()),
            Ok(_) => Input::Tree {
                root: root.to_owned(),
                filter: wants,
                follows_links: true,
            },
            Err(_) => {
                let shown = crate::location::shown(root).display();
                return Err(Error::new(format!("there is no chart at {shown}"))
                    .hint("correct `chartPath`, or use `remoteChart` for one in a repository"));
            }
        });
        Ok(hex::encode(digest.finalize()))
    }
}

fn is_written_by_helm(below: &Path) -> bool {
    let is_archive = below.parent() == Some(Path::new("charts"))
        && below.extension().is_some_and(|found| found == "tgz");
    let first = below.iter().next().unwrap_or_default();
    is_archive || first.to_string_lossy().starts_with("tmpcharts")
}

/// `None` if the chart depends on nothing; else the folders of its `file://` dependencies.
fn declared_dependencies(chart: &Path) -> Option<Vec<PathBuf>> {
    let files = DECLARATIONS.map(|name| yaml::read(&chart.join(name), Dialect::Kubectl));
    let documents = files.iter().flatten().flatten();
    let lists = documents.filter_map(|document| document.get("dependencies")?.as_list());
    let declared: Vec<_> = lists.flatten().collect();
    let folders = declared.iter().filter_map(|dependency| {
        let repository = dependency.get("repository")?.as_str()?;
        Some(absolute(chart.join(repository.strip_prefix("file://")?)))
    });
    (!declared.is_empty()).then(|| folders.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_follows_what_helm_reads_and_not_what_it_writes() {
        let dir = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = dir.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        write(
            "app/Chart.yaml",
            "dependencies: [{repository: 'file://../lib'}]",
        );
        write(
            "lib/Chart.yaml",
            "dependencies: [{repository: 'file://../app'}]",
        );
        write("app/.helmignore", "*.md");
        let charts = Charts::default();
        let digest = || {
            charts
                .read(&dir.path().join("app"), true)
                .unwrap()
                .digest
                .clone()
        };
        let files = [
            ("app/README.md", false),
            ("app/charts/lib-1.tgz", false),
            ("app/tmpcharts-1/a", false),
            ("app/templates/a.yaml", true),
            ("app/charts/own/values.yaml", true),
            ("lib/templates/a.yaml", true),
        ];
        for (name, matters) in files {
            let before = digest();
            write(name, "a: 1");
            assert_eq!(digest() != before, matters, "{name}");
        }
    }
}
