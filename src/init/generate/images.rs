//! The artifacts: one for each distinct build, and one for each service whose image lacks the
//! source that Compose mounts into it.

use std::path::{Path, PathBuf};

use super::mounts::Source;
use super::names::Names;
use super::notes::list;
use super::service::Service;
use super::{Output, relative, sync};
use crate::config::model::{Artifact, DockerBuild, RequiredArtifact};
use crate::image::Reference;
use crate::location::absolute;

/// The build argument that names the image to add the source to.
const BASE: &str = "BASE_IMAGE";

pub struct Images<'a> {
    services: &'a [Service],
    artifacts: Vec<Artifact>,
    names: Names,
}

fn without_tag(image: &str) -> Option<String> {
    Reference::parse(image).ok().map(|reference| reference.name)
}

impl<'a> Images<'a> {
    pub fn of(services: &'a [Service]) -> Self {
        Self {
            services,
            artifacts: Vec::new(),
            names: Names::default(),
        }
    }

    pub fn into_artifacts(self) -> Vec<Artifact> {
        self.artifacts
    }

    /// The image that the service's manifest names.
    pub fn add(&mut self, service: &Service, sources: &[Source], output: &mut Output) -> String {
        let builds_it = |other: &&Service| other.build.is_some() && other.image == service.image;
        let builder = match service.build {
            Some(_) => Some(service),
            None => self.services.iter().find(builds_it),
        };
        let mut index = builder.and_then(|builder| self.built_by(builder, output));
        if sources.iter().any(|source| !source.is_copied) {
            index = Some(self.with_sources(service, index, sources, output));
        }
        sync::add_rules(
            index.map(|it| &mut self.artifacts[it]),
            service,
            sources,
            output,
        );
        match index {
            Some(index) => self.artifacts[index].image.to_string(),
            None => service.image.clone().unwrap_or_default(),
        }
    }

    fn built_by(&mut self, service: &Service, output: &mut Output) -> Option<usize> {
        let mut artifact = service.build.clone()?;
        if let Some(text) = &service.inline_dockerfile {
            let path = output.add_text(service, "inline.Dockerfile", text, false).0;
            let context = absolute(output.context.root.join(&*artifact.context));
            artifact.docker.get_or_insert_default().dockerfile = relative(&path, &context).into();
        }
        if artifact.image.is_empty() {
            let is_same = |known: &Artifact| {
                (&known.context, &known.docker) == (&artifact.context, &artifact.docker)
            };
            if let Some(index) = self.artifacts.iter().position(is_same) {
                return Some(index);
            }
            artifact.image = self.name_for(service, output).into();
        }
        self.artifacts.push(artifact);
        Some(self.artifacts.len() - 1)
    }

    /// An artifact replaces its image under every tag, so it cannot have a name that is used with another.
    fn name_for(&mut self, service: &Service, output: &Output) -> String {
        let own = service.image.as_deref().and_then(without_tag);
        let is_rival = |other: &Service| {
            other.image != service.image && other.image.as_deref().and_then(without_tag) == own
        };
        let is_shared = self.services.iter().any(is_rival);
        let name = own.filter(|_| !is_shared);
        let name = name.unwrap_or_else(|| format!("{}-{}", output.project, service.label));
        self.names.unique(&name)
    }

    /// Writes a Dockerfile that adds the mounted files to the service's image.
    fn with_sources(
        &mut self,
        service: &Service,
        base: Option<usize>,
        sources: &[Source],
        output: &mut Output,
    ) -> usize {
        let context = common_folder(sources);
        let name = format!("{}/Dockerfile", service.label);
        let text = dockerfile(service, base.is_some(), sources, &context);
        let path = output.add_file(&name, text);
        let ignored = ignore_file(service, sources, &context, &output.path(""));
        output.add_file(&format!("{name}.dockerignore"), ignored);
        let notice = format!(
            "{}: {} adds {} to the image, without .git and .env files",
            service.name,
            output.relative(&path),
            list(sources.iter().map(|source| output.relative(source.path))),
        );
        output.notes.notice(notice);
        let suffix = if base.is_some() { "-dev" } else { "" };
        let image = format!("{}-{}{suffix}", output.project, service.label);
        let required = base.map(|index| RequiredArtifact {
            image: self.artifacts[index].image.clone(),
            alias: BASE.to_owned(),
        });
        self.artifacts.push(Artifact {
            image: self.names.unique(&image).into(),
            context: output.relative(&context).into(),
            docker: Some(DockerBuild {
                dockerfile: relative(&path, &context).into(),
                ..DockerBuild::default()
            }),
            requires: Vec::from_iter(required),
            ..Artifact::default()
        });
        self.artifacts.len() - 1
    }
}

fn common_folder(sources: &[Source]) -> PathBuf {
    let holds_all =
        |folder: &&Path| folder.is_dir() && sources.iter().all(|it| it.path.starts_with(folder));
    let mut ancestors = sources.iter().flat_map(|source| source.path.ancestors());
    absolute(ancestors.find(holds_all).unwrap_or(Path::new(".")))
}

fn dockerfile(service: &Service, is_built: bool, sources: &[Source], context: &Path) -> String {
    let mut text =
        "# A pod cannot mount this machine's files, so they are copied into its image.\n"
            .to_owned();
    text += &match is_built {
        true => format!("ARG {BASE}\nFROM ${BASE}\n"),
        false => format!("FROM {}\n", service.image.as_deref().unwrap_or_default()),
    };
    let user = service.container["securityContext"]["runAsUser"].as_u64();
    let user = user
        .map(|id| id.to_string())
        .or(service.runtime.user.clone());
    let user = user.filter(|user| !matches!(&**user, "" | "0" | "root"));
    let owner = user.map_or(String::new(), |user| format!(" --chown={user}"));
    // A mount below another covers it.
    let mut sources = Vec::from_iter(sources);
    sources.sort_by_key(|source| source.target.matches('/').count());
    for source in sources {
        let paths = [relative(source.path, context), source.target.to_owned()];
        let paths = paths.map(|path| path.replace('$', "\\$").replace('[', "[[]"));
        let needs_quotes =
            |path: &String| path.starts_with(['-', '[']) || path.contains(char::is_whitespace);
        text += &match paths.iter().any(needs_quotes) {
            true => format!("COPY{owner} {}\n", serde_json::json!(paths)),
            false => format!("COPY{owner} {}\n", paths.join(" ")),
        };
    }
    text
}

/// Leaves out secrets, the manifests, and the folders that other mounts cover.
fn ignore_file(service: &Service, sources: &[Source], context: &Path, manifests: &Path) -> String {
    let mut paths = vec![manifests.to_owned()];
    for source in sources {
        for mount in &service.mounts {
            let is_source = sources.iter().any(|it| it.target == mount.target);
            let below = Path::new(&mount.target).strip_prefix(source.target).ok();
            paths.extend(below.filter(|_| !is_source).map(|it| source.path.join(it)));
        }
    }
    paths.extend(service.env_files.iter().map(|file| file.path.clone()));
    paths.extend(
        service
            .mounts
            .iter()
            .filter_map(|mount| mount.secret_file())
            .cloned(),
    );
    let inside = paths
        .iter()
        .filter(|path| path.starts_with(context) && *path != context);
    let patterns = ["**/.git", "**/.env", "**/.env.*"].map(str::to_owned);
    let lines = patterns
        .into_iter()
        .chain(inside.map(|path| relative(path, context)));
    lines.map(|line| line + "\n").collect()
}
