//! The images of `dev --live`: one with the helper to deploy, and then the files that an edit changes in it.

mod copied;
mod saved;
mod scanned;
mod tree;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use tree::Tree;

use super::builders::{Job, Plan};
use super::files::Snapshot;
use super::layer::Layer;
use super::step::Step;
use super::store::LocalImage;
use super::{Builder, blocking};
use crate::error::{Code, Result};
use crate::event::{Progress, Task};
use crate::image::Reference;
use crate::image::helper::{self, Changes};
use crate::mutex::lock;

/// An image of up to this size is read whole, which is faster than starting a container of it.
const SMALL_IMAGE: u64 = 32 << 20;
/// A larger one is read whole only if no container can be started.
const LARGEST_TO_SAVE: u64 = 400 << 20;

/// An image that is in the engine and nowhere else, and what it was made from.
#[derive(Clone)]
pub struct LocalBuild {
    image: LocalImage,
    /// What its tag policy calls it.
    name: Reference,
    plan: Arc<Plan>,
    /// `None` if they changed during the build.
    sources: Option<Arc<Snapshot>>,
    pub needs_after_hooks: bool,
}

/// The files that an artifact's containers are meant to have.
#[derive(Clone)]
pub struct Contents {
    /// The last one whose files they got. Its `sources` include those that were copied since.
    pub build: LocalBuild,
    tree: Arc<Tree>,
    /// For a large image, the id of the one that the tree was first listed from.
    listed_from: Option<String>,
}

/// An edit as changes to the containers, and the contents that those lead to.
pub struct Update {
    pub changes: Changes,
    pub contents: Contents,
}

impl LocalBuild {
    fn id(&self) -> &str {
        &self.image.id
    }

    pub fn is_same_image(&self, other: &Self) -> bool {
        self.id() == other.id() && self.name.name == other.name.name
    }

    /// Why the helper cannot be added to it.
    pub fn obstacle(&self) -> Option<String> {
        let LocalImage {
            os, architecture, ..
        } = &self.image;
        if os != "linux" || helper::archive(architecture).is_none() {
            return Some(format!("devloop has no helper for {os}/{architecture}"));
        }
        let has_triggers = !self.image.config.on_build.is_empty();
        has_triggers.then(|| "its image has ONBUILD instructions".into())
    }

    /// What differs from `before` that no copy of files can change.
    fn other_difference(&self, before: &Self) -> Option<&'static str> {
        let (old, new) = (&before.image.config, &self.image.config);
        let bases = |build: &Self| build.plan.settings.get("images").cloned();
        let is_same_platform = before.image.architecture == self.image.architecture;
        let comparisons = [
            (bases(before) == bases(self), "base image"),
            (is_same_platform, "platform"),
            (old.entrypoint == new.entrypoint, "entrypoint"),
            (old.cmd == new.cmd, "command"),
            (old.env == new.env, "environment"),
            (old.user == new.user, "user"),
            (old.working_dir == new.working_dir, "working directory"),
            (old.volumes == new.volumes, "list of volumes"),
            (old.stop_signal == new.stop_signal, "stop signal"),
        ];
        let different = comparisons.into_iter().find(|(is_same, _)| !is_same);
        different.map(|(_, setting)| setting)
    }
}

impl Builder {
    /// Why the artifact must be built and sent as usual.
    pub async fn live_obstacle(&self, index: usize) -> Option<String> {
        let mut all = self.artifacts.iter();
        if let Some(other) = all.find(|other| other.built_from().any(|base| base == index)) {
            return Some(format!("{} is built from it", other.name));
        }
        if self.artifacts[index].platforms.len() > 1 {
            return Some("it is built for several platforms".into());
        }
        let has_engine = self.engine.inspect("devloop-none").await.is_ok();
        (!has_engine).then(|| "no Docker engine answers".into())
    }

    /// Builds as usual, but neither pushes nor loads.
    pub async fn build_locally(&self, index: usize, is_forced: bool) -> Result<LocalBuild> {
        let (built, name, plan, was_built) = self.run_build(index, is_forced, true).await?;
        let sources = {
            let inputs = lock(&self.known[index].inputs);
            let was_left_alone = !was_built || inputs.written_meanwhile.is_empty();
            inputs.seen.clone().filter(|_| was_left_alone)
        };
        Ok(LocalBuild {
            image: self.engine.ensure(&built.image.to_string()).await?,
            name,
            plan,
            sources,
            needs_after_hooks: built.needs_after_hooks,
        })
    }

