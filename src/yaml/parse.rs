//! Builds node trees from parser events: aliases are expanded and `<<` keys merged here.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use base64::Engine;
use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, StructureStyle, Tag};

use super::{Dialect, Entry, Map, Node, Scalar, Style, Value};
use crate::error::{Error, Result};
use crate::location::Location;

/// The deepest real CRD schemas nest about 40 levels.
pub const MAX_DEPTH: usize = 200;
/// Limits what one file's aliases expand to, so that a few lines cannot fill memory.
const MAX_ALIAS_BYTES: usize = 128 << 20;

/// Reads a file's documents, without the empty ones.
pub fn read(path: &Path, dialect: Dialect) -> Result<Vec<Node>> {
    let text = crate::text::read(path)?;
    parse(&text, &Location::of_file(path).with_text(&text), dialect)
}

/// Every document that is not empty. If `start` has a line, the text began on that line of a
/// larger file.
pub fn parse(text: &str, start: &Location, dialect: Dialect) -> Result<Vec<Node>> {
    // Text that starts inside a line has columns of its own, and in a folded block also lines.
    let start = match start.column {
        0 | 1 => start.clone(),
        _ => start.without_text(),
    };
    let lines_before = start.line.saturating_sub(1) as usize;
    let place =
        |mark: &granit_parser::Marker| start.moved_to(mark.line() + lines_before, mark.col() + 1);
    let mut options = Options::default();
    options.set_emit_comments(false);
    options.block_scalar_eof_without_line_feed = dialect != Dialect::Kubectl;
    let mut builder = Builder {
        dialect,
        documents: Vec::new(),
        open: Vec::new(),
        anchors: HashMap::new(),
        alias_bytes: 0,
    };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let fault = match error.kind() {
                ErrorKind::RecursionLimitExceeded => too_deep(),
                _ => Error::new(format!("not valid YAML: {}", error.info())),
            };
            let fault = fault.at(&place(error.marker()));
            match pasted_space(text, error.marker().line()) {
                Some(line) => fault.hint(format!(
                    "line {} has a no-break space where YAML needs an ordinary one",
                    line + lines_before
                )),
                None => fault,
            }
        })?;
        builder.accept(event, place(&span.start))?;
    }
    Ok(builder.documents)
}

/// Finds a Unicode space, as in text pasted from a web page. The parser fails only further on.
fn pasted_space(text: &str, stopped_at: usize) -> Option<usize> {
    let is_misplaced = |line: &str| {
        line.trim_start_matches([' ', '-']).starts_with('\u{a0}') || line.contains(":\u{a0}")
    };
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let lines = lines.zip(1..=stopped_at);
    let found = lines.filter(|(line, _)| is_misplaced(line)).last();
    found.map(|(_, number)| number)
}

fn too_deep() -> Error {
    Error::new(format!("values nest more than {MAX_DEPTH} levels deep"))
}

struct Builder {
    dialect: Dialect,
    documents: Vec<Node>,
    open: Vec<Collection>,
    anchors: HashMap<usize, (Node, Size)>,
    alias_bytes: usize,
}

/// A list or map whose end has not come yet. A map's items are key, value, key, value.
struct Collection {
    at: Location,
    anchor: usize,
    is_flow: bool,
    items: Vec<Node>,
    size: Size,
}

#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    depth: usize,
}

impl Size {
    fn leaf(text_bytes: usize) -> Self {
        Self {
            bytes: size_of::<Entry>() + text_bytes,
            depth: 1,
        }
    }
}

