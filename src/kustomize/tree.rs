//! Edits of node trees with kustomize's rules for types: a new value takes over the quotes of the
//! one that it replaces, so `2` written over `"1"` is still a string.

use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::{self, Dialect, Entry, Map, Node, Scalar, Style, Value};

pub fn scalar(text: impl Into<String>, style: Style, at: &Location) -> Node {
    let text = text.into();
    Node::new(Value::Scalar(Scalar { text, style }), at)
}

pub fn string(text: impl Into<String>, at: &Location) -> Node {
    scalar(text, Style::Bare, at)
}

pub fn untyped(text: impl Into<String>, at: &Location) -> Node {
    scalar(text, Style::Untyped, at)
}

pub fn as_scalar(node: &Node) -> Option<&Scalar> {
    match &node.value {
        Value::Scalar(scalar) => Some(scalar),
        _ => None,
    }
}

/// A scalar as written, even null. Lists and maps have no text.
pub fn spelling(node: &Node) -> &str {
    as_scalar(node).map_or("", |scalar| &scalar.text)
}

pub fn text_at<'a>(node: &'a Node, key: &str) -> &'a str {
    node.get(key).and_then(Node::as_str).unwrap_or_default()
}

pub fn is_empty(node: &Node) -> bool {
    match &node.value {
        Value::Scalar(scalar) => scalar.is_null(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.0.is_empty(),
    }
}

pub fn is_string(node: &Node) -> bool {
    as_scalar(node).is_some_and(|scalar| {
        !matches!(scalar.style, Style::Plain | Style::Gap)
            || (yaml::timestamp(&scalar.text).is_none()
                && scalar
                    .resolve(Dialect::Kustomize)
                    .is_ok_and(|json| json.is_string()))
    })
}

pub fn overwrite(slot: &mut Node, mut value: Node) {
    if let Value::Scalar(new) = &mut value.value {
        new.style = match (as_scalar(slot).map(|old| old.style), new.style) {
            (Some(kept @ (Style::Text | Style::Folded)), _) => kept,
            (_, Style::Text | Style::Folded) => Style::Bare,
            (_, own) => own,
        };
    }
    *slot = value;
}

/// Gives quotes to a string that YAML 1.1 would read as something else.
pub fn protect(node: &mut Node) {
    let text = spelling(node);
    if !text.is_empty()
        && !yaml::is_string_when_plain(text)
        && is_string(node)
        && let Value::Scalar(scalar) = &mut node.value
    {
        scalar.style = Style::Text;
    }
}

/// Sets a key, and returns whether it is new.
pub fn set(map: &mut Map, key: &str, mut value: Node) -> bool {
    if let Some(slot) = map.get_mut(key) {
        overwrite(slot, value);
        return false;
    }
    protect(&mut value);
    map.0.push(Entry::new(key, value));
    true
}

/// Returns the map at this path, replacing anything on the way that is not a map.
pub fn map_at<'a>(node: &'a mut Node, path: &[&str]) -> &'a mut Map {
    if node.as_map().is_none() {
        node.value = Value::Map(Map::default());
    }
    let Value::Map(map) = &mut node.value else {
        unreachable!("it was just made a map");
    };
    let Some((key, rest)) = path.split_first() else {
        return map;
    };
    let index = map.0.iter().position(|entry| entry.key.text == *key);
    let index = index.unwrap_or_else(|| {
        map.0.push(Entry::new(*key, Node::empty_map(&node.at)));
        map.0.len() - 1
    });
    map_at(&mut map.0[index].value, rest)
}

/// Makes every value of `metadata.FIELD` a string, and drops the field if it has none.
pub fn stringify_metadata(object: &mut Node, field: &str) {
    let Some(metadata) = object.get_mut("metadata").and_then(Node::as_map_mut) else {
        return;
    };
    match metadata.get_mut(field).and_then(Node::as_map_mut) {
        Some(map) if !map.0.is_empty() => {
            for entry in &mut map.0 {
                let style = if entry.value.as_str().is_some_and(|text| text.contains('\n')) {
                    Style::Text
                } else {
                    Style::Bare
                };
                entry.key.style = Style::Text;
                entry.key_at = Location::default();
                entry.value = scalar(spelling(&entry.value), style, &entry.value.at);
                protect(&mut entry.value);
            }
        }
        _ => drop(metadata.remove(field)),
    }
}

/// Reformats a tree as converting it to JSON and back would, but keeps its locations.
pub fn through_json(node: &mut Node, dialect: Dialect, quote_all: bool) -> Result<()> {
    match &mut node.value {
        Value::Scalar(scalar) if quote_all && scalar.style == Style::Folded => {
            scalar.style = Style::Text
        }
        Value::Scalar(scalar) => {
            let (text, is_string) =
                match resolve(scalar, dialect).map_err(|error| error.at(&node.at))? {
                    Json::String(text) => (text, true),
                    Json::Number(number) if !quote_all => {
                        (go_float(number.as_f64().unwrap_or_default()), false)
                    }
                    other => (other.to_string(), false),
                };
            let is_quoted = is_string && (quote_all || yaml::needs_quotes(&text));
            let style = if is_quoted { Style::Text } else { Style::Plain };
            *scalar = Scalar { text, style };
        }
        Value::List(items) => {
            for item in items {
                through_json(item, dialect, quote_all)?;
            }
        }
        Value::Map(map) => {
            for entry in &mut map.0 {
                if dialect != Dialect::Kustomize {
                    entry.key.text = key_text(&entry.key, dialect);
                    entry.key.style = Style::Text;
                }
                through_json(&mut entry.value, dialect, quote_all)?;
            }
        }
    }
    Ok(())
}