    /// Pushes or loads the image, and gives its name for the nodes. With the helper it is a new image
    /// each time, so its pods start from its own files and belong to this `dev` alone.
    pub async fn send_build(
        &self,
        index: usize,
        build: &LocalBuild,
        with_helper: bool,
    ) -> Result<Reference> {
        let batch = self.batch();
        let stores = self.stores(&batch);
        let artifact = &self.artifacts[index];
        let job = Job {
            image: build.name.clone(),
            ..Job::untagged(artifact, &self.options, &stores)
        };
        let task = self.reporter.start(Task::Load(artifact.name.clone()));
        let send = async {
            let archive = helper::archive(&build.image.architecture).filter(|_| with_helper);
            let Some(archive) = archive else {
                return self.send(&job, &build.image, "", &task).await;
            };
            task.progress(Progress::Reported("adding devloop's helper".into()));
            let config = &build.image.config;
            let own = config.entrypoint.iter().map(String::as_str);
            let entrypoint = json!(Vec::from_iter(helper::RUN.into_iter().chain(own)));
            let (command, id) = (json!(config.cmd), fastrand::u64(..));
            let layer = Layer {
                archive,
                instructions: format!(
                    "ENTRYPOINT {entrypoint}\nCMD {command}\nLABEL devloop.live={id:016x}"
                ),
                tag_suffix: helper::TAG_SUFFIX,
            };
            let base = (build.name).with_tag(build.id().trim_start_matches("sha256:"))?;
            self.with_layer(&job, &base, &layer, &task).await
        };
        let sent = send.await.map_err(|error| error.with_code(Code::Build));
        let image = task.finish(sent)?;
        let registry = self.options.local_registry.as_ref();
        Ok(registry.map_or(image.clone(), |it| it.name_for_nodes(&image)))
    }

    /// Reads what later builds are compared with.
    pub async fn contents(&self, build: &LocalBuild) -> Result<Contents> {
        let (id, size) = (build.id(), build.image.size);
        let mut listed = None;
        if size > SMALL_IMAGE {
            listed = match scanned::list(&self.engine, id).await {
                Err(error) if size > LARGEST_TO_SAVE => return Err(error),
                outcome => outcome.inspect_err(|it| tracing::info!("{it:#}")).ok(),
            };
        }
        Ok(Contents {
            build: build.clone(),
            listed_from: listed.is_some().then(|| id.to_owned()),
            tree: Arc::new(match listed {
                Some(tree) => tree,
                None => saved::read(&self.engine, id).await?,
            }),
        })
    }

    /// The edit as copies of the changed sources, or why it takes a build.
    pub async fn update_by_copying(
        &self,
        index: usize,
        before: &Contents,
        saved: &[PathBuf],
    ) -> Result<Update, String> {
        let artifact = &self.artifacts[index];
        let module = &self.modules[artifact.module];
        if !artifact.recipe.is_docker() {
            return Err("it has no Dockerfile".into());
        }
        if !(artifact.hooks.before.is_empty() && module.hooks.before.is_empty()) {
            return Err("a hook runs before its build".into());
        }
        let context = artifact.context.clone();
        copied::check_unread(&before.build.plan, &context, saved)?;
        let batch = self.batch();
        let stores = self.stores(&batch);
        let read = async {
            let job = self.job(index, &batch, &stores, |other| self.last_image(other));
            let step = Step::new(self, &batch, index, job.await?);
            step.read_and_watch_inputs().await
        };
        let inputs = read.await.map_err(|error| error.message().to_owned())?;
        if inputs.plan.settings != before.build.plan.settings {
            return Err("its build arguments or base images have changed".into());
        }
        let (mut contents, saved) = (before.clone(), saved.to_vec());
        let old = (contents.build.sources.replace(inputs.snapshot.clone()))
            .ok_or("its sources changed during the last build")?;
        let find = move || {
            let edit = copied::Edit {
                plan: &inputs.plan,
                context: &context,
                old: &old,
                new: &inputs.snapshot,
                tree: &contents.tree,
            };
            let changes = edit.changes(&saved)?;
            Arc::make_mut(&mut contents.tree).apply(&changes);
            Ok(Update { changes, contents })
        };
        let found = blocking(move || Ok(find())).await;
        found.map_err(|error| error.to_string())?
    }

    /// The files in which a new build differs, or why copying them would not be enough.
    pub async fn update_from_build(
        &self,
        before: &Contents,
        build: LocalBuild,
    ) -> Result<Update, String> {
        if let Some(setting) = build.other_difference(&before.build) {
            return Err(format!("its {setting} has changed"));
        }
        tree::check_size(build.image.size.saturating_sub(before.build.image.size))?;
        let read = async {
            match &before.listed_from {
                Some(first) => {
                    scanned::compare(&self.engine, first, &before.tree, build.id()).await
                }
                None => Ok((
                    before.tree.clone(),
                    saved::read(&self.engine, build.id()).await?,
                )),
            }
        };
        let (old, new) = read.await.map_err(|error| {
            let cause = error.notes().last().map_or(error.message(), String::as_str);
            format!("its files cannot be compared: {cause}")
        })?;
        Ok(Update {
            changes: new.changes_from(&old)?,
            contents: Contents {
                build,
                tree: Arc::new(new),
                listed_from: before.listed_from.clone(),
            },
        })
    }
}
