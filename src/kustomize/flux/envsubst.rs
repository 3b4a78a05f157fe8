//! Flux's `${NAME}` and its shell-like operators. `$NAME` is left alone, and `$$` is one `$`.

use std::collections::{BTreeSet, HashMap};

use crate::error::{Error, Result};
use crate::text::MAX_FILE_BYTES;

const MAX_NESTING: usize = 32;
/// Longer operators come first, so that they match before their prefixes.
const OPERATORS: [&str; 18] = [
    ":=", ":-", ":?", ":+", "=", ":", ",,", "^^", ",", "^", "//", "/#", "/%", "/", "##", "#", "%%",
    "%",
];

#[derive(Debug)]
pub struct Expansion {
    pub text: String,
    /// The variables that were used with no value and no default.
    pub unset: BTreeSet<String>,
}

impl Expansion {
    pub fn of(text: &str, variables: &HashMap<String, String>) -> Result<Self> {
        let mut reader = Reader {
            rest: text,
            variables,
            unset: BTreeSet::new(),
            depth: 0,
        };
        let text = reader.until(&[], &["$$"])?;
        Ok(Self {
            text,
            unset: reader.unset,
        })
    }
}

struct Reader<'a> {
    rest: &'a str,
    variables: &'a HashMap<String, String>,
    unset: BTreeSet<String>,
    depth: usize,
}

