//! Writes a config in the order of its tree, with the comments of the lines that it came from.

use std::collections::{BTreeMap, BTreeSet};

use crate::yaml::{self, Node, Scalar, Style, Value};

/// The comments and blank lines of a text, by the line that each belongs to.
#[derive(Default)]
pub struct Comments {
    above: BTreeMap<u32, Vec<String>>,
    beside: BTreeMap<u32, String>,
}

impl Comments {
    /// Collects the comments of `text`, which starts on `first_line` of its file.
    pub fn of(text: &str, first_line: u32) -> Self {
        let mut comments = Self::default();
        let columns = yaml::comment_columns(text);
        let mut previous = "";
        for ((index, line), number) in text.lines().enumerate().zip(first_line..) {
            let start = columns
                .get(&(index + 1))
                .and_then(|column| line.char_indices().nth(*column));
            let (code, comment) = line.split_at(start.map_or(line.len(), |(offset, _)| offset));
            if !code.trim().is_empty() {
                comments
                    .beside
                    .extend((!comment.is_empty()).then(|| (number, comment.trim_end().to_owned())));
            } else if !comment.is_empty() || !previous.trim().is_empty() {
                comments
                    .above
                    .entry(number + 1)
                    .or_default()
                    .push(comment.trim_end().to_owned());
            }
            previous = line;
        }
        comments
    }

    /// Moves the comments of dropped lines to the next line that is written, or else to the end.
    fn settle(&mut self, written: &BTreeSet<u32>) {
        for (line, comment) in self
            .beside
            .extract_if(.., |line, _| !written.contains(line))
        {
            self.above.entry(line).or_default().push(comment);
        }
        for (line, comments) in std::mem::take(&mut self.above) {
            let next = written.range(line..).next().copied().unwrap_or(u32::MAX);
            self.above.entry(next).or_default().extend(comments);
        }
    }
}

pub fn to_text(document: &Node, mut comments: Comments) -> String {
    let mut lines = Vec::new();
    add_block(document, 0, &mut lines);
    comments.settle(&lines.iter().flat_map(|line| line.sources.clone()).collect());
    let mut text = String::new();
    for line in lines {
        let mut above: Vec<_> = line
            .sources
            .iter()
            .filter_map(|source| comments.above.remove(source))
            .flatten()
            .collect();
        let mut beside: Vec<_> = line
            .sources
            .iter()
            .filter_map(|source| comments.beside.remove(source))
            .collect();
        if line.text.contains('\n') {
            above.append(&mut beside);
        }
        for comment in above {
            // A blank line after a block of text could become part of it.
            if !comment.is_empty() || !text.ends_with("\n\n") {
                text += format!("{}{comment}", " ".repeat(line.indent)).trim_end();
                text.push('\n');
            }
        }
        text.extend([&" ".repeat(line.indent), &*line.text]);
        text.extend(beside.iter().flat_map(|comment| [" ", comment]));
        text.push('\n');
    }
    text.extend(
        comments
            .above
            .into_values()
            .flatten()
            .map(|comment| comment + "\n"),
    );
    text
}

struct Line {
    indent: usize,
    text: String,
    /// The lines of the old text that it stands for.
    sources: Vec<u32>,
}

fn add_block(node: &Node, indent: usize, lines: &mut Vec<Line>) {
    let line = |text: String, sources: &[u32]| Line {
        indent,
        text,
        sources: sources.to_vec(),
    };
    for entry in node.as_map().into_iter().flat_map(|map| &map.0) {
        let key = match spell(&entry.key, indent) {
            key if key.contains('\n') || key.is_empty() => {
                serde_json::Value::from(&*entry.key.text).to_string()
            }
            key => key,
        };
        match inline(&entry.value, indent) {
            Some(value) if value.is_empty() => {
                lines.push(line(format!("{key}:"), &[entry.key_at.line]))
            }
            Some(value) => lines.push(line(format!("{key}: {value}"), &[entry.key_at.line])),
            None => {
                // A section that an upgrade made has the place of its value, whose comments stay there.
                let is_made = entry.key_at == entry.value.at;
                lines.push(line(
                    format!("{key}:"),
                    if is_made {
                        &[]
                    } else {
                        std::slice::from_ref(&entry.key_at.line)
                    },
                ));
                add_block(&entry.value, indent + 2, lines);
            }
        }
    }
    for item in node.as_list().unwrap_or_default() {
        let first = lines.len();
        match inline(item, indent) {
            Some(value) => lines.push(line(value, &[item.at.line])),
            None => add_block(item, indent + 2, lines),
        }
        lines[first].text.insert_str(0, "- ");
        lines[first].indent = indent;
    }
}

fn inline(node: &Node, indent: usize) -> Option<String> {
    match &node.value {
        Value::Scalar(scalar) => Some(spell(scalar, indent)),
        Value::List(items) => items.is_empty().then(|| "[]".to_owned()),
        Value::Map(map) => map.0.is_empty().then(|| "{}".to_owned()),
    }
}

fn spell(scalar: &Scalar, indent: usize) -> String {
    if scalar.style == Style::Plain && !scalar.text.contains('\n') {
        return scalar.text.clone();
    }
    let json = serde_json::Value::from(&*scalar.text);
    let text = yaml::emit(&json);
    let text = text.strip_suffix('\n').unwrap_or(&text);
    let is_simple_block = text.starts_with("|\n") || text.starts_with("|-\n");
    if is_simple_block || !text.contains('\n') {
        text.replace('\n', &format!("\n{}", " ".repeat(indent)))
    } else {
        json.to_string()
    }
}
