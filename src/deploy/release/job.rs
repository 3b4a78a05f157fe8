//! One deploy of one release: decides whether it is due, and which way it goes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::snapshot::Snapshot;
use crate::config::model::HelmApplier;
use crate::deploy::apply::{ApplyOptions, Manager};
use crate::deploy::inventory::{Inventory, declared};
use crate::deploy::parts::ModulePlan;
use crate::deploy::{DeployTarget, Deployer, HeldImage};
use crate::error::{Code, Error, Result};
use crate::event::{Hold, Outcome, Progress, RunningTask, Summary, Task};
use crate::helm::revision::OWNER_LABEL;
use crate::helm::{self, Helm, Release, Renderer, Revision, UpgradeOptions};
use crate::manifest::{Object, ObjectId};
use crate::mutex::lock;

/// How often another writer may get in first.
const MOST_ATTEMPTS: usize = 8;

/// What the releases of a module share in one pass.
pub struct Context {
    pub target: DeployTarget,
    pub helm: Helm,
    pub apply_options: ApplyOptions,
    pub applier: HelmApplier,
    /// Every release of the project.
    pub declared: HashMap<ObjectId, Release>,
    /// Releases of this deployment that the config no longer has.
    pub removed: HashSet<ObjectId>,
    pub held_images: Vec<HeldImage>,
}

pub struct Job {
    pub(super) context: Arc<Context>,
    pub(super) release: Release,
    pub(super) id: ObjectId,
    /// The release's fingerprint from before anything was rendered.
    pub(super) fingerprint: String,
    pub(super) depends_on: Vec<ObjectId>,
    /// Ends waits. A write that has begun is always finished.
    pub(super) cancel: CancellationToken,
    pub(super) shared: watch::Sender<Shared>,
    task: Mutex<Option<RunningTask>>,
}

/// What a job tells the deployer as it goes.
#[derive(Default)]
pub(super) struct Shared {
    /// The built images that the release names, once it is rendered.
    pub images: Option<Vec<String>>,
    /// Its objects, if they are applied and a wait follows.
    pub applied: Option<Vec<Arc<Object>>>,
    pub end: Option<(Option<Snapshot>, Result<Done, Failure>)>,
}

#[derive(Clone)]
pub struct Done {
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub changed: Vec<Arc<Object>>,
    /// The objects whose rollouts the job has awaited itself.
    pub ready: HashSet<ObjectId>,
}

#[derive(Clone)]
pub enum Failure {
    /// It names an image that is not ready. Nothing was written.
    Held(Hold),
    /// It lacks a kind, webhook or object that another release may yet bring.
    TooEarly(Error),
    Other(Error),
}

/// `None` means that someone else has written a revision meanwhile.
pub type Attempt = Result<Option<Done>, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match helm::came_too_early(&error) {
            true => Self::TooEarly(error),
            false => Self::Other(error),
        }
    }
}

impl Failure {
    pub(super) fn blame(self, release: &Release) -> Self {
        let blame = |error: Error| release.blame(error).with_code(Code::Helm);
        match self {
            Self::Held(_) => self,
            Self::TooEarly(error) => Self::TooEarly(blame(error)),
            Self::Other(error) => Self::Other(blame(error)),
        }
    }
}

impl Done {
    pub(super) fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            reason: None,
            changed: Vec::new(),
            ready: HashSet::new(),
        }
    }
}

impl Job {
    pub fn new(context: &Arc<Context>, release: &Release, fingerprint: String) -> Self {
        Self {
            context: context.clone(),
            release: release.clone(),
            id: release.id(&context.target.options.namespace),
            fingerprint,
            depends_on: Vec::new(),
            cancel: CancellationToken::new(),
            shared: watch::Sender::default(),
            task: Mutex::default(),
        }
    }

