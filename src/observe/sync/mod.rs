//! Copies changed files into running containers, or says why the image must be rebuilt.

mod artifact;
mod attributes;
mod batch;
mod container_reader;
mod container_writer;
mod copy_back;
mod follow_up;
mod rules;
mod synced_containers;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use artifact::SyncedArtifact;
use batch::Batch;
use copy_back::{CopyBack, Occasion};
use follow_up::FollowUp;
use rules::Rules;
pub use synced_containers::Replay;
use synced_containers::SyncedContainers;
use tokio_util::task::AbortOnDropHandle;

use super::hooks;
use super::pod::PodContainer;
use super::pods::Pods;
use super::{lock, spawn};
use crate::config::model::{Artifact, FileSync, Located, SyncHook};
use crate::config::{Module, Project};
use crate::error::{Error, Result};
use crate::event::{Reporter, Summary, Task};
use crate::hooks::HookEnv;
use crate::image::helper::RESTART;
use crate::image::{Images, Layout, Placement};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Synced {
    Yes,
    /// If the artifact has sync rules, the user has been told why.
    NeedsRebuild,
}

pub struct Syncer {
    pods: Pods,
    reporter: Reporter,
    artifacts: Mutex<HashMap<String, Arc<SyncedArtifact>>>,
    containers: Arc<Mutex<SyncedContainers>>,
    _task: AbortOnDropHandle<()>,
}

enum SyncFailure {
    Rebuild(String),
    Command(Error),
}

impl From<String> for SyncFailure {
    fn from(reason: String) -> Self {
        Self::Rebuild(reason)
    }
}

impl From<Error> for SyncFailure {
    fn from(error: Error) -> Self {
        Self::Command(error)
    }
}

impl Syncer {
    pub fn start(pods: &Pods, reporter: &Reporter) -> Self {
        let containers = Arc::new(Mutex::new(SyncedContainers::new(pods, reporter)));
        let (mut changes, refreshed) = (pods.changes(), containers.clone());
        let task = spawn(async move {
            while changes.changed().await.is_ok() {
                lock(&refreshed).refresh();
            }
        });
        Self {
            pods: pods.clone(),
            reporter: reporter.clone(),
            artifacts: Mutex::default(),
            containers,
            _task: task,
        }
    }

    pub fn update(&self, project: &Project, images: &Images) -> Result<()> {
        let mut artifacts = HashMap::new();
        for module in &project.modules {
            for artifact in &module.config.build.artifacts {
                let target = self.describe(project, module, artifact, images)?;
                artifacts
                    .extend(target.map(|target| (artifact.image.to_string(), Arc::new(target))));
            }
        }
        lock(&self.artifacts).clone_from(&artifacts);
        let mut containers = lock(&self.containers);
        containers
            .images
            .retain(|image, _| artifacts.values().any(|it| it.image == *image));
        for target in artifacts.values() {
            if let Some(copy_back) = &target.copy_back {
                lock(&copy_back.image).clone_from(&target.image);
            }
            if target.rebuild_reason.is_none() || target.copy_back.is_some() {
                let synced = containers.images.entry(target.image.clone()).or_default();
                synced.follow_up = follow_up(target);
            }
        }
        containers.refresh();
        Ok(())
    }

    pub fn resync(&self, artifact: &str) {
        if let Some(target) = self.artifact(artifact) {
            lock(&self.containers).resync(&target.image);
        }
    }

    pub fn replays(&self, artifact: &str) -> Vec<Replay> {
        let target = self.artifact(artifact);
        target.map_or_else(Vec::new, |it| lock(&self.containers).replays(&it.image))
    }

    fn artifact(&self, name: &str) -> Option<Arc<SyncedArtifact>> {
        lock(&self.artifacts).get(name).cloned()
    }

