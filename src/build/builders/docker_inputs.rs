//! What a build of a Dockerfile reads: its sources less `.dockerignore`, its arguments and its bases.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;
use serde_json::json;

use super::docker_files::DockerFiles;
use super::docker_flags::{CliFlags, NamedContext};
use super::docker_text::DockerText;
use super::{Job, Plan};
use crate::build::Platform;
use crate::build::dockerfile::{Copies, CopySource, Dockerfile, Frontend, Reading, Variables};
use crate::build::files::{FileSet, Ignore, Links, Precedence, Tree};
use crate::build::image_config::ImageConfig;
use crate::config::model::{BuildArgs, Text};
use crate::error::Result;
use crate::image::Reference;
use crate::location::absolute;

/// A value of `None` is taken from the environment by the builder.
pub type Arguments = BTreeMap<String, Option<String>>;

pub struct DockerInputs<'a> {
    pub dockerfile: &'a Text,
    pub arguments: &'a BuildArgs,
    pub target: Option<&'a str>,
    /// The user's own flags for `docker build`, which may set arguments, a target or more contexts.
    pub flags: CliFlags<'a>,
    /// The registry's copy of each base counts, and not the engine's.
    pub pulls: bool,
    /// A user's script runs Docker, so devloop cannot make up for what Docker misreads.
    pub is_scripted: bool,
}

/// A Dockerfile, with the values that one build gives it.
struct Request<'a> {
    dockerfile: Dockerfile,
    variables: Variables,
    target: Option<&'a str>,
    configs: HashMap<String, ImageConfig>,
}

impl Request<'_> {
    fn read(&self, more: Variables, frontend: Frontend) -> Reading {
        let variables = more.into_iter().chain(self.variables.clone()).collect();
        (self.dockerfile).read(&variables, self.target, &self.configs, frontend)
    }
}

impl<'a> DockerInputs<'a> {
    /// In the context; or else, as Skaffold allows for a shared one, in the working directory.
    fn locate(&self, job: &Job) -> PathBuf {
        let shared = |written: &str| absolute(job.options.working_dir.join(written));
        let own = absolute(job.artifact.context.join(self.dockerfile.as_str()));
        match self.flags.dockerfile() {
            Some(flagged) => shared(flagged),
            None if !own.exists() && shared(self.dockerfile).is_file() => shared(self.dockerfile),
            None => own,
        }
    }

    /// The Dockerfile, and the ignore files that may apply.
    pub fn recipes(&self, job: &Job) -> Vec<PathBuf> {
        let dockerfile = self.locate(job);
        let ignore_files = DockerFiles::ignore_paths(&dockerfile, &job.artifact.context);
        [dockerfile].into_iter().chain(ignore_files).collect()
    }

    pub fn read(&self, job: &Job) -> Result<DockerFiles> {
        let dockerfile = DockerText::read(&self.locate(job))
            .map_err(|error| error.at(&self.dockerfile.at).at(&job.artifact.at))?;
        DockerFiles::read(dockerfile, &job.artifact.context)
    }

    /// Those that devloop adds are passed only if the Dockerfile declares them.
    pub fn arguments(&self, dockerfile: &Dockerfile, job: &Job) -> Result<Arguments> {
        let required = job.artifact.requires.iter().map(|(alias, _)| {
            (
                alias.as_str(),
                job.required_as(alias)
                    .map_or_else(|| "scratch".to_owned(), Reference::to_string),
            )
        });
        let added = required.chain([("SKAFFOLD_RUN_MODE", job.options.mode.name().to_owned())]);
        let go_flags = job
            .go_flags()
            .map(|it| ("SKAFFOLD_GO_GCFLAGS", it.to_owned()));
        let mut all: Arguments = added
            .chain(go_flags)
            .filter(|(name, _)| dockerfile.declares(name))
            .map(|(name, value)| (name.to_owned(), Some(value)))
            .collect();
        let variables = job.variables();
        for (name, value) in self.arguments {
            all.insert(
                name.clone(),
                value
                    .as_ref()
                    .map(|value| value.expand(&variables))
                    .transpose()?,
            );
        }
        Ok(all)
    }

    /// The images that the build starts from or copies from, as far as the Dockerfile alone shows.
    pub fn named_images(&self, job: &Job) -> Result<BTreeSet<String>> {
        let request = self.request(&self.read(job)?, job)?;
        Ok(self.images(&request, job).0)
    }

    pub async fn plan(&self, job: &Job<'_>) -> Result<Plan> {
        let written = self.read(job)?;
        let mut request = self.request(&written, job)?;
        let bases = request.dockerfile.bases(&request.variables).into_iter();
        let configs = join_all(bases.map(|base| async {
            let config = self.config_of(&base, job).await?;
            Some((base, config))
        }));
        request.configs = configs.await.into_iter().flatten().collect();
        let reading = request.read(Variables::new(), Frontend::BuildKit);
        let mut plan = Plan {
            files: self.files(&request, &reading, &written, job).await,
            recipes: self.recipes(job),
            counted_in_tag: FileSet {
                trees: vec![tree(&reading.copied_anywhere, written.ignore.clone(), job)],
                files: vec![written.dockerfile.path.clone()],
            },
            copies: self.copies(&request, &reading),
            surely_ignored: written.ignore.clone().with(Precedence::KeptByBoth),
            in_image: reading.in_image,
            dockerfile: Some(self.dockerfile.to_string()),
            warnings: written.warnings(!self.is_scripted),
            ..Plan::default()
        };

        // Required images are in the key already, under names that no new tag changes.
        let is_required = |image: &String| {
            job.required
                .iter()
                .any(|(_, required)| required.to_string() == *image)
        };
        let (images, are_all_known) = self.images(&request, job);
        let outside = images.iter().filter(|image| !is_required(image));
        let versions = join_all(
            outside.map(|image| async move { (image.clone(), self.version_of(image, job).await) }),
        )
        .await;
        let is_unanswered = self.pulls && versions.iter().any(|(_, digest)| digest.is_none());
        plan.is_always_built = !are_all_known || is_unanswered;
        let mut values = BTreeMap::from_iter(request.variables);
        values.retain(|_, value| !is_required(value));
        plan.settings = json!({"arguments": values, "target": request.target, "images": versions, "dockerfile": self.dockerfile});
        if written.need_archive() {
            // Under the key without this mark, the cache may hold an image with the wrong files.
            plan.settings["context"] = "as BuildKit gets it".into();
        }
        if !self.pulls {
            plan.local_bases = versions;
        }
        Ok(plan)
    }

