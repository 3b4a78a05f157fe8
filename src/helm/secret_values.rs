//! Tells by its key which of a release's values is a secret, to keep it out of errors.

use std::path::Path;

use serde_json::Value;

use crate::manifest::Secrets;
use crate::text;
use crate::yaml::{self, Dialect};

/// In a key, these make everything below it a secret.
const SECTION_WORDS: [&str; 3] = ["pass", "secret", "credential"];
/// These count only in the last key, since a section such as `auth` has mostly plain settings.
const VALUE_WORDS: [&str; 5] = ["token", "key", "auth", "cert", "dsn"];

/// `key` is a path such as `db.password`.
pub fn is_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    let last = key.rsplit('.').next().unwrap_or_default();
    let is_reference = ["secretname", "existingsecret", "topologykey"].contains(&last);
    let is_named = SECTION_WORDS.iter().any(|word| key.contains(word))
        || VALUE_WORDS.iter().any(|word| last.contains(word));
    is_named && !is_reference
}

/// Adds the secrets in `value`, which stands under `key`.
pub fn collect(key: &str, value: &Value, secrets: &mut Secrets) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(key, item, secrets)),
        Value::Object(fields) => {
            for (name, value) in fields {
                collect(&format!("{key}.{name}"), value, secrets);
            }
        }
        // A short number is a count or a port.
        Value::Number(number) if number.to_string().len() < 4 => {}
        _ if is_secret(key) => secrets.add_all(value),
        _ => {}
    }
}

/// Everything in a file such as `secrets.yaml` counts. Helm itself reports a file that is broken.
pub fn collect_file(file: &Path, secrets: &mut Secrets) {
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    for document in yaml::read(file, Dialect::Kubectl).unwrap_or_default() {
        let values = document.to_json(Dialect::Kubectl).unwrap_or_default();
        collect(&name, &values, secrets);
    }
}

/// For a file whose whole text is the value of `key`.
pub fn collect_text_file(key: &str, file: &Path, secrets: &mut Secrets) {
    if is_secret(key) {
        secrets.add(text::read_bytes(file).unwrap_or_default());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_beside_a_secret_are_not_secrets() {
        for key in ["auth.postgresPassword", "secrets.db.url", "tls[0].key"] {
            assert!(is_secret(key), "{key}");
        }
        for key in ["auth.database", "keycloak.host", "tls[0].secretName"] {
            assert!(!is_secret(key), "{key}");
        }
    }
}
