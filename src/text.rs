//! Reads and writes users' text files.

use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::error::{Error, Result};
use crate::location::{Location, absolute, shown};

/// Far above any real manifest: the API server refuses a request over 3 MiB.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

pub const SAVE_PLAINLY: &str = "save it as UTF-8, with LF or CRLF line ends";

/// Reads a file of at most [`MAX_FILE_BYTES`].
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::File::open(path).and_then(read_limited);
    let bytes = bytes
        .map_err(|error| Error::new(format!("cannot read {}: {error}", shown(path).display())))?;
    check_size(bytes, &Location::of_file(path))
}

/// Reads standard input as [`read`] reads a file, and gives the name for it in errors.
pub fn read_stdin() -> Result<(String, Location)> {
    let at = Location::of_file("(stdin)");
    let bytes = check_size(read_limited(std::io::stdin())?, &at)?;
    Ok((decode(&bytes, &at)?, at))
}

fn read_limited(source: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn check_size(bytes: Vec<u8>, file: &Location) -> Result<Vec<u8>> {
    if bytes.len() as u64 <= MAX_FILE_BYTES {
        return Ok(bytes);
    }
    let limit = MAX_FILE_BYTES >> 20;
    let error = Error::new(format!("the file is larger than {limit} MiB"));
    Err(error.at(file).hint("split it into smaller files"))
}

/// Reads UTF-8, or UTF-16 with a byte order mark, as kubectl does.
pub fn read(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?, &Location::of_file(path))
}

pub fn decode(bytes: &[u8], file: &Location) -> Result<String> {
    let (text, _, malformed) = UTF_8.decode(bytes);
    let fault = if malformed { '\u{fffd}' } else { '\0' };
    let Some((before, _)) = text.split_once(fault) else {
        return Ok(text.into_owned());
    };
    Err(Error::new("this is not UTF-8 text")
        .at(&place_after(before, &file.with_text(&text)))
        .hint("save the file as UTF-8"))
}

/// Where the start of a file's text ends. LF, CRLF and CR each end a line.
pub fn place_after(start: &str, file: &Location) -> Location {
    let ends = start.matches(['\n', '\r']).count() - start.matches("\r\n").count();
    let last_line = start.rsplit(['\n', '\r']).next().unwrap_or_default();
    file.moved_to(ends + 1, last_line.chars().count() + 1)
}

/// A warning for a file of lines that `tool` reads, and would take in silence as something else.
pub fn misread_by(tool: &str, bytes: &[u8], file: &Location) -> Option<Error> {
    let warning = if is_utf16(bytes) {
        Error::new(format!("{tool} misreads this file: it is in UTF-16")).at(file)
    } else {
        let mut lines = bytes.split(|byte| *byte == b'\n');
        let index = lines.position(|line| line.trim_ascii().contains(&b'\r'))?;
        Error::new(format!(
            "{tool} reads this line and the next as one: it ends in CR alone"
        ))
        .at(&file.moved_to(index + 1, 1))
    };
    Some(warning.hint(SAVE_PLAINLY))
}

pub fn is_utf16(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// Reads a Dockerfile as a build does. Its `lines()` are the lines that the user sees.
pub fn read_dockerfile(path: &Path) -> Result<String> {
    Ok(lossy(&read_for_docker(path)?.0))
}

/// A Dockerfile or ignore file in a form that Docker reads, and why the file itself is not in one.
/// Docker takes any bytes, as in a comment in Latin-1.
pub fn read_for_docker(path: &Path) -> Result<(Vec<u8>, Option<&'static str>)> {
    let mut bytes = read_bytes(path)?;
    let mut flaw = None;
    if is_utf16(&bytes) {
        bytes = decode(&bytes, &Location::of_file(path))?.into_bytes();
        flaw = Some("it is in UTF-16");
    }
    let content = bytes.trim_ascii_end();
    if content.contains(&b'\r') && !content.contains(&b'\n') {
        for byte in bytes.iter_mut().filter(|byte| **byte == b'\r') {
            *byte = b'\n';
        }
        flaw = flaw.or(Some("its lines end in CR alone"));
    }
    if bytes.contains(&0) {
        decode(&bytes, &Location::of_file(path))?;
    }
    Ok((bytes, flaw))
}

/// For the formats whose own tools take bytes that are not UTF-8.
pub fn lossy(bytes: &[u8]) -> String {
    UTF_8.decode_with_bom_removal(bytes).0.into_owned()
}

/// Replaces a file in one step, keeping its mode and any link to it, so that a crash or a full
/// disk loses nothing.
pub fn replace_file(path: &Path, text: &str) -> Result<()> {
    let real = std::fs::canonicalize(path).unwrap_or_else(|_| absolute(path));
    let write = || {
        let folder = real.parent().unwrap_or(&real);
        match std::fs::metadata(path) {
            // /dev/stdout may lead to a file that the shell holds open.
            Ok(old) if old.is_file() && !path.starts_with("/dev") => {
                let swapped = tempfile::NamedTempFile::new_in(folder).and_then(|mut new| {
                    new.write_all(text.as_bytes())?;
                    new.as_file().set_permissions(old.permissions())?;
                    Ok(new.persist(&real).map(drop)?)
                });
                // A file that is mounted by itself, or is in a closed folder, cannot be swapped.
                let is_fixed =
                    |kind| matches!(kind, ErrorKind::ResourceBusy | ErrorKind::PermissionDenied);
                if !swapped.as_ref().is_err_and(|error| is_fixed(error.kind())) {
                    return swapped;
                }
            }
            Ok(_) => {}
            Err(_) => std::fs::create_dir_all(folder)?,
        }
        std::fs::write(path, text)
    };
    write().map_err(|error| Error::new(format!("cannot write {}: {error}", shown(path).display())))
}

/// Copies the file to a name that is free.
pub fn back_up(path: &Path, ending: &str) -> Result<std::path::PathBuf> {
    let mut backup = path.with_added_extension(ending);
    for number in 2.. {
        if backup.symlink_metadata().is_err() {
            break;
        }
        backup = path.with_added_extension(format!("{ending}.{number}"));
    }
    fs_err::copy(path, &backup)?;
    Ok(backup)
}

/// Spells out control characters, so that text from a file or a pod cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders_text || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_chooses_the_encoding() {
        let inputs: [&[u8]; 4] = [
            b"a\xc3\xa9",
            b"\xef\xbb\xbfa\xc3\xa9",
            b"\xff\xfea\0\xe9\0",
            b"\xfe\xff\0a\0\xe9",
        ];
        for bytes in inputs {
            assert_eq!(decode(bytes, &Location::default()).unwrap(), "aé");
        }
    }

    #[test]
    fn another_encoding_is_refused_at_its_first_bad_byte() {
        for end in ["\n", "\r\n", "\r"] {
            let bytes = [b"a: 1", end.as_bytes(), b"b: caf\xe9"].concat();
            let error = decode(&bytes, &Location::of_file("x.yaml")).unwrap_err();
            assert_eq!(error.to_string(), "x.yaml:2:7: this is not UTF-8 text");
        }
    }
}
