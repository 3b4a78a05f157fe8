//! The project's builds and tests, and what of them is still to do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::future::{join_all, try_join_all};

use super::artifact::{self, Artifact};
use super::builders::Job;
use super::image_tests::ImageTests;
use super::pass::Pass;
use super::progress::{ArtifactProgress, CheckProgress};
use super::store::{Cache, Engine, Stores};
use super::tags::Tagger;
use super::{Layout, LocalCluster, Options, locked};
use crate::config::Project;
use crate::config::model::{Hooks, HostHook};
use crate::error::{Error, Result};
use crate::event::Task;
use crate::event::{Reporter, Warnings};
use crate::image::{Images, Reference};
use crate::watch::Input;

/// One pass is [`Self::build`]. A dev loop goes on like this:
///
/// 1. Watch [`Self::inputs`], and ask for them again after each `build`, even a failed one.
/// 2. For a batch of changes, call [`Self::mark_tests_due`]. Sync each artifact that
///    [`Self::affected`] names, or else [`Self::mark_due`] it.
/// 3. While [`Self::is_due`], call `build`.
/// 4. For a batch that comes during a `build`, drop that future if [`Self::is_outdated_by`] says so.
///
/// Dropping the future ends its programs. Work that was cancelled or that failed stays due, and
/// what had finished is kept. Every method may be called while `build` runs.
///
/// With no artifacts, nothing here reads a file or needs Docker.
pub struct Builder {
    pub(super) artifacts: Vec<Artifact>,
    pub(super) progress: Vec<Mutex<ArtifactProgress>>,
    checks: Vec<(ImageTests, Mutex<CheckProgress>)>,

    pub(super) modules: Vec<ModuleHooks>,
    pub(super) options: Options,
    pub(super) engine: Engine,
    pub(super) cache: Cache,
    /// A `build` has begun and has not given its images.
    is_unfinished: AtomicBool,
    /// Kept until something is to be built, as other commands have no use for them.
    notices: Mutex<Vec<String>>,
    pub(super) warnings: Warnings,
    pub(super) reporter: Reporter,
}

/// A module's `build.hooks`.
pub(super) struct ModuleHooks {
    pub dir: PathBuf,
    pub hooks: Hooks<HostHook>,
    /// The `before` hooks have run, and the `after` hooks are yet to.
    pub is_open: AtomicBool,
}

impl Builder {
    /// Everything starts out due.
    pub fn new(project: &Project, mut options: Options, reporter: &Reporter) -> Result<Self> {
        let builds = || project.modules.iter().map(|module| &module.config.build);
        options
            .insecure_registries
            .extend(builds().flat_map(|build| build.insecure_registries.clone()));
        let limits = builds().filter_map(|build| build.local.as_ref()?.concurrency);
        options.concurrency = options
            .concurrency
            .or(limits.filter(|limit| *limit > 0).min());
        let mut notices = artifact::remote_build_notices(project);
        let artifacts = artifact::collect(project, &options, &mut notices)?;
        let checks = if options.tests {
            ImageTests::all(project)
        } else {
            Vec::new()
        };
        let names = || {
            builds()
                .flat_map(|build| &build.artifacts)
                .map(|artifact| &artifact.image)
        };
        if let Some(unknown) = checks
            .iter()
            .map(ImageTests::artifact)
            .find(|tested| !project.partial && !names().any(|name| name == *tested))
        {
            reporter.warn(
                Error::new(format!(
                    "these tests never run: no artifact is named `{unknown}`"
                ))
                .at(&unknown.at)
                .suggest(unknown, names()),
            );
        }
        Ok(Self {
            progress: artifacts.iter().map(|_| Mutex::default()).collect(),
            artifacts,
            checks: checks
                .into_iter()
                .map(|checks| (checks, Mutex::default()))
                .collect(),
            modules: project
                .modules
                .iter()
                .map(|module| ModuleHooks {
                    dir: module.dir.clone(),
                    hooks: module.config.build.hooks.clone(),
                    is_open: AtomicBool::new(false),
                })
                .collect(),
            engine: LocalCluster::engine(options.local_cluster.as_ref()),
            cache: Cache::open(options.cache_file.as_deref(), reporter),
            options,
            is_unfinished: AtomicBool::new(false),
            notices: Mutex::new(notices),
            warnings: Warnings::new(reporter),
            reporter: reporter.clone(),
        })
    }

