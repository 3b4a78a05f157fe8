//! Renders what was found, so that the choice rests on objects and not on names alone.
//!
//! Nothing is downloaded and no cluster is asked. Whatever needs that is judged by its files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use futures::StreamExt;

use super::candidate::{Candidate, Form, State};
use super::choose::Reason;
use super::found::Found;
use super::names::{self, Purpose};
use super::plain::{self, File};
use super::{check, images, paths, placeholders};
use crate::error::{Code, Error, Result};
use crate::event::Reporter;
use crate::helm;
use crate::kustomize;
use crate::location::absolute;
use crate::manifest::Object;
use crate::yaml::{self, Dialect, Node};

/// Each chart takes a run of `helm`, so in a collection of them only the first are rendered.
const MAX_CHARTS: usize = 40;
const MAX_KUSTOMIZATIONS: usize = 500;
const CHARTS_AT_ONCE: usize = 4;

/// For each kustomization or chart, the paths that its own file names.
type Mentions = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
pub struct Survey {
    pub candidates: Vec<Candidate>,
    /// What is no candidate, although it looks like one.
    pub passed_over: Vec<(String, Reason)>,
}

impl Survey {
    pub async fn of(found: &Found) -> Result<Self> {
        let files = found.clone();
        let read = tokio::task::spawn_blocking(move || Self::without_charts(&files));
        let mut survey = read.await.map_err(|error| Error::new(error.to_string()))?;
        let dependencies = found
            .charts
            .iter()
            .map(|it| (it.clone(), local_dependencies(it)));
        let dependencies: Mentions = dependencies.collect();
        let mut folders = Vec::from_iter(&found.charts);
        folders.sort_by_key(|folder| paths::parts(folder).count());
        let charts = folders.into_iter().enumerate().map(|(index, folder)| {
            chart(folder, reachable(folder, &dependencies), index < MAX_CHARTS)
        });
        let charts = futures::stream::iter(charts).buffered(CHARTS_AT_ONCE);
        let charts: Vec<_> = charts.collect().await;
        survey.candidates.extend(charts.into_iter().flatten());
        Ok(survey)
    }

    /// The kustomization or chart in `folder` itself, even if it has placeholders.
    pub async fn of_folder(folder: &str, found: &Found) -> Option<Candidate> {
        if let Some(file) = found.kustomizations.get(folder) {
            let includes = paths_in(&documents(file), folder);
            return Some(kustomization(folder, includes, found, true));
        }
        found.charts.iter().find(|it| *it == folder)?;
        chart(folder, local_dependencies(folder), true).await
    }

    fn without_charts(found: &Found) -> Self {
        let mut survey = Self::default();
        let (mut mentions, mut folders) = (Mentions::new(), Vec::new());
        for (folder, file) in &found.kustomizations {
            let documents = documents(file);
            mentions.insert(folder.clone(), paths_in(&documents, folder));
            if !documents
                .iter()
                .any(|it| text(it, "kind") == Some("Component"))
            {
                folders.push(folder);
            }
        }
        folders.sort_by_key(|folder| Purpose::of(folder).unwrap_or(Purpose::Unnamed));
        for (index, folder) in folders.into_iter().enumerate() {
            let includes = reachable(folder, &mentions);
            let candidate = kustomization(folder, includes, found, index < MAX_KUSTOMIZATIONS);
            match candidate.objects.iter().any(placeholders::is_in_object) {
                true => survey.passed_over.push((folder.clone(), Reason::Template)),
                false => survey.candidates.push(candidate),
            }
        }
        let mentioned: BTreeSet<_> = mentions.values().flatten().collect();
        let mut manifests = Vec::new();
        for file in found.data_files.iter().filter(|it| !mentioned.contains(it)) {
            let is_unlisted = mentions.contains_key(paths::parent(file));
            match plain::read(file) {
                File::Other => {}
                File::Template => survey.passed_over.push((file.clone(), Reason::Template)),
                File::Manifest(_) if is_unlisted => {
                    survey.passed_over.push((file.clone(), Reason::Unlisted));
                }
                File::Manifest(manifest) => manifests.push(manifest),
            }
        }
        survey.candidates.extend(plain::candidates(manifests));
        survey
    }

