//! Everything that has moved in Skaffold's schema, oldest first. Added fields need no row.

use super::reshape::{self, Reshape};

pub struct Row {
    /// The last version that had the field.
    pub last: &'static str,
    /// Where the other paths start. `*` is each item of a list.
    pub scope: &'static str,
    pub field: &'static str,
    pub change: Change,
}

#[derive(Clone, Copy)]
pub enum Change {
    /// Moves there, joining what is there already.
    To(&'static str),
    /// Becomes the only item of that list.
    ToList(&'static str),
    /// Becomes that field, through a function.
    Into(&'static str, Reshape),
    /// Has no effect any more.
    Gone,
}

use Change::{Gone, Into, To, ToList};

const fn row(last: &'static str, scope: &'static str, field: &'static str, change: Change) -> Row {
    Row {
        last,
        scope,
        field,
        change,
    }
}

const ARTIFACT: &str = "build.artifacts.*";
const RELEASE: &str = "deploy.helm.releases.*";

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("v1alpha1", "build",  "tagPolicy",         Into("tagPolicy", reshape::tag_policy)),
    row("v1alpha1", ARTIFACT, "dockerfilePath",    To("docker.dockerfilePath")),
    row("v1alpha1", ARTIFACT, "buildArgs",         To("docker.buildArgs")),
    row("v1alpha1", "deploy", "name",              Gone),
    row("v1alpha1", "deploy.kubectl.manifests.*", "parameters", Gone),
    row("v1alpha1", "deploy.kubectl", "manifests", Into("manifests", reshape::manifest_groups)),
    row("v1alpha2", RELEASE,  "valuesFilePath",    ToList("valuesFiles")),
    row("v1alpha2", "build.kaniko", "gcsBucket",   To("buildContext.gcsBucket")),
    row("v1alpha3", ARTIFACT, "imageName",         To("image")),
    row("v1alpha3", ARTIFACT, "workspace",         To("context")),
    row("v1alpha3", ARTIFACT, "docker.dockerfilePath", To("docker.dockerfile")),
    row("v1alpha3", "build.local", "skipPush",     Into("push", reshape::skip_push)),
    row("v1alpha3", "deploy.kustomize", "kustomizePath", To("path")),
    row("v1alpha5", "build",  "acr",               Gone),
    row("v1beta6",  "build",  "kaniko",            Into("cluster", reshape::kaniko)),
    row("v1beta8",  ARTIFACT, "plugin",            Into("docker", reshape::plugin)),
    row("v1beta8",  "build",  "executionEnvironment", Into("local", reshape::plugin)),
    row("v1beta9",  ARTIFACT, "sync",              Into("sync", reshape::sync_map)),
    row("v1beta13", ARTIFACT, "jibMaven.module",   To("jibMaven.project")),
    row("v1beta13", ARTIFACT, "jibMaven",          Into("jib", reshape::jib_maven)),
    row("v1beta13", ARTIFACT, "jibGradle",         Into("jib", reshape::jib_gradle)),
    row("v2alpha1", ARTIFACT, "kaniko.buildContext", Into("kaniko.initImage", reshape::kaniko_context)),
    row("v2alpha2", ARTIFACT, "buildpack.forcePull", Gone),
    row("v2alpha2", "deploy.kustomize", "path",    ToList("paths")),
    row("v2beta3",  RELEASE,  "values",            To("artifactOverrides")),
    row("v2beta4",  ARTIFACT, "buildpack",         To("buildpacks")),
    row("v2beta4",  "build.cluster", "pullSecret", To("pullSecretPath")),
    row("v2beta8",  ARTIFACT, "kaniko.flags",      Gone),
    row("v2beta8",  ARTIFACT, "sync.auto",         Into("sync.auto", reshape::auto_sync)),
    row("v2beta12", RELEASE,  "remote",            Into("remoteChart", reshape::remote_chart)),
    row("v2beta16", ARTIFACT, "docker.secret.dst", Gone),
    row("v2beta22", ARTIFACT, "docker.secret",     ToList("docker.secrets")),
    row("v2beta27", ARTIFACT, "ko.platforms",      To("platforms")),
    row("v2beta29", "",       "deploy.kubectl.manifests", To("manifests.rawYaml")),
    row("v2beta29", "deploy", "kustomize.flags",   To("kubectl.flags")),
    row("v2beta29", "deploy", "kustomize.hooks",   To("kubectl.hooks")),
    row("v2beta29", "deploy", "kustomize.defaultNamespace", To("kubectl.defaultNamespace")),
    row("v2beta29", "",       "deploy.kustomize",  Into("manifests.kustomize", reshape::kustomize)),
    row("v2beta29", RELEASE,  "artifactOverrides", Into("setValueTemplates", reshape::artifact_overrides)),
    row("v2beta29", RELEASE,  "imageStrategy",     Into("setValueTemplates", |_, _| Ok(()))),
    row("v2beta29", "deploy.kpt", "fn",            Gone),
    row("v2beta29", "deploy.kpt", "live",          Gone),
    row("v2beta29", "deploy.kpt", "applyDir",      Gone),
    row("v3",       "",       "deploy.kubectl.remoteManifests", Into("manifests.remoteManifests", reshape::remote_manifests)),
    row("v4beta4",  ARTIFACT, "kaniko.noPush",     Gone),
    row("v4beta7",  "deploy.kpt", "false",         To("force")),
];
