//! What a project's builds need from this machine, found out without building anything.

use futures::future::join_all;

use super::builders::{Job, Recipe};
use super::files::FileSet;
use super::store::{Lookups, Stores, check_has_registry};
use super::{Builder, Engine, LocalCluster};
use crate::error::{Error, Result};
use crate::image::Reference;
use crate::program::Program;
use crate::watch::Input;

#[derive(Default)]
pub struct Needs {
    pub engine: bool,
    /// A Dockerfile is built with BuildKit, if buildx is installed.
    pub buildkit: bool,
    /// The buildx builder that the user has named.
    pub buildx_builder: Option<String>,
    /// Those that build an image or load it into the cluster, but for Docker.
    pub programs: Vec<Result<Program>>,
    /// The repositories that images are pushed to.
    pub pushes: Vec<Result<Reference>>,
}

/// The files that the builds read.
#[derive(Default)]
pub struct Sources {
    pub inputs: Vec<Input>,
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

impl Builder {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub async fn needs(&self) -> Needs {
        let batch = self.batch();
        let (stores, options) = (self.stores(&batch), &self.options);
        let mut needs = Needs::default();
        for (index, artifact) in self.artifacts.iter().enumerate() {
            let named = |name| Some(Ok(Program::new(name)));
            let (program, can_push_by_itself) = match &artifact.recipe {
                Recipe::Docker(_) => {
                    needs.buildkit |= Job::untagged(artifact, options, &stores).wants_buildkit();
                    needs.buildx_builder.clone_from(&options.buildx_builder);
                    (None, options.buildx_builder.is_some())
                }
                Recipe::Custom(_) => (None, true),
                Recipe::Ko(_) => (named("ko"), true),
                Recipe::Jib(jib) => (Some(jib.launcher(artifact)), true),
                Recipe::Buildpacks(_) => (named("pack"), false),
                Recipe::Bazel(_) => (named("bazel"), false),
            };
            needs.engine |= !(artifact.push && can_push_by_itself);
            needs.programs.extend(program);
            needs
                .pushes
                .extend(artifact.push.then(|| self.repository(index)));
        }
        if options.loads && self.artifacts.iter().any(|artifact| !artifact.push) {
            let loader = options
                .local_cluster
                .as_ref()
                .and_then(LocalCluster::program);
            needs.programs.extend(loader.map(Program::new).map(Ok));
        }
        needs
    }

    /// Gives a warning if the registry's answer leaves a doubt.
    pub async fn check_push(&self, image: &Reference) -> Result<Option<Error>> {
        check_has_registry(image).map_err(|error| error.about("cannot push an image"))?;
        self.stores(&self.batch())
            .registries
            .check_push(image)
            .await
    }

    /// Asks no registry, and runs none of the project's programs. Where only such a program could
    /// list the inputs, the whole context stands for them.
    pub async fn sources(&self) -> Sources {
        let lookups = Lookups::offline();
        let stores = Stores::new(&self.engine, &self.cache, &lookups);
        let each = self.artifacts.iter().map(async |artifact| {
            if artifact.recipe.lists_inputs_by_program() && artifact.context.is_dir() {
                return Ok((FileSet::named([artifact.context.clone()], &[]), Vec::new()));
            }
            let plan = Job::untagged(artifact, &self.options, &stores).plan().await;
            plan.map(|plan| (plan.files, plan.warnings))
        });
        let mut sources = Sources::default();
        for (artifact, listed) in self.artifacts.iter().zip(join_all(each).await) {
            match listed {
                Ok((files, warnings)) => {
                    sources.inputs.extend(files.to_watch());
                    sources.warnings.extend(warnings);
                }
                Err(error) => {
                    (sources.errors).push(error.about(format!("cannot build {}", artifact.name)))
                }
            }
        }
        sources
    }
}
