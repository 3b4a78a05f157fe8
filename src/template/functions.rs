//! The functions of templates: Skaffold's `cmd` and the common ones of Sprig 2.22, with the rest
//! in `sprig`. As in Sprig, the subject comes last, so that it can be piped in.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use gotmpl::{FuncMap, TemplateError, Value, ValueFunc};
use regex::Regex;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::budget::check_size;
use super::{from_json, sprig};
use crate::program::Program;

pub(super) type Outcome = Result<Value, String>;

/// A name, the fewest arguments, and the work.
pub(super) type Function = (&'static str, usize, fn(&Args) -> Outcome);

#[rustfmt::skip]
const IN_CONFIGS: &[Function] = &[
    ("cmd", 1, run_program),
    ("env", 1, |a| text(std::env::var(a.text(0)).unwrap_or_default())),
    ("expandenv", 1, |a| expand_variables(&a.text(0))),
    ("fail", 1, |a| Err(a.text(0))),
    ("index", 1, index),

    ("default", 1, |a| Ok(a.0.get(1).filter(|value| value.is_truthy()).unwrap_or(&a.0[0]).clone())),
    ("empty", 1, |a| Ok(Value::Bool(!a.0[0].is_truthy()))),
    ("coalesce", 0, |a| Ok(a.0.iter().find(|value| value.is_truthy()).cloned().unwrap_or(Value::Nil))),
    ("ternary", 3, |a| Ok(a.0[usize::from(!a.0[2].is_truthy())].clone())),

    ("toString", 1, |a| text(a.text(0))),
    ("upper", 1, |a| text(a.text(0).to_uppercase())),
    ("lower", 1, |a| text(a.text(0).to_lowercase())),
    ("title", 1, |a| text(title(&a.text(0)))),
    ("kebabcase", 1, |a| text(lower_words(&a.text(0), '-'))),
    ("snakecase", 1, |a| text(lower_words(&a.text(0), '_'))),
    ("trim", 1, |a| text(a.text(0).trim())),
    ("trimAll", 2, |a| text(a.text(1).trim_matches(&*a.text(0).chars().collect::<Vec<_>>()))),
    ("trimPrefix", 2, |a| text(a.text(1).strip_prefix(&a.text(0)).unwrap_or(&a.text(1)))),
    ("trimSuffix", 2, |a| text(a.text(1).strip_suffix(&a.text(0)).unwrap_or(&a.text(1)))),
    ("nospace", 1, |a| text(a.text(0).replace(char::is_whitespace, ""))),
    ("replace", 3, replace),
    ("repeat", 2, |a| text(repeat(&a.text(1), a.number(0))?)),
    ("trunc", 2, |a| text(truncate(&a.text(1), a.number(0)))),
    ("substr", 3, |a| text(slice(&a.text(2), a.number(0), a.number(1)))),
    ("contains", 2, |a| Ok(Value::Bool(a.text(1).contains(&a.text(0))))),
    ("hasPrefix", 2, |a| Ok(Value::Bool(a.text(1).starts_with(&a.text(0))))),
    ("hasSuffix", 2, |a| Ok(Value::Bool(a.text(1).ends_with(&a.text(0))))),
    ("quote", 0, |a| text(a.present().map(|word| Json::from(word).to_string()).collect::<Vec<_>>().join(" "))),
    ("squote", 0, |a| text(a.present().map(|word| format!("'{word}'")).collect::<Vec<_>>().join(" "))),
    ("cat", 0, |a| text(a.present().collect::<Vec<_>>().join(" "))),
    ("indent", 2, |a| text(indent(a)?)),
    ("nindent", 2, |a| text(format!("\n{}", indent(a)?))),

    ("base", 1, |a| text(a.text(0).rsplit('/').find(|name| !name.is_empty()).unwrap_or(if a.text(0).is_empty() { "." } else { "/" }))),
    ("ext", 1, |a| text(pattern(r"\.[^./]*$")?.find(&a.text(0)).map_or("", |found| found.as_str()))),

    ("regexMatch", 2, |a| Ok(Value::Bool(pattern(&a.text(0))?.is_match(&a.text(1))))),
    ("regexFind", 2, |a| text(pattern(&a.text(0))?.find(&a.text(1)).map_or("", |found| found.as_str()))),
    ("regexReplaceAll", 3, regex_replace),
    ("regexReplaceAllLiteral", 3, |a| replace_matches(&pattern(&a.text(0))?, &a.text(1), |_| Ok(a.text(2)))),
    ("regexSplit", 3, |a| texts(pattern(&a.text(0))?.splitn(&a.text(1), a.number(2).try_into().unwrap_or(usize::MAX)))),

    ("b64enc", 1, |a| text(BASE64.encode(a.text(0)))),
    ("b64dec", 1, |a| text(String::from_utf8_lossy(&BASE64.decode(a.text(0)).map_err(|_| "the text is not base64")?))),
    ("sha256sum", 1, |a| text(hex::encode(Sha256::digest(a.text(0))))),
    ("randAlphaNum", 1, |a| random(a.number(0), u8::is_ascii_alphanumeric)),
    ("randAlpha", 1, |a| random(a.number(0), u8::is_ascii_alphabetic)),
    ("randNumeric", 1, |a| random(a.number(0), u8::is_ascii_digit)),

    ("list", 0, |a| Ok(Value::List(a.0.into()))),
    ("splitList", 2, |a| texts(a.text(1).split(&a.text(0)))),
    ("split", 2, |a| Ok(from_json(&a.text(1).split(&a.text(0)).enumerate().map(|(index, part)| (format!("_{index}"), part)).collect()))),
    ("join", 2, |a| join(a.list(1), &a.text(0))),
    ("first", 1, |a| Ok(a.list(0).first().cloned().unwrap_or(Value::Nil))),
    ("last", 1, |a| Ok(a.list(0).last().cloned().unwrap_or(Value::Nil))),
    ("rest", 1, |a| Ok(Value::List(a.list(0).iter().skip(1).cloned().collect()))),
    ("has", 2, |a| Ok(Value::Bool(a.list(1).contains(&a.0[0])))),
    ("hasKey", 2, |a| Ok(Value::Bool(a.0[0].field(&a.text(1)).is_some()))),

    ("int", 1, |a| Ok(Value::Int(a.number(0)))),
    ("int64", 1, |a| Ok(Value::Int(a.number(0)))),
    ("atoi", 1, |a| Ok(Value::Int(a.number(0)))),
    ("add1", 1, |a| Ok(Value::Int(a.number(0).wrapping_add(1)))),
    ("add", 1, |a| a.fold(i64::checked_add)),
    ("sub", 2, |a| a.fold(i64::checked_sub)),
    ("mul", 1, |a| a.fold(i64::checked_mul)),
    ("div", 2, |a| a.fold(i64::checked_div)),
    ("mod", 2, |a| a.fold(i64::checked_rem)),
    ("max", 1, |a| a.fold(|one, other| Some(one.max(other)))),
    ("min", 1, |a| a.fold(|one, other| Some(one.min(other)))),
];

/// Skaffold's `--output` has functions of its own, and its `join` takes the list first.
#[rustfmt::skip]
const IN_OUTPUT: &[Function] = &[
    ("json", 1, |a| text(to_json(&a.0[0]).to_string())),
    ("join", 2, |a| join(a.list(0), &a.text(1))),
];

pub fn for_config() -> FuncMap {
    IN_CONFIGS.iter().chain(sprig::all()).map(bind).collect()
}

pub fn for_output() -> FuncMap {
    let all = IN_CONFIGS.iter().chain(sprig::all()).chain(IN_OUTPUT);
    all.map(bind).collect()
}

pub(super) fn bind(&(name, fewest, work): &Function) -> (String, ValueFunc) {
    let call = move |values: &[Value]| {
        let outcome = match values.len() {
            given if given < fewest => Err(format!("it takes {fewest} arguments, not {given}")),
            _ => work(&Args(values)),
        };
        outcome.map_err(|fault| TemplateError::Exec(format!("`{name}`: {fault}")))
    };
    (name.to_owned(), Arc::new(call))
}

pub(super) struct Args<'a>(pub &'a [Value]);

