//! The little that must be read from a 64-bit, little-endian Linux program.

use std::io::{Read, Seek, SeekFrom};

use crate::transform::debug::Executable;

const MAGIC: &[u8] = b"\x7fELF\x02\x01";
/// No table or section that is read here is nearly as large in a sound file.
const MOST_BYTES: u64 = 1 << 20;
const INTERPRETER_SEGMENT: u64 = 3;

pub struct Elf {
    /// As Go names it.
    pub architecture: &'static str,
    /// The dynamic loader, unless it is linked statically.
    pub loader: Option<String>,
    has_debug_info: bool,
    /// The settings that a Go program was built with.
    go_build_info: Option<String>,
}

impl Elf {
    /// Reads the program that begins at `start` in the file. `None` if there is none.
    pub fn read(file: &mut (impl Read + Seek), start: u64) -> Option<Self> {
        let mut bytes = |offset: u64, length: u64| {
            let mut bytes = vec![0; usize::try_from(length.min(MOST_BYTES)).ok()?];
            file.seek(SeekFrom::Start(start.checked_add(offset)?))
                .ok()?;
            file.read_exact(&mut bytes).ok().map(|()| bytes)
        };
        let header = bytes(0, 64).filter(|it| it.starts_with(MAGIC))?;
        let segments = bytes(number(&header[32..40]), 56 * number(&header[56..58]))?;
        let loader = (segments.chunks_exact(56))
            .find(|entry| number(&entry[..4]) == INTERPRETER_SEGMENT)
            .and_then(|entry| bytes(number(&entry[8..16]), number(&entry[32..40])));

        let table = bytes(number(&header[40..48]), 64 * number(&header[60..62]))?;
        let sections = Vec::from_iter(table.chunks_exact(64));
        let mut content = |entry: &[u8]| bytes(number(&entry[24..32]), number(&entry[32..40]));
        let names = sections.get(number(&header[62..64]) as usize);
        let names = names.and_then(|entry| content(entry)).unwrap_or_default();
        let section = |wanted: &str| {
            let name = |entry: &[u8]| names.get(number(&entry[..4]) as usize..).map(until_zero);
            (sections.iter()).find(|entry| name(entry) == Some(wanted.as_bytes()))
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Some(Self {
            architecture: match number(&header[18..20]) {
                21 => "ppc64le",
                62 => "amd64",
                183 => "arm64",
                243 => "riscv64",
                258 => "loong64",
                _ => "unknown",
            },
            loader: loader.map(|path| text(until_zero(&path))),
            has_debug_info: section(".debug_info").or(section(".zdebug_info")).is_some(),
            go_build_info: (section(".go.buildinfo"))
                .map(|entry| text(&content(entry).unwrap_or_default())),
        })
    }

    pub fn into_executable(self) -> Executable {
        let Some(info) = self.go_build_info else {
            return Executable::Other;
        };
        // Go records its settings since 1.18.
        let mut settings = info.lines().filter_map(|it| it.strip_prefix("build\t"));
        let has_settings = settings.clone().next().is_some();
        let is_plain = settings.any(|it| it.starts_with("-gcflags=") && it.contains("-N"));
        Executable::Go {
            architecture: self.architecture.into(),
            has_debug_info: self.has_debug_info,
            is_optimised: has_settings && !is_plain,
        }
    }
}

fn number(bytes: &[u8]) -> u64 {
    let from_highest = bytes.iter().rev();
    from_highest.fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

fn until_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|byte| *byte == 0).next().unwrap_or(bytes)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn no_broken_file_passes_for_a_go_program(
            rest in prop::collection::vec(prop_oneof![20 => Just(0), 2 => 0..4u8, 1 => any::<u8>()], 0..400),
        ) {
            let read = Elf::read(&mut Cursor::new([MAGIC, &rest].concat()), 0);
            prop_assert!(read.is_none_or(|elf| elf.into_executable() == Executable::Other));
        }
    }
}
