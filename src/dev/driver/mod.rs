//! Carries out what `decide` says, and feeds it what happens.

mod finish;
mod live;
mod release;
mod saves;
mod start;
mod steer;
mod waits;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::future::pending;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::{BoxFuture, LocalBoxFuture};
use futures::stream::{FuturesUnordered, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use self::release::Releases;
use self::steer::Restarted;
use self::waits::Waits;
use super::action::{Input, Job, JobResult};
use super::changes::Changes;
use super::decide::decide;
use super::holds::Holds;
use super::live::LiveSettings;
use super::loaded::Loaded;
use super::message::{Message, OnExit};
use super::stages::{DeployOutcome, Stages};
use super::state::{Automatic, State};
use crate::error::{Error, Result};
use crate::event::{Event, Reporter};
use crate::location::shown;
use crate::manifest::ObjectId;
use crate::observe::status::{self, RolloutWatcher};
use crate::watch;

/// Cached images take less than this, and are worth waiting for: hooks then run only once.
const FIRST_IMAGES: Duration = Duration::from_millis(1500);
/// How long a stop waits for writes that are in flight. The inventory covers those that it leaves.
const LAST_WRITES: Duration = Duration::from_secs(3);

/// What makes the loop `dev`.
pub struct Watch<'a> {
    pub trigger: watch::Trigger,
    pub automatic: Automatic,
    pub on_exit: OnExit,
    pub live: LiveSettings,
    /// Only the sources of artifacts whose names contain one of these are followed, if there are any.
    pub only: Vec<String>,
    pub config_files: Vec<PathBuf>,
    /// A time before the config was read.
    pub read_since: SystemTime,
    pub reload: &'a dyn Fn() -> LocalBoxFuture<'a, Reload>,
}

/// A new reading of the config, and the files that it read or needs.
pub type Reload = (Result<Loaded>, Vec<PathBuf>);

enum Finished {
    Load(Box<Reload>),
    Deploy(Box<DeployOutcome>),
    Other(Result<JobResult>),
}

enum Wake {
    Message(Message),
    Errand(Option<Restarted>),
    /// The watcher has delivered all that came before this barrier.
    Barrier(u64),
    Finished(Job, Finished),
    Changed(BTreeSet<PathBuf>),
    Rollout(ObjectId, Result<()>),
    InputsListed,
    /// Something has happened to a pod, and some pods have the helper.
    Pods,
    Resume,
    Timer,
}

struct Driver<'a> {
    stages: &'a Stages,
    reporter: &'a Reporter,
    loaded: Rc<Loaded>,
    state: State,
    jobs: FuturesUnordered<LocalBoxFuture<'a, (Job, Finished)>>,
    /// How to cancel each running job, and when it began.
    running: HashMap<Job, (CancellationToken, SystemTime)>,
    /// These two are `None` without a watcher.
    changes: Option<Changes>,
    reload: Option<&'a dyn Fn() -> LocalBoxFuture<'a, Reload>>,
    rollouts: RolloutWatcher,
    /// The rollouts whose failure does not end the wait for the others.
    patient_rollouts: HashSet<ObjectId>,
    /// How each rollout was last checked, to check it again.
    rollout_options: HashMap<ObjectId, Arc<status::Options>>,
    /// Requests to the cluster that someone has asked for, and that no job depends on.
    errands: FuturesUnordered<LocalBoxFuture<'a, Option<Restarted>>>,
    waits: Waits,
    releases: Releases,
    on_exit: OnExit,
    live_settings: LiveSettings,
    pod_changes: tokio::sync::watch::Receiver<()>,
    /// Completes when the last deploy can go on.
    resume: Option<BoxFuture<'static, ()>>,
    first_images_at: Option<Instant>,
    prune_at: Option<Instant>,
    leave_at: Option<Instant>,
    holds: Holds,
    /// Something has happened since the last [`Event::Watching`].
    has_news: bool,
    /// Without a watcher, why the command fails.
    failure: Option<Error>,
}

