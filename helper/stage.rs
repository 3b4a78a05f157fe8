//! Holds the files of an update aside until all have arrived, and then renames them into place.

use crate::path::{self, Path};
use crate::protocol::{Header, Kind};
use crate::sys::{self, Errno, Result, STDIN};
use crate::{WORK_FOLDER, files};

pub struct Refusal {
    pub error: Errno,
    pub path: Path,
}

impl Refusal {
    pub fn new(error: Errno, path: &[u8]) -> Self {
        let path = Path::of(path);
        Self { error, path }
    }
}

pub struct Stage {
    /// The header and path of each change, in order. Folders come before what is in them.
    changes: &'static mut [u8],
    length: usize,
    /// That of the root. A folder on another one is a volume.
    device: u64,
    /// The first change that could not be made.
    pub refusal: Option<Refusal>,
}

impl Stage {
    pub fn new() -> Result<Self> {
        static mut CHANGES: [u8; 32 << 20] = [0; _];
        Ok(Self {
            // SAFETY: a process has one stage.
            changes: unsafe { (&raw mut CHANGES).as_mut() }.ok_or(Errno::INVALID)?,
            length: 0,
            device: files::metadata(c"/")?.device,
            refusal: None,
        })
    }

    /// Reads the rest of one change from stdin. Only broken input is an error.
    pub fn add(&mut self, header: Header) -> Result<()> {
        let (place, length) = (self.length, header.path_length.min(path::LONGEST + 1));
        let room = self.changes.get_mut(place..place + Header::LENGTH + length);
        let (start, name) = room.ok_or(Errno::TOO_LARGE)?.split_at_mut(Header::LENGTH);
        start.copy_from_slice(&header.to_bytes());
        STDIN.read_exact(name)?;
        let target = Path::of(name);
        if !target.bytes().starts_with(b"/") {
            return Err(Errno::INVALID);
        }
        self.length += Header::LENGTH + length;

        let staged = staged_path(place);
        let mut outcome = self.check(header.kind, &target);
        if header.kind == Kind::Link {
            let mut link = Path::of(b"");
            STDIN.copy(header.size, |piece| link.append(piece))?;
            outcome = outcome.and_then(|()| files::make_link(&link, &staged));
        } else if header.kind != Kind::Removed {
            // A folder gets an empty file, which shows whether its owner can be set.
            let mut file = outcome.and_then(|()| files::create_new(&staged));
            STDIN.copy(header.content_length(), |piece| {
                if let Ok(Err(error)) = file.as_ref().map(|file| file.write_all(piece)) {
                    file = Err(error);
                }
                Ok(())
            })?;
            outcome = file.map(drop);
        }
        if let Err(error) = outcome.and_then(|()| set_attributes(&staged, header)) {
            (self.refusal).get_or_insert_with(|| Refusal::new(error, target.bytes()));
        }
        Ok(())
    }

    /// Finds beforehand what would stop the update half-way.
    fn check(&self, kind: Kind, target: &Path) -> Result<()> {
        let (folder, is_parent) = nearest_folder(target);
        let present = files::metadata(target).ok().filter(|_| is_parent);
        let own = present.as_ref().filter(|it| it.kind == Kind::Folder);
        if own.unwrap_or(&files::metadata(&folder)?).device != self.device {
            return Err(Errno::OTHER_DEVICE);
        }
        match kind {
            Kind::Removed if present.is_none() => Ok(()),
            Kind::Folder if own.is_some() => Ok(()),
            _ => files::check_writable(&folder),
        }
    }

    pub fn put_in_place(&self, failure: &mut Option<Refusal>) -> Result<()> {
        for (place, header, name) in self.each() {
            let outcome = self.change(&staged_path(place), header, &mut Path::of(name));
            outcome.inspect_err(|error| *failure = Some(Refusal::new(*error, name)))?;
        }
        Ok(())
    }

    fn change(&self, staged: &Path, header: Header, target: &mut Path) -> Result<()> {
        // A link on the way would lead to some other file.
        let (_, has_parent) = nearest_folder(target);
        match header.kind {
            Kind::Removed if !has_parent => Ok(()),
            _ if !has_parent => Err(Errno::NOT_FOUND),
            Kind::Removed => files::remove(target, self.device),
            Kind::Folder => {
                if !files::is_folder(target) {
                    files::remove(target, self.device)?;
                    files::make_folder(target)?;
                }
                set_attributes(target, header)
            }
            _ => {
                if files::is_folder(target) {
                    files::remove(target, self.device)?;
                }
                files::rename(staged, target)
            }
        }
    }

    pub fn clear(&mut self) {
        for (place, ..) in self.each() {
            let _ = files::remove(&mut staged_path(place), self.device);
        }
        (self.length, self.refusal) = (0, None);
    }

    fn each(&self) -> impl Iterator<Item = (usize, Header, &[u8])> {
        let mut next = 0;
        core::iter::from_fn(move || {
            let (start, rest) = self.changes[next..self.length].split_first_chunk()?;
            let (place, header) = (next, Header::from_bytes(start)?);
            next += Header::LENGTH + header.path_length;
            Some((place, header, &rest[..header.path_length]))
        })
    }
}

/// Outside the program's folders, where no watcher of its own sees it.
fn staged_path(place: usize) -> Path {
    let mut path = Path::of(WORK_FOLDER);
    for (separator, number) in [(b"/", sys::process_id() as u64), (b"-", place as u64)] {
        let _ = (path.append(separator)).and_then(|()| path.append_number(number));
    }
    path
}

/// The last real folder on the way to `target`, and whether that is its parent.
fn nearest_folder(target: &Path) -> (Path, bool) {
    let mut folder = Path::of(b"/");
    let mut names = target.bytes()[1..].split(|byte| *byte == b'/');
    names.next_back();
    for name in names {
        let length = folder.bytes().len();
        if folder.join(name).is_err() || !files::is_folder(&folder) {
            folder.truncate(length);
            return (folder, false);
        }
    }
    (folder, true)
}

/// The owner comes first, since a new owner takes away the setuid bit.
fn set_attributes(path: &Path, header: Header) -> Result<()> {
    if header.kind != Kind::Removed {
        files::set_owner(path, header.uid, header.gid)?;
    }
    match header.kind {
        Kind::Removed | Kind::Link => Ok(()),
        _ => files::set_mode(path, header.mode),
    }
}
