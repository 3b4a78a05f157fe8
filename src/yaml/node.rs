//! The tree that YAML and JSON are read into.

use crate::location::Location;

#[derive(Debug, Clone)]
pub struct Node {
    pub value: Value,
    pub at: Location,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Map),
}

/// A scalar as it was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scalar {
    pub text: String,
    pub style: Style,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Unquoted: the dialect decides whether it is text, a number, a boolean or null.
    Plain,
    /// A missing value between brackets. It is null, but kustomize prints it as an empty string.
    Gap,
    /// Quoted, a block, or tagged as text: always a string.
    Text,
    /// Like `Text`, for a `>` block whose line breaks kustomize changes.
    Folded,
    /// Set by a transformer: a string, but with no quotes for a later value to inherit.
    Bare,
    /// Set by a transformer: read like `Plain`, but with no type for a later value to inherit.
    Untyped,
}

/// Keys in written order. A vector, because most maps have a handful of keys.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Map(pub Vec<Entry>);

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: Scalar,
    pub key_at: Location,
    pub value: Node,
}

/// Compares the text as written, and ignores locations.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.key.text == other.key.text && self.value == other.value
    }
}

impl Node {
    pub fn new(value: Value, at: &Location) -> Self {
        Self {
            value,
            at: at.clone(),
        }
    }

    /// A value that is a string whatever it looks like.
    pub fn string(text: impl Into<String>, at: &Location) -> Self {
        Self::new(
            Value::Scalar(Scalar {
                text: text.into(),
                style: Style::Text,
            }),
            at,
        )
    }

    /// A value as if written without quotes: `3` is a number and `true` a boolean.
    pub fn plain(text: impl Into<String>, at: &Location) -> Self {
        Self::new(
            Value::Scalar(Scalar {
                text: text.into(),
                style: Style::Plain,
            }),
            at,
        )
    }

    pub fn empty_map(at: &Location) -> Self {
        Self::new(Value::Map(Map::default()), at)
    }

    pub fn list(items: Vec<Node>, at: &Location) -> Self {
        Self::new(Value::List(items), at)
    }

    pub fn from_json(json: &serde_json::Value, at: &Location) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::String(text) => Self::string(text, at),
            Json::Array(items) => Self::list(
                items.iter().map(|item| Self::from_json(item, at)).collect(),
                at,
            ),
            Json::Object(fields) => {
                let entries = fields
                    .iter()
                    .map(|(key, value)| Entry::new(key, Self::from_json(value, at)));
                Self::new(Value::Map(Map(entries.collect())), at)
            }
            other => Self::plain(other.to_string(), at),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar(scalar) if scalar.is_null())
    }

    /// The text of any scalar but null, as written: `1.10` stays `1.10`.
    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(scalar) if !scalar.is_null() => Some(&scalar.text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_list_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match &self.value {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        match &mut self.value {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.as_map_mut()?.get_mut(key)
    }

    /// What this is, for messages: "a list", "a map", "a single value" or "nothing".
    pub fn shape(&self) -> &'static str {
        match &self.value {
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Scalar(scalar) if scalar.is_null() => "nothing",
            Value::Scalar(_) => "a single value",
        }
    }
}

impl Scalar {
    pub fn is_null(&self) -> bool {
        matches!(self.style, Style::Plain | Style::Gap) && self.spells_null()
    }

    pub(super) fn spells_null(&self) -> bool {
        matches!(&*self.text, "" | "~" | "null" | "Null" | "NULL")
    }
}

impl Entry {
    pub fn new(key: impl Into<String>, value: Node) -> Self {
        Self {
            key: Scalar {
                text: key.into(),
                style: Style::Text,
            },
            key_at: value.at.clone(),
            value,
        }
    }
}

impl Map {
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.position(key).map(|index| &self.0[index].value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.position(key).map(|index| &mut self.0[index].value)
    }

    /// Replaces the key's value where it stands, or adds it at the end.
    pub fn insert(&mut self, key: &str, value: Node) {
        match self.get_mut(key) {
            Some(slot) => *slot = value,
            None => self.0.push(Entry::new(key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        self.position(key).map(|index| self.0.remove(index).value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.0.iter().map(|entry| (&*entry.key.text, &entry.value))
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.0.iter().position(|entry| entry.key.text == key)
    }
}