/// With `watch`, runs until it is told to stop. Without, it ends at the first failure, or when
/// nothing is due or rolling out, and a stop is an error.
pub async fn run<'a>(
    stages: &'a Stages,
    loaded: Loaded,
    watch: Option<Watch<'a>>,
    mut messages: LocalBoxStream<'_, Message>,
) -> Result<()> {
    let reporter = &stages.target.reporter;
    let automatic = watch.as_ref().map_or(Automatic::ALL, |it| it.automatic);
    if watch.is_none() {
        stages.share_results().await;
    }
    let live_settings = watch
        .as_ref()
        .map_or(LiveSettings::OFF, |it| it.live.clone());
    let mut driver = Driver {
        stages,
        reporter,
        state: State::new(loaded.outline(&live_settings), automatic, watch.is_some()),
        jobs: FuturesUnordered::new(),
        running: HashMap::new(),
        changes: watch.as_ref().map(|it| Changes::new(it, &loaded, reporter)),
        reload: watch.as_ref().map(|it| it.reload),
        loaded: Rc::new(loaded),
        rollouts: RolloutWatcher::new(&stages.target.cluster, reporter),
        patient_rollouts: HashSet::new(),
        rollout_options: HashMap::new(),
        errands: FuturesUnordered::new(),
        waits: Waits::default(),
        releases: Releases::new(automatic),
        on_exit: watch.as_ref().map_or(OnExit::Keep, |it| it.on_exit),
        live_settings,
        pod_changes: stages.observer.live().changes(),
        resume: None,
        first_images_at: watch.as_ref().map(|_| Instant::now() + FIRST_IMAGES),
        prune_at: None,
        leave_at: None,
        holds: Holds::default(),
        has_news: true,
        failure: None,
    };
    if watch.is_some() {
        driver.report_start();
    }
    driver.run_until_over(&mut messages).await;
    driver.roll_out_real_images().await;
    let unsent = driver.holds.unsent().filter(|_| watch.is_none());
    let outcome = driver.failure.take().or(unsent).map_or(Ok(()), Err);
    drop(driver);
    stages.finish(&outcome).await;
    outcome
}

impl<'a> Driver<'a> {
    async fn run_until_over(&mut self, messages: &mut LocalBoxStream<'_, Message>) {
        loop {
            self.check_live_containers();
            self.act();
            if self.is_over() {
                break;
            }
            self.end_release_at_rest();
            self.answer_waits();
            self.announce_rest().await;
            let wake = self.next(messages).await;
            self.handle(wake);
            // With many artifacts, results that come together are decided on together.
            while let Some(Some((job, finished))) = self.jobs.next().now_or_never() {
                self.finish(job, finished);
            }
        }
    }

    fn act(&mut self) {
        let decision = decide(&self.state);
        self.holds
            .show_jobs(decision.holds, &self.state, self.reporter);
        for action in decision.actions {
            self.state.begin(&action);
            self.start(action);
        }
    }

    fn is_over(&self) -> bool {
        let can_resume = self.resume.is_some() && !self.state.is_stopping;
        (self.state.is_over() && !can_resume)
            || self.leave_at.is_some_and(|at| at <= Instant::now())
    }

    /// Says when all that can be done is done, and every input is watched.
    async fn announce_rest(&mut self) {
        let awaits_rollout =
            self.state.deploy.awaits_rollouts && !self.state.rolling_out.is_empty();
        let is_busy = !self.jobs.is_empty() || self.resume.is_some() || awaits_rollout;
        let Some(changes) = self.changes.as_mut().filter(|_| self.has_news && !is_busy) else {
            return;
        };
        if self.prune_at.is_some() {
            let Some(marker) = changes.pruning.git_marker() else {
                return;
            };
            let marker = shown(&marker).display();
            self.reporter
                .notice(format!("Pruning waits for git, until {marker} is gone."));
        }
        changes.follow(self.loaded.builder(), None);
        changes.watcher.followed().await;
        self.reporter.send(Event::Watching);
        self.has_news = false;
    }