impl Args<'_> {
    /// A variable that is not set is the empty text.
    pub fn text(&self, index: usize) -> String {
        match &self.0[index] {
            Value::Nil => String::new(),
            value => value.to_string(),
        }
    }

    /// What is no number is 0.
    pub fn number(&self, index: usize) -> i64 {
        let value = &self.0[index];
        value
            .as_int()
            .or_else(|| value.as_str()?.parse().ok())
            .unwrap_or((*value == Value::Bool(true)).into())
    }

    pub fn list(&self, index: usize) -> &[Value] {
        match &self.0[index] {
            Value::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    pub fn present(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .filter(|value| !matches!(value, Value::Nil))
            .map(Value::to_string)
    }

    pub fn fold(&self, step: fn(i64, i64) -> Option<i64>) -> Outcome {
        let result = (1..self.0.len())
            .map(|index| self.number(index))
            .try_fold(self.number(0), step);
        result
            .map(Value::Int)
            .ok_or_else(|| "the result is not a number".to_owned())
    }
}

pub(super) fn text(text: impl AsRef<str>) -> Outcome {
    check_size(text.as_ref().len())?;
    Ok(Value::String(text.as_ref().into()))
}

pub(super) fn texts<'a>(parts: impl Iterator<Item = &'a str>) -> Outcome {
    parts.map(text).collect::<Result<_, _>>().map(Value::List)
}

