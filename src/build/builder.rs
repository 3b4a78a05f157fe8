//! Builds and tests a project's artifacts, one at a time or all together.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use futures::future::try_join_all;
use tokio::sync::{Notify, Semaphore, SetOnce};

use super::artifact::{self, Artifact};
use super::batch::Batch;
use super::builders::{Job, Plan, Recipe};
use super::files::{FileSet, Hashes};
use super::image_tests::ImageTests;
use super::inputs::{ArtifactInputs, Watched};
use super::layout::Auto;
use super::options::default_concurrency;
use super::step::Step;
use super::store::{Cache, Engine, Stores};
use super::tags::Tagger;
use super::{Layout, LocalCluster, Options};
use crate::config::Project;
use crate::config::model::{Hooks, HostHook};
use crate::error::{Code, Error, Result};
use crate::event::{Progress, Reporter, RunningTask, Task, Warnings};
use crate::image::{Images, Reference};
use crate::mutex::lock;
use crate::transform::debug;

/// Keeps caches, and leaves it to the caller to decide what is due. Artifacts are numbered in
/// declared order. Any of its futures may be dropped, which ends their programs.
///
/// With no artifacts, nothing here reads a file or needs Docker.
pub struct Builder {
    pub(super) artifacts: Vec<Artifact>,
    pub(super) known: Vec<Known>,
    tests: Vec<ImageTests>,
    pub(super) modules: Vec<ModuleHooks>,
    pub(super) options: Options,
    pub(super) engine: Engine,
    pub(super) cache: Cache,
    batch: Mutex<Option<Arc<Batch>>>,
    /// One permit for each build that may run at a time.
    pub(super) permits: Semaphore,
    /// The same for loads into a local cluster, and for tests.
    load_permits: Semaphore,
    test_permits: Semaphore,
    checked_sharing: tokio::sync::OnceCell<()>,
    pub(super) listed: Notify,
    /// Kept until something is to be built, as other commands have no use for them.
    notices: Mutex<Vec<String>>,
    pub(super) warnings: Warnings,
    pub(super) reporter: Reporter,
}

/// What earlier builds and tests have found out about one artifact.
#[derive(Default)]
pub(super) struct Known {
    pub inputs: Mutex<ArtifactInputs>,
    pub test_inputs: Mutex<Watched>,
    /// `None` until they are first needed.
    pub hashes: Mutex<Option<Hashes>>,
    /// What is deployed in place of the last image. Other artifacts still start from that.
    pub with_debugger: Mutex<Option<Reference>>,
    last: Mutex<Option<Arc<LastImage>>>,
}

struct LastImage {
    image: Reference,
    plan: Arc<Plan>,
    built_at: SystemTime,
    layout: tokio::sync::OnceCell<Layout>,
}

/// A module's `build.hooks`.
pub(super) struct ModuleHooks {
    pub dir: PathBuf,
    pub hooks: Hooks<HostHook>,
    /// Two runs of the same hooks would write over each other's files.
    running: tokio::sync::Mutex<()>,
}

/// What a caller needs to know of an artifact to decide when to build it.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub name: String,
    pub module: usize,
    pub requires: Vec<usize>,
    pub has_tests: bool,
    /// Its build runs programs on this machine, which may write to the project.
    pub runs_on_host: bool,
}

#[derive(Debug, Clone)]
pub struct Built {
    /// As the cluster's nodes know it.
    pub image: Reference,
    /// A builder ran and the module has `after` hooks, so [`Builder::run_after_hooks`] is next.
    pub needs_after_hooks: bool,
}

