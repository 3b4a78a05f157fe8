//! Watches what the stages read, and says which jobs a changed file makes due.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::action::{Input, Job};
use super::loaded::Loaded;
use super::pruning_delay::PruningDelay;
use super::self_writes::{SelfWrites, Verdict, change_time};
use super::state::State;
use crate::build::Builder;
use crate::error::{Code, Error};
use crate::event::{Event, Reporter};
use crate::location::shown;
use crate::watch::{self, Watcher};

/// Many builds list their inputs at once, and the watcher is told of them together.
const FOLLOW_DELAY: Duration = Duration::from_millis(100);

pub struct Changes {
    pub watcher: Watcher,
    pub self_writes: SelfWrites,
    pub pruning: PruningDelay,
    pub config_files: Vec<PathBuf>,
    /// What the config's files held when it was loaded. Empty once one of them has changed.
    config_contents: HashMap<PathBuf, Option<Vec<u8>>>,
    pub manifest_inputs: Vec<watch::Input>,
    /// Every file that has changed since the last render began.
    pub unrendered: BTreeSet<PathBuf>,
    /// When to tell the watcher of new inputs.
    pub follow_at: Option<Instant>,
    /// Only the sources of artifacts whose names contain one of these are followed, if there are any.
    only: Vec<String>,
    /// Files that changed while a job ran. What it read is known when it ends.
    undecided: HashMap<Job, BTreeSet<PathBuf>>,
    /// A time before any input that the watcher has not been told of was read.
    read_since: SystemTime,
    reporter: Reporter,
}

impl Changes {
    pub fn new(watch: &super::Watch<'_>, loaded: &Loaded, reporter: &Reporter) -> Self {
        let mut changes = Self {
            watcher: Watcher::new(watch.trigger, reporter),
            self_writes: SelfWrites::default(),
            pruning: PruningDelay::new(&loaded.project.dir),
            config_files: watch.config_files.clone(),
            config_contents: HashMap::new(),
            manifest_inputs: Vec::new(),
            unrendered: BTreeSet::new(),
            follow_at: Some(Instant::now()),
            only: watch.only.clone(),
            undecided: HashMap::new(),
            read_since: watch.read_since,
            reporter: reporter.clone(),
        };
        changes.remember_config(watch.read_since);
        changes
    }

    /// A new config cancels every build, so a file that is saved as it was must not count. One that
    /// has changed since `loaded_at` may not be what was loaded.
    pub fn remember_config(&mut self, loaded_at: SystemTime) {
        let read = |file: &PathBuf| {
            let content = content_of(file).ok()?;
            (change_time(file) < loaded_at).then(|| (file.clone(), content))
        };
        self.config_contents = self.config_files.iter().filter_map(read).collect();
    }

    /// `path` may be a folder above the files.
    fn changes_config(&self, path: &Path) -> bool {
        let is_as_loaded = |file: &PathBuf| {
            let loaded = self.config_contents.get(file);
            loaded.is_some_and(|loaded| content_of(file).is_ok_and(|now| now == *loaded))
        };
        let mut files = self.config_files.iter();
        files.any(|file| file.starts_with(path) && !is_as_loaded(file))
    }

    pub fn follow_soon(&mut self) {
        self.follow_at
            .get_or_insert_with(|| Instant::now() + FOLLOW_DELAY);
    }

    /// `oldest_job` is when the oldest running job began, which may yet name more inputs.
    pub fn follow(&mut self, builder: Option<&Builder>, oldest_job: Option<SystemTime>) {
        let config = self.config_files.iter().cloned().map(watch::Input::File);
        let inputs: Vec<_> = config
            .chain(builder.into_iter().flat_map(Builder::inputs))
            .chain(self.manifest_inputs.iter().cloned())
            .collect();
        self.watcher.follow(&inputs, self.read_since);
        self.read_since = oldest_job.unwrap_or_else(SystemTime::now);
        self.follow_at = None;
    }

    /// Jobs are numbered anew in each config.
    pub fn forget_jobs(&mut self) {
        self.undecided.clear();
    }

