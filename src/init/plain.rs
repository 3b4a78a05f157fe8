//! Reads plain manifests, and groups them by folder.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::candidate::{Candidate, Form, State};
use super::names::{self, Purpose};
use super::{images, paths, placeholders};
use crate::error::Error;
use crate::image::Reference;
use crate::location::{Location, absolute};
use crate::manifest::{self, Object};

/// A larger file is data. The largest bundles of CRDs have half of this.
const MAX_BYTES: u64 = 16 << 20;
/// Up to this many files are listed one by one, and more by a glob.
const FEW_FILES: usize = 3;
/// The API groups of files that look like manifests and are settings for a tool.
const TOOL_GROUPS: &str = "skaffold devloop backstage.io kind.x-k8s.io k3d.io eksctl.io kpt.dev \
    ctlptl.dev kustomize.config.k8s.io config.kubernetes.io builtin kubeadm.k8s.io kuttl.dev \
    chainsaw.kyverno.io scorecard.operatorframework.io";

pub enum File {
    Manifest(Manifest),
    Template,
    Other,
}

pub struct Manifest {
    path: String,
    pub objects: Vec<Object>,
    /// Why it cannot be read, and the images that its lines seem to name.
    fault: Option<(Error, Vec<Reference>)>,
    is_from_chart: bool,
}

/// The text of a file that has the words which every manifest has.
pub fn text_of(path: &str) -> Option<String> {
    let size = std::fs::metadata(path).ok()?.len();
    let text = (size <= MAX_BYTES).then(|| crate::text::read(&absolute(path)).ok())??;
    (text.contains("apiVersion") && text.contains("kind")).then_some(text)
}

pub fn read(path: &str) -> File {
    let Some(text) = text_of(path) else {
        return File::Other;
    };
    let starts_a_line = |key: &&str| text.split(['\n', '\r']).any(|line| line.starts_with(key));
    let is_meant_as_one = ["apiVersion:", "kind:", "metadata:"]
        .iter()
        .all(starts_a_line);
    let (objects, fault) = match manifest::parse(&text, &Location::of_file(absolute(path))) {
        Ok(objects) if objects.iter().all(is_for_a_tool) => return File::Other,
        Ok(objects) => (objects, None),
        Err(_) if !is_meant_as_one || names_a_tool(&text) => return File::Other,
        Err(_) if placeholders::is_in_text(&text) => return File::Template,
        Err(error) => (Vec::new(), Some((error, images::on_lines(&text).collect()))),
    };
    if names::is_template(path)
        || placeholders::is_for_ytt(&text)
        || objects.iter().any(placeholders::is_in_object)
    {
        return File::Template;
    }
    let is_source = |line: &str| line.starts_with("# Source: ") && line.contains("/templates/");
    File::Manifest(Manifest {
        path: path.to_owned(),
        objects,
        fault,
        is_from_chart: text.lines().any(is_source),
    })
}

fn is_for_a_tool(object: &Object) -> bool {
    names::is_in(TOOL_GROUPS, &object.id.group)
}

fn names_a_tool(text: &str) -> bool {
    let versions = text.lines().filter_map(|it| it.strip_prefix("apiVersion:"));
    let mut groups = versions.filter_map(|it| it.trim().trim_matches('"').split('/').next());
    groups.any(|group| names::is_in(TOOL_GROUPS, group))
}

/// One candidate for each folder. Where a folder holds alternatives, one for each of its files.
pub fn candidates(manifests: Vec<Manifest>) -> Vec<Candidate> {
    let mut folders: BTreeMap<String, Vec<Manifest>> = BTreeMap::new();
    for manifest in manifests {
        let folder = paths::parent(&manifest.path).to_owned();
        folders.entry(folder).or_default().push(manifest);
    }
    let mut candidates = Vec::new();
    for (folder, files) in folders {
        if files.len() == 1 || has_alternatives(&files) {
            let alone = |file: Manifest| candidate(&file.path.clone(), vec![file]);
            candidates.extend(files.into_iter().map(alone));
        } else {
            candidates.push(candidate(&folder, files));
        }
    }
    candidates
}

fn has_alternatives(files: &[Manifest]) -> bool {
    let mut seen = HashSet::new();
    let ids = files.iter().flat_map(|file| {
        let named = file.objects.iter().filter(|it| !it.has_generated_name());
        HashSet::<_>::from_iter(named.map(|it| (&it.id.kind, &it.id.name, &it.id.namespace)))
    });
    let is_elsewhere = |file: &Manifest| {
        file.is_from_chart || Purpose::of(paths::last(&file.path)) > Some(Purpose::Unnamed)
    };
    ids.filter(|(kind, ..)| *kind != "Namespace")
        .any(|id| !seen.insert(id))
        || files.iter().any(is_elsewhere) && !files.iter().all(is_elsewhere)
}

fn candidate(path: &str, files: Vec<Manifest>) -> Candidate {
    let is_from_chart = files.iter().all(|file| file.is_from_chart);
    let names = files.iter().map(|file| file.path.clone()).collect();
    let (mut objects, mut faults) = (Vec::new(), Vec::new());
    for file in files {
        objects.extend(file.objects);
        faults.extend(file.fault);
    }
    let mut candidate = Candidate::new(Form::Manifests(entries(path, names)), path, objects);
    if is_from_chart {
        candidate.purpose = Purpose::Bundle;
    }
    // A broken file stays in the set, so that mending it is all that is left to do.
    for (error, images) in faults {
        candidate.add_images(images);
        if candidate.objects.is_empty() {
            candidate.state = State::Broken(error);
        }
    }
    candidate
}

/// A glob also takes the files that are added later. It is used only if it takes no other file now.
fn entries(folder: &str, files: Vec<String>) -> Vec<String> {
    if files.len() <= FEW_FILES || folder == "." || folder.contains(['*', '?', '[', '{', '\\']) {
        return files;
    }
    let ending = Path::new(&files[0]).extension().unwrap_or_default();
    let has_ending = |path: &Path| path.extension() == Some(ending);
    let present = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let matched = present.filter(|it| has_ending(&it.path())).count();
    match matched == files.len() && files.iter().all(|file| has_ending(Path::new(file))) {
        true => vec![format!("{folder}/*.{}", ending.display())],
        false => files,
    }
}
