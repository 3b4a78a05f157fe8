//! Lists the Dockerfiles, charts, kustomizations and data files below a folder, by name alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use super::{generate, names, paths};
use crate::config::USUAL_NAMES;
use crate::error::{Error, Result};
use crate::kustomize;
use crate::location::absolute;
use crate::program::Program;

/// Files about Dockerfiles, and templates for them.
const NOT_DOCKERFILES: &str = "dockerignore md txt py go rs js ts rb sh java yaml yml json tmpl \
    tpl template j2 in bak orig";

/// How far a search goes. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Sources,
    /// What `.gitignore` lists.
    Ignored,
    /// Hidden and vendored folders.
    Everything,
}

/// Each list is sorted.
#[derive(Clone, Default)]
pub struct Found {
    pub dockerfiles: Vec<String>,
    /// YAML and JSON files, which may be manifests.
    pub data_files: Vec<String>,
    /// Each kustomization's file, by its folder.
    pub kustomizations: BTreeMap<String, String>,
    /// Folders with a `Chart.yaml`, without subcharts.
    pub charts: Vec<String>,
    /// What could not be searched.
    pub unreadable: Vec<Error>,
    /// The folders of tests and examples whose files [`Self::take_samples`] has put here.
    pub sample_folders: BTreeSet<String>,
}

impl Found {
    /// `start` may also be a file. Links to folders are not followed.
    pub async fn below(start: &str, reach: Reach) -> Result<Self> {
        let start = absolute(start);
        // On another thread, so that Ctrl-C is heard meanwhile.
        let search = tokio::task::spawn_blocking(move || Self::search(&start, reach));
        search.await.map_err(|error| Error::new(error.to_string()))
    }

    fn search(start: &Path, reach: Reach) -> Self {
        let obeys_git = reach == Reach::Sources;
        let is_checkout = start.ancestors().any(|it| it.join(".git").exists());
        let walk = WalkBuilder::new(start)
            .standard_filters(false)
            .git_ignore(obeys_git)
            .git_exclude(obeys_git)
            .parents(obeys_git && is_checkout)
            .require_git(is_checkout)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| is_searched(entry.path(), is_folder(entry), reach))
            .build();
        let mut found = Self::default();
        for entry in walk {
            match entry {
                Ok(entry) if !is_folder(&entry) => found.add(entry.path()),
                Err(error) if error.is_io() => found.unreadable.push(Error::new(error.to_string())),
                // Git, too, passes over a line of `.gitignore` that it cannot read.
                _ => {}
            }
        }
        if obeys_git && is_checkout {
            ignored_but_tracked(start)
                .iter()
                .for_each(|it| found.add(it));
        }
        for list in [
            &mut found.dockerfiles,
            &mut found.data_files,
            &mut found.charts,
        ] {
            list.sort_by(|a, b| Path::new(a).cmp(Path::new(b)));
            list.dedup();
        }
        found
    }

    fn add(&mut self, path: &Path) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let lower = name.to_lowercase();
        let ending = lower.rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_data = matches!(ending, "yaml" | "yml" | "json") && !USUAL_NAMES.contains(&&*name);
        let is_kustomization = kustomize::FILE_NAMES.contains(&&*name);
        let is_dockerfile = !names::is_in(NOT_DOCKERFILES, ending)
            && (lower.split(['.', '-', '_'])).any(|it| it == "dockerfile" || it == "containerfile");
        if !(is_data || is_kustomization || is_dockerfile) || !path.is_file() {
            return;
        }
        // A config would read `{{` as a template, and such a folder is a project template anyway.
        let Some(path) = paths::relative(path, ".").filter(|path| !path.contains("{{")) else {
            return;
        };
        let folder = paths::parent(&path).to_owned();
        if is_dockerfile {
            self.dockerfiles.push(path);
        } else if is_kustomization {
            self.kustomizations.insert(folder, path);
        } else if name == "Chart.yaml" {
            self.charts.push(folder);
        } else {
            self.data_files.push(path);
        }
    }

    /// Moves out what is in a folder of tests, examples or documents below `start`.
    pub fn take_samples(&mut self, start: &str) -> Self {
        let mut samples = Self::default();
        let mut folders = BTreeSet::new();
        let mut is_sample = |folder: &str| {
            let inner = folder.strip_prefix(start).filter(|_| start != ".");
            let inner = inner.map_or(folder, |it| it.trim_start_matches('/'));
            let found = names::samples_folder(inner).map(|it| paths::join(start, it));
            found.map(|it| folders.insert(it)).is_some()
        };
        for (from, to) in [
            (&mut self.dockerfiles, &mut samples.dockerfiles),
            (&mut self.data_files, &mut samples.data_files),
        ] {
            to.extend(from.extract_if(.., |file| is_sample(paths::parent(file))));
        }
        samples.charts = self.charts.extract_if(.., |it| is_sample(it)).collect();
        samples.kustomizations =
            (self.kustomizations.extract_if(.., |it, _| is_sample(it))).collect();
        samples.sample_folders = folders;
        samples
    }

    /// The Compose files at the top, or else in the one folder like `docker` or `deploy` with any.
    pub fn compose_files(&self) -> Vec<PathBuf> {
        let at_top = generate::compose_files(&absolute("."));
        if !at_top.is_empty() {
            return at_top;
        }
        let is_usual = |name: &str| {
            names::is_for_deployment(name)
                || (names::words(name).iter()).all(|it| it == "docker" || it == "compose")
        };
        let folders: BTreeSet<_> = self.data_files.iter().map(|it| paths::parent(it)).collect();
        let usual = folders
            .into_iter()
            .filter(|it| paths::parts(it).all(is_usual));
        let files = usual.map(|folder| generate::compose_files(&absolute(folder)));
        match <[_; 1]>::try_from(Vec::from_iter(files.filter(|it| !it.is_empty()))) {
            Ok([only]) => only,
            Err(_) => Vec::new(),
        }
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// The files that are committed although a line of `.gitignore` matches them, as the name of a
/// compiled program may match its folder.
fn ignored_but_tracked(start: &Path) -> Vec<PathBuf> {
    let git = Program::new("git").dir(start);
    let git = git.args([
        "ls-files",
        "-z",
        "--cached",
        "--ignored",
        "--exclude-standard",
    ]);
    let listed = git.text_blocking().unwrap_or_default();
    let is_wanted = |file: &PathBuf| {
        let mut way = file.ancestors().take_while(|it| *it != start);
        way.all(|it| is_searched(it, it != file, Reach::Sources))
    };
    let files = listed.split_terminator('\0').map(|name| start.join(name));
    files.filter(is_wanted).collect()
}

fn is_searched(path: &Path, is_folder: bool, reach: Reach) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if !is_folder {
        return !name.starts_with('.');
    }
    match &*name {
        ".git" | ".kube" | ".github" | ".devcontainer" | ".terraform" | "node_modules" => false,
        "vendor" | "target" | "venv" => reach == Reach::Everything,
        // Helm reads these, as parts of the chart.
        "templates" | "charts" | "crds" | "ci" | "files" => {
            !path.with_file_name("Chart.yaml").is_file()
        }
        ".docker" => true,
        _ if name.starts_with('.') => reach == Reach::Everything || names::is_for_deployment(&name),
        _ => true,
    }
}
