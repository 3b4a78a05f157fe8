//! Lists an image's files from inside a container of it, and prints only the content that is new.
//!
//! A file in a layer that two images share has the same inode times in both, so it is not read.

use crate::files::{self, Metadata};
use crate::path::{self, Path};
use crate::protocol::{Header, Kind};
use crate::sys::{Errno, Result, STDIN, STDOUT};

/// The engine mounts these.
const SKIPPED: [&[u8]; 3] = [b"/dev", b"/proc", b"/sys"];
/// devloop holds all that is printed in memory.
const MOST_BYTES: u64 = 512 << 20;

struct Scan {
    /// The stamps of the files whose content is left out, in order. With `None`, all are.
    known: Option<&'static [[u8; 8]]>,
    printed: u64,
}

/// With content, the known stamps are on stdin.
pub fn run(with_content: bool) -> Result<()> {
    static mut KNOWN: [u8; 32 << 20] = [0; _];
    let mut known = None;
    if with_content {
        // SAFETY: a process makes one scan.
        let buffer = unsafe { (&raw mut KNOWN).as_mut() }.ok_or(Errno::INVALID)?;
        let length = STDIN.fill(buffer)?;
        known = Some(buffer[..length].as_chunks().0);
    }
    let mut scan = Scan { known, printed: 0 };
    files::each_entry(&mut Path::of(b"/"), &mut |path| scan.visit(path))
}

impl Scan {
    fn visit(&mut self, path: &mut Path) -> Result<()> {
        if SKIPPED.contains(&path.bytes()) {
            return Ok(());
        }
        let found = files::metadata(path)?;
        self.print(path, &found)?;
        match found.kind {
            Kind::Folder => files::each_entry(path, &mut |entry| self.visit(entry)),
            _ => Ok(()),
        }
    }

    fn print(&mut self, path: &Path, found: &Metadata) -> Result<()> {
        let stamp = stamp(path, found);
        let is_new = self.known.is_some_and(|known| {
            let place = known.binary_search_by_key(&stamp, |it| u64::from_le_bytes(*it));
            place.is_err()
        });
        let announce = |kind, size| {
            STDOUT.send(Header {
                kind,
                mode: found.mode,
                uid: found.uid,
                gid: found.gid,
                path_length: path.bytes().len(),
                size,
                number: stamp,
            })?;
            STDOUT.write_all(path.bytes())
        };
        match found.kind {
            Kind::Link => {
                let mut buffer = [0; path::LONGEST];
                let target = files::read_link(path, &mut buffer)?;
                announce(Kind::Link, target.len() as u64)?;
                STDOUT.write_all(target)
            }
            Kind::File if is_new => {
                self.printed += found.size;
                if self.printed > MOST_BYTES {
                    crate::fail(&[b"the layers that differ hold more than 512 MiB"], 1);
                }
                let is_special = files::has_capabilities(path);
                announce(
                    if is_special {
                        Kind::Special
                    } else {
                        Kind::File
                    },
                    found.size,
                )?;
                files::open(path)?.copy(found.size, |piece| STDOUT.write_all(piece))
            }
            Kind::File => announce(Kind::Listed, found.size),
            other => announce(other, 0),
        }
    }
}

/// FNV-1a.
fn stamp(path: &Path, found: &Metadata) -> u64 {
    let numbers = found.times.into_iter().chain([found.size]);
    let bytes = (path.bytes().iter().copied()).chain(numbers.flat_map(u64::to_le_bytes));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
