//! A project as an event describes it.

use super::model::Artifact;
use super::{Module, Project};
use crate::event::{ArtifactSummary, ProjectSummary};

impl Project {
    pub(super) fn summary(&self) -> ProjectSummary {
        let mut summary = ProjectSummary::default();
        for module in &self.modules {
            let (build, deploy) = (&module.config.build, &module.config.deploy);
            let artifacts = build.artifacts.iter();
            (summary.artifacts).extend(artifacts.map(|it| self.artifact_summary(module, it)));
            summary.applied_modules += usize::from(deploy.kubectl.is_some());
            summary.releases += deploy.helm.as_ref().map_or(0, |helm| helm.releases.len());
        }
        summary
    }

    fn artifact_summary(&self, module: &Module, artifact: &Artifact) -> ArtifactSummary {
        let builders = [
            ("bazel", artifact.bazel.is_some()),
            ("buildpacks", artifact.buildpacks.is_some()),
            ("custom", artifact.custom.is_some()),
            ("jib", artifact.jib.is_some()),
            ("kaniko", artifact.kaniko.is_some()),
            ("ko", artifact.ko.is_some()),
        ];
        let builder = builders.into_iter().find(|(_, is_set)| *is_set);
        let dockerfile = artifact.docker.as_ref().map(|it| &it.dockerfile);
        let dockerfile = dockerfile.or(artifact.kaniko.as_ref().map(|it| &it.dockerfile));
        ArtifactSummary {
            name: artifact.image.to_string(),
            builder: builder.map_or("docker", |(name, _)| name),
            context: self.path_for_tools(module, &artifact.context),
            dockerfile: dockerfile.map(ToString::to_string).unwrap_or_default(),
        }
    }

    /// A path in a module, in a form that also holds in the working directory.
    pub fn path_for_tools(&self, module: &Module, written: &str) -> String {
        if module.file == self.file {
            written.to_owned()
        } else {
            module.path(written).display().to_string()
        }
    }
}