/// Go's shortest form of a float, in which a million is `1e+06`.
fn go_float(value: f64) -> String {
    let scientific = format!("{value:e}");
    let parts = scientific.split_once('e');
    match parts.and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => value.to_string(),
    }
}

pub fn resolve(scalar: &Scalar, dialect: Dialect) -> Result<Json> {
    if matches!(scalar.style, Style::Folded | Style::Gap) && dialect == Dialect::Kustomize {
        return Ok(yaml::refolded(&scalar.text).into());
    }
    let may_be_time =
        dialect == Dialect::Kustomize && matches!(scalar.style, Style::Plain | Style::Untyped);
    match may_be_time.then(|| yaml::timestamp(&scalar.text)).flatten() {
        Some(time) => Ok(time.into()),
        None => scalar.resolve(dialect),
    }
}

pub fn key_text(key: &Scalar, dialect: Dialect) -> String {
    match key.resolve(dialect) {
        Ok(Json::String(text)) => text,
        Ok(other) => other.to_string(),
        Err(_) => key.text.clone(),
    }
}

pub fn to_json(node: &Node) -> Result<Json> {
    into_json(node.clone(), &mut |_| {})
}

/// Converts a tree to JSON, and calls `odd_key` for each key that is not a string.
pub fn into_json(node: Node, odd_key: &mut dyn FnMut(&Entry)) -> Result<Json> {
    match node.value {
        Value::Scalar(scalar) if is_surely_text(&scalar) => Ok(scalar.text.into()),
        Value::Scalar(scalar) => {
            resolve(&scalar, Dialect::Kustomize).map_err(|error| error.at(&node.at))
        }
        Value::List(items) => items
            .into_iter()
            .map(|item| into_json(item, odd_key))
            .collect(),
        Value::Map(map) => {
            let mut fields = serde_json::Map::with_capacity(map.0.len());
            for entry in map.0 {
                let is_text = is_surely_text(&entry.key)
                    || entry
                        .key
                        .resolve(Dialect::Kustomize)
                        .is_ok_and(|key| key.is_string());
                let key = if is_text {
                    entry.key.text
                } else {
                    odd_key(&entry);
                    key_text(&entry.key, Dialect::Kustomize)
                };
                fields.insert(key, into_json(entry.value, odd_key)?);
            }
            Ok(Json::Object(fields))
        }
    }
}

/// A quick check that avoids copying most strings.
fn is_surely_text(scalar: &Scalar) -> bool {
    matches!(scalar.style, Style::Text | Style::Bare)
        || (scalar.style == Style::Plain
            && scalar.text.len() > "false".len()
            && scalar.text.as_bytes()[0].is_ascii_alphabetic())
}

/// Go's JSON: keys in order, and the characters that matter in HTML escaped.
pub fn go_json(mut value: Json, pretty: bool) -> String {
    value.sort_all_objects();
    let text = if pretty {
        format!("{value:#}")
    } else {
        value.to_string()
    };
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                escaped += &format!("\\u{:04x}", u32::from(c))
            }
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Estimates a tree's size in memory. Fails if it would nest too deeply when placed at `depth`.
pub fn estimate_size(node: &Node, depth: usize) -> Result<usize> {
    if depth > yaml::MAX_DEPTH {
        return Err(Error::new(format!(
            "values would nest more than {} levels deep",
            yaml::MAX_DEPTH
        )));
    }
    let inside: Result<usize> = match &node.value {
        Value::Scalar(scalar) => Ok(scalar.text.len()),
        Value::List(items) => items
            .iter()
            .map(|item| estimate_size(item, depth + 1))
            .sum(),
        Value::Map(map) => map
            .iter()
            .map(|(key, value)| Ok(key.len() + estimate_size(value, depth + 1)?))
            .sum(),
    };
    Ok(size_of::<Entry>() + inside?)
}

/// Sets the location of every node in the tree to `at`.
pub fn relocate(node: &mut Node, at: &Location) {
    node.at = at.clone();
    match &mut node.value {
        Value::Scalar(_) => {}
        Value::List(items) => items.iter_mut().for_each(|item| relocate(item, at)),
        Value::Map(map) => {
            for entry in &mut map.0 {
                entry.key_at = at.clone();
                relocate(&mut entry.value, at);
            }
        }
    }
}

/// Splits a path at each `separator` that has no backslash before it.
pub fn split_path(path: &str, separator: char) -> Vec<String> {
    let mut parts = vec![String::new()];
    let mut rest = path
        .strip_prefix(separator)
        .unwrap_or(path)
        .chars()
        .peekable();
    while let Some(c) = rest.next() {
        if c == separator {
            parts.push(String::new());
        } else if let Some(part) = parts.last_mut() {
            part.push(
                rest.next_if(|next| c == '\\' && *next == separator)
                    .unwrap_or(c),
            );
        }
    }
    parts
}
