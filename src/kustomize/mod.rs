//! Renders a kustomization to the objects that kustomize 5.8.1 prints for it.
//!
//! Wherever kustomize succeeds the output is the same, oddities included, since that is what the
//! team's other tools deploy. Objects are found through an index, so the time is linear.

mod accumulate;
mod aliased_labels;
mod binary;
mod compare;
mod configs;
mod documents;
mod field;
mod field_path;
mod flux;
mod generate;
mod kustomization;
mod label_selector;
mod native;
mod options;
mod parallel;
mod patch;
mod pattern;
mod provenance;
mod references;
mod resource;
mod resources;
mod schema;
mod selector;
mod session;
mod sort;
mod specs;
mod transform;
mod tree;
mod vars;

use std::path::{Path, PathBuf};

pub use binary::program;
pub use compare::disagreements;
pub use native::VERSION;
pub use options::Options;
pub use schema::is_built_in_cluster_wide;

pub use self::kustomization::FILE_NAMES;
use self::kustomization::Kustomization;
use self::native::Document;
use self::resource::Resource;
use self::session::Session;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::location::{absolute, shown};
use crate::manifest::{Object, ObjectId};

pub struct Built {
    pub objects: Result<Vec<Object>>,
    /// Every file that was read or looked for, as absolute paths; complete up to a failure.
    pub files: Vec<PathBuf>,
    /// Folders in which any new file may change the result.
    pub folders: Vec<PathBuf>,
}

/// A Flux `Kustomization` to render as kustomize-controller would.
#[derive(Clone, Debug)]
pub struct FluxEntry {
    pub file: PathBuf,
    /// Which one, if the file holds several.
    pub name: Option<String>,
    /// What `spec.path` is relative to; by default the git repository that holds `file`.
    pub root: Option<PathBuf>,
    /// Local patch files, applied last.
    pub patches: Vec<PathBuf>,
}

/// Finds a ConfigMap or Secret that `substituteFrom` names, and gives the whole object.
pub type Lookup<'a> = &'a mut dyn FnMut(&ObjectId) -> Result<Option<serde_json::Value>>;

/// Renders `dir`, which may also be the URL of a remote base. This blocks the thread.
pub fn build(dir: &Path, options: &Options, reporter: &Reporter) -> Built {
    let session = Session::new(options, reporter);
    let resources = render(dir, &session).and_then(|output| match output {
        Output::Native(resources) => Ok(resources),
        Output::Binary(text) => binary::read(text, dir, &session),
    });
    finish(resources, session)
}

/// Renders a Flux Kustomization, with `lookup` for variables in other objects. This blocks the
/// thread.
pub fn build_flux(
    entry: &FluxEntry,
    options: &Options,
    lookup: Lookup,
    reporter: &Reporter,
) -> Built {
    let mut session = Session::new(options, reporter);
    let resources = flux::render(entry, lookup, &mut session);
    finish(resources, session)
}

/// What `kustomize build` prints.
pub fn print(dir: &Path, options: &Options, reporter: &Reporter) -> Result<String> {
    let session = Session::new(options, reporter);
    let resources = match render(dir, &session)? {
        Output::Native(resources) => resources,
        Output::Binary(text) => return Ok(text),
    };
    let texts = native::output(resources, &session, |one| Ok(crate::yaml::emit(&one.body)))?;
    let text = texts.join("---\n");
    session.report();
    Ok(text)
}

enum Output {
    Native(Vec<Resource>),
    Binary(String),
}

fn render(dir: &Path, session: &Session) -> Result<Output> {
    let name = dir.to_string_lossy();
    if accumulate::is_remote(&name) && !dir.exists() {
        session.reporter.notice(format!(
            "{name} is remote, so the kustomize binary renders it"
        ));
        return binary::run(dir, session.options.words(), session).map(Output::Binary);
    }
    let root = real_folder(dir, session)?;
    let outcome = binary::unless_needed(session, || {
        session.flags.set(session.options.flags()?);
        native::render(&Kustomization::load(&root, session)?, session)
    });
    match outcome? {
        Some(resources) => Ok(Output::Native(resources)),
        None => {
            binary::watch_tree(&root, session);
            binary::run(&root, session.options.words(), session).map(Output::Binary)
        }
    }
}

/// The folder with links followed.
fn real_folder(dir: &Path, session: &Session) -> Result<PathBuf> {
    let name = shown(dir).display();
    let found = absolute(dir)
        .canonicalize()
        .map_err(|error| Error::new(format!("cannot open {name}: {error}")));
    let found = found.and_then(|real| {
        let not_a_folder = || {
            Error::new(format!("{name} is not a folder"))
                .hint("name the folder that holds the kustomization")
        };
        real.is_dir().then_some(real).ok_or_else(not_a_folder)
    });
    // These paths are watched, since the folder may be created or a link may change.
    if found.as_ref().ok() != Some(&absolute(dir)) {
        FILE_NAMES
            .iter()
            .for_each(|file| session.watch(&absolute(dir).join(file)));
    }
    found
}

fn finish(resources: Result<Vec<Resource>>, session: Session) -> Built {
    let trace = &session.options.trace;
    let to_object = |Document { body, at, steps }| {
        let object = Object::new(body, &at)?;
        trace.adopt(&object, steps);
        Ok(object)
    };
    let objects = resources.and_then(|all| native::output(all, &session, to_object));
    if objects.is_ok() {
        session.report();
    }
    let session::Findings {
        mut files,
        mut folders,
        ..
    } = session.outcome.into_inner();
    for paths in [&mut files, &mut folders] {
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        paths.dedup();
    }
    Built {
        objects,
        files,
        folders,
    }
}
