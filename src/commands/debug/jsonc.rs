//! Edits JSON that may hold comments and trailing commas, and leaves the rest of its text alone.

use std::ops::Range;

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::error::{Error, Result};
use crate::location::Location;

const DEEPEST: usize = 64;

pub struct Document<'a> {
    text: &'a str,
    /// `None` if the text holds only blanks and comments.
    pub root: Option<Node>,
}

pub struct Node {
    span: Range<usize>,
    depth: usize,
    /// Those of an object have their keys.
    children: Vec<(Option<String>, Node)>,
    has_trailing_comma: bool,
}

impl Node {
    pub fn member(&self, key: &str) -> Option<&Self> {
        let mut children = self.children.iter();
        let found = children.rfind(|(own, _)| own.as_deref() == Some(key));
        found.map(|(_, node)| node)
    }

    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().map(|(_, node)| node)
    }
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, file: &Location) -> Result<Self> {
        let mut parser = Parser { text, at: 0 };
        let root = parser.document().map_err(|fault| {
            Error::new(fault).at(&crate::text::place_after(&text[..parser.at], file))
        })?;
        Ok(Self { text, root })
    }

    pub fn text_of(&self, node: &Node) -> &str {
        &self.text[node.span.clone()]
    }

    pub fn with_root(&self, value: &Value) -> String {
        let before = self.text.trim_end();
        let gap = if before.is_empty() { "" } else { &self.line(0) };
        [before, gap, &self.pretty(value, 0), &self.line(0)].concat()
    }

    pub fn replaced(&self, node: &Node, value: &Value) -> String {
        let (before, after) = (&self.text[..node.span.start], &self.text[node.span.end..]);
        [before, &self.pretty(value, node.depth), after].concat()
    }

    /// With one more item in a list, or with a `key`, one more member in an object.
    pub fn appended(&self, parent: &Node, key: Option<&str>, value: &Value) -> String {
        let (depth, close) = (parent.depth + 1, parent.span.end - 1);
        let end = self.text[..close].trim_end().len();
        let key = key.map(|key| format!("{}: ", Value::from(key)));
        let mut added = self.line(depth) + &key.unwrap_or_default() + &self.pretty(value, depth);
        if !self.text[end..close].contains(['\n', '\r']) {
            added += &self.line(parent.depth);
        }
        let mut text = self.text.to_owned();
        text.insert_str(end, &added);
        if let Some(last) = parent
            .children()
            .last()
            .filter(|_| !parent.has_trailing_comma)
        {
            text.insert(last.span.end, ',');
        }
        text
    }

    /// A line break and the indentation for that depth, both in the file's own style.
    fn line(&self, depth: usize) -> String {
        let mut ends = ["\r\n", "\n", "\r"].into_iter();
        let end = ends.find(|end| self.text.contains(end)).unwrap_or("\n");
        end.to_owned() + &self.indentation().repeat(depth)
    }

    fn indentation(&self) -> &str {
        let of_key = |line: &'a str| {
            let rest = line.trim_start_matches([' ', '\t']);
            (rest.len() < line.len() && rest.starts_with('"'))
                .then(|| &line[..line.len() - rest.len()])
        };
        self.text
            .split(['\n', '\r'])
            .find_map(of_key)
            .unwrap_or("    ")
    }

    fn pretty(&self, value: &Value, depth: usize) -> String {
        let formatter = PrettyFormatter::with_indent(self.indentation().as_bytes());
        let mut serializer = Serializer::with_formatter(Vec::new(), formatter);
        // Writing a value to memory cannot fail.
        let _ = value.serialize(&mut serializer);
        String::from_utf8_lossy(&serializer.into_inner()).replace('\n', &self.line(depth))
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

type Fault = &'static str;

impl Parser<'_> {
    fn document(&mut self) -> Result<Option<Node>, Fault> {
        if self.next()?.is_none() {
            return Ok(None);
        }
        let root = self.node(0)?;
        match self.next()? {
            None => Ok(Some(root)),
            Some(_) => Err("expected the end of the file"),
        }
    }

    fn node(&mut self, depth: usize) -> Result<Node, Fault> {
        let first = self.next()?;
        let mut node = Node {
            span: self.at..self.at,
            depth,
            children: Vec::new(),
            has_trailing_comma: false,
        };
        match first {
            _ if depth > DEEPEST => return Err("it is nested too deeply"),
            Some('{') => self.children(&mut node, '}')?,
            Some('[') => self.children(&mut node, ']')?,
            _ => drop(self.scalar()?),
        }
        node.span.end = self.at;
        Ok(node)
    }

    fn children(&mut self, parent: &mut Node, closer: char) -> Result<(), Fault> {
        self.at += 1;
        while !self.take(closer)? {
            if !parent.children.is_empty() && !parent.has_trailing_comma {
                return Err("expected a comma or a closing bracket");
            }
            let mut key = None;
            if closer == '}' {
                key = Some(self.scalar()?.as_str().ok_or("expected a key")?.to_owned());
                self.take(':')?.then_some(()).ok_or("expected a colon")?;
            }
            parent.children.push((key, self.node(parent.depth + 1)?));
            parent.has_trailing_comma = self.take(',')?;
        }
        Ok(())
    }

    fn scalar(&mut self) -> Result<Value, Fault> {
        let rest = &self.text[self.at..];
        let length = match rest.starts_with('"') {
            true => rest.len(),
            // serde_json would not let a comment follow a number or a word.
            false => rest
                .find(|it: char| !it.is_alphanumeric() && !"+-.".contains(it))
                .unwrap_or(rest.len()),
        };
        let mut values = serde_json::Deserializer::from_str(&rest[..length]).into_iter();
        let value = values
            .next()
            .and_then(Result::ok)
            .ok_or("expected a value")?;
        self.at += values.byte_offset();
        Ok(value)
    }

    fn take(&mut self, wanted: char) -> Result<bool, Fault> {
        let is_next = self.next()? == Some(wanted);
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    /// Passes over blanks and comments, and looks at what follows them.
    fn next(&mut self) -> Result<Option<char>, Fault> {
        loop {
            let rest = self.text[self.at..].trim_start();
            self.at = self.text.len() - rest.len();
            self.at += if rest.starts_with("//") {
                rest.find(['\n', '\r']).unwrap_or(rest.len())
            } else if let Some(comment) = rest.strip_prefix("/*") {
                comment.find("*/").ok_or("this comment has no end")? + 4
            } else {
                return Ok(rest.chars().next());
            };
        }
    }
}