impl Reader<'_> {
    fn take(&mut self, start: &str) -> bool {
        self.rest
            .strip_prefix(start)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// Expands text up to one of `ends`. Each of `escapes` is replaced by its second character.
    fn until(&mut self, ends: &[char], escapes: &[&str]) -> Result<String> {
        let mut text = String::new();
        while let Some(c) = self.rest.chars().next().filter(|c| !ends.contains(c)) {
            if let Some(escape) = escapes.iter().find(|escape| self.take(escape)) {
                text += &escape[1..];
            } else if self.take("${") {
                text += &self.expression()?;
                check_size(text.len())?;
            } else {
                text.push(c);
                self.rest = &self.rest[c.len_utf8()..];
            }
        }
        Ok(text)
    }

    fn expression(&mut self) -> Result<String> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(Error::new(format!(
                "substitutions nest more than {MAX_NESTING} deep"
            )));
        }
        let wants_length = self.take("#");
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_');
        let (name, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        let operator = OPERATORS
            .into_iter()
            .find(|operator| !wants_length && self.take(operator))
            .unwrap_or_default();
        let has_default = matches!(operator, ":=" | ":-" | ":?" | ":+" | "=");
        if !has_default && !self.variables.contains_key(name) {
            self.unset.insert(name.into());
        }
        let value = self.variables.get(name).map_or("", |value| value);
        let result = if wants_length {
            Some(value.len().to_string())
        } else {
            self.operate(operator, value)?
        };
        self.depth -= 1;
        // What follows the name may be a secret's text, so the error stops there.
        result
            .filter(|_| !name.is_empty() && self.take("}"))
            .ok_or_else(|| Error::new(format!("`${{{name}` does not start a valid substitution")))
    }

    fn operate(&mut self, operator: &str, value: &str) -> Result<Option<String>> {
        let (first, others) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
        Ok(Some(match operator {
            "" => value.into(),
            "," => first.to_lowercase() + others,
            "^" => first.to_uppercase() + others,
            ",," => value.to_lowercase(),
            "^^" => value.to_uppercase(),
            "#" | "##" | "%" | "%%" => trim(value, &self.until(&['}'], &[])?, operator).into(),
            ":" => {
                let start = self.until(&[':', '}'], &[])?;
                let length = self
                    .take(":")
                    .then(|| self.until(&['}'], &[]))
                    .transpose()?;
                substring(value, &start, length.as_deref()).unwrap_or_else(|| value.into())
            }
            "/" | "//" | "/#" | "/%" => {
                let escapes = ["$$", "\\/", "\\\\"];
                let old = self.until(&['/'], &escapes)?;
                if old.is_empty() || !self.take("/") {
                    return Ok(None);
                }
                self.rest = self.rest.trim_start_matches('/');
                let new = self.until(&['}'], &escapes)?;
                check_size(value.matches(&old).count().saturating_mul(new.len()))?;
                let anchored = match operator {
                    "/" => Some(value.replacen(&old, &new, 1)),
                    "//" => Some(value.replace(&old, &new)),
                    _ if new.is_empty() => None,
                    "/#" => value.strip_prefix(&old).map(|rest| new + rest),
                    _ => value.strip_suffix(&old).map(|rest| rest.to_owned() + &new),
                };
                anchored.unwrap_or_else(|| value.into())
            }
            // To Flux, `:?` and `:+` give a default as well.
            _ => Some(self.until(&['}'], &[])?)
                .filter(|_| value.is_empty())
                .unwrap_or_else(|| value.into()),
        }))
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes as u64 > MAX_FILE_BYTES {
        return Err(Error::new(format!(
            "substitution makes it larger than {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    Ok(())
}

fn substring(value: &str, start: &str, length: Option<&str>) -> Option<String> {
    let start: isize = start.parse().ok()?;
    let start = if start < 0 {
        value.len().saturating_add_signed(start)
    } else {
        start.unsigned_abs()
    };
    let length = length.map_or(Ok(usize::MAX), str::parse).ok()?;
    let bytes: Vec<u8> = value.bytes().skip(start).take(length).collect();
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Removes the shortest or longest start or end that the glob matches.
fn trim<'a>(value: &'a str, glob: &str, operator: &str) -> &'a str {
    let Ok(matcher) = globset::Glob::new(glob).map(|glob| glob.compile_matcher()) else {
        return value;
    };
    let from_start = operator.starts_with('#');
    let cuts = value
        .char_indices()
        .map(|(at, _)| at)
        .chain([value.len()])
        .map(|at| value.split_at(at));
    let pairs = cuts.map(|(head, tail)| {
        if from_start {
            (head, tail)
        } else {
            (tail, head)
        }
    });
    let left = pairs
        .filter(|(cut, _)| !cut.is_empty() && matcher.is_match(cut))
        .map(|(_, left)| left);
    let chosen = if operator.len() == 2 {
        left.min_by_key(|left| left.len())
    } else {
        left.max_by_key(|left| left.len())
    };
    chosen.unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::fuzz;

    fn expand(text: &str) -> Result<Expansion> {
        let variables = [("a", "web/v1.2.3"), ("empty", "")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        Expansion::of(text, &variables.into())
    }

    #[test]
    fn operators_work_as_in_flux() {
        let cases = [
            ("$a $${a} $$ ${a}", "$a ${a} $ web/v1.2.3"),
            (
                "${b:=x} ${empty:-y${a:0:1}} ${b=z} ${a:+q}",
                "x yw z web/v1.2.3",
            ),
            ("${a^} ${a^^} ${#a}", "Web/v1.2.3 WEB/V1.2.3 10"),
            ("${a:4} ${a:4:2} ${a:99}.", "v1.2.3 v1 ."),
            ("${a#*.} ${a##*.} ${a%.*} ${a%%.*}", "2.3 3 web/v1.2 web/v1"),
            (
                r"${a/./-} ${a//./} ${a/\//:}",
                "web/v1-2.3 web/v123 web:v1.2.3",
            ),
            (
                "${a/#web/x} ${a/%3/4} ${a/#v/x}",
                "x/v1.2.3 web/v1.2.4 web/v1.2.3",
            ),
        ];
        for (text, expected) in cases {
            assert_eq!(expand(text).unwrap().text, expected);
        }
        for text in [
            "${a",
            "${}",
            "${a.b}",
            "${a-b}",
            "${{ a }}",
            &"${b:=".repeat(5000),
        ] {
            assert!(expand(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_a_variable_with_no_default_counts_as_unset() {
        let unset = expand("${b} ${c:=1} ${empty} $${d}").unwrap().unset;
        assert_eq!(Vec::from_iter(unset), ["b"]);
    }

    #[test]
    fn doubling_every_dollar_keeps_any_text() {
        for text in fuzz::mutations(&["x ${a:1:2} ${b:=${a%%.*}} ${a//./é} ${#a} $$"], 3000) {
            drop(expand(&text));
            assert_eq!(expand(&text.replace('$', "$$")).unwrap().text, text);
        }
    }
}
