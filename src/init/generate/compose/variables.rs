//! `${NAME}` in Compose files, and the env files that give it a value.
//!
//! Errors never quote a value or a line, which may be secret.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::init::generate::secrets::fits_a_line;
use crate::init::generate::service::EnvFile;
use crate::init::generate::value::{HOLE, Origin, Value, Variable};
use crate::init::generate::{credentials, names};
use crate::location::{Location, shown};

const MAX_NESTING: usize = 32;
/// Limits a value's size, which `$NAME` can double on each line of an env file.
const MAX_VALUE_BYTES: usize = 1 << 20;

type Lookup<'a> = &'a dyn Fn(&str) -> Option<Variable>;

/// The environment, and below it the project's env files.
#[derive(Clone, Default)]
pub struct Variables {
    from_files: IndexMap<String, Variable>,
    /// The variables that were used where no reference can stand, such as in a port, and whether each is set.
    pub filled_in: Rc<RefCell<IndexMap<String, bool>>>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<Variable> {
        let from_file = self.from_files.get(name);
        match std::env::var(name) {
            Ok(value) if from_file.is_none_or(|it| it.value != value) => Some(Variable {
                name: name.to_owned(),
                value,
                origin: Origin::Other("the environment".to_owned()),
            }),
            _ => from_file.cloned(),
        }
    }

    /// Adds the variables that are not set yet.
    pub fn add(&mut self, variables: impl IntoIterator<Item = Variable>) {
        for variable in variables {
            let entry = self.from_files.entry(variable.name.clone());
            entry.or_insert(variable);
        }
    }

    pub fn interpolate(&self, text: &str) -> Result<Value> {
        interpolate(text, &|name| self.get(name), 0)
    }

    /// In the `raw` format, quotes and `$` mean nothing.
    pub fn read_file(&self, path: &Path, is_raw: bool) -> Result<EnvFile> {
        let bytes = crate::text::read_bytes(path)?;
        let at = Location::of_file(path);
        let text = crate::text::decode(&bytes, &at)?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut variables = IndexMap::new();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let lookup = |name: &str| self.get(name).or_else(|| variables.get(name).cloned());
            let line = || text[..text.len() - rest.len()].matches('\n').count() + 1;
            let assigned = assignment(rest, is_raw, &lookup);
            let (pair, after) = assigned.map_err(|error| error.at(&at.moved_to(line(), 1)))?;
            if let Some((name, value)) = pair {
                let origin = Origin::Other(shown(path).display().to_string());
                variables.insert(
                    name.clone(),
                    Variable {
                        name,
                        value,
                        origin,
                    },
                );
            }
            rest = after.trim_start();
        }
        let is_plain = is_plain(&bytes, &variables);
        for variable in variables.values_mut().filter(|_| is_plain) {
            variable.origin = Origin::EnvFile(path.to_owned());
        }
        Ok(EnvFile {
            path: path.to_owned(),
            variables,
            is_plain,
        })
    }
}

/// Whether each line is just `NAME=value`, which is all that kustomize understands.
fn is_plain(bytes: &[u8], variables: &IndexMap<String, Variable>) -> bool {
    let is_storable = |it: &Variable| names::key(&it.name) == it.name && fits_a_line(&it.value);
    let plain = variables
        .values()
        .map(|it| format!("{}={}", it.name, it.value));
    std::str::from_utf8(bytes).is_ok_and(|text| {
        let lines = text
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim_start);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.eq(plain) && variables.values().all(is_storable)
    })
}

type Pair = Option<(String, String)>;

/// Reads one comment or assignment, and gives the text after it.
fn assignment<'a>(text: &'a str, is_raw: bool, lookup: Lookup) -> Result<(Pair, &'a str)> {
    let split_line = |text: &'a str| text.split_once('\n').unwrap_or((text, ""));
    if text.starts_with('#') {
        return Ok((None, split_line(text).1));
    }
    let exported = text
        .strip_prefix("export")
        .filter(|it| it.starts_with([' ', '\t']));
    let text = exported.unwrap_or(text);
    let (name, rest) = text.split_at(text.find(['=', ':', '\n']).unwrap_or(text.len()));
    let name = name.trim();
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_alphanumeric() || "_.-[]".contains(c))
    {
        return Err(Error::new("this line must look like NAME=value"));
    }
    let Some(rest) = rest.strip_prefix(['=', ':']) else {
        return Ok((lookup(name).map(|it| (it.name, it.value)), rest));
    };
    let (value, rest) = match rest.trim_start_matches([' ', '\t']).split_at_checked(1) {
        _ if is_raw => (split_line(rest).0.to_owned(), split_line(rest).1),
        Some(("'", inner)) => quoted(inner, '\'')?,
        Some(("\"", inner)) => {
            let (value, rest) = quoted(inner, '"')?;
            (interpolate(&value, lookup, 0)?.resolved(), rest)
        }
        _ => {
            let (line, rest) = split_line(rest);
            let line = line.trim_start();
            let value = line.split_once(" #").map_or(line, |(value, _)| value);
            (interpolate(value.trim_end(), lookup, 0)?.resolved(), rest)
        }
    };
    Ok((Some((name.to_owned(), value)), rest))
}

