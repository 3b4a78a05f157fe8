//! One artifact's build: reuse an image or build one, then send it where it will run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::batch::Batch;
use super::builder::Known;
use super::builders::{Job, Plan};
use super::files::{Snapshot, is_git_data};
use super::inputs::ArtifactInputs;
use super::store::Record;
use super::{Builder, Platform, blocking, skaffold_cache};
use crate::error::{Code, Error, Result};
use crate::event::{Progress, RunningTask, Summary, Task};
use crate::hooks::HookEnv;
use crate::image::Reference;
use crate::location::shown;
use crate::mutex::lock;

pub struct Step<'a> {
    builder: &'a Builder,
    batch: &'a Batch,
    known: &'a Known,
    job: Job<'a>,
}

/// All that feeds a build, at one moment.
pub struct InputSnapshot {
    pub plan: Arc<Plan>,
    pub snapshot: Arc<Snapshot>,
    /// Cache key over the plan and the files.
    key: String,
}

impl<'a> Step<'a> {
    pub fn new(builder: &'a Builder, batch: &'a Batch, index: usize, job: Job<'a>) -> Self {
        Self {
            builder,
            batch,
            known: &builder.known[index],
            job,
        }
    }

    /// Gives the name to deploy, and whether a builder ran. `last` is the artifact's last image.
    pub async fn run(
        self,
        last: Option<Reference>,
        is_forced: bool,
    ) -> Result<(Reference, Arc<Plan>, bool)> {
        let name = &self.job.artifact.name;
        let task = self.builder.reporter.start(Task::Build(name.clone()));
        let outcome = self.obtain(last.as_ref(), is_forced, &task).await;
        let outcome = outcome.map_err(|error| error.with_code(Code::Build));
        match &outcome {
            Ok((.., true)) => task.succeed(Summary::Built(self.job.image)),
            Ok((.., false)) => task.succeed(Summary::Cached(self.job.image)),
            Err(error) => task.fail(error),
        }
        outcome.map_err(|error| error.about(format!("cannot build {name}")))
    }

    /// The name that `run` would give if the cache is right, or the tag if it has no such image.
    pub async fn cached_image_or_tag(self) -> Reference {
        let inputs = self.read_inputs().await.ok();
        let record = inputs.and_then(|inputs| self.job.stores.cache.image(&inputs.key));
        let cached = record.and_then(|record| self.deployed_name(&record));
        cached.unwrap_or(self.job.image)
    }

    async fn obtain(
        &self,
        last: Option<&Reference>,
        is_forced: bool,
        task: &RunningTask,
    ) -> Result<(Reference, Arc<Plan>, bool)> {
        let Job {
            artifact,
            options,
            stores,
            ..
        } = &self.job;
        if !artifact.named_bases.is_empty() {
            stores.look_again();
        }
        let inputs = self.read_and_watch_inputs().await?;
        let may_reuse = options.uses_cache && !is_forced && !inputs.plan.is_always_built;
        let mut reused = None;
        if may_reuse && options.adopts && last.is_none() {
            reused = self.adopt(&inputs.key, task).await;
        }
        if reused.is_none()
            && let Some(known) = may_reuse.then(|| stores.cache.image(&inputs.key)).flatten()
        {
            reused = self.reuse(&inputs.key, known, task).await;
        }
        if reused.is_none() && may_reuse && last.is_none() && artifact.local.try_import_missing {
            reused = self.import(task).await;
        }
        let (record, plan, was_built) = match reused {
            Some(record) => (record, inputs.plan, false),
            None => {
                let (record, plan) = self.build(inputs, task).await?;
                (record, plan, true)
            }
        };
        let image = self
            .deployed_name(&record)
            .ok_or_else(|| Error::new("the builder gave no image"))?;
        let id = record.id.as_deref();
        let layered = self
            .builder
            .prepare_for_debugging(&self.job, &image, id, task);
        let layered = layered.await?;
        let earlier = std::mem::replace(&mut *lock(&self.known.with_debugger), layered.clone());
        let last = earlier.as_ref().or(last);
        let needs_loading = options.loads
            && !(artifact.push || self.job.stays_in_engine)
            && layered.is_none()
            && last.map_or_else(|| !options.nodes.all_have(&image), |last| *last != image);
        if let Some(cluster) = options.local_cluster.as_ref().filter(|_| needs_loading) {
            self.builder.load_image(cluster, &image, task).await?;
        }
        Ok((image, plan, was_built))
    }

