//! devloop's own program for live updates, and how an image that has it is told from others.
//!
//! Its source is in `helper/`, and `helper/build` makes the two binaries that are embedded here.

mod protocol;

use std::collections::BTreeMap;

use bytes::Bytes;
pub use protocol::{Header, Kind};

use super::Reference;

pub const PATH: &str = "/.devloop/helper";
/// Goes before the container's own command.
pub const RUN: [&str; 2] = [PATH, "run"];
/// Restarts the program in place, and ends once it has been started again.
pub const RESTART: [&str; 2] = [PATH, "restart"];
pub const TAG_SUFFIX: &str = "-devloop-live";

/// A file, folder or link of an image.
#[derive(Debug, Clone)]
pub struct Entry {
    pub kind: Kind,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    /// `None` if it has not been read.
    pub content: Option<Bytes>,
    /// The same in two images only if they have the file from the same layer.
    pub stamp: Option<u64>,
}

/// By absolute path in the container. `None` removes what is there.
pub type Changes = BTreeMap<String, Option<Entry>>;

/// A tar archive with the helper for one processor, if there is one for it.
pub fn archive(architecture: &str) -> Option<Vec<u8>> {
    let program: &[u8] = match architecture {
        "amd64" => include_bytes!("../../../helper/bin/linux-amd64"),
        "arm64" => include_bytes!("../../../helper/bin/linux-arm64"),
        _ => return None,
    };
    // It is setuid, so that a container of any user can be given files of any owner.
    let entries = [
        (".devloop", tar::EntryType::Directory, 0o755, &[][..]),
        (".devloop/run", tar::EntryType::Directory, 0o777, &[]),
        (&PATH[1..], tar::EntryType::Regular, 0o4755, program),
    ];
    let mut archive = tar::Builder::new(Vec::new());
    for (name, kind, mode, content) in entries {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, content).ok()?;
    }
    archive.into_inner().ok()
}

pub fn write_message(output: &mut Vec<u8>, header: Header, path: &str, content: &[u8]) {
    let header = Header {
        path_length: path.len(),
        size: content.len() as u64,
        ..header
    };
    for part in [&header.to_bytes(), path.as_bytes(), content] {
        output.extend_from_slice(part);
    }
}

/// Takes one message with its path and content from the start of `input`, if a whole one is there.
pub fn read_message<'a>(input: &mut &'a [u8]) -> Option<(Header, String, &'a [u8])> {
    let (start, rest) = input.split_first_chunk()?;
    let header = Header::from_bytes(start)?;
    let (path, rest) = rest.split_at_checked(header.path_length)?;
    let (content, rest) = rest.split_at_checked(header.content_length().try_into().ok()?)?;
    *input = rest;
    Some((header, String::from_utf8_lossy(path).into_owned(), content))
}

/// Whether a pod's `image` is one that `dev` has added the helper to.
pub fn is_in(image: &str) -> bool {
    let tagged = image.split('@').next().unwrap_or_default();
    tagged.ends_with(TAG_SUFFIX)
}

impl Reference {
    pub fn has_helper(&self) -> bool {
        (self.tag.as_ref()).is_some_and(|tag| tag.ends_with(TAG_SUFFIX))
    }

    /// For an image with the helper, whose digest or tag is unique. A chart may write only one of them.
    pub fn is_written_as(&self, image: &str) -> bool {
        match (&self.digest, image.split_once('@')) {
            (Some(own), Some((_, digest))) => own == digest,
            _ => (image.rsplit_once(':')).is_some_and(|(_, tag)| self.tag.as_deref() == Some(tag)),
        }
    }
}
