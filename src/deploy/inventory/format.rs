//! The stored form of a record: a ConfigMap for each deployment.
//!
//! Format 1 had a ConfigMap for each module, and knew only its profiles and namespace. The first deploy
//! that matches such a record replaces it with one of format 2.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use flate2::Compression;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::plan::ownership::{DeploymentKey, Entry, ModuleRecord, Record};

const PLAIN_KEY: &str = "inventory.json";
const PACKED_KEY: &str = "inventory.json.gz";
/// Small inventories stay readable with kubectl; larger ones must fit a ConfigMap's 1 MiB.
const PACK_ABOVE: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
struct Format2 {
    key: DeploymentKey,
    modules: BTreeMap<String, StoredModule>,
}

#[derive(Serialize, Deserialize)]
struct Format1 {
    module: String,
    profiles: BTreeSet<String>,
    namespace: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    holder: Option<String>,
    objects: Vec<StoredKind>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredModule {
    profiles: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dev_run_id: Option<String>,
    objects: Vec<StoredKind>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredKind {
    group: String,
    version: String,
    kind: String,
    namespace: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    left_behind: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    file: String,
    /// Each name, with its proof.
    names: BTreeMap<String, String>,
}

/// The `data` and `binaryData` of a ConfigMap. A record that `delete` only shrinks keeps its
/// format, since nothing is known of the rest of its key.
pub fn encode(record: &Record) -> Result<Value> {
    let stored = |module: &ModuleRecord| StoredModule {
        profiles: module.profiles.clone(),
        dev_run_id: module.dev_run_id.clone(),
        objects: by_kind(module),
    };
    let mut modules = (record.modules.iter()).map(|(name, module)| (name.clone(), stored(module)));
    let (format, text) = match record.is_format_1.then(|| modules.next()).flatten() {
        Some((module, stored)) => {
            let old = Format1 {
                module,
                profiles: stored.profiles,
                namespace: record.key.namespace.clone(),
                holder: stored.dev_run_id,
                objects: stored.objects,
            };
            ("1", serde_json::to_string(&old))
        }
        None => {
            let new = Format2 {
                key: record.key.clone(),
                modules: modules.collect(),
            };
            ("2", serde_json::to_string(&new))
        }
    };
    let text = text.map_err(std::io::Error::from)?;
    if text.len() <= PACK_ABOVE {
        return Ok(json!({"data": {"format": format, PLAIN_KEY: text}}));
    }
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Compression::new(3));
    packed.write_all(text.as_bytes())?;
    Ok(
        json!({"data": {"format": format}, "binaryData": {PACKED_KEY: BASE64.encode(packed.finish()?)}}),
    )
}

pub fn decode(config_map: &Value) -> Result<Record> {
    let decoded = match config_map["data"]["format"].as_str() {
        Some("2") => parse(config_map).map(|stored| record_of(stored, false)),
        Some("1") | None => parse(config_map).map(|old| record_of(upgraded(old), true)),
        Some(format) => {
            let message = format!("it has format {format}, and this devloop knows only 1 and 2");
            return Err(Error::new(message).hint("upgrade devloop"));
        }
    };
    decoded.map_err(|cause| {
        Error::new(format!("it is damaged: {cause}"))
            .hint("delete that ConfigMap; the deployment's next `devloop run` writes it again")
    })
}

fn upgraded(old: Format1) -> Format2 {
    let module = StoredModule {
        profiles: old.profiles,
        dev_run_id: old.holder,
        objects: old.objects,
    };
    Format2 {
        key: DeploymentKey {
            namespace: old.namespace,
            ..DeploymentKey::default()
        },
        modules: [(old.module, module)].into(),
    }
}

fn record_of(stored: Format2, is_format_1: bool) -> Record {
    let module = |stored: StoredModule| {
        let mut objects = BTreeMap::new();
        for kind in stored.objects {
            for (name, proof) in kind.names {
                let entry = Entry {
                    version: kind.version.clone(),
                    proof,
                    file: kind.file.clone(),
                    is_left_behind: kind.left_behind,
                };
                objects.insert(
                    ObjectId::new(&kind.group, &kind.kind, &kind.namespace, &name),
                    entry,
                );
            }
        }
        ModuleRecord {
            profiles: stored.profiles,
            dev_run_id: stored.dev_run_id,
            objects,
        }
    };
    Record {
        is_format_1,
        key: stored.key,
        modules: (stored.modules.into_iter())
            .map(|(name, stored)| (name, module(stored)))
            .collect(),
        ..Record::default()
    }
}

fn by_kind(module: &ModuleRecord) -> Vec<StoredKind> {
    let mut kinds = BTreeMap::new();
    for (id, entry) in &module.objects {
        let key = (
            &id.group,
            &entry.version,
            &id.kind,
            &id.namespace,
            entry.is_left_behind,
            &entry.file,
        );
        let kind = kinds.entry(key).or_insert_with(|| StoredKind {
            group: id.group.clone(),
            version: entry.version.clone(),
            kind: id.kind.clone(),
            namespace: id.namespace.clone(),
            left_behind: entry.is_left_behind,
            file: entry.file.clone(),
            names: BTreeMap::new(),
        });
        kind.names.insert(id.name.clone(), entry.proof.clone());
    }
    kinds.into_values().collect()
}

fn parse<T: serde::de::DeserializeOwned>(config_map: &Value) -> std::io::Result<T> {
    let Some(packed) = config_map["binaryData"][PACKED_KEY].as_str() else {
        let text = config_map["data"][PLAIN_KEY].as_str().unwrap_or_default();
        return Ok(serde_json::from_str(text)?);
    };
    let packed = BASE64.decode(packed).map_err(std::io::Error::other)?;
    let mut text = String::new();
    flate2::read::GzDecoder::new(&*packed)
        .take(crate::text::MAX_FILE_BYTES)
        .read_to_string(&mut text)?;
    Ok(serde_json::from_str(&text)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deploy::digest::short_hash;

    /// These texts are in clusters, so they must go on opening.
    #[test]
    fn both_formats_open_and_are_written_back_the_same() {
        let objects = r#"[{"group":"apps","version":"v1","kind":"Deployment","namespace":"team","names":{"web":"0123"}}]"#;
        let key = r#"{"context":"kind","namespace":"team","profiles":["dev"],"config":"app","folder":"","templates":{"envs/{{.STAGE}}":{"value":"envs/live","variables":{"STAGE":"live"}}}}"#;
        let old = format!(
            r#"{{"module":"shop","profiles":["dev"],"namespace":"team","holder":"abc","objects":{objects}}}"#
        );
        let new = format!(
            r#"{{"key":{key},"modules":{{"shop":{{"profiles":["dev"],"devRunId":"abc","objects":{objects}}}}}}}"#
        );
        let cases = [
            ("1", old, "`-n team -p dev`"),
            ("2", new, "`STAGE=live -n team -p dev`"),
        ];
        for (format, text, description) in cases {
            let stored = json!({"data": {"format": format, "inventory.json": text}});
            let record = decode(&stored).unwrap();
            let module = &record.modules["shop"];
            let web = ObjectId::new("apps", "Deployment", "team", "web");
            assert_eq!(module.objects[&web].proof, "0123");
            assert_eq!(module.dev_run_id.as_deref(), Some("abc"));
            assert_eq!(record.describe(), description);
            assert_eq!(encode(&record).unwrap(), stored);
        }
    }

    #[test]
    fn a_later_format_is_refused() {
        let error = decode(&json!({"data": {"format": "3"}})).unwrap_err();
        assert_eq!(error.next_step(), Some("upgrade devloop"));
    }

    #[test]
    fn thirty_thousand_objects_fit_a_config_map() {
        let mut module = ModuleRecord::default();
        for number in 0..30_000 {
            let hash = short_hash(&[&number.to_string()]);
            let name = format!(
                "checkout-service-{number}-settings-{}",
                &short_hash(&[&hash])[..10]
            );
            module
                .list(&ObjectId::new("", "ConfigMap", "team", &name), "v1")
                .proof = hash;
        }
        let record = Record {
            modules: [("shop".into(), module)].into(),
            ..Record::default()
        };
        let encoded = encode(&record).unwrap();
        let packed = BASE64.decode(encoded["binaryData"][PACKED_KEY].as_str().unwrap());
        assert!(packed.unwrap().len() < 1 << 20);
        assert_eq!(decode(&encoded).unwrap(), record);
    }
}
