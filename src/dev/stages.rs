//! The work behind each job: builds, syncs, renders and deploys.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::action::{Deploy, Request, SyncResult};
use super::declared::Declared;
use super::live::LiveImages;
use super::loaded::{DeployImages, Loaded};
use super::message::OnExit;
use crate::build::Builder;
use crate::deploy::{DeployRequest, DeployTarget, Deployed, Deployer, ExitOutcome, Results};
use crate::error::{Code, Result};
use crate::event::{Outcome, Task};
use crate::hooks::HookEnv;
use crate::image::Images;
use crate::manifest::ObjectId;
use crate::observe::{Deployment, Observer, Synced};
use crate::program::until_cancelled;
use crate::render::{Rendered, Renderer};
use crate::watch;

pub enum Manifests {
    Files(Box<Renderer>),
    /// They may be only a part of the project, so nothing is pruned.
    Given(Rendered),
}

/// What lasts from one job to the next, and from one config to the next.
pub struct Stages {
    pub target: DeployTarget,
    pub observer: Observer,
    waits_between_modules: bool,
    /// Where objects that name no namespace went.
    namespace: std::cell::RefCell<String>,
    deploys: Mutex<Deploys>,
    pub(super) declared: std::cell::RefCell<Declared>,
    pub live: LiveImages,
}

struct Deploys {
    manifests: Manifests,
    last_render: Option<Rendered>,
    deployer: Deployer,
    /// Without a watcher, all deploys of a command are summed up together.
    shared_results: Option<Results>,
    has_listed_all: bool,
}

/// All that one deploy job is told.
pub struct DeployJob {
    pub order: Deploy,
    /// The files that have changed since the last render.
    pub changed: BTreeSet<PathBuf>,
    pub defers_pruning: bool,
    pub paused: HashSet<ObjectId>,
    pub rolling_out: HashSet<ObjectId>,
    pub failed_rollouts: HashSet<ObjectId>,
}

pub struct DeployOutcome {
    /// What the render read, if there was one.
    pub inputs: Option<Vec<watch::Input>>,
    /// `None` if the render failed.
    pub deployed: Option<Deployed>,
    pub has_changes: bool,
    /// The objects that it has written, and those that it failed to.
    pub written: Vec<ObjectId>,
    pub refused: Vec<ObjectId>,
    /// A deploy hook has failed, perhaps in an earlier job, and has not run again.
    pub has_failed_hooks: bool,
    /// It went on with a render that is older than the files.
    pub is_outdated: bool,
    pub result: Result<()>,
}

impl Stages {
    pub fn new(
        target: DeployTarget,
        observer: Observer,
        manifests: Manifests,
        waits_between_modules: bool,
    ) -> Self {
        let deployer = Deployer::new(target.clone());
        Self {
            namespace: deployer.namespace().to_owned().into(),
            deploys: Mutex::new(Deploys {
                manifests,
                last_render: None,
                deployer,
                shared_results: None,
                has_listed_all: false,
            }),
            declared: Declared::default().into(),
            live: LiveImages::default(),
            target,
            observer,
            waits_between_modules,
        }
    }

    /// Ends logs and forwards.
    pub fn into_deployer(self) -> Deployer {
        self.deploys.into_inner().deployer
    }

    pub(super) async fn share_results(&self) {
        self.deploys.lock().await.shared_results = Some(Results::new(&self.target.reporter));
    }

    /// Ends the deployer's background work, and sums up the shared results.
    pub(super) async fn finish(&self, outcome: &Result<()>) {
        let mut deploys = self.deploys.lock().await;
        deploys.deployer.stop();
        deploys.deployer.finish_releases().await;
        let results = deploys.shared_results.take();
        if let Some(results) = results.filter(|results| outcome.is_ok() || !results.is_empty()) {
            results.summarise();
        }
    }

    /// Makes the next deploy compare every object with the cluster, and list them all.
    pub(super) async fn forget_deploys(&self) {
        let mut deploys = self.deploys.lock().await;
        deploys.deployer.forget();
        deploys.has_listed_all = false;
    }