    /// Builds and tests what is due, and gives the image of every artifact. The first failure
    /// cancels the other builds.
    pub async fn build(&self) -> Result<Images> {
        self.is_unfinished.store(true, Relaxed);
        locked(&self.notices)
            .drain(..)
            .for_each(|notice| self.reporter.notice(notice));
        Pass::new(self, &self.stores()).run().await?;
        let built = |(artifact, progress): (&Artifact, _)| {
            Some((
                artifact.name.clone(),
                locked::<ArtifactProgress>(progress)
                    .built
                    .as_ref()?
                    .0
                    .clone(),
            ))
        };
        let images = self
            .artifacts
            .iter()
            .zip(&self.progress)
            .filter_map(built)
            .collect();
        self.test(&images).await?;
        self.is_unfinished.store(false, Relaxed);
        Ok(images)
    }

    /// Runs the tests that are due, of those images that are given.
    pub async fn test(&self, images: &Images) -> Result<()> {
        for (checks, progress) in self
            .checks
            .iter()
            .filter(|(_, progress)| locked(progress).due.is_due())
        {
            let ticket = locked(progress).due.ticket();
            if let Some(image) = images.get(checks.artifact()) {
                let files = checks.files().await?;
                locked(progress).watched.set(&files);
                checks.run(image, &self.engine, &self.reporter).await?;
            }
            locked(progress).due.settle(ticket);
        }
        Ok(())
    }

    /// The name that each image would be built under. Nothing is built.
    pub async fn tags(&self) -> Result<Images> {
        let stores = self.stores();
        let tagger = self.tagger();
        let tags = try_join_all(
            self.artifacts
                .iter()
                .map(|artifact| tagger.image(artifact, &stores)),
        )
        .await?;
        Ok(self
            .artifacts
            .iter()
            .map(|artifact| artifact.name.clone())
            .zip(tags)
            .collect())
    }

    /// The image that the cache holds for each artifact's present inputs, or else its tag.
    /// Nothing is built, tagged or pushed.
    pub async fn foresee(&self) -> Result<Images> {
        Pass::new(self, &self.stores()).foresee().await
    }

    /// The same images, each with the digest that its registry has for it.
    pub async fn pin(&self, images: &Images) -> Result<Images> {
        let stores = &self.stores();
        let pinned = images.iter().map(|(artifact, image)| async move {
            let digest = stores.registries.digest(image).await.map_err(|error| {
                error.hint("push it with `devloop build`, or pass --digest-source=tag")
            })?;
            Ok::<_, Error>((artifact.to_owned(), image.pinned(&digest)))
        });
        Ok(try_join_all(pinned).await?.into_iter().collect())
    }

    /// Puts images that were built earlier on the nodes of a local cluster.
    pub async fn load(&self, images: &Images) -> Result<()> {
        let Some(cluster) = &self.options.local_cluster else {
            self.reporter
                .notice("The cluster is not local, so no image is loaded into it");
            return Ok(());
        };
        for (artifact, image) in images.iter().filter(|(_, image)| image.digest.is_none()) {
            let task = self.reporter.start(Task::Load(artifact.to_string()));
            let loaded = cluster.load(image, &self.engine, &task).await;
            task.finish(loaded)?;
        }
        Ok(())
    }

    /// Finds the inputs without building, so that they can be watched during the first build.
    /// Faults are left for `build` to report.
    pub async fn scan(&self) {
        let stores = &self.stores();
        let artifacts =
            self.artifacts
                .iter()
                .zip(&self.progress)
                .map(|(artifact, progress)| async move {
                    let job = Job::untagged(artifact, &self.options, stores);
                    let files = job
                        .plan()
                        .await
                        .map_or_else(|_| job.files_to_mend(), |plan| plan.files);
                    locked(progress).watched.widen(files);
                });
        let checks = self.checks.iter().map(|(checks, progress)| async move {
            let files = checks.files().await.unwrap_or_default();
            locked(progress).watched.set(&files);
        });
        tokio::join!(join_all(artifacts), join_all(checks));
    }

    /// What the builds and tests read, as far as `scan` and `build` have found.
    pub fn inputs(&self) -> Vec<Input> {
        let of_artifacts = self
            .progress
            .iter()
            .flat_map(|progress| locked(progress).watched.inputs.clone());
        of_artifacts
            .chain(
                self.checks
                    .iter()
                    .flat_map(|(_, progress)| locked(progress).watched.inputs.clone()),
            )
            .collect()
    }

    pub fn is_due(&self) -> bool {
        self.is_unfinished.load(Relaxed)
            || self
                .progress
                .iter()
                .any(|progress| locked(progress).due.is_due())
            || self
                .checks
                .iter()
                .any(|(_, progress)| locked(progress).due.is_due())
    }

