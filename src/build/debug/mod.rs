//! For `debug`: learns what a built image runs, and adds a debugger from this machine to it.

mod debuggers;
mod elf;
mod image_files;

use std::path::PathBuf;

use super::builders::Job;
use super::layer::Layer;
use super::{Builder, Platform, blocking};
use crate::error::{Error, Result};
use crate::event::{Progress, RunningTask};
use crate::image::{Images, Reference};
use crate::location::shown;
use crate::transform::debug::{Helpers, Image, Runtime, Session};

impl Builder {
    /// Tells the session what is in `built`, which has this `id` if the engine holds it. Gives the
    /// image to deploy in its place, if it gets a debugger.
    pub(super) async fn prepare_for_debugging(
        &self,
        job: &Job<'_>,
        built: &Reference,
        id: Option<&str>,
        task: &RunningTask,
    ) -> Result<Option<Reference>> {
        let Some(session) = &self.options.debug else {
            return Ok(None);
        };
        let local_name = id.map_or_else(|| built.to_string(), str::to_owned);
        let mut image = self
            .describe(&job.artifact.name, built, &local_name)
            .await?;
        let mut obstacle = (job.artifact.platforms.len() > 1)
            .then(|| "no debugger is added to an image for several platforms".to_owned());
        if image.needs_files() {
            match image_files::read(&self.engine, &local_name).await {
                Ok(files) => image.files = files,
                Err(error) => obstacle = Some(format!("Docker cannot open its image: {error}")),
            }
        }
        let mut files = Vec::new();
        for runtime in image.likely_runtimes() {
            if !runtime.needs_debugger() || session.settings.helpers == Helpers::Registry {
                continue;
            }
            let found = match obstacle.clone().or(self.wrong_processor(runtime, &image)) {
                Some(reason) => Err(reason),
                None => debuggers::find(runtime, &image, &session.settings).await,
            };
            let command = found.map(|found| {
                let added = format!("adding the debugger {}", shown(&found.origin).display());
                task.progress(Progress::Reported(added));
                files.extend(found.files);
                found.command
            });
            image.debuggers.insert(runtime, command);
        }
        let mut layered = None;
        if !files.is_empty() {
            let layer = blocking(move || layer_of(files)).await?;
            let added = self.with_layer(job, built, &layer, task).await;
            layered = Some(added.map_err(|error| {
                let error = error.about("cannot add the debugger");
                error.note("--debug-helpers=registry leaves images as they are")
            })?);
        }
        let deployed = layered.as_ref().unwrap_or(built);
        let registry = self.options.local_registry.as_ref();
        let for_nodes = registry.map(|it| it.name_for_nodes(deployed));
        session.add(for_nodes.as_ref().unwrap_or(deployed), image);
        Ok(layered)
    }

    /// Tells the session of images that were built elsewhere. None is pulled or changed.
    pub async fn describe_for_debugging(&self, images: &Images, session: &Session) {
        for (artifact, name) in images.iter() {
            let local_name = name.to_string();
            let read = async {
                let mut image = self.describe(artifact, name, &local_name).await?;
                if image.needs_files()
                    && matches!(self.engine.inspect(&local_name).await, Ok(Some(_)))
                {
                    image.files = image_files::read(&self.engine, &local_name).await?;
                }
                Ok::<_, Error>(image)
            };
            match read.await {
                Ok(image) => session.add(name, image),
                Err(error) => self
                    .reporter
                    .warn(error.about(format!("{artifact} is not debugged"))),
            }
        }
    }

    /// All but its files. The config comes from the engine, where the image is called `local_name`,
    /// or else from its registry. The cache of bases is passed over, since it keeps no labels.
    async fn describe(&self, artifact: &str, name: &Reference, local_name: &str) -> Result<Image> {
        let config = match self.engine.inspect(local_name).await {
            Ok(Some(local)) => local.config,
            _ => (self.stores(&self.batch()).registries.config(name).await)
                .map_err(|error| error.about(format!("cannot read how {name} starts")))?,
        };
        let declared = self.artifacts.iter().find(|it| it.name == artifact);
        let runtime = (declared.and_then(|it| it.runtime_type.as_ref()))
            .filter(|written| !written.is_empty())
            .map(|written| Runtime::named(written).map_err(|error| error.at(&written.at)));
        let variables = config.env.iter().filter_map(|entry| entry.split_once('='));
        Ok(Image {
            artifact: artifact.to_owned(),
            runtime: runtime.transpose()?,
            env: (variables.map(|(name, value)| (name.into(), value.into()))).collect(),
            entrypoint: config.entrypoint,
            cmd: config.cmd,
            labels: config.labels,
            working_dir: config.working_dir,
            ..Image::default()
        })
    }

    /// A node may run a program for another processor by emulation, but Delve cannot trace it there.
    fn wrong_processor(&self, runtime: Runtime, image: &Image) -> Option<String> {
        let nodes = &self.options.nodes.platforms;
        let own: Platform = image.go_architecture()?.parse().ok()?;
        let fits = nodes.is_empty() || nodes.iter().any(|node| node.suits(&own));
        (runtime == Runtime::Go && !fits).then(|| {
            let nodes = Platform::list(nodes);
            format!("Delve cannot debug a program for {own} on nodes that are {nodes}")
        })
    }
}

/// Any user may read and run the files. They keep their times, which Python's bytecode records.
fn layer_of(mut files: Vec<(String, PathBuf)>) -> Result<Layer> {
    let mut archive = tar::Builder::new(Vec::new());
    files.sort();
    for (path, source) in files {
        let file = fs_err::File::open(source)?;
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&file.metadata()?);
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, path.trim_start_matches('/'), file)?;
    }
    Ok(Layer {
        archive: archive.into_inner()?,
        instructions: String::new(),
        tag_suffix: "-debug",
    })
}
