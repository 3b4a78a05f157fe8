//! Finds the Dockerfiles, manifests, kustomizations and charts below a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::config::USUAL_NAMES;
use crate::error::{Error, Result};
use crate::image::Reference;
use crate::location::absolute;
use crate::yaml::{self, Dialect, Node, Value};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const NOT_SOURCES: [&str; 3] = ["node_modules", "vendor", "target"];

/// What `init` found in a folder. Paths are relative, use `/`, and are sorted.
#[derive(Default)]
pub struct FoundFiles {
    pub dockerfiles: Vec<String>,
    /// The manifests that belong to no kustomization or chart.
    pub manifests: Vec<String>,
    /// The kustomizations that no other one includes.
    pub kustomizations: Vec<String>,
    /// Each chart's name and folder.
    pub charts: Vec<(String, String)>,
    /// The images that the manifests use, without tags.
    pub images: BTreeSet<String>,
}

impl FoundFiles {
    /// Scans `root`. `unreadable` returns the error to stop, or `Ok` to skip the folder.
    pub fn of(root: &Path, unreadable: impl Fn(Error) -> Result<()>) -> Result<Self> {
        let mut found = Self::default();
        // For each kustomization's folder, the paths that it mentions.
        let mut mentions = BTreeMap::new();
        let mut walk = WalkDir::new(root)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_source);
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    unreadable(Error::new(error.to_string()))?;
                    continue;
                }
            };
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
            let in_chart = found
                .charts
                .iter()
                .any(|(_, chart)| path.starts_with(absolute(root.join(chart))));
            if entry.file_type().is_dir() {
                if in_chart && ["templates", "charts", "crds"].contains(&&*name) {
                    walk.skip_current_dir();
                } else if let Some(chart) = documents(&path.join("Chart.yaml")).first() {
                    found.add_chart(chart, path, relative(root, path));
                }
            } else if is_dockerfile(path, &name) {
                found.dockerfiles.push(relative(root, path));
            } else if KUSTOMIZATIONS.contains(&&*name) {
                let folder = path.parent().unwrap_or(root);
                let documents = documents(path);
                documents
                    .iter()
                    .for_each(|document| add_images(document, &mut found.images));
                let is_component = documents
                    .iter()
                    .any(|document| text(document, "kind") == Some("Component"));
                found
                    .kustomizations
                    .extend((!is_component).then(|| relative(root, folder)));
                mentions.insert(folder.to_owned(), paths_in(&documents, folder));
            } else if found.read_manifest(path, &name) {
                found.manifests.push(relative(root, path));
            }
        }
        let is_mentioned = |path: &Path| {
            mentions
                .iter()
                .any(|(folder, paths)| folder != path && paths.contains(path))
        };
        let full = |path: &String| absolute(root.join(path));
        found
            .kustomizations
            .retain(|folder| !is_mentioned(&full(folder)));
        found.manifests.retain(|file| !is_mentioned(&full(file)));
        Ok(found)
    }

    fn add_chart(&mut self, chart: &Node, folder: &Path, shown: String) {
        if let Some(name) = text(chart, "name").filter(|_| text(chart, "type") != Some("library")) {
            self.charts.push((name.to_owned(), shown));
            documents(&folder.join("values.yaml"))
                .iter()
                .for_each(|values| add_images(values, &mut self.images));
        }
    }

    /// Whether the file holds only Kubernetes objects. Their images are noted.
    fn read_manifest(&mut self, path: &Path, name: &str) -> bool {
        let is_data = path
            .extension()
            .is_some_and(|ending| ending == "yaml" || ending == "yml" || ending == "json");
        let objects = if is_data && !USUAL_NAMES.contains(&name) {
            documents(path)
        } else {
            Vec::new()
        };
        let is_object = |object: &Node| {
            let is_config =
                |version: &str| version.starts_with("skaffold/") || version.starts_with("devloop/");
            text(object, "apiVersion").is_some_and(|version| !is_config(version))
                && text(object, "kind").is_some()
                && object.get("metadata").or(object.get("items")).is_some()
        };
        let is_manifest = !objects.is_empty() && objects.iter().all(is_object);
        objects
            .iter()
            .filter(|_| is_manifest)
            .for_each(|object| add_images(object, &mut self.images));
        is_manifest
    }
}

fn is_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() == 0
        || !(name.starts_with('.') || entry.file_type().is_dir() && NOT_SOURCES.contains(&&*name))
}

fn is_dockerfile(path: &Path, name: &str) -> bool {
    let name = name.to_lowercase();
    let is_named = name
        .split(['.', '-', '_'])
        .any(|word| word == "dockerfile" || word == "containerfile");
    let is_from = |line: &str| {
        line.split_whitespace()
            .next()
            .is_some_and(|word| word.eq_ignore_ascii_case("from"))
    };
    let is_other = [".dockerignore", ".md", ".py"]
        .iter()
        .any(|ending| name.ends_with(ending));
    is_named
        && !is_other
        && path.is_file()
        && crate::text::read(path).is_ok_and(|text| text.lines().any(is_from))
}

/// Parses a file. A missing file, or one that is not YAML, has no documents.
fn documents(path: &Path) -> Vec<Node> {
    if path.is_file() {
        yaml::read(path, Dialect::Kubectl).unwrap_or_default()
    } else {
        Vec::new()
    }
}

fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.get(key)?.as_str()
}

fn relative(root: &Path, path: &Path) -> String {
    let names: Vec<_> = path
        .strip_prefix(root)
        .unwrap_or(path)
        .iter()
        .map(|name| name.to_string_lossy())
        .collect();
    if names.is_empty() {
        ".".to_owned()
    } else {
        names.join("/")
    }
}

fn children(node: &Node) -> Vec<&Node> {
    match &node.value {
        Value::Scalar(_) => Vec::new(),
        Value::List(items) => items.iter().collect(),
        Value::Map(map) => map.iter().map(|(_, value)| value).collect(),
    }
}

/// Treats every string as a path, which covers resources, patches and generators' files alike.
fn paths_in(documents: &[Node], folder: &Path) -> BTreeSet<PathBuf> {
    let (mut paths, mut open) = (BTreeSet::new(), Vec::from_iter(documents));
    while let Some(node) = open.pop() {
        paths.extend(
            node.as_str()
                .and_then(|text| text.rsplit('=').next())
                .map(|path| absolute(folder.join(path))),
        );
        open.extend(children(node));
    }
    paths
}

fn add_images(node: &Node, images: &mut BTreeSet<String>) {
    let image = node
        .get("image")
        .and_then(|image| image.as_str().or(text(image, "repository")));
    let reference = image
        .or(text(node, "newName"))
        .and_then(|image| Reference::parse(image).ok());
    images.extend(
        reference
            .filter(|image| image.digest.is_none())
            .map(|image| image.name),
    );
    children(node)
        .into_iter()
        .for_each(|child| add_images(child, images));
}
