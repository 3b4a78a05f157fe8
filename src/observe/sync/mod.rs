//! Copies changed files into running containers, or says why the image must be rebuilt.

mod batch;
mod container_writer;
mod rules;
mod synced_containers;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use batch::{Batch, Files};
use rules::Rules;
pub use synced_containers::Replay;
use synced_containers::SyncedContainers;
use tokio_util::task::AbortOnDropHandle;

use super::hooks;
use super::pod::PodContainer;
use super::pods::Pods;
use super::{lock, spawn};
use crate::config::model::{Artifact, FileSync, SyncHook};
use crate::config::{Module, Project};
use crate::error::{Error, Result};
use crate::event::{Reporter, Summary, Task};
use crate::hooks::HookEnv;
use crate::image::Images;
use crate::image::Layout;
use crate::location::shown;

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

/// A deployed artifact that has sync rules.
struct SyncedArtifact {
    image: String,
    context: PathBuf,
    module_dir: PathBuf,
    settings: FileSync,
    rules: Arc<Rules>,
    /// Set if it must always be rebuilt.
    rebuild_reason: Option<String>,
}

enum SyncFailure {
    Rebuild(String),
    Hook(Error),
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
        for target in artifacts.values().filter(|it| it.rebuild_reason.is_none()) {
            let synced = containers.images.entry(target.image.clone()).or_default();
            let in_container = target
                .settings
                .hooks
                .after
                .iter()
                .filter_map(|hook| hook.container.as_ref());
            synced.hooks = in_container.map(|hook| hook.command.clone()).collect();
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
        let has_rules = !sync.manual.is_empty() || !sync.infer.is_empty();
        if !has_rules && (sync.auto == Some(false) || !sync.at.is_known()) {
            return Ok(None);
        }
        let mut artifacts = project
            .modules
            .iter()
            .flat_map(|module| &module.config.build.artifacts);
        let rebuild_reason = match artifacts
            .find(|other| other.requires.iter().any(|it| it.image == artifact.image))
        {
            Some(dependent) => Some(format!("{} is built from it", dependent.image)),
            None => {
                (!has_rules).then(|| "devloop has no `sync.auto`; write `sync.manual` rules".into())
            }
        };
        let context = module.path(&*artifact.context);
        let rules = match self.artifact(&artifact.image) {
            Some(known) if known.settings == **sync && known.context == context => {
                known.rules.clone()
            }
            _ => Arc::new(Rules::new(sync, &context)?),
        };
        Ok(Some(SyncedArtifact {
            image: image.to_string(),
            context,
            module_dir: module.dir.clone(),
            settings: sync.value.clone(),
            rules,
            rebuild_reason,
        }))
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
        let task = self.reporter.start(Task::Sync(artifact.into()));
        let attempt = async {
            let files = target
                .place(changed, layout)
                .await
                .map_err(SyncFailure::Rebuild)?;
            self.transfer(&target, files, env).await
        };
        match attempt.await {
            Ok(()) => {
                task.succeed(Summary::Synced(changed.into()));
                Ok(Synced::Yes)
            }
            Err(SyncFailure::Hook(error)) => task.finish(Err(error)),
            Err(SyncFailure::Rebuild(reason)) => {
                self.reporter
                    .notice(format!("Rebuilding {artifact}: {reason}"));
                Ok(Synced::NeedsRebuild)
            }
        }
    }

    async fn transfer(
        &self,
        target: &SyncedArtifact,
        files: Files,
        env: &HookEnv,
    ) -> Result<(), SyncFailure> {
        self.pods.settled().await;
        let containers = lock(&self.containers)
            .running(&target.image)
            .map_err(SyncFailure::Rebuild)?;
        let (present, gone): (BTreeSet<_>, _) = files
            .values()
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
            .await
            .map_err(SyncFailure::Hook)?;

        let batch = Batch::read(files.clone())
            .await
            .map_err(|error| SyncFailure::Rebuild(error.to_string()))?;
        let outcomes = lock(&self.containers).dispatch(&target.image, files, &Arc::new(batch));
        for outcome in outcomes {
            // A container that ended meanwhile gives no answer; its successor gets the files.
            outcome
                .await
                .unwrap_or(Ok(()))
                .map_err(SyncFailure::Rebuild)?;
        }
        self.run_hooks(&hooks.after, target, &containers, &env)
            .await
            .map_err(SyncFailure::Hook)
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

impl SyncedArtifact {
    async fn place(
        &self,
        changed: &[PathBuf],
        layout: impl Future<Output = Result<impl Layout>>,
    ) -> Result<Files, String> {
        if let Some(rebuild_reason) = &self.rebuild_reason {
            return Err(rebuild_reason.clone());
        }
        let layout = layout.await.map_err(|error| error.to_string())?;
        let mut files = Files::new();
        for path in changed {
            let destinations = match layout.is_recipe(path) {
                true => Err("has changed"),
                false => self
                    .rules
                    .destinations(path, layout.workdir(), || layout.destinations(path)),
            };
            let destinations =
                destinations.map_err(|reason| format!("{} {reason}", shown(path).display()))?;
            files.extend(
                destinations
                    .into_iter()
                    .map(|destination| (destination, path.clone())),
            );
        }
        Ok(files)
    }
}

fn listed(paths: BTreeSet<&PathBuf>) -> String {
    Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(";")
}
