//! The dotted paths of replacements and vars, such as `spec.containers.[name=app].args.0`.

use super::{pattern, tree};
use crate::error::{Error, Result};
use crate::yaml::{Dialect, Entry, Node, Style, Value, parse};

pub struct FieldPath(pub Vec<Part>);

#[derive(Debug, PartialEq)]
pub enum Part {
    Key(String),
    Index(usize),
    /// `*`
    Every,
    /// `[key=value]`, or `[=value]` for a list of single values.
    Where(String, String),
}

/// What `[key=value]` picks.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// The first item with exactly that value.
    First,
    /// Every item in whose value that regular expression is found.
    All,
}

impl FieldPath {
    /// Parses a path. A key that contains dots is written in brackets, or with a backslash before
    /// each.
    pub fn parse(text: &str) -> Self {
        let mut parts = Vec::new();
        let mut pieces = tree::split_path(text, '.').into_iter();
        while let Some(mut part) = pieces.next() {
            if part.starts_with('[') && !part.ends_with(']') {
                while let Some(more) = (!part.ends_with(']')).then(|| pieces.next()).flatten() {
                    part = format!("{part}.{more}");
                }
                if !part.contains('=') {
                    part = part.trim_matches(['[', ']']).into();
                }
            }
            parts.push(part);
        }
        Self::of(parts)
    }

    pub fn of(parts: Vec<String>) -> Self {
        let parts = parts
            .iter()
            .map(|part| part.trim())
            .filter(|part| !part.is_empty())
            .map(|part| {
                let condition = part
                    .strip_prefix('[')
                    .and_then(|part| part.strip_suffix(']')?.split_once('='));
                match (part.parse(), condition) {
                    (Ok(index), _) => Part::Index(index),
                    (_, Some((key, value))) => Part::Where(key.into(), value.into()),
                    _ if part == "*" => Part::Every,
                    _ => Part::Key(part.into()),
                }
            });
        Self(parts.collect())
    }
}

fn subject<'a>(item: &'a Node, key: &str) -> Option<&'a Node> {
    if key.is_empty() {
        Some(item)
    } else {
        item.get(key)
    }
}

/// The index of the map entry or list item that `part` selects.
fn position(node: &Node, part: &Part) -> Option<usize> {
    match (&node.value, part) {
        (Value::Map(map), Part::Key(key)) => map.0.iter().position(|entry| entry.key.text == *key),
        (Value::List(items), Part::Key(key)) if key == "-" => items.len().checked_sub(1),
        (Value::List(items), Part::Index(index)) => (*index < items.len()).then_some(*index),
        (Value::List(items), Part::Where(key, value)) => items.iter().position(|item| {
            subject(item, key).is_some_and(|found| tree::spelling(found) == value)
        }),
        _ => None,
    }
}

pub fn get<'a>(node: &'a Node, parts: &[Part]) -> Option<&'a Node> {
    parts.iter().try_fold(node, |node, part| {
        let index = position(node, part)?;
        match &node.value {
            Value::Map(map) => Some(&map.0[index].value),
            _ => node.as_list()?.get(index),
        }
    })
}