/// Replaces each match by what `fill` gives. It stops at the limit, since the sizes multiply.
fn replace_matches(
    regex: &Regex,
    source: &str,
    mut fill: impl FnMut(&regex::Captures) -> Result<String, String>,
) -> Outcome {
    let (mut result, mut end) = (String::new(), 0);
    for found in regex.captures_iter(source) {
        let whole = found.get_match();
        result.push_str(&source[end..whole.start()]);
        result.push_str(&fill(&found)?);
        check_size(result.len())?;
        end = whole.end();
    }
    text(result + &source[end..])
}

fn replace(args: &Args) -> Outcome {
    let (old, new, source) = (args.text(0), args.text(1), args.text(2));
    check_size(source.matches(&old).count().saturating_mul(new.len()))?;
    text(source.replace(&old, &new))
}

fn regex_replace(args: &Args) -> Outcome {
    let replacement = args.text(2);
    let groups = replacement.matches('$').count();
    replace_matches(&pattern(&args.text(0))?, &args.text(1), |found| {
        check_size(found[0].len().saturating_mul(groups))?;
        let mut filled = String::new();
        found.expand(&replacement, &mut filled);
        Ok(filled)
    })
}

fn join(items: &[Value], separator: &str) -> Outcome {
    check_size(items.len().saturating_mul(separator.len()))?;
    text(Args(items).present().collect::<Vec<_>>().join(separator))
}

pub(super) fn pattern(text: &str) -> Result<Regex, String> {
    Regex::new(text).map_err(|_| format!("`{text}` is not a valid regex"))
}

fn run_program(args: &Args) -> Outcome {
    let program = Program::new(args.text(0)).args((1..args.0.len()).map(|index| args.text(index)));
    text(
        program
            .text_blocking()
            .map_err(|error| error.to_string())?
            .trim(),
    )
}

/// In Go the environment is a map of strings, so a name that is not there gives the empty one.
fn index(args: &Args) -> Outcome {
    args.0[1..]
        .iter()
        .try_fold(args.0[0].clone(), |value, key| {
            match (&value, key.as_str()) {
                (Value::Map(map), Some(name)) if !map.contains_key(name) => text(""),
                _ => value.index(key).map_err(|error| error.to_string()),
            }
        })
}