    /// Another frontend or context may change what any instruction does.
    fn copies(&self, request: &Request, reading: &Reading) -> Copies {
        let is_clear = !request.variables.contains_key("BUILDKIT_SYNTAX")
            && self.flags.contexts().into_iter().next().is_none()
            && request.read(Variables::new(), Frontend::Classic).copies == reading.copies;
        match is_clear {
            true => reading.copies.clone(),
            false => Copies::default(),
        }
    }

    fn request(&self, written: &DockerFiles, job: &Job) -> Result<Request<'a>> {
        let dockerfile = Dockerfile::parse(&written.dockerfile.text());
        Ok(Request {
            variables: self.values(&dockerfile, job)?,
            dockerfile,
            target: self.target.or(self.flags.values(&["--target"]).pop()),
            configs: HashMap::new(),
        })
    }

    async fn files(
        &self,
        request: &Request<'_>,
        reading: &Reading,
        written: &DockerFiles,
        job: &Job<'_>,
    ) -> FileSet {
        let mut sources = reading.sources.clone();
        let classic = request.read(Variables::new(), Frontend::Classic).sources;
        if classic != sources && job.uses_classic_builder().await {
            sources.extend(classic);
        }
        // Another frontend, or an image in place of a stage, may read anything.
        let mut is_unclear = request.variables.contains_key("BUILDKIT_SYNTAX");
        let mut folders = Vec::new();
        for context in self.flags.contexts() {
            is_unclear |= !matches!(context, NamedContext::Folder(_));
            if let NamedContext::Folder(folder) | NamedContext::OciLayout(folder) = context {
                folders.push(absolute(job.options.working_dir.join(folder)));
            }
        }
        sources.extend(is_unclear.then(CopySource::whole_context));
        let is_misread = self.is_scripted
            && (written.need_converting()
                || (written.has_own_ignore_file() && job.uses_classic_builder().await));
        let ignore = if is_misread {
            Ignore::default()
        } else {
            written.ignore.clone().with(Precedence::KeptByEither)
        };
        let mut files = FileSet {
            trees: vec![tree(&sources, ignore, job)],
            files: self.recipes(job),
        };
        files.extend(FileSet::named(folders, &[]));
        files
    }

    /// The images that the build needs, and whether that is sure to be all of them.
    fn images(&self, request: &Request, job: &Job) -> (BTreeSet<String>, bool) {
        let native = [Platform::native()];
        let general = request.read(Variables::new(), Frontend::BuildKit);
        // A name such as `base:$TARGETARCH` is known once the platform is.
        let platforms = match &job.artifact.platforms[..] {
            _ if !general.has_unknown_base => &[],
            [] => &native[..],
            named => named,
        };
        let (mut images, mut are_all_known) = (general.images, true);
        for platform in platforms {
            let arguments = platform
                .arguments("TARGET")
                .chain(native[0].arguments("BUILD"));
            let reading = request.read(arguments.collect(), Frontend::BuildKit);
            are_all_known &= !reading.has_unknown_base;
            images.extend(reading.images);
        }
        for context in self.flags.contexts() {
            if let NamedContext::Image(image) = context {
                images.insert(image.to_owned());
            }
        }
        (images, are_all_known)
    }

    /// The arguments as the builder will see them.
    fn values(&self, dockerfile: &Dockerfile, job: &Job) -> Result<Variables> {
        let flagged = self.flags.values(&["--build-arg"]).into_iter().map(|pair| {
            match pair.split_once('=') {
                Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                None => (pair.to_owned(), None),
            }
        });
        let all = self.arguments(dockerfile, job)?.into_iter().chain(flagged);
        let inherited =
            |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        Ok(all
            .filter_map(|(name, value)| {
                value
                    .or_else(|| inherited(&name))
                    .map(|value| (name, value))
            })
            .collect())
    }

    async fn config_of(&self, image: &str, job: &Job<'_>) -> Option<ImageConfig> {
        let mut reference = Reference::parse(image).ok()?;
        if self.pulls {
            reference = reference.pinned(&job.stores.latest_digest(&reference).await?);
        }
        job.stores.config(&reference).await
    }

    async fn version_of(&self, image: &str, job: &Job<'_>) -> Option<String> {
        if self.pulls {
            job.stores
                .latest_digest(&Reference::parse(image).ok()?)
                .await
        } else {
            job.stores.local_id(image).await
        }
    }
}

fn tree(sources: &[CopySource], ignore: Ignore, job: &Job) -> Tree {
    let include = sources.iter().flat_map(CopySource::to_patterns).collect();
    Tree::new(
        &job.artifact.context,
        include,
        Arc::new(ignore),
        Links::Context,
    )
}
