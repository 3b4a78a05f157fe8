//! Finds the fewest lines of a text to change, so that it reads as a changed tree.
//!
//! It goes by positions and indentation alone, so its caller must read the result again.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::config::write::{self, Comments};
use crate::yaml::{self, Entry, Map, Node, Value};

/// Lines count from 0 here.
pub struct Splicer<'a> {
    lines: Vec<&'a str>,
    comment_columns: BTreeMap<usize, usize>,
    line_ending: &'static str,
    replacements: Vec<(Range<usize>, String)>,
}

impl<'a> Splicer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            lines: text.split_inclusive('\n').collect(),
            comment_columns: yaml::comment_columns(text),
            line_ending: if text.contains("\r\n") { "\r\n" } else { "\n" },
            replacements: Vec::new(),
        }
    }

    /// Replacements must come in the order of their lines.
    pub fn replace(&mut self, lines: Range<usize>, text: String) {
        self.replacements.push((lines, text));
    }

    pub fn finish(self) -> String {
        let (mut text, mut done) = (String::new(), 0);
        for (lines, new) in &self.replacements {
            text.extend(self.lines.iter().take(lines.start).skip(done).copied());
            if !text.is_empty() && !text.ends_with('\n') {
                text += self.line_ending;
            }
            text.extend(new.lines().flat_map(|line| [line, self.line_ending]));
            done = lines.end;
        }
        text.extend(self.lines.iter().skip(done).copied());
        text
    }

    /// False unless `old` is written as a block in these lines, one entry or item after another.
    pub fn change(&mut self, old: &Node, new: &Node, within: Range<usize>) -> bool {
        let before = self.replacements.len();
        let changed = match (&old.value, &new.value) {
            (Value::Map(old), Value::Map(new)) => self.change_map(old, new, within),
            (Value::List(old), Value::List(new)) => self.change_list(old, new, within),
            _ => None,
        };
        if changed.is_none() {
            self.replacements.truncate(before);
        }
        changed.is_some()
    }

    fn change_map(&mut self, old: &Map, new: &Map, within: Range<usize>) -> Option<()> {
        let extents = self.extents(old.0.iter().map(|entry| entry.key_at.line), within)?;
        let mut indent = String::new();
        for (entry, lines) in old.0.iter().zip(extents.clone()) {
            let column = (entry.key_at.column as usize).checked_sub(1)?;
            let prefix = self.lines[lines.start].get(..column)?;
            if !prefix.chars().all(|it| it == ' ' || it == '-') {
                return None;
            }
            indent = " ".repeat(column);
            let mut comments = self.comments(lines.clone());
            let text = match new.get(&entry.key.text) {
                Some(value) if *value == entry.value => continue,
                Some(value) if self.change(&entry.value, value, lines.start + 1..lines.end) => {
                    continue;
                }
                Some(value) => {
                    let mut text = entry_text(&entry.key.text, value);
                    if text.lines().count() == 1 && comments.len() == 1 {
                        text = format!("{} {}", text.trim_end(), comments.remove(0));
                    }
                    indented(&text, prefix)
                }
                None if prefix.contains('-') => return None,
                None => String::new(),
            };
            self.replace(lines, indented(&comments.join("\n"), &indent) + &text);
        }
        let added = new.iter().filter(|(key, _)| old.get(key).is_none());
        let added: String = added.map(|(key, value)| entry_text(key, value)).collect();
        self.append(extents.last()?.end, &added, &indent);
        Some(())
    }

    fn change_list(&mut self, old: &[Node], new: &[Node], within: Range<usize>) -> Option<()> {
        let extents = self.extents(old.iter().map(|item| item.at.line), within)?;
        let added = new.get(old.len()..)?;
        for ((old, new), lines) in old.iter().zip(new).zip(extents.clone()) {
            if old != new && !self.change(old, new, lines) {
                return None;
            }
        }
        let last = extents.last()?;
        let (indent, _) = self.lines[last.start].split_once('-')?;
        let added = Node::list(added.to_vec(), &old[0].at);
        let text = write::to_text(&added, Comments::default());
        (indent.trim().is_empty()).then(|| self.append(last.end, &text, indent))
    }

    fn append(&mut self, line: usize, text: &str, indent: &str) {
        if !text.is_empty() {
            self.replace(line..line, indented(text, indent));
        }
    }

    /// The lines of each entry or item, without the comments and blank lines that follow it.
    fn extents(
        &self,
        first_lines: impl Iterator<Item = u32>,
        within: Range<usize>,
    ) -> Option<Vec<Range<usize>>> {
        let starts: Vec<_> = first_lines
            .map(|it| (it as usize).saturating_sub(1))
            .collect();
        let limits = starts.iter().copied().skip(1).chain([within.end]);
        let extent = |(&start, limit): (&usize, usize)| {
            let lines = self.lines.get(start..limit)?;
            let has_content = |line: &&str| !matches!(line.trim().chars().next(), None | Some('#'));
            let last = lines.iter().rposition(has_content)?;
            (start >= within.start).then_some(start..start + last + 1)
        };
        starts.iter().zip(limits).map(extent).collect()
    }

    fn comments(&self, lines: Range<usize>) -> Vec<String> {
        let found = self.comment_columns.range(lines.start + 1..lines.end + 1);
        let text = |(number, column): (&usize, &usize)| {
            String::from_iter(self.lines[number - 1].trim_end().chars().skip(*column))
        };
        found.map(text).collect()
    }
}

fn entry_text(key: &str, value: &Node) -> String {
    let map = Map(vec![Entry::new(key, value.clone())]);
    write::to_text(&Node::new(Value::Map(map), &value.at), Comments::default())
}

/// The first line gets `prefix`, which may hold an item's dash, and the others as many spaces.
fn indented(text: &str, prefix: &str) -> String {
    let spaces = " ".repeat(prefix.len());
    let prefixes = std::iter::once(prefix).chain(std::iter::repeat(&*spaces));
    let lines = prefixes.zip(text.lines());
    lines
        .flat_map(|(prefix, line)| [prefix, line, "\n"])
        .collect()
}
