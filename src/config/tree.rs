//! Small edits to a config's node tree, by dotted path. Moved values keep their place in the file.

use crate::yaml::{Entry, Node, Value};

pub fn steps(path: &str) -> Vec<&str> {
    path.split('.').filter(|step| !step.is_empty()).collect()
}

/// The value at `path`, unless it is null.
pub fn get<'a>(node: &'a Node, path: &str) -> Option<&'a Node> {
    let found = steps(path)
        .into_iter()
        .try_fold(node, |node, key| node.get(key));
    found.filter(|node| !node.is_null())
}

/// Every value that the pattern reaches. `*` is each item of a list or value of a map.
pub fn select<'a>(node: &'a mut Node, pattern: &[&str]) -> Vec<&'a mut Node> {
    match pattern.split_first() {
        None => vec![node],
        Some((&"*", rest)) => match &mut node.value {
            Value::List(items) => items
                .iter_mut()
                .flat_map(|item| select(item, rest))
                .collect(),
            Value::Map(map) => map
                .0
                .iter_mut()
                .flat_map(|entry| select(&mut entry.value, rest))
                .collect(),
            Value::Scalar(_) => Vec::new(),
        },
        Some((key, rest)) => node
            .get_mut(key)
            .map(|child| select(child, rest))
            .unwrap_or_default(),
    }
}

/// Removes the field at `path`, and says where in its map it stood.
pub fn take(node: &mut Node, path: &str) -> Option<(usize, Entry)> {
    let steps = steps(path);
    let (key, above) = steps.split_last()?;
    let map = select(node, above).pop()?.as_map_mut()?;
    let index = map.0.iter().position(|entry| entry.key.text == *key)?;
    Some((index, map.0.remove(index)))
}

/// The value at `path`, made as an empty map if it is missing or null.
pub fn section<'a>(node: &'a mut Node, path: &[&str]) -> Option<&'a mut Node> {
    path.iter().try_fold(node, |node, key| {
        if node.get(key).is_none_or(Node::is_null) {
            let empty = Node::empty_map(&node.at);
            node.as_map_mut()?.insert(key, empty);
        }
        node.get_mut(key)
    })
}

/// Sets the field at `path`, making the maps above it. Where one of those is no map, nothing
/// happens, and the typed reader reports it.
pub fn set(node: &mut Node, path: &str, value: Node) {
    if let Some((key, above)) = steps(path).split_last()
        && let Some(map) = section(node, above).and_then(Node::as_map_mut)
    {
        map.insert(key, value);
    }
}

/// Null, the empty string or an empty list.
pub fn is_blank(node: &Node) -> bool {
    node.is_null() || node.as_str() == Some("") || node.as_list().is_some_and(<[Node]>::is_empty)
}

/// The single values below a map, under the paths that Helm's `--set` takes.
pub fn flatten(node: &Node) -> Vec<(String, &Node)> {
    fn add<'a>(path: String, node: &'a Node, flat: &mut Vec<(String, &'a Node)>) {
        match &node.value {
            Value::Scalar(_) => flat.push((path, node)),
            Value::Map(map) => map
                .iter()
                .for_each(|(key, item)| add(format!("{path}.{key}"), item, flat)),
            Value::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    add(format!("{path}[{index}]"), item, flat);
                }
            }
        }
    }
    let mut flat = Vec::new();
    for (key, value) in node.as_map().into_iter().flat_map(|map| map.iter()) {
        add(key.to_owned(), value, &mut flat);
    }
    flat
}