impl Builder {
    fn accept(&mut self, event: Event<'_>, at: Location) -> Result<()> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                // The parser spells a missing value `~`, and patches treat the two differently.
                let is_missing = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let value = if is_missing { "".into() } else { value };
                let size = Size::leaf(value.len());
                let mut scalar =
                    scalar(value.into_owned(), style, tag.as_deref()).map_err(|e| e.at(&at))?;
                // Between brackets, kustomize quotes a missing value and a timestamp.
                if self.open.last().is_some_and(|parent| parent.is_flow) {
                    if is_missing && tag.is_none() {
                        scalar.style = Style::Gap;
                    } else if scalar.text.contains(':') {
                        scalar.style = Style::Text;
                    }
                }
                self.add(
                    Node {
                        value: Value::Scalar(scalar),
                        at,
                    },
                    size,
                    anchor_id,
                )
            }
            Event::SequenceStart {
                anchor_id, style, ..
            }
            | Event::MappingStart {
                anchor_id, style, ..
            } => {
                self.open.push(Collection {
                    is_flow: matches!(style, StructureStyle::Flow),
                    at,
                    anchor: anchor_id,
                    items: Vec::new(),
                    size: Size::leaf(0),
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Collection {
                    at,
                    anchor,
                    mut items,
                    size,
                    ..
                }) = self.open.pop()
                else {
                    return Ok(());
                };
                let value = if matches!(event, Event::MappingEnd { .. }) {
                    Value::Map(build_map(items, self.dialect)?)
                } else {
                    items.shrink_to_fit();
                    Value::List(items)
                };
                self.add(Node { value, at }, size, anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, size)) = self.anchors.get(&anchor_id).cloned() else {
                    return Err(Error::new("this alias is inside the value that it names").at(&at));
                };
                self.spend(size, &at)?;
                self.add(node, size, 0)
            }
            _ => Ok(()),
        }
    }

    fn spend(&mut self, size: Size, at: &Location) -> Result<()> {
        self.alias_bytes += size.bytes;
        if self.alias_bytes > MAX_ALIAS_BYTES {
            let limit = MAX_ALIAS_BYTES >> 20;
            return Err(Error::new(format!(
                "anchors and aliases expand to more than {limit} MiB"
            ))
            .at(at));
        }
        Ok(())
    }

    fn add(&mut self, node: Node, size: Size, anchor: usize) -> Result<()> {
        if self.open.len() + size.depth > MAX_DEPTH {
            return Err(too_deep().at(&node.at));
        }
        if anchor != 0 {
            self.spend(size, &node.at)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.size.bytes += size.bytes;
                parent.size.depth = parent.size.depth.max(size.depth + 1);
                parent.items.push(node);
            }
            None if node.is_null() => {}
            None => self.documents.push(node),
        }
        Ok(())
    }
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Scalar> {
    let core_type = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
    let style = match core_type.as_deref() {
        Some("int" | "float" | "bool" | "null" | "merge") => Style::Plain,
        Some("binary") => {
            let bytes = base64::engine::general_purpose::STANDARD
                .decode(text.split_whitespace().collect::<String>())
                .map_err(|_| Error::new("a !!binary value must be base64"))?;
            return Ok(Scalar {
                text: String::from_utf8_lossy(&bytes).into_owned(),
                style: Style::Text,
            });
        }
        None if tag.is_none() && matches!(style, ScalarStyle::Plain { .. }) => Style::Plain,
        _ if matches!(style, ScalarStyle::Folded { .. }) && super::refolded(&text) != text => {
            Style::Folded
        }
        _ => Style::Text,
    };
    Ok(Scalar { text, style })
}

fn build_map(items: Vec<Node>, dialect: Dialect) -> Result<Map> {
    let mut entries = Vec::with_capacity(items.len() / 2);
    let mut merged = Vec::new();
    let mut items = items.into_iter();
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        let Value::Scalar(name) = key.value else {
            return Err(Error::new("a key must be text, not a list or a map")
                .at(&key.at)
                .hint("if this is a {{ template }}, render it first or put it in quotes"));
        };
        if name.style != Style::Plain || name.text != "<<" {
            entries.push(Entry {
                key: name,
                key_at: key.at,
                value,
            });
        } else if dialect.is_yaml_1_1() {
            // kubectl merges in place, so a merge overwrites the keys above it.
            entries.extend(merge_sources(value)?);
        } else {
            merged.extend(merge_sources(value)?);
        }
    }
    if dialect == Dialect::Patch {
        let mut seen = HashSet::new();
        entries.retain(|entry| seen.insert(entry.key.text.clone()));
    }
    if !dialect.is_yaml_1_1() {
        if let Some((first, again)) = repeated_key(&entries) {
            return Err(
                Error::new(format!("the key `{}` appears twice", again.key.text))
                    .at(&again.key_at)
                    .hint(format!("remove this one or the one at {}", first.key_at)),
            );
        }
        if merged.is_empty() {
            return Ok(Map(entries));
        }
        merged.append(&mut entries);
        entries = merged;
    }
    Ok(Map(last_of_each_key(entries)))
}

