//! Paths to the fields of an object.

use std::fmt;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::Node;

const NAMES_SHOWN: usize = 30;

/// A list's items go by name where they have one, since a patch may move them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Field(Vec<Segment>);

#[derive(Debug, Clone, PartialEq)]
enum Segment {
    Key(String),
    Named(String),
    Index(usize),
}

impl Field {
    /// Reads `a.b[0].c`, `a.b.0.c`, `a.b[name=web].c`, `a.b[web].c` or `a["x.y"]`. A key may have
    /// dots in it without quotes, because `body` says which keys there are.
    pub fn find(text: &str, body: &Value) -> Result<Self> {
        let (mut field, mut value, mut rest) = (Self::default(), body, text);
        loop {
            rest = rest.strip_prefix('.').unwrap_or(rest);
            if rest.is_empty() {
                return Ok(field);
            }
            let children = children(value);
            let fits = children
                .iter()
                .enumerate()
                .filter_map(|(index, (segment, child))| {
                    let position = value.is_array().then(|| index.to_string());
                    let mut names = position.into_iter().chain([segment.name()]);
                    Some((names.find_map(|name| after(rest, &name))?, segment, *child))
                });
            let Some((left, segment, child)) = fits.min_by_key(|(left, ..)| left.len()) else {
                return Err(field.lacks(rest, &children));
            };
            field.0.push(segment.clone());
            (value, rest) = (child, left);
        }
    }

    pub fn of<'a>(&self, body: &'a Value) -> Option<&'a Value> {
        self.0
            .iter()
            .try_fold(body, |value, segment| match segment {
                Segment::Key(key) => value.get(key),
                Segment::Index(index) => value.get(index),
                Segment::Named(name) => {
                    value.as_array()?.iter().find(|item| item["name"] == **name)
                }
            })
    }

    /// Where the field is written in `document`.
    pub fn place_in<'a>(&self, document: &'a Node) -> Option<&'a Location> {
        let found = self
            .0
            .iter()
            .try_fold(document, |node, segment| match segment {
                Segment::Key(key) => node.get(key),
                Segment::Index(index) => node.as_list()?.get(*index),
                Segment::Named(name) => {
                    let mut items = node.as_list()?.iter();
                    items.find(|item| item.get("name").and_then(Node::as_str) == Some(name))
                }
            });
        found.map(|node| &node.at)
    }

    /// The smallest fields in which the two differ.
    pub fn changes(before: &Value, after: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        Self::default().collect_changes(before, after, &mut found);
        found
    }

    fn collect_changes(&mut self, before: &Value, after: &Value, found: &mut Vec<Self>) {
        if before == after {
            return;
        }
        let (old, new, count) = (children(before), children(after), found.len());
        if before.is_array() == after.is_array() && !old.is_empty() && !new.is_empty() {
            let gone = old
                .iter()
                .filter(|(segment, _)| child(&new, segment).is_none());
            for (segment, _) in new.iter().chain(gone) {
                self.0.push(segment.clone());
                match child(&old, segment).zip(child(&new, segment)) {
                    Some((before, after)) => self.collect_changes(before, after, found),
                    None => found.push(self.clone()),
                }
                self.0.pop();
            }
        }
        // A plain value, or a list whose items only moved.
        if found.len() == count {
            found.push(self.clone());
        }
    }

    fn lacks(&self, rest: &str, children: &[(Segment, &Value)]) -> Error {
        let wanted = rest.trim_start_matches('[').split(['.', '[', ']']).next();
        let wanted = wanted.unwrap_or_default().trim_start_matches("name=");
        let holder = match self.0[..] {
            [] => "the object".to_owned(),
            _ => format!("`{self}`"),
        };
        let names: Vec<_> = children.iter().map(|(segment, _)| segment.name()).collect();
        let note = match names.len() {
            0 => "it holds no fields".to_owned(),
            _ => format!("it has {}", super::some_of(&names, NAMES_SHOWN)),
        };
        Error::new(format!("{holder} has no `{wanted}`"))
            .note(note)
            .suggest(wanted, names)
    }
}

impl Segment {
    fn name(&self) -> String {
        match self {
            Self::Key(name) | Self::Named(name) => name.clone(),
            Self::Index(index) => index.to_string(),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if key.contains(['.', '[', ']']) => write!(f, "[\"{key}\"]"),
                Segment::Key(key) if position == 0 => f.write_str(key),
                Segment::Key(key) => write!(f, ".{key}"),
                Segment::Named(name) => write!(f, "[name={name}]"),
                Segment::Index(index) => write!(f, "[{index}]"),
            }?;
        }
        Ok(())
    }
}

fn children(value: &Value) -> Vec<(Segment, &Value)> {
    let items = match value {
        Value::Object(fields) => {
            let keyed = fields
                .iter()
                .map(|(key, value)| (Segment::Key(key.clone()), value));
            return keyed.collect();
        }
        Value::Array(items) => items,
        _ => return Vec::new(),
    };
    let names = items.iter().filter_map(|item| item["name"].as_str());
    let are_named = names.collect::<std::collections::HashSet<_>>().len() == items.len();
    let segment = |index, item: &Value| match item["name"].as_str() {
        Some(name) if are_named => Segment::Named(name.to_owned()),
        _ => Segment::Index(index),
    };
    items
        .iter()
        .enumerate()
        .map(|(index, item)| (segment(index, item), item))
        .collect()
}

fn child<'a>(children: &[(Segment, &'a Value)], wanted: &Segment) -> Option<&'a Value> {
    let found = children.iter().find(|(segment, _)| segment == wanted);
    found.map(|(_, value)| *value)
}

/// What follows `name` at the start of `text`, in any of its spellings.
fn after<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let spellings = [
        ("", ""),
        ("[", "]"),
        ("[name=", "]"),
        ("[\"", "\"]"),
        ("['", "']"),
    ];
    spellings.into_iter().find_map(|(open, close)| {
        let rest = text
            .strip_prefix(open)?
            .strip_prefix(name)?
            .strip_prefix(close)?;
        let ends_here = rest.is_empty() || rest.starts_with(['.', '[']);
        (ends_here && rest.len() < text.len()).then_some(rest)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod() -> Value {
        json!({"labels": {"a": 0, "a.b/c": 1}, "run": [{"name": "web", "args": ["x", "y"]}]})
    }

    #[test]
    fn every_spelling_finds_the_same_field() {
        let cases = [
            ("labels.a.b/c .labels['a.b/c']", r#"labels["a.b/c"]"#),
            (
                "run[0].args[1] run.web.args.1 run[web].args[1]",
                "run[name=web].args[1]",
            ),
        ];
        for (spellings, expected) in cases {
            for text in spellings.split(' ').chain([expected]) {
                assert_eq!(Field::find(text, &pod()).unwrap().to_string(), expected);
            }
        }
    }

    #[test]
    fn an_unknown_field_names_those_beside_it() {
        let error = Field::find("run[0].arg", &pod()).unwrap_err();
        let expected =
            "`run[name=web]` has no `arg`\n note: it has name, args\n hint: did you mean `args`?";
        assert_eq!(format!("{error:#}"), expected);
    }

    #[test]
    fn changes_follow_items_by_name() {
        let after = json!({"labels": {"a": 2}, "run": [{"name": "new"}, {"name": "web", "args": ["x", "y"]}]});
        let changes: Vec<_> = Field::changes(&pod(), &after)
            .iter()
            .map(Field::to_string)
            .collect();
        assert_eq!(changes, ["labels.a", r#"labels["a.b/c"]"#, "run[name=new]"]);
    }
}
