//! Gives unquoted scalars the meaning that the Go tools give them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::{Node, Scalar, Style, Value};
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// YAML 1.1: `yes` and `on` are booleans, and the last of a repeated key wins.
    Kubectl,
    /// kustomize's and Skaffold's: `yes` is text, and a repeated key is an error.
    Kustomize,
    /// kustomize's for a strategic-merge patch, in which the first of a repeated key wins.
    Patch,
    /// How kustomize reads its own settings: like `Kubectl`, but a file gains no final newline.
    Kustomization,
}

impl Dialect {
    pub(super) fn is_yaml_1_1(self) -> bool {
        matches!(self, Self::Kubectl | Self::Kustomization)
    }
}

impl Node {
    pub fn to_json(&self, dialect: Dialect) -> Result<Json> {
        match &self.value {
            Value::Scalar(scalar) => scalar.resolve(dialect).map_err(|error| error.at(&self.at)),
            Value::List(items) => items.iter().map(|item| item.to_json(dialect)).collect(),
            Value::Map(map) => {
                let mut fields = serde_json::Map::with_capacity(map.0.len());
                for entry in &map.0 {
                    let key = match entry
                        .key
                        .resolve(dialect)
                        .map_err(|error| error.at(&entry.key_at))?
                    {
                        Json::String(key) => key,
                        Json::Null => {
                            return Err(Error::new("a key cannot be null").at(&entry.key_at));
                        }
                        other => other.to_string(),
                    };
                    fields.insert(key, entry.value.to_json(dialect)?);
                }
                Ok(Json::Object(fields))
            }
        }
    }
}

impl Scalar {
    pub fn resolve(&self, dialect: Dialect) -> Result<Json> {
        let text = &*self.text;
        let old_booleans = dialect.is_yaml_1_1();
        Ok(match text {
            _ if matches!(self.style, Style::Text | Style::Folded | Style::Bare) => text.into(),
            _ if self.spells_null() => Json::Null,
            "true" | "True" | "TRUE" => true.into(),
            "false" | "False" | "FALSE" => false.into(),
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if old_booleans => true.into(),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if old_booleans => false.into(),
            _ if is_not_finite(text) => {
                return Err(
                    Error::new(format!("`{text}` is a number that JSON cannot hold"))
                        .hint("put it in quotes if it is text"),
                );
            }
            _ => number(text).unwrap_or_else(|| text.into()),
        })
    }
}

/// Whether every dialect would read `text` as a string if it had no quotes. Dates aside.
pub fn is_string_when_plain(text: &str) -> bool {
    if text.len() > "false".len() {
        return number(text).is_none();
    }
    let plain = Scalar {
        text: text.into(),
        style: Style::Plain,
    };
    matches!(plain.resolve(Dialect::Kubectl), Ok(Json::String(_)))
}

/// A YAML date or time, in the RFC 3339 form that kustomize turns it into.
pub fn timestamp(text: &str) -> Option<String> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"([Tt ]|  +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(Z|[+-]\d\d:\d\d)?";
        Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?)(?:{time})?$"))
            .expect("a fixed pattern")
    });
    if !matches!(
        text.as_bytes(),
        [b'0'..=b'9', _, _, b'0'..=b'9', b'-', b'0'..=b'9', ..]
    ) {
        return None;
    }
    let parts = FORM.captures(text)?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let small = |index| part(index).parse::<i8>().unwrap_or(0);
    let (year, zone) = (part(1).parse().ok()?, part(9));
    // A `T` needs a zone, and a space allows none.
    if matches!(part(4), "T" | "t") == zone.is_empty() {
        return None;
    }
    let time =
        jiff::civil::DateTime::new(year, small(2), small(3), small(5), small(6), small(7), 0)
            .ok()?;
    let fraction = part(8).get(..9).unwrap_or(part(8)).trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let zone = if matches!(zone, "" | "+00:00" | "-00:00") {
        "Z"
    } else {
        zone
    };
    Some(format!("{time}{point}{fraction}{zone}"))
}

fn is_not_finite(text: &str) -> bool {
    matches!(text, ".nan" | ".NaN" | ".NAN")
        || matches!(
            text.strip_prefix(['+', '-']).unwrap_or(text),
            ".inf" | ".Inf" | ".INF"
        )
}

fn number(text: &str) -> Option<Json> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    let digits = text.replace('_', "");
    integer(&digits).or_else(|| float(&digits))
}

fn integer(text: &str) -> Option<Json> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(size).map(Json::from)
    } else {
        Some(size.into())
    }
}

fn float(text: &str) -> Option<Json> {
    let value = text.parse::<f64>().ok().filter(|value| value.is_finite())?;
    // Go writes a whole float to JSON with no fraction, so `1e3` arrives as an integer.
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        return Some((value as i64).into());
    }
    Some(value.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::location::Location;

    #[test]
    fn plain_scalars_mean_what_they_mean_to_kubectl() {
        let cases = [
            ("0644", json!(420)),
            ("0o644", json!(420)),
            ("089", json!(89)),
            ("-0x1f", json!(-31)),
            ("1_000", json!(1000)),
            ("1e3", json!(1000)),
            (".5", json!(0.5)),
            ("on", json!(true)),
            ("N", json!(false)),
            ("tRUE", json!("tRUE")),
            ("-inf", json!("-inf")),
            ("12:30", json!("12:30")),
            ("1.2.3", json!("1.2.3")),
            ("2001-01-01", json!("2001-01-01")),
            ("18446744073709551615", json!(u64::MAX)),
            ("~", json!(null)),
        ];
        for (text, expected) in cases {
            let found = Node::plain(text, &Location::default()).to_json(Dialect::Kubectl);
            assert_eq!(found.unwrap(), expected, "`{text}`");
        }
    }
}