/// The entries that a `<<` brings in, weakest first.
fn merge_sources(value: Node) -> Result<Vec<Entry>> {
    let sources = match value.value {
        Value::List(items) => items,
        _ => vec![value],
    };
    let mut entries = Vec::new();
    for source in sources.into_iter().rev() {
        let Value::Map(map) = source.value else {
            return Err(Error::new("`<<` needs a map or a list of maps").at(&source.at));
        };
        entries.extend(map.0);
    }
    Ok(entries)
}

fn repeated_key(entries: &[Entry]) -> Option<(&Entry, &Entry)> {
    // Comparing pairs beats hashing for the small maps that most are.
    if entries.len() <= 16 {
        return entries.iter().enumerate().find_map(|(index, again)| {
            let first = entries[..index]
                .iter()
                .find(|first| first.key.text == again.key.text)?;
            Some((first, again))
        });
    }
    let mut seen = HashMap::new();
    entries
        .iter()
        .find_map(|again| Some((seen.insert(&again.key.text, again)?, again)))
}

fn last_of_each_key(entries: Vec<Entry>) -> Vec<Entry> {
    if repeated_key(&entries).is_none() {
        return entries;
    }
    let by_key: indexmap::IndexMap<_, _> = entries
        .into_iter()
        .map(|entry| (entry.key.text.clone(), entry))
        .collect();
    by_key.into_values().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn load(text: &str, dialect: Dialect) -> Result<serde_json::Value> {
        parse(text, &Location::of_file("x.yaml"), dialect)?[0].to_json(dialect)
    }

    #[test]
    fn merges_and_repeats_follow_the_dialect() {
        let merge = "z: 3\n<<: [{z: 1, a: 1}, {a: 2, b: 2}]\n";
        assert_eq!(
            load(merge, Dialect::Kubectl).unwrap(),
            json!({"z": 1, "a": 1, "b": 2})
        );
        assert_eq!(
            load(merge, Dialect::Kustomize).unwrap(),
            json!({"z": 3, "a": 1, "b": 2})
        );
        assert_eq!(
            load("a: 1\na: 2", Dialect::Kubectl).unwrap(),
            json!({"a": 2})
        );
        let error = load("a: 1\na: 2", Dialect::Kustomize).unwrap_err();
        assert_eq!(error.to_string(), "x.yaml:2:1: the key `a` appears twice");
    }

    #[test]
    fn a_block_at_the_end_of_a_file_gains_a_newline_only_for_kubectl() {
        assert_eq!(
            load("a: |\n  b", Dialect::Kubectl).unwrap(),
            json!({"a": "b\n"})
        );
        assert_eq!(
            load("a: |\n  b", Dialect::Kustomize).unwrap(),
            json!({"a": "b"})
        );
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut text = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..30 {
            text += &format!(
                "a{level}: &a{level} [{}]\n",
                format!("*a{},", level - 1).repeat(8)
            );
        }
        assert!(
            load(&text, Dialect::Kubectl)
                .unwrap_err()
                .message()
                .contains("aliases expand")
        );
    }

    #[test]
    fn a_no_break_space_is_named_only_where_it_breaks_the_file() {
        let error = load("a: 1\nb:\u{a0}2\nc: 3", Dialect::Kubectl).unwrap_err();
        assert_eq!(
            error.next_step(),
            Some("line 2 has a no-break space where YAML needs an ordinary one")
        );
        let error = load("a: 1\u{a0}m\nb: c: d", Dialect::Kubectl).unwrap_err();
        assert_eq!(error.next_step(), None);
    }

    #[test]
    fn an_unrendered_template_is_refused() {
        let error = load("a: {{ b }}", Dialect::Kubectl).unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("x.yaml:1:5: a key must be text"),
            "{error}"
        );
    }
}
