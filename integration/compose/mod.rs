//! `init` with a Compose file, or with Dockerfiles alone: what the result renders to.

mod cluster;
mod dockerfiles;
mod mounts;
mod reading;
mod secrets;

use std::collections::BTreeMap;

use base64::Engine;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::support::{Project, Run};

const INIT: &str = "init --assume-yes";

fn with_compose(text: &str) -> Project {
    let project = Project::new();
    project.write("compose.yaml", text);
    project
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

fn modules(project: &Project) -> Vec<Value> {
    project
        .read("devloop.yaml")
        .split("\n---\n")
        .map(yaml)
        .collect()
}

/// The objects that the project renders to.
struct Rendered(Vec<Value>);

#[track_caller]
fn convert(project: &Project) -> (Run, Rendered) {
    let run = project.devloop(INIT).succeeds();
    (run, Rendered::of(project))
}

impl Rendered {
    #[track_caller]
    fn of(project: &Project) -> Self {
        let run = project.devloop("render --offline --digest-source=none");
        Self(run.succeeds().documents())
    }

    fn names(&self, kind: &str) -> Vec<&str> {
        let objects = self.0.iter().filter(|object| object["kind"] == kind);
        let mut names = Vec::from_iter(objects.filter_map(|it| it["metadata"]["name"].as_str()));
        names.sort_unstable();
        names
    }

    #[track_caller]
    fn get(&self, kind: &str, name: &str) -> &Value {
        let is_it = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == name;
        let found = self.0.iter().find(is_it);
        found.unwrap_or_else(|| panic!("no {kind}/{name} among {:?}", self.names(kind)))
    }

    #[track_caller]
    fn pod(&self, name: &str) -> &Value {
        let is_job = self.names("Job").contains(&name);
        &self.get(if is_job { "Job" } else { "Deployment" }, name)["spec"]["template"]["spec"]
    }

    #[track_caller]
    fn container(&self, name: &str) -> &Value {
        &self.pod(name)["containers"][0]
    }

    fn data(&self, kind: &str, name: &Value) -> BTreeMap<String, String> {
        let data = self.get(kind, name.as_str().unwrap())["data"].as_object();
        let decoded = data.into_iter().flatten().map(|(key, value)| {
            let mut text = value.as_str().unwrap().to_owned();
            if kind == "Secret" {
                let bytes =
                    base64::engine::general_purpose::STANDARD.decode(text.replace('\n', ""));
                text = String::from_utf8(bytes.unwrap()).unwrap();
            }
            (key.clone(), text)
        });
        decoded.collect()
    }

    /// The container's variables, by the kubelet's rules. `on_node::init` checks those rules.
    fn environment(&self, name: &str) -> BTreeMap<String, String> {
        let container = self.container(name);
        let mut variables = BTreeMap::new();
        for source in items(&container["envFrom"]) {
            variables.extend(self.data("Secret", &source["secretRef"]["name"]));
        }
        for entry in items(&container["env"]) {
            let reference = &entry["valueFrom"]["secretKeyRef"];
            let value = match reference["key"].as_str() {
                Some(key) => self.data("Secret", &reference["name"])[key].clone(),
                None => expand(entry["value"].as_str().unwrap(), &variables),
            };
            variables.insert(entry["name"].as_str().unwrap().to_owned(), value);
        }
        variables
    }

    /// The container's `command` or `args`, likewise.
    fn words(&self, name: &str, field: &str) -> Vec<String> {
        let variables = self.environment(name);
        let words = items(&self.container(name)[field]);
        words
            .map(|word| expand(word.as_str().unwrap(), &variables))
            .collect()
    }

    /// The volume at this path, if there is one.
    fn volume(&self, name: &str, path: &str) -> Option<(&Value, &Value)> {
        let mount =
            items(&self.container(name)["volumeMounts"]).find(|it| it["mountPath"] == path)?;
        let volume = items(&self.pod(name)["volumes"]).find(|it| it["name"] == mount["name"]);
        Some((volume.unwrap(), mount))
    }

    /// The kind of the object that is mounted at this path, and the text of each file by its name.
    #[track_caller]
    fn files(&self, name: &str, path: &str) -> (&str, BTreeMap<String, String>) {
        let (volume, mount) = self.volume(name, path).unwrap();
        let (kind, source, field) = match volume.get("secret") {
            Some(source) => ("Secret", source, "secretName"),
            None => ("ConfigMap", &volume["configMap"], "name"),
        };
        let mut files = self.data(kind, &source[field]);
        for item in items(&source["items"]) {
            let text = files.remove(item["key"].as_str().unwrap()).unwrap();
            files.insert(item["path"].as_str().unwrap().to_owned(), text);
        }
        if let Some(key) = mount["subPath"].as_str() {
            files = BTreeMap::from([(String::new(), files[key].clone())]);
        }
        (kind, files)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let replacement = |found: &Captures| match found.get(1) {
        Some(name) => variables
            .get(name.as_str())
            .cloned()
            .unwrap_or(found[0].to_owned()),
        None => "$".to_owned(),
    };
    let references = Regex::new(r"\$\$|\$\(([^)]*)\)").unwrap();
    references.replace_all(text, replacement).into_owned()
}

fn pairs(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    let owned = pairs
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()));
    owned.collect()
}

#[track_caller]
fn assert_has(variables: &BTreeMap<String, String>, expected: &[(&str, &str)]) {
    for (name, value) in expected {
        assert_eq!(
            variables.get(*name).map(String::as_str),
            Some(*value),
            "{name}"
        );
    }
}
