//! Rewrites a manifest so that server-side apply makes of it what `kubectl apply` would.

use base64::Engine;
use serde_json::{Map, Value};

use super::digest::{digest, short_hash};
use super::marks::{DIGEST_ANNOTATION, PROJECT_LABEL};
use crate::error::Result;
use crate::manifest::Object;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Left in a manifest that was exported from a cluster.
const SERVER_FIELDS: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

pub fn normalise(object: &mut Object) -> Result<()> {
    drop_nulls(&mut object.body);
    check_text_maps(object)?;
    let is_built_in = object.id.is_built_in();
    let Some(body) = object.body.as_object_mut() else {
        return Ok(());
    };
    // A custom kind with no status subresource keeps its status like any other field.
    if is_built_in {
        body.shift_remove("status");
    }
    if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
        metadata.retain(|field, _| !SERVER_FIELDS.contains(&field.as_str()));
        for (field, key) in [
            ("labels", PROJECT_LABEL),
            ("annotations", DIGEST_ANNOTATION),
            ("annotations", LAST_APPLIED),
        ] {
            if let Some(Value::Object(pairs)) = metadata.get_mut(field) {
                pairs.shift_remove(key);
            }
        }
    }
    if object.id.is("", "Secret") {
        encode_string_data(body);
    }
    // A controller fills these in, and each apply of the placeholder would revoke them for a moment.
    if object.id.is("rbac.authorization.k8s.io", "ClusterRole")
        && body.contains_key("aggregationRule")
        && body.get("rules") == Some(&Value::Array(Vec::new()))
    {
        body.shift_remove("rules");
    }
    Ok(())
}

/// Gives an object with `generateName` a name that follows from its content, so that it can be
/// recorded ahead, an unchanged one is made once, and a changed one is made anew.
pub fn pick_name(object: &mut Object, project: &str, occurrence: usize) {
    let hash = short_hash(&[project, &digest(&object.body), &occurrence.to_string()]);
    let prefix: String = object.id.name.chars().take(56).collect();
    object.id.name = format!("{prefix}{}", &hash[..7]);
    object.body["metadata"]["name"] = object.id.name.clone().into();
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The server would refuse these too, but would quote a Secret's value.
fn check_text_maps(object: &Object) -> Result<()> {
    let secret: &[&str] = if object.id.is("", "Secret") {
        &["/data", "/stringData"]
    } else {
        &[]
    };
    for pointer in ["/metadata/labels", "/metadata/annotations"]
        .iter()
        .chain(secret)
    {
        let field = || pointer[1..].replace('/', ".");
        match object.body.pointer(pointer) {
            None => {}
            Some(Value::Object(pairs)) => {
                if let Some((key, _)) = pairs.iter().find(|(_, value)| !value.is_string()) {
                    return Err(object
                        .error(format!("`{key}` in `{}` must be text", field()))
                        .hint("put the value in quotes"));
                }
            }
            Some(_) => {
                return Err(object.error(format!("`{}` must be a map of names to text", field())));
            }
        }
    }
    Ok(())
}

/// A key that leaves `stringData` would stay in the Secret for ever; one that leaves `data` goes.
fn encode_string_data(body: &mut Map<String, Value>) {
    let Some(Value::Object(texts)) = body.shift_remove("stringData") else {
        return;
    };
    let data = body.entry("data").or_insert_with(|| Map::new().into());
    for (key, text) in texts {
        data[&key] = base64::engine::general_purpose::STANDARD
            .encode(text.as_str().unwrap_or_default())
            .into();
    }
}
