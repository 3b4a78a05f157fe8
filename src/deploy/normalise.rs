//! Rewrites a manifest so that server-side apply makes of it what `kubectl apply` would.

use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use base64::{Engine, alphabet};
use serde_json::{Map, Value};

use super::digest::{digest, short_hash};
use super::fields::LAST_APPLIED;
use super::marks::{DIGEST_ANNOTATION, PROJECT_LABEL};
use crate::error::Result;
use crate::manifest::{Object, is_secret_key};

/// Where the built-in workloads have their pod's spec.
pub const POD_TEMPLATES: [&[&str]; 2] = [
    &["spec", "template", "spec"],
    &["spec", "jobTemplate", "spec", "template", "spec"],
];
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
    let is_built_in = object.id.is_built_in();
    // A null can mean something in a custom resource's free-form part, such as a chart's values.
    drop_nulls(&mut object.body, &mut |path| {
        is_built_in
            || path.len() == 1
            || matches!(
                path,
                ["metadata", ..] | [.., "metadata", "creationTimestamp"]
            )
    });
    check_secret_keys(object)?;
    check_text_maps(object)?;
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

/// Removes each null field that `is_dropped` picks by its path, in which list items have no step.
pub fn drop_nulls(value: &mut Value, is_dropped: &mut dyn FnMut(&[&str]) -> bool) {
    fn walk(value: &mut Value, path: &[&str], is_dropped: &mut dyn FnMut(&[&str]) -> bool) {
        match value {
            Value::Object(fields) => fields.retain(|name, value| {
                let path = || [path, &[name]].concat();
                if value.is_object() || value.is_array() {
                    walk(value, &path(), is_dropped);
                }
                !value.is_null() || !is_dropped(&path())
            }),
            Value::Array(items) => {
                for item in items {
                    walk(item, path, is_dropped);
                }
            }
            _ => {}
        }
    }
    walk(value, &[], is_dropped);
}

/// The server would quote the key, which is most often a line of a value.
fn check_secret_keys(object: &Object) -> Result<()> {
    let maps = ["data", "stringData"].map(|name| object.body[name].as_object());
    let mut keys = maps.into_iter().flatten().flat_map(Map::keys);
    if !object.id.is("", "Secret") || keys.all(|key| is_secret_key(key)) {
        return Ok(());
    }
    Err(object
        .error("a key is not valid; it is not shown, since it may be part of a value")
        .note("a key has only letters, digits, `-`, `_` and `.`")
        .hint("look for a value that runs over several lines, which an env file cannot hold"))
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

/// The server's own error names no key, and reads like a fault of the cluster.
pub fn check_base64(object: &Object) -> Result<()> {
    /// As in Go, line breaks and the unused bits of the last character do not matter.
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &alphabet::STANDARD,
        PAD.with_decode_allow_trailing_bits(true),
    );
    let data = object.body["data"]
        .as_object()
        .filter(|_| object.id.is("", "Secret"));
    for (key, value) in data.into_iter().flatten() {
        let text = value.as_str().unwrap_or_default().replace(['\r', '\n'], "");
        if LENIENT.decode(text).is_err() {
            let error = object.error(format!("`{key}` in `data` is not base64"));
            return Err(error.hint("encode the value, or move it to `stringData`"));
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
        data[&key] = STANDARD.encode(text.as_str().unwrap_or_default()).into();
    }
}
