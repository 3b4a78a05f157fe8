//! Rules that the config's types cannot express, keyed by type name. The JSON Schema includes them.

use super::tree;
use super::version::Version;
use crate::error::{Error, Result};
use crate::yaml::{Entry, Node};

type Table = &'static [(&'static str, &'static [&'static str])];

const TAGGERS: &[&str] = &[
    "gitCommit",
    "sha256",
    "envTemplate",
    "dateTime",
    "customTemplate",
    "inputDigest",
];

pub const REQUIRED: Table = &[
    ("Action", &["name", "containers"]),
    ("Artifact", &["image"]),
    ("BazelBuild", &["target"]),
    ("BazelPlatform", &["platform", "target"]),
    ("BuildpacksVolume", &["host", "target"]),
    ("Container", &["name", "image"]),
    ("ContainerHook", &["command"]),
    ("CopyBackRule", &["src"]),
    ("CustomTagger", &["template"]),
    ("CustomTest", &["command"]),
    ("DockerSecret", &["id"]),
    ("EnvTagger", &["template"]),
    ("EnvVar", &["name"]),
    ("Flux", &["file"]),
    ("GitSource", &["repo"]),
    ("HostHook", &["command"]),
    ("NamedContainerHook", &["command", "podName"]),
    ("Patch", &["path"]),
    ("PortForward", &["resourceType"]),
    ("Profile", &["name"]),
    ("Release", &["name"]),
    ("RequiredArtifact", &["image"]),
    ("RequiredProfile", &["name"]),
    ("ResourceFilter", &["groupKind"]),
    ("SyncCommand", &["command"]),
    ("SyncRule", &["src", "dest"]),
    ("Test", &["image"]),
    ("Verify", &["name", "container"]),
];

/// Fields of which at most one may be set.
pub const EXCLUSIVE: Table = &[
    (
        "Artifact",
        &[
            "docker",
            "bazel",
            "ko",
            "jib",
            "kaniko",
            "buildpacks",
            "custom",
        ],
    ),
    ("Build", &["local", "googleCloudBuild", "cluster"]),
    ("CustomDependencies", &["dockerfile", "command", "paths"]),
    ("DeployHook", &["host", "container"]),
    ("DockerSecret", &["src", "env"]),
    ("ExecutionMode", &["local", "kubernetesCluster"]),
    ("FileSync", &["manual", "infer", "auto"]),
    ("Release", &["chartPath", "remoteChart"]),
    (
        "Requirement",
        &[
            "path",
            "git",
            "googleCloudStorage",
            "googleCloudBuildRepoV2",
        ],
    ),
    ("SyncHook", &["host", "container"]),
    ("TagComponent", TAGGERS),
    ("TagPolicy", TAGGERS),
    ("TestDependencies", &["command", "paths"]),
];

/// devloop's own settings. Skaffold would refuse them, and a team must be able to use both tools.
pub const NATIVE_ONLY: Table = &[
    ("Artifact", &["live"]),
    (
        "Deploy",
        &["allowedContexts", "applyMode", "continueOnError"],
    ),
    ("FileSync", &["run", "restart", "copyBack"]),
    ("HelmDeploy", &["applyWith"]),
    ("Kustomize", &["renderer", "binary"]),
    ("Manifests", &["flux"]),
    ("Metadata", &["projectId"]),
];

pub fn fields(table: Table, name: &str) -> &'static [&'static str] {
    table
        .iter()
        .find(|(listed, _)| *listed == name)
        .map_or(&[], |(_, fields)| fields)
}

fn written<'a>(node: &'a Node, fields: &'a [&str]) -> impl Iterator<Item = &'a Entry> {
    let entries = node.as_map().into_iter().flat_map(|map| &map.0);
    entries.filter(|entry| fields.contains(&&*entry.key.text) && !tree::is_blank(&entry.value))
}

/// Refuses devloop's own settings in Skaffold's schema.
pub fn check_version(name: &str, node: &Node, version: Version) -> Result<()> {
    match written(node, fields(NATIVE_ONLY, name)).next() {
        Some(entry) if version != Version::native() => Err(Error::new(format!(
            "unknown field `{}` in {version}",
            entry.key.text
        ))
        .at(&entry.key_at)
        .note(format!("it is a setting of {}", Version::native()))
        .hint(
            "use its flag or DEVLOOP_ variable, or move over with `devloop fix -o devloop.yaml`",
        )),
        _ => Ok(()),
    }
}

/// Finds a missing or conflicting field in a section. This runs after profiles, which can fix
/// either.
pub fn problem(name: &str, node: &Node) -> Option<Error> {
    let absent = |field: &&&str| node.get(field).is_none_or(tree::is_blank);
    if let Some(field) = fields(REQUIRED, name).iter().find(absent) {
        return Some(Error::new(format!("`{field}` is missing here")).at(&node.at));
    }
    let mut chosen = written(node, fields(EXCLUSIVE, name));
    let (first, second) = (chosen.next()?, chosen.next()?);
    let message = format!(
        "`{}` cannot be used together with `{}`",
        second.key.text, first.key.text
    );
    Some(
        Error::new(message)
            .at(&second.key_at)
            .hint("keep one of them"),
    )
}
