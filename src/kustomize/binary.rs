//! Runs the `kustomize` program for features that the native renderer lacks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::kustomization::{FILE_NAMES, Kustomization};
use super::options::Options;
use super::resource::Resource;
use super::session::{Session, SourceText};
use crate::error::{Code, Error, Result};
use crate::location::{Location, absolute};
use crate::program::Program;
use crate::yaml::{Dialect, Node, Value};

/// Returns the result of a native render, or nothing if the binary must render instead.
pub fn unless_needed(
    session: &Session,
    native: impl FnOnce() -> Result<Vec<Resource>>,
) -> Result<Option<Vec<Resource>>> {
    if session.options.always_binary {
        return Ok(None);
    }
    let outcome = native();
    let mut findings = session.outcome.borrow_mut();
    let Some(reason) = &findings.needs_binary else {
        return outcome.map(Some);
    };
    if session.options.never_binary {
        return Err(Error::of(Code::ProgramMissing, reason.clone()));
    }
    session
        .reporter
        .notice(format!("{reason}, so the kustomize binary renders it"));
    findings.warnings.clear();
    findings.refusal = None;
    Ok(None)
}

/// The pinned program, else `kustomize`, else `kubectl`.
pub fn program(options: &Options) -> Result<PathBuf> {
    let found = || {
        which::which("kustomize")
            .or_else(|_| which::which("kubectl"))
            .ok()
    };
    options.binary.clone().or_else(found).ok_or_else(|| {
        Error::new("neither `kustomize` nor `kubectl` is on PATH")
            .hint("install kustomize, or name it with --kustomize-binary")
    })
}

pub fn run<'a>(
    dir: &Path,
    flags: impl IntoIterator<Item = &'a str>,
    session: &Session,
) -> Result<String> {
    let program = program(session.options)?;
    let is_kubectl = program
        .file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with("kubectl"));
    let command = if is_kubectl { "kustomize" } else { "build" };
    Program::new(program)
        .arg(command)
        .args(flags)
        .arg(dir)
        .text_blocking()
}

/// Parses the binary's output. It has no source positions, so each object gets its kustomization's.
pub fn read(text: String, dir: &Path, session: &Session) -> Result<Vec<Resource>> {
    let file = FILE_NAMES
        .iter()
        .map(|name| absolute(dir.join(name)))
        .find(|path| path.is_file());
    let at = Location::of_file(file.unwrap_or_else(|| dir.into()));
    let source = SourceText {
        text,
        start: Location::of_file("kustomize's output"),
    };
    let resources = source
        .parse(Dialect::Kustomize)?
        .into_iter()
        .map(|mut node| {
            super::tree::relocate(&mut node, &at);
            let mut resource = Resource::new(node, &session.schema.borrow());
            if session.is_tracing() {
                resource.record("rendered by the kustomize binary", &at);
            }
            resource
        });
    Ok(resources.collect())
}

/// Guesses the binary's inputs: every folder with a kustomization, and every path that one names.
pub fn watch_tree(root: &Path, session: &Session) {
    let (mut seen, mut pending) = (HashSet::new(), vec![root.to_owned()]);
    while let Some(dir) = pending.pop() {
        if !seen.insert(dir.clone()) {
            continue;
        }
        session.watch_folder(&dir);
        if let Ok(Some(kustomization)) = Kustomization::find(&dir, session) {
            let mut paths = Vec::new();
            named_paths(&kustomization.node, &dir, &mut paths);
            let (folders, files): (Vec<_>, Vec<_>) =
                paths.into_iter().partition(|path| path.is_dir());
            files.iter().for_each(|file| session.watch(file));
            pending.extend(
                folders
                    .into_iter()
                    .filter(|folder| !root.starts_with(folder)),
            );
        }
    }
}

fn named_paths(node: &Node, dir: &Path, paths: &mut Vec<PathBuf>) {
    match &node.value {
        Value::List(items) => items.iter().for_each(|item| named_paths(item, dir, paths)),
        Value::Map(map) => map
            .iter()
            .for_each(|(_, value)| named_paths(value, dir, paths)),
        Value::Scalar(scalar) => {
            let name = scalar
                .text
                .rsplit('=')
                .next()
                .filter(|name| !name.is_empty() && Path::new(name).is_relative());
            paths.extend(name.and_then(|name| dir.join(name).canonicalize().ok()));
        }
    }
}
