//! Writes an edited document as kustomize does inside a string: key order, quotes, `{}` and `[]`
//! and comments stay, while indentation and blank lines are made regular.

use std::collections::{BTreeMap, HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::quoting::{escape, is_printable, looks_like_syntax, needs_escape};
use super::{Dialect, Node, Scalar, Style, Value, timestamp};
use crate::location::Location;

/// `edited` is what [`super::parse`] gave for `source`, after changes.
pub fn rewrite(source: &str, edited: &Node) -> String {
    let mut writer = Writer::over(source);
    writer.value(edited, 0);
    writer.comments_before(u32::MAX, 0);
    writer.text.trim().to_owned()
}

#[derive(Default)]
struct Writer {
    text: String,
    /// The character that opened each quoted or block scalar, by line and column.
    openers: HashMap<(u32, u32), char>,
    flows: HashSet<(u32, u32)>,
    /// By line: the comment, and whether it has the line to itself.
    comments: BTreeMap<u32, (String, bool)>,
}

fn place(at: &Location) -> (u32, u32) {
    (at.line, at.column)
}

impl Writer {
    fn over(source: &str) -> Self {
        let mut writer = Self::default();
        let lines: Vec<&str> = source.lines().collect();
        for (event, span) in Parser::new_from_str(source).map_while(Result::ok) {
            let at = Location::default().moved_to(span.start.line(), span.start.col() + 1);
            match event {
                Event::Comment { value, .. } => {
                    let line = lines.get(span.start.line().saturating_sub(1));
                    let alone = line.is_some_and(|line| line.trim_start().starts_with('#'));
                    writer
                        .comments
                        .insert(at.line, (format!("#{value}"), alone));
                }
                Event::Scalar { style, .. } => {
                    let opener = match style {
                        ScalarStyle::SingleQuoted { .. } => '\'',
                        ScalarStyle::DoubleQuoted { .. } => '"',
                        ScalarStyle::Plain { .. } => continue,
                        _ => '|',
                    };
                    writer.openers.insert(place(&at), opener);
                }
                Event::SequenceStart { style, .. } | Event::MappingStart { style, .. }
                    if matches!(style, StructureStyle::Flow) =>
                {
                    writer.flows.insert(place(&at));
                }
                _ => {}
            }
        }
        writer
    }

    fn is_block(&self, node: &Node) -> bool {
        let filled = match &node.value {
            Value::Map(map) => !map.0.is_empty(),
            Value::List(items) => !items.is_empty(),
            Value::Scalar(_) => false,
        };
        filled && !self.flows.contains(&place(&node.at))
    }

    fn value(&mut self, node: &Node, indent: usize) {
        match &node.value {
            Value::Map(map) if self.is_block(node) => {
                for entry in &map.0 {
                    self.comments_before(entry.key_at.line, indent);
                    self.start_line(indent);
                    self.text += &self.scalar(&entry.key, &entry.key_at, false);
                    self.text.push(':');
                    if self.is_block(&entry.value) {
                        self.comment_after(entry.key_at.line);
                    } else {
                        self.text.push(' ');
                    }
                    let is_list = entry.value.as_list().is_some();
                    self.value(&entry.value, indent + if is_list { 0 } else { 2 });
                }
            }
            Value::List(items) if self.is_block(node) => {
                for item in items {
                    self.comments_before(item.at.line, indent);
                    self.start_line(indent);
                    self.text += "- ";
                    self.value(item, indent + 2);
                }
            }
            Value::Scalar(scalar) if self.is_literal(scalar, &node.at) => {
                self.literal(&scalar.text, indent.max(2));
            }
            _ => {
                match self.inline(node, false) {
                    nothing if nothing.is_empty() => _ = self.text.pop(),
                    text => self.text += &text,
                }
                self.comment_after(node.at.line);
            }
        }
    }

    fn is_literal(&self, scalar: &Scalar, at: &Location) -> bool {
        let text = &scalar.text;
        let wanted = self
            .openers
            .get(&place(at))
            .map_or(text.contains('\n'), |opener| *opener == '|');
        let fits = !text.is_empty() && !text.ends_with(' ') && !text.contains(" \n");
        wanted && fits && text.chars().all(|c| c == '\t' || is_printable(c))
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.text += if text.starts_with([' ', '\n']) {
            "|2"
        } else {
            "|"
        };
        self.text += match text.strip_suffix('\n') {
            None => "-",
            Some(body) if body.is_empty() || body.ends_with('\n') => "+",
            Some(_) => "",
        };
        for line in text.lines() {
            self.text.push('\n');
            if !line.is_empty() {
                self.text += &" ".repeat(indent);
                self.text += line;
            }
        }
        self.text.push('\n');
    }

    fn inline(&self, node: &Node, in_flow: bool) -> String {
        match &node.value {
            Value::Scalar(scalar) => self.scalar(scalar, &node.at, in_flow),
            Value::List(items) => {
                let items: Vec<_> = items.iter().map(|item| self.inline(item, true)).collect();
                format!("[{}]", items.join(", "))
            }
            Value::Map(map) => {
                let entries = map.0.iter().map(|entry| {
                    let key = self.scalar(&entry.key, &entry.key_at, true);
                    format!("{key}: {}", self.inline(&entry.value, true))
                });
                format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn scalar(&self, scalar: &Scalar, at: &Location, in_flow: bool) -> String {
        let text = &scalar.text;
        let opener = self.openers.get(&place(at)).copied();
        let plain = Scalar {
            text: text.clone(),
            style: Style::Plain,
        };
        let changes_type = matches!(scalar.style, Style::Text | Style::Bare)
            && (timestamp(text).is_some()
                || !plain
                    .resolve(Dialect::Kustomize)
                    .is_ok_and(|json| json.is_string()));
        let is_awkward = text.contains('\n') || !text.chars().all(is_printable);
        if is_awkward || matches!(opener, Some('"' | '|')) || (changes_type && opener.is_none()) {
            let escaped = text.chars().map(|c| {
                if needs_escape(c) {
                    escape(c)
                } else {
                    c.to_string()
                }
            });
            format!("\"{}\"", escaped.collect::<String>())
        } else if opener.is_some()
            || looks_like_syntax(text)
            || (in_flow && (text.is_empty() || text.contains([',', '?', ':', '[', ']', '{', '}'])))
        {
            format!("'{}'", text.replace('\'', "''"))
        } else {
            plain.text
        }
    }

    /// Moves to `indent` on a fresh line, unless the cursor is just behind an item's dash.
    fn start_line(&mut self, indent: usize) {
        let line = self.text.rsplit('\n').next().unwrap_or_default();
        if line.len() == indent && line.ends_with("- ") {
            return;
        }
        if !line.is_empty() {
            self.text.push('\n');
        }
        self.text += &" ".repeat(indent);
    }

    fn comments_before(&mut self, line: u32, indent: usize) {
        while let Some(first) = self
            .comments
            .first_entry()
            .filter(|first| *first.key() < line)
        {
            let (comment, _) = first.remove();
            self.start_line(indent);
            self.text += &comment;
        }
    }

    fn comment_after(&mut self, line: u32) {
        if let Some((comment, false)) = self.comments.get(&line) {
            self.text += &format!(" {comment}");
            self.comments.remove(&line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::{fuzz, parse};

    const SAMPLE: &str = "# top\nb:   'x' # why\n\na:\n    - {k: \"v\", l: [1, 2]}\n    - n: |\n         text\n      m:\n";

    #[test]
    fn spelling_and_comments_stay_and_layout_is_made_regular() {
        let tree = parse(SAMPLE, &Location::default(), Dialect::Kustomize).unwrap();
        let expected = "# top\nb: 'x' # why\na:\n- {k: \"v\", l: [1, 2]}\n- n: |\n    text\n  m:";
        assert_eq!(rewrite(SAMPLE, &tree[0]), expected);
    }

    #[test]
    fn whatever_parses_is_written_as_valid_yaml() {
        for text in fuzz::mutations(&[SAMPLE], 3000) {
            for tree in parse(&text, &Location::default(), Dialect::Kustomize).unwrap_or_default() {
                let written = rewrite(&text, &tree);
                let read = parse(&written, &Location::default(), Dialect::Kustomize);
                assert!(read.is_ok(), "{text:?} became {written:?}");
            }
        }
    }
}
