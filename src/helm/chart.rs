//! A chart on disk: which files it is made of, and a digest of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::declared::{DECLARATIONS, Dependencies, LOCKS};
use super::dependencies::Built;
use super::ignore::Ignore;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::mutex::lock;
use crate::text;
use crate::watch::{Input, Stamps};

/// A chart with one of these words in a file may ask about the cluster.
const CLUSTER_WORDS: [&str; 3] = ["Capabilities", "lookup", "kubeVersion"];

/// A chart's folder or archive, with its `file://` dependencies at any depth.
#[derive(Default)]
pub struct LocalChart {
    pub inputs: Vec<Input>,
    pub digest: String,
    /// A digest of what `helm dependency build` works from, if there is anything to build.
    pub dependencies: Option<String>,
    /// The charts whose dependencies must be built, each after those that it depends on.
    pub build_order: Vec<PathBuf>,
    /// Whether a version range with no lock file lets a download change.
    pub has_unpinned_dependency: bool,
    /// What is in an archive or a download is not known, so those count too.
    pub may_read_cluster: bool,
    /// A folder is listed before what is in it.
    pub files: Vec<PathBuf>,
    /// About files that Helm misreads without naming the cause.
    pub warnings: Vec<Error>,
    stamps: Stamps,
}

/// Charts are read again only when a file of theirs has changed. Clones share what is known.
#[derive(Clone, Default)]
pub struct Charts {
    read: Arc<Mutex<HashMap<ChartKey, Arc<LocalChart>>>>,
    built: Arc<Mutex<HashMap<PathBuf, BuiltSlot>>>,
}

/// A path, and whether devloop builds the chart's dependencies.
type ChartKey = (PathBuf, bool);
/// Locked during a build, so that the releases of one chart share it.
type BuiltSlot = Arc<tokio::sync::Mutex<Option<Built>>>;

impl Charts {
    pub(super) fn read(&self, path: &Path, builds_dependencies: bool) -> Result<Arc<LocalChart>> {
        let mut known = lock(&self.read);
        let key = (path.to_owned(), builds_dependencies);
        if let Some(chart) = known.get(&key).filter(|chart| chart.stamps.still_hold()) {
            return Ok(chart.clone());
        }
        let chart = Arc::new(LocalChart::read(path, builds_dependencies)?);
        known.insert(key, chart.clone());
        Ok(chart)
    }

    pub(super) fn built(&self, path: &Path) -> BuiltSlot {
        let mut built = lock(&self.built);
        built.entry(path.to_owned()).or_default().clone()
    }
}

impl LocalChart {
    fn read(path: &Path, builds_dependencies: bool) -> Result<Self> {
        let began = SystemTime::now();
        let mut chart = Self::default();
        let declared = Dependencies::of(path);
        let is_built = builds_dependencies && declared.has_any_to_fetch();
        let own = chart.add_folder(path, is_built)?;
        let mut needed = Sha256::new();
        for name in DECLARATIONS.iter().chain(&LOCKS) {
            needed.update(text::read_bytes(&path.join(name)).unwrap_or_default());
        }
        if is_built {
            let mut seen = Vec::from_iter(path.canonicalize());
            chart.add_dependencies(path, &declared, &mut seen, &mut needed)?;
        }
        let needed = hex::encode(needed.finalize());
        chart.digest = own + &needed;
        chart.dependencies = is_built.then_some(needed);
        chart.stamps = Stamps::take(chart.files.iter().cloned(), began);
        Ok(chart)
    }

    /// Adds all that building the dependencies of the chart at `path` reads.
    fn add_dependencies(
        &mut self,
        path: &Path,
        declared: &Dependencies,
        seen: &mut Vec<PathBuf>,
        digest: &mut Sha256,
    ) -> Result<()> {
        self.has_unpinned_dependency |= declared.has_unpinned();
        self.may_read_cluster |= declared.has_remote();
        for (folder, is_relative) in declared.folders().rev() {
            // Links can make a cycle of ever longer paths, so the real ones are compared.
            let real = folder.canonicalize().ok();
            let Some(real) = real.filter(|real| !seen.contains(real)) else {
                continue;
            };
            seen.push(real);
            let nested = Dependencies::of(&folder);
            // An absolute path leads out of the temporary chart, and nothing may be written there.
            let is_built = is_relative && !nested.are_vendored();
            digest.update(self.add_folder(&folder, is_built)?);
            if is_built {
                self.add_dependencies(&folder, &nested, seen, digest)?;
            }
        }
        self.build_order.push(path.to_owned());
        Ok(())
    }

    /// Adds a chart's folder or archive, and gives its digest.
    fn add_folder(&mut self, root: &Path, without_built: bool) -> Result<String> {
        let ignore_file = root.join(".helmignore");
        let rules = text::read_bytes(&ignore_file).unwrap_or_default();
        let misread =
            |bytes: &[u8], file: &Path| text::misread_by("Helm", bytes, &Location::of_file(file));
        self.warnings.extend(misread(&rules, &ignore_file));
        // Taken as Helm takes them, since what Helm does not leave out is part of the chart.
        let ignore = Ignore::parse(&text::lossy(&rules));
        let base = root.to_owned();
        let wants = Arc::new(move |path: &Path, is_dir: bool| {
            let below = path.strip_prefix(&base).unwrap_or(path);
            let is_built = without_built && is_written_by_helm(below);
            // Helm's build reads a lock file that its render is told to ignore.
            let is_lock = without_built && LOCKS.iter().any(|name| below == Path::new(name));
            is_lock || !(is_built || below.starts_with(".git") || ignore.hides(below, is_dir))
        });
        let mut digest = Sha256::new();
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
        let wanted = |found: &walkdir::DirEntry| wants(found.path(), found.file_type().is_dir());
        // What cannot be listed, Helm reports in its own words.
        for found in walk.into_iter().filter_entry(wanted).flatten() {
            if found.file_type().is_file() {
                let name = found.path().strip_prefix(root).unwrap_or(found.path());
                let bytes = text::read_bytes(found.path())?;
                if name.starts_with("templates") && text::is_utf16(&bytes) {
                    self.warnings.extend(misread(&bytes, found.path()));
                }
                self.may_read_cluster =
                    self.may_read_cluster || may_read_cluster(found.path(), &bytes);
                digest.update(name.as_os_str().as_encoded_bytes());
                digest.update(Sha256::digest(bytes));
            }
            self.files.push(found.into_path());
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

pub fn is_archive(file: &Path) -> bool {
    file.extension().is_some_and(|found| found == "tgz")
}

fn may_read_cluster(file: &Path, bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    is_archive(file) || CLUSTER_WORDS.iter().any(|word| text.contains(word))
}

fn is_written_by_helm(below: &Path) -> bool {
    let is_dependency = below.parent() == Some(Path::new("charts")) && is_archive(below);
    let first = below.iter().next().unwrap_or_default();
    is_dependency || first.to_string_lossy().starts_with("tmpcharts")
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
