//! Reads and writes the files on this machine that a container's files are copied to.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::history::Version;
use crate::observe::sync::container_reader::RemoteFile;
use crate::platform;

/// `None` if it is absent. A link or a folder is an error, as neither may be replaced.
pub fn version(path: &Path) -> io::Result<Option<Version>> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
        Ok(metadata) if !metadata.is_file() => {
            Err(io::Error::other("it is not a regular file here"))
        }
        Ok(metadata) => Ok(Some(Version::of(
            &fs_err::read(path)?,
            metadata.modified()?,
        ))),
    }
}

/// Replaces the file in one step, if it is still `expected`. Returns its new version.
pub fn replace(
    path: &Path,
    root: &Path,
    file: &RemoteFile,
    expected: Option<Version>,
) -> io::Result<Option<Version>> {
    let folder = path.parent().unwrap_or(root);
    let existing = folder.ancestors().find(|it| it.symlink_metadata().is_ok());
    if !fs_err::canonicalize(existing.unwrap_or(folder))?.starts_with(fs_err::canonicalize(root)?) {
        return Err(io::Error::other("a link leads out of the project"));
    }
    let inside = path.strip_prefix(root).unwrap_or(path);
    if inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        return Err(io::Error::other("it is inside .git"));
    }
    fs_err::create_dir_all(folder)?;
    // The watcher takes a name with this ending for an editor's backup.
    let mut draft = tempfile::Builder::new().suffix("~").tempfile_in(folder)?;
    draft.write_all(&file.content)?;
    let usual = if file.is_executable { 0o755 } else { 0o644 };
    let mode = path.metadata().map_or(usual, |it| platform::file_mode(&it));
    platform::set_file_mode(draft.path(), mode)?;
    if version(path)? != expected {
        return Err(io::Error::other("it has just been saved here"));
    }
    let written = draft.persist(path)?.metadata()?;
    Ok(Some(Version::of(&file.content, written.modified()?)))
}