    pub(super) async fn sync(
        &self,
        loaded: &Loaded,
        builder: &Builder,
        index: usize,
        paths: &[PathBuf],
        is_dry_run: bool,
    ) -> Result<SyncResult> {
        let name = builder.names().nth(index).unwrap_or_default();
        if is_dry_run
            && self
                .observer
                .has_rules_for(name, paths, builder.layout(index))
                .await
        {
            return Ok(SyncResult::Possible);
        }
        let options = &self.target.options;
        let env = HookEnv::new(&loaded.project.dir)
            .with("KUBE_CONTEXT", &options.context)
            .with("NAMESPACES", self.namespace.borrow().as_str())
            .with_kubeconfig(options.access.kubeconfig.as_deref());
        let synced = self.observer.sync(name, paths, builder.layout(index), &env);
        Ok(
            match synced.await.map_err(|error| error.with_code(Code::Sync))? {
                Synced::Yes => SyncResult::Copied,
                Synced::NeedsRebuild => SyncResult::NeedsRebuild,
            },
        )
    }

    /// `cancel` drops a render, but lets writes that are in flight finish.
    pub(super) async fn deploy(
        &self,
        loaded: &Loaded,
        job: DeployJob,
        cancel: CancellationToken,
    ) -> DeployOutcome {
        let deploys = &mut *self.deploys.lock().await;
        match job.order.request {
            Some(Request::Rebuild) => deploys.deployer.forget(),
            Some(_) => {
                deploys.deployer.retry_failed();
                deploys.deployer.restore_drifted();
            }
            None => {}
        }
        let mut outcome = DeployOutcome {
            inputs: None,
            deployed: None,
            has_changes: false,
            written: Vec::new(),
            refused: Vec::new(),
            has_failed_hooks: false,
            is_outdated: job.order.is_outdated,
            result: Ok(()),
        };
        let mut results = deploys.shared_results.take();
        let is_shared = results.is_some();
        let reporter = &self.target.reporter;
        let own = results.get_or_insert_with(|| {
            if deploys.has_listed_all {
                Results::brief(reporter)
            } else {
                Results::new(reporter)
            }
        });
        let work = async {
            let images = DeployImages::of(loaded, &job.order)?;
            if job.order.renders {
                let render = self.render(deploys, loaded, &images.to_render, &job.changed);
                let rendered = until_cancelled(&cancel, render).await;
                outcome.inputs = Some(deploys.manifests.inputs());
                deploys.last_render = Some(rendered?);
            }
            let written = self.write(deploys, loaded, &job, &images, own, cancel);
            let (deployed, result) = written.await;
            if let Some(deployed) = deployed.as_ref().filter(|_| !is_shared) {
                outcome.written = self.describe(deploys, &images, own, deployed);
            }
            Ok((deployed, result))
        };
        match work.await {
            Ok((deployed, result)) => (outcome.deployed, outcome.result) = (deployed, result),
            Err(error) => outcome.result = Err(error),
        }
        outcome.has_changes = own.has_changes();
        outcome.has_failed_hooks = deploys.deployer.has_failed_hooks();
        let refused = own.outcomes().filter(|(_, it)| *it == Outcome::Failed);
        outcome.refused = refused.map(|(id, _)| id.clone()).collect();
        let is_unfinished = (outcome.deployed.as_ref())
            .is_some_and(|it| !it.held.is_empty() || it.resume.is_some() || it.has_deferred_prunes);
        let is_whole = outcome.deployed.is_some() && !is_unfinished && outcome.result.is_ok();
        // "3 unchanged" would read as the outcome of an edit that is still held.
        let is_held_edit = is_unfinished && deploys.has_listed_all;
        let has_counts = !own.is_empty() && !is_held_edit;
        let is_news = job.order.renders && (is_whole || has_counts);
        if is_shared {
            deploys.shared_results = results;
        } else if is_news || outcome.has_changes {
            own.summarise();
            deploys.has_listed_all = true;
        }
        outcome
    }

