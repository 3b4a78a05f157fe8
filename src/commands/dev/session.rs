//! Turns changed files into the least work that makes them live.
//!
//! Work that failed or was cancelled stays due, and no error ends the loop or deletes anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::pin::pin;
use std::time::SystemTime;

use futures::future::maybe_done;

use super::Args;
use super::flags::{Allowed, LoopFlags};
use super::inbox::Inbox;
use super::keys::{Key, Keys};
use super::syncing::Syncing;
use crate::build::Builder;
use crate::commands::connect::{check_reachable, project_id};
use crate::commands::flags::build::BuildFlags;
use crate::commands::pipeline::{Pipeline, PipelineFlags};
use crate::config::Mode;
use crate::config::{self, Project, Stage};
use crate::deploy::{Deployer, Results};
use crate::error::{Code, Error, Result};
use crate::event::{Event, Reporter};
use crate::image::Images;
use crate::observe::Synced;
use crate::render::{self, Renderer};
use crate::watch::{Input, Watcher};

pub struct Session {
    flags: LoopFlags,
    build_flags: BuildFlags,
    reporter: Reporter,
    project: Project,
    config_files: Vec<PathBuf>,
    builder: Builder,
    images: Images,
    /// Those of the last deploy, which lag behind while a build or a render fails.
    deployed: Images,
    renderer: Renderer,
    pub pipeline: Pipeline,
    inbox: Inbox,
    /// A time before the stages last began to read files.
    read_since: SystemTime,
    due: Due,
    has_deployed: bool,
}

#[derive(Default)]
struct Due {
    config: bool,
    /// The changed files of each artifact.
    syncs: BTreeMap<String, BTreeSet<PathBuf>>,
    deploy: bool,
}

async fn load(flags: &PipelineFlags, reporter: &Reporter) -> (Result<Project>, Vec<PathBuf>) {
    let (project, files) = config::load(
        &flags.project.selection(Mode::Dev, &flags.cluster),
        reporter,
    )
    .await;
    let supported = |project: Project| {
        project
            .check_support(&[Stage::Build, Stage::Render, Stage::Deploy], reporter)
            .map(|()| project)
    };
    (project.and_then(supported), files)
}

impl Session {
    /// Fails only where there is nothing to watch or nowhere to deploy.
    pub async fn open(args: Args, reporter: &Reporter) -> Result<Self> {
        let (flags, read_since) = (
            args.pipeline.naming(&args.build.names).resolved(reporter),
            SystemTime::now(),
        );
        let (project, config_files) = load(&flags, reporter).await;
        let project = project?;
        let pipeline = Pipeline::open(
            flags,
            &project,
            Some(format!("{:016x}", fastrand::u64(..))),
            reporter,
        )
        .await?;
        check_reachable(pipeline.target()).await?;
        let options = render::Options {
            default_repo: args.build.names.default_repo.clone(),
            ..args.render.options(&pipeline.flags.cluster)
        };
        Ok(Self {
            builder: pipeline.builder(Mode::Dev, &project, &args.build).await?,
            images: Images::default(),
            deployed: Images::default(),
            renderer: Renderer::new(options),
            inbox: Inbox {
                watcher: Watcher::new(args.watch.trigger(), reporter),
                keys: Keys::listen(),
                changed: BTreeSet::new(),
                key: Some(Key::Go),
                has_rebuild: false,
            },
            flags: args.watch,
            build_flags: args.build,
            reporter: reporter.clone(),
            project,
            config_files,
            pipeline,
            read_since,
            due: Due {
                deploy: true,
                ..Due::default()
            },
            has_deployed: false,
        })
    }

    /// Returns when the user presses `q`.
    pub async fn run(&mut self) {
        if self.inbox.keys.is_on_terminal() {
            self.reporter
                .notice("Press r to rebuild and redeploy, Enter to retry, q to quit.");
        }
        self.builder.scan().await;
        self.follow().await;
        while !self.inbox.says_quit() {
            let started = SystemTime::now();
            let outcome = self.work().await;
            self.follow().await;
            self.read_since = started;
            self.report(outcome);
            if self.inbox.is_empty() {
                self.reporter.send(Event::Watching);
                self.idle().await;
            }
        }
    }

    /// Ends logs, forwards and the watch, and gives the terminal back.
    pub fn close(mut self) -> Deployer {
        self.pipeline.deployer.stop();
        self.pipeline.deployer
    }

