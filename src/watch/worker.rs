//! The watcher's thread. It marks the paths that events name, rescans them and delivers the changes.
//!
//! With file events and nothing to do, it sleeps without a timer.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use notify::WatcherKind;
use notify::event::{AccessKind, EventKind, ModifyKind};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::Input;
use super::barrier::Barriers;
use super::scan::{FileState, Scan};
use super::scope::{Scope, below, outermost, take_below};
use super::settle::Pending;
use super::subscriptions::{Backend, Subscriptions, reports_closing};
use crate::error::Error;
use crate::event::Reporter;

/// The pause in events after which one save is taken to be over.
const QUIET: Duration = Duration::from_millis(4);
/// The pause when many files change, as in a checkout, or when closing is not reported.
const LONG_QUIET: Duration = Duration::from_millis(50);
const MANY_FILES: usize = 3;
/// Events that never pause do not delay the rescan for longer than this.
const MAX_GATHER: Duration = Duration::from_secs(1);
const FALLBACK_INTERVAL: Duration = Duration::from_secs(1);

pub enum Message {
    Follow {
        inputs: Vec<Input>,
        read_since: SystemTime,
    },
    /// Is answered once the messages before it have been handled.
    Flush(oneshot::Sender<()>),
    Barrier {
        done: oneshot::Sender<()>,
        scans_all: bool,
    },
    Event(notify::Result<notify::Event>),
    /// The owner is waiting for the next batch of changes.
    Wanted,
    Stop,
}

enum Detection {
    Events(Subscriptions),
    Polling { interval: Duration, next: Instant },
}

/// The paths to rescan, because events have named them.
#[derive(Default)]
struct DirtyPaths {
    paths: BTreeSet<PathBuf>,
    /// These count as changed even if their metadata is not, as after two writes in one clock tick.
    written: BTreeSet<PathBuf>,
    first_and_last: Option<(Instant, Instant)>,
}

impl DirtyPaths {
    fn add(&mut self, path: PathBuf) {
        let now = Instant::now();
        self.paths.insert(path);
        self.first_and_last.get_or_insert((now, now)).1 = now;
    }

    fn due(&self) -> Option<Instant> {
        let (first, last) = self.first_and_last?;
        let is_simple = reports_closing() && self.paths.len() < MANY_FILES;
        Some((last + if is_simple { QUIET } else { LONG_QUIET }).min(first + MAX_GATHER))
    }
}

pub struct Worker {
    system: WatcherKind,
    detection: Detection,
    scope: Scope,
    known: Scan,
    watches_are_stale: bool,
    dirty: DirtyPaths,
    pending: Pending,
    barriers: Barriers,
    wanted: bool,
    deliver: UnboundedSender<BTreeSet<PathBuf>>,
    reporter: Reporter,
}

impl Worker {
    pub fn new(
        system: WatcherKind,
        deliver: UnboundedSender<BTreeSet<PathBuf>>,
        reporter: Reporter,
    ) -> Self {
        Self {
            system,
            detection: Detection::polling(FALLBACK_INTERVAL),
            scope: Scope::default(),
            known: Scan::default(),
            watches_are_stale: false,
            dirty: DirtyPaths::default(),
            pending: Pending::default(),
            barriers: Barriers::default(),
            wanted: false,
            deliver,
            reporter,
        }
    }

    pub fn poll(&mut self, interval: Duration) {
        self.detection = Detection::polling(interval);
        self.pending.forget_writers();
    }

    pub fn listen(&mut self, backend: notify::Result<Backend>) {
        match backend {
            Ok(backend) => {
                self.detection = Detection::Events(Subscriptions::new(backend, self.system))
            }
            Err(error) => self.fall_back(&error),
        }
    }