    /// Names the folders of tests and examples that hold something deployable.
    pub fn pass_over_samples(&mut self, samples: &Found) {
        /// Enough to tell, in a folder with thousands of fixtures.
        const LOOKED_AT: usize = 50;
        for folder in &samples.sample_folders {
            let is_inside = |path: &&String| Path::new(path).starts_with(folder);
            let mut sets = samples.charts.iter().chain(samples.kustomizations.keys());
            let mut files = samples.data_files.iter().filter(is_inside).take(LOOKED_AT);
            if sets.any(|it| is_inside(&it)) || files.any(|it| plain::text_of(it).is_some()) {
                self.passed_over.push((folder.clone(), Reason::Sample));
            }
        }
    }

    /// The entries of `--kubernetes-manifest`, which need not exist yet.
    pub async fn of_entries(entries: &[String]) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for entry in entries {
            let form = Form::Manifests(vec![entry.clone()]);
            let empty = Candidate::new(form.clone(), entry, Vec::new());
            let objects = match entry.contains("://") {
                true => Err(untried("it would have to be downloaded")),
                false => check::render_alone(&empty).await,
            };
            candidates.push(match objects {
                Ok(objects) => Candidate::new(form, entry, objects),
                Err(error) => Candidate {
                    state: state_after(error),
                    ..empty
                },
            });
        }
        candidates
    }
}

fn kustomization(
    folder: &str,
    includes: BTreeSet<String>,
    found: &Found,
    is_tried: bool,
) -> Candidate {
    let build = |build_args: &[String]| {
        let options = kustomize::Options {
            never_binary: true,
            build_args: build_args.to_vec(),
            ..kustomize::Options::default()
        };
        kustomize::build(&absolute(folder), &options, &Reporter::default()).objects
    };
    let mut build_args = Vec::new();
    let mut built = match is_tried {
        true => build(&build_args),
        false => Err(untried("there are too many kustomizations")),
    };
    // Files outside its folder need a flag, which is added only for those in the project.
    let leaves_project = |path: &String| {
        let real = Path::new(path)
            .canonicalize()
            .ok()
            .filter(|it| it.is_file());
        real.zip(Path::new(".").canonicalize().ok())
            .is_some_and(|(file, top)| !file.starts_with(top))
    };
    if is_tried && built.is_err() && !includes.iter().any(leaves_project) {
        let unrestricted = vec!["--load-restrictor=LoadRestrictionsNone".to_owned()];
        if let Ok(objects) = build(&unrestricted) {
            (built, build_args) = (Ok(objects), unrestricted);
        }
    }
    let (objects, state) = match built {
        Ok(objects) => (objects, State::Rendered),
        Err(error) => {
            let files = includes.iter().filter(|it| Path::new(it).is_file());
            let objects = files.flat_map(|file| match plain::read(file) {
                File::Manifest(manifest) => manifest.objects,
                _ => Vec::new(),
            });
            (objects.collect(), state_after(error))
        }
    };
    let mut candidate = Candidate::new(Form::Kustomization { build_args }, folder, objects);
    if !matches!(state, State::Rendered) {
        let settings = documents(&found.kustomizations[folder]);
        candidate.add_images(images::written_in(&settings));
    }
    Candidate {
        state,
        includes,
        ..candidate
    }
}

