//! Decides when a change is a finished save. Time is passed in, and nothing here waits.
//!
//! A half-done save must not be deployed: an empty or missing manifest reads as "delete these
//! objects". So a closed file with content is ready at once, and any other waits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::scan::FileState;

/// An editor may have moved the file aside, or emptied it, to write it anew.
const MISSING_OR_EMPTY: Duration = Duration::from_millis(500);
/// Its writer has paused, but has not closed it.
const STILL_OPEN: Duration = Duration::from_secs(2);
/// As in `slow-generator > app.yaml`. Also the longest that any file waits.
const OPEN_AND_EMPTY: Duration = Duration::from_secs(30);
/// How long finished saves wait for unfinished ones, which may belong to the same edit.
const FOR_OTHERS: Duration = Duration::from_millis(750);

#[derive(Default)]
pub struct Pending {
    changes: BTreeMap<PathBuf, Change>,
    open: BTreeSet<PathBuf>,
}

struct Change {
    /// None for a file that is new since the last batch.
    before: Option<FileState>,
    now: Option<FileState>,
    first: Instant,
    last: Instant,
}

impl Pending {
    pub fn record(
        &mut self,
        path: PathBuf,
        before: Option<FileState>,
        now: Option<FileState>,
        at: Instant,
    ) {
        let change = self.changes.entry(path.clone()).or_insert(Change {
            before,
            now,
            first: at,
            last: at,
        });
        (change.now, change.last) = (now, at);
        if now.is_none() {
            self.open.remove(&path);
            // It came and went, as a temporary file does.
            if change.before.is_none() {
                self.changes.remove(&path);
            }
        }
    }

    pub fn set_open(&mut self, path: &Path, open: bool) {
        if open {
            self.open.insert(path.to_owned());
        } else {
            self.open.remove(path);
        }
    }

    pub fn forget_writers(&mut self) {
        self.open.clear();
    }

    pub fn has(&self, path: &Path) -> bool {
        self.changes.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.changes.keys()
    }

    /// When there will be a batch if nothing more happens. Each file must have been still for
    /// `quiet`.
    pub fn due(&self, quiet: Duration) -> Option<Instant> {
        let times = || (self.changes.iter()).map(|(path, change)| self.ready(path, change, quiet));
        Some(times().max()?.min(times().min()? + FOR_OTHERS))
    }

    pub fn take_ready(&mut self, quiet: Duration, at: Instant) -> BTreeSet<PathBuf> {
        let changes = self.changes.iter();
        let ready = changes.filter(|(path, change)| self.ready(path, change, quiet) <= at);
        let ready: BTreeSet<_> = ready.map(|(path, _)| path.clone()).collect();
        self.changes.retain(|path, _| !ready.contains(path));
        self.open.retain(|path| self.changes.contains_key(path));
        ready
    }

    fn ready(&self, path: &Path, change: &Change, quiet: Duration) -> Instant {
        let wait = match (
            change.now.map(FileState::is_empty),
            self.open.contains(path),
        ) {
            (Some(false), false) => quiet,
            (Some(false), true) => STILL_OPEN,
            (Some(true), true) => OPEN_AND_EMPTY,
            (Some(true), false) | (None, _) => MISSING_OR_EMPTY,
        };
        (change.last + wait).min(change.first + OPEN_AND_EMPTY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(content: &str) -> Option<FileState> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        Some(FileState::of(&file.as_file().metadata().unwrap()))
    }

    #[test]
    fn only_a_closed_file_with_content_is_ready_at_once() {
        let cases = [
            (state("a: 2"), false, Duration::ZERO),
            (state("a:"), true, STILL_OPEN),
            (state(""), false, MISSING_OR_EMPTY),
            (state(""), true, OPEN_AND_EMPTY),
            (None, false, MISSING_OR_EMPTY),
        ];
        for (now, open, wait) in cases {
            let (mut pending, at) = (Pending::default(), Instant::now());
            pending.set_open(Path::new("a"), open);
            pending.record("a".into(), state("a: 1"), now, at);
            assert_eq!(pending.due(Duration::ZERO), Some(at + wait), "{now:?}");
        }
    }

    #[test]
    fn a_file_that_stays_open_holds_back_other_saves_only_briefly() {
        let (mut pending, at) = (Pending::default(), Instant::now());
        pending.set_open(Path::new("log"), true);
        pending.record("log".into(), None, state("line"), at);
        pending.record("app".into(), None, state("a: 1"), at);
        let due = pending.due(Duration::ZERO).unwrap();
        assert_eq!(due, at + FOR_OTHERS);
        assert_eq!(
            pending.take_ready(Duration::ZERO, due),
            ["app".into()].into()
        );
        assert_eq!(pending.due(Duration::ZERO), Some(at + STILL_OPEN));
    }

    #[test]
    fn a_file_that_came_and_went_is_no_change() {
        let (mut pending, at) = (Pending::default(), Instant::now());
        pending.record("temporary".into(), None, state("x"), at);
        pending.record("temporary".into(), state("x"), None, at);
        assert_eq!(pending.due(Duration::ZERO), None);
    }
}
