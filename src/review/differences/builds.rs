//! The differences in `build`.

use super::Differences;
use crate::config::model::Artifact;
use crate::config::{Module, Project};
use crate::error::Error;

const KANIKO_FIELDS_USED: [&str; 5] = [
    "dockerfile",
    "target",
    "buildArgs",
    "label",
    "contextSubPath",
];
/// What a shell reads otherwise than a split at spaces does.
const SHELL_SYNTAX: &str = "|&;<>()$`\\\"'*?[#~";

pub fn compare(module: &Module, all: &mut Differences) {
    let build = &module.config.build;
    if build.artifacts.is_empty() {
        return;
    }
    for field in ["build.googleCloudBuild", "build.cluster"] {
        if let Some(section) = module.written(field) {
            let error = Error::new(format!(
                "`{field}` has no effect: devloop builds with your own Docker"
            ));
            let hint =
                "start Docker and log in to the registry, or name a buildx builder with --builder";
            all.without_effect.push(error.at(&section.at).hint(hint));
        }
    }
    let own = build
        .artifacts
        .iter()
        .flat_map(|artifact| &artifact.platforms);
    if let Some(platform) = build.platforms.iter().chain(own).next() {
        let error =
            Error::new("on a cluster of mixed platforms, devloop adds no node affinity by default");
        let hint = "build for every platform of its nodes, or pass --enable-platform-node-affinity";
        all.deliberate.push(error.at(&platform.at).hint(hint));
    }
    for (index, artifact) in build.artifacts.iter().enumerate() {
        compare_artifact(module, &format!("build.artifacts.{index}"), artifact, all);
    }
}

fn compare_artifact(module: &Module, path: &str, artifact: &Artifact, all: &mut Differences) {
    let written = |field: &str| module.written(&format!("{path}.{field}"));
    for (field, program) in [("ko", "ko"), ("buildpacks", "pack")] {
        if let Some(section) = written(field) {
            let error = Error::new(format!(
                "`{field}` runs `{program}`, which Skaffold has built in"
            ));
            let hint = format!("install `{program}` wherever this is built");
            all.deliberate.push(error.at(&section.at).hint(hint));
        }
    }
    if let Some(section) = written("kaniko") {
        let error = Error::new("devloop builds this Dockerfile with BuildKit, not kaniko");
        all.deliberate
            .push(error.at(&section.at).hint("try it with `devloop build`"));
        let entries = section.as_map().into_iter().flat_map(|map| &map.0);
        for entry in entries.filter(|it| !KANIKO_FIELDS_USED.contains(&&*it.key.text)) {
            let error = Error::new(format!("`kaniko.{}` has no effect", entry.key.text));
            let hint = "if the image needs it, use the `docker` builder and its `cliFlags`";
            all.without_effect.push(error.at(&entry.key_at).hint(hint));
        }
    }
    if let Some(command) = written("custom.dependencies.command")
        && (command.as_str()).is_some_and(|line| line.contains(|c| SHELL_SYNTAX.contains(c)))
    {
        let error = Error::new("a shell runs this command, where Skaffold splits it at spaces");
        let hint = "move it into a script, which both tools run alike";
        all.deliberate.push(error.at(&command.at).hint(hint));
    }
    if let Some(required) = artifact.requires.first()
        && artifact.docker.is_some()
        && module.config.build.tag_policy.input_digest.is_some()
    {
        let error = Error::new(
            "`inputDigest` also tags an image that starts `FROM` this one, where Skaffold gives `latest`",
        );
        let hint = "take its tag from `devloop build --file-output`";
        all.deliberate.push(error.at(&required.image.at).hint(hint));
    }
}

/// Skaffold builds one artifact at a time unless a module says otherwise.
pub fn concurrency(project: &Project) -> Option<Error> {
    let modules = || (project.modules.iter()).filter(|it| !it.config.build.artifacts.is_empty());
    let locals = || modules().filter_map(|it| Some((it, it.config.build.local.as_ref()?)));
    let count: usize = locals()
        .map(|(it, _)| it.config.build.artifacts.len())
        .sum();
    if count < 2 || locals().any(|(_, local)| local.concurrency.is_some()) {
        return None;
    }
    let (module, _) = locals().find(|(module, _)| !module.native)?;
    let error = Error::new("artifacts build side by side, where Skaffold builds one at a time");
    let hint = "if their builds share files, set `build.local.concurrency: 1`";
    Some(error.at(module.place_of("build.artifacts")).hint(hint))
}
