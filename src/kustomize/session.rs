//! The state of one render: the files that it read, its limits, and its warnings.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::options::{Flags, Options};
use super::schema::Schema;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::location::{Location, absolute, shown};

/// Limits the total size of what is read and copied, so that a few lines cannot fill memory.
const MAX_BYTES: usize = 512 << 20;

pub struct Session<'a> {
    pub options: &'a Options,
    pub reporter: &'a Reporter,
    pub flags: Cell<Flags>,
    /// The folder that no path may leave.
    pub boundary: Option<PathBuf>,
    pub schema: RefCell<Schema>,
    /// Whether the output lists the transformers that ran.
    pub lists_transformers: Cell<bool>,
    pub outcome: RefCell<Findings>,
    pub includes: Cell<usize>,
    spent: Cell<usize>,
}

#[derive(Default)]
pub struct Findings {
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub warnings: Vec<Error>,
    /// The first reason for which kustomize itself would have failed.
    pub refusal: Option<String>,
    /// Why the binary has to take over.
    pub needs_binary: Option<String>,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Options, reporter: &'a Reporter) -> Self {
        Self {
            options,
            reporter,
            flags: Cell::default(),
            boundary: None,
            schema: RefCell::default(),
            lists_transformers: Cell::default(),
            outcome: RefCell::default(),
            includes: Cell::default(),
            spent: Cell::default(),
        }
    }

    /// Reports the warnings. Call it once the render has succeeded.
    pub fn report(&self) {
        let mut findings = self.outcome.borrow_mut();
        // A base that is included twice would warn twice.
        let mut told = std::collections::HashSet::new();
        for warning in findings
            .warnings
            .drain(..)
            .filter(|warning| told.insert(warning.to_string()))
        {
            self.reporter.warn(warning);
        }
        if let Some(refusal) = findings.refusal.take() {
            self.reporter.notice(format!(
                "kustomize {} would refuse this: {refusal}",
                super::VERSION
            ));
        }
    }

    pub fn is_tracing(&self) -> bool {
        self.options.trace.is_on()
    }

    pub fn warn(&self, warning: Error) {
        self.outcome.borrow_mut().warnings.push(warning);
    }

    pub fn kustomize_would_refuse(&self, at: &Location, why: impl Display) {
        self.outcome
            .borrow_mut()
            .refusal
            .get_or_insert_with(|| format!("{at}: {why}"));
    }

    /// The error ends the native render, and is never shown.
    pub fn needs_binary(&self, at: &Location, what: &str) -> Error {
        let reason = format!("{at} uses {what}");
        self.outcome.borrow_mut().needs_binary = Some(reason.clone());
        Error::new(reason)
    }

    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    pub fn spend(&self, bytes: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        if self.spent.get() > MAX_BYTES {
            return Err(Error::new(format!(
                "the render takes more than {} MiB",
                MAX_BYTES >> 20
            ))
            .hint("look for a base, a copy or a replacement that is repeated many times over"));
        }
        Ok(())
    }

    pub fn watch(&self, path: &Path) {
        self.outcome.borrow_mut().files.push(path.into());
    }

    pub fn watch_folder(&self, path: &Path) {
        self.outcome.borrow_mut().folders.push(path.into());
    }

    /// Resolves `name` from `dir`, following links. `dir` must already be resolved.
    pub fn locate(&self, dir: &Path, name: &str) -> Result<(PathBuf, std::fs::Metadata)> {
        let path = absolute(dir.join(name));
        let found: std::io::Result<(PathBuf, _)> = (|| {
            let mut last = None;
            for part in path.ancestors().take_while(|part| !dir.starts_with(part)) {
                let metadata = part.symlink_metadata()?;
                if metadata.is_symlink() {
                    self.watch(&path);
                    return Ok((path.canonicalize()?, path.metadata()?));
                }
                last.get_or_insert(metadata);
            }
            Ok((path.clone(), last.map_or_else(|| path.metadata(), Ok)?))
        })();
        if let (Ok((real, _)), Some(boundary)) = (&found, &self.boundary)
            && !Path::starts_with(real, boundary)
        {
            let (path, boundary) = (shown(&path).display(), shown(boundary).display());
            return Err(Error::new(format!(
                "{path} is outside {boundary}, which is all that Flux would have"
            )));
        }
        found.map_err(|error: std::io::Error| {
            self.watch(&path);
            let shown = shown(&path).display();
            if error.kind() != std::io::ErrorKind::NotFound {
                return Error::new(format!("cannot read {shown}: {error}"));
            }
            let siblings = path.parent().and_then(|parent| parent.read_dir().ok());
            let names = siblings.into_iter().flatten().flatten();
            Error::new(format!("{shown} does not exist")).suggest(
                &path.file_name().unwrap_or_default().to_string_lossy(),
                names.map(|entry| entry.file_name().to_string_lossy().into_owned()),
            )
        })
    }

    /// Reads the file that the kustomization in `dir` names at `at`.
    pub fn read_bytes(&self, dir: &Path, name: &str, at: &Location) -> Result<(Vec<u8>, Location)> {
        if name.starts_with("http://") || name.starts_with("https://") {
            return Err(self.needs_binary(at, "a remote file"));
        }
        let (path, metadata) = self.locate(dir, name).map_err(|error| error.at(at))?;
        self.read_located(dir, &path, &metadata)
            .map_err(|error| error.at(at))
    }

    pub fn read_located(
        &self,
        dir: &Path,
        path: &Path,
        metadata: &std::fs::Metadata,
    ) -> Result<(Vec<u8>, Location)> {
        let name = shown(path).display();
        if metadata.is_dir() {
            return Err(Error::new(format!("{name} is a folder, not a file")));
        }
        self.watch(path);
        if !metadata.is_file() {
            return Err(Error::new(format!("{name} is not a regular file")));
        }
        if !self.flags.get().unrestricted && !path.starts_with(dir) {
            return Err(
                Error::new(format!("{name} is outside the kustomization's folder")).hint(
                    "move it inside, or pass `--load-restrictor LoadRestrictionsNone` to kustomize",
                ),
            );
        }
        let bytes = crate::text::read_bytes(path)?;
        self.spend(bytes.len())?;
        Ok((bytes, Location::of_file(path)))
    }

    pub fn read(&self, dir: &Path, name: &str, at: &Location) -> Result<SourceText> {
        SourceText::decode(self.read_bytes(dir, name, at)?)
    }
}

/// A file's text, or text that is inline in another file.
pub struct SourceText {
    pub text: String,
    pub start: Location,
}

impl SourceText {
    pub fn decode((bytes, start): (Vec<u8>, Location)) -> Result<Self> {
        let text = crate::text::decode(&bytes, &start)?;
        let start = start.with_text(&text);
        Ok(Self { text, start })
    }
}