    /// Leaves in `known` what the next job can start from.
    pub(super) async fn run(&self, known: &mut Option<Snapshot>) -> Result<Done, Failure> {
        let Context { target, helm, .. } = &*self.context;
        self.release.check_cluster_flags(&target.options.context)?;
        for _ in 0..MOST_ATTEMPTS {
            let snapshot = match known {
                Some(snapshot) => snapshot,
                None => known.insert(Snapshot::read(target, helm, &self.release).await?),
            };
            if let Some(done) = self.attempt(snapshot).await? {
                snapshot.is_settled = true;
                return Ok(done);
            }
            *known = None;
        }
        let error = Error::new("something else keeps deploying it");
        Err(error.hint("try again").into())
    }

    async fn attempt(&self, snapshot: &mut Snapshot) -> Attempt {
        // An earlier release may have added their kinds since the snapshot was read.
        if let Some(latest) = snapshot
            .history
            .latest()
            .filter(|_| !snapshot.placed.unknown.is_empty())
        {
            let placed = self.place(latest).await?;
            snapshot.replace_objects(placed);
        }
        let history = &snapshot.history;
        let options = (self.release).upgrade_options(history.upgrade_base().is_some());
        if history.unreadable.is_none() && history.latest().is_some_and(|it| it.is_pending()) {
            self.task().take();
            let task = self.start_task(Progress::AwaitingOtherDeploy);
            let cluster = &self.target().cluster;
            let unlocked = helm::await_unlocked(cluster, &self.id, history, options.timeout);
            task.finish(self.until_cancelled(unlocked).await)?;
            return Ok(None);
        }
        let why_helm = self.why_helm(snapshot, &options);
        self.adopt_if_never_upgraded(snapshot).await?;
        if let Some(mut done) = self.leave_alone(snapshot).await {
            self.keep_revision(snapshot, None).await;
            let drifted = snapshot.drifted();
            if drifted.is_empty() || !self.release.upgrades() {
                return Ok(Some(done));
            }
            if why_helm.is_none() {
                self.repair(snapshot, &drifted, &options, &mut done).await?;
                return Ok(Some(done));
            }
            if !self.would_change(&drifted).await {
                return Ok(Some(done));
            }
        }
        // Otherwise only the render tells whether anything is going to be written.
        if self.context.held_images.is_empty()
            && !self.has_same_source(snapshot)
            && !self.adopts(snapshot)
        {
            self.announce(snapshot);
        }
        let attempt = match why_helm {
            Some(why) => self.deploy_by_helm(snapshot, &options, &why).await,
            None => self.upgrade(snapshot, &options).await,
        };
        let Some(task) = self.task().take_if(|_| !matches!(attempt, Ok(None))) else {
            return attempt;
        };
        match &attempt {
            Ok(Some(done)) if done.outcome == Outcome::Created => task.succeed(Summary::Installed),
            Ok(_) => task.succeed(Summary::Upgraded),
            Err(Failure::TooEarly(error) | Failure::Other(error)) => task.fail(error),
            Err(Failure::Held(_)) => {}
        }
        attempt
    }

    /// Reports that the release is being installed or upgraded, unless that has been done.
    pub(super) fn announce(&self, snapshot: &Snapshot) {
        let base = snapshot.history.upgrade_base();
        let progress = base.map_or(Progress::Installing, |_| Progress::Upgrading);
        self.task().get_or_insert_with(|| self.start_task(progress));
    }