    fn describe(
        &self,
        project: &Project,
        module: &Module,
        artifact: &Artifact,
        images: &Images,
    ) -> Result<Option<SyncedArtifact>> {
        let Some((sync, image)) = artifact.sync.as_ref().zip(images.get(&artifact.image)) else {
            return Ok(None);
        };
        let has_rules =
            !sync.manual.is_empty() || !sync.infer.is_empty() || sync.auto == Some(true);
        if !has_rules && sync.copy_back.is_empty() {
            return Ok(None);
        }
        let mut artifacts = project
            .modules
            .iter()
            .flat_map(|module| &module.config.build.artifacts);
        let dependent =
            artifacts.find(|other| other.requires.iter().any(|it| it.image == artifact.image));
        let context = module.path(&*artifact.context);
        let (rules, copy_back) = match self.artifact(&artifact.image) {
            Some(known) if known.settings == **sync && known.context == context => {
                (known.rules.clone(), known.copy_back.clone())
            }
            _ => (
                Arc::new(Rules::new(sync, &context)?),
                self.start_copy_back(sync, &context, project)?,
            ),
        };
        Ok(Some(SyncedArtifact {
            image: image.to_string(),
            context,
            module_dir: module.dir.clone(),
            settings: sync.value.clone(),
            is_written: sync.at.is_known() && has_rules,
            rules,
            copy_back,
            rebuild_reason: (dependent.map(|it| format!("{} is built from it", it.image))).or_else(
                || {
                    let cannot_restart = sync.restart && !image.has_helper();
                    cannot_restart
                        .then(|| "`sync.restart` needs the helper, which its image lacks".into())
                },
            ),
            accounts: Default::default(),
        }))
    }

    fn start_copy_back(
        &self,
        sync: &FileSync,
        context: &Path,
        project: &Project,
    ) -> Result<Option<Arc<CopyBack>>> {
        let rule = |written| copy_back::Rule::new(written, context, &project.dir);
        let rules: Vec<_> = sync.copy_back.iter().map(rule).collect::<Result<_>>()?;
        let cluster = &self.pods.cluster;
        Ok((!rules.is_empty())
            .then(|| CopyBack::start(rules, cluster, &self.containers, &self.reporter)))
    }

    pub async fn has_rules_for(
        &self,
        artifact: &str,
        changed: &[PathBuf],
        layout: impl Future<Output = Result<impl Layout>>,
    ) -> bool {
        match self.artifact(artifact) {
            Some(target) => target.place(changed, layout).await.is_ok(),
            None => false,
        }
    }

    pub async fn sync(
        &self,
        artifact: &str,
        changed: &[PathBuf],
        layout: impl Future<Output = Result<impl Layout>>,
        env: &HookEnv,
    ) -> Result<Synced> {
        let Some(target) = self.artifact(artifact) else {
            return Ok(Synced::NeedsRebuild);
        };
        let mut reader = match &target.copy_back {
            Some(copy_back) => Some(copy_back.reader.lock().await),
            None => None,
        };
        // A file that was copied back starts no build and no command, or they would never end.
        let is_copy = |path: &PathBuf| {
            reader
                .as_mut()
                .is_some_and(|it| it.is_copy(&target.image, path))
        };
        let (copies, edits): (Vec<_>, Vec<_>) = changed.iter().cloned().partition(is_copy);
        let layout = layout.await;
        let layout = || std::future::ready(layout.clone());
        for copy in copies.chunks(1) {
            if let Ok(placed) = target.place(copy, layout()).await {
                self.remember(&target, placed).await;
            }
        }
        if edits.is_empty() {
            return Ok(Synced::Yes);
        }
        let task = self.reporter.start(Task::Sync(artifact.into()));
        let attempt = async {
            let placed = target.place(&edits, layout()).await?;
            self.transfer(&target, &edits, placed, env, reader.as_deref_mut())
                .await
        };
        match attempt.await {
            Ok(()) => {
                task.succeed(Summary::Synced(edits));
                Ok(Synced::Yes)
            }
            Err(SyncFailure::Command(error)) => task.finish(Err(error)),
            Err(SyncFailure::Rebuild(reason)) => {
                if target.is_written {
                    self.reporter
                        .notice(format!("Rebuilding {artifact}: {reason}"));
                }
                Ok(Synced::NeedsRebuild)
            }
        }
    }