fn expand_variables(source: &str) -> Outcome {
    replace_matches(&pattern(r"\$(\{[^}]*\}|[A-Za-z0-9_]+)")?, source, |found| {
        Ok(std::env::var(found[1].trim_matches(['{', '}'])).unwrap_or_default())
    })
}

fn title(source: &str) -> String {
    let words = source.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    words
        .flat_map(|word| {
            word.chars()
                .take(1)
                .flat_map(char::to_uppercase)
                .chain(word.chars().skip(1))
        })
        .collect()
}

/// `HTTPServer`, `my feature` and `http2xx` to `http-server`, `my-feature` and `http-2xx`.
fn lower_words(source: &str, separator: char) -> String {
    let letters: Vec<_> = source.chars().collect();
    let (mut joined, mut word_has_digit) = (String::new(), false);
    for (index, letter) in letters.iter().enumerate() {
        let before = letters[..index].last().filter(|it| it.is_alphanumeric());
        let mut after = letters[index + 1..].iter();
        let is_small = |next: Option<&char>| next.is_some_and(|it| it.is_lowercase());
        let opens_word = before.is_some_and(|before| match letter.is_numeric() {
            true => !word_has_digit && is_small(after.find(|it| !it.is_numeric())),
            false => letter.is_uppercase() && (!before.is_uppercase() || is_small(after.next())),
        });
        if opens_word {
            joined.push(separator);
        }
        word_has_digit = letter.is_numeric() || (word_has_digit && before.is_some() && !opens_word);
        match letter {
            ' ' | '-' | '_' => joined.push(separator),
            _ => joined.extend(letter.to_lowercase()),
        }
    }
    joined
}

fn repeat(source: &str, times: i64) -> Result<String, String> {
    let times = usize::try_from(times).map_err(|_| "the count is negative")?;
    check_size(source.len().saturating_mul(times))?;
    Ok(source.repeat(times))
}

fn indent(args: &Args) -> Result<String, String> {
    let (margin, source) = (repeat(" ", args.number(0))?, args.text(1));
    check_size(margin.len().saturating_mul(source.lines().count()))?;
    Ok(format!(
        "{margin}{}",
        source.replace('\n', &format!("\n{margin}"))
    ))
}

/// A negative length counts from the end.
fn truncate(source: &str, length: i64) -> String {
    match length {
        0.. => slice(source, 0, length),
        _ => slice(
            source,
            length.saturating_add_unsigned(source.chars().count() as u64),
            -1,
        ),
    }
}

/// A negative start is the start, and a negative end the end.
fn slice(source: &str, start: i64, end: i64) -> String {
    let head = source.chars().take(end.try_into().unwrap_or(usize::MAX));
    head.skip(start.try_into().unwrap_or(0)).collect()
}

/// From the system's generator, as in Sprig, since people make passwords this way.
pub(super) fn random(length: i64, is_allowed: fn(&u8) -> bool) -> Outcome {
    let length = repeat(" ", length)?.len();
    let none = "the system gave no random numbers";
    let provider = rustls::crypto::CryptoProvider::get_default().ok_or(none)?;
    let (mut result, mut bytes) = (String::new(), [0; 256]);
    while result.len() < length {
        provider.secure_random.fill(&mut bytes).map_err(|_| none)?;
        result.extend(bytes.into_iter().filter(is_allowed).map(char::from));
    }
    text(&result[..length])
}

pub(super) fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(value) => Json::from(*value),
        Value::Int(number) => Json::from(*number),
        Value::Uint(number) => Json::from(*number),
        Value::Float(number) if *number as i64 as f64 == *number => Json::from(*number as i64),
        Value::Float(number) => Json::from(*number),
        Value::String(text) => Json::from(&**text),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => map
            .iter()
            .map(|(key, value)| (&**key, to_json(value)))
            .collect(),
        _ => Json::Null,
    }
}