    /// Skaffold's image of the same inputs. It is cached, so that later runs keep it too.
    async fn adopt(&self, key: &str, task: &RunningTask) -> Option<Record> {
        let (artifact, stores) = (self.job.artifact, self.job.stores);
        let found = skaffold_cache::find(self.builder, artifact, stores).await?;
        let record = self.reuse(key, found, task).await?;
        stores.cache.keep_image(key.to_owned(), record.clone());
        task.progress(Progress::Reported(
            "keeping the image that Skaffold built".into(),
        ));
        Some(record)
    }

    async fn reuse(&self, key: &str, known: Record, task: &RunningTask) -> Option<Record> {
        let cache = self.job.stores.cache;
        let is_in_registry = match known.digest.as_ref().filter(|_| self.job.pushes()) {
            Some(digest) => self
                .job
                .stores
                .registries
                .tag(&self.job.image, digest)
                .await
                .is_ok(),
            None => false,
        };
        if is_in_registry {
            return Some(known);
        }
        let published = self
            .publish(
                Record {
                    digest: None,
                    ..known.clone()
                },
                task,
            )
            .await
            .inspect_err(|error| tracing::info!("{error}"))
            .ok()?;
        if published.digest.is_some() && published != known {
            cache.keep_image(key.to_owned(), published.clone());
        }
        Some(published)
    }

    /// An image that has the wanted tag already. Nothing shows what it was made from, so it is not cached.
    async fn import(&self, task: &RunningTask) -> Option<Record> {
        let Job { stores, image, .. } = &self.job;
        if image.tag_or_latest().ends_with("-dirty") {
            return None;
        }
        if self.job.pushes() {
            return Some(Record {
                id: None,
                digest: Some(stores.registries.digest(image).await.ok()?),
            });
        }
        let id = stores.engine.ensure(&image.to_string()).await.ok()?.id;
        self.publish(
            Record {
                id: Some(id),
                digest: None,
            },
            task,
        )
        .await
        .ok()
    }

    async fn build(&self, first: InputSnapshot, task: &RunningTask) -> Result<(Record, Arc<Plan>)> {
        let Job {
            artifact,
            options,
            stores,
            ..
        } = &self.job;
        let builder = self.builder;
        let module = &builder.modules[artifact.module];
        self.batch
            .run_before_hooks(builder, artifact.module)
            .await?;
        let _permit = builder.permits.acquire().await;
        let shared = if artifact.recipe.needs_context_to_itself() {
            artifact.context.to_string_lossy()
        } else {
            self.job.image.name.as_str().into()
        };
        let _lock = stores
            .cache
            .lock(&shared, || task.progress(Progress::AwaitingOtherBuild))
            .await;
        task.progress(Progress::Building);
        let hooks = self.hook_env();
        hooks
            .run_all(&artifact.hooks.before, &module.dir, &builder.reporter)
            .await?;
        let has_hooks = !(artifact.hooks.before.is_empty() && module.hooks.before.is_empty());
        let inputs = if has_hooks || task.elapsed().as_secs_f64() > FRESH_SECONDS {
            stores.look_again();
            self.read_and_watch_inputs().await?
        } else {
            first
        };

        let building = Building::begin(&self.known.inputs);
        let built = self.job.build(task).await?;
        let may_cache = self.was_left_alone(&inputs).await?
            && options.uses_cache
            && self.has_same_bases(&inputs.plan).await;
        let record = self.publish(built, task).await?;
        stores.look_again();
        drop(building);
        hooks
            .run_all(&artifact.hooks.after, &module.dir, &builder.reporter)
            .await?;
        if may_cache {
            stores.cache.keep_image(inputs.key, record.clone());
        }
        Ok((record, inputs.plan))
    }

