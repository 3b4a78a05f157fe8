//! Remembers which file declared each object. A file that is being written looks like one from
//! which objects were removed, so nothing is pruned on its word.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use crate::manifest::Object;
use crate::plan::ownership::{Candidates, Scope};
use crate::platform;

/// A longer file is taken to have more than white space in it.
const LONGEST_BLANK_FILE: u64 = 64;

/// The object's file as a record names it, the same way in every checkout.
pub fn file_of(object: &Object, scope: &Scope) -> String {
    let file = object.at.file().filter(|file| file.is_absolute());
    let file = file.and_then(|file| pathdiff::diff_paths(file, &scope.dir));
    file.map_or_else(String::new, |file| {
        file.to_string_lossy().replace('\\', "/")
    })
}

/// Marks the candidates whose file is empty, is open for writing, or has been written since `read_at`.
pub fn mark_unsettled(candidates: &mut Candidates, scope: &Scope, read_at: SystemTime) {
    let being_written = LazyCell::new(platform::files_open_for_writing);
    let mut verdicts = HashMap::new();
    for candidate in candidates.values_mut().filter(|it| !it.file.is_empty()) {
        let judge = |name: &String| {
            let file = scope.dir.join(name).canonicalize();
            file.is_ok_and(|file| is_unsettled(&file, read_at) || being_written.contains(&file))
        };
        candidate.is_file_unsettled = *verdicts
            .entry(candidate.file.clone())
            .or_insert_with_key(judge);
    }
}

fn is_unsettled(file: &Path, read_at: SystemTime) -> bool {
    let Some(found) = std::fs::metadata(file).ok().filter(|found| found.is_file()) else {
        return false;
    };
    // A time in the future comes from a wrong clock, and would stop pruning for good.
    let is_recent = |time| (read_at..=SystemTime::now()).contains(&time);
    let is_blank = |bytes: Vec<u8>| bytes.trim_ascii().is_empty();
    found.modified().is_ok_and(is_recent)
        || (found.len() <= LONGEST_BLANK_FILE && std::fs::read(file).is_ok_and(is_blank))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_file_is_unsettled_while_it_is_blank_or_newer_than_the_render() {
        let (dir, hour) = (tempfile::tempdir().unwrap(), Duration::from_secs(3600));
        let (file, read_at) = (dir.path().join("app.yaml"), SystemTime::now() - hour);
        let cases = [
            (" \n", read_at - hour, true),
            ("# gone\n", read_at - hour, false),
            ("# gone\n", read_at + hour / 2, true),
            ("# gone\n", read_at + hour * 2, false),
        ];
        assert!(!is_unsettled(&file, read_at));
        for (text, modified, expected) in cases {
            std::fs::write(&file, text).unwrap();
            let opened = std::fs::File::options().write(true).open(&file);
            opened.unwrap().set_modified(modified).unwrap();
            assert_eq!(
                is_unsettled(&file, read_at),
                expected,
                "{text:?} at {modified:?}"
            );
        }
    }
}
