//! Where values that must not be committed are kept until a render reads them.
//!
//! A value stays in the user's file if kustomize can read it there. Any other is copied to a folder
//! that git ignores.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::names::{self, Names};
use super::notes::list;
use super::service::Service;
use super::value::{Origin, Variable};
use super::{NewFile, Output};
use crate::location::{Location, absolute};

const FOLDER: &str = ".secrets";
const VALUES: &str = "values.env";
const IGNORED: &str = "*\n!.gitignore\n!*.example\n";

pub struct Secrets {
    folder: PathBuf,
    /// The lines of the file [`VALUES`], by their keys.
    values: IndexMap<String, Variable>,
    /// The text of each other file, and where it came from.
    files: IndexMap<String, (String, String)>,
    keys: Names,
    file_names: Names,
    read_in_place: IndexSet<PathBuf>,
}

/// Where a generator finds a value.
pub enum Stored {
    Line { file: PathBuf, key: String },
    File(PathBuf),
}

/// Whether kustomize reads this back from a `NAME=value` line.
pub fn fits_a_line(value: &str) -> bool {
    !value.contains(['\n', '\r'])
}

impl Secrets {
    pub fn new(manifests: &Path) -> Self {
        let mut file_names = Names::default();
        file_names.take(VALUES);
        file_names.take(".gitignore");
        Self {
            folder: absolute(manifests.join(FOLDER)),
            values: IndexMap::new(),
            files: IndexMap::new(),
            keys: Names::default(),
            file_names,
            read_in_place: IndexSet::new(),
        }
    }

    pub fn store(&mut self, variable: &Variable) -> Stored {
        let source = match &variable.origin {
            Origin::EnvFile(file) => {
                self.read_in_place(file);
                let (file, key) = (file.clone(), variable.name.clone());
                return Stored::Line { file, key };
            }
            Origin::Other(source) => source.as_str(),
            Origin::Unset => "",
        };
        if !fits_a_line(&variable.value) {
            return Stored::File(self.file(&variable.name, &variable.value, source));
        }
        let is_same =
            |known: &Variable| known.name == variable.name && known.value == variable.value;
        let key = match self.values.iter().find(|(_, known)| is_same(known)) {
            Some((key, _)) => key.clone(),
            None => self.keys.unique(&names::key(&variable.name)),
        };
        self.values.entry(key.clone()).or_insert(variable.clone());
        let file = self.folder.join(VALUES);
        Stored::Line { file, key }
    }

    pub fn read_in_place(&mut self, file: &Path) {
        self.read_in_place.insert(file.to_owned());
    }

    /// A file with this text, which comes from `source`.
    pub fn file(&mut self, name: &str, text: &str, source: &str) -> PathBuf {
        let content = (text.to_owned(), source.to_owned());
        let name = match self.files.iter().find(|(_, known)| **known == content) {
            Some((name, _)) => name.clone(),
            None => (self.file_names).unique(&names::key(name).replace(".example", "")),
        };
        self.files.insert(name.clone(), content);
        self.folder.join(name)
    }
}

/// Adds the ignored files, and says where each value is.
pub fn finish(services: &[Service], output: &mut Output) {
    let secrets = std::mem::replace(&mut output.secrets, Secrets::new(Path::new("")));
    let folder = output.relative(&secrets.folder);
    if !secrets.read_in_place.is_empty() {
        let files = list(secrets.read_in_place.iter().map(|it| output.relative(it)));
        let notice = format!("sent whole to the cluster, as Secrets, at each deploy: {files}");
        output.notes.notice(notice);
    }
    if secrets.values.is_empty() && secrets.files.is_empty() {
        return;
    }
    output.add_file(&format!("{FOLDER}/.gitignore"), IGNORED.to_owned());
    let mut files = Vec::new();
    if !secrets.values.is_empty() {
        files.push((
            VALUES.to_owned(),
            describe_values(&secrets, &folder, output),
        ));
    }
    for (name, (text, source)) in secrets.files {
        let notice = format!("copied from {source} to {folder}/{name}, which git ignores");
        output.notes.notice(notice);
        files.push((name, text));
    }
    output
        .files
        .extend(files.into_iter().map(|(name, text)| NewFile {
            path: format!("{folder}/{name}"),
            text,
            is_secret: true,
        }));
    warn_of_copies(services, &secrets.folder, output);
}

/// Gives the text of [`VALUES`], and adds a copy without the values for other checkouts.
fn describe_values(secrets: &Secrets, folder: &str, output: &mut Output) -> String {
    let mut text = String::new();
    let mut example = format!("# Copy this to {VALUES} and fill in the values, without quotes.\n");
    let (mut copied, mut unset) = (Vec::new(), Vec::new());
    for (key, variable) in &secrets.values {
        text += &format!("{key}={}\n", variable.value);
        if let Origin::Other(source) = &variable.origin {
            example += &format!("# From {}\n", source.replace(['\n', '\r'], " "));
            copied.push(key);
        } else {
            unset.push(key);
        }
        example += &format!("{key}=\n");
    }
    output.add_file(&format!("{FOLDER}/{VALUES}.example"), example);
    if !copied.is_empty() {
        output.notes.notice(format!(
            "kept out of the manifests, and copied to {folder}/{VALUES}, which git ignores: {}. Another checkout makes that file from {VALUES}.example",
            list(copied)
        ));
    }
    if !unset.is_empty() {
        let message = format!("these variables are not set: {}", list(unset));
        let hint = format!("give them values in {folder}/{VALUES}; until then they are empty");
        (output.notes).warn("", &Location::default(), &message, &hint);
    }
    text
}

/// `COPY . .` would take the new folder into the image.
fn warn_of_copies(services: &[Service], folder: &Path, output: &mut Output) {
    for service in services {
        let Some(build) = &service.build else {
            continue;
        };
        let context = absolute(output.context.root.join(&*build.context));
        let name = super::relative(folder, &context);
        if folder.starts_with(&context) && service.runtime.copies(&name) {
            let message = format!("the Dockerfile can copy {name} into the image");
            let ignore_file = output.relative(&context.join(".dockerignore"));
            let manifests = super::relative(&output.path(""), &context);
            let hint = format!("add the line `{manifests}` to {ignore_file}");
            (output.notes).warn(&service.name, &service.at, &message, &hint);
        }
    }
}
