//! One walk over the graph of artifacts: each starts as soon as those that it requires are done.

use std::sync::atomic::Ordering::Relaxed;

use futures::future::try_join_all;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit, SetOnce};

use super::builder::ModuleHooks;
use super::builders::Job;
use super::step::Step;
use super::store::Stores;
use super::tags::Tagger;
use super::{Builder, locked};
use crate::error::{Error, Result};
use crate::image::{Images, Reference};

pub struct Pass<'a> {
    pub builder: &'a Builder,
    stores: &'a Stores<'a>,
    tagger: Tagger<'a>,
    images: Vec<SetOnce<Reference>>,
    slots: Semaphore,
    /// For each module, how its `before` hooks ended. They run only if it has something to build.
    openings: Vec<OnceCell<Result<()>>>,
}

impl<'a> Pass<'a> {
    pub fn new(builder: &'a Builder, stores: &'a Stores<'a>) -> Self {
        let limit = builder
            .options
            .concurrency
            .filter(|limit| *limit > 0)
            .unwrap_or(usize::MAX);
        Self {
            builder,
            stores,
            tagger: builder.tagger(),
            images: builder.artifacts.iter().map(|_| SetOnce::new()).collect(),
            slots: Semaphore::new(limit.min(builder.artifacts.len())),
            openings: builder.modules.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    pub async fn run(&self) -> Result<()> {
        let Builder {
            modules,
            options,
            reporter,
            ..
        } = self.builder;
        try_join_all((0..self.images.len()).map(|index| self.bring_up_to_date(index))).await?;
        for module in modules.iter().filter(|module| module.is_open.load(Relaxed)) {
            options
                .hook_env
                .run_all(&module.hooks.after, &module.dir, reporter)
                .await?;
            module.is_open.store(false, Relaxed);
        }
        Ok(())
    }

    pub async fn foresee(&self) -> Result<Images> {
        let each = self
            .builder
            .artifacts
            .iter()
            .enumerate()
            .map(|(index, artifact)| async move {
                let job = self.job(index).await?;
                let tag = job.image.clone();
                let image = Step::new(self, index, job).foresee().await.unwrap_or(tag);
                let _ = self.images[index].set(image.clone());
                Ok::<_, Error>((artifact.name.clone(), image))
            });
        Ok(try_join_all(each).await?.into_iter().collect())
    }

    /// Waits until a builder of this module may start.
    pub async fn turn(&self, module: usize) -> Result<SemaphorePermit<'_>> {
        let Builder {
            modules,
            options,
            reporter,
            ..
        } = self.builder;
        let ModuleHooks {
            dir,
            hooks,
            is_open,
        } = &modules[module];
        self.openings[module]
            .get_or_init(|| options.hook_env.run_all(&hooks.before, dir, reporter))
            .await
            .clone()?;
        is_open.store(true, Relaxed);
        self.slots.acquire().await.map_err(|_| Error::cancelled())
    }

    async fn bring_up_to_date(&self, index: usize) -> Result<()> {
        let progress = &self.builder.progress[index];
        self.required(index).await;
        let (ticket, is_due, last) = {
            let progress = locked(progress);
            (
                progress.due.ticket(),
                progress.due.is_due(),
                progress.built.as_ref().map(|(image, _)| image.clone()),
            )
        };
        if let Some(image) = last.clone().filter(|_| !is_due) {
            let _ = self.images[index].set(image);
            return Ok(());
        }
        let (image, plan) = Step::new(self, index, self.job(index).await?)
            .run(last.as_ref())
            .await?;
        {
            let mut progress = locked(progress);
            progress.due.settle(ticket);
            (progress.built, progress.layout, progress.is_forced) =
                (Some((image.clone(), plan)), None, false);
        }
        if last.as_ref() != Some(&image) {
            self.builder.image_changed(index);
        }
        let _ = self.images[index].set(image);
        Ok(())
    }

    async fn job(&self, index: usize) -> Result<Job<'a>> {
        let artifact = &self.builder.artifacts[index];
        let required = self.required(index).await;
        let image = self.tagger.image(artifact, self.stores).await?;
        Ok(Job {
            artifact,
            options: &self.builder.options,
            stores: self.stores,
            image,
            required,
        })
    }

    async fn required(&self, index: usize) -> Vec<(&'a str, Reference)> {
        let mut required = Vec::new();
        for (alias, other) in &self.builder.artifacts[index].requires {
            required.push((alias.as_str(), self.images[*other].wait().await.clone()));
        }
        required
    }
}
