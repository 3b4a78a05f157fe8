//! What makes a container's copies of some files match the disk: an archive, and paths to remove.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType, Header};

use crate::platform;

/// The archive is held in memory. Beyond this size a rebuild is no slower.
const MAX_BYTES: u64 = 100 << 20;
/// GNU tar reads whole records of this size.
const RECORD: usize = 10240;

/// The file on this machine, by its absolute path in the container.
pub type Files = BTreeMap<String, PathBuf>;

#[derive(Default)]
pub struct Batch {
    /// To unpack at `/`. Empty if there is nothing to copy.
    pub archive: Vec<u8>,
    pub deleted: Vec<String>,
}

impl Batch {
    pub async fn read(files: Files) -> io::Result<Self> {
        tokio::task::spawn_blocking(move || Self::read_blocking(files)).await?
    }

    fn read_blocking(files: Files) -> io::Result<Self> {
        let (mut batch, mut tar) = (Self::default(), Builder::new(Vec::new()));
        for (destination, source) in files {
            match append(&mut tar, destination.trim_start_matches('/'), &source) {
                Ok(()) => {}
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    batch.deleted.push(destination);
                }
                Err(error) => return Err(error),
            }
        }
        if !tar.get_ref().is_empty() {
            batch.archive = tar.into_inner()?;
            batch
                .archive
                .resize(batch.archive.len().next_multiple_of(RECORD), 0);
        }
        Ok(batch)
    }
}

fn append(tar: &mut Builder<Vec<u8>>, name: &str, source: &Path) -> io::Result<()> {
    let metadata = fs_err::symlink_metadata(source)?;
    let mut header = Header::new_gnu();
    header.set_mode(platform::file_mode(&metadata));
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    if metadata.is_symlink() {
        header.set_entry_type(EntryType::Symlink);
        return tar.append_link(&mut header, name, fs_err::read_link(source)?);
    }
    if !metadata.is_file() {
        return Err(io::Error::other(format!(
            "{} is not a file",
            source.display()
        )));
    }
    if tar.get_ref().len() as u64 + metadata.len() > MAX_BYTES {
        return Err(io::Error::other(format!(
            "the files come to more than {} MiB",
            MAX_BYTES >> 20
        )));
    }
    // Read first: the file may grow or shrink while it is being saved.
    let content = fs_err::read(source)?;
    header.set_size(content.len() as u64);
    tar.append_data(&mut header, name, &content[..])
}