    fn task(&self) -> MutexGuard<'_, Option<RunningTask>> {
        lock(&self.task)
    }

    /// Why `helm` must apply the release, if it must.
    pub(super) fn why_helm(&self, snapshot: &Snapshot, options: &UpgradeOptions) -> Option<String> {
        let chosen =
            (self.context.applier == HelmApplier::Helm).then(|| "`applyWith` is `helm`".into());
        (chosen.or_else(|| snapshot.history.unreadable.clone()))
            .or_else(|| options.unsupported.clone())
    }

    pub(super) fn adopts(&self, snapshot: &Snapshot) -> bool {
        let target = self.target();
        target.options.adopt && snapshot.history.owner() != target.project.as_str()
    }

    /// devloop's labels for the next revision, which was rendered from inputs with `fingerprint`.
    pub(super) fn labels(
        &self,
        snapshot: &Snapshot,
        fingerprint: &str,
    ) -> BTreeMap<String, String> {
        let history = &snapshot.history;
        let mut labels = (self.release).input_labels(fingerprint, history.next_number());
        let owner =
            match history.latest().is_none_or(|it| it.is_uninstalled()) || self.adopts(snapshot) {
                true => self.target().project.as_str(),
                false => history.owner(),
            };
        if !owner.is_empty() {
            labels.insert(OWNER_LABEL.into(), owner.into());
        }
        labels
    }

    /// Whether a save in `dev` is the cause.
    pub(super) fn is_edit(&self, snapshot: &Snapshot) -> bool {
        snapshot.is_settled && self.target().options.dev_run_id.is_some()
    }

    /// Fails if the revision names an image that is not ready, or one that has just been replaced.
    pub(super) fn check_images(&self, revision: &Revision) -> Result<(), Failure> {
        let values = revision.body["config"].to_string();
        let is_named =
            |name: &str| values.contains(name) || revision.texts().any(|text| text.contains(name));
        let held = self.context.held_images.iter();
        let named = held.filter(|held| held.needles().iter().any(|needle| is_named(needle)));
        if let Some(held) = named.min_by_key(|held| held.is_building) {
            return Err(Failure::Held(Hold::Image(held.artifact.clone())));
        }
        let images = self.release.images_in(revision.texts());
        self.shared
            .send_modify(|shared| shared.images = Some(images));
        match self.cancel.is_cancelled() {
            true => Err(Error::cancelled().into()),
            false => Ok(()),
        }
    }

    pub(super) fn apply_options(
        &self,
        revision: &Revision,
        options: &UpgradeOptions,
    ) -> ApplyOptions {
        ApplyOptions {
            manager: Manager::Helm,
            // Helm refuses unknown fields only when it applies on the server.
            validate: revision.is_server_side() && !options.skip_validation,
            deletion_wait: options.timeout,
            ..self.context.apply_options
        }
    }

    pub(super) fn renderer(&self) -> Renderer<'_> {
        self.context.renderer(&self.release, &self.id)
    }

    pub(super) fn target(&self) -> &DeployTarget {
        &self.context.target
    }

    pub(super) async fn until_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        super::wait::until_cancelled(&self.cancel, work).await
    }

    fn start_task(&self, progress: Progress) -> RunningTask {
        let task = self.target().reporter.start(Task::Release(self.id.clone()));
        task.progress(progress);
        task
    }
}

impl Context {
    pub fn new(
        deployer: &Deployer,
        parts: &[ModulePlan],
        inventory: &Inventory,
        index: usize,
    ) -> Self {
        let (options, part) = (&deployer.target.options, &parts[index]);
        let configured = (part.module.config.deploy.helm.as_ref()).and_then(|helm| helm.apply_with);
        let releases = parts.iter().flat_map(|part| part.releases);
        let (_, undeclared) = inventory.leftovers(&declared(parts));
        Self {
            target: deployer.target.clone(),
            helm: deployer.releases.helm.clone(),
            apply_options: part.settings.apply_options,
            applier: options.helm_applier.or(configured).unwrap_or_default(),
            declared: releases
                .map(|it| (it.id(&options.namespace), it.clone()))
                .collect(),
            removed: undeclared
                .into_keys()
                .filter(ObjectId::is_release)
                .collect(),
            held_images: Vec::new(),
        }
    }

    pub(super) fn renderer<'a>(&'a self, release: &'a Release, id: &'a ObjectId) -> Renderer<'a> {
        Renderer {
            release,
            id,
            helm: &self.helm,
            cluster: &self.target.cluster,
        }
    }
}
