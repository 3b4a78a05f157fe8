//! Skaffold's defaults for what devloop does its own way, such as building one image at a time.
//!
//! No command acts on them. `diagnose --yaml-only` prints them, because scripts read its output.

use super::model::{Artifact, CloudBuild, ClusterBuild};
use super::version::Version;
use super::{Project, Selection, tree};

const KANIKO: &str = "gcr.io/kaniko-project/executor:latest";

impl Project {
    pub fn add_skaffolds_defaults(&mut self, selection: &Selection) {
        for module in self.modules.iter_mut().filter(|module| !module.native) {
            let version = Version::named(&module.config.api_version);
            let (build, deploy) = (&mut module.config.build, &mut module.config.deploy);
            if let Some(helm) = &mut deploy.helm {
                helm.concurrency.get_or_insert(1);
            }
            if let Some(local) = &mut build.local {
                if !build.artifacts.is_empty() {
                    local.concurrency.get_or_insert(1);
                }
                let had_no_auto = version.is_ok_and(|version| version.is_at_most("v1beta4"));
                if had_no_auto && tree::get(&module.tree, "build.local").is_some() {
                    local.use_buildkit.get_or_insert(false);
                }
            }
            build
                .google_cloud_build
                .iter_mut()
                .for_each(|cloud| fill_cloud_build(cloud));
            if let Some(cluster) = &mut build.cluster {
                fill_cluster(cluster, selection);
            }
            build.artifacts.iter_mut().for_each(fill_kaniko);
        }
    }
}

fn fill_cloud_build(cloud: &mut CloudBuild) {
    or(&mut cloud.docker_image, "gcr.io/cloud-builders/docker");
    or(&mut cloud.maven_image, "gcr.io/cloud-builders/mvn");
    or(&mut cloud.gradle_image, "gcr.io/cloud-builders/gradle");
    or(&mut cloud.kaniko_image, KANIKO);
    or(&mut cloud.pack_image, "gcr.io/k8s-skaffold/pack");
    or(&mut cloud.ko_image, "gcr.io/k8s-skaffold/skaffold");
}

fn fill_cluster(cluster: &mut ClusterBuild, selection: &Selection) {
    or(
        &mut cluster.namespace,
        &selection.namespace().unwrap_or_default(),
    );
    or(&mut cluster.timeout, "20m");
    or(&mut cluster.pull_secret_mount_path, "/secret");
    if !cluster.pull_secret_path.is_empty() {
        or(&mut cluster.pull_secret_name, "kaniko-secret");
        expand_home(&mut cluster.pull_secret_path);
    }
    if let Some(docker) = &mut cluster.docker_config {
        or(&mut docker.secret_name, "docker-cfg");
        expand_home(&mut docker.path);
    }
}

fn fill_kaniko(artifact: &mut Artifact) {
    let Some(kaniko) = &mut artifact.kaniko else {
        return;
    };
    or(&mut kaniko.image, KANIKO);
    or(
        &mut kaniko.init_image,
        "gcr.io/k8s-skaffold/skaffold-helpers/busybox",
    );
    or(&mut kaniko.digest_file, "/dev/termination-log");
    or(&mut kaniko.copy_timeout, "5m");
    kaniko.copy_max_retries.get_or_insert(3);
    kaniko.build_context_compression_level.get_or_insert(1);
    if let Some(cache) = &mut kaniko.cache {
        cache.cache_run_layers.get_or_insert(true);
    }
}

fn or(text: &mut String, default: &str) {
    if text.is_empty() {
        default.clone_into(text);
    }
}

fn expand_home(path: &mut String) {
    if let (Some(rest), Some(home)) = (path.strip_prefix("~/"), std::env::home_dir()) {
        *path = home.join(rest).display().to_string();
    }
}