    pub fn delete_command(&self) -> String {
        self.pipeline.flags.delete_command(&self.project)
    }

    async fn idle(&mut self) {
        while self.inbox.is_empty() {
            let deployer = &mut self.pipeline;
            tokio::select! {
                outcome = deployer.await_rollouts(), if !self.due.deploy && deployer.has_rollouts() => self.report(outcome),
                _ = self.inbox.receive() => {}
            }
        }
    }

    fn report(&self, outcome: Result<()>) {
        match outcome {
            Err(error) if error.code() != Code::Cancelled => {
                self.reporter.send(Event::Error(error))
            }
            _ => {}
        }
    }

    async fn follow(&mut self) {
        let config = self.config_files.iter().cloned().map(Input::File);
        let inputs: Vec<_> = config
            .chain(self.builder.inputs())
            .chain(self.renderer.inputs())
            .collect();
        self.inbox.watcher.follow(&inputs, self.read_since);
        self.inbox.watcher.followed().await;
    }

    async fn work(&mut self) -> Result<()> {
        let key = self.inbox.key.take();
        self.inbox.has_rebuild = false;
        let allowed = if key.is_some() {
            Allowed::ALL
        } else {
            self.flags.automatic()
        };
        self.sort_changes();
        if self.due.config {
            self.reload().await?;
        }
        if key == Some(Key::Rebuild) {
            self.builder.mark_all_due();
            self.pipeline.deployer.forget();
            self.due.deploy = true;
        }
        self.sync(allowed).await?;
        let must_build = self.builder.is_due() && (self.due.deploy || !self.pipeline.is_sandbox());
        if must_build && allowed.build {
            let images = self.build().await?;
            self.due.deploy |= images != self.images;
            self.images = images;
            if !self.due.deploy {
                for (artifact, _) in self.images.iter() {
                    self.pipeline.observer.resync(artifact);
                }
            }
        }
        // After a new config, the images of the old one may not fit its manifests.
        let has_images = !must_build || allowed.build || self.has_deployed;
        if self.due.deploy && allowed.deploy && has_images {
            self.deploy().await?;
        }
        if self.due.deploy || !self.due.syncs.is_empty() || (must_build && !allowed.build) {
            self.reporter
                .notice("Changes are waiting. Press Enter to go on.");
        }
        Ok(())
    }

    fn touches_config(&self, changed: &BTreeSet<PathBuf>) -> bool {
        let mut files = self.config_files.iter();
        files.any(|file| changed.iter().any(|path| file.starts_with(path)))
    }

    fn touches_manifests(&self, changed: &BTreeSet<PathBuf>) -> bool {
        let inputs = self.renderer.inputs();
        (changed.iter()).any(|path| inputs.iter().any(|input| input.covers(path)))
    }

    fn sort_changes(&mut self) {
        let changed = std::mem::take(&mut self.inbox.changed);
        self.due.config |= self.touches_config(&changed);
        self.due.deploy |= self.touches_manifests(&changed);
        self.renderer.note_changes(&changed);
        self.builder.mark_tests_due(&changed);
        for (artifact, paths) in self.builder.affected(&changed) {
            if self.flags.follows(&artifact) {
                self.due.syncs.entry(artifact).or_default().extend(paths);
            }
        }
    }

    async fn reload(&mut self) -> Result<()> {
        let (project, files) = load(&self.pipeline.flags, &self.reporter).await;
        if project.is_ok() {
            self.config_files.clear();
        }
        self.config_files.extend(files);
        self.config_files.sort();
        self.config_files.dedup();
        let project = project?;
        self.check_same_place(&project)?;
        self.builder = self
            .pipeline
            .builder(Mode::Dev, &project, &self.build_flags)
            .await?;
        (self.project, self.images) = (project, Images::default());
        self.builder.scan().await;
        self.follow().await;
        self.pipeline.deployer.forget();
        (self.due, self.has_deployed) = (
            Due {
                deploy: true,
                ..Due::default()
            },
            false,
        );
        self.reporter.notice("The config has changed.");
        Ok(())
    }