impl Builder {
    pub fn new(project: &Project, mut options: Options, reporter: &Reporter) -> Result<Self> {
        let builds = || project.modules.iter().map(|module| &module.config.build);
        options
            .insecure_registries
            .extend(builds().flat_map(|build| build.insecure_registries.clone()));
        let limits = builds().filter_map(|build| build.local.as_ref()?.concurrency);
        let as_limit = |count| if count == 0 { usize::MAX } else { count };
        let limit = (options.concurrency.map(as_limit))
            .or(limits.map(as_limit).min())
            .unwrap_or_else(default_concurrency);
        let mut notices = artifact::remote_build_notices(project);
        let artifacts = artifact::collect(project, &options, &mut notices)?;
        let tests = if options.tests {
            ImageTests::all(project)
        } else {
            Vec::new()
        };
        let names = || {
            builds()
                .flat_map(|build| &build.artifacts)
                .map(|artifact| &artifact.image)
        };
        if let Some(unknown) = tests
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
        let hooks = project.modules.iter().map(|module| ModuleHooks {
            dir: module.dir.clone(),
            hooks: module.config.build.hooks.clone(),
            running: Default::default(),
        });
        let loads_at_once = match options.local_cluster {
            Some(LocalCluster::K3d(_)) => 1,
            _ => default_concurrency(),
        };
        let mut builder = Self {
            known: artifacts.iter().map(|_| Known::default()).collect(),
            permits: Semaphore::new(limit.min(artifacts.len())),
            load_permits: Semaphore::new(loads_at_once),
            test_permits: Semaphore::new(limit.max(default_concurrency()).min(artifacts.len())),
            checked_sharing: Default::default(),
            artifacts,
            tests,
            modules: hooks.collect(),
            engine: LocalCluster::engine(options.local_cluster.as_ref()),
            cache: Cache::open(options.cache_file.as_deref(), reporter),
            options,
            batch: Mutex::default(),
            listed: Notify::new(),
            notices: Mutex::new(notices),
            warnings: Warnings::new(reporter),
            reporter: reporter.clone(),
        };
        builder.find_named_bases();
        Ok(builder)
    }

    /// An artifact's first image is then Skaffold's, if that has one from the same inputs.
    pub fn adopt_skaffolds_images(&mut self) {
        self.options.adopts = true;
    }

    /// From now on each build is made ready for debugging, and tells the session of its image.
    pub fn debug_with(&mut self, session: Option<Arc<debug::Session>>) {
        self.options.debug = session;
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.artifacts.iter().map(|artifact| artifact.name.as_str())
    }

    /// An artifact's image without its tag, with the default repo applied.
    pub fn repository(&self, index: usize) -> Result<Reference> {
        self.options.repo.apply(&self.artifacts[index].reference)
    }

    pub fn outline(&self) -> Vec<Outline> {
        let outline = |artifact: &Artifact| Outline {
            name: artifact.name.clone(),
            module: artifact.module,
            requires: artifact.built_from().collect(),
            has_tests: self.tests_of(artifact).next().is_some(),
            runs_on_host: !artifact.recipe.is_docker()
                || !artifact.hooks.before.is_empty()
                || !artifact.hooks.after.is_empty()
                || !self.modules[artifact.module].hooks.before.is_empty(),
        };
        self.artifacts.iter().map(outline).collect()
    }

    /// Makes later builds ask git and the registries again, and run their module's hooks again.
    pub fn end_batch(&self) {
        *lock(&self.batch) = None;
    }

    /// Builds one artifact from the latest images of those that it requires. With `is_forced` its
    /// builder runs, whatever the cache holds.
    pub async fn build_artifact(&self, index: usize, is_forced: bool) -> Result<Built> {
        Ok(self.run_build(index, is_forced, false).await?.0)
    }

    /// Also gives the name that the tag policy chose, the plan, and whether a builder ran.
    pub(super) async fn run_build(
        &self,
        index: usize,
        is_forced: bool,
        stays_in_engine: bool,
    ) -> Result<(Built, Reference, Arc<Plan>, bool)> {
        for notice in std::mem::take(&mut *lock(&self.notices)) {
            self.reporter.notice(notice);
        }
        let batch = self.batch();
        let stores = self.stores(&batch);
        let job = self.job(index, &batch, &stores, |other| self.last_image(other));
        let job = Job {
            stays_in_engine,
            ..job.await?
        };
        let tagged = job.image.clone();
        let step = Step::new(self, &batch, index, job);
        let (image, plan, was_built) = step.run(self.last_image(index), is_forced).await?;
        if let Some(built) = self.options.built_images.as_ref().filter(|_| was_built) {
            let cluster = self.options.local_cluster.as_ref();
            built.note([&image, &tagged], &self.engine, cluster).await;
        }
        *lock(&self.known[index].last) = Some(Arc::new(LastImage {
            image: image.clone(),
            plan: plan.clone(),
            built_at: SystemTime::now(),
            layout: Default::default(),
        }));
        let hooks = &self.modules[self.artifacts[index].module].hooks;
        let with_debugger = lock(&self.known[index].with_debugger).clone();
        let image = with_debugger.unwrap_or(image);
        let registry = self.options.local_registry.as_ref();
        let built = Built {
            image: registry.map_or(image.clone(), |it| it.name_for_nodes(&image)),
            needs_after_hooks: was_built && !hooks.after.is_empty(),
        };
        Ok((built, tagged, plan, was_built))
    }

