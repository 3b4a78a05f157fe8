//! Tells whether a file may have changed, without reading it.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::platform;

/// File times move in ticks, so a second save within one tick leaves them as they were.
const TICK: Duration = Duration::from_millis(50);
/// The tick of file systems that keep whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// The state of some files and folders when they were read.
#[derive(Default)]
pub struct Stamps {
    seen: Vec<(PathBuf, Option<Stamp>)>,
    /// A file was saved so near to the reading that a later save might look the same.
    doubtful: bool,
}

#[derive(PartialEq)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    change: (u64, i64),
}

impl Stamps {
    /// Call this after the reading, with the time at which it began.
    pub fn take(paths: impl IntoIterator<Item = PathBuf>, began: SystemTime) -> Self {
        let stamped = paths.into_iter().map(|path| {
            let stamp = Stamp::of(&path);
            (path, stamp)
        });
        let seen: Vec<_> = stamped.collect();
        let mut stamps = seen.iter().filter_map(|(_, stamp)| stamp.as_ref());
        let doubtful = stamps.any(|stamp| stamp.is_near(began));
        Self { seen, doubtful }
    }

    pub fn still_hold(&self) -> bool {
        let holds = |(path, stamp): &(PathBuf, _)| Stamp::of(path) == *stamp;
        !self.doubtful && self.seen.iter().all(holds)
    }
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            size: metadata.len(),
            modified: metadata.modified().ok(),
            change: platform::change_stamp(&metadata),
        })
    }

    fn is_near(&self, began: SystemTime) -> bool {
        let changed = Duration::from_nanos(self.change.1.try_into().unwrap_or_default());
        let is_coarse = changed.subsec_nanos() == 0;
        let tick = if is_coarse { COARSE_TICK } else { TICK };
        let changed = Some(SystemTime::UNIX_EPOCH + changed).max(self.modified);
        // A time in the future comes from another clock, and would stay doubtful for ever.
        changed.is_some_and(|changed| changed + tick > began && changed < SystemTime::now() + tick)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_hold_until_a_file_changes_or_appears() {
        let dir = tempfile::tempdir().unwrap();
        let (file, absent) = (dir.path().join("a"), dir.path().join("b"));
        std::fs::write(&file, "one").unwrap();
        let later = SystemTime::now() + Duration::from_secs(60);
        for path in [file, absent] {
            let stamps = Stamps::take([path.clone()], later);
            assert!(stamps.still_hold());
            std::fs::write(path, "three").unwrap();
            assert!(!stamps.still_hold());
        }
    }

    #[test]
    fn a_file_saved_while_it_was_read_is_read_again() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let began = SystemTime::now();
        std::fs::write(&file, "one").unwrap();
        assert!(!Stamps::take([file.path().into()], began).still_hold());
    }
}
