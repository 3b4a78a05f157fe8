//! Compares the content of a live object with what was applied to it.

use serde_json::Value;

use super::{Owners, managed_fields};

/// The part of `value` that `owners` own, with list items in their live order.
pub fn owned_values(value: &Value, owners: &Owners) -> Value {
    match value {
        _ if owners.is_atomic() => value.clone(),
        Value::Object(_) => {
            let field = |name| (name, owned_values(&value[name], &owners.field(name)));
            owners.field_names().map(field).collect()
        }
        Value::Array(items) => {
            let owned = owners.items();
            let items = items.iter().map(|item| (item, owned.owners(item)));
            items
                .filter(|(_, owners)| !owners.is_empty())
                .map(|(item, owners)| owned_values(item, &owners))
                .collect()
        }
        _ => value.clone(),
    }
}

/// Whether `live` has every value of `manifest`, in whatever form the server stores it. What the
/// server or others have added makes no difference.
pub fn holds(live: &Value, manifest: &Value) -> bool {
    let owners = Owners::of(managed_fields(live), |_| true);
    content_of(manifest).all(|(name, value)| {
        let form = match (manifest["kind"].as_str(), name) {
            (Some("Secret"), "data") | (_, "binaryData") => Form::Base64,
            _ => Form::Exact,
        };
        has(&live[name], value, &owners.field(name), form)
    })
}

/// The items of a list have no kind, and a write does not reach a status subresource.
fn content_of(manifest: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = manifest.as_object().into_iter().flatten();
    fields
        .map(|(name, value)| (name.as_str(), value))
        .filter(|(name, _)| !matches!(*name, "apiVersion" | "kind" | "status"))
}

/// How the server may respell a value.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Exact,
    Quantity,
    Base64,
}

impl Form {
    fn under(self, name: &str) -> Self {
        match name {
            _ if self != Self::Exact => self,
            "resources" | "limits" | "hard" | "capacity" | "sizeLimit" | "divisor" | "overhead"
            | "metrics" => Self::Quantity,
            "caBundle" => Self::Base64,
            _ => self,
        }
    }
}

fn has(live: &Value, manifest: &Value, owners: &Owners, form: Form) -> bool {
    match manifest {
        // The server prunes a null, or puts a default in its place.
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(name, value)| {
            let field = owners.field(name);
            let owners = if owners.is_atomic() { owners } else { &field };
            has(&live[name], value, owners, form.under(name))
        }),
        Value::Array(items) => {
            let found = live.as_array().map_or(&[][..], Vec::as_slice);
            let owned = owners.items();
            if !owned.is_keyed() {
                let mut pairs = found.iter().zip(items);
                return found.len() == items.len()
                    && pairs.all(|(found, item)| has(found, item, owners, form));
            }
            let mut rest = found.iter();
            items.iter().all(|item| {
                let owners = owned.owners(item);
                rest.any(|found| has(found, item, &owners, form))
            })
        }
        _ if live == manifest => true,
        // The server leaves out a zero value or fills in a default, yet records who applied it.
        _ if manifest == "" && !owners.is_empty() => true,
        _ if live.is_null() => !owners.is_empty() && (manifest == false || manifest == 0),
        Value::String(text) if form == Form::Base64 => *live == text.replace(['\r', '\n'], ""),
        _ if form == Form::Quantity => quantity(live)
            .zip(quantity(manifest))
            .is_some_and(|(one, other)| (one - other).abs() <= one.abs() * 1e-12),
        _ => live.is_number() && live.as_f64() == manifest.as_f64(),
    }
}

fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else {
        return value.as_f64();
    };
    let number = text.trim_end_matches(char::is_alphabetic);
    let position = |units: &[&str]| units.iter().position(|unit| *unit == &text[number.len()..]);
    let decimal = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]);
    let binary = position(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]);
    let scale = match decimal {
        Some(place) => 1000_f64.powi(place as i32 - 3),
        None => 1024_f64.powi(binary? as i32),
    };
    Some(number.parse::<f64>().ok()? * scale)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn live(spec: Value) -> Value {
        let owned = json!({"f:spec": {
            "f:paused": {}, "f:args": {},
            "f:env": {r#"k:{"name":"A"}"#: {".": {}, "f:name": {}}, r#"k:{"name":"B"}"#: {".": {}, "f:name": {}}},
        }});
        json!({"metadata": {"managedFields": [{"manager": "us", "fieldsV1": owned}]}, "spec": spec})
    }

    #[test]
    fn a_respelt_value_is_held_and_a_changed_one_is_not() {
        let [a, b, c] = ["A", "B", "C"].map(|name| json!({"name": name}));
        let limits = |cpu: Value| json!({"resources": {"limits": {"cpu": cpu}}});
        let cases = [
            (limits(json!("500m")), limits(json!(0.5)), true),
            (limits(json!("1Gi")), limits(json!("1024Mi")), true),
            (limits(json!("1G")), limits(json!("1Gi")), false),
            (json!({"tag": "1"}), json!({"tag": "1.0"}), false),
            (json!({}), json!({"paused": false, "volumes": []}), true),
            (json!({}), json!({"automount": false}), false),
            (json!({"env": [a, c, b]}), json!({"env": [a, b]}), true),
            (json!({"env": [b, a]}), json!({"env": [a, b]}), false),
            (json!({"args": ["x", "y"]}), json!({"args": ["x"]}), false),
        ];
        for (found, declared, expected) in cases {
            let manifest = json!({"spec": declared});
            assert_eq!(holds(&live(found), &manifest), expected, "{manifest}");
        }
    }

    #[test]
    fn owned_values_follow_order_and_leave_out_what_others_added() {
        let owned = |names: &[&str]| {
            let env: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
            let object = live(json!({"env": env, "theirs": names.len()}));
            owned_values(&object, &Owners::of(managed_fields(&object), |_| true))
        };
        assert_eq!(owned(&["A", "B"]), owned(&["A", "C", "B"]));
        assert_ne!(owned(&["A", "B"]), owned(&["B", "A"]));
    }
}