/// The text up to the closing quote, with its escapes read, and the text after that quote.
fn quoted(text: &str, quote: char) -> Result<(String, &str)> {
    let (mut value, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        if character == quote {
            return Ok((value, characters.as_str()));
        }
        if character != '\\' {
            value.push(character);
            continue;
        }
        match (characters.next(), quote) {
            (Some(next), _) if next == quote => value.push(quote),
            (Some('n'), '"') => value.push('\n'),
            (Some('r'), '"') => value.push('\r'),
            (Some('t'), '"') => value.push('\t'),
            (Some('\\'), '"') => value.push('\\'),
            (Some('$'), '"') => value += "$$",
            (next, _) => value.extend(std::iter::once('\\').chain(next)),
        }
    }
    Err(Error::new(format!("this value's {quote} is never closed")))
}

fn interpolate(text: &str, lookup: Lookup, depth: usize) -> Result<Value> {
    if text.contains(HOLE) {
        return Err(Error::new("a value cannot contain a NUL character"));
    }
    if depth > MAX_NESTING {
        return Err(Error::new(format!(
            "`${{` nests more than {MAX_NESTING} levels deep"
        )));
    }
    let (mut value, mut rest, mut bytes) = (Value::default(), text, 0);
    while let Some((before, after)) = rest.split_once('$') {
        value.append(before);
        let part;
        (part, rest) = if let Some(inner) = after.strip_prefix('{') {
            let end = closing_brace(inner).ok_or_else(malformed)?;
            (braced(&inner[..end], lookup, depth)?, &inner[end + 1..])
        } else {
            match split_name(after) {
                ("", _) => ("$".into(), after.strip_prefix('$').unwrap_or(after)),
                (name, after) => (braced(name, lookup, depth)?, after),
            }
        };
        bytes += part
            .variables
            .iter()
            .map(|it| it.value.len())
            .sum::<usize>();
        if bytes > MAX_VALUE_BYTES {
            let limit = MAX_VALUE_BYTES >> 20;
            return Err(Error::new(format!("this value is larger than {limit} MiB")));
        }
        value.append(part);
    }
    value.append(rest);
    Ok(value)
}

/// The value of what stands between `${` and `}`.
fn braced(text: &str, lookup: Lookup, depth: usize) -> Result<Value> {
    let (name, modifier) = split_name(text);
    if name.is_empty() {
        return Err(malformed());
    }
    let made = |value: String, origin| {
        let name = name.to_owned();
        Value::from(Variable {
            name,
            value,
            origin,
        })
    };
    let found = lookup(name);
    if modifier.is_empty() {
        return Ok(found.map_or_else(|| made(String::new(), Origin::Unset), Value::from));
    }
    let (found, modifier) = match modifier.strip_prefix(':') {
        Some(rest) => (found.filter(|it| !it.value.is_empty()), rest),
        None => (found, modifier),
    };
    let (operator, operand) = modifier.split_at_checked(1).ok_or_else(malformed)?;
    match (operator, found) {
        ("-" | "?", Some(variable)) => Ok(variable.into()),
        ("+", Some(_)) => interpolate(operand, lookup, depth + 1),
        ("+", None) => Ok(Value::default()),
        ("-", None) => {
            let default = interpolate(operand, lookup, depth + 1)?;
            if default.variables.is_empty() && credentials::is_secret(name, &default.text) {
                let origin = Origin::Other("its default in the Compose file".to_owned());
                return Ok(made(default.text, origin));
            }
            Ok(default)
        }
        ("?", None) => {
            let error = Error::new(format!("the variable {name} needs a value"));
            let error = if operand.is_empty() {
                error
            } else {
                error.note(operand)
            };
            Err(error.hint("set it in .env or in the environment"))
        }
        _ => Err(malformed()),
    }
}

fn malformed() -> Error {
    Error::new("this `${` is not of the form ${NAME} or ${NAME:-default}")
        .hint("write `$$` for a `$` that Compose should leave alone")
}

fn split_name(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    match text.starts_with(|c: char| c.is_ascii_digit()) {
        true => ("", text),
        false => text.split_at(text.len() - rest.len()),
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1_usize;
    let mut braces = text.match_indices(['{', '}']);
    let closing = braces.find(|(_, brace)| {
        open = if *brace == "{" { open + 1 } else { open - 1 };
        open == 0
    });
    closing
        .map(|(offset, _)| offset)
        .or_else(|| text.rfind('}'))
}
