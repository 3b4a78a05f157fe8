//! What the `list` commands print. The names and their spelling are Skaffold's.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::config::model::{Build, CustomTest, ExecutionMode};
use crate::config::{Module, Project};
use crate::deploy::KubectlMeaning;
use crate::error::Result;
use crate::location::{Location, absolute};
use crate::yaml::Node;
use crate::{manifest, text};

pub fn modules(project: &Project, with_unnamed: bool) -> Value {
    let mut listed = Vec::new();
    for module in &project.modules {
        let unnamed = with_unnamed.then(|| format!("__config_{}", module.document));
        let Some(name) = module.name.clone().or(unnamed) else {
            continue;
        };
        let mut entry = json!({"name": name, "path": module.file.to_string_lossy()});
        if module.file == project.file {
            entry["isRoot"] = json!(true);
        } else if module.remote {
            entry["isRemote"] = json!(true);
        }
        listed.push(entry);
    }
    json!({"modules": listed})
}

pub fn profiles(project: &Project, only: Option<&str>) -> Value {
    let mut listed = Vec::new();
    for module in &project.modules {
        let all = module.written_profiles.iter();
        let chosen = all.filter(|it| only.is_none_or(|kind| kind == build_env(&it.build)));
        listed.extend(chosen.map(|it| with_place(json!({"name": it.name}), module)));
    }
    json!({"profiles": listed})
}

pub fn build_envs(project: &Project) -> Value {
    let entry = |it: &Module| with_place(json!({"type": build_env(&it.config.build)}), it);
    json!({"build_envs": Vec::from_iter(project.modules.iter().map(entry))})
}

fn build_env(build: &Build) -> &'static str {
    match (&build.cluster, &build.google_cloud_build) {
        (Some(_), _) => "cluster",
        (_, Some(_)) => "googleCloudBuild",
        _ => "local",
    }
}

fn with_place(mut entry: Value, module: &Module) -> Value {
    entry["path"] = json!(module.file.to_string_lossy());
    if let Some(name) = &module.name {
        entry["module"] = json!(name);
    }
    entry
}

pub fn tests(project: &Project) -> Value {
    let mut listed = Vec::new();
    for module in &project.modules {
        for test in &module.config.test {
            listed.extend(test.custom.iter().map(custom_test));
            listed.extend(test.structure_tests.iter().map(|file| {
                json!({
                    "testType": "structure-test",
                    "structureTest": project.path_for_tools(module, file),
                    "structureTestArgs": or_null(&test.structure_tests_args),
                })
            }));
        }
    }
    json!({"tests": listed})
}

fn custom_test(test: &CustomTest) -> Value {
    let dependencies = test.dependencies.as_ref().map(|it| {
        let command = it.command.clone().unwrap_or_default();
        json!({"Command": command, "Paths": or_null(&it.paths), "Ignore": or_null(&it.ignore)})
    });
    json!({
        "testType": "custom-test",
        "Command": test.command,
        "TimeoutSeconds": test.timeout_seconds.unwrap_or(0),
        "Dependencies": dependencies,
    })
}

fn or_null<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

pub fn namespaces(project: &Project, file: &Path) -> Result<Value> {
    let kubectl = || {
        let modules = project.modules.iter().rev();
        modules.filter_map(|module| module.config.deploy.kubectl.as_ref())
    };
    let by_flag = kubectl().find_map(|it| KubectlMeaning::with_refusals(&it.flags, "").namespace);
    let by_field = || kubectl().find_map(|it| Some(it.default_namespace.as_ref()?.to_string()));
    let usual = by_flag.or_else(by_field).unwrap_or("default".into());
    let file = absolute(file);
    let mut deployments = Vec::new();
    for document in manifest::documents(&text::read(&file)?, &Location::of_file(file))? {
        let field = |path: &str| {
            let found = path.split('.').try_fold(&document, Node::get);
            found.and_then(Node::as_str).unwrap_or_default()
        };
        if (field("apiVersion"), field("kind")) == ("apps/v1", "Deployment") {
            let namespace = Some(field("metadata.namespace")).filter(|it| !it.is_empty());
            let namespace = namespace.unwrap_or(&usual);
            deployments.push(json!({"name": field("metadata.name"), "namespace": namespace}));
        }
    }
    let by_kind = or_null(&deployments).map(|all| ("apps/v1, Kind=Deployment".into(), json!(all)));
    Ok(json!({"resourceToInfoMap": Map::from_iter(by_kind)}))
}

pub fn execution_modes(project: &Project) -> Value {
    let (checks, actions) = by_name(project, |mode| match mode.kubernetes_cluster {
        Some(_) => Some(json!("kubernetesCluster")),
        None => Some(json!("local")),
    });
    json!({"verifyExecutionModes": checks, "customActionsExecutionModes": actions})
}

pub fn job_paths(project: &Project) -> Value {
    let (checks, actions) = by_name(project, |mode| {
        let path = mode.kubernetes_cluster.as_ref()?.job_manifest_path.as_ref();
        Some(json!(path?))
    });
    json!({"verifyJobManifestPaths": checks, "customActionJobManifestPaths": actions})
}

/// What `describe` says of each check, and of each action.
fn by_name(project: &Project, describe: fn(&ExecutionMode) -> Option<Value>) -> (Value, Value) {
    let (mut checks, mut actions) = (Map::new(), Map::new());
    for config in project.modules.iter().map(|module| &module.config) {
        for check in &config.verify {
            checks.extend(describe(&check.execution_mode).map(|it| (check.name.to_string(), it)));
        }
        for action in &config.custom_actions {
            let described = describe(&action.execution_mode);
            actions.extend(described.map(|it| (action.name.to_string(), it)));
        }
    }
    checks.sort_keys();
    actions.sort_keys();
    (checks.into(), actions.into())
}
