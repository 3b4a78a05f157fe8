//! One entry of `setValues`, `setValueTemplates` or `--set`, as a flag that Helm reads back whole.

use serde_json::Value;

/// What a backslash may stand before in a value that is written in the syntax of Helm's `--set`.
const ESCAPABLE: &str = r",.=\{}[]";

#[derive(Debug, Clone, PartialEq)]
pub struct SetValue {
    pub flag: Flag,
    /// A path such as `hosts[0].name`.
    pub key: String,
    /// In the flag's syntax.
    pub value: String,
}

/// In the order in which Helm reads them, whatever their order on the command line.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, serde::Serialize)]
pub enum Flag {
    Json,
    /// Helm takes `true`, `false`, `null` and whole numbers for what they look like.
    Set,
    Text,
}

impl Flag {
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "--set-json",
            Self::Set => "--set",
            Self::Text => "--set-string",
        }
    }
}

/// Whether the chart gets something else than from a bare `--set KEY=VALUE`.
pub fn differs_from_plain_set(key: &str, value: &str) -> bool {
    let passed = SetValue::text(key, value, false);
    passed.flag != Flag::Set || passed.value != value
}

impl SetValue {
    /// `names_image` is whether the value comes from an image's name. Such a value, and one under a
    /// key that ends in `tag`, stays text even if it is all digits.
    pub fn text(key: &str, value: &str, names_image: bool) -> Self {
        let is_tag = names_image || key.to_lowercase().ends_with("tag");
        let is_digits = value.starts_with(|c| c != '0') && value.parse::<u64>().is_ok();
        Self {
            flag: if is_tag && is_digits {
                Flag::Text
            } else {
                Flag::Set
            },
            key: key.to_owned(),
            value: if is_list(value) || is_one_value(value) {
                value.to_owned()
            } else {
                escaped(value, r"\,{")
            },
        }
    }

    pub fn json(key: &str, value: &Value) -> Self {
        Self {
            flag: if value.is_null() {
                Flag::Set
            } else {
                Flag::Json
            },
            key: key.to_owned(),
            value: value.to_string(),
        }
    }

    /// An entry for each value of a nested map, so that Helm merges it as it does a values file.
    pub fn leaves(key: &str, value: &Value) -> Vec<Self> {
        let Some(fields) = value.as_object().filter(|fields| !fields.is_empty()) else {
            let flag = Flag::Json;
            return vec![Self {
                flag,
                ..Self::json(key, value)
            }];
        };
        let below = |(name, value): (&String, _)| {
            let name = escaped(name, ESCAPABLE);
            let dot = if key.is_empty() { "" } else { "." };
            Self::leaves(&format!("{key}{dot}{name}"), value)
        };
        fields.iter().flat_map(below).collect()
    }

    /// Whether Helm would let `weaker` undo this entry, only because it reads that flag later.
    pub fn would_lose_to(&self, weaker: &Self) -> bool {
        let is_within = |inner: &str, outer: &str| {
            let rest = inner.strip_prefix(outer);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        weaker.flag > self.flag
            && (is_within(&weaker.key, &self.key) || is_within(&self.key, &weaker.key))
    }
}

/// `text` with a backslash before each of the `special` characters.
pub fn escaped(text: &str, special: &str) -> String {
    let escape = |c| special.contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}

/// Like `{a,b}`, but not a JSON object or a template.
fn is_list(value: &str) -> bool {
    let items = value.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
    let is_json = !value.eq("{}") && serde_json::from_str::<Value>(value).is_ok();
    items.is_some_and(|items| !items.contains(['{', '}']) && !is_json)
}

/// Whether Helm reads all of it as one value, and drops no backslash but those of escapes.
fn is_one_value(value: &str) -> bool {
    let mut rest = value.chars();
    while let Some(c) = rest.next() {
        if c == ',' || (c == '\\' && !rest.next().is_some_and(|next| ESCAPABLE.contains(next))) {
            return false;
        }
    }
    !value.starts_with('{')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn helms_own_syntax_is_kept_and_any_other_text_is_escaped() {
        let cases = [
            ("{a,b}", "{a,b}"),
            (r"a\,b\.c", r"a\,b\.c"),
            ("a=1,b=2", r"a=1\,b=2"),
            (r"^\d+\.$", r"^\\d+\\.$"),
            (r"end\", r"end\\"),
            (r#"{"a":1}"#, r#"\{"a":1}"#),
            ("{{ .Release.Name }}", r"\{\{ .Release.Name }}"),
        ];
        for (written, sent) in cases {
            assert_eq!(SetValue::text("a", written, false).value, sent);
        }
    }

    #[test]
    fn digits_are_text_only_as_a_tag() {
        let flag = |key, value, names_image| SetValue::text(key, value, names_image).flag;
        assert_eq!(flag("web.imageTag", "7", false), Flag::Text);
        assert_eq!(flag("build", "7", true), Flag::Text);
        assert_eq!(flag("replicas", "7", false), Flag::Set);
        assert_eq!(flag("tag", "null", false), Flag::Set);
    }

    #[test]
    fn the_keys_of_a_nested_map_are_escaped() {
        let leaves = SetValue::leaves("", &json!({"a": {"b.c": [1], "d": null}}));
        let leaves = leaves.iter().map(|it| format!("{}={}", it.key, it.value));
        assert_eq!(Vec::from_iter(leaves), [r"a.b\.c=[1]", "a.d=null"]);
    }
}
