//! Decides whether a container's file may replace the one on this machine. No I/O.
//!
//! It may only if the local file has not been touched since the two were last the same.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// One side's copy of a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Version {
    digest: [u8; 32],
    modified: SystemTime,
}

impl Version {
    pub fn of(content: &[u8], modified: SystemTime) -> Self {
        Self {
            digest: Sha256::digest(content).into(),
            modified,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Leave,
    Copy,
    /// Both sides have changed.
    Conflict,
}

struct Seen {
    remote: Version,
    /// The local file, when it last held nothing of its own.
    agreed: Option<Version>,
    is_copy: bool,
}

pub struct History {
    started: SystemTime,
    /// What the container held when it was last read, by path on this machine.
    seen: HashMap<PathBuf, Seen>,
    /// The container's version that was last copied, from any container.
    copied: HashMap<PathBuf, Version>,
}

impl History {
    pub fn new(started: SystemTime) -> Self {
        Self {
            started,
            seen: HashMap::new(),
            copied: HashMap::new(),
        }
    }

    pub fn judge(&self, path: &Path, remote: Version, local: Option<Version>) -> Verdict {
        if local.is_some_and(|local| local.digest == remote.digest) {
            return Verdict::Leave;
        }
        let copied = self.copied.get(path);
        match (self.seen.get(path), local) {
            (Some(seen), _) if seen.remote.digest == remote.digest => Verdict::Leave,
            (Some(seen), Some(local)) if seen.agreed == Some(local) => Verdict::Copy,
            (Some(_), _) => Verdict::Conflict,
            (None, None) => Verdict::Copy,
            // A new container starts with the image's file, which may be older than the last copy.
            (None, Some(local)) => match copied.filter(|copied| copied.digest == local.digest) {
                Some(copied) if remote.modified > copied.modified => Verdict::Copy,
                Some(_) => Verdict::Leave,
                None if local.modified < self.started.min(remote.modified) => Verdict::Copy,
                None => Verdict::Conflict,
            },
        }
    }

    /// `local` is the file as it is after any copy.
    pub fn record(
        &mut self,
        path: &Path,
        remote: Version,
        local: Option<Version>,
        was_copied: bool,
    ) {
        let before = self
            .seen
            .get(path)
            .filter(|seen| seen.remote.digest == remote.digest);
        let is_earlier_copy = |local: &Version| {
            let copied = self
                .copied
                .get(path)
                .filter(|_| !self.seen.contains_key(path));
            copied.is_some_and(|copied| copied.digest == local.digest)
        };
        let agreed = local.filter(|local| local.digest == remote.digest || is_earlier_copy(local));
        let seen = Seen {
            remote,
            agreed: agreed.or(before.and_then(|seen| seen.agreed)),
            is_copy: was_copied || before.is_some_and(|seen| seen.is_copy),
        };
        self.seen.insert(path.to_owned(), seen);
        if was_copied {
            self.copied.insert(path.to_owned(), remote);
        }
    }

    /// Forgets the files that the container does not have.
    pub fn retain(&mut self, present: &HashSet<PathBuf>) {
        self.seen.retain(|path, _| present.contains(path));
    }

    /// Whether the local file came from this container, and neither side has changed it since.
    pub fn is_copy(&self, path: &Path, local: impl FnOnce() -> Option<Version>) -> bool {
        let copied = self.seen.get(path).filter(|seen| seen.is_copy);
        copied.is_some_and(|seen| seen.agreed.is_some() && seen.agreed == local())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::Verdict::*;
    use super::*;

    /// `a@5` has the content `a` and was written at second 5. `dev` started at second 10.
    fn version(text: &str) -> Option<Version> {
        let (content, second) = text.split_once('@')?;
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(second.parse().unwrap());
        Some(Version::of(content.as_bytes(), time))
    }

    /// Each step is one reading, as `container/local`, or `new` for a new container.
    fn last_verdict(steps: &str) -> Verdict {
        let mut history = History::new(version("@10").unwrap().modified);
        let (path, mut verdict) = (Path::new("lock"), Leave);
        for step in steps.split(' ') {
            let Some((remote, local)) = step.split_once('/') else {
                history.retain(&HashSet::new());
                continue;
            };
            let (remote, local) = (version(remote).unwrap(), version(local));
            verdict = history.judge(path, remote, local);
            let after = if verdict == Copy { Some(remote) } else { local };
            history.record(path, remote, after, verdict == Copy);
        }
        verdict
    }

    #[test]
    fn a_local_file_is_replaced_only_if_nobody_has_touched_it() {
        let cases = [
            ("a@11/none", Copy),
            ("b@11/a@1", Copy),
            ("b@1/a@2", Conflict),
            ("b@99/a@12", Conflict),
            ("a@1/a@1 b@11/a@1", Copy),
            ("a@1/a@1 a@1/b@11", Leave),
            ("a@1/a@1 c@12/b@11", Conflict),
            ("a@1/a@1 c@12/b@11 d@13/b@11", Conflict),
            ("a@1/a@1 b@11/none", Conflict),
            // An edit reached the container, and was undone on this machine.
            ("a@1/a@1 b@11/a@12", Conflict),
            ("a@1/a@1 b@11/a@1 new a@1/b@11", Leave),
            ("a@1/a@1 b@11/a@1 new a@1/b@11 c@12/b@11", Copy),
            ("a@1/a@1 b@11/a@1 new c@12/b@11", Copy),
            ("a@1/a@1 b@11/a@1 new d@13/c@12", Conflict),
        ];
        for (steps, expected) in cases {
            assert_eq!(last_verdict(steps), expected, "{steps}");
        }
    }
}
