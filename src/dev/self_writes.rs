//! Tells a job that keeps setting itself off from a person who keeps saving.
//!
//! The system does not say who wrote a file. A change is suspect if it came after the job last
//! started, while a job that runs programs on this machine and started no earlier was running.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::action::Job;
use crate::platform;

/// A job is stopped once this many of its runs in a row were followed by suspect changes only.
const ROUNDS: u32 = 3;
/// The same for files that the user is known to edit, and may well save during every slow build.
const ROUNDS_FOR_EDITED_FILES: u32 = 25;
/// File times lag behind the clock by up to a scheduler tick.
const TICK: Duration = Duration::from_millis(10);

/// The files of the project that a job may write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    Nothing,
    /// It runs Helm, which fetches a chart's dependencies into the chart.
    ChartDependencies,
    /// It runs programs of the user's choice on this machine.
    Anything,
}

impl Writes {
    fn covers(self, path: &Path) -> bool {
        match self {
            Self::Nothing => false,
            Self::ChartDependencies => {
                let in_scratch = |part: &OsStr| part.to_string_lossy().starts_with("tmpcharts");
                path.extension()
                    .is_some_and(|it| it == "tgz" || it == "lock")
                    || path.ends_with("charts")
                    || path.iter().any(in_scratch)
            }
            Self::Anything => true,
        }
    }
}

struct Run {
    writes: Writes,
    start: SystemTime,
    /// `None` while it is running.
    end: Option<SystemTime>,
}

#[derive(Default)]
pub struct SelfWrites {
    started: HashMap<Job, SystemTime>,
    /// The latest run of each job.
    runs: HashMap<Job, Run>,
    /// For each job, its rounds in a row, and the start of the run that was counted last.
    rounds: HashMap<Job, (u32, SystemTime)>,
    edited: HashSet<PathBuf>,
    /// Files that have stopped a job. Suspect changes to them are ignored from then on.
    written: HashSet<PathBuf>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Ignored,
    Changed(Vec<PathBuf>),
    Looping(PathBuf),
}

impl SelfWrites {
    pub fn start(&mut self, job: Job, writes: Writes, now: SystemTime) {
        let reader = match job {
            Job::Sync(artifact) => Job::Build(artifact),
            other => other,
        };
        self.started.insert(reader, now);
        let run = Run {
            writes,
            start: now,
            end: None,
        };
        self.runs.insert(job, run);
    }

    pub fn end(&mut self, job: Job, now: SystemTime) {
        if let Some(run) = self.runs.get_mut(&job) {
            run.end = Some(now);
        }
    }

    /// The user has asked for work, which no job can do.
    pub fn reset(&mut self) {
        self.rounds.clear();
    }

    /// `changes` are inputs of `job`, each with the time at which it changed.
    pub fn judge(&mut self, job: Job, changes: Vec<(PathBuf, SystemTime)>) -> Verdict {
        let started = self.started.get(&job).copied();
        let (mut paths, mut suspects, mut is_edit) = (Vec::new(), Vec::new(), false);
        for (path, changed) in changes {
            match started {
                // The news is late, and the run that was under way at the time may be forgotten.
                Some(started) if changed + TICK < started => {}
                Some(started) if self.had_writer(&path, started, changed) => {
                    if self.written.contains(&path) {
                        continue;
                    }
                    suspects.push(path.clone());
                }
                _ => {
                    is_edit = true;
                    self.written.remove(&path);
                    self.edited.insert(path.clone());
                }
            }
            paths.push(path);
        }
        if is_edit {
            self.rounds.remove(&job);
        } else if let Some(started) = started.filter(|_| !suspects.is_empty())
            && self.count_round(job, started) >= self.most_rounds(&suspects)
        {
            self.written.extend(suspects.iter().cloned());
            return Verdict::Looping(suspects.swap_remove(0));
        }
        if paths.is_empty() {
            Verdict::Ignored
        } else {
            Verdict::Changed(paths)
        }
    }

    fn had_writer(&self, path: &Path, since: SystemTime, at: SystemTime) -> bool {
        self.runs.values().any(|run| {
            run.start >= since && run.end.is_none_or(|end| at <= end) && run.writes.covers(path)
        })
    }

    fn count_round(&mut self, job: Job, started: SystemTime) -> u32 {
        let (rounds, counted) = self.rounds.entry(job).or_insert((1, started));
        *rounds += u32::from(std::mem::replace(counted, started) != started);
        *rounds
    }

    fn most_rounds(&self, suspects: &[PathBuf]) -> u32 {
        if suspects.iter().any(|path| self.edited.contains(path)) {
            ROUNDS_FOR_EDITED_FILES
        } else {
            ROUNDS
        }
    }
}

/// When a file last changed, or for one that is gone, when its folder did.
pub fn change_time(path: &Path) -> SystemTime {
    let found = path
        .ancestors()
        .find_map(|path| path.symlink_metadata().ok());
    let nanoseconds = found.and_then(|found| platform::change_stamp(&found).1.try_into().ok());
    nanoseconds.map_or_else(SystemTime::now, |nanoseconds| {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUILD: Job = Job::Build(0);

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    /// One build and its test, with `file` changed `offset` seconds in. The test runs from 2 to 4.
    fn round(guard: &mut SelfWrites, number: u64, file: &str, offset: u64) -> Verdict {
        let start = number * 10;
        guard.start(BUILD, Writes::Nothing, at(start));
        guard.start(Job::Test(0), Writes::Anything, at(start + 2));
        guard.end(Job::Test(0), at(start + 4));
        guard.judge(BUILD, vec![(file.into(), at(start + offset))])
    }

    fn changed(file: &str) -> Verdict {
        Verdict::Changed(vec![file.into()])
    }

    #[test]
    fn a_file_that_every_test_writes_stops_the_third_round_and_is_then_ignored() {
        let guard = &mut SelfWrites::default();
        assert_eq!(round(guard, 1, "report", 3), changed("report"));
        assert_eq!(round(guard, 2, "report", 3), changed("report"));
        assert_eq!(
            round(guard, 3, "report", 3),
            Verdict::Looping("report".into())
        );
        assert_eq!(round(guard, 4, "report", 3), Verdict::Ignored);
        assert_eq!(round(guard, 5, "report", 7), changed("report"));
    }

    #[test]
    fn a_person_who_saves_during_every_test_is_not_stopped() {
        let guard = &mut SelfWrites::default();
        assert_eq!(round(guard, 1, "main.go", 7), changed("main.go"));
        for number in 2..20 {
            assert_eq!(round(guard, number, "main.go", 3), changed("main.go"));
        }
    }

    #[test]
    fn helm_is_suspected_of_fetched_charts_but_never_of_values() {
        let saves_until_stopped = |file: &str| {
            let guard = &mut SelfWrites::default();
            (1..100).find(|number| {
                guard.start(Job::Deploy, Writes::ChartDependencies, at(number * 10));
                let change = (file.into(), at(number * 10 + 1));
                guard.judge(Job::Deploy, vec![change]) != changed(file)
            })
        };
        assert_eq!(saves_until_stopped("web/charts/db-1.0.0.tgz"), Some(3));
        assert_eq!(saves_until_stopped("charts/web/values.yaml"), None);
    }

    #[test]
    fn the_long_build_of_another_artifact_makes_no_edit_suspect() {
        let guard = &mut SelfWrites::default();
        guard.start(Job::Build(1), Writes::Anything, at(1));
        for number in 1..10 {
            let file = format!("file{number}");
            assert_eq!(round(guard, number, &file, 7), changed(&file));
        }
    }
}
