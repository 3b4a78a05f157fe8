//! Merges a manifest into a live object as server-side apply does, for when the server cannot.

use serde_json::{Map, Value};

use super::Owners;

/// `live` with the values of `manifest`, and without the fields of `own` that left the manifest.
/// What `others` own, or nobody does, stays.
pub fn merged(live: &Value, manifest: &Value, own: &Owners, others: &Owners) -> Value {
    let anyone = own.and(others);
    match (live, manifest) {
        (Value::Object(found), Value::Object(fields))
            if fields.is_empty() || !anyone.is_atomic() =>
        {
            let mut result = Map::new();
            for (name, value) in found.iter().filter(|(name, _)| !fields.contains_key(*name)) {
                let rest = remainder(value, &own.field(name), &others.field(name));
                result.extend(rest.map(|rest| (name.clone(), rest)));
            }
            for (name, value) in fields {
                let value = merged(&live[name], value, &own.field(name), &others.field(name));
                result.insert(name.clone(), value);
            }
            result.into()
        }
        (Value::Array(found), Value::Array(items)) if anyone.items().is_keyed() => {
            let (list, own, others) = (anyone.items(), own.items(), others.items());
            let merge = |item| match found.iter().find(|old| list.are_same(old, item)) {
                Some(old) => merged(old, item, &own.owners(old), &others.owners(old)),
                None => item.clone(),
            };
            let mut result: Vec<_> = items.iter().map(merge).collect();
            for (index, old) in found.iter().enumerate() {
                if !items.iter().any(|item| list.are_same(old, item))
                    && let Some(rest) = remainder(old, &own.owners(old), &others.owners(old))
                {
                    result.insert(index.min(result.len()), rest);
                }
            }
            result.into()
        }
        _ => manifest.clone(),
    }
}

/// What stays of a value that the manifest lacks.
fn remainder(value: &Value, own: &Owners, others: &Owners) -> Option<Value> {
    match value {
        _ if own.is_empty() => Some(value.clone()),
        _ if others.is_empty() => None,
        Value::Object(_) => Some(merged(value, &Map::new().into(), own, others)),
        Value::Array(_) if !own.is_atomic() => {
            Some(merged(value, &Value::Array(Vec::new()), own, others))
        }
        _ => Some(value.clone()),
    }
}

/// The JSON merge patch that turns `from` into `to`.
pub fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else {
        return to.clone();
    };
    let removed = old.keys().filter(|name| !new.contains_key(*name));
    let removed = removed.map(|name| (name, Value::Null));
    let changed = new.iter().filter(|(name, value)| from[name] != **value);
    let changed = changed.map(|(name, value)| (name, merge_patch(&from[name], value)));
    removed.chain(changed).collect()
}

/// The live object with the manifest's values, so that what the server filled in is no difference.
pub fn overlaid(mut live: Value, manifest: &Value) -> Value {
    match (&mut live, manifest) {
        (Value::Object(found), Value::Object(fields)) => {
            for (key, value) in fields {
                let field = found.entry(key).or_insert(Value::Null);
                *field = overlaid(field.take(), value);
            }
        }
        (Value::Array(found), Value::Array(items)) => {
            found.resize(items.len(), Value::Null);
            for (own, item) in found.iter_mut().zip(items) {
                *own = overlaid(own.take(), item);
            }
        }
        _ => live = manifest.clone(),
    }
    live
}