    /// Each artifact that reads any of these paths, with those that it reads. Marks nothing.
    pub fn affected(&self, changed: &BTreeSet<PathBuf>) -> Vec<(String, Vec<PathBuf>)> {
        let each = self
            .artifacts
            .iter()
            .zip(&self.progress)
            .map(|(artifact, progress)| {
                let progress = locked(progress);
                (
                    artifact.name.clone(),
                    changed
                        .iter()
                        .filter(|path| progress.is_affected_by(path))
                        .cloned()
                        .collect::<Vec<_>>(),
                )
            });
        each.filter(|(_, paths)| !paths.is_empty()).collect()
    }

    /// Those that require it follow by themselves if its image changes, and so do its tests.
    pub fn mark_due(&self, artifact: &str) {
        if let Some(index) = self.index_of(artifact) {
            locked(&self.progress[index]).due.mark();
        }
    }

    /// Marks the tests that read any of these paths, and says whether there were any.
    pub fn mark_tests_due(&self, changed: &BTreeSet<PathBuf>) -> bool {
        let mut any = false;
        for mut progress in self.checks.iter().map(|(_, progress)| locked(progress)) {
            if changed.iter().any(|path| progress.watched.covers(path)) {
                progress.due.mark();
                any = true;
            }
        }
        any
    }

    /// For a rebuild on request: every builder runs again, whatever the cache holds.
    pub fn mark_all_due(&self) {
        for mut progress in self.progress.iter().map(locked) {
            progress.due.mark();
            progress.is_forced = true;
        }
    }

    /// Whether a build that is running now began from an older state of any of these paths.
    pub fn is_outdated_by(&self, changed: &BTreeSet<PathBuf>) -> bool {
        let mut is_outdated = false;
        for (artifact, progress) in self.artifacts.iter().zip(&self.progress) {
            let mut progress = locked(progress);
            for path in changed {
                is_outdated |= progress.is_outdated_by(path, !artifact.recipe.is_docker());
            }
        }
        is_outdated
    }

    pub fn last_image(&self, artifact: &str) -> Option<Reference> {
        let progress = locked(&self.progress[self.index_of(artifact)?]);
        progress.built.as_ref().map(|(image, _)| image.clone())
    }

    /// Whether some artifact reads this path, but none that is due, and no test.
    pub fn feeds_only_finished(&self, path: &Path) -> bool {
        let readers = self.progress.iter().map(locked);
        let are_due: Vec<_> = readers
            .filter(|progress| progress.is_affected_by(path))
            .map(|progress| progress.due.is_due())
            .collect();
        let mut checks = self.checks.iter();
        !are_due.is_empty()
            && !are_due.contains(&true)
            && !checks.any(|(_, progress)| locked(progress).watched.covers(path))
    }

    /// Where the files are in the artifact's last good image.
    pub async fn layout(&self, artifact: &str) -> Result<Layout> {
        let not_built = || Error::new(format!("{artifact} has not been built"));
        let index = self.index_of(artifact).ok_or_else(not_built)?;
        let (known, built) = {
            let progress = locked(&self.progress[index]);
            (progress.layout.clone(), progress.built.clone())
        };
        if let Some(layout) = known {
            return Ok(layout);
        }
        let (image, plan) = built.ok_or_else(not_built)?;
        let config = self.stores().config(&image).await;
        let config =
            config.ok_or_else(|| Error::new(format!("cannot read the settings of {image}")))?;
        let layout = Layout {
            workdir: config.working_dir,
            context: self.artifacts[index].context.clone(),
            plan,
        };
        let mut progress = locked(&self.progress[index]);
        if progress
            .built
            .as_ref()
            .is_some_and(|(current, _)| *current == image)
        {
            progress.layout = Some(layout.clone());
        }
        Ok(layout)
    }

    /// Makes due what depends on an artifact's image.
    pub(super) fn image_changed(&self, index: usize) {
        let dependents = self
            .artifacts
            .iter()
            .zip(&self.progress)
            .filter(|(other, _)| {
                other
                    .requires
                    .iter()
                    .any(|(_, required)| *required == index)
            });
        dependents.for_each(|(_, progress)| locked(progress).due.mark());
        let checks = self
            .checks
            .iter()
            .filter(|(checks, _)| checks.artifact().as_str() == self.artifacts[index].name);
        checks.for_each(|(_, progress)| locked(progress).due.mark());
    }

    pub(super) fn tagger(&self) -> Tagger<'_> {
        Tagger::new(&self.artifacts, &self.options, &self.warnings)
    }

    fn stores(&self) -> Stores<'_> {
        Stores::new(&self.engine, &self.cache, &self.options.insecure_registries)
    }

    fn index_of(&self, artifact: &str) -> Option<usize> {
        self.artifacts
            .iter()
            .position(|known| known.name == artifact)
    }
}
