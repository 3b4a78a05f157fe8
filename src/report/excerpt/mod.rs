//! The line of a user's file that an error is about, with the place marked.
//!
//! The line comes from the text that was read, never from the disk, so a later save cannot make
//! it the wrong one. Whatever may be a secret is replaced before anything is drawn.

mod dockerfile;
#[cfg(test)]
mod tests;
mod yaml;

use std::ops::Range;
use std::sync::LazyLock;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use regex::Regex;

use crate::error::Error;
use crate::location::Location;
use crate::text::printable;

const HIDDEN: &str = "***";
/// How many characters are shown before the mark, and how many from its start on.
const BEFORE: usize = 50;
const AFTER: usize = 70;

/// None if the error has no line, or its file's text is not known.
pub fn of(error: &Error, colour: bool) -> Option<String> {
    let at = error.cause_location().or(error.location())?;
    let (line, mark) = marked_line(at)?;
    let starts_object = line[mark.clone()].trim_matches('"') == "apiVersion";
    let label = starts_object.then_some("in the object that starts here");
    // The error's first line has named its own file.
    let other_file = (error.cause_location()).map(|at| printable(&at.moved_to(0, 0).to_string()));
    let snippet = Snippet::source(line)
        .line_start(at.line as usize)
        .path(other_file)
        .annotation(AnnotationKind::Primary.span(mark).label(label));
    let renderer = match colour {
        true => Renderer::styled(),
        false => Renderer::plain(),
    };
    Some(renderer.render(&[Group::with_level(Level::ERROR).element(snippet)]))
}

/// The line as it may be printed, and the bytes of it to mark.
fn marked_line(at: &Location) -> Option<(String, Range<usize>)> {
    let (text, file) = (at.text()?, at.file()?);
    let index = (at.line as usize).checked_sub(1)?;
    let lines = Vec::from_iter(text.lines().flat_map(|line| line.split('\r')));
    let line = lines.get(index)?.trim_end();
    // A column past the end of the line shows that the reader has counted lines in another way.
    let starts = lines[index].char_indices().map(|(start, _)| start);
    let start = (starts.chain([line.len()])).nth(at.column.saturating_sub(1) as usize)?;
    if line.is_empty() {
        return None;
    }

    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_lowercase();
    let hidden = if name.ends_with(".dockerignore") {
        None
    } else if dockerfile::is_one(&name, &lines) {
        dockerfile::hidden_from(&lines, index)
    } else {
        yaml::hidden_from(&name, &lines, index)
    };
    let hidden = hidden.into_iter().chain(credentials_from(line)).min();
    let (line, start) = match hidden.filter(|from| *from < line.len()) {
        Some(from) => (format!("{}{HIDDEN}", &line[..from]), start.min(from)),
        None => (line.to_owned(), start.min(line.len())),
    };
    Some(cut_around(&line, start))
}

/// Where a URL's user and password or its query start, or a `user:password@host`.
fn credentials_from(line: &str) -> Option<usize> {
    static DIGEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"@(sha\d+:)"));
    static CREDENTIALS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"://(.*@)|://\S*?\?(\S)|:([^\s/]\S*@)"));
    let line = DIGEST.replace_all(line, " $1");
    let found = CREDENTIALS.captures(&line)?;
    Some(found.iter().skip(1).flatten().next()?.start())
}

/// The printable part of the line around the word at `start`, and that word's place in it.
fn cut_around(line: &str, start: usize) -> (String, Range<usize>) {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(?:"[^"]*"|'[^']*'|[\[{]|(?:[^\s,:\]}]|:\S)+|.)?"#));
    let (before, after) = line.split_at(start);
    let (before, opening) = match before.char_indices().nth_back(BEFORE) {
        Some((from, _)) => (&before[from..], "..."),
        None => (before, ""),
    };
    let (after, ending) = match after.char_indices().nth(AFTER) {
        Some((to, _)) => (&after[..to], "..."),
        None => (after, ""),
    };
    let (word, rest) = after.split_at(WORD.find(after).map_or(0, |word| word.end()));
    let [before, word, rest] = [before, word, rest].map(printable);
    let start = opening.len() + before.len();
    let line = format!("{opening}{before}{word}{rest}{ending}");
    (line, start..start + word.len())
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