    async fn next(&mut self, messages: &mut LocalBoxStream<'_, Message>) -> Wake {
        let follow_at = self.changes.as_ref().and_then(|changes| changes.follow_at);
        let timers = [
            follow_at,
            self.first_images_at,
            self.prune_at,
            self.leave_at,
        ];
        let timer = timers.into_iter().flatten().min().map(sleep_until);
        let builder = self.loaded.builder().filter(|_| self.state.is_watching);
        let has_helpers = self.has_helpers();
        let changes = self.changes.as_mut().map(|it| it.watcher.changes());
        tokio::select! {
            biased;
            Some(message) = messages.next() => Wake::Message(message),
            () = or_never(timer) => Wake::Timer,
            Some((job, finished)) = self.jobs.next() => Wake::Finished(job, finished),
            changed = or_never(changes) => Wake::Changed(changed),
            Some(number) = self.waits.barriers.next() => Wake::Barrier(number),
            Some(restarted) = self.errands.next() => Wake::Errand(restarted),
            (id, result) = self.rollouts.next() => Wake::Rollout(id, result),
            () = or_never(self.resume.as_mut()) => Wake::Resume,
            () = or_never(builder.map(|it| it.inputs_listed())) => Wake::InputsListed,
            Ok(()) = self.pod_changes.changed(), if has_helpers => Wake::Pods,
        }
    }

    fn handle(&mut self, wake: Wake) {
        match wake {
            Wake::Message(message) => self.take_message(message),
            Wake::Errand(None) | Wake::Pods => {}
            Wake::Errand(Some(restarted)) => self.finish_restart(restarted),
            Wake::Barrier(number) => {
                self.pass_barrier(number);
                self.release_at_barrier(number);
            }
            Wake::Finished(job, finished) => self.finish(job, finished),
            Wake::Changed(changed) => self.take_changes(&changed),
            Wake::Rollout(id, result) => self.end_rollout(id, result),
            Wake::InputsListed => self.changes.iter_mut().for_each(Changes::follow_soon),
            Wake::Resume => {
                self.resume = None;
                self.state.update(Input::Resume);
            }
            Wake::Timer => self.check_timers(),
        }
    }

    fn take_changes(&mut self, changed: &BTreeSet<PathBuf>) {
        let Some(changes) = &mut self.changes else {
            return;
        };
        let inputs = changes.sort(changed, &self.state, self.loaded.builder());
        self.take_edits(inputs);
    }

    fn take_edits(&mut self, inputs: Vec<Input>) {
        self.report_save(&inputs);
        for input in inputs {
            if matches!(input, Input::Changed(Job::Deploy | Job::LoadConfig, _)) {
                self.stages.live.forget_refusals();
            }
            self.take_news(input);
        }
    }

    /// Tells the watcher of every input that is known by now.
    fn follow_inputs(&mut self) {
        if let Some(changes) = &mut self.changes {
            let oldest_job = self.running.values().map(|(_, began)| *began).min();
            changes.follow(self.loaded.builder(), oldest_job);
        }
    }

    /// Takes an edit or a command, whose builds must not share the last one's hooks and tags.
    fn take_news(&mut self, input: Input) {
        if let Some(builder) = self.loaded.builder() {
            builder.end_batch();
        }
        self.has_news = true;
        self.state.update(input);
    }

    fn check_timers(&mut self) {
        let is_due = |at: &mut Instant| *at <= Instant::now();
        if self.first_images_at.take_if(is_due).is_some() {
            self.state.update(Input::ImagesAreSlow);
        }
        if (self.changes.as_mut()).is_some_and(|it| it.follow_at.take_if(is_due).is_some()) {
            self.follow_inputs();
        }
        let Some(changes) = &self.changes else {
            return;
        };
        if self.prune_at.take_if(is_due).is_some() {
            if changes.pruning.is_at_rest() {
                self.state.update(Input::Resume);
            } else {
                self.prune_at = Some(changes.pruning.next_look());
            }
        }
    }
}

async fn or_never<T>(work: Option<impl Future<Output = T>>) -> T {
    match work {
        Some(work) => work.await,
        None => pending().await,
    }
}
