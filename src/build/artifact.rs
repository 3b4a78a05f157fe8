//! The project's artifacts, with all that their modules and the flags decide worked in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::builders::Recipe;
use super::platforms::{self, Platform};
use super::{Options, tags};
use crate::config::model::{self, Hooks, HostHook, LocalBuild, TagPolicy};
use crate::config::{Module, Project};
use crate::error::{Error, Result};
use crate::image::Reference;
use crate::location::Location;

pub struct Artifact {
    /// Its `image`, as written.
    pub name: String,
    pub at: Location,
    pub reference: Reference,
    /// An index into the project's modules.
    pub module: usize,
    pub context: PathBuf,
    /// Skaffold makes the paths of required files absolute, and leaves the first file's as written.
    pub is_spelled_relative: bool,
    pub recipe: Recipe,
    pub runtime_type: Option<model::Text>,
    /// Each alias, with the index of the artifact that it stands for.
    pub requires: Vec<(String, usize)>,
    /// The other artifacts whose images it starts from by name, without requiring them.
    pub named_bases: Vec<usize>,
    pub hooks: Hooks<HostHook>,
    pub tag_policy: TagPolicy,
    pub platforms: Vec<Platform>,
    pub push: bool,
    /// It has `sync.auto`.
    pub syncs_automatically: bool,
    pub local: LocalBuild,
}

impl Artifact {
    /// The artifacts that are built first, and whose new images make this one due.
    pub fn built_from(&self) -> impl Iterator<Item = usize> {
        let required = self.requires.iter().map(|(_, index)| index);
        required.chain(&self.named_bases).copied()
    }
}

/// In declared order.
pub fn collect(
    project: &Project,
    options: &Options,
    notices: &mut Vec<String>,
) -> Result<Vec<Artifact>> {
    let modules = project.modules.iter().enumerate();
    let all: Vec<_> = modules
        .flat_map(|(index, module)| {
            module
                .config
                .build
                .artifacts
                .iter()
                .map(move |written| (index, written))
        })
        .collect();
    let chosen = choose(
        &all.iter().map(|(_, written)| *written).collect::<Vec<_>>(),
        &options.only,
    )?;
    let chosen: Vec<_> = chosen.into_iter().map(|index| all[index]).collect();
    let position = |name: &str| {
        chosen
            .iter()
            .position(|(_, other)| other.image.as_str() == name)
    };
    let artifact = |(index, written): &(usize, &model::Artifact)| {
        let module = &project.modules[*index];
        let build = &module.config.build;
        tags::check(&build.tag_policy)?;
        let local = build.local.clone().unwrap_or_default();
        let is_remote = build.cluster.is_some() || build.google_cloud_build.is_some();
        let has_registry =
            options.pushes_by_default || (is_remote && !options.repo.repo.is_empty());
        let push = options.push.or(local.push).unwrap_or(has_registry);
        let requires = written
            .requires
            .iter()
            .filter_map(|required| Some((required.alias.clone(), position(&required.image)?)));
        let sub_path = written
            .kaniko
            .as_ref()
            .and_then(|kaniko| kaniko.context_sub_path.as_ref());
        Ok(Artifact {
            name: written.image.to_string(),
            at: written.image.at.clone(),
            reference: Reference::parse(&written.image)
                .map_err(|error| error.at(&written.image.at))?,
            module: *index,
            context: module.path(
                Path::new(written.context.as_str()).join(sub_path.map_or("", |path| path.as_str())),
            ),
            is_spelled_relative: module.file == project.file
                && Path::new(written.context.as_str()).is_relative(),
            recipe: Recipe::of(written),
            runtime_type: written.runtime_type.clone(),
            requires: requires.collect(),
            named_bases: Vec::new(),
            hooks: written.hooks.clone(),
            tag_policy: build.tag_policy.clone(),
            platforms: platforms_of(written, module, push, options, notices)?,
            push,
            syncs_automatically: (written.sync.as_ref()).is_some_and(|it| it.auto == Some(true)),
            local,
        })
    };
    chosen.iter().map(artifact).collect()
}

/// Says what becomes of settings for builds in a cluster or a cloud.
pub fn remote_build_notices(project: &Project) -> Vec<String> {
    let builds = || {
        project
            .modules
            .iter()
            .map(|module| &module.config.build)
            .filter(|build| !build.artifacts.is_empty())
    };
    let notices = [
        (
            builds().any(|build| build.google_cloud_build.is_some()),
            "`build.googleCloudBuild` has no effect: devloop builds with your own Docker, and Dockerfiles with BuildKit",
        ),
        (
            builds().any(|build| build.cluster.is_some()),
            "`build.cluster` has no effect: devloop builds with your own Docker, or with the buildx builder that --builder names",
        ),
        (
            builds()
                .flat_map(|build| &build.artifacts)
                .any(|artifact| artifact.kaniko.is_some()),
            "Building with BuildKit in place of kaniko; of its settings, only dockerfile, target, buildArgs, label and contextSubPath apply",
        ),
    ];
    notices
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, text)| text.to_owned())
        .collect()
}

