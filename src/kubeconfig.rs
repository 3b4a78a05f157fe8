//! Finds, reads and merges kubeconfig files as kubectl does.
//!
//! `kube`'s reader takes an empty field for a value, refuses a whole file for one unfinished
//! entry, and quotes the file, tokens included, in its errors.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::location::{Location, absolute};
use crate::yaml::{self, Dialect, Node};

const FILE_FIELDS: [&str; 4] = [
    "certificate-authority",
    "client-certificate",
    "client-key",
    "tokenFile",
];

/// Has no `Debug`, since it holds credentials.
#[derive(Clone, Default)]
pub struct Kubeconfig {
    pub current_context: Option<String>,
    pub clusters: Entries,
    pub users: Entries,
    pub contexts: Entries,
}

pub type Entries = IndexMap<String, Entry>;

/// A cluster, user or context. Its paths are absolute, and its empty fields are gone.
#[derive(Clone)]
pub struct Entry {
    fields: Value,
    pub at: Location,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cluster: String,
    pub user: String,
    namespace: Option<String>,
}

impl Context {
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }
}

/// The files in `KUBECONFIG`, else `~/.kube/config`. They need not exist.
pub fn default_files() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list)
            .filter(|path| !path.as_os_str().is_empty())
            .collect(),
        None => std::env::home_dir()
            .map(|home| home.join(".kube").join("config"))
            .into_iter()
            .collect(),
    }
}

impl Kubeconfig {
    /// Reads `file`, else the default files. The first file to name a thing wins.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let mut merged = Self::default();
        match file {
            Some(file) => merged.add(&absolute(file))?,
            None => {
                for file in default_files().iter().filter(|file| file.exists()) {
                    merged.add(&absolute(file))?;
                }
            }
        }
        Ok(merged)
    }

    pub fn context(&self, name: &str) -> Result<Option<Context>> {
        self.contexts.get(name).map(Entry::decode).transpose()
    }

    /// One file that means the same, wherever it is stored.
    pub fn to_json(&self) -> Value {
        let list = |entries: &Entries, kind: &str| {
            let named = entries.iter();
            Value::from_iter(named.map(|(name, entry)| json!({"name": name, kind: entry.fields})))
        };
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.current_context,
            "clusters": list(&self.clusters, "cluster"),
            "users": list(&self.users, "user"),
            "contexts": list(&self.contexts, "context"),
        })
    }

    fn add(&mut self, file: &Path) -> Result<()> {
        let documents = yaml::read(file, Dialect::Kubectl)?;
        let Some(top) = documents.iter().find(|document| !document.is_null()) else {
            return Ok(());
        };
        top.as_map().ok_or_else(|| misshapen(top, "a map"))?;
        let current = text(top, "current-context")?;
        if self.current_context.is_none() && !current.is_empty() {
            self.current_context = Some(current.to_owned());
        }
        let folder = file.parent().unwrap_or(file);
        for (known, kind) in [
            (&mut self.clusters, "cluster"),
            (&mut self.users, "user"),
            (&mut self.contexts, "context"),
        ] {
            for (name, entry) in entries(top, kind, folder)? {
                known.entry(name).or_insert(entry);
            }
        }
        Ok(())
    }
}

impl Entry {
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.fields)
            .map_err(|error| invalid(&without_value(&error.to_string()), &self.at))
    }
}

fn entries(top: &Node, kind: &str, folder: &Path) -> Result<Entries> {
    let mut found = Entries::new();
    let Some(list) = field(top, &format!("{kind}s")) else {
        return Ok(found);
    };
    let items = list.as_list().ok_or_else(|| misshapen(list, "a list"))?;
    for item in items.iter().filter(|item| !item.is_null()) {
        item.as_map().ok_or_else(|| misshapen(item, "a map"))?;
        let mut fields = match field(item, kind) {
            Some(fields) if fields.as_map().is_none() => return Err(misshapen(fields, "a map")),
            Some(fields) => fields.to_json(Dialect::Kubectl)?,
            None => json!({}),
        };
        drop_empty(&mut fields);
        for (name, value) in fields.as_object_mut().into_iter().flatten() {
            resolve(name, value, folder);
        }
        let (name, at) = (text(item, "name")?, item.at.clone());
        found.entry(name.to_owned()).or_insert(Entry { fields, at });
    }
    Ok(found)
}

fn field<'a>(map: &'a Node, name: &str) -> Option<&'a Node> {
    map.get(name).filter(|value| !value.is_null())
}

fn text<'a>(map: &'a Node, name: &str) -> Result<&'a str> {
    field(map, name).map_or(Ok(""), |value| {
        value.as_str().ok_or_else(|| misshapen(value, "a name"))
    })
}

/// Go cannot tell an empty or null field from a missing one. An extension belongs to another
/// program, so it stays as it is.
fn drop_empty(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null() && value != "");
            for (_, value) in fields.iter_mut().filter(|(name, _)| *name != "extensions") {
                drop_empty(value);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        Value::Null => *value = "".into(),
        _ => {}
    }
}

fn resolve(name: &str, value: &mut Value, folder: &Path) {
    let anchor =
        |path: &mut String| *path = absolute(folder.join(&path)).to_string_lossy().into_owned();
    match value {
        Value::String(path) if FILE_FIELDS.contains(&name) => anchor(path),
        Value::String(base64) if name.ends_with("-data") => base64.retain(|c| !c.is_whitespace()),
        Value::Array(extensions) if name == "extensions" => {
            extensions.retain(|it| it["name"].is_string() && !it["extension"].is_null());
        }
        Value::Object(plugin) if name == "exec" => {
            if let Some(Value::String(command)) = plugin.get_mut("command")
                && command.contains(['/', MAIN_SEPARATOR])
            {
                anchor(command);
            }
        }
        _ => {}
    }
}

fn invalid(cause: &str, at: &Location) -> Error {
    Error::new(format!("not a valid kubeconfig: {cause}")).at(at)
}

fn misshapen(found: &Node, expected: &str) -> Error {
    invalid(&format!("expected {expected} here"), &found.at)
}

/// serde quotes a value of the wrong type, and here it may be a secret.
fn without_value(message: &str) -> String {
    match (
        message.split_once(['"', '`']),
        message.rsplit_once(", expected "),
    ) {
        (Some((start, _)), Some((_, expected))) => {
            format!("{}, expected {expected}", start.trim_end())
        }
        _ => message.to_owned(),
    }
}
