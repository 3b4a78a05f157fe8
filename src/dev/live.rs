//! The jobs of an artifact with live updates: its image with the helper, an update, and the real image.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use futures::future::OptionFuture;

use super::action::SyncResult;
use super::loaded::Loaded;
use super::stages::Stages;
use crate::build::{Builder, Built, Contents, LocalBuild, Update};
use crate::config::model::{Artifact, LiveMode};
use crate::error::{Error, Result};
use crate::event::{Summary, Task};
use crate::image::Reference;
use crate::location::shown;
use crate::observe::Obstacle;

/// What the command line says of live updates.
#[derive(Debug, Clone)]
pub struct LiveSettings {
    /// If not, not even `sync.restart` gets the helper.
    pub allows_helper: bool,
    /// `--live`. With `false` no artifact has them, whatever the config says.
    pub all: Option<bool>,
    pub by_artifact: BTreeMap<String, LiveMode>,
}

impl LiveSettings {
    pub const OFF: Self = Self {
        allows_helper: false,
        all: Some(false),
        by_artifact: BTreeMap::new(),
    };

    pub fn mode(&self, artifact: &Artifact) -> LiveMode {
        let own = self.by_artifact.get(artifact.image.as_str()).copied();
        match (self.all, own.or(artifact.live)) {
            (Some(false), _) | (None, None) => LiveMode::Rollout,
            (_, mode) => mode.unwrap_or(LiveMode::Restart),
        }
    }
}

/// What lasts from one of those jobs to the next.
#[derive(Default)]
pub struct LiveImages {
    /// The images with the helper that are deployed or on their way, the newest last.
    images: RefCell<Vec<LiveImage>>,
    /// The artifacts that go without the helper, until a manifest or the config changes.
    refused: RefCell<HashSet<String>>,
    /// The last reason that was given for rolling out each artifact.
    told: RefCell<HashMap<String, String>>,
    /// Why `dev` could not roll out the real images when it left.
    pub left_behind: RefCell<Option<Error>>,
}

#[derive(Clone)]
struct LiveImage {
    artifact: String,
    deployed_as: Reference,
    /// The last build whose files the containers got.
    build: LocalBuild,
    /// `None` if only sync rules update it.
    contents: Option<Contents>,
    is_patched: bool,
    /// Files were copied that `build` does not have.
    is_ahead_of_build: bool,
}

/// One artifact of the present config.
#[derive(Clone, Copy)]
pub struct LiveArtifact<'a> {
    pub stages: &'a Stages,
    pub loaded: &'a Loaded,
    pub builder: &'a Builder,
    pub index: usize,
    pub name: &'a str,
    pub mode: LiveMode,
}

enum Failure {
    RollOut(Obstacle),
    Error(Error),
}

impl LiveImages {
    /// The edit may have removed the cause.
    pub fn forget_refusals(&self) {
        self.refused.borrow_mut().clear();
    }

    fn note_update(&self, image: &Reference, contents: Contents, is_copy: bool, has_files: bool) {
        let mut images = self.images.borrow_mut();
        if let Some(image) = images.iter_mut().find(|it| it.deployed_as == *image) {
            image.is_patched |= has_files;
            image.is_ahead_of_build = is_copy && (image.is_ahead_of_build || has_files);
            image.build = contents.build.clone();
            image.contents = Some(contents);
        }
    }

    fn find(&self, image: &Reference) -> Option<LiveImage> {
        let images = self.images.borrow();
        images.iter().find(|it| it.deployed_as == *image).cloned()
    }
}

impl Stages {
    /// Says why an artifact is rolled out, unless that was the last reason given.
    pub(super) fn explain_rollout(&self, artifact: &str, obstacle: Obstacle) {
        let Obstacle { reason, is_lasting } = obstacle;
        if is_lasting {
            self.live.refused.borrow_mut().insert(artifact.into());
        }
        let mut told = self.live.told.borrow_mut();
        if told.insert(artifact.into(), reason.clone()).as_ref() != Some(&reason) {
            self.target.reporter.notice(match is_lasting {
                true => format!("Rolling out {artifact} on every edit: {reason}"),
                false => format!("Rolling out {artifact}: {reason}"),
            });
        }
    }
}

