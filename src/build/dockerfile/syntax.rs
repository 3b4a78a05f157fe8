//! Splits a Dockerfile into instructions: directives, comments, continued lines and heredocs.

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    /// In upper case.
    pub keyword: String,
    /// The leading `--name=value` words, without their quotes, and with variables as written.
    pub flags: Vec<(String, String)>,
    pub rest: String,
}

pub struct Syntax {
    pub escape: char,
    pub instructions: Vec<Instruction>,
    /// False if the file may mean more than its instructions show, as with another frontend.
    pub is_understood: bool,
}

const KEYWORDS: &str = "ADD ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL MAINTAINER \
    ONBUILD RUN SHELL STOPSIGNAL USER VOLUME WORKDIR";

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

pub fn parse(text: &str) -> Syntax {
    let escape = match directive(text.lines(), "escape") {
        Some("`") => '`',
        _ => '\\',
    };
    let after_shebang = text.lines().skip(usize::from(text.starts_with("#!")));
    let mut is_understood = directive(after_shebang, "syntax").is_none_or(is_dockers_frontend);
    let mut lines = text.lines().map(|line| line.trim_end_matches('\r'));
    let mut instructions = Vec::new();
    while let Some(line) = logical_line(&mut lines, escape) {
        let instruction = Instruction::parse(&line, escape);
        is_understood &= is_keyword(&instruction.keyword);
        for (name, indented) in instruction.heredocs() {
            let mut rest = lines.clone();
            if rest.any(|line| name == line || (indented && name == line.trim_start_matches('\t')))
            {
                lines = rest;
            } else {
                // A builder that knows no heredocs reads on.
                is_understood = false;
            }
        }
        instructions.push(instruction);
    }
    Syntax {
        escape,
        instructions,
        is_understood,
    }
}

fn directive<'a>(lines: impl Iterator<Item = &'a str>, wanted: &str) -> Option<&'a str> {
    let mut directives = lines.map_while(|line| {
        let (name, value) = line.trim_start().strip_prefix('#')?.split_once('=')?;
        let name = name.trim().to_ascii_lowercase();
        matches!(name.as_str(), "syntax" | "check" | "escape").then(|| (name, value.trim()))
    });
    directives.find_map(|(name, value)| (name == wanted).then_some(value))
}

/// Whether the image is `docker/dockerfile`, in any version and from any mirror.
fn is_dockers_frontend(image: &str) -> bool {
    let last = image.rsplit('/').next().unwrap_or_default();
    let name = last.split([':', '@', ' ']).next();
    matches!(name, Some("dockerfile" | "dockerfile-upstream"))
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
            let flag = unquoted(flag, escape);
            let (name, value) = flag.split_once('=').unwrap_or((&flag, ""));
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
        serde_json::from_str(&self.rest).unwrap_or_else(|_| {
            self.rest
                .split_ascii_whitespace()
                .map(str::to_owned)
                .collect()
        })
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

/// A flag loses its quotes before its variables are read, so single quotes protect none.
fn unquoted(flag: &str, escape: char) -> String {
    let mut text = String::new();
    let (mut quote, mut chars) = (None, flag.chars());
    while let Some(c) = chars.next() {
        match quote {
            _ if c == escape => text.extend(chars.next()),
            None if matches!(c, '"' | '\'') => quote = Some(c),
            Some(open) if c == open => quote = None,
            _ => text.push(c),
        }
    }
    text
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
