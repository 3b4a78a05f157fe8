//! Path patterns that can also say whether anything *below* a folder could match.
//!
//! That answer is what keeps ignored folders unwalked and unwatched, and no glob crate gives it.
//! Matching takes time in proportion to pattern × path, whatever the pattern.

use std::iter::Peekable;
use std::str::Chars;

use crate::error::{Error, Result};

/// Bounds what `{a,b}{c,d}…` can expand to.
const MAX_ALTERNATIVES: usize = 1024;

/// What `**` means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `COPY` sources: the same as `*`.
    Copy,
    /// `.dockerignore`: any folders, wherever it stands.
    Ignore,
    /// Lists in the config: any folders, when it is a whole path segment.
    Config,
}

#[derive(Debug, Clone, PartialEq)]
enum Token {
    Char(char),
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    /// Any text within one segment.
    Star,
    /// Any text, slashes too.
    Anything,
    /// Matches nothing itself; the two tokens after it may be skipped.
    OptionalPair,
}

/// Matches relative paths that have `/` between their segments. The empty pattern covers all.
#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    tokens: Vec<Token>,
    /// Text that every match contains, which settles most paths without running the tokens.
    landmark: String,
}

impl Pattern {
    pub fn new(text: &str, dialect: Dialect) -> Result<Self> {
        let (mut tokens, mut chars) = (Vec::new(), text.chars().peekable());
        while let Some(c) = chars.next() {
            match c {
                '*' if chars.next_if_eq(&'*').is_some() => {
                    double_star(&mut tokens, &mut chars, dialect)
                }
                '*' => tokens.push(Token::Star),
                '?' => tokens.push(Token::Class {
                    negated: true,
                    ranges: vec![('/', '/')],
                }),
                '[' => tokens
                    .push(class(&mut chars).ok_or_else(|| malformed(text, "a `[` has no `]`"))?),
                '\\' => tokens.push(Token::Char(
                    chars
                        .next()
                        .ok_or_else(|| malformed(text, "it ends with `\\`"))?,
                )),
                c => tokens.push(Token::Char(c)),
            }
        }
        Ok(Self::of(tokens))
    }

    pub fn literal(path: &str) -> Self {
        Self::of(path.chars().map(Token::Char).collect())
    }

    fn of(tokens: Vec<Token>) -> Self {
        let letter = |token: &Token| match token {
            Token::Char(c) if *c != '/' => Some(*c),
            _ => None,
        };
        let longest = tokens
            .split(|token| letter(token).is_none())
            .max_by_key(|run| run.len());
        Self {
            landmark: longest.into_iter().flatten().filter_map(letter).collect(),
            tokens,
        }
    }

    /// The shortest start of `path` that matches: the path itself, or a folder above it.
    pub fn covering<'a>(&self, path: &'a str) -> Option<&'a str> {
        if self.tokens.is_empty() {
            return Some("");
        }
        if !path.contains(&self.landmark) {
            return None;
        }
        let mut states = States::start(&self.tokens);
        for (offset, c) in path.char_indices() {
            if c == '/' && states.accepts() {
                return path.get(..offset);
            }
            if !states.advance(c) {
                return None;
            }
        }
        states.accepts().then_some(path)
    }

    pub fn covers(&self, path: &str) -> bool {
        self.covering(path).is_some()
    }

    /// Whether the path itself matches, and not only a folder above it.
    pub fn matches(&self, path: &str) -> bool {
        if !path.contains(&self.landmark) {
            return false;
        }
        let mut states = States::start(&self.tokens);
        path.chars().all(|c| states.advance(c)) && states.accepts()
    }

    /// The pattern for everything inside the folders that this one matches.
    pub fn contents(&self) -> Self {
        let mut tokens = self.tokens.clone();
        tokens.extend((!tokens.is_empty()).then_some(Token::Char('/')));
        tokens.push(Token::Anything);
        Self::of(tokens)
    }

    /// Whether a path below `folder` could match.
    pub fn reaches_below(&self, folder: &str) -> bool {
        let mut states = States::start(&self.tokens);
        folder.chars().chain(['/']).all(|c| states.advance(c))
    }
}

/// The positions in the tokens that the text so far can have reached.
struct States<'a> {
    tokens: &'a [Token],
    reached: Vec<bool>,
}

impl<'a> States<'a> {
    fn start(tokens: &'a [Token]) -> Self {
        let mut states = Self {
            tokens,
            reached: vec![false; tokens.len() + 1],
        };
        states.reached[0] = true;
        states.skip_empty();
        states
    }

    fn accepts(&self) -> bool {
        self.reached[self.tokens.len()]
    }

    /// False once nothing can match any more.
    fn advance(&mut self, c: char) -> bool {
        self.reached[self.tokens.len()] = false;
        for (position, token) in self.tokens.iter().enumerate().rev() {
            if !self.reached[position] {
                continue;
            }
            let (stays, moves) = match token {
                Token::Char(wanted) => (false, *wanted == c),
                Token::Class { negated, ranges } => (
                    false,
                    ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != *negated,
                ),
                Token::Star => (c != '/', false),
                Token::Anything => (true, false),
                Token::OptionalPair => (false, false),
            };
            self.reached[position] = stays;
            self.reached[position + 1] |= moves;
        }
        self.skip_empty();
        self.reached.contains(&true)
    }

    fn skip_empty(&mut self) {
        for (position, token) in self.tokens.iter().enumerate() {
            let skips: &[usize] = match token {
                Token::Star | Token::Anything if self.reached[position] => &[1],
                Token::OptionalPair if self.reached[position] => &[1, 3],
                _ => &[],
            };
            skips
                .iter()
                .for_each(|skip| self.reached[position + skip] = true);
        }
    }
}