    /// Reports the services, and what a deploy has changed. Returns the objects that it wrote.
    fn describe(
        &self,
        deploys: &Deploys,
        images: &DeployImages,
        results: &Results,
        deployed: &Deployed,
    ) -> Vec<ObjectId> {
        let (options, reporter) = (&self.target.options, &self.target.reporter);
        let modules = deploys.last_render.iter().flat_map(|it| &it.modules);
        let releases = modules.flat_map(|module| &module.releases);
        let objects = deploys.deployer.objects_by_release();
        let deployment = Deployment {
            objects: objects.map(|(id, it)| (id.cloned(), it.clone())).collect(),
            releases: releases.map(|it| it.id(&options.namespace)).collect(),
            missing: Vec::new(),
        };
        let mut declared = self.declared.borrow_mut();
        declared.report_services(&deployment, &options.context, &images.to_render, reporter);
        declared.report_changes(&deployment, results, &deployed.removed, reporter)
    }

    pub(super) async fn preview_exit(&self, on_exit: OnExit) -> Result<Vec<ExitOutcome>> {
        let deploys = self.deploys.lock().await;
        let (deleted, reason) = match on_exit {
            OnExit::Keep => (false, "--cleanup=false"),
            OnExit::Discard => (true, "it goes with the sandbox"),
            OnExit::CleanUp => {
                let preview = deploys.deployer.preview_exit();
                drop(deploys);
                return preview.await;
            }
        };
        let outcome = |id: ObjectId| ExitOutcome::new(&id, deleted, Some(reason.into()));
        Ok(Vec::from_iter(
            deploys.deployer.declared_ids().into_iter().map(outcome),
        ))
    }

    async fn render(
        &self,
        deploys: &mut Deploys,
        loaded: &Loaded,
        images: &Images,
        changed: &BTreeSet<PathBuf>,
    ) -> Result<Rendered> {
        let renderer = match &mut deploys.manifests {
            Manifests::Files(renderer) => renderer,
            Manifests::Given(rendered) => return Ok(rendered.clone()),
        };
        let reporter = &self.target.reporter;
        let task = reporter.start(Task::Render);
        renderer.note_changes(changed);
        let rendered = renderer.render(&loaded.project, images, reporter).await;
        task.finish(rendered.map_err(|error| error.with_code(Code::Render)))
    }

    async fn write(
        &self,
        deploys: &mut Deploys,
        loaded: &Loaded,
        job: &DeployJob,
        images: &DeployImages,
        results: &mut Results,
        interrupt: CancellationToken,
    ) -> (Option<Deployed>, Result<()>) {
        let Some(rendered) = &deploys.last_render else {
            return (None, Ok(()));
        };
        let request = DeployRequest {
            project: &loaded.project,
            rendered,
            rollouts: loaded.rollouts.clone(),
            waits_between_modules: self.waits_between_modules,
            prunes: matches!(deploys.manifests, Manifests::Files(_)),
            defers_pruning: job.defers_pruning,
            held_images: &images.held,
            paused: &job.paused,
            rolling_out: &job.rolling_out,
            failed_rollouts: &job.failed_rollouts,
            interrupt,
        };
        let task = self.target.reporter.start(Task::Deploy);
        let (deployed, written) = deploys.deployer.deploy(&request, results).await;
        // Logs and forwards follow what did go out, even if the rest failed.
        let deployer = &deploys.deployer;
        let namespace = deployer.namespace();
        self.namespace.replace(namespace.to_owned());
        let followed = (self.observer)
            .update(
                &loaded.project,
                deployer.objects(),
                &images.built,
                namespace,
            )
            .await;
        let result = written
            .and(followed)
            .map_err(|error| error.with_code(Code::Deploy));
        (Some(deployed), task.finish(result))
    }
}

impl Manifests {
    fn inputs(&self) -> Vec<watch::Input> {
        match self {
            Self::Files(renderer) => renderer.inputs(),
            Self::Given(_) => Vec::new(),
        }
    }
}