/// Visits each node that the path selects, and returns their number. With `blank`, a missing path
/// is created with that value at its end.
pub fn visit(
    node: &mut Node,
    parts: &[Part],
    search: Search,
    blank: Option<&Node>,
    visitor: &mut dyn FnMut(&mut Node) -> Result<()>,
) -> Result<usize> {
    let Some((part, rest)) = parts.split_first() else {
        return visitor(node).map(|()| 1);
    };
    let fresh = blank.map(|blank| match rest.first() {
        None => blank.clone(),
        Some(Part::Index(_) | Part::Where(..)) => Node::list(Vec::new(), &blank.at),
        Some(_) => Node::empty_map(&blank.at),
    });
    if let Some(fresh) = &fresh {
        tree::estimate_size(fresh, parts.len())?;
    }
    let first = position(node, part);
    let shape = node.shape();
    let children: Vec<&mut Node> = match (&mut node.value, part) {
        (Value::Map(map), Part::Key(key)) => {
            if let Some(fresh) = fresh.filter(|_| first.is_none()) {
                map.0.push(Entry::new(key, fresh));
            }
            map.get_mut(key).into_iter().collect()
        }
        (Value::List(items), Part::Every) => items.iter_mut().collect(),
        (Value::List(items), Part::Index(index)) => {
            items.extend(fresh.filter(|_| *index == items.len()));
            let count = items.len();
            vec![items.get_mut(*index).ok_or_else(|| {
                Error::new(format!("there is no item {index} in a list of {count}"))
            })?]
        }
        (Value::List(items), Part::Where(key, value)) => {
            let mut chosen = match search {
                Search::First => Vec::from_iter(first),
                Search::All => matching(items, key, value)?,
            };
            if let Some(blank) = blank.filter(|_| chosen.is_empty()) {
                let mut item = tree::untyped(value, &blank.at);
                if !key.is_empty() {
                    let value = std::mem::replace(&mut item, Node::empty_map(&blank.at));
                    tree::map_at(&mut item, &[]).insert(key, value);
                }
                chosen.push(items.len());
                items.push(item);
            }
            let numbered = items.iter_mut().enumerate();
            numbered
                .filter(|(index, _)| chosen.binary_search(index).is_ok())
                .map(|(_, item)| item)
                .collect()
        }
        (Value::List(items), _) if search == Search::First && first.is_some() => {
            items.last_mut().into_iter().collect()
        }
        (Value::Scalar(scalar), _) if scalar.is_null() => Vec::new(),
        // kustomize follows a path into text on a copy, and so changes nothing.
        (Value::Scalar(scalar), _) if search == Search::All => {
            let mut copy = parse(&scalar.text, &node.at, Dialect::Kustomize)?;
            return match copy
                .first_mut()
                .filter(|inner| tree::as_scalar(inner).is_none())
            {
                Some(inner) => visit(inner, parts, search, blank, visitor),
                None => Err(Error::new("the path leads into a single value")),
            };
        }
        (_, Part::Key(key)) => {
            return Err(Error::new(format!(
                "`{key}` is a field's name, but there is {shape} at that point"
            )));
        }
        _ => {
            return Err(Error::new(format!(
                "the path needs a list where there is {shape}"
            )));
        }
    };
    children
        .into_iter()
        .map(|child| visit(child, rest, search, blank, visitor))
        .sum()
}

fn matching(items: &[Node], key: &str, wanted: &str) -> Result<Vec<usize>> {
    let regex = (!pattern::is_simple(wanted) || wanted.contains('.'))
        .then(|| pattern::compile(wanted))
        .transpose()?;
    let is_match = |node: &Node| match (&regex, tree::as_scalar(node)) {
        (None, Some(scalar)) => scalar.text.contains(wanted),
        // The quotes are part of what kustomize searches.
        (Some(regex), Some(scalar)) if scalar.style == Style::Text => {
            regex.is_match(&format!("\"{}\"", scalar.text))
        }
        (Some(regex), Some(scalar)) => regex.is_match(&scalar.text),
        (_, None) => false,
    };
    Ok((0..items.len())
        .filter(|index| subject(&items[*index], key).is_some_and(is_match))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::location::Location;
    use crate::yaml::fuzz;

    const PATH: &str = r"a.[b.c/d].e\.f.[name=x.y].0.*";

    #[test]
    fn dots_can_be_part_of_a_key() {
        let key = |text: &str| Part::Key(text.into());
        let condition = Part::Where("name".into(), "x.y".into());
        let expected = [
            key("a"),
            key("b.c/d"),
            key("e.f"),
            condition,
            Part::Index(0),
            Part::Every,
        ];
        assert_eq!(FieldPath::parse(PATH).0, expected);
    }

    #[test]
    fn what_a_path_creates_it_finds_again() {
        let blank = Node::plain("new", &Location::default());
        for text in fuzz::mutations(&[PATH, "a.[name=b].c.0.d"], 3000) {
            let (path, mut root) = (
                FieldPath::parse(&text),
                Node::empty_map(&Location::default()),
            );
            if let Ok(1) = visit(&mut root, &path.0, Search::First, Some(&blank), &mut |_| {
                Ok(())
            }) {
                assert!(get(&root, &path.0).is_some(), "`{text}`");
            }
        }
    }
}
