//! Decides how a string must be written so that every YAML reader sees the same string.

use super::resolve::{is_string_when_plain, timestamp};

pub enum Quoting {
    Plain,
    Single,
    Double,
    /// `|`, with the lines below it.
    Block,
}

pub fn choose(text: &str) -> Quoting {
    let space_then_break = || adjacent(text, |a, b| a == ' ' && is_line_break(b));
    let break_then_space = || adjacent(text, |a, b| is_line_break(a) && b == ' ');
    // With no early exit, the compiler tests many bytes at once.
    let is_simple = text
        .bytes()
        .fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if !is_simple && !text.chars().all(is_printable) {
        Quoting::Double
    } else if !is_simple && text.contains('\n') {
        if text.ends_with(' ') || space_then_break() {
            Quoting::Double
        } else {
            Quoting::Block
        }
    } else if !is_string_when_plain(text) || timestamp(text).is_some() || is_base_60(text) {
        Quoting::Double
    } else if !is_simple && text.contains(is_line_break) {
        if space_then_break() || break_then_space() {
            Quoting::Double
        } else {
            Quoting::Single
        }
    } else if looks_like_syntax(text) {
        Quoting::Single
    } else {
        Quoting::Plain
    }
}

pub fn needs_quotes(text: &str) -> bool {
    !matches!(choose(text), Quoting::Plain)
}

fn adjacent(text: &str, test: impl Fn(char, char) -> bool) -> bool {
    let mut pairs = text.chars().zip(text.chars().skip(1));
    pairs.any(|(a, b)| test(a, b))
}

pub fn looks_like_syntax(text: &str) -> bool {
    let bytes = text.as_bytes();
    matches!(
        bytes,
        [b'-' | b'?']
            | [b'-' | b'?', b' ', ..]
            | [.., b' ' | b':']
            | [b'-', b'-', b'-', ..]
            | [b'.', b'.', b'.', ..]
    ) || bytes
        .first()
        .is_some_and(|first| b" #,[]{}&*!|>'\"%@`".contains(first))
        || text.contains(": ")
        || text.contains(" #")
}

/// `1:30`, which YAML 1.1 reads as the number 90.
fn is_base_60(text: &str) -> bool {
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_digits = |part: &str| part.bytes().all(|b| b.is_ascii_digit() || b == b'_');
    whole.split_once(':').is_some_and(|(first, rest)| {
        is_digits(first)
            && is_digits(fraction)
            && rest
                .split(':')
                .all(|part| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
    })
}

pub fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

pub fn needs_escape(c: char) -> bool {
    !is_printable(c) || is_line_break(c) || matches!(c, '"' | '\\')
}

pub fn escape(c: char) -> String {
    let letter = match c {
        '\0' => '0',
        '\x07' => 'a',
        '\x08' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\x0b' => 'v',
        '\x0c' => 'f',
        '\r' => 'r',
        '\x1b' => 'e',
        '"' | '\\' => c,
        '\u{85}' => 'N',
        '\u{a0}' => '_',
        '\u{2028}' => 'L',
        '\u{2029}' => 'P',
        ..='\u{ff}' => return format!("\\x{:02X}", u32::from(c)),
        '\u{100}'..='\u{ffff}' => return format!("\\u{:04X}", u32::from(c)),
        _ => return format!("\\U{:08X}", u32::from(c)),
    };
    format!("\\{letter}")
}
