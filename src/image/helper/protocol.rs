//! The messages between devloop and its helper, which compiles this file too.
//!
//! Each is a header, a path and, for some kinds, `size` bytes of content. The format needs no
//! version: every `dev` makes images of its own, and speaks only to the helper in those.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    /// In a scan, `number` is a stamp that differs for each layer's copy of the file.
    File,
    Folder,
    /// Its content is its target.
    Link,
    /// A device, a pipe or a file with capabilities, none of which can be copied.
    Special,
    /// A file whose content is left out of a scan.
    Listed,
    Removed,
    /// Puts the files before it in place as version `number`, while the program is stopped.
    CommitAndRestart,
    /// The same while the program keeps running.
    Commit,
    /// The container's files are of version `number`. The image's own are version 0.
    Version,
    /// Nothing was changed, since the path gave the error `number`.
    Refused,
    /// The container's program was not started by the helper.
    #[default]
    Unsupervised,
    Started,
    /// The program listens on its port or, with none, has run for a moment.
    Settled,
    /// The program has ended with the code `number`, and the container waits for an update.
    Exited,
    /// These two pass only between the helper's processes. In `Attach`, `number` is the
    /// milliseconds that the program gets to end.
    Attach,
    Restart,
}

impl Kind {
    const ALL: [Self; 16] = [
        Self::File,
        Self::Folder,
        Self::Link,
        Self::Special,
        Self::Listed,
        Self::Removed,
        Self::CommitAndRestart,
        Self::Commit,
        Self::Version,
        Self::Refused,
        Self::Unsupervised,
        Self::Started,
        Self::Settled,
        Self::Exited,
        Self::Attach,
        Self::Restart,
    ];
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub path_length: usize,
    pub size: u64,
    pub number: u64,
}

impl Header {
    pub const LENGTH: usize = 56;

    pub fn of(kind: Kind, number: u64) -> Self {
        Self {
            kind,
            number,
            ..Self::default()
        }
    }

    pub fn content_length(&self) -> u64 {
        match self.kind {
            Kind::File | Kind::Link | Kind::Special => self.size,
            _ => 0,
        }
    }

    pub fn to_bytes(self) -> [u8; Self::LENGTH] {
        let words = [
            self.kind as u64,
            self.mode.into(),
            self.uid.into(),
            self.gid.into(),
            self.path_length as u64,
            self.size,
            self.number,
        ];
        let mut bytes = [0; Self::LENGTH];
        for (place, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
            *place = word.to_le_bytes();
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8; Self::LENGTH]) -> Option<Self> {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        Some(Self {
            kind: Kind::ALL.into_iter().find(|it| *it as u64 == word(0))?,
            mode: word(1).try_into().ok()?,
            uid: word(2).try_into().ok()?,
            gid: word(3).try_into().ok()?,
            path_length: word(4).try_into().ok()?,
            size: word(5),
            number: word(6),
        })
    }
}