    /// Keeps files that one container has already for those that start later.
    async fn remember(&self, target: &SyncedArtifact, placed: Vec<(PathBuf, Placement)>) {
        let containers = lock(&self.containers)
            .running(&target.image)
            .unwrap_or_default();
        if let Some(container) = containers.first()
            && let Ok(files) = target
                .with_attributes(placed, &self.pods.cluster, container)
                .await
        {
            lock(&self.containers).record(&target.image, files);
        }
    }

    async fn transfer(
        &self,
        target: &SyncedArtifact,
        changed: &[PathBuf],
        placed: Vec<(PathBuf, Placement)>,
        env: &HookEnv,
        mut reader: Option<&mut copy_back::Reader>,
    ) -> Result<(), SyncFailure> {
        self.pods.settled().await;
        let cluster = &self.pods.cluster;
        let containers = lock(&self.containers).running(&target.image)?;
        let files = target
            .with_attributes(placed, cluster, &containers[0])
            .await?;
        let (present, gone): (BTreeSet<_>, _) = (files.values().map(|file| &file.source))
            .partition(|path| path.symlink_metadata().is_ok());
        let namespaces: BTreeSet<_> = containers
            .iter()
            .map(|it| &*it.pod.metadata.namespace)
            .collect();
        let env = (env.clone().with("IMAGE", &target.image))
            .with("BUILD_CONTEXT", &target.context)
            .with("FILES_ADDED_OR_MODIFIED", listed(present))
            .with("FILES_DELETED", listed(gone))
            .with("NAMESPACES", Vec::from_iter(namespaces).join(","));
        let hooks = &target.settings.hooks;
        self.run_hooks(&hooks.before, target, &containers, &env)
            .await?;

        let batch = Batch::read(files.clone()).await;
        let batch = Arc::new(batch.map_err(|error| error.to_string())?);
        let outcomes = lock(&self.containers).dispatch(&target.image, changed, files, &batch);
        for outcome in outcomes {
            // A container that ended meanwhile gives no answer; its successor gets the files.
            outcome.await.unwrap_or(Ok(()))?;
        }
        if let Some(reader) = &mut reader {
            reader.read(&target.image, Occasion::Copied(changed)).await;
        }
        let follow_up = follow_up(target);
        follow_up
            .run(cluster, &containers, changed, &self.reporter)
            .await?;
        self.run_hooks(&hooks.after, target, &containers, &env)
            .await?;
        if let Some(reader) = reader.filter(|_| !target.rules.commands_after(changed).is_empty()) {
            reader.read(&target.image, Occasion::CommandsEnded).await;
        }
        Ok(())
    }

    async fn run_hooks(
        &self,
        list: &[SyncHook],
        target: &SyncedArtifact,
        containers: &[PodContainer],
        env: &HookEnv,
    ) -> Result<()> {
        for hook in list {
            if let Some(host) = &hook.host {
                env.run(host, &target.module_dir, &self.reporter).await?;
            }
            if let Some(hook) = &hook.container {
                hooks::run(
                    &self.pods.cluster,
                    containers,
                    &hook.command,
                    &self.reporter,
                )
                .await?;
            }
        }
        Ok(())
    }
}

fn follow_up(target: &SyncedArtifact) -> FollowUp {
    let after = target.settings.hooks.after.iter();
    let in_container = after.filter_map(|hook| hook.container.as_ref());
    FollowUp {
        rules: target.rules.clone(),
        restart: target
            .settings
            .restart
            .then(|| Located::from(RESTART.map(String::from).to_vec())),
        hooks: in_container.map(|hook| hook.command.clone()).collect(),
    }
}

fn listed(paths: BTreeSet<&PathBuf>) -> String {
    Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(";")
}
