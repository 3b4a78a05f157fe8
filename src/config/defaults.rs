//! Fills in defaults. This runs after profiles, so their patches cannot address a default.

use super::model::*;
use crate::yaml::Node;

/// The defaults that `diagnose` shows.
pub fn fill(config: &mut Config, tree: &Node) {
    let build = &mut config.build;
    if build.google_cloud_build.is_none() && build.cluster.is_none() {
        build.local.get_or_insert_default();
    }
    if build.tag_policy == TagPolicy::default() {
        build.tag_policy.git_commit = Some(GitTagger::default());
    }
    for artifact in &mut build.artifacts {
        fill_artifact(artifact, build.cluster.is_some());
    }
    for test in &mut config.test {
        or(&mut test.context, ".");
    }
    for forward in &mut config.port_forward {
        or(&mut forward.address, "127.0.0.1");
        if let Some(port) = forward.port.number().filter(|port| *port != 0) {
            forward.port = Port::Number(port);
            forward.local_port = forward
                .local_port
                .filter(|local| *local != 0)
                .or(Some(port));
        }
    }
    config.deploy.logs.prefix.get_or_insert_default();
    config.manifests.order = written_order(tree);
}

/// Gives a module the manifests and deployer that it does not name. Skaffold does this only for
/// a `lone` module; in `devloop/v1` any module's manifests are deployed.
pub fn imply_pipeline(config: &mut Config, lone: bool, native: bool) {
    let (manifests, deploy) = (&mut config.manifests, &mut config.deploy);
    if let Some(kustomize) = manifests
        .kustomize
        .as_mut()
        .filter(|section| section.paths.is_empty())
    {
        kustomize.paths.push(".".into());
    }
    let plain = !manifests.raw_yaml.is_empty();
    let built = manifests.kustomize.is_some() || !manifests.flux.is_empty();
    let any = plain || built || manifests.helm.is_some() || !manifests.kpt.is_empty();
    let elsewhere = deploy.docker.is_some() || deploy.cloudrun.is_some();
    let no_deployer = !elsewhere && deploy.helm.is_none() && deploy.kpt.is_none();
    if lone && !any && !elsewhere && deploy.helm.is_none() {
        manifests.raw_yaml.push("k8s/*.yaml".into());
    }
    let as_skaffold = lone && (no_deployer || plain && deploy.cloudrun.is_none());
    let as_devloop = native && (any && no_deployer || (plain || built) && !elsewhere);
    if as_skaffold || as_devloop {
        deploy.kubectl.get_or_insert_default();
    }
}

/// Removes the manifests that no deployer applies, and returns whether there were any.
pub fn drop_undeployed(config: &mut Config) -> bool {
    let (manifests, deploy) = (&mut config.manifests, &config.deploy);
    let elsewhere = deploy.docker.is_some() || deploy.cloudrun.is_some() || deploy.kpt.is_some();
    if deploy.kubectl.is_some() || elsewhere {
        return false;
    }
    let before = manifests.clone();
    manifests.raw_yaml.clear();
    manifests.flux.clear();
    manifests.kustomize = None;
    if deploy.helm.is_none() {
        manifests.helm = None;
    }
    *manifests != before
}

fn written_order(tree: &Node) -> Vec<Source> {
    let written = tree.get("manifests").and_then(Node::as_map);
    let mut order = Source::ALL.to_vec();
    order.sort_by_key(|source| {
        let position = written.and_then(|map| map.iter().position(|(key, _)| key == source.key()));
        position.unwrap_or(usize::MAX)
    });
    order
}

fn fill_artifact(artifact: &mut Artifact, in_cluster: bool) {
    or(&mut artifact.context, ".");
    fill_sync(artifact);
    for required in &mut artifact.requires {
        if required.alias.is_empty() {
            required.alias.clone_from(&required.image);
        }
    }
    let Artifact {
        docker,
        bazel,
        ko,
        jib,
        kaniko,
        buildpacks,
        custom,
        ..
    } = artifact;
    let chosen =
        docker.is_some() || bazel.is_some() || ko.is_some() || jib.is_some() || kaniko.is_some();
    if let Some(custom) = custom {
        custom
            .dependencies
            .get_or_insert_with(|| CustomDependencies {
                paths: vec![".".into()],
                ..Default::default()
            });
    } else if let Some(buildpacks) = buildpacks {
        fill_buildpacks(buildpacks);
    } else if !chosen && in_cluster {
        kaniko.get_or_insert_default();
    } else if !chosen {
        docker.get_or_insert_default();
    }
    if let Some(docker) = docker {
        or(&mut docker.dockerfile, "Dockerfile");
    }
    if let Some(kaniko) = kaniko {
        or(&mut kaniko.dockerfile, "Dockerfile");
    }
}

fn fill_sync(artifact: &mut Artifact) {
    if artifact.buildpacks.is_some() {
        artifact.sync.get_or_insert_default();
    }
    let Some(sync) = &mut artifact.sync else {
        return;
    };
    if !sync.manual.is_empty() || !sync.infer.is_empty() || sync.auto.is_some() {
        return;
    }
    if artifact.jib.is_some() || artifact.buildpacks.is_some() {
        sync.auto = Some(true);
    } else {
        sync.infer.push("**/*".into());
    }
}

fn fill_buildpacks(build: &mut BuildpacksBuild) {
    or(&mut build.project_descriptor, "project.toml");
    build.dependencies.get_or_insert_with(|| PathDependencies {
        paths: vec![".".into()],
        ignore: Vec::new(),
    });
    if build.builder.is_none() && build.buildpacks.is_empty() {
        build.builder = Some("gcr.io/buildpacks/builder:v1".into());
        build.trust_builder = true;
    }
}

fn or(text: &mut Text, default: &str) {
    if text.is_empty() {
        *text = default.into();
    }
}
