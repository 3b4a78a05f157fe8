//! A loaded module as a config that stands alone: no profiles, no `requires`, absolute paths.

use super::model::Config;
use super::version::Version;
use super::{Module, tree, write};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::template::{self, Vars};
use crate::yaml::Node;

/// In these, `*` is each item of a list or value of a map.
const PATHS: &[&str] = &[
    "build.artifacts.*.context",
    "build.artifacts.*.buildpacks.volumes.*.host",
    "build.artifacts.*.hooks.*.*.dir",
    "build.artifacts.*.sync.hooks.*.*.host.dir",
    "build.hooks.*.*.dir",
    "test.*.context",
    "test.*.structureTests.*",
    "manifests.rawYaml.*",
    "manifests.kustomize.paths.*",
    "manifests.flux.*.file",
    "manifests.flux.*.root",
    "manifests.kpt.*",
    "manifests.hooks.*.*.host.dir",
    "*.helm.releases.*.chartPath",
    "*.helm.releases.*.valuesFiles.*",
    "*.helm.releases.*.setFiles.*",
    "deploy.*.hooks.*.*.host.dir",
];

const TEMPLATES: &[&str] = &[
    "build.tagPolicy.envTemplate.template",
    "build.artifacts.*.docker.buildArgs.*",
    "build.artifacts.*.ko.env.*",
    "build.artifacts.*.ko.flags.*",
    "build.artifacts.*.ko.labels.*",
    "build.artifacts.*.ko.ldflags.*",
    "manifests.rawYaml.*",
    "manifests.kustomize.paths.*",
    "*.helm.releases.*.name",
    "*.helm.releases.*.chartPath",
    "*.helm.releases.*.valuesFiles.*",
    "*.helm.releases.*.namespace",
    "*.helm.releases.*.version",
    "*.helm.releases.*.repo",
    "*.helm.releases.*.setValueTemplates.*",
    "deploy.kubectl.defaultNamespace",
    "portForward.*.resourceName",
    "portForward.*.namespace",
];

/// A deploy passes these on as written, so they may hold a chart's own templates. Only `diagnose`
/// fills them in, and leaves what it cannot.
const PLAIN_VALUES: &[&str] = &["*.helm.releases.*.setValues.*"];

impl Module {
    /// Prints the module. With `templates`, each template whose variables are all set is expanded.
    pub fn to_yaml(&self, templates: bool) -> Result<String> {
        let version = if self.native {
            Version::native()
        } else {
            Version::newest_skaffold()
        };
        let config = Config {
            api_version: version.to_string(),
            kind: "Config".to_owned(),
            requires: Vec::new(),
            ..self.config.clone()
        };
        let json = serde_json::to_value(config)
            .map_err(|error| Error::new(error.to_string()).at(&self.tree.at))?;
        let mut document = Node::from_json(&json, &Location::default());
        if templates {
            let fill = |text: &str| {
                let filled = template::expand(text, &Vars::new())
                    .map_err(|error| error.at(&Location::of_file(&self.file)))?;
                Ok(Some(filled).filter(|filled| !filled.contains("<no value>")))
            };
            change_each(&mut document, TEMPLATES, fill)?;
            change_each(&mut document, PLAIN_VALUES, |text| fill(text).or(Ok(None)))?;
        }
        change_each(&mut document, PATHS, |text| {
            Ok(is_relative(text).then(|| self.path(text).display().to_string()))
        })?;
        Ok(write::to_text(&document, write::Comments::default()))
    }

    /// Stops on a template that does not parse, before any work is done.
    pub(super) fn check_templates(&self) -> Result<()> {
        let mut written = self.tree.clone();
        for pattern in TEMPLATES {
            for node in tree::select(&mut written, &tree::steps(pattern)) {
                template::check(node.as_str().unwrap_or_default())
                    .map_err(|error| error.at(&node.at))?;
            }
        }
        Ok(())
    }
}

fn is_relative(path: &str) -> bool {
    !path.contains("://")
        && !["~", "git@", "github.com/"]
            .iter()
            .any(|start| path.starts_with(start))
}

fn change_each(
    document: &mut Node,
    patterns: &[&str],
    change: impl Fn(&str) -> Result<Option<String>>,
) -> Result<()> {
    for pattern in patterns {
        for node in tree::select(document, &tree::steps(pattern)) {
            if let Some(text) = node.as_str().map(&change).transpose()?.flatten() {
                *node = Node::string(text, &node.at);
            }
        }
    }
    Ok(())
}
