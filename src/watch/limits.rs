//! Says whether the system would let a watcher follow a project. Nothing is watched or changed.

use std::path::Path;

use notify::{NullWatcher, RecommendedWatcher, Watcher, WatcherKind};

use super::Input;
use super::scan::Scan;
use super::scope::Scope;
use super::subscriptions::{Subscriptions, system_backend};
use super::worker::fallback_warning;
use crate::error::{Error, Result};
use crate::platform;

/// The same as the warning of a running watcher suggests.
const GENEROUS_LIMIT: usize = 1 << 20;

/// Linux limits the watches of all of a user's processes together.
#[derive(Debug, PartialEq)]
struct Watches {
    limit: usize,
    in_use: usize,
}

/// Walks the inputs as a watcher would. An error says why it would fall back to polling.
pub fn check_limits(inputs: Vec<Input>) -> Result<String> {
    let system = RecommendedWatcher::kind();
    let refused = |error| fallback_warning(system, &error);
    drop(system_backend(std::sync::mpsc::channel().0).map_err(refused)?);
    let scan = Scan::take(&Scope::new(inputs), Path::new(""));
    let mut subscriptions = Subscriptions::new(Box::new(NullWatcher), system);
    let folders = subscriptions.update(&scan).map_err(refused)?.len();
    let watches = (system == WatcherKind::Inotify).then(|| Watches::read(Path::new("/proc")));
    match watches.flatten() {
        Some(watches) => watches.judge(folders),
        None => Ok(format!("{folders} needed, and no limit is known")),
    }
}

impl Watches {
    fn read(proc: &Path) -> Option<Self> {
        let limit = std::fs::read_to_string(proc.join("sys/fs/inotify/max_user_watches")).ok()?;
        let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
        let mut in_use = 0;
        for process in entries(proc) {
            let (path, name) = (process.path(), process.file_name());
            let is_process = name.to_str().is_some_and(|it| it.parse::<u32>().is_ok());
            if !is_process || !process.metadata().is_ok_and(|it| platform::is_own(&it)) {
                continue;
            }
            for descriptor in entries(&path.join("fd")) {
                let target = descriptor.path().read_link().unwrap_or_default();
                if target == Path::new("anon_inode:inotify") {
                    let details = path.join("fdinfo").join(descriptor.file_name());
                    let details = std::fs::read_to_string(details).unwrap_or_default();
                    in_use += details.matches("inotify wd:").count();
                }
            }
        }
        let limit = limit.trim().parse().ok()?;
        Some(Self { limit, in_use })
    }

    fn judge(&self, needed: usize) -> Result<String> {
        let (limit, free) = (self.limit, self.limit.saturating_sub(self.in_use));
        if needed <= free && free > 0 {
            return Ok(format!("{needed} needed, and {free} of {limit} are free"));
        }
        let enough = GENEROUS_LIMIT.max((2 * (self.in_use + needed)).next_power_of_two());
        let message =
            format!("{needed} needed, but {free} of {limit} are free, so `dev` would poll");
        Err(Error::new(message).hint(format!(
            "run `echo fs.inotify.max_user_watches={enough} | sudo tee /etc/sysctl.d/90-inotify.conf \
             && sudo sysctl --system`, or list large folders in .dockerignore"
        )))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_watches_of_other_processes_are_counted() {
        let proc = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = proc.path().join(name);
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            fs_err::write(path, text).unwrap();
        };
        write("sys/fs/inotify/max_user_watches", "8192\n");
        let descriptors = [
            ("10", "3", "anon_inode:inotify", 2),
            ("10", "4", "/dev/null", 0),
            ("11", "3", "anon_inode:inotify", 5),
            ("self", "3", "anon_inode:inotify", 5),
        ];
        for (process, number, target, watches) in descriptors {
            let lines = "inotify wd:1 ino:2 sdev:3\n".repeat(watches);
            write(
                &format!("{process}/fdinfo/{number}"),
                &format!("pos:\t0\n{lines}"),
            );
            let folder = proc.path().join(process).join("fd");
            fs_err::create_dir_all(&folder).unwrap();
            std::os::unix::fs::symlink(target, folder.join(number)).unwrap();
        }
        let (limit, in_use) = (8192, 7);
        assert_eq!(Watches::read(proc.path()), Some(Watches { limit, in_use }));
    }

    #[test]
    fn a_project_fits_until_it_needs_more_than_is_free() {
        let judge = |limit, in_use, needed| Watches { limit, in_use }.judge(needed);
        assert_eq!(
            judge(8192, 8000, 192).unwrap(),
            "192 needed, and 192 of 8192 are free"
        );
        let cases = [
            (8192, 8000, 193, "=1048576 "),
            (8192, 9000, 0, "=1048576 "),
            (1 << 20, 1 << 20, 1, "=4194304 "),
        ];
        for (limit, in_use, needed, cure) in cases {
            let error = judge(limit, in_use, needed).unwrap_err();
            assert!(error.next_step().unwrap().contains(cure), "{error:#}");
        }
    }
}
