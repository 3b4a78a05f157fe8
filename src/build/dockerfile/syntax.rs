//! Splits a Dockerfile into instructions: directives, comments, continued lines and heredocs.

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    /// In upper case.
    pub keyword: String,
    /// The leading `--name=value` words, with quotes and variables as written.
    pub flags: Vec<(String, String)>,
    pub rest: String,
}

pub struct Syntax {
    pub escape: char,
    pub instructions: Vec<Instruction>,
}

/// `None` if a heredoc never ends.
pub fn parse(text: &str) -> Option<Syntax> {
    let escape = escape_directive(text);
    let (mut lines, mut instructions) = (text.lines(), Vec::new());
    while let Some(line) = logical_line(&mut lines, escape) {
        let instruction = Instruction::parse(&line, escape);
        for (name, indented) in instruction.heredocs() {
            lines.find(|line| {
                name == if indented {
                    line.trim_start_matches('\t')
                } else {
                    line
                }
            })?;
        }
        instructions.push(instruction);
    }
    Some(Syntax {
        escape,
        instructions,
    })
}

fn escape_directive(text: &str) -> char {
    let directive = |line: &str| {
        let (name, value) = line.trim_start().strip_prefix('#')?.split_once('=')?;
        let name = name.trim().to_ascii_lowercase();
        matches!(name.as_str(), "syntax" | "check" | "escape")
            .then(|| name == "escape" && value.trim() == "`")
    };
    if text
        .lines()
        .map_while(directive)
        .any(|is_backtick| is_backtick)
    {
        '`'
    } else {
        '\\'
    }
}

fn logical_line<'a>(lines: &mut impl Iterator<Item = &'a str>, escape: char) -> Option<String> {
    let mut joined = String::new();
    for line in lines.filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
    {
        let continued = line
            .trim_end_matches([' ', '\t'])
            .strip_suffix(escape)
            .filter(|start| !start.ends_with(escape));
        joined.push_str(continued.unwrap_or(line));
        if continued.is_none() {
            break;
        }
    }
    (!joined.is_empty()).then_some(joined)
}

impl Instruction {
    pub fn parse(line: &str, escape: char) -> Self {
        let line = line.trim();
        let (keyword, mut rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let mut flags = Vec::new();
        while let Some(flagged) = rest.trim_start().strip_prefix("--") {
            let (flag, after) = first_word(flagged, escape);
            let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
            flags.push((name.to_owned(), value.to_owned()));
            rest = after;
        }
        Self {
            keyword: keyword.to_ascii_uppercase(),
            flags,
            rest: rest.trim().to_owned(),
        }
    }

    pub fn flag_values<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter(move |(name, _)| name == wanted)
            .map(|(_, value)| value.as_str())
    }

    /// The arguments of `COPY` or `ADD`, in either form. Quotes do not join words there.
    pub fn paths(&self) -> Vec<String> {
        serde_json::from_str(&self.rest)
            .unwrap_or_else(|_| self.rest.split_whitespace().map(str::to_owned).collect())
    }

    /// Each heredoc's closing word, and whether tabs may stand before it.
    fn heredocs(&self) -> Vec<(String, bool)> {
        let keyword = match self.keyword.as_str() {
            "ONBUILD" => self
                .rest
                .split_whitespace()
                .next()
                .unwrap_or_default()
                .to_ascii_uppercase(),
            other => other.to_owned(),
        };
        if !matches!(keyword.as_str(), "RUN" | "COPY" | "ADD") {
            return Vec::new();
        }
        let (mut words, mut found) = (words(&self.rest, '\\'), Vec::new());
        while let Some(word) = words.next() {
            let Some(opened) = word
                .trim_start_matches(|c: char| c.is_ascii_digit())
                .strip_prefix("<<")
            else {
                continue;
            };
            let name = opened.strip_prefix('-').unwrap_or(opened);
            let name = if name.is_empty() {
                words.next().unwrap_or_default()
            } else {
                name
            };
            if !name.is_empty() && !name.contains('<') {
                found.push((name.replace(['"', '\'', '\\'], ""), opened.starts_with('-')));
            }
        }
        found
    }
}

/// Splits at spaces that are neither quoted nor escaped, and keeps the quotes.
pub fn words(mut text: &str, escape: char) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (word, rest) = first_word(text.trim_start(), escape);
        text = rest;
        (!word.is_empty()).then_some(word)
    })
}

fn first_word(text: &str, escape: char) -> (&str, &str) {
    let (mut quote, mut chars) = (None, text.char_indices());
    while let Some((offset, c)) = chars.next() {
        match quote {
            None if c.is_whitespace() => return text.split_at(offset),
            None | Some('"') if c == escape => drop(chars.next()),
            None if matches!(c, '"' | '\'') => quote = Some(c),
            Some(open) if c == open => quote = None,
            _ => {}
        }
    }
    (text, "")
}
