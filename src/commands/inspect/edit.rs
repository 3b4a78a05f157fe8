//! The `add` and `modify` commands.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::builders::{Builder, CloudBuilder};
use super::{Failure, Outcome};
use crate::config::edit::{self, Edits};
use crate::config::model::{ExecutionMode, Text};
use crate::config::{Module, Project, Selection};
use crate::error::{Error, Result};
use crate::location::{Location, absolute};
use crate::{report, text};

/// A profile reaches the required modules too, but none that is fetched from elsewhere.
fn modules_to_edit<'a>(project: &'a Project, profile: Option<&str>) -> Result<Vec<&'a Module>> {
    let is_chosen = |it: &&Module| it.file == project.file || (profile.is_some() && !it.remote);
    let chosen = Vec::from_iter(project.modules.iter().filter(is_chosen));
    if chosen.is_empty() {
        let error = Error::new("none of the chosen modules is in this file");
        let error = error.at(&Location::of_file(&project.file));
        return Err(error.hint("name the module's own file with -f"));
    }
    Ok(chosen)
}

fn subject(module: &Module, profile: Option<&str>) -> String {
    match profile {
        Some(name) => format!("the profile `{name}` of {}", module.label()),
        None => module.label(),
    }
}

pub fn add_builder(project: &Project, profile: Option<&str>, builder: &Builder) -> Outcome<()> {
    let (key, settings) = builder.key_and_settings();
    let mut edits = Edits::default();
    for module in modules_to_edit(project, profile)? {
        let document = edits.document(module)?;
        if let Some(present) = edit::builder_settings(document, profile, key)
            && present.as_map().is_some_and(|map| !map.0.is_empty())
        {
            let text = format!("{} has `build.{key}` already", subject(module, profile));
            let error = Error::new(text).at(&present.at);
            let error = error.hint("change it, or name a new profile with --profile");
            return Err(Failure("INSPECT_BUILD_ENV_ALREADY_EXISTS_ERR", error));
        }
        edit::set_builder(document, profile, key, &settings);
        if let Some(name) = profile.filter(|_| !matches!(builder, Builder::Local(_))) {
            edit::pass_profile_on(document, name);
        }
    }
    Ok(edits.save()?)
}

pub fn modify_builder(
    project: &Project,
    profile: Option<&str>,
    CloudBuilder::GoogleCloudBuild { settings, strict }: CloudBuilder,
) -> Outcome<()> {
    let (key, settings) = Builder::GoogleCloudBuild(settings).key_and_settings();
    let (mut edits, mut is_found) = (Edits::default(), false);
    for module in modules_to_edit(project, profile)? {
        let document = edits.document(module)?;
        if profile.is_some_and(|name| !edit::has_profile(document, name)) {
            continue;
        }
        is_found = true;
        if edit::builder_settings(document, profile, key).is_some() {
            edit::set_builder(document, profile, key, &settings);
        } else if strict {
            let text = format!("{} has no `build.{key}`", subject(module, profile));
            let error = Error::new(text).hint("write one with `inspect build-env add`");
            return Err(Failure("INSPECT_BUILD_ENV_INCORRECT_TYPE_ERR", error));
        }
    }
    if let Some(name) = profile.filter(|_| !is_found) {
        let error = Error::new(format!("there is no profile `{name}`"));
        return Err(Failure("INSPECT_PROFILE_NOT_FOUND_ERR", error));
    }
    Ok(edits.save()?)
}

#[derive(Deserialize)]
struct Requirements {
    #[serde(alias = "Dependencies")]
    dependencies: Vec<serde_json::Map<String, Value>>,
}

/// They go to the modules that are named, or else to those of the first file.
pub fn add_requirements(project: &Project, named: &[String], file: &Path) -> Outcome<()> {
    let mut entries = Vec::new();
    for mut entry in read_json::<Requirements>(file)?.dependencies {
        // In this file a missing `sync` is false, and in a config it is true.
        for source in entry.values_mut().filter_map(Value::as_object_mut) {
            source.entry("sync").or_insert(json!(false));
        }
        entries.push(Value::from(entry));
    }
    let is_chosen = |module: &&Module| match named {
        [] => module.file == project.file,
        _ => module.name.as_ref().is_some_and(|it| named.contains(it)),
    };
    let mut edits = Edits::default();
    for module in project.modules.iter().filter(is_chosen) {
        edit::add_requirements(edits.document(module)?, &entries);
    }
    Ok(edits.save()?)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobPaths {
    verify_job_manifest_paths: Option<HashMap<String, String>>,
    custom_action_job_manifest_paths: Option<HashMap<String, String>>,
}

pub fn print_with_job_paths(
    mut project: Project,
    selection: &Selection,
    file: &Path,
    output: Option<&Path>,
) -> Outcome<()> {
    let paths: JobPaths = read_json(file)?;
    let set = |paths: &Option<HashMap<String, String>>, name: &Text, mode: &mut ExecutionMode| {
        if let Some(path) = paths.as_ref().and_then(|all| all.get(name.as_str())) {
            let in_cluster = mode.kubernetes_cluster.get_or_insert_default();
            in_cluster.job_manifest_path = Some(path.as_str().into());
            mode.local = None;
        }
    };
    project.add_skaffolds_defaults(selection);
    let mut documents = Vec::new();
    for module in &mut project.modules {
        for check in &mut module.config.verify {
            let paths = &paths.verify_job_manifest_paths;
            set(paths, &check.name, &mut check.execution_mode);
        }
        for action in &mut module.config.custom_actions {
            let paths = &paths.custom_action_job_manifest_paths;
            set(paths, &action.name, &mut action.execution_mode);
        }
        documents.push(module.to_yaml(false)?);
    }
    match output {
        Some(path) => Ok(text::replace_file(path, &documents.join("---\n"))?),
        None => Ok(report::data(&documents.join("---\n"))?),
    }
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let file = absolute(file);
    serde_json::from_str(&text::read(&file)?).map_err(|error| {
        let at = Location::of_file(&file).moved_to(error.line(), error.column());
        Error::new(format!("this is not the JSON that is needed: {error}")).at(&at)
    })
}