    /// Tags an image that is in the engine, and pushes it if it is to be pushed.
    async fn publish(&self, record: Record, task: &RunningTask) -> Result<Record> {
        let Job { stores, image, .. } = &self.job;
        if record.digest.is_some() {
            return Ok(record);
        }
        let local = match &record.id {
            Some(id) => stores.engine.inspect(id).await?,
            None => None,
        };
        let local = local.ok_or_else(|| Error::new(format!("Docker no longer has {image}")))?;
        stores.engine.tag(&local, image).await?;
        if self.job.pushes() {
            return Ok(Record {
                digest: Some(stores.push(image, task).await?),
                ..record
            });
        }
        if let Some(by_id) = self.deployed_name(&record) {
            stores.engine.tag(&local, &by_id).await?;
        }
        Ok(record)
    }

    /// Names the content, so that pods roll exactly when it changes.
    fn deployed_name(&self, record: &Record) -> Option<Reference> {
        if self.job.pushes() {
            return Some(self.job.image.pinned(record.digest.as_ref()?));
        }
        self.job
            .image
            .with_tag(record.id.as_ref()?.trim_start_matches("sha256:"))
            .ok()
    }

    pub async fn read_and_watch_inputs(&self) -> Result<InputSnapshot> {
        let outcome = self.read_inputs().await;
        let mut inputs = lock(&self.known.inputs);
        match &outcome {
            Ok(found) => inputs.watched.set(&found.snapshot.files),
            Err(_) => inputs.watched.widen(self.job.files_to_mend()),
        }
        inputs.seen = outcome.as_ref().ok().map(|found| found.snapshot.clone());
        self.builder.listed.notify_one();
        outcome
    }

    async fn read_inputs(&self) -> Result<InputSnapshot> {
        let (artifact, cache) = (self.job.artifact, self.job.stores.cache);
        let plan = Arc::new(self.job.plan().await?);
        for warning in &plan.warnings {
            self.builder.warnings.once(warning);
        }
        let owner = format!("{}\0{}", artifact.context.display(), artifact.name);
        let mut hashes = lock(&self.known.hashes)
            .take()
            .unwrap_or_else(|| cache.hashes(&owner));
        let (planned, context, is_docker) = (
            plan.clone(),
            artifact.context.clone(),
            artifact.recipe.is_docker(),
        );
        let (snapshot, digest, mut hashes) = blocking(move || {
            let mut snapshot = Snapshot::take(&planned.files)?;
            let mut digest = snapshot.digest(&context, &mut hashes)?;
            let disguised = std::mem::take(&mut hashes.disguised);
            if is_docker && !disguised.is_empty() {
                disguised.iter().try_for_each(|file| touch(file))?;
                snapshot = Snapshot::take(&planned.files)?;
                digest = snapshot.digest(&context, &mut hashes)?;
            }
            Ok((snapshot, digest, hashes))
        })
        .await?;
        if std::mem::take(&mut hashes.is_unsaved) {
            cache.keep_hashes(&owner, &hashes);
        }
        *lock(&self.known.hashes) = Some(hashes);
        Ok(InputSnapshot {
            key: self.key(&plan, &digest).await,
            plan,
            snapshot: Arc::new(snapshot),
        })
    }

