//! Reads one source.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::flux::{VariableLookups, Variables};
use super::sources::{ManifestSource, Origin};
use super::{Kustomization, Options};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::helm::Helm;
use crate::kustomize::{self, Built};
use crate::location::Location;
use crate::manifest::Trace;
use crate::manifest::{self, Object};
use crate::text;
use crate::transform::Substitutions;
use crate::watch::Input;
use crate::watch::Stamps;

/// An editor that saves in place leaves the file empty for less time than this.
const SAVE_TIME: Duration = Duration::from_millis(250);

pub struct Loader<'a> {
    pub project: &'a Project,
    pub options: &'a Options,
    pub substitutions: &'a Arc<Substitutions>,
    pub reporter: &'a Reporter,
    helm: Helm,
}

pub struct Loaded {
    pub objects: Result<Vec<Object>>,
    pub read_from: ReadFrom,
}

/// The files and variables that a source's objects were read from.
#[derive(Default)]
pub struct ReadFrom {
    pub stamps: Stamps,
    /// What to watch, beyond what the config names.
    pub inputs: Vec<Input>,
    pub lookups: VariableLookups,
}

impl<'a> Loader<'a> {
    pub fn new(
        project: &'a Project,
        options: &'a Options,
        substitutions: &'a Arc<Substitutions>,
        reporter: &'a Reporter,
    ) -> Self {
        let helm = Helm::new(options.access(project));
        Self {
            project,
            options,
            substitutions,
            reporter,
            helm,
        }
    }

    /// `had_objects` is whether the source gave any objects last time. Flux takes variables from `others`.
    pub async fn load(
        &self,
        source: &ManifestSource,
        had_objects: bool,
        others: Vec<Arc<Object>>,
    ) -> Loaded {
        let (substitutions, trace) = (self.substitutions.clone(), self.options.trace.clone());
        let mut loaded = match &source.origin {
            Origin::File(path) => {
                let path = path.clone();
                on_thread(move || read_file(path, had_objects, &substitutions, &trace)).await
            }
            Origin::Url(url) => {
                let parsed =
                    |(text, name): (String, _)| parse(&text, &name, &substitutions, &trace);
                crate::download::text(url).await.and_then(parsed).into()
            }
            Origin::Kustomization(kustomization) => self.kustomize(kustomization, others).await,
            Origin::Chart(release, usage) => release.template(&self.helm, *usage).await.into(),
        };
        match &mut loaded.objects {
            Ok(objects) => {
                objects
                    .iter_mut()
                    .for_each(|object| object.entry = source.key.entry);
                self.options.trace.step("read", &source.at, &*objects);
            }
            Err(error) => *error = error.clone().at(&source.at),
        }
        loaded
    }

    async fn kustomize(&self, kustomization: &Kustomization, others: Vec<Arc<Object>>) -> Loaded {
        let mut kustomization = kustomization.clone();
        if !self.substitutions.setters.0.is_empty() {
            let (Kustomization::Folder(_, settings) | Kustomization::Flux(_, settings)) =
                &mut kustomization;
            let setters = self.substitutions.setters.clone();
            settings.on_parse = Some(Arc::new(move |text, documents| {
                setters.apply(text, documents)
            }));
        }
        let reporter = self.reporter.clone();
        let began = SystemTime::now();
        match kustomization {
            Kustomization::Folder(dir, settings) => {
                on_thread(move || from_built(kustomize::build(&dir, &settings, &reporter), began))
                    .await
            }
            Kustomization::Flux(entry, settings) => {
                let target =
                    (!self.options.offline).then(|| self.options.target(self.project).ok());
                let mut variables = Variables::new(others, target.flatten());
                on_thread(move || {
                    let built = kustomize::build_flux(
                        &entry,
                        &settings,
                        &mut |id| variables.find(id),
                        &reporter,
                    );
                    let mut loaded = from_built(built, began);
                    loaded.read_from.lookups = variables.lookups();
                    loaded
                })
                .await
            }
        }
    }
}

impl From<Result<Vec<Object>>> for Loaded {
    fn from(objects: Result<Vec<Object>>) -> Self {
        Self {
            objects,
            read_from: ReadFrom::default(),
        }
    }
}

async fn on_thread(work: impl FnOnce() -> Loaded + Send + 'static) -> Loaded {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| Err(Error::new(format!("rendering stopped: {error}"))).into())
}

fn read_file(
    path: PathBuf,
    had_objects: bool,
    substitutions: &Substitutions,
    trace: &Trace,
) -> Loaded {
    let mut began = SystemTime::now();
    let mut text = text::read(&path);
    // An empty file may be half saved, and its objects would be pruned.
    if had_objects && text.as_ref().is_ok_and(String::is_empty) {
        std::thread::sleep(SAVE_TIME);
        began = SystemTime::now();
        text = text::read(&path);
    }
    let file = Location::of_file(&path);
    let objects = text.and_then(|text| parse(&text, &file.with_text(&text), substitutions, trace));
    let objects = objects.map_err(|error| note_right_section(error, &path));
    let read_from = ReadFrom {
        stamps: Stamps::take([path], began),
        ..ReadFrom::default()
    };
    Loaded { objects, read_from }
}

fn parse(
    text: &str,
    file: &Location,
    substitutions: &Substitutions,
    trace: &Trace,
) -> Result<Vec<Object>> {
    let objects = substitutions.parse(text, file)?;
    if trace.is_on() {
        trace.step(
            "read",
            file,
            &manifest::parse(text, file).unwrap_or_default(),
        );
        trace.step("--set", &Location::default(), &objects);
    }
    Ok(objects)
}

fn note_right_section(error: Error, path: &Path) -> Error {
    let section = match path.file_stem().and_then(|stem| stem.to_str()) {
        Some("kustomization") => "manifests.kustomize.paths",
        Some("Chart") => "deploy.helm.releases",
        _ => return error,
    };
    error.note(format!("to build this folder, list it under `{section}`"))
}

fn from_built(built: Built, began: SystemTime) -> Loaded {
    let is_wanted = |path: &Path| path.file_name().is_none_or(|name| name != ".git");
    let below = built.folders.iter().flat_map(|folder| {
        let walk = WalkDir::new(folder).follow_links(true).into_iter();
        let walk = walk.filter_entry(|found| is_wanted(found.path()));
        walk.flatten().map(walkdir::DirEntry::into_path)
    });
    let named = built.files.iter().chain(&built.folders).cloned();
    let stamps = Stamps::take(named.chain(below), began);
    let trees = built.folders.into_iter().map(|root| Input::Tree {
        root,
        filter: Arc::new(move |path, _| is_wanted(path)),
        follows_links: true,
    });
    let read_from = ReadFrom {
        stamps,
        inputs: built
            .files
            .into_iter()
            .map(Input::File)
            .chain(trees)
            .collect(),
        lookups: VariableLookups::default(),
    };
    Loaded {
        objects: built.objects,
        read_from,
    }
}
