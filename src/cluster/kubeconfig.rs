//! Reads one kubeconfig file as kubectl does.
//!
//! `kube`'s reader takes an empty field for a value, refuses a whole file for one unfinished
//! context, and quotes the file, tokens included, in its errors.

use std::path::{MAIN_SEPARATOR, Path};

use kube::config::Kubeconfig;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::location::{Location, absolute};
use crate::yaml::{self, Dialect};

const FILE_FIELDS: [&str; 4] = [
    "certificate-authority",
    "client-certificate",
    "client-key",
    "tokenFile",
];

pub fn read(path: &Path) -> Result<Kubeconfig> {
    let path = absolute(path);
    let documents = yaml::read(&path, Dialect::Kubectl)?;
    let Some(document) = documents.iter().find(|document| !document.is_null()) else {
        return Ok(Kubeconfig::default());
    };
    let mut settings = document.to_json(Dialect::Kubectl)?;
    tidy(&mut settings, path.parent().unwrap_or(&path));
    serde_json::from_value(settings).map_err(|error| {
        Error::new(format!(
            "not a valid kubeconfig: {}",
            without_value(&error.to_string())
        ))
        .at(&Location::of_file(&path))
    })
}

fn tidy(settings: &mut Value, folder: &Path) {
    let Some(top) = settings.as_object_mut() else {
        return;
    };
    drop_empty(top);
    for (list, key) in [
        ("clusters", "cluster"),
        ("users", "user"),
        ("contexts", "context"),
    ] {
        for named in top
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            let Some(fields) = named.get_mut(key).and_then(Value::as_object_mut) else {
                continue;
            };
            drop_empty(fields);
            for (name, value) in fields.iter_mut() {
                tidy_field(name, value, folder);
            }
            if key == "context" {
                fields.entry("cluster").or_insert("".into());
            }
        }
    }
}

fn drop_empty(fields: &mut Map<String, Value>) {
    fields.retain(|_, value| !value.is_null() && value != "");
}

fn tidy_field(name: &str, value: &mut Value, folder: &Path) {
    let anchor =
        |path: &mut String| *path = absolute(folder.join(&path)).to_string_lossy().into_owned();
    match value {
        Value::String(path) if FILE_FIELDS.contains(&name) => anchor(path),
        Value::String(base64) if name.ends_with("-data") => base64.retain(|c| !c.is_whitespace()),
        Value::Object(plugin) if name == "exec" => {
            drop_empty(plugin);
            if let Some(Value::String(command)) = plugin.get_mut("command")
                && command.contains(['/', MAIN_SEPARATOR])
            {
                anchor(command);
            }
        }
        _ => {}
    }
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
