//! Short hashes that are stored in clusters, and so must stay the same between releases.

use serde_json::Value;
use sha2::{Digest, Sha256};

pub fn short_hash(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        feed_text(&mut hash, part);
    }
    finish(hash)
}

/// The order of keys makes no difference.
pub fn digest(value: &Value) -> String {
    let mut hash = Sha256::new();
    feed(&mut hash, value);
    finish(hash)
}

fn feed(hash: &mut Sha256, value: &Value) {
    match value {
        Value::String(text) => feed_text(hash, text),
        Value::Array(items) => {
            hash.update("[");
            items.iter().for_each(|item| feed(hash, item));
            hash.update("]");
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            hash.update("{");
            for (key, value) in fields {
                feed_text(hash, key);
                feed(hash, value);
            }
            hash.update("}");
        }
        other => hash.update(format!("{other},")),
    }
}

fn feed_text(hash: &mut Sha256, text: &str) {
    hash.update("\"");
    hash.update((text.len() as u64).to_le_bytes());
    hash.update(text);
}

fn finish(hash: Sha256) -> String {
    hex::encode(&hash.finalize()[..8])
}
