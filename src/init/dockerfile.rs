//! What one Dockerfile seems to build, and from which folder.

use std::collections::BTreeSet;
use std::path::Path;

use super::names::{self, is_in};
use super::paths;
use crate::build::dockerfile::{self as syntax, CopySource, Frontend};
use crate::config::model::{Artifact, DockerBuild};
use crate::error::{Error, Result};
use crate::image::Reference;
use crate::location::{Location, absolute};

/// Folders that hold a Dockerfile and none of its sources.
const PACKAGING: &str = "docker dockerfiles container containers image images build package \
    packaging deploy deployment deployments ci";
/// Folders whose name says nothing about the program in them.
const NAMELESS: &str = "src source cmd dev development local prod production";

/// Which of a program's Dockerfiles this is. The earlier, the likelier the manifests are meant for it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    Plain,
    Development,
    Production,
    Other,
    /// For tests or builds, so no service.
    Tool,
}

impl Variant {
    fn of(word: &str) -> Option<Self> {
        Some(match word {
            "dockerfile" | "containerfile" => Self::Plain,
            "dev" | "development" | "local" => Self::Development,
            "prod" | "production" | "release" => Self::Production,
            "debug" | "staging" | "multi" | "arch" | "multiarch" | "alpine" | "slim" | "ubi"
            | "distroless" | "arm" | "arm64" | "amd64" | "windows" | "linux" | "goreleaser"
            | "jvm" | "native" | "run" => Self::Other,
            "test" | "tests" | "e2e" | "ci" | "lint" | "base" | "build" | "builder" | "bundle" => {
                Self::Tool
            }
            _ => return None,
        })
    }
}

#[derive(Clone)]
pub struct Dockerfile {
    pub path: String,
    pub context: String,
    /// The words of the name in `api.Dockerfile` or `Dockerfile.api`.
    pub own_name: Vec<String>,
    /// The words of its folder's name, or at the top of the project's.
    pub folder_name: Vec<String>,
    pub variant: Variant,
    pub stages: Vec<String>,
    /// The names of the images that it starts from.
    pub bases: BTreeSet<String>,
    /// What stands in the way of a build with no arguments.
    pub obstacle: Option<String>,
}

impl Dockerfile {
    pub fn read(path: &str, project: &str) -> Result<Self> {
        let file = absolute(path);
        let parsed = syntax::Dockerfile::parse(&crate::text::read_dockerfile(&file)?);
        let stages = parsed.stage_names();
        if stages.is_empty() {
            return Err(Error::new("there is no `FROM`").at(&Location::of_file(&file)));
        }
        let (arguments, known_bases) = Default::default();
        let reading = parsed.read(&arguments, None, &known_bases, Frontend::BuildKit);
        let bases = parsed.bases(&arguments);
        let bases: Vec<_> = bases.iter().map(|it| Reference::parse(it).ok()).collect();

        let words = names::words(paths::last(path));
        let variants = words.iter().filter_map(|word| Variant::of(word));
        let in_folder = names::words(paths::last(paths::parent(path)));
        let in_folder = Variant::of(&in_folder.concat()).filter(|_| in_folder != ["build"]);
        let variant = variants.chain(in_folder).max().unwrap_or(Variant::Plain);
        let own_name = words.iter().filter(|word| Variant::of(word).is_none());
        let own_name: Vec<_> = own_name.cloned().collect();
        let mut folders = paths::parts(paths::parent(path)).rev();
        let folder = folders.find(|it| !is_one_of(PACKAGING, it) && !is_one_of(NAMELESS, it));

        let context = context(path, &own_name.join("-"), &reading.copied_anywhere);
        let mut needed = reading
            .sources
            .iter()
            .filter(|it| !it.is_mount && !is_wild(it));
        let obstacle = match needed.find(|source| !is_present(source, &context)) {
            _ if bases.contains(&None) => Some("its `FROM` needs a build argument".into()),
            Some(source) => Some(format!(
                "it copies `{}`, which is not there",
                source.pattern
            )),
            None => None,
        };
        Ok(Self {
            path: path.to_owned(),
            context,
            own_name,
            folder_name: names::words(folder.unwrap_or(project)),
            variant,
            stages: stages.into_iter().flatten().collect(),
            bases: bases.into_iter().flatten().map(|it| it.name).collect(),
            obstacle,
        })
    }