impl LiveArtifact<'_> {
    /// Builds it, and adds the helper if it can be of use. `in_use` are its images that may still run.
    pub async fn build(self, is_forced: bool, in_use: &[Reference]) -> Result<Built> {
        let (builder, live) = (self.builder, &self.stages.live);
        let give_up = |reason| (self.stages).explain_rollout(self.name, Obstacle::lasting(reason));
        if let Some(reason) = builder.live_obstacle(self.index).await {
            let built = builder.build_artifact(self.index, is_forced).await?;
            give_up(reason);
            return Ok(built);
        }
        self.stages
            .target
            .reporter
            .clear(Task::Load(self.name.into()));
        let build = builder.build_locally(self.index, is_forced).await?;
        let built = |image| Built {
            image,
            needs_after_hooks: build.needs_after_hooks,
        };
        if let Some(reason) = build.obstacle() {
            give_up(reason);
        }
        if live.refused.borrow().contains(self.name) {
            return Ok(built(builder.send_build(self.index, &build, false).await?));
        }
        let updates = self.mode != LiveMode::Rollout;
        if let Some(image) = self.reuse(&build, updates) {
            return Ok(built(image));
        }
        let read = OptionFuture::from(updates.then(|| builder.contents(&build)));
        let (sent, contents) = tokio::join!(builder.send_build(self.index, &build, true), read);
        let deployed_as = sent?;
        let contents = match contents.transpose() {
            Ok(contents) => contents,
            Err(error) => {
                give_up(format!("its files cannot be read: {}", error.message()));
                return Ok(built(builder.send_build(self.index, &build, false).await?));
            }
        };
        let mut images = live.images.borrow_mut();
        images.retain(|it| it.artifact != self.name || in_use.contains(&it.deployed_as));
        images.push(LiveImage {
            artifact: self.name.into(),
            deployed_as: deployed_as.clone(),
            build: build.clone(),
            contents,
            is_patched: false,
            is_ahead_of_build: false,
        });
        Ok(built(deployed_as))
    }

    /// The newest image with the helper, if its containers have just the files of `build`.
    fn reuse(self, build: &LocalBuild, updates: bool) -> Option<Reference> {
        let mut images = self.stages.live.images.borrow_mut();
        let newest = images.iter_mut().rfind(|it| it.artifact == self.name)?;
        let is_same = newest.build.is_same_image(build) && newest.contents.is_some() == updates;
        if newest.is_patched || !is_same {
            return None;
        }
        if let Some(contents) = &mut newest.contents {
            contents.build = build.clone();
        }
        Some(newest.deployed_as.clone())
    }

    /// Takes an edit to the containers of `deployed`: by the user's sync rules, as a copy, or from a build.
    pub async fn update(self, deployed: &Reference, paths: &[PathBuf]) -> Result<SyncResult> {
        let (stages, builder, index) = (self.stages, self.builder, self.index);
        let layout = builder.layout(index);
        if stages
            .observer
            .has_rules_for(self.name, paths, layout)
            .await
        {
            let synced = stages.sync(self.loaded, builder, index, paths, false);
            if synced.await? == SyncResult::Copied {
                return Ok(SyncResult::Copied);
            }
        }
        let known = stages.live.find(deployed).and_then(|it| it.contents);
        let Some(contents) = known else {
            return Ok(SyncResult::NeedsRebuild);
        };
        match self.update_in_place(deployed, &contents, paths).await {
            Ok(()) => {
                stages.live.told.borrow_mut().remove(self.name);
                Ok(SyncResult::Copied)
            }
            Err(Failure::RollOut(obstacle)) => {
                stages.explain_rollout(self.name, obstacle);
                Ok(SyncResult::NeedsRebuild)
            }
            Err(Failure::Error(error)) => Err(error),
        }
    }

    async fn update_in_place(
        self,
        deployed: &Reference,
        contents: &Contents,
        paths: &[PathBuf],
    ) -> Result<(), Failure> {
        let (name, reporter) = (self.name, &self.stages.target.reporter);
        let containers = self.stages.observer.live();
        containers.check(name).await?;
        let copied = self.builder.update_by_copying(self.index, contents, paths);
        let (update, is_copy) = match copied.await {
            Ok(update) => (update, true),
            Err(reason) => {
                reporter.notice(format!("Updating {name} from a build: {reason}"));
                (self.build_update(contents).await?, false)
            }
        };
        // Someone else may have deployed during the build.
        containers.check(name).await?;

        // Nothing is awaited until both sides have recorded the update, so a newer edit finds them in step.
        let Update { changes, contents } = update;
        let files = Vec::from_iter(changes.keys().map(PathBuf::from));
        (self.stages.live).note_update(deployed, contents, is_copy, !files.is_empty());
        if files.is_empty() {
            reporter.notice(format!("The edit changes no file in the image of {name}"));
            return Ok(containers.delivered(name).await?);
        }
        if is_copy {
            let saved = Vec::from_iter(paths.iter().filter(|path| path.is_file()));
            reporter.notice(match saved[..] {
                [only] => format!(
                    "Updating {name} with no build: {} is only copied",
                    shown(only).display()
                ),
                _ => format!("Updating {name} with no build: the saved files are only copied"),
            });
        }
        containers.record(name, changes, self.mode == LiveMode::Restart);
        let task = reporter.start(Task::Sync(name.into()));
        containers.delivered(name).await?;
        task.succeed(Summary::Synced(files));
        Ok(())
    }

    /// An image's files go out only after its hooks and tests, as the image itself would.
    async fn build_update(self, contents: &Contents) -> Result<Update, Failure> {
        let build = self.build_with_hooks().await?;
        let is_new = !build.is_same_image(&contents.build);
        let update = self.builder.update_from_build(contents, build).await;
        let update = update.map_err(Obstacle::from)?;
        if is_new {
            self.builder.test_last_image(self.index).await?;
        }
        Ok(update)
    }

    async fn build_with_hooks(self) -> Result<LocalBuild> {
        let build = self.builder.build_locally(self.index, false).await?;
        if build.needs_after_hooks {
            let module = self.builder.module_of(self.index);
            let task = self.stages.target.reporter.start(Task::BuildHooks(module));
            task.finish(self.builder.run_after_hooks(module).await)?;
        }
        Ok(build)
    }

    /// The image without the helper that holds what the containers of `deployed` run. If the sources
    /// have edits that are held back, or do not build, it is the last one that was built.
    pub async fn real_image(self, deployed: &Reference, has_held_edits: bool) -> Result<Built> {
        let known = self.stages.live.find(deployed);
        let mut known = known.ok_or_else(|| Error::new(format!("{deployed} is not known")))?;
        let has_sync_rules = (self.loaded.artifact(self.name)).is_some_and(|it| it.sync.is_some());
        if known.is_ahead_of_build || (has_sync_rules && !has_held_edits) {
            let rebuild = async {
                if has_held_edits {
                    return Err(Error::new("its sources have edits that are held back"));
                }
                let build = self.build_with_hooks().await?;
                self.builder.test_last_image(self.index).await?;
                Ok(build)
            };
            match rebuild.await {
                Ok(build) => known.build = build,
                Err(error) => self.stages.target.reporter.warn(
                    Error::new(format!("{} goes back to its last build", self.name))
                        .note(error.message())
                        .hint("`devloop run` deploys the sources as they are"),
                ),
            }
        }
        Ok(Built {
            image: (self.builder.send_build(self.index, &known.build, false)).await?,
            needs_after_hooks: false,
        })
    }
}

impl From<Obstacle> for Failure {
    fn from(obstacle: Obstacle) -> Self {
        Self::RollOut(obstacle)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