    pub fn sort(
        &mut self,
        changed: &BTreeSet<PathBuf>,
        state: &State,
        builder: Option<&Builder>,
    ) -> Vec<Input> {
        self.unrendered.extend(changed.iter().cloned());
        let mut inputs = Vec::new();
        for job in state.jobs() {
            let is_running = state.slot(job).is_running();
            let read = self.read_by(job, is_running, changed, state, builder);
            if is_running && matches!(job, Job::Build(_) | Job::Deploy) {
                let others = changed
                    .iter()
                    .filter(|path| read.binary_search(path).is_err());
                self.undecided
                    .entry(job)
                    .or_default()
                    .extend(others.cloned());
            }
            inputs.extend(self.judge(job, read, state));
        }
        inputs
    }

    /// The changes that a job which has just ended has missed.
    pub fn missed_by(
        &mut self,
        job: Job,
        state: &State,
        builder: Option<&Builder>,
    ) -> Option<Input> {
        let changed = self.undecided.remove(&job)?;
        let read = self.read_by(job, false, &changed, state, builder);
        self.judge(job, read, state)
    }

    fn read_by(
        &self,
        job: Job,
        is_running: bool,
        changed: &BTreeSet<PathBuf>,
        state: &State,
        builder: Option<&Builder>,
    ) -> Vec<PathBuf> {
        let those = |is_read: &dyn Fn(&PathBuf) -> bool| {
            changed
                .iter()
                .filter(|path| is_read(path))
                .cloned()
                .collect()
        };
        match (job, builder) {
            (Job::LoadConfig, _) => those(&|path| self.changes_config(path)),
            (Job::Deploy, _) => {
                those(&|path| self.manifest_inputs.iter().any(|input| input.covers(path)))
            }
            (Job::Build(artifact), Some(builder)) if self.follows(artifact, state) => {
                if is_running {
                    builder.outdated_sources(artifact, changed)
                } else {
                    builder.changed_sources(artifact, changed)
                }
            }
            (Job::Test(artifact), Some(builder)) => builder.changed_test_files(artifact, changed),
            _ => Vec::new(),
        }
    }

    fn follows(&self, artifact: usize, state: &State) -> bool {
        let name = &state.artifacts[artifact].outline.name;
        self.only.is_empty() || self.only.iter().any(|text| name.contains(text))
    }

    fn judge(&mut self, job: Job, paths: Vec<PathBuf>, state: &State) -> Option<Input> {
        if paths.is_empty() {
            return None;
        }
        if job == Job::LoadConfig {
            self.config_contents.clear();
        }
        if matches!(job, Job::LoadConfig | Job::Deploy) {
            self.pruning.note_change();
        }
        let timed = paths.into_iter().map(|path| {
            let time = change_time(&path);
            (path, time)
        });
        match self.self_writes.judge(job, timed.collect()) {
            Verdict::Ignored => None,
            Verdict::Changed(paths) => Some(Input::Changed(job, paths)),
            Verdict::Looping(file) => {
                if state.slot(job).looping_on.is_none() {
                    self.reporter.send(Event::Error(loop_error(job, &file)));
                }
                Some(Input::Looping(job, file))
            }
        }
    }
}

/// `None` for a file that is absent, such as an optional one.
fn content_of(file: &Path) -> std::io::Result<Option<Vec<u8>>> {
    match std::fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

fn loop_error(job: Job, file: &Path) -> Error {
    let (work, cure) = match job {
        Job::LoadConfig | Job::Deploy => ("deploy", "write it only when its content changes"),
        Job::Test(_) => ("test", "list it under the test's `dependencies.ignore`"),
        _ => (
            "build",
            "list it in .dockerignore, or under `dependencies.ignore`",
        ),
    };
    let file = shown(file).display();
    Error::of(
        Code::RebuildLoop,
        format!("{file} has changed during every {work}, and would start another"),
    )
    .note("from now on it is ignored when it changes during a build, a test or a hook")
    .hint(format!(
        "if one of those writes it, {cure}; if you did, press Enter"
    ))
}