    pub fn module_of(&self, index: usize) -> usize {
        self.artifacts[index].module
    }

    pub async fn run_after_hooks(&self, module: usize) -> Result<()> {
        let hooks = &self.modules[module].hooks.after;
        self.run_module_hooks(module, hooks).await
    }

    pub async fn test_last_image(&self, index: usize) -> Result<()> {
        match self.last_image(index) {
            Some(image) => self.test_artifact(index, &image).await,
            None => Ok(()),
        }
    }

    pub async fn test_artifact(&self, index: usize, image: &Reference) -> Result<()> {
        // Tests are for the artifact's own image, without the helper.
        let own = self.last_image(index).filter(|_| image.has_helper());
        let image = own.as_ref().unwrap_or(image);
        let mut files = FileSet::default();
        for tests in self.tests_of(&self.artifacts[index]) {
            files.extend(tests.files().await?);
        }
        lock(&self.known[index].test_inputs).set(&files);
        self.listed.notify_one();
        let registry = self.options.local_registry.as_ref();
        let image = registry.map_or(image.clone(), |it| it.name_for_this_machine(image));
        let _permit = self.test_permits.acquire().await;
        for tests in self.tests_of(&self.artifacts[index]) {
            tests.run(&image, &self.engine, &self.reporter).await?;
        }
        Ok(())
    }

    /// Builds every artifact, and runs no tests. The first failure cancels the other builds.
    pub async fn build(&self) -> Result<Images> {
        let has_built: Vec<_> = self.modules.iter().map(|_| SetOnce::new()).collect();
        let build = async |index: usize, _: &[SetOnce<Reference>]| {
            let built = self.build_artifact(index, false).await?;
            if built.needs_after_hooks {
                let _ = has_built[self.artifacts[index].module].set(());
            }
            Ok(built.image)
        };
        let images = self.after_required(build).await?;
        for module in (0..has_built.len()).filter(|module| has_built[*module].initialized()) {
            self.run_after_hooks(module).await?;
        }
        Ok(images)
    }

    /// Runs the tests of those images that are given.
    pub async fn test(&self, images: &Images) -> Result<()> {
        for tests in &self.tests {
            if let Some(image) = images.get(tests.artifact()) {
                tests.run(image, &self.engine, &self.reporter).await?;
            }
        }
        Ok(())
    }

    /// The name that each image would be built under. Nothing is built.
    pub async fn tags(&self) -> Result<Images> {
        let batch = self.batch();
        let (stores, tagger) = (self.stores(&batch), Tagger::new(self, &batch.tag_sources));
        let artifacts = self.artifacts.iter();
        let tags = try_join_all(artifacts.map(|artifact| tagger.image(artifact, &stores))).await?;
        Ok(self.named(tags))
    }

    /// The image that the cache holds for each artifact's present inputs, or else its tag.
    /// Nothing is built, tagged or pushed.
    pub async fn cached_images(&self) -> Result<Images> {
        let batch = self.batch();
        let stores = self.stores(&batch);
        let look_up = async |index: usize, images: &[SetOnce<Reference>]| {
            let job = self.job(index, &batch, &stores, |other| images[other].get().cloned());
            let step = Step::new(self, &batch, index, job.await?);
            Ok(step.cached_image_or_tag().await)
        };
        self.after_required(look_up).await
    }

