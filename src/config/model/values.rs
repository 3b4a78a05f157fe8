//! Values that remember where they were written.

use std::fmt;
use std::ops::{Deref, DerefMut};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::config::de;
use crate::error::Result;
use crate::location::Location;
use crate::template::{self, Vars};
use crate::yaml::{Dialect, Node, Value};

/// A value and its place in the user's file. Defaults have no known place. Equality ignores it.
#[derive(Debug, Clone, Default)]
pub struct Located<T> {
    pub value: T,
    pub at: Location,
}

pub type Text = Located<String>;

impl Text {
    /// Fills in the template. A missing variable becomes `<no value>`.
    pub fn expand(&self, vars: &Vars) -> Result<String> {
        template::expand(self, vars).map_err(|error| error.at(&self.at))
    }

    /// Fills in the template. A missing variable is an error.
    pub fn expand_strict(&self, vars: &Vars) -> Result<String> {
        template::expand_strict(self, vars).map_err(|error| error.at(&self.at))
    }
}

impl<T> From<T> for Located<T> {
    fn from(value: T) -> Self {
        Self {
            value,
            at: Location::default(),
        }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Located<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        &self.value
    }
}

impl<T: fmt::Display> fmt::Display for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T: Serialize> Serialize for Located<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        de::located(deserializer).map(|(value, at)| Self { value, at })
    }
}

/// Any YAML, kept as written for another reader.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(with = "serde_json::Value", inline))]
pub struct Raw(pub Node);

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = self.0.to_json(Dialect::Kustomize);
        json.map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        de::node(deserializer).map(Self)
    }
}

/// Helm values, flattened to the paths that `--set` takes: `image.tag`, `hosts[0]`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct FlatValues {
    #[serde(flatten)]
    pub texts: IndexMap<String, Text>,
    /// Each null, empty list and empty map, which no text can stand for.
    #[serde(flatten)]
    pub empty: IndexMap<String, serde_json::Value>,
}

impl FlatValues {
    fn add(&mut self, path: String, node: &Node) {
        match &node.value {
            Value::Map(map) if !map.0.is_empty() => {
                for (key, item) in map.iter() {
                    self.add(format!("{path}.{key}"), item);
                }
            }
            Value::List(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    self.add(format!("{path}[{index}]"), item);
                }
            }
            _ => self.add_leaf(path, node),
        }
    }

    fn add_leaf(&mut self, path: String, node: &Node) {
        use serde_json::Value as Json;
        let value = match node.to_json(Dialect::Kustomize) {
            Ok(empty @ (Json::Null | Json::Array(_) | Json::Object(_))) => {
                self.empty.insert(path, empty);
                return;
            }
            // As in Skaffold, Helm gets the parsed value. But the tag `1.10` is not the tag `1.1`.
            Ok(parsed) if !parsed.is_string() && !path.to_lowercase().ends_with("tag") => {
                parsed.to_string()
            }
            _ => node.as_str().unwrap_or_default().to_owned(),
        };
        let at = node.at.clone();
        self.texts.insert(path, Text { value, at });
    }
}

impl<'de> Deserialize<'de> for FlatValues {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut values = Self::default();
        for (key, Raw(node)) in IndexMap::<String, Raw>::deserialize(deserializer)? {
            values.add(key, &node);
        }
        Ok(values)
    }
}