    pub fn name(&self) -> &[String] {
        match self.own_name.is_empty() {
            true => &self.folder_name,
            false => &self.own_name,
        }
    }

    /// Whether the two are variants, such as `Dockerfile` and `Dockerfile.dev`.
    pub fn builds_same_as(&self, other: &Self) -> bool {
        self.name() == other.name()
            && (self.context == other.context
                || paths::parent(&self.path) == paths::parent(&other.path))
    }

    /// Among variants, the least comes first.
    pub fn preference(&self) -> impl Ord + use<> {
        let is_tool = self.variant == Variant::Tool;
        (
            is_tool,
            self.obstacle.is_some(),
            self.variant,
            self.path.len(),
        )
    }

    pub fn artifact(&self, image: &str) -> Artifact {
        artifact(image, &self.path, &self.context)
    }
}

pub fn artifact(image: &str, dockerfile: &str, context: &str) -> Artifact {
    let from_context = paths::relative(dockerfile, context);
    Artifact {
        image: image.into(),
        context: context.into(),
        docker: Some(DockerBuild {
            dockerfile: from_context.as_deref().unwrap_or(dockerfile).into(),
            ..DockerBuild::default()
        }),
        ..Artifact::default()
    }
}

/// The nearest folder that has the most of what the Dockerfile copies.
fn context(path: &str, own_name: &str, sources: &[CopySource]) -> String {
    let folder = paths::parent(path);
    let named: Vec<_> = sources.iter().filter(|it| !it.pattern.is_empty()).collect();
    let takes_all = named.len() < sources.len();
    let mut folders: Vec<_> = paths::upwards(folder).map(str::to_owned).collect();
    if !own_name.is_empty() {
        let own = folders.iter().map(|it| paths::join(it, own_name));
        folders.extend(Vec::from_iter(own.filter(|it| Path::new(it).is_dir())));
    }
    let rank = |context: &String| {
        let missing = named.iter().filter(|it| !is_present(it, context)).count();
        // `COPY . .` in `docker/Dockerfile` does not mean the folder `docker`.
        (missing, takes_all && has_no_sources(context))
    };
    (folders.into_iter().min_by_key(rank)).unwrap_or_else(|| folder.to_owned())
}

fn has_no_sources(folder: &str) -> bool {
    let is_source = |name: String| {
        !name.starts_with('.') && !name.contains("dockerfile") && !name.contains("containerfile")
    };
    folder != "."
        && (is_one_of(PACKAGING, paths::last(folder))
            || is_one_of(PACKAGING, paths::last(paths::parent(folder)))
                && !names_in(folder).any(|name| is_source(name.to_lowercase())))
}

fn is_one_of(list: &str, folder_name: &str) -> bool {
    is_in(list, folder_name.to_lowercase().trim_start_matches('.'))
}

fn is_wild(source: &CopySource) -> bool {
    source.pattern.contains(['*', '?', '['])
}

/// A pattern is followed as far as its first part with a wildcard.
fn is_present(source: &CopySource, context: &str) -> bool {
    let Some(wildcard) = source.pattern.find(['*', '?', '[']) else {
        return Path::new(context).join(&source.pattern).exists();
    };
    let start = source.pattern[..wildcard].rfind('/').map_or(0, |it| it + 1);
    let (folder, rest) = source.pattern.split_at(start);
    let part = CopySource {
        pattern: rest.split('/').next().unwrap_or(rest).to_owned(),
        ..CopySource::default()
    };
    let pattern = part.to_pattern();
    names_in(&paths::join(context, folder)).any(|name| pattern.matches(&name))
}

fn names_in(folder: &str) -> impl Iterator<Item = String> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned())
}
