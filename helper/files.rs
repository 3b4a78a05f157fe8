//! The system calls for files. None follows a link at the end of its path, unless it says so.

use core::ffi::CStr;

use crate::path::Path;
use crate::protocol::Kind;
use crate::sys::{CLOSE_ON_EXEC, Call, Errno, Fd, Result, call, input, output};

const HERE: usize = -100_isize as usize;
const NO_FOLLOW: usize = 0x100;

pub struct Metadata {
    pub kind: Kind,
    pub device: u64,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    /// When its content and its inode last changed, each in seconds and nanoseconds.
    pub times: [u64; 4],
}

pub fn metadata(path: &CStr) -> Result<Metadata> {
    let mut words = [0_u64; 18];
    let given = [HERE, input(path), output(&mut words), NO_FOLLOW];
    unsafe { call(Call(262, 79), &given) }?;
    let half = |index: usize| (words[index / 2] >> (index % 2 * 32)) as u32;
    let is_x86 = cfg!(target_arch = "x86_64");
    let [mode, uid, gid] = if is_x86 { [6, 7, 8] } else { [4, 6, 7] }.map(half);
    Ok(Metadata {
        kind: match mode >> 12 {
            0o04 => Kind::Folder,
            0o10 => Kind::File,
            0o12 => Kind::Link,
            _ => Kind::Special,
        },
        device: words[0],
        mode: mode & 0o7777,
        uid,
        gid,
        size: words[6],
        times: [words[11], words[12], words[13], words[14]],
    })
}

pub fn is_folder(path: &CStr) -> bool {
    metadata(path).is_ok_and(|it| it.kind == Kind::Folder)
}

/// Follows a link.
pub fn open(path: &CStr) -> Result<Fd> {
    unsafe { call(Call(257, 56), &[HERE, input(path), CLOSE_ON_EXEC]) }.map(Fd)
}

pub fn create_new(path: &CStr) -> Result<Fd> {
    const WRITE_NEW: usize = 0o301;
    unsafe { call(Call(257, 56), &[HERE, input(path), WRITE_NEW, 0o600]) }.map(Fd)
}

/// As much of the file as fits. Nothing, if it cannot be read.
pub fn read<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let length = open(path).and_then(|file| file.fill(buffer));
    &buffer[..length.unwrap_or(0)]
}

pub fn read_link<'a>(path: &CStr, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
    let given = [HERE, input(path), output(buffer), buffer.len()];
    Ok(&buffer[..unsafe { call(Call(267, 78), &given) }?])
}

pub fn has_capabilities(path: &CStr) -> bool {
    unsafe { call(Call(192, 9), &[input(path), input(c"security.capability")]) }.is_ok()
}

pub fn check_writable(folder: &CStr) -> Result<()> {
    const WRITE_AND_ENTER: usize = 3;
    unsafe { call(Call(269, 48), &[HERE, input(folder), WRITE_AND_ENTER]) }.map(drop)
}

pub fn make_folder(path: &CStr) -> Result<()> {
    unsafe { call(Call(258, 34), &[HERE, input(path), 0o700]) }.map(drop)
}

pub fn make_link(target: &CStr, path: &CStr) -> Result<()> {
    unsafe { call(Call(266, 36), &[input(target), HERE, input(path)]) }.map(drop)
}

pub fn rename(from: &CStr, to: &CStr) -> Result<()> {
    unsafe { call(Call(264, 38), &[HERE, input(from), HERE, input(to)]) }.map(drop)
}

pub fn set_owner(path: &CStr, uid: u32, gid: u32) -> Result<()> {
    let given = [HERE, input(path), uid as usize, gid as usize, NO_FOLLOW];
    unsafe { call(Call(260, 54), &given) }.map(drop)
}

/// Follows a link.
pub fn set_mode(path: &CStr, mode: u32) -> Result<()> {
    unsafe { call(Call(268, 53), &[HERE, input(path), mode as usize]) }.map(drop)
}

/// Removes a file or a whole folder, if there is one, but nothing in a folder on another device.
pub fn remove(path: &mut Path, device: u64) -> Result<()> {
    // With fuse-overlayfs, removing what was renamed into place can uncover the image's own file.
    remove_once(path, device)?;
    remove_once(path, device)
}

fn remove_once(path: &mut Path, device: u64) -> Result<()> {
    const FOLDER: usize = 0x200;
    let flags = match metadata(path) {
        Err(Errno::NOT_FOUND) => return Ok(()),
        Ok(found) if found.kind == Kind::Folder => {
            if found.device != device {
                return Err(Errno::OTHER_DEVICE);
            }
            each_entry(path, &mut |entry| remove(entry, device))?;
            FOLDER
        }
        _ => 0,
    };
    unsafe { call(Call(263, 35), &[HERE, input::<CStr>(path), flags]) }.map(drop)
}

/// Lengthens `folder` to the path of each thing in it, in turn.
pub fn each_entry(folder: &mut Path, visit: &mut dyn FnMut(&mut Path) -> Result<()>) -> Result<()> {
    let (opened, length) = (open(folder)?, folder.bytes().len());
    let mut buffer = [0_u8; 2048];
    loop {
        let given = [opened.0, output(&mut buffer), buffer.len()];
        let mut entries = &buffer[..unsafe { call(Call(217, 61), &given) }?];
        if entries.is_empty() {
            return Ok(());
        }
        while !entries.is_empty() {
            let (entry, rest) =
                entries.split_at(u16::from_le_bytes([entries[16], entries[17]]).into());
            entries = rest;
            let name = CStr::from_bytes_until_nul(&entry[19..]).unwrap_or_default();
            if !matches!(name.to_bytes(), b"." | b"..") {
                folder.join(name.to_bytes())?;
                visit(folder)?;
                folder.truncate(length);
            }
        }
    }
}
