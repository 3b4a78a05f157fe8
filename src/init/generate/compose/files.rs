//! Finds and loads a project's files: those given, those that they `include`, and those that a
//! service `extends`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::field::{Field, Layer, Source};
use super::variables::Variables;
use crate::error::{Error, Result};
use crate::init::generate::notes::Notes;
use crate::location::{Location, shown};
use crate::yaml::{self, Dialect};

/// In the order in which Compose looks for them.
const NAMES: [&str; 4] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yml",
    "docker-compose.yaml",
];
const OVERRIDES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];
const MAX_EXTENDS: usize = 32;

/// The files that `docker compose` would read in this folder.
pub fn compose_files(folder: &Path) -> Vec<PathBuf> {
    let first = |names: [&str; 4]| {
        names
            .map(|it| folder.join(it))
            .into_iter()
            .find(|it| it.is_file())
    };
    match first(NAMES) {
        Some(file) => std::iter::once(file).chain(first(OVERRIDES)).collect(),
        None => Vec::new(),
    }
}

pub fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(file).to_owned()
}

/// `variables`, and below them those of the folder's `.env`.
pub fn with_dotenv(mut variables: Variables, folder: &Path) -> Result<Variables> {
    let path = folder.join(".env");
    if path.is_file() {
        let file = variables.read_file(&path, false)?;
        variables.add(file.variables.into_values());
    }
    Ok(variables)
}

/// The documents of the files, which all take their paths from `folder`.
pub fn load(files: &[PathBuf], folder: &Path, variables: &Variables) -> Result<Field> {
    let mut root = Field::default();
    for path in files {
        let text = crate::text::read(path)?;
        let tags = yaml::local_tags(&text);
        let start = Location::of_file(path).with_text(&text);
        for document in yaml::parse(&text, &start, Dialect::Kustomize)? {
            root.layers.push(Layer::of(Rc::new(Source {
                document,
                folder: folder.to_owned(),
                variables: variables.clone(),
                tags: tags.clone(),
            })));
        }
    }
    Ok(root)
}

/// Puts the included files below those of `root`. A file counts once, however often it is included.
pub fn with_includes(root: Field, seen: &mut HashSet<PathBuf>, notes: &mut Notes) -> Result<Field> {
    let mut layers = Vec::new();
    for item in root.section()?.take("include").items() {
        let mut section = item.long_form("path")?;
        let mut files = Vec::new();
        for path in section.take("path").texts()? {
            if is_remote(&path) {
                let message = "a remote `include` is not carried over";
                notes.warn(
                    "",
                    &item.at(),
                    message,
                    "download the file, and include the copy",
                );
            } else if seen.insert(item.resolve(&path)) {
                files.push(item.resolve(&path));
            }
        }
        let Some(first) = files.first() else {
            continue;
        };
        let folder = section.take("project_directory").file()?;
        let folder = folder.unwrap_or_else(|| folder_of(first));
        let mut variables = item.layers[0].source.variables.clone();
        let env_files = section.take("env_file").texts()?;
        for path in env_files.iter().rev() {
            let file = variables.read_file(&item.resolve(path), false);
            variables.add(
                file.map_err(|it| it.at(&item.at()))?
                    .variables
                    .into_values(),
            );
        }
        if env_files.is_empty() {
            variables = with_dotenv(variables, &folder)?;
        }
        let included = load(&files, &folder, &variables).map_err(|it| it.at(&item.at()))?;
        layers.extend(with_includes(included, seen, notes)?.layers);
    }
    layers.extend(root.layers);
    Ok(Field::default().with(layers))
}

pub fn is_remote(path: &str) -> bool {
    path.contains("://") || path.starts_with("git@") || path.starts_with("github.com/")
}

/// Puts what each of a service's layers extends below that layer.
pub fn with_extended(service: &Field) -> Result<Field> {
    let mut layers = Vec::new();
    for layer in &service.layers {
        let mut chain = vec![layer.clone()];
        while let Some(base) = base_of(&chain[chain.len() - 1])? {
            if chain.len() > MAX_EXTENDS {
                return Err(Error::new("`extends` leads back to this service").at(&service.at()));
            }
            chain.push(base);
        }
        layers.extend(chain.into_iter().rev());
    }
    Ok(Field::default().with(layers))
}

fn base_of(service: &Layer) -> Result<Option<Layer>> {
    let extends = Field::default()
        .with(vec![service.clone()])
        .section()?
        .take("extends");
    if !extends.is_set() {
        return Ok(None);
    }
    let mut section = extends.long_form("service")?;
    let name = section.take("service").text()?;
    let name = name.ok_or_else(|| extends.needs("a `service`"))?;
    let file = section.take("file").file()?;
    let root = match &file {
        Some(path) => load(
            std::slice::from_ref(path),
            &folder_of(path),
            &service.source.variables,
        ),
        None => Ok(Field::default().with(vec![Layer::of(service.source.clone())])),
    };
    let root = root.map_err(|error| error.at(&extends.at()))?;
    let services = root.section()?.take("services").section()?;
    let base = services.get(&name).and_then(|base| base.layers.last());
    base.cloned().map(Some).ok_or_else(|| {
        let place = file.map_or("this file".to_owned(), |it| {
            shown(&it).display().to_string()
        });
        let error = Error::new(format!("{place} has no service `{name}` to extend"));
        error.at(&extends.at()).suggest(&name, services.keys())
    })
}