    fn check_same_place(&self, project: &Project) -> Result<()> {
        let (flags, site) = (&self.pipeline.flags, self.pipeline.target());
        let context = |project: &Project| project.kube_context().map(|name| name.value.clone());
        if flags.cluster.kube_context.is_none() && context(project) != context(&self.project) {
            return Err(Error::new("`deploy.kubeContext` has changed")
                .hint("start `devloop dev` again to deploy there"));
        }
        if project_id(Some(project), &flags.deploy.owner)? != site.project {
            self.reporter.warn(Error::new(format!(
                "the project has a new id, but stays {} until `dev` starts again",
                site.project
            )));
        }
        Ok(())
    }

    fn syncing(&self) -> Syncing<'_> {
        Syncing {
            project: &self.project,
            builder: &self.builder,
            pipeline: &self.pipeline,
            deployed: &self.deployed,
        }
    }

    /// What cannot be synced becomes due for a build.
    async fn sync(&mut self, allowed: Allowed) -> Result<()> {
        for (artifact, paths) in self.due.syncs.clone() {
            let (paths, syncing) = (Vec::from_iter(paths), self.syncing());
            if !allowed.sync && syncing.is_possible(&artifact, &paths).await {
                continue;
            }
            if syncing.send(&artifact, &paths).await? == Synced::NeedsRebuild {
                self.builder.mark_due(&artifact);
            }
            self.due.syncs.remove(&artifact);
        }
        Ok(())
    }

    /// Syncs for other artifacts do not wait for it.
    async fn build(&mut self) -> Result<Images> {
        let mut images = pin!(maybe_done(self.pipeline.images(&self.builder)));
        loop {
            if let Some(images) = images.as_mut().take_output() {
                return images;
            }
            let changed = tokio::select! {
                () = &mut images => continue,
                changed = self.inbox.receive() => changed,
            };
            if self.inbox.key > Some(Key::Go) || self.builder.is_outdated_by(&changed) {
                return Err(Error::cancelled());
            }
            let syncs = {
                let mut syncs = pin!(self.sync_meanwhile(&changed));
                tokio::select! {
                    syncs = &mut syncs => syncs,
                    () = &mut images => syncs.await,
                }
            };
            if !syncs.is_empty() {
                self.inbox.changed.retain(|path| !changed.contains(path));
            }
            for (artifact, paths, outcome) in syncs {
                match outcome {
                    Ok(Synced::Yes) => {}
                    Ok(Synced::NeedsRebuild) => {
                        self.builder.mark_due(&artifact);
                        self.inbox.has_rebuild = true;
                    }
                    Err(error) => {
                        self.report(Err(error));
                        self.due.syncs.entry(artifact).or_default().extend(paths);
                    }
                }
            }
        }
    }

    /// Sends nothing unless syncs are all that these changes call for; else the next pass sees to them.
    async fn sync_meanwhile(
        &self,
        changed: &BTreeSet<PathBuf>,
    ) -> Vec<(String, Vec<PathBuf>, Result<Synced>)> {
        let is_for_sync_alone = self.flags.automatic().sync
            && !self.touches_config(changed)
            && !self.touches_manifests(changed)
            && (changed.iter()).all(|path| self.builder.feeds_only_finished(path));
        if !is_for_sync_alone {
            return Vec::new();
        }
        let (syncing, affected) = (self.syncing(), self.builder.affected(changed));
        for (artifact, paths) in &affected {
            if !self.flags.follows(artifact) || !syncing.is_possible(artifact, paths).await {
                return Vec::new();
            }
        }
        let mut syncs = Vec::new();
        for (artifact, paths) in affected {
            let outcome = syncing.send(&artifact, &paths).await;
            syncs.push((artifact, paths, outcome));
        }
        syncs
    }

    async fn deploy(&mut self) -> Result<()> {
        let mut results = if self.has_deployed {
            Results::brief(&self.reporter)
        } else {
            Results::new(&self.reporter)
        };
        let rendered = self
            .renderer
            .render(&self.project, &self.images, &self.reporter)
            .await?;
        let job = self.pipeline.job(&self.project, &rendered)?;
        self.deployed.clone_from(&self.images);
        let outcome = {
            let mut deployed = pin!(self.pipeline.deploy(&job, &self.images, &mut results));
            loop {
                tokio::select! {
                    outcome = &mut deployed => break outcome,
                    _ = self.inbox.receive() => job.interrupt.cancel(),
                }
            }
        };
        if outcome.is_ok() || !results.is_empty() {
            results.summarise();
            self.has_deployed = true;
        }
        self.due.deploy = outcome.is_err();
        outcome
    }
}
