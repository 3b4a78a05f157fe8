//! Adds one layer to a built image, and sends the result where the artifact's own image goes.

use super::builders::Job;
use super::store::LocalImage;
use super::{Builder, output};
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::image::Reference;

const LONGEST_TAG: usize = 128;

pub struct Layer {
    /// A tar archive, to unpack at `/` with its modes and owners.
    pub archive: Vec<u8>,
    /// Lines of a Dockerfile that change the image's settings.
    pub instructions: String,
    /// Ends the tag, so that nobody takes the result for the artifact's own image.
    pub tag_suffix: &'static str,
}

impl Builder {
    /// Gives the name to deploy. `base` is pulled if the engine does not have it.
    pub(super) async fn with_layer(
        &self,
        job: &Job<'_>,
        base: &Reference,
        layer: &Layer,
        task: &RunningTask,
    ) -> Result<Reference> {
        let name = with_suffix(&job.image, job.image.tag_or_latest(), layer.tag_suffix)?;
        let folder = tempfile::tempdir()?;
        let dockerfile = format!("FROM {base}\nADD layer.tar /\n{}\n", layer.instructions);
        fs_err::write(folder.path().join("Dockerfile"), dockerfile)?;
        fs_err::write(folder.path().join("layer.tar"), &layer.archive)?;
        let platform = job.artifact.platforms.first();
        let program = (self.engine.own_builder(job.wants_buildkit(), task).await)
            .args(platform.map(|platform| format!("--platform={platform}")))
            .arg(format!("--tag={name}"))
            .arg(folder.path());
        output::run_quietly(task, program).await?;
        let built = self.engine.inspect(&name.to_string()).await?;
        let built = built.ok_or_else(|| Error::new(format!("Docker has no image {name}")))?;
        let sent = self.send(job, &built, layer.tag_suffix, task).await?;
        if let Some(images) = &self.options.built_images {
            let cluster = self.options.local_cluster.as_ref();
            images.note([&sent, &name], &self.engine, cluster).await;
        }
        Ok(sent)
    }

    /// Pushes or loads an image of the engine, as the artifact's settings say.
    pub(super) async fn send(
        &self,
        job: &Job<'_>,
        image: &LocalImage,
        tag_suffix: &str,
        task: &RunningTask,
    ) -> Result<Reference> {
        if job.artifact.push {
            let name = with_suffix(&job.image, job.image.tag_or_latest(), tag_suffix)?;
            self.engine.tag(image, &name).await?;
            return Ok(name.pinned(&job.stores.push(&name, task).await?));
        }
        let id = image.id.trim_start_matches("sha256:");
        let name = with_suffix(&job.image, id, tag_suffix)?;
        self.engine.tag(image, &name).await?;
        let cluster = self.options.local_cluster.as_ref();
        if let Some(cluster) = cluster.filter(|_| self.options.loads) {
            self.load_image(cluster, &name, task).await?;
        }
        Ok(name)
    }
}

fn with_suffix(image: &Reference, tag: &str, suffix: &str) -> Result<Reference> {
    let start: String = tag.chars().take(LONGEST_TAG - suffix.len()).collect();
    image.with_tag(&format!("{start}{suffix}"))
}
