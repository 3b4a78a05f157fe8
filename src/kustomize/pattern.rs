//! The regular expressions in selectors and image names. Most are plain names, which need no engine.

use regex::Regex;

use crate::error::{Error, Result};

pub enum Pattern {
    Any,
    /// Text in which only `.` is special.
    Simple(String),
    Regex(Regex),
}

pub fn is_simple(pattern: &str) -> bool {
    pattern.is_ascii()
        && !pattern.contains([
            '\\', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$',
        ])
}

pub fn compile(pattern: &str) -> Result<Regex> {
    // Go treats a brace that starts no repetition, as in `${NAME}`, as a literal.
    let literal_braces = || Regex::new(&pattern.replace("\\{", "{").replace('{', "\\{"));
    Regex::new(pattern)
        .or_else(|_| literal_braces())
        .map_err(|error| {
            let error = error.to_string();
            let reason = error
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            Error::new(format!("this is not a valid regular expression: {reason}"))
        })
}

pub fn simple_matches(pattern: &str, text: &str) -> bool {
    let mut chars = text.chars();
    pattern
        .chars()
        .all(|wanted| chars.next().is_some_and(|c| wanted == c || wanted == '.'))
        && chars.next().is_none()
}

impl Pattern {
    /// A pattern for a whole text. An empty one matches anything.
    pub fn new(pattern: String) -> Result<Self> {
        Ok(match pattern {
            _ if pattern.is_empty() => Self::Any,
            _ if is_simple(&pattern) => Self::Simple(pattern),
            _ => Self::Regex(compile(&format!("^(?:{pattern})$"))?),
        })
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Simple(pattern) => simple_matches(pattern, text),
            Self::Regex(regex) => regex.is_match(text),
        }
    }

    /// The one text that it matches, if there is only one.
    pub fn exact(&self) -> Option<&str> {
        match self {
            Self::Simple(text) if !text.contains('.') => Some(text),
            _ => None,
        }
    }
}
