//! Reads a file or a folder of a container, with `tar`.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use super::batch::MAX_BYTES;
use super::container_writer::explain;
use crate::cluster::{ApiError, Cluster, ExecError};
use crate::observe::messages::is_missing_file;
use crate::observe::pod::PodContainer;

const STDOUT: u8 = 1;
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub struct RemoteFile {
    /// Below the path that was read, and empty for that path itself. It holds no `..`.
    pub below: PathBuf,
    pub content: Vec<u8>,
    pub is_executable: bool,
    pub modified: SystemTime,
}

/// The regular files at and below `path`. There are none if it does not exist.
pub async fn read(
    cluster: &Cluster,
    container: &PodContainer,
    path: &str,
) -> Result<Vec<RemoteFile>, String> {
    let name = format!("./{}", path.trim_start_matches('/'));
    let start = if path.starts_with('/') { "/" } else { "." };
    let (mut archive, mut errors) = (Vec::new(), Vec::new());
    let too_large = CancellationToken::new();
    let run = async {
        let command = ["tar", "cf", "-", "-C", start, &name];
        let keep = |channel, data: &[u8]| {
            let kept = if channel == STDOUT {
                &mut archive
            } else {
                &mut errors
            };
            kept.extend_from_slice(data);
            if kept.len() as u64 > MAX_BYTES {
                too_large.cancel();
            }
        };
        container
            .exec(cluster, &command, false)
            .await?
            .finish(&[], keep)
            .await
    };
    let outcome = too_large.run_until_cancelled(tokio::time::timeout(TIME_LIMIT, run));
    let Some(outcome) = outcome.await else {
        return Err(format!("{path} holds more than {} MiB", MAX_BYTES >> 20));
    };
    match outcome.unwrap_or_else(|_| Err(ExecError::Api(ApiError::timed_out()))) {
        Ok(()) => files_in(&archive, &name).map_err(|error| format!("cannot read {path}: {error}")),
        Err(_) if is_missing_file(&String::from_utf8_lossy(&errors)) => Ok(Vec::new()),
        Err(failure) => Err(explain("tar", container, &errors, &failure)),
    }
}

/// The container wrote the archive, so an entry may name any path. Those outside `root` are dropped.
fn files_in(archive: &[u8], root: &str) -> io::Result<Vec<RemoteFile>> {
    let plain = |path: &Path| -> Option<PathBuf> {
        let parts = path.components().filter(|part| *part != Component::CurDir);
        parts
            .map(|part| matches!(part, Component::Normal(_)).then_some(part))
            .collect()
    };
    let root = plain(Path::new(root)).unwrap_or_default();
    let mut files = Vec::new();
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let path = plain(&entry.path()?);
        let below = path
            .as_deref()
            .and_then(|path| path.strip_prefix(&root).ok());
        let Some(below) = below.filter(|_| entry.header().entry_type().is_file()) else {
            continue;
        };
        let mut content = Vec::new();
        if entry.read_to_end(&mut content)? as u64 != entry.size() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let age = Duration::from_secs(entry.header().mtime()?);
        files.push(RemoteFile {
            below: below.to_owned(),
            content,
            is_executable: entry.header().mode()? & 0o100 != 0,
            modified: SystemTime::UNIX_EPOCH
                .checked_add(age)
                .unwrap_or(SystemTime::UNIX_EPOCH),
        });
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use tar::EntryType::{Regular, Symlink};

    use super::*;

    #[test]
    fn only_regular_files_below_the_path_are_taken() {
        let mut tar = tar::Builder::new(Vec::new());
        for (name, kind) in [
            ("./gen/a", Regular),
            ("gen/b/c", Regular),
            ("gen/../../escape", Regular),
            ("/gen/absolute", Regular),
            ("generated", Regular),
            ("gen/link", Symlink),
        ] {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(kind);
            header.set_mode(0o644);
            header.set_size(1);
            header.set_cksum();
            tar.append(&header, &b"x"[..]).unwrap();
        }
        let archive = tar.into_inner().unwrap();
        let files = files_in(&archive, "./gen/").unwrap();
        let names: Vec<_> = files.into_iter().map(|file| file.below).collect();
        assert_eq!(names, ["a", "b/c"].map(PathBuf::from));
        assert!(files_in(&archive[..512], "./gen").is_err());
    }
}
