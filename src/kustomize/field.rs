//! Reads kustomize's settings from a node tree. As in kustomize, the case of a key does not matter.

use serde_json::Value as Json;

use super::tree;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::{Dialect, Node};

/// How strictly kustomize reads the file that holds a setting.
#[derive(Clone, Copy, PartialEq)]
pub enum Rules {
    /// Unknown fields are refused, and so is a number where text belongs.
    Kustomization,
    /// Unknown fields are refused.
    Configuration,
    /// A file of replacements or targets. Unknown fields are ignored.
    Loose,
    /// A plugin's config. Unknown fields are ignored, and `yes` is a string, as in an object.
    Plugin,
}

/// A setting, which may be absent.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub node: Option<&'a Node>,
    /// The setting's location, or its parent's if it is absent.
    pub at: &'a Location,
    name: &'a str,
    rules: Rules,
}

/// A key, its value and the key's location.
pub type Pair = (String, String, Location);

impl<'a> Field<'a> {
    pub fn root(node: &'a Node, name: &'a str, rules: Rules) -> Self {
        Self {
            node: Some(node).filter(|node| !node.is_null()),
            at: &node.at,
            name,
            rules,
        }
    }

    pub fn is_set(self) -> bool {
        self.node.is_some()
    }

    pub fn get(self, key: &'a str) -> Self {
        let entries = self
            .node
            .and_then(Node::as_map)
            .map_or(&[][..], |map| &map.0);
        // Of two spellings, kustomize keeps the one that sorts last.
        let spellings = entries
            .iter()
            .filter(|entry| entry.key.text.eq_ignore_ascii_case(key));
        match spellings.max_by_key(|entry| &entry.key.text) {
            Some(entry) => Self::root(&entry.value, key, self.rules),
            None => Self {
                node: None,
                name: key,
                ..self
            },
        }
    }

    /// Checks that this is a map of the `known` fields.
    pub fn of(self, known: &[&str]) -> Result<Self> {
        let Some(node) = self.node else {
            return Ok(self);
        };
        let map = node.as_map().ok_or_else(|| self.wrong("a map"))?;
        let is_known = |key: &str| known.iter().any(|name| name.eq_ignore_ascii_case(key));
        match map.0.iter().find(|entry| !is_known(&entry.key.text)) {
            Some(entry) if matches!(self.rules, Rules::Kustomization | Rules::Configuration) => {
                let key = &entry.key.text;
                Err(
                    Error::new(format!("unknown field `{key}` in `{}`", self.name))
                        .at(&entry.key_at)
                        .suggest(key, known)
                        .hint(format!("the fields here are {}", known.join(", "))),
                )
            }
            _ => Ok(self),
        }
    }

    /// The value as text, which is empty if the setting is absent.
    pub fn text(self) -> Result<String> {
        match self.value("text")? {
            Json::Null => Ok(String::new()),
            Json::String(text) => Ok(text),
            _ if self.rules == Rules::Kustomization => Err(self
                .error(format!("`{}` must be text", self.name))
                .hint("put the value in quotes")),
            other => Ok(other.to_string()),
        }
    }

    pub fn flag(self) -> Result<bool> {
        match self.value("true or false")? {
            Json::Null => Ok(false),
            value => value
                .as_bool()
                .ok_or_else(|| self.error(format!("`{}` must be true or false", self.name))),
        }
    }

    pub fn number(self) -> Result<i64> {
        match self.value("a number")? {
            Json::Null => Ok(0),
            value => value
                .as_i64()
                .ok_or_else(|| self.error(format!("`{}` must be a whole number", self.name))),
        }
    }

    pub fn items(self) -> Result<Vec<Self>> {
        let Some(node) = self.node else {
            return Ok(Vec::new());
        };
        let items = node.as_list().ok_or_else(|| self.wrong("a list"))?;
        Ok(items
            .iter()
            .map(|item| Self::root(item, self.name, self.rules))
            .collect())
    }

    pub fn texts(self) -> Result<Vec<String>> {
        self.items()?.into_iter().map(Self::text).collect()
    }

    /// A map of text to text.
    pub fn pairs(self) -> Result<Vec<Pair>> {
        let Some(node) = self.node else {
            return Ok(Vec::new());
        };
        let map = node.as_map().ok_or_else(|| self.wrong("a map"))?;
        let pairs = map.0.iter().map(|entry| {
            let value = Field::root(&entry.value, &entry.key.text, self.rules).text()?;
            Ok((
                tree::key_text(&entry.key, self.dialect()),
                value,
                entry.key_at.clone(),
            ))
        });
        pairs.collect()
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        Error::new(message).at(self.at)
    }

    fn dialect(self) -> Dialect {
        match self.rules {
            Rules::Plugin => Dialect::Kustomize,
            _ => Dialect::Kustomization,
        }
    }

    fn value(self, wanted: &str) -> Result<Json> {
        let Some(node) = self.node else {
            return Ok(Json::Null);
        };
        let scalar = tree::as_scalar(node).ok_or_else(|| self.wrong(wanted))?;
        tree::resolve(scalar, self.dialect()).map_err(|error| error.at(self.at))
    }

    fn wrong(self, wanted: &str) -> Error {
        let found = self.node.map_or("nothing", Node::shape);
        self.error(format!(
            "expected {wanted} in `{}`, found {found}",
            self.name
        ))
    }
}
