//! What makes a container's copies of some files match the disk: an archive, and paths to remove.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType, Header};

use crate::platform;

/// The archive is held in memory. Beyond this size a rebuild is no slower.
pub const MAX_BYTES: u64 = 100 << 20;
/// GNU tar reads whole records of this size.
const RECORD: usize = 10240;

/// By absolute path in the container.
pub type Files = BTreeMap<String, File>;

#[derive(Clone)]
pub struct File {
    pub source: PathBuf,
    /// User and group ids. Without them it belongs to the container's user.
    pub owner: Option<(u32, u32)>,
    /// In place of the mode that it has on disk.
    pub mode: Option<u32>,
    /// How many of the folders above it get the same owner and mode.
    pub copied_folders: usize,
}

#[derive(Default)]
pub struct Batch {
    /// To unpack at `/`. Empty if there is nothing to copy.
    pub archive: Vec<u8>,
    pub deleted: Vec<String>,
    /// The archive holds owners or modes that the Dockerfile asks for.
    pub has_attributes: bool,
}

impl Batch {
    pub async fn read(files: Files) -> io::Result<Self> {
        tokio::task::spawn_blocking(move || Self::read_blocking(files)).await?
    }

    fn read_blocking(files: Files) -> io::Result<Self> {
        let (mut batch, mut tar) = (Self::default(), Builder::new(Vec::new()));
        let mut folders = HashSet::new();
        for (destination, file) in files {
            let name = destination.trim_start_matches('/');
            match append(&mut tar, name, &file) {
                Ok(()) if file.owner.is_some() || file.mode.is_some() => {
                    batch.has_attributes = true;
                    let above = Path::new(name).ancestors().zip(file.source.ancestors());
                    for (name, source) in above.skip(1).take(file.copied_folders) {
                        if folders.insert(name.to_owned()) {
                            let mut header = header(&file, &fs_err::metadata(source)?);
                            header.set_entry_type(EntryType::Directory);
                            tar.append_data(&mut header, name, io::empty())?;
                        }
                    }
                }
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

fn header(file: &File, metadata: &Metadata) -> Header {
    let (user, group) = file.owner.unwrap_or_default();
    let mut header = Header::new_gnu();
    header.set_mode(file.mode.unwrap_or_else(|| platform::file_mode(metadata)));
    header.set_uid(user.into());
    header.set_gid(group.into());
    header.set_size(0);
    header
}

fn append(tar: &mut Builder<Vec<u8>>, name: &str, file: &File) -> io::Result<()> {
    let source = &file.source;
    let metadata = fs_err::symlink_metadata(source)?;
    let mut header = header(file, &metadata);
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
