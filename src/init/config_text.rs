//! Puts what was chosen into a config, and that into words.

use super::candidate::{Candidate, Form};
use crate::config::Version;
use crate::config::model::{Config, Release, Text};
use crate::config::write::{self, Comments};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::Node;

const BETWEEN_MODULES: &str = "---\n# Deployed once the modules above have rolled out.\n";

pub fn empty(name: &str, version: Version) -> Config {
    let mut config = Config {
        api_version: version.to_string(),
        kind: "Config".to_owned(),
        ..Config::default()
    };
    config.metadata.name = (!name.is_empty()).then(|| name.into());
    config
}

pub fn add(config: &mut Config, candidate: &Candidate) {
    let (manifests, deploy) = (&mut config.manifests, &mut config.deploy);
    let path = Text::from(&*candidate.path);
    match &candidate.form {
        Form::Manifests(entries) => {
            (manifests.raw_yaml).extend(entries.iter().map(|entry| Text::from(&**entry)));
        }
        Form::Kustomization { build_args } => {
            let section = manifests.kustomize.get_or_insert_default();
            section.paths.push(path);
            if section.build_args.is_empty() {
                section.build_args = build_args.iter().map(|it| Text::from(&**it)).collect();
            }
        }
        Form::Chart { name, values_file } => {
            deploy.helm.get_or_insert_default().releases.push(Release {
                name: name.as_str().into(),
                chart_path: Some(path),
                values_files: values_file.iter().map(|it| Text::from(&**it)).collect(),
                ..Release::default()
            });
        }
    }
    // Beside another deployer, Skaffold does not imply this one.
    if deploy.helm.is_some() && *manifests != Default::default() {
        deploy.kubectl.get_or_insert_default();
    }
}

pub fn of(modules: &[Config]) -> Result<String> {
    let text = |module: &Config| {
        let json = serde_json::to_value(module).map_err(|error| Error::new(error.to_string()))?;
        let tree = Node::from_json(&json, &Location::default());
        Ok(write::to_text(&tree, Comments::default()))
    };
    let texts: Result<Vec<_>> = modules.iter().map(text).collect();
    Ok(texts?.join(BETWEEN_MODULES))
}
