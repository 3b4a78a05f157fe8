//! Shortens, wraps and recases text. Lengths count characters, where Go counts bytes.

use crate::template::budget::check_size;
use crate::template::functions::{Function, Outcome, text};

const DOTS: &str = "...";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    ("abbrev", 2, |a| text(abbreviate(&letters(&a.text(1)), 0, length(a.number(0))))),
    ("abbrevboth", 3, |a| text(abbreviate(&letters(&a.text(2)), length(a.number(0)), length(a.number(1))))),
    ("initials", 1, |a| text(a.text(0).split_whitespace().filter_map(|word| word.chars().next()).collect::<String>())),
    ("untitle", 1, |a| text(a.text(0).split_inclusive(char::is_whitespace).map(lower_first).collect::<String>())),
    ("swapcase", 1, |a| text(a.text(0).chars().map(swap_case).collect::<String>())),
    ("camelcase", 1, |a| text(camel_case(&a.text(0)))),
    ("shuffle", 1, |a| shuffle(letters(&a.text(0)))),
    ("trimall", 2, |a| text(a.text(1).trim_matches(&*letters(&a.text(0))))),
    ("plural", 3, |a| text(a.text(usize::from(a.number(2) != 1)))),
    ("wrap", 2, |a| wrap(&a.text(1), a.number(0), "\n", false)),
    ("wrapWith", 3, |a| wrap(&a.text(2), a.number(0), &a.text(1), true)),
];

fn letters(text: &str) -> Vec<char> {
    text.chars().collect()
}

fn length(number: i64) -> usize {
    number.try_into().unwrap_or(0)
}

/// At most `width` characters from about `start` on, with dots for what is cut at either end.
fn abbreviate(source: &[char], start: usize, width: usize) -> String {
    let shown = |letters: &[char]| String::from_iter(letters);
    let narrowest = if start > 0 { 7 } else { 4 };
    if width < narrowest || source.len() <= width {
        return shown(source);
    }
    let room = width - DOTS.len();
    match start.min(source.len() - room) {
        ..=4 => shown(&source[..room]) + DOTS,
        start => DOTS.to_owned() + &abbreviate(&source[start..], 0, room),
    }
}

fn lower_first(word: &str) -> String {
    let mut rest = word.chars();
    let first = rest.next().into_iter().flat_map(char::to_lowercase);
    first.chain(rest).collect()
}

fn swap_case(letter: char) -> String {
    match letter.is_lowercase() {
        true => letter.to_uppercase().collect(),
        false => letter.to_lowercase().collect(),
    }
}

/// `HTTP_server` to `httpServer`. Of several separators in a row, only the last goes.
fn camel_case(source: &str) -> String {
    let is_separator = |c: char| c == '-' || c == '_' || c.is_whitespace();
    let (mut result, mut has_word) = (String::new(), false);
    let mut rest = source;
    while !rest.is_empty() {
        let from_word = rest.trim_start_matches(is_separator);
        result += &rest[..rest.len() - from_word.len()];
        let word;
        (word, rest) = from_word.split_at(from_word.find(is_separator).unwrap_or(from_word.len()));
        let tail = word.trim_start_matches(char::is_uppercase);
        let word = word[..word.len() - tail.len()].to_lowercase() + tail;
        let mut letters = word.chars();
        if let Some(first) = letters.next().filter(|_| has_word) {
            result.pop();
            result.extend(first.to_uppercase().chain(letters));
        } else {
            result += &word;
        }
        has_word = true;
    }
    result
}

fn shuffle(mut letters: Vec<char>) -> Outcome {
    fastrand::shuffle(&mut letters);
    text(String::from_iter(letters))
}

/// Breaks at spaces, and with `cuts_words` also inside a word that is longer than a line.
fn wrap(source: &str, width: i64, line_end: &str, cuts_words: bool) -> Outcome {
    let line_end = if line_end.is_empty() { "\n" } else { line_end };
    let (all, width) = (letters(source), length(width).max(1));
    let (mut result, mut rest) = (String::new(), &all[..]);
    while rest.len() > width {
        if rest[0] == ' ' {
            rest = &rest[1..];
            continue;
        }
        let is_space = |c: &char| *c == ' ';
        let (end, next) = match rest[..=width].iter().rposition(is_space) {
            Some(space) => (space, space + 1),
            None if cuts_words => (width, width),
            None => match rest.iter().position(is_space) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        result.extend(&rest[..end]);
        result += line_end;
        check_size(result.len())?;
        rest = &rest[next..];
    }
    result.extend(rest);
    text(result)
}
