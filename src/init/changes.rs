//! Writes a set of files: all of them, or none.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::generate::NewFile;
use crate::error::{Error, Result};
use crate::location::absolute;
use crate::text;

/// The files to write, in order. The config comes last, so it never names a file that is missing.
pub struct Changes(Vec<NewFile>);

/// A step that was taken, to be taken back if a later one fails.
enum Done {
    Folder(PathBuf),
    Created(PathBuf),
    Replaced { path: PathBuf, backup: PathBuf },
}

impl Changes {
    /// Leaves out the manifests that are there already, just as they would be written.
    pub fn new(mut manifests: Vec<NewFile>, config: NewFile) -> Result<Self> {
        manifests.retain(|file| {
            let path = Path::new(&file.path);
            !(path.is_file() && text::read(path).is_ok_and(|old| old == file.text))
        });
        manifests.push(config);
        for file in &manifests {
            check_place(Path::new(&file.path))?;
        }
        Ok(Self(manifests))
    }

    pub fn files(&self) -> &[NewFile] {
        &self.0
    }

    pub fn replaced(&self) -> Vec<&str> {
        let paths = self.0.iter().map(|file| &*file.path);
        paths.filter(|path| exists(Path::new(path))).collect()
    }

    /// Returns the backups. Without `may_replace`, even a file that has appeared meanwhile stays.
    /// This never waits, so the first Ctrl-C takes effect before it or after it.
    pub fn write(&self, may_replace: bool) -> Result<Vec<PathBuf>> {
        let mut done = Vec::new();
        let written = self
            .0
            .iter()
            .try_for_each(|file| write(file, may_replace, &mut done));
        if let Err(error) = written {
            return Err(match done.into_iter().rev().try_for_each(undo) {
                Ok(()) => error.note("no file was changed"),
                Err(other) => error.note(format!("some files stay changed: {other}")),
            });
        }
        let backups = done.into_iter().filter_map(|step| match step {
            Done::Replaced { backup, .. } => Some(backup),
            _ => None,
        });
        Ok(backups.collect())
    }
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn check_place(path: &Path) -> Result<()> {
    let in_the_way = |what| Error::new(format!("cannot write {}: {what}", path.display()));
    match path.ancestors().skip(1).find(|folder| exists(folder)) {
        _ if path.is_dir() => Err(in_the_way("it is a folder".to_owned())),
        Some(folder) if !folder.is_dir() => {
            Err(in_the_way(format!("{} is not a folder", folder.display())))
        }
        _ => Ok(()),
    }
}

fn write(file: &NewFile, may_replace: bool, done: &mut Vec<Done>) -> Result<()> {
    let path = PathBuf::from(&file.path);
    if may_replace && exists(&path) {
        if path.is_file() {
            let backup = text::back_up(&path, "bak")?;
            let path = path.clone();
            done.push(Done::Replaced { path, backup });
        }
        return text::replace_file(&path, &file.text);
    }
    let created = create(&absolute(&path), file, done);
    created.map_err(|error| Error::new(format!("cannot write {}: {error}", file.path)))
}

fn create(path: &Path, file: &NewFile, done: &mut Vec<Done>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let missing: Vec<_> = folder.ancestors().take_while(|it| !exists(it)).collect();
    for folder in missing.into_iter().rev() {
        std::fs::create_dir(folder)?;
        done.push(Done::Folder(folder.to_owned()));
    }
    // Only its owner can read a temporary file, unless it is opened like any other.
    let mut new = match file.is_secret {
        true => NamedTempFile::new_in(folder)?,
        false => tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?,
    };
    new.write_all(file.text.as_bytes())?;
    new.persist_noclobber(path)?;
    done.push(Done::Created(path.to_owned()));
    Ok(())
}

fn undo(step: Done) -> io::Result<()> {
    match step {
        Done::Folder(path) => fs_err::remove_dir(path),
        Done::Created(path) => fs_err::remove_file(path),
        Done::Replaced { path, backup } => {
            let old = fs_err::read(&backup)?;
            if fs_err::read(&path)? != old {
                fs_err::write(path, old)?;
            }
            fs_err::remove_file(backup)
        }
    }
}
