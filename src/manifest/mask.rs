//! Hides a Secret's values, yet shows which of them change.

use serde_json::Value;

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
}