    pub fn run(mut self, messages: &Receiver<Message>) {
        loop {
            let due = self.due().filter(|_| self.wanted);
            let wait = due.map_or(Duration::MAX, |at| at.duration_since(Instant::now()));
            match messages.recv_timeout(wait) {
                Ok(Message::Follow { inputs, read_since }) => {
                    self.follow(Scope::new(inputs), read_since);
                }
                Ok(Message::Flush(done)) => drop(done.send(())),
                Ok(Message::Barrier { done, scans_all }) => self.barriers.add(done, scans_all),
                Ok(Message::Event(event)) => {
                    self.handle_event(event);
                    // A flood of events must not delay the rescan for ever.
                    if due.is_some_and(|at| at.elapsed() > MAX_GATHER) {
                        self.step();
                    }
                }
                Ok(Message::Wanted) => self.wanted = true,
                Err(RecvTimeoutError::Timeout) => self.step(),
                Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn due(&self) -> Option<Instant> {
        let settled = || self.pending.due(self.detection.quiet());
        match &self.detection {
            _ if self.barriers.await_scan() => self.dirty.due().or(Some(Instant::now())),
            Detection::Events(_) => self.dirty.due().or_else(settled),
            Detection::Polling { next, .. } => Some(settled().map_or(*next, |at| at.min(*next))),
        }
    }

    /// Rescans the dirty paths, and delivers the changes that have settled.
    fn step(&mut self) {
        let is_overdue =
            (self.dirty.first_and_last).is_some_and(|(at, _)| at.elapsed() > MAX_GATHER);
        if let Detection::Polling { next, .. } = self.detection {
            self.dirty.paths.extend(self.pending.paths().cloned());
            if next <= Instant::now() {
                self.dirty.paths.extend(self.scope.roots().cloned());
            }
        }
        if self.barriers.take_full_scan() {
            self.dirty.paths.extend(self.scope.roots().cloned());
        }
        let dirty = std::mem::take(&mut self.dirty);
        for top in outermost(dirty.paths) {
            self.rescan(&top, |_, path, before, now| {
                before != now || dirty.written.contains(path)
            });
        }
        self.update_watches();

        let (quiet, now) = (self.detection.quiet(), Instant::now());
        if let Detection::Polling { interval, next } = &mut self.detection
            && *next <= now
        {
            *next = now + *interval;
        }
        let has_settled = self.pending.due(quiet).is_some_and(|due| due <= now);
        if has_settled && (self.dirty.paths.is_empty() || is_overdue) {
            self.wanted = false;
            let _ = self.deliver.send(self.pending.take_ready(quiet, now));
        }
        self.barriers.release(&self.pending);
    }

    /// Brings what is known at and below `top` up to date.
    fn rescan(
        &mut self,
        top: &Path,
        is_change: impl Fn(&Scope, &Path, Option<FileState>, Option<FileState>) -> bool,
    ) {
        let found = Scan::take(&self.scope, top);
        let mut files = take_below(&mut self.known.files, top);
        let at = Instant::now();
        let mut compare = |path: &Path, before, now| {
            if is_change(&self.scope, path, before, now) {
                self.pending.record(path.to_owned(), before, now, at);
            }
        };
        for (path, state) in &found.files {
            compare(path, files.remove(path), Some(*state));
        }
        for (path, state) in files {
            compare(&path, Some(state), None);
        }
        self.watches_are_stale |= take_below(&mut self.known.folders, top) != found.folders;
        self.watches_are_stale |= take_below(&mut self.known.routes, top) != found.routes;
        self.known.files.extend(found.files);
        self.known.folders.extend(found.folders);
        self.known.routes.extend(found.routes);
    }

    fn follow(&mut self, scope: Scope, read_since: SystemTime) {
        let old = std::mem::replace(&mut self.scope, scope);
        let added = self.scope.roots_differing_from(&old);
        let tops = added.chain(old.roots_differing_from(&self.scope)).cloned();
        for top in outermost(tops.collect()) {
            self.rescan(&top, |scope, path, before, now| match (before, now) {
                (None, Some(new)) => new.is_since(read_since) || old.has_file(path),
                (_, None) => scope.has_file(path),
                _ => before != now,
            });
            self.report_possible_removals(&top, &old, read_since);
        }
        self.update_watches();
    }

    /// A file removed before it was followed leaves no trace but the time on its folder.
    fn report_possible_removals(&mut self, top: &Path, old: &Scope, read_since: SystemTime) {
        let folders = below(&self.known.folders, top).map(|(path, _)| path);
        let roots = below(&self.known.routes, top).map(|(path, _)| path);
        let missing = roots.filter(|path| !old.has_file(path) && !path.exists());
        for path in folders.filter(|path| !old.has_folder(path)).chain(missing) {
            let nearest = path.ancestors().find_map(|folder| folder.metadata().ok());
            let state = nearest.map(|folder| FileState::of(&folder));
            if state.is_some_and(|state| state.is_since(read_since)) {
                let now = state.filter(|_| path.exists());
                self.pending
                    .record(path.clone(), state, now, Instant::now());
            }
        }
    }

    fn update_watches(&mut self) {
        let is_stale = std::mem::take(&mut self.watches_are_stale);
        let (true, Detection::Events(subscriptions)) = (is_stale, &mut self.detection) else {
            return;
        };
        match subscriptions.update(&self.known) {
            // Anything may have happened in a folder between its scan and its watch.
            Ok(folders) => folders.iter().for_each(|folder| self.mark_dirty(folder)),
            Err(error) => self.fall_back(&error),
        }
    }

    fn handle_event(&mut self, event: notify::Result<notify::Event>) {
        let Detection::Events(subscriptions) = &mut self.detection else {
            return;
        };
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            subscriptions.forget(Path::new(""));
            self.watches_are_stale = true;
            self.pending.forget_writers();
            return self.mark_dirty(Path::new(""));
        };
        let is_write = matches!(event.kind, EventKind::Modify(ModifyKind::Data(_)));
        let is_close = matches!(event.kind, EventKind::Access(AccessKind::Close(_)));
        let is_move = matches!(
            event.kind,
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        for real in &event.paths {
            self.watches_are_stale |= is_move && subscriptions.forget(real);
            let aliases = subscriptions.aliases(real);
            for path in aliases.filter(|path| self.scope.has_file(path)) {
                if is_write || is_close || is_move {
                    self.pending.set_open(&path, is_write && reports_closing());
                }
                if is_write {
                    self.dirty.written.insert(path);
                }
            }
        }
        event.paths.iter().for_each(|real| self.mark_dirty(real));
    }

    /// Marks every followed path that a change at this real path may touch.
    fn mark_dirty(&mut self, real: &Path) {
        let Detection::Events(subscriptions) = &self.detection else {
            return;
        };
        let is_followed = |path: &PathBuf| {
            self.scope.has_file(path)
                || self.known.folders.contains_key(path)
                || (self.scope.has_folder(path) && (path.is_dir() || path.is_symlink()))
        };
        let inside = subscriptions.aliases(real).filter(is_followed);
        for path in inside.chain(subscriptions.reached_through(real).cloned()) {
            self.dirty.add(path);
        }
    }

    fn fall_back(&mut self, error: &notify::Error) {
        self.poll(FALLBACK_INTERVAL);
        self.reporter.warn(fallback_warning(self.system, error));
    }
}

impl Detection {
    fn polling(interval: Duration) -> Self {
        let interval = interval.clamp(Duration::from_millis(10), Duration::from_secs(86_400));
        let next = Instant::now() + interval;
        Self::Polling { interval, next }
    }

    /// Without events, only a second scan shows that a file's writer has finished.
    fn quiet(&self) -> Duration {
        match self {
            Self::Events(_) => Duration::ZERO,
            Self::Polling { .. } => LONG_QUIET,
        }
    }
}

pub fn fallback_warning(system: WatcherKind, error: &notify::Error) -> Error {
    let is_at_limit = matches!(error.kind, notify::ErrorKind::MaxFilesWatch);
    let cause = match is_at_limit {
        true => "the system's limit on file watches is used up".to_owned(),
        false => format!("cannot get file events ({error})"),
    };
    let hint = match (system, is_at_limit) {
        (WatcherKind::Inotify, true) => {
            "raise it with `sudo sysctl fs.inotify.max_user_watches=1048576`, \
             or list large folders in .dockerignore"
        }
        (WatcherKind::Inotify, false) => {
            "raise the limit with `sudo sysctl fs.inotify.max_user_instances=1024`; \
             `--trigger polling` needs no events"
        }
        (WatcherKind::Fsevent, true) => "raise the limit on open files with `ulimit -n 10240`",
        _ => "`--trigger polling` needs no events",
    };
    Error::new(format!("{cause}; checking the files every second instead")).hint(hint)
}