    async fn key(&self, plan: &Plan, files: &str) -> String {
        let Job {
            artifact,
            stores,
            required,
            ..
        } = &self.job;
        let named = self.job.named.iter().map(|image| ("", image));
        let required: Vec<_> = (required.iter().map(|(alias, image)| (*alias, image)))
            .chain(named)
            .map(|(alias, image)| (alias, image.digest.as_ref().or(image.tag.as_ref())))
            .collect();
        let is_native =
            artifact.platforms == [Platform::native()] && stores.engine.is_on_this_machine().await;
        let platforms = if is_native {
            &[][..]
        } else {
            &artifact.platforms
        };
        // Only Docker is sure to read nothing but what is listed, and so to do the same in any folder.
        let place = (!artifact.recipe.is_docker()).then(|| artifact.context.to_string_lossy());
        hex::encode(Sha256::digest(
            json!([
                artifact.name,
                place,
                files,
                plan.settings,
                platforms,
                required,
                artifact.hooks
            ])
            .to_string(),
        ))
    }

    /// If a base was replaced during the build, the image may have started from either.
    async fn has_same_bases(&self, plan: &Plan) -> bool {
        self.job.stores.look_again();
        for (base, id) in &plan.local_bases {
            if self.job.stores.local_id(base).await != *id {
                return false;
            }
        }
        true
    }

    /// If an input was written to during the build, the image may hold either version of it.
    async fn was_left_alone(&self, before: &InputSnapshot) -> Result<bool> {
        let plan = before.plan.clone();
        let after = blocking(move || Snapshot::take(&plan.files)).await?;
        let written: BTreeSet<PathBuf> = before
            .snapshot
            .touched_by(&after)
            .map(Path::to_owned)
            .collect();
        let earlier = {
            let mut inputs = lock(&self.known.inputs);
            inputs.interrupted_by.clear();
            std::mem::replace(&mut inputs.written_meanwhile, written.clone())
        };
        let Some(example) = written.iter().min_by_key(|path| is_git_data(path)) else {
            return Ok(true);
        };
        if self.job.artifact.recipe.is_docker() {
            return Ok(false);
        }
        // The same files, twice in a row, and to the same content: that is the build's own doing.
        if written.is_subset(&earlier) {
            let now = self.read_inputs().await?;
            if now.key == before.key {
                lock(&self.known.inputs).seen = Some(now.snapshot);
                return Ok(true);
            }
        }
        let (name, file) = (&self.job.artifact.name, shown(example).display());
        self.builder.reporter.notice(format!("{file} changed while {name} was built, so the image is not cached. If the build writes it, list it under `dependencies.ignore`"));
        Ok(false)
    }

    fn hook_env(&self) -> HookEnv {
        let Job {
            artifact,
            options,
            image,
            ..
        } = &self.job;
        (options.hook_env.clone().with("IMAGE", image.to_string()))
            .with("IMAGE_REPO", &image.name)
            .with("IMAGE_TAG", image.tag_or_latest())
            .with("PUSH_IMAGE", self.job.pushes().to_string())
            .with("BUILD_CONTEXT", &artifact.context)
    }
}

/// Marks the time in which an edit outdates the running build.
struct Building<'a>(&'a Mutex<ArtifactInputs>);

impl<'a> Building<'a> {
    fn begin(inputs: &'a Mutex<ArtifactInputs>) -> Self {
        lock(inputs).is_building = true;
        Self(inputs)
    }
}

impl Drop for Building<'_> {
    fn drop(&mut self) {
        lock(self.0).is_building = false;
    }
}

/// After a longer wait for its turn, a build looks at its inputs again.
const FRESH_SECONDS: f64 = 2.0;

/// BuildKit keeps its old copy of a file whose size and modification time are the same.
fn touch(file: &Path) -> Result<()> {
    let touched =
        std::fs::File::open(file).and_then(|opened| opened.set_modified(SystemTime::now()));
    touched.map_err(|error| {
        let message = format!(
            "{} changed but kept its size and time, so BuildKit would miss the change",
            shown(file).display()
        );
        Error::new(message)
            .note(format!("cannot update its time: {error}"))
            .hint("`touch` the file")
    })
}
