//! Copies changed files into running containers, or says why the image must be rebuilt.

mod batch;
mod courier;
mod fleet;
mod rules;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use batch::{Batch, Files};
use fleet::Fleet;
use rules::Rules;
use tokio_util::task::AbortOnDropHandle;

use super::exec::Container;
use super::hooks;
use super::mirror::{lock, spawn};
use super::pods::Pods;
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
    subjects: HashMap<String, Subject>,
    fleet: Arc<Mutex<Fleet>>,
    _task: AbortOnDropHandle<()>,
}

/// A deployed artifact that has sync rules.
struct Subject {
    image: String,
    context: PathBuf,
    module_dir: PathBuf,
    settings: FileSync,
    rules: Arc<Rules>,
    /// Why it is always rebuilt.
    obstacle: Option<String>,
}

enum Stop {
    Rebuild(String),
    Hook(Error),
}

impl Syncer {
    pub fn start(pods: &Pods, reporter: &Reporter) -> Self {
        let fleet = Arc::new(Mutex::new(Fleet::new(pods, reporter)));
        let (mut changes, mustered) = (pods.changes(), fleet.clone());
        let task = spawn(async move {
            while changes.changed().await.is_ok() {
                lock(&mustered).muster();
            }
        });
        Self {
            pods: pods.clone(),
            reporter: reporter.clone(),
            subjects: HashMap::new(),
            fleet,
            _task: task,
        }
    }

    pub fn is_needed(&self) -> bool {
        !self.subjects.is_empty()
    }

    pub fn update(&mut self, project: &Project, images: &Images) -> Result<()> {
        let mut subjects = HashMap::new();
        for module in &project.modules {
            for artifact in &module.config.build.artifacts {
                let subject = self.subject(project, module, artifact, images)?;
                subjects.extend(subject.map(|subject| (artifact.image.to_string(), subject)));
            }
        }
        self.subjects = subjects;
        let mut fleet = lock(&self.fleet);
        fleet
            .overlays
            .retain(|image, _| self.subjects.values().any(|it| it.image == *image));
        for subject in self.subjects.values().filter(|it| it.obstacle.is_none()) {
            let overlay = fleet.overlays.entry(subject.image.clone()).or_default();
            let in_container = subject
                .settings
                .hooks
                .after
                .iter()
                .filter_map(|hook| hook.container.as_ref());
            overlay.hooks = in_container.map(|hook| hook.command.clone()).collect();
        }
        fleet.refresh();
        Ok(())
    }

    pub fn resync(&self) {
        lock(&self.fleet).refresh();
    }

    fn subject(
        &self,
        project: &Project,
        module: &Module,
        artifact: &Artifact,
        images: &Images,
    ) -> Result<Option<Subject>> {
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
        let obstacle = match artifacts
            .find(|other| other.requires.iter().any(|it| it.image == artifact.image))
        {
            Some(dependent) => Some(format!("{} is built from it", dependent.image)),
            None => {
                (!has_rules).then(|| "devloop has no `sync.auto`; write `sync.manual` rules".into())
            }
        };
        let context = module.path(&*artifact.context);
        let rules = match self.subjects.get(&*artifact.image) {
            Some(known) if known.settings == **sync && known.context == context => {
                known.rules.clone()
            }
            _ => Arc::new(Rules::new(sync, &context)?),
        };
        Ok(Some(Subject {
            image: image.to_string(),
            context,
            module_dir: module.dir.clone(),
            settings: sync.value.clone(),
            rules,
            obstacle,
        }))
    }

    pub async fn has_rules_for(
        &self,
        artifact: &str,
        changed: &[PathBuf],
        layout: impl Future<Output = Result<impl Layout>>,
    ) -> bool {
        match self.subjects.get(artifact) {
            Some(subject) => subject.place(changed, layout).await.is_ok(),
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
        let Some(subject) = self.subjects.get(artifact) else {
            return Ok(Synced::NeedsRebuild);
        };
        let task = self.reporter.start(Task::Sync(artifact.into()));
        let attempt = async {
            let files = subject
                .place(changed, layout)
                .await
                .map_err(Stop::Rebuild)?;
            self.transfer(subject, files, env).await
        };
        match attempt.await {
            Ok(()) => {
                task.succeed(Summary::Synced(changed.into()));
                Ok(Synced::Yes)
            }
            Err(Stop::Hook(error)) => task.finish(Err(error)),
            Err(Stop::Rebuild(reason)) => {
                if let Some(overlay) = lock(&self.fleet).overlays.get_mut(&subject.image) {
                    overlay.is_stale = true;
                }
                self.reporter
                    .notice(format!("Rebuilding {artifact}: {reason}"));
                Ok(Synced::NeedsRebuild)
            }
        }
    }

    async fn transfer(&self, subject: &Subject, files: Files, env: &HookEnv) -> Result<(), Stop> {
        self.pods.settled().await;
        let containers = lock(&self.fleet)
            .reach(&subject.image)
            .map_err(Stop::Rebuild)?;
        let (present, gone): (BTreeSet<_>, _) = files
            .values()
            .partition(|path| path.symlink_metadata().is_ok());
        let namespaces: BTreeSet<_> = containers
            .iter()
            .map(|it| &*it.pod.metadata.namespace)
            .collect();
        let env = (env.clone().with("IMAGE", &subject.image))
            .with("BUILD_CONTEXT", &subject.context)
            .with("FILES_ADDED_OR_MODIFIED", listed(present))
            .with("FILES_DELETED", listed(gone))
            .with("NAMESPACES", Vec::from_iter(namespaces).join(","));
        let hooks = &subject.settings.hooks;
        self.run_hooks(&hooks.before, subject, &containers, &env)
            .await
            .map_err(Stop::Hook)?;

        let batch = Batch::read(files.clone())
            .await
            .map_err(|error| Stop::Rebuild(error.to_string()))?;
        let outcomes = lock(&self.fleet).dispatch(&subject.image, files, &Arc::new(batch));
        for outcome in outcomes {
            // A container that ended meanwhile gives no answer; its successor gets the files.
            outcome.await.unwrap_or(Ok(())).map_err(Stop::Rebuild)?;
        }
        self.run_hooks(&hooks.after, subject, &containers, &env)
            .await
            .map_err(Stop::Hook)
    }

    async fn run_hooks(
        &self,
        list: &[SyncHook],
        subject: &Subject,
        containers: &[Container],
        env: &HookEnv,
    ) -> Result<()> {
        for hook in list {
            if let Some(host) = &hook.host {
                env.run(host, &subject.module_dir, &self.reporter).await?;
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

impl Subject {
    async fn place(
        &self,
        changed: &[PathBuf],
        layout: impl Future<Output = Result<impl Layout>>,
    ) -> Result<Files, String> {
        if let Some(obstacle) = &self.obstacle {
            return Err(obstacle.clone());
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
