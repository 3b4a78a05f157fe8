//! The Secrets and ConfigMaps of one service, which kustomize makes from files at each render.
//! An edit to such a file gives the object a new name, and so restarts the service.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::names::{Names, key, label};
use super::relative;

pub struct Generators {
    service: String,
    all: Vec<Generator>,
    names: Names,
}

#[derive(Default, PartialEq)]
struct Generator {
    name: String,
    is_secret: bool,
    env_file: Option<PathBuf>,
    /// Each key and the file that holds its value.
    files: Vec<(String, PathBuf)>,
}

pub fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

impl Generators {
    pub fn new(service: &str) -> Self {
        Self {
            service: service.to_owned(),
            all: Vec::new(),
            names: Names::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The name of a Secret that has the file's variables.
    pub fn env_file(&mut self, path: &Path) -> String {
        let generator = Generator {
            is_secret: true,
            env_file: Some(path.to_owned()),
            ..Generator::default()
        };
        self.add(&file_name(path), generator)
    }

    /// The name of an object that has this file, and its key there.
    pub fn file(&mut self, subject: &str, path: &Path, is_secret: bool) -> (String, String) {
        let key = key(&file_name(path));
        let files = vec![(key.clone(), path.to_owned())];
        (self.files(subject, files, is_secret), key)
    }

    /// The name of an object that has these keys and files.
    pub fn files(
        &mut self,
        subject: &str,
        files: Vec<(String, PathBuf)>,
        is_secret: bool,
    ) -> String {
        let generator = Generator {
            is_secret,
            files,
            ..Generator::default()
        };
        self.add(subject, generator)
    }

    fn add(&mut self, subject: &str, mut new: Generator) -> String {
        let is_same = |old: &&Generator| {
            (old.is_secret, &old.env_file, &old.files) == (new.is_secret, &new.env_file, &new.files)
        };
        if let Some(old) = self.all.iter().find(is_same) {
            return old.name.clone();
        }
        let name = label(&format!(
            "{}-{}",
            self.service,
            subject.trim_start_matches('.')
        ));
        let name = self.names.unique(&name);
        new.name.clone_from(&name);
        self.all.push(new);
        name
    }

    pub fn kustomization(&self, manifest: &str, folder: &Path) -> Json {
        let entry = |generator: &Generator| {
            let files = generator.files.iter().map(|(key, path)| {
                let written = relative(path, folder);
                match *key == file_name(path) {
                    true => written,
                    false => format!("{key}={written}"),
                }
            });
            let envs = generator.env_file.iter().map(|it| relative(it, folder));
            json!({"name": generator.name, "envs": Json::from_iter(envs), "files": Json::from_iter(files)})
        };
        let entries = |is_secret: bool| {
            let chosen = self.all.iter().filter(|it| it.is_secret == is_secret);
            Json::from_iter(chosen.map(entry))
        };
        json!({
            "resources": [manifest],
            "configMapGenerator": entries(false),
            "secretGenerator": entries(true),
        })
    }
}