/// The indexes of the artifacts that `only` names and of all that they require.
fn choose(all: &[&model::Artifact], only: &[String]) -> Result<BTreeSet<usize>> {
    let names = all.iter().map(|artifact| artifact.image.as_str());
    let mut chosen = BTreeSet::new();
    for (index, name) in names.enumerate() {
        if only.is_empty() || only.iter().any(|part| name.contains(part)) {
            add_with_required(index, all, &mut Vec::new(), &mut chosen)?;
        }
    }
    Ok(chosen)
}

fn add_with_required(
    index: usize,
    all: &[&model::Artifact],
    trail: &mut Vec<usize>,
    chosen: &mut BTreeSet<usize>,
) -> Result<()> {
    if chosen.contains(&index) {
        return Ok(());
    }
    trail.push(index);
    for required in all[index].requires.iter().map(|required| &required.image) {
        let Some(next) = all.iter().position(|other| other.image == *required) else {
            let error = Error::new(format!("no artifact is named `{required}`")).at(&required.at);
            return Err(error
                .suggest(required, all.iter().map(|other| &other.image))
                .hint("if another module builds it, list that module under `requires`"));
        };
        if let Some(start) = trail.iter().position(|earlier| *earlier == next) {
            let circle: Vec<_> = trail[start..]
                .iter()
                .chain([&next])
                .map(|index| all[*index].image.as_str())
                .collect();
            return Err(Error::new(format!(
                "these artifacts require each other: {}",
                circle.join(" -> ")
            ))
            .at(&required.at));
        }
        add_with_required(next, all, trail, chosen)?;
    }
    trail.pop();
    chosen.insert(index);
    Ok(())
}

fn platforms_of(
    written: &model::Artifact,
    module: &Module,
    push: bool,
    options: &Options,
    notices: &mut Vec<String>,
) -> Result<Vec<Platform>> {
    let (name, at) = (&written.image, &written.image.at);
    let wanted = match &options.platforms[..] {
        [] => Platform::parse_all(&module.config.build.platforms)?,
        given => given.to_vec(),
    };
    let allowed = Platform::parse_all(&written.platforms)?;
    let wanted = platforms::narrow(&wanted, &allowed).ok_or_else(|| {
        Error::new(format!(
            "{name} can be built only for {}, not for {}",
            Platform::list(&allowed),
            Platform::list(&wanted)
        ))
        .at(at)
    })?;
    let mut nodes = options.nodes.platforms.clone();
    // An image is for Linux unless its owner says otherwise, or no node could run it.
    if wanted.is_empty() && !nodes.iter().all(Platform::is_windows) {
        nodes.retain(|platform| !platform.is_windows());
    }
    let mut note_mismatch = |built: &[Platform]| {
        let (built, nodes) = (Platform::list(built), Platform::list(&nodes));
        notices.push(format!(
            "{name} is built for {built}, but the cluster's nodes run {nodes}"
        ));
    };
    let native = [Platform::native()];
    // With a platform, pack insists on a builder that a registry has for just that platform.
    if wanted.is_empty() && written.buildpacks.is_some() {
        if nodes.iter().any(|node| !node.suits(&native[0])) {
            note_mismatch(&native);
        }
        return Ok(Vec::new());
    }
    let mut platforms = platforms::narrow(&wanted, &nodes).unwrap_or_else(|| {
        note_mismatch(&wanted);
        wanted.clone()
    });
    if wanted.is_empty() && written.bazel.is_some() && platforms.len() > 1 {
        platforms::keep_one(&mut platforms);
        note_mismatch(&platforms);
    }
    if platforms.len() > 1 && (options.one_platform || !push) {
        platforms::keep_one(&mut platforms);
        if !options.one_platform {
            notices.push(format!(
                "{name} is not pushed, so it is built only for {}",
                Platform::list(&platforms)
            ));
        }
    }
    Ok(platforms)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(graph: &[(&str, &str)], only: &[&str]) -> Result<Vec<usize>, String> {
        let artifact = |(name, requires): &(&str, &str)| model::Artifact {
            image: (*name).into(),
            requires: requires
                .split_whitespace()
                .map(|image| model::RequiredArtifact {
                    image: image.into(),
                    ..Default::default()
                })
                .collect(),
            ..Default::default()
        };
        let all: Vec<_> = graph.iter().map(artifact).collect();
        let only: Vec<_> = only.iter().map(|part| part.to_string()).collect();
        choose(&Vec::from_iter(&all), &only)
            .map(Vec::from_iter)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_chosen_artifact_brings_what_it_requires() {
        let graph = [
            ("web", "libs base"),
            ("db", ""),
            ("libs", "base"),
            ("base", ""),
        ];
        assert_eq!(chosen(&graph, &[]), Ok(vec![0, 1, 2, 3]));
        assert_eq!(chosen(&graph, &["we"]), Ok(vec![0, 2, 3]));
        assert_eq!(chosen(&graph, &["api"]), Ok(vec![]));
    }

    #[test]
    fn a_broken_graph_is_refused() {
        assert_eq!(
            chosen(&[("a", "b"), ("b", "c"), ("c", "b")], &[]),
            Err("these artifacts require each other: b -> c -> b".into())
        );
        assert_eq!(
            chosen(&[("a", "z")], &[]),
            Err("no artifact is named `z`".into())
        );
    }
}
