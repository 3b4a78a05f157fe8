//! One declared object.

use std::sync::Arc;

use serde_json::Value;

use super::ObjectId;
use crate::error::{Error, Result};
use crate::location::Location;

#[derive(Debug, Clone)]
pub struct Object {
    /// With `generateName`, the name is that prefix until the server picks one.
    pub id: ObjectId,
    /// The version alone, without the group.
    pub version: String,
    pub body: Value,
    pub at: Location,
    /// Which of the config's manifest entries it came from, counted in declared order.
    pub entry: usize,
    /// The `List` that it is an item of, without `items`.
    pub list: Option<Arc<Value>>,
}

impl Object {
    /// Checks that `body` has what every object needs.
    pub fn new(body: Value, at: &Location) -> Result<Self> {
        let text = |pointer: &str| match body.pointer(pointer) {
            None | Some(Value::Null) => Ok(""),
            Some(Value::String(text)) => Ok(text.as_str()),
            Some(_) => Err(Error::new(format!(
                "`{}` must be text",
                pointer[1..].replace('/', ".")
            ))
            .at(at)
            .hint("put the value in quotes")),
        };
        let (api_version, kind) = (text("/apiVersion")?, text("/kind")?);
        let name = match text("/metadata/name")? {
            "" => text("/metadata/generateName")?,
            name => name,
        };
        for (field, value) in [
            ("apiVersion", api_version),
            ("kind", kind),
            ("metadata.name", name),
        ] {
            if value.is_empty() {
                return Err(Error::new(format!("this document has no `{field}`"))
                    .at(at)
                    .hint("add it, or leave the file out of the manifests if it is no Kubernetes object"));
            }
        }
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Ok(Self {
            id: ObjectId::new(group, kind, text("/metadata/namespace")?, name),
            version: version.to_owned(),
            body,
            at: at.clone(),
            entry: 0,
            list: None,
        })
    }

    /// Whether the server picks the name.
    pub fn has_generated_name(&self) -> bool {
        self.body["metadata"]["name"]
            .as_str()
            .is_none_or(str::is_empty)
    }

    /// Moves the object into a namespace, or with `""` out of any.
    pub fn set_namespace(&mut self, namespace: &str) {
        namespace.clone_into(&mut self.id.namespace);
        let Some(metadata) = self.body.get_mut("metadata").and_then(Value::as_object_mut) else {
            return;
        };
        if namespace.is_empty() {
            metadata.shift_remove("namespace");
        } else {
            metadata.insert("namespace".into(), namespace.into());
        }
    }

    /// An error about this object, at the place where it is declared.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).about(&self.id).at(&self.at)
    }
}
