//! Applies `--set` values to the fields that a `# from-param: ${name}` comment marks.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Error, Result};
use crate::yaml::{self, Dialect, Node, Style, Value};

const MARKER: &str = "# from-param: ";

static PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([^}]*)\}").expect("the pattern is valid"));

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Setters(pub BTreeMap<String, String>);

/// For each line, the pattern in its comment.
type Marks<'a> = HashMap<u32, &'a str>;

impl Setters {
    /// `documents` were parsed from `text`, which still has the comments.
    pub fn apply(&self, text: &str, documents: &mut [Node]) -> Result<()> {
        if self.0.is_empty() || !text.contains(MARKER) {
            return Ok(());
        }
        let marks: Marks = (1..)
            .zip(text.lines().flat_map(|line| line.split('\r')))
            .filter_map(|(number, line)| Some((number, line.rsplit_once(MARKER)?.1.trim())))
            .filter(|(_, pattern)| parameters(pattern).any(|name| self.0.contains_key(name)))
            .collect();
        for document in documents {
            self.visit(document, &marks)?;
        }
        Ok(())
    }

    fn visit(&self, node: &mut Node, marks: &Marks) -> Result<()> {
        let at = node.at.clone();
        match &mut node.value {
            Value::Scalar(scalar) => {
                // Inside a string, the marker is no comment.
                let mark = marks.get(&at.line);
                if let Some(pattern) = mark.filter(|_| !scalar.text.contains(MARKER)) {
                    let filled = self.fill(pattern, &scalar.text);
                    scalar.text = filled.map_err(|error| error.at(&at))?;
                    if scalar.text.is_empty() {
                        scalar.style = Style::Text;
                    }
                }
            }
            Value::List(items) => {
                for item in items.iter_mut().filter(|item| !is_one_line_map(item)) {
                    self.visit(item, marks)?;
                }
            }
            Value::Map(map) => {
                for entry in &mut map.0 {
                    match (marks.get(&entry.key_at.line), &entry.value.value) {
                        (Some(pattern), Value::List(_)) => {
                            let list = self.list(pattern, &entry.value);
                            entry.value = list.map_err(|error| error.at(&entry.key_at))?;
                        }
                        // A comment after `{a: 1}` belongs to the map, which cannot be set.
                        (Some(_), Value::Map(_)) if entry.value.at.line == entry.key_at.line => {}
                        _ => self.visit(&mut entry.value, marks)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// Parameters that were not given keep the part of `current` that stands in their place.
    fn fill(&self, pattern: &str, current: &str) -> Result<String> {
        let literals: Vec<_> = PARAMETER.split(pattern).collect();
        let shape: Vec<_> = literals.iter().map(|text| regex::escape(text)).collect();
        let shape = Regex::new(&shape.join("(.+)")).ok();
        let kept = shape.and_then(|shape| shape.captures(current));
        let mut filled = String::new();
        for (index, (name, literal)) in parameters(pattern).zip(&literals).enumerate() {
            let kept = || Some(kept.as_ref()?.get(index + 1)?.as_str());
            let value = self.0.get(name).map(String::as_str).or_else(kept);
            filled += literal;
            filled += value.ok_or_else(|| {
                Error::new(format!("`{pattern}` needs a value for `{name}`"))
                    .hint(format!("pass `--set {name}=VALUE`"))
            })?;
        }
        Ok(filled + literals.last().unwrap_or(&""))
    }

    fn list(&self, pattern: &str, current: &Node) -> Result<Node> {
        let name = pattern.strip_prefix("${").and_then(|p| p.strip_suffix('}'));
        let Some((name, value)) = name.and_then(|name| self.0.get_key_value(name)) else {
            return Err(Error::new(format!("`{pattern}` cannot stand for a list"))
                .hint("mark a list with one parameter alone, such as `${hosts}`"));
        };
        if value.is_empty() {
            return Ok(Node::list(Vec::new(), &current.at));
        }
        let documents = yaml::parse(value, &current.at, Dialect::Kustomize).unwrap_or_default();
        let list = documents.into_iter().find(|node| node.as_list().is_some());
        list.ok_or_else(|| {
            Error::new(format!("the value of `{name}` must be a list"))
                .hint(format!("pass `--set '{name}=[a, b]'`"))
        })
    }
}

fn is_one_line_map(node: &Node) -> bool {
    let entries = node.as_map().map(|map| map.0.as_slice());
    matches!(entries, Some([first, .., last]) if first.key_at.line == last.key_at.line)
}

fn parameters(pattern: &str) -> impl Iterator<Item = &str> {
    let found = PARAMETER.captures_iter(pattern);
    found.filter_map(|found| Some(found.get(1)?.as_str()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::location::Location;

    fn set(text: &str) -> Result<serde_json::Value> {
        let given = [("n", "4"), ("tag", "v2"), ("all", "[x, 1]"), ("none", "")];
        let setters = Setters(given.map(|(k, v)| (k.into(), v.into())).into());
        let mut documents = yaml::parse(text, &Location::of_file("a.yaml"), Dialect::Kubectl)?;
        setters.apply(text, &mut documents)?;
        let first = documents.first().map(|node| node.to_json(Dialect::Kubectl));
        first.unwrap_or(Ok(json!(null)))
    }

    #[test]
    fn marked_fields_take_the_given_values() {
        let cases = [
            ("a: 1 # from-param: ${n}", json!(4)),
            ("z: 0\ra: 1 # from-param: ${n}\rb: 2", json!(4)),
            ("a: '1' # from-param: ${n}", json!("4")),
            ("a: x # from-param: ${none}", json!("")),
            ("a: x # from-param: ${other}", json!("x")),
            ("a: web:v1 # from-param: ${name}:${tag}", json!("web:v2")),
            ("a:\n- x # from-param: ${tag}\n- z", json!(["v2", "z"])),
            ("a:\n- b: x # from-param: ${tag}", json!([{"b": "v2"}])),
            ("a: # from-param: ${all}\n- z", json!(["x", 1])),
            ("a: [z] # from-param: ${none}", json!([])),
            ("a: {b: 1} # from-param: ${n}", json!({"b": 1})),
            (
                "a: |\n  b: 1 # from-param: ${n}\n",
                json!("b: 1 # from-param: ${n}\n"),
            ),
        ];
        for (text, expected) in cases {
            assert_eq!(set(text).unwrap()["a"], expected, "{text}");
        }
    }

    #[test]
    fn a_mark_that_cannot_be_filled_is_named() {
        let error = set("z: 1\na: web # from-param: ${name}:${tag}").unwrap_err();
        let expected = "a.yaml:2:4: `${name}:${tag}` needs a value for `name`";
        assert_eq!(error.to_string(), expected);
        let error = set("a: [z] # from-param: ${tag}").unwrap_err();
        let expected = "a.yaml:1:1: the value of `tag` must be a list";
        assert_eq!(error.to_string(), expected);
    }
}