fn double_star(tokens: &mut Vec<Token>, chars: &mut Peekable<Chars>, dialect: Dialect) {
    let whole_segment = matches!(tokens.last(), None | Some(Token::Char('/')))
        && matches!(chars.peek(), None | Some('/'));
    if dialect == Dialect::Copy || (dialect == Dialect::Config && !whole_segment) {
        return tokens.push(Token::Star);
    }
    let before_slash = chars.next_if_eq(&'/').is_some();
    // Docker reads `**.log` as "ends with .log", but `**.log*` as `**/.log*`.
    let is_suffix =
        tokens.is_empty() && !before_slash && !chars.clone().any(|c| "*?[]\\".contains(c));
    if chars.peek().is_none() || is_suffix {
        tokens.push(Token::Anything);
    } else {
        tokens.extend([Token::OptionalPair, Token::Anything, Token::Char('/')]);
    }
}

fn class(chars: &mut Peekable<Chars>) -> Option<Token> {
    let unescaped = |chars: &mut Peekable<Chars>| match chars.next()? {
        '\\' => chars.next(),
        c => Some(c),
    };
    let negated = chars.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || chars.next_if_eq(&']').is_none() {
        let low = unescaped(chars)?;
        let high = if chars.next_if_eq(&'-').is_some() {
            unescaped(chars)?
        } else {
            low
        };
        ranges.push((low, high));
    }
    Some(Token::Class { negated, ranges })
}

fn malformed(text: &str, why: &str) -> Error {
    Error::new(format!("`{text}` is not a valid pattern: {why}"))
}

/// Every text that `{a,b}` groups stand for.
pub fn alternatives(text: &str) -> Result<Vec<String>> {
    let (mut done, mut pending) = (Vec::new(), vec![text.to_owned()]);
    for _ in 0..MAX_ALTERNATIVES {
        let Some(next) = pending.pop() else {
            done.sort();
            done.dedup();
            return Ok(done);
        };
        let innermost = next
            .split_once('}')
            .and_then(|(start, after)| Some((start.rsplit_once('{')?, after)));
        match innermost {
            Some(((before, choices), after)) => pending.extend(
                choices
                    .split(',')
                    .map(|choice| format!("{before}{choice}{after}")),
            ),
            None => done.push(next),
        }
    }
    Err(malformed(text, "it has too many alternatives"))
}

/// Resolves `.` and `..` as if the path began at a root, and drops that root.
pub fn clean(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    segments.join("/")
}

#[cfg(test)]
mod tests {
    use super::Dialect::*;
    use super::*;
    use crate::build::fuzz;

    #[test]
    fn a_pattern_covers_what_it_matches_and_all_below() {
        let cases = [
            (Copy, "src", "src/a/b", true),
            (Copy, "src", "srcs", false),
            (Copy, "*.go", "a/b.go", false),
            (Copy, "**/b.go", "b.go", false),
            (Copy, "a?[b-d][^x]", "aécy", true),
            (Copy, "a?b", "a/b", false),
            (Copy, r"\[id\]", "[id]", true),
            (Ignore, "**/b.go", "b.go", true),
            (Ignore, "**/b.go", "x/y/b.go", true),
            (Ignore, "**/b.go", "xb.go", false),
            (Ignore, "**.log", "x/y.log", true),
            (Ignore, "**.log*", "x/y.log", false),
            (Ignore, "**.log*", "x/.logs", true),
            (Ignore, "a/**", "a", false),
            (Ignore, "a/**/b", "a/b", true),
            (Ignore, "a**b", "ax/b", true),
            (Ignore, "a**b", "axb", false),
            (Config, "**.go", "x/y.go", false),
            (Config, "**/*.go", "x/y/z.go", true),
        ];
        for (dialect, pattern, path, expected) in cases {
            assert_eq!(
                Pattern::new(pattern, dialect).unwrap().covers(path),
                expected,
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn a_folder_is_reached_only_if_a_match_could_lie_below() {
        for (pattern, folder, expected) in [
            ("a/*/c", "a/b", true),
            ("a/*/c", "b", false),
            ("*.md", "docs", false),
            ("**/c", "a/b", true),
        ] {
            assert_eq!(
                Pattern::new(pattern, Ignore).unwrap().reaches_below(folder),
                expected,
                "{pattern} on {folder}"
            );
        }
    }

    #[test]
    fn braces_expand_within_a_limit() {
        assert_eq!(
            alternatives("*.{c,h{,pp}}").unwrap(),
            ["*.c", "*.h", "*.hpp"]
        );
        assert!(alternatives(&"{a,b}".repeat(20)).is_err());
    }

    #[test]
    fn fuzzed_patterns_reach_below_the_parent_of_whatever_they_match() {
        fuzz::mutations(
            &["**/a[b-c]/*.go", "a/**/b?", r"**.x\*", "a/{b,c}/**"],
            |text| {
                let _ = alternatives(text);
                for pattern in [Copy, Ignore, Config]
                    .into_iter()
                    .filter_map(|dialect| Pattern::new(text, dialect).ok())
                {
                    for (folder, path) in
                        [("x/ab", "x/ab/c.go"), ("a", "a/bb"), ("a/b", "a/b/c.x*")]
                    {
                        assert!(
                            !pattern.covers(path)
                                || pattern.covers(folder)
                                || pattern.reaches_below(folder),
                            "{text}"
                        );
                    }
                }
            },
        );
    }
}
