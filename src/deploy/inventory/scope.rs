//! Works out which deployment a command is about, from its config, flags and variables.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::config::model::Text;
use crate::config::{Module, Project};
use crate::deploy::identity::config_and_folder;
use crate::deploy::parts::ModulePlan;
use crate::deploy::{Options, Settings};
use crate::plan::ownership::{Declared, DeploymentKey, Scope, TemplateValue};
use crate::template::Vars;

/// `project` is None if the config does not load.
pub fn scope(project: Option<&Project>, settings: &[Settings], options: &Options) -> Scope {
    let mut key = DeploymentKey {
        context: options.context.clone(),
        namespace: options.namespace.clone(),
        ..DeploymentKey::default()
    };
    if let Some(project) = project {
        (key.config, key.folder) = config_and_folder(project);
        key.profiles = project.chosen_profiles.iter().cloned().collect();
        let texts = (project.modules.iter()).flat_map(|module| choosing_texts(module, options));
        key.templates = texts.filter_map(template_value).collect();
    }
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    Scope {
        key,
        modules: (settings.iter())
            .map(|it| (it.module.clone(), it.profiles.clone()))
            .collect(),
        default_namespaces: (settings.iter())
            .map(|it| (it.module.clone(), it.namespace().to_owned()))
            .collect(),
        is_whole_project: project.is_some_and(|project| !project.partial),
        has_chosen_namespace: options.namespace_is_chosen,
        environment: (std::env::vars_os())
            .map(|(name, value)| (text(name), text(value)))
            .collect(),
        dev_run_id: options.dev_run_id.clone(),
        dir: project
            .map(|project| project.dir.clone())
            .unwrap_or_default(),
    }
}

pub fn declared<'a>(parts: &'a [ModulePlan<'a>]) -> Declared<'a> {
    Declared::new((parts.iter()).map(|part| (&*part.settings.module, part.names().collect())))
}

/// The module's paths, release names and namespaces.
fn choosing_texts<'a>(module: &'a Module, options: &Options) -> Vec<&'a Text> {
    let (manifests, deploy) = (&module.config.manifests, &module.config.deploy);
    let mut texts: Vec<_> = manifests.raw_yaml.iter().collect();
    texts.extend(manifests.kustomize.iter().flat_map(|it| &it.paths));
    let mut namespaces = Vec::from_iter(deploy.kubectl.iter().flat_map(|it| &it.default_namespace));
    let templated = manifests.helm.iter().flat_map(|helm| &helm.releases);
    for release in templated.chain(deploy.helm.iter().flat_map(|helm| &helm.releases)) {
        texts.push(&release.name);
        texts.extend(release.chart_path.iter().chain(&release.values_files));
        namespaces.extend(&release.namespace);
    }
    if !options.namespace_is_chosen {
        texts.extend(namespaces);
    }
    texts
}

/// Anyone who reads the record sees these, so they hold nothing but what is in the result, and
/// no URL's login or query.
fn template_value(text: &Text) -> Option<(String, TemplateValue)> {
    if !text.contains("{{") {
        return None;
    }
    let value = without_credentials(&text.expand(&Vars::new()).ok()?);
    let mut variables: BTreeMap<_, _> = variable_names(text)
        .map(|name| (name.to_owned(), std::env::var(name).unwrap_or_default()))
        .collect();
    if variables.values().any(|it| !value.contains(it)) {
        variables.clear();
    }
    Some((
        without_credentials(text),
        TemplateValue { value, variables },
    ))
}

fn variable_names(template: &str) -> impl Iterator<Item = &str> {
    static NAME: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?:(?:^|[\s($])\.|env\s+")([A-Za-z_][A-Za-z0-9_]*)"#).ok());
    let actions = template
        .split("{{")
        .skip(1)
        .filter_map(|rest| rest.split("}}").next());
    let found = actions.flat_map(|action| NAME.iter().flat_map(|name| name.captures_iter(action)));
    found.filter_map(|found| Some(found.get(1)?.as_str()))
}

fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else {
        return text.to_owned();
    };
    let rest = rest.split('?').next().unwrap_or_default();
    let (address, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    format!(
        "{scheme}://{}{path}",
        address.rsplit('@').next().unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templates_variables_are_found() {
        let template = r#"envs/{{.STAGE}}.d/{{ default "a.b" (env "TEAM") }}-{{if eq $.SIZE "s"}}s{{end}}.yaml"#;
        assert!(variable_names(template).eq(["STAGE", "TEAM", "SIZE"]));
    }

    #[test]
    fn a_url_is_stored_without_its_login_and_query() {
        let url = "https://me:{{.TOKEN}}@example.com/live@2/app.yaml?key={{.KEY}}";
        let (template, stored) = template_value(&url.into()).unwrap();
        assert_eq!(template, "https://example.com/live@2/app.yaml");
        assert_eq!(stored.value, template);
    }
}
