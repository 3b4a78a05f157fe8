//! `NAME=value` files, as Skaffold reads them.
//!
//! Rust's dotenv crates follow the shell, so they refuse `NAME=two words`, which Skaffold takes;
//! and their errors quote the line, which may hold a secret.

use std::path::Path;

use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::location::Location;

type Pairs = IndexMap<String, String>;

/// Limits a value's size, which `$NAME` can double on each line.
const MAX_VALUE_BYTES: usize = 1 << 20;

pub fn read(path: &Path) -> Result<Pairs> {
    parse(&crate::text::read(path)?, &Location::of_file(path))
}

fn parse(text: &str, file: &Location) -> Result<Pairs> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut pairs = Pairs::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let next = match rest.strip_prefix('#') {
            Some(comment) => Ok(split_line(comment).1),
            None => assign(rest, &mut pairs),
        };
        let line = || text[..text.len() - rest.len()].matches('\n').count() + 1;
        rest = next
            .map_err(|error| error.at(&file.moved_to(line(), 1)))?
            .trim_start();
    }
    Ok(pairs)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// Reads one assignment, and gives the text after it.
fn assign<'a>(text: &'a str, pairs: &mut Pairs) -> Result<&'a str> {
    let text = text.strip_prefix("export ").unwrap_or(text);
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "_.-".contains(c))
    };
    let (name, rest) = text
        .split_once(['=', ':', '\n'])
        .filter(|(name, _)| is_name(name.trim()) && !text[name.len()..].starts_with('\n'))
        .ok_or_else(|| Error::new("this line must look like NAME=value"))?;
    let (value, rest) = match rest.trim_start_matches([' ', '\t']).split_at_checked(1) {
        Some(("'", inner)) => quoted(inner, '\'').map(|(value, rest)| (value.to_owned(), rest))?,
        Some(("\"", inner)) => {
            let (value, rest) = quoted(inner, '"')?;
            (expand(value, true, pairs)?, rest)
        }
        _ => {
            let (line, rest) = split_line(rest);
            let comment = line.rfind(" #").max(line.rfind("\t#"));
            (
                expand(line[..comment.unwrap_or(line.len())].trim(), false, pairs)?,
                rest,
            )
        }
    };
    pairs.insert(name.trim().to_owned(), value);
    Ok(rest)
}

fn quoted(text: &str, quote: char) -> Result<(&str, &str)> {
    let mut ends = text.match_indices(quote).map(|(index, _)| index);
    let end = ends.find(|index| !text[..*index].ends_with('\\'));
    end.map(|end| (&text[..end], &text[end + 1..]))
        .ok_or_else(|| Error::new(format!("this value's {quote} is never closed")))
}

/// Fills in `$NAME` and `${NAME}` from the lines above.
fn expand(text: &str, escapes: bool, above: &Pairs) -> Result<String> {
    let mut value = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        let bare = rest.strip_prefix('{').unwrap_or(rest);
        let after_name = || {
            bare.trim_start_matches(|c: char| {
                c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_'
            })
        };
        match character {
            '\\' if escapes || rest.starts_with('$') => value.push(match characters.next() {
                Some('n') => '\n',
                Some('r') => '\r',
                other => other.unwrap_or('\\'),
            }),
            '$' if after_name().len() < bare.len() => {
                let after = after_name();
                value.extend(
                    above
                        .get(&bare[..bare.len() - after.len()])
                        .map(String::as_str),
                );
                characters = after.strip_prefix('}').unwrap_or(after).chars();
            }
            other => value.push(other),
        }
        if value.len() > MAX_VALUE_BYTES {
            return Err(Error::new(format!(
                "this value is larger than {} MiB",
                MAX_VALUE_BYTES >> 20
            )));
        }
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_mean_what_they_mean_to_skaffold() {
        let cases = [
            ("B=two words # note", "two words"),
            ("export B = a#b", "a#b"),
            ("B: yaml\r", "yaml"),
            ("B=", ""),
            ("X=1\rB=2", "2"),
            ("B='$A\\n' # note", "$A\\n"),
            ("B=\"${A}x\\n\\\"\\$A\ny\"", "1x\n\"$A\ny"),
            ("B=$A-$NONE-$lower", "1--$lower"),
        ];
        for (line, expected) in cases {
            let pairs =
                parse(&format!("# note\nA=1\n\n{line}\nC=3"), &Location::default()).unwrap();
            assert_eq!((&*pairs["B"], &*pairs["C"]), (expected, "3"), "{line}");
        }
    }

    #[test]
    fn a_bad_line_is_named_but_not_quoted() {
        let error = parse("A=1\nhunter2\nB=2", &Location::of_file("x.env")).unwrap_err();
        assert_eq!(
            error.to_string(),
            "x.env:2:1: this line must look like NAME=value"
        );
    }

    #[test]
    fn a_value_cannot_double_for_ever() {
        let error = parse(
            &format!("A=x\n{}", "A=$A$A\n".repeat(60)),
            &Location::default(),
        )
        .unwrap_err();
        assert!(error.message().contains("larger than"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn any_text_gives_usable_names_or_an_error_with_a_line(text in "([Aé]=)?([A=:é#'\"$\\\\{} \r\n]|export ){0,24}") {
            match parse(&text, &Location::of_file("x.env")) {
                Ok(pairs) => prop_assert!(pairs.keys().all(|name| !name.is_empty() && !name.contains('='))),
                Err(error) => prop_assert!(error.location().is_some_and(|at| at.line > 0)),
            }
        }
    }
}
