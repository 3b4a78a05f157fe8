//! Reads manifests the way kubectl does.

use std::path::Path;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::Object;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::{self, Dialect, Node};

pub fn read(path: &Path) -> Result<Vec<Object>> {
    let text = crate::text::read(path)?;
    parse(&text, &Location::of_file(path).with_text(&text))
}

pub fn parse(text: &str, file: &Location) -> Result<Vec<Object>> {
    objects_in(&documents(text, file)?)
}

/// YAML documents, or JSON values one after another.
pub fn documents(text: &str, file: &Location) -> Result<Vec<Node>> {
    let (mut documents, mut rest, mut line) = (Vec::new(), text, 1);
    let mut start = file.moved_to(line, 1);
    while let Some((value, after)) = leading_json(rest) {
        documents.extend(yaml::parse(value, &start, Dialect::Kubectl)?);
        line += value.matches('\n').count();
        rest = after;
        let ends_line = rest.starts_with('\n') || rest.starts_with("\r\n");
        start = file.moved_to(line, if ends_line { 1 } else { 2 });
    }
    documents.extend(yaml::parse(rest, &start, Dialect::Kubectl)?);
    Ok(documents)
}

/// A JSON object that another follows with no `---` between them, and the text after it.
fn leading_json(text: &str) -> Option<(&str, &str)> {
    let opens = |text: &str| text.trim_start().starts_with('{');
    if !opens(text) {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, rest) = text.split_at_checked(values.byte_offset())?;
    opens(rest).then_some((value, rest))
}

/// The objects of these documents in order, with lists unpacked.
pub fn objects_in(documents: &[Node]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for document in documents {
        unpack(document, None, &mut objects)?;
    }
    Ok(objects)
}

/// Whatever has `items` is a list, whichever kind it names.
fn unpack(document: &Node, list: Option<&Arc<Value>>, objects: &mut Vec<Object>) -> Result<()> {
    let Some(fields) = document.as_map() else {
        let found = document.shape();
        return Err(
            Error::new(format!("expected a Kubernetes object, found {found}")).at(&document.at),
        );
    };
    let Some(items) = document.get("items") else {
        let mut body = document.to_json(Dialect::Kubectl)?;
        list.into_iter()
            .for_each(|list| inherit_kind(&mut body, list));
        let object = Object::new(body, &document.at)?;
        objects.push(Object {
            list: list.cloned(),
            ..object
        });
        return Ok(());
    };
    if items.as_list().is_none() && !items.is_null() {
        let found = items.shape();
        return Err(Error::new(format!("`items` must be a list, not {found}")).at(&items.at));
    }
    let others = fields.iter().filter(|(key, _)| *key != "items");
    let others = others.map(|(key, value)| Ok((key.to_owned(), value.to_json(Dialect::Kubectl)?)));
    let list = Arc::new(Value::Object(others.collect::<Result<_>>()?));
    for item in items.as_list().unwrap_or_default() {
        unpack(item, Some(&list), objects)?;
    }
    Ok(())
}

/// The items of a `ConfigMapList` need not say that they are ConfigMaps.
fn inherit_kind(item: &mut Value, list: &Value) {
    let is_blank = |field| item[field].as_str().is_none_or(str::is_empty);
    if is_blank("apiVersion") && is_blank("kind") {
        let kind = list["kind"].as_str().unwrap_or_default();
        item["apiVersion"] = list["apiVersion"].clone();
        item["kind"] = kind.strip_suffix("List").unwrap_or(kind).into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STREAM: &str = r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}
{"apiVersion": "v1", "kind": "SecretList",
"items": [{"metadata": {"name": "b"}}]}
---
{apiVersion: v1, kind: Pod, metadata: {name: c}}"#;

    #[test]
    fn objects_in_a_json_stream_keep_their_lines() {
        let objects = parse(STREAM, &Location::of_file("a.json")).unwrap();
        let found: Vec<_> = objects
            .iter()
            .map(|it| format!("{} {}", it.id, it.at.line))
            .collect();
        assert_eq!(found, ["Pod/a 1", "Secret/b 3", "Pod/c 5"]);
    }

    #[test]
    fn a_damaged_file_gives_objects_or_a_place() {
        for text in yaml::fuzz::mutations(&[STREAM], 2000) {
            let error = parse(&text, &Location::of_file("a.json")).err();
            assert!(
                error.is_none_or(|error| error.location().is_some()),
                "{text:?}"
            );
        }
    }
}
