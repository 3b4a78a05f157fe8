//! Hides a Secret's values, yet shows which of them change.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::error::Error;
use crate::manifest::ObjectId;

const HIDDEN: &str = "***";
const FIELDS: [&str; 2] = ["data", "stringData"];

/// The object as it may be shown.
pub fn masked(id: &ObjectId, mut body: Value) -> Value {
    if id.is("", "Secret") {
        body = super::without_noise(body);
        values(Some(&mut body), None);
    }
    body
}

/// A value that differs gets a different mask on each side.
pub fn values(mut before: Option<&mut Value>, mut after: Option<&mut Value>) {
    for field in FIELDS {
        let mut old = before
            .as_deref_mut()
            .and_then(|object| object.get_mut(field));
        let mut new = after
            .as_deref_mut()
            .and_then(|object| object.get_mut(field));
        let old_masked = old
            .as_deref()
            .map(|old| hidden(old, new.as_deref(), "before"));
        let new_masked = new
            .as_deref()
            .map(|new| hidden(new, old.as_deref(), "after"));
        for (slot, masked) in [old.take().zip(old_masked), new.take().zip(new_masked)]
            .into_iter()
            .flatten()
        {
            *slot = masked;
        }
    }
}

fn hidden(own: &Value, other: Option<&Value>, side: &str) -> Value {
    let hide = |own: &Value, other: Option<&Value>| match other {
        Some(other) if other != own => Value::from(format!("{HIDDEN} ({side})")),
        _ => HIDDEN.into(),
    };
    let Some(values) = own.as_object() else {
        return hide(own, other);
    };
    let pair = |(key, value): (&String, _)| {
        (
            key.clone(),
            hide(value, other.and_then(|other| other.get(key))),
        )
    };
    Value::Object(values.iter().map(pair).collect())
}

/// `error` without any of the Secret's values, encoded or not.
pub fn error(error: &Error, secret: &Value) -> Error {
    let mut texts = Vec::new();
    for field in FIELDS {
        collect(&secret[field], &mut texts);
    }
    let decoded = texts
        .iter()
        .filter_map(|text| String::from_utf8(STANDARD.decode(text).ok()?).ok());
    let encoded = texts.iter().map(|text| STANDARD.encode(text));
    let mut texts: Vec<_> = decoded
        .chain(encoded)
        .chain(texts.iter().cloned())
        .collect();
    texts.retain(|text| !text.is_empty());
    texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let hide = |said: &str| {
        texts
            .iter()
            .fold(said.to_owned(), |said, text| said.replace(text, HIDDEN))
    };
    let mut hidden = Error::new(hide(error.message()));
    for note in error.notes() {
        hidden = hidden.note(hide(note));
    }
    error.next_step().into_iter().fold(hidden, Error::hint)
}

fn collect(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::String(text) => texts.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| collect(item, texts)),
        Value::Object(fields) => fields.values().for_each(|item| collect(item, texts)),
        other => texts.push(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_value_that_changes_gets_two_masks() {
        let mut before =
            json!({"data": {"same": "a", "new": "b", "gone": "c"}, "stringData": "oops"});
        let mut after = json!({"data": {"same": "a", "new": "x"}});
        values(Some(&mut before), Some(&mut after));
        let expected = json!({"same": "***", "new": "*** (before)", "gone": "***"});
        assert_eq!(before, json!({"data": expected, "stringData": "***"}));
        assert_eq!(
            after,
            json!({"data": {"same": "***", "new": "*** (after)"}})
        );
    }

    #[test]
    fn a_refusal_quotes_no_value() {
        let secret = json!({"stringData": {"pin": 90210, "word": "hunter2"}});
        let hidden = error(&Error::new("got 90210").note("near aHVudGVyMg=="), &secret);
        assert_eq!(format!("{hidden:#}"), "got ***\n note: near ***");
    }
}