/// A library chart is no candidate.
async fn chart(folder: &str, includes: BTreeSet<String>, is_tried: bool) -> Option<Candidate> {
    let about = documents(&paths::join(folder, "Chart.yaml"));
    let field = |key| about.first().and_then(|it| text(it, key));
    if field("type") == Some("library") {
        return None;
    }
    let values_file = development_values(folder);
    let name = Some(names::label(field("name").unwrap_or(paths::last(folder))));
    let form = Form::Chart {
        name: name.filter(|it| !it.is_empty()).unwrap_or("app".into()),
        values_file: values_file.clone(),
    };
    let has_remote = |chart: &str| helm::Dependencies::of(&absolute(chart)).has_remote();
    let rendered = if has_remote(folder) || includes.iter().any(|it| has_remote(it)) {
        Err(untried("its dependencies would have to be downloaded"))
    } else if is_tried {
        check::render_alone(&Candidate::new(form.clone(), folder, Vec::new())).await
    } else {
        Err(untried("there are too many charts"))
    };
    let (mut objects, state) = match rendered {
        Ok(objects) => (objects, State::Rendered),
        Err(error) => (Vec::new(), state_after(error)),
    };
    objects.retain(|object| !is_chart_test(object));
    let mut candidate = Candidate::new(form, folder, objects);
    if candidate.workloads.is_empty() {
        let folders = includes.iter().map(String::as_str).chain([folder]);
        let defaults = folders.map(|it| paths::join(it, "values.yaml"));
        for file in defaults.chain(values_file.clone()) {
            candidate.add_images(images::written_in(&documents(&file)));
        }
    }
    if values_file.is_some() {
        candidate.purpose = Purpose::Development;
    }
    Some(Candidate {
        state,
        includes,
        ..candidate
    })
}

fn is_chart_test(object: &Object) -> bool {
    let hook = object.body["metadata"]["annotations"]["helm.sh/hook"].as_str();
    hook.is_some_and(|hook| hook.starts_with("test"))
}

fn development_values(chart: &str) -> Option<String> {
    let forms = [
        "values-@", "values.@", "values_@", "@-values", "@.values", "values/@",
    ];
    let names = ["dev", "development", "local"].into_iter();
    let stems = names.flat_map(|name| forms.map(|form| form.replace('@', name)));
    let files = stems.flat_map(|stem| [format!("{stem}.yaml"), format!("{stem}.yml")]);
    let mut files = files.map(|file| paths::join(chart, &file));
    files.find(|file| Path::new(file).is_file())
}

fn local_dependencies(chart: &str) -> BTreeSet<String> {
    let files = ["Chart.yaml", "requirements.yaml"].map(|it| documents(&paths::join(chart, it)));
    let nodes = files.iter().flat_map(|documents| images::nodes(documents));
    let folders = nodes.filter_map(|node| text(node, "repository")?.strip_prefix("file://"));
    folders.map(|folder| paths::join(chart, folder)).collect()
}

fn untried(reason: &str) -> Error {
    Error::of(Code::ProgramMissing, reason)
}

fn state_after(error: Error) -> State {
    match error.code() {
        Code::ProgramMissing => State::Untried(error),
        _ => State::Broken(error),
    }
}

/// Parses a file. A missing file, or one that is not YAML, has no documents.
pub fn documents(path: &str) -> Vec<Node> {
    let path = absolute(path);
    let read = path
        .is_file()
        .then(|| yaml::read(&path, Dialect::Kubectl).ok());
    read.flatten().unwrap_or_default()
}

fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.get(key)?.as_str()
}

/// Treats every string as a path, which covers resources, patches and generators' files alike.
fn paths_in(documents: &[Node], folder: &str) -> BTreeSet<String> {
    let texts = images::nodes(documents).filter_map(|node| node.as_str()?.rsplit('=').next());
    let paths = texts.map(|text| paths::join(folder, text));
    paths.filter(|path| path != folder).collect()
}

fn reachable(start: &str, mentions: &Mentions) -> BTreeSet<String> {
    let (mut reached, mut open) = (BTreeSet::new(), vec![start]);
    while let Some(folder) = open.pop() {
        for path in mentions.get(folder).into_iter().flatten() {
            if path != start && reached.insert(path.clone()) {
                open.push(path);
            }
        }
    }
    reached
}
