//! Finds the words of a line of shell, so that some can be added and the rest left as written.

use std::ops::Range;

#[derive(Debug)]
pub struct Word {
    /// Without quotes. Nothing is expanded.
    pub text: String,
    pub span: Range<usize>,
}

/// The simple commands of a line, in order. `None` if a quote or a bracket is not closed.
pub fn commands(line: &str) -> Option<Vec<Vec<Word>>> {
    let mut commands = vec![Vec::new()];
    let mut at = 0;
    while let Some(next) = line[at..].chars().next() {
        let rest = &line[at..];
        if rest.starts_with("\\\n") {
            at += 2;
        } else if next == '#' {
            at += rest.find('\n').unwrap_or(rest.len());
        } else if is_separator(next) {
            commands.push(Vec::new());
            at += 1;
        } else if next.is_ascii_whitespace() {
            at += 1;
        } else {
            let span = at..at + word_length(rest)?;
            let written = &line[span.clone()];
            let text = shlex::split(written).map_or_else(|| written.into(), |it| it.join(" "));
            at = span.end;
            commands.last_mut()?.push(Word { text, span });
        }
    }
    commands.retain(|words| !words.is_empty());
    Some(commands)
}

pub fn join(words: &[String]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+:,./@".contains(c);
    let quoted = words.iter().map(|word| match shlex::try_quote(word) {
        Ok(quoted) if word.is_empty() || !word.chars().all(is_plain) => quoted.into_owned(),
        _ => word.clone(),
    });
    Vec::from_iter(quoted).join(" ")
}

fn is_separator(character: char) -> bool {
    ";&|()\n".contains(character)
}

/// In bytes. `text` starts with the word.
fn word_length(text: &str) -> Option<usize> {
    // The characters that would close what is open.
    let mut open = Vec::new();
    let mut before = ' ';
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (open.last().copied(), character) {
            (Some(closer), _) if closer == character => drop(open.pop()),
            (Some('\''), _) => {}
            (_, '\\') => drop(characters.next()),
            (_, '(') if before == '$' => open.push(')'),
            (_, '{') if before == '$' => open.push('}'),
            (_, '`') => open.push('`'),
            (Some('"'), _) => {}
            (_, '"' | '\'') => open.push(character),
            (Some(')'), '(') => open.push(')'),
            // As in `2>&1`.
            (None, '&') if matches!(before, '<' | '>') => {}
            (None, _) if is_separator(character) || character.is_ascii_whitespace() => {
                return Some(at);
            }
            _ => {}
        }
        before = character;
    }
    open.is_empty().then_some(text.len())
}