    /// The same images, each with the digest that its registry has for it.
    pub async fn pin(&self, images: &Images) -> Result<Images> {
        let batch = self.batch();
        let stores = &self.stores(&batch);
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
            let loaded = self.load_image(cluster, image, &task).await;
            task.finish(loaded)?;
        }
        Ok(())
    }

    pub(super) async fn load_image(
        &self,
        cluster: &LocalCluster,
        image: &Reference,
        task: &RunningTask,
    ) -> Result<()> {
        let check = async || {
            if let Some(warning) = cluster
                .check_sharing(&self.options.nodes, &self.engine)
                .await
            {
                self.reporter.warn(warning);
            }
        };
        self.checked_sharing.get_or_init(check).await;
        let _permit = self.load_permits.acquire().await;
        // All imports into a k3d cluster share one helper container, which each removes at its end.
        let _lock = match cluster {
            LocalCluster::K3d(name) => {
                let on_wait = || task.progress(Progress::AwaitingOtherBuild);
                self.cache.lock(&format!("k3d\0{name}"), on_wait).await
            }
            _ => None,
        };
        cluster.load(image, &self.engine, task).await
    }

    /// Where the files are in the artifact's last good image.
    pub async fn layout(&self, index: usize) -> Result<Layout> {
        let artifact = &self.artifacts[index];
        let last = lock(&self.known[index].last).clone();
        let last =
            last.ok_or_else(|| Error::new(format!("{} has not been built", artifact.name)))?;
        let read = async || {
            let config = self.stores(&self.batch()).config(&last.image).await;
            let unreadable = || Error::new(format!("cannot read the settings of {}", last.image));
            let config = config.ok_or_else(unreadable)?;
            let auto = match &artifact.recipe {
                Recipe::Buildpacks(_) => Some(Auto::Buildpacks(config.labels)),
                Recipe::Jib(jib) => Some(Auto::Jib(jib.sync_since(artifact, last.built_at)?)),
                _ => None,
            };
            Ok(Layout {
                workdir: config.working_dir,
                auto: auto.map(Arc::new),
                context: artifact.context.clone(),
                plan: last.plan.clone(),
            })
        };
        last.layout.get_or_try_init(read).await.cloned()
    }

    pub(super) async fn run_module_hooks(&self, module: usize, hooks: &[HostHook]) -> Result<()> {
        let module = &self.modules[module];
        let _running = module.running.lock().await;
        let env = &self.options.hook_env;
        let outcome = env.run_all(hooks, &module.dir, &self.reporter).await;
        outcome.map_err(|error| error.with_code(Code::Hook))
    }

    /// Runs `find` for each artifact as soon as it has given the images of the required ones.
    async fn after_required(
        &self,
        find: impl AsyncFn(usize, &[SetOnce<Reference>]) -> Result<Reference>,
    ) -> Result<Images> {
        let images: Vec<_> = self.artifacts.iter().map(|_| SetOnce::new()).collect();
        let (images, find) = (&images, &find);
        let each = (0..images.len()).map(|index| async move {
            for base in self.artifacts[index].built_from() {
                images[base].wait().await;
            }
            let image = find(index, images).await?;
            let _ = images[index].set(image.clone());
            Ok::<_, Error>(image)
        });
        Ok(self.named(try_join_all(each).await?))
    }

    pub(super) async fn job<'a>(
        &'a self,
        index: usize,
        batch: &Batch,
        stores: &'a Stores<'a>,
        image_of: impl Fn(usize) -> Option<Reference>,
    ) -> Result<Job<'a>> {
        let artifact = &self.artifacts[index];
        let required = (artifact.requires.iter())
            .filter_map(|(alias, other)| Some((alias.as_str(), image_of(*other)?)));
        let tagger = Tagger::new(self, &batch.tag_sources);
        Ok(Job {
            artifact,
            options: &self.options,
            stores,
            required: required.collect(),
            named: (artifact.named_bases.iter().filter_map(|it| image_of(*it))).collect(),
            image: tagger.image(artifact, stores).await?,
            stays_in_engine: false,
        })
    }

    fn named(&self, images: Vec<Reference>) -> Images {
        self.names().map(str::to_owned).zip(images).collect()
    }

    pub(super) fn last_image(&self, index: usize) -> Option<Reference> {
        Some(lock(&self.known[index].last).as_ref()?.image.clone())
    }

    pub(super) fn tests_of(&self, artifact: &Artifact) -> impl Iterator<Item = &ImageTests> {
        let tests = self.tests.iter();
        tests.filter(|tests| tests.artifact().as_str() == artifact.name)
    }

    pub(super) fn batch(&self) -> Arc<Batch> {
        let mut batch = lock(&self.batch);
        batch
            .get_or_insert_with(|| Arc::new(Batch::new(self)))
            .clone()
    }

    pub(super) fn stores<'a>(&'a self, batch: &'a Batch) -> Stores<'a> {
        Stores::new(&self.engine, &self.cache, &batch.lookups)
    }
}
