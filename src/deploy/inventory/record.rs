//! The stored form of the inventory: one ConfigMap for each deployment of a module.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use flate2::Compression;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::manifest::ObjectId;

const FORMAT: &str = "1";
const PLAIN_KEY: &str = "inventory.json";
const PACKED_KEY: &str = "inventory.json.gz";
/// Small inventories stay readable with kubectl; larger ones must fit a ConfigMap's 1 MiB.
const PACK_ABOVE: usize = 128 << 10;

/// One deployment of one module. A run prunes only what was recorded under its own selections.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub module: String,
    /// Sorted.
    pub profiles: Vec<String>,
    /// Where objects that name no namespace go.
    pub namespace: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    pub selection: Selection,
    /// The token of the `dev` process that deployed last, if the last deploy was by one.
    pub holder: Option<String>,
    /// Every name that may have been created. Each is written here before its object is.
    pub objects: BTreeMap<ObjectId, Entry>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entry {
    pub version: String,
    /// The object's proof as of the last apply; empty if unknown.
    pub proof: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    selection: Selection,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    holder: Option<String>,
    objects: Vec<StoredKind>,
}

#[derive(Serialize, Deserialize)]
struct StoredKind {
    group: String,
    version: String,
    kind: String,
    namespace: String,
    /// Each name, with its proof.
    names: BTreeMap<String, String>,
}

impl Record {
    /// The `data` and `binaryData` of a ConfigMap.
    pub fn encode(&self) -> Result<Value> {
        let mut kinds: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for (id, entry) in &self.objects {
            kinds
                .entry((&id.group, &entry.version, &id.kind, &id.namespace))
                .or_default()
                .insert(id.name.clone(), entry.proof.clone());
        }
        let objects = kinds
            .into_iter()
            .map(|((group, version, kind, namespace), names)| StoredKind {
                group: group.clone(),
                version: version.clone(),
                kind: kind.clone(),
                namespace: namespace.clone(),
                names,
            });
        let stored = Stored {
            selection: self.selection.clone(),
            holder: self.holder.clone(),
            objects: objects.collect(),
        };
        let text = serde_json::to_string(&stored).map_err(std::io::Error::from)?;
        if text.len() <= PACK_ABOVE {
            return Ok(json!({"data": {"format": FORMAT, PLAIN_KEY: text}}));
        }
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Compression::new(3));
        packed.write_all(text.as_bytes())?;
        Ok(
            json!({"data": {"format": FORMAT}, "binaryData": {PACKED_KEY: BASE64.encode(packed.finish()?)}}),
        )
    }

    pub fn decode(config_map: &Value) -> Result<Self> {
        if let Some(format) = config_map["data"]["format"]
            .as_str()
            .filter(|format| *format != FORMAT)
        {
            return Err(Error::new(format!(
                "it has format {format}, and this devloop knows only {FORMAT}"
            ))
            .hint("upgrade devloop"));
        }
        let stored = Self::stored_in(config_map).map_err(|cause| {
            Error::new(format!("it is damaged: {cause}"))
                .hint("delete that ConfigMap; the next `devloop run` writes it again")
        })?;
        let objects = stored.objects.iter().flat_map(|kind| {
            kind.names.iter().map(|(name, proof)| {
                let entry = Entry {
                    version: kind.version.clone(),
                    proof: proof.clone(),
                };
                (
                    ObjectId::new(&kind.group, &kind.kind, &kind.namespace, name),
                    entry,
                )
            })
        });
        Ok(Self {
            objects: objects.collect(),
            selection: stored.selection,
            holder: stored.holder,
        })
    }

    fn stored_in(config_map: &Value) -> std::io::Result<Stored> {
        let Some(packed) = config_map["binaryData"][PACKED_KEY].as_str() else {
            return Ok(serde_json::from_str(
                config_map["data"][PLAIN_KEY].as_str().unwrap_or_default(),
            )?);
        };
        let (packed, mut text) = (
            BASE64.decode(packed).map_err(std::io::Error::other)?,
            String::new(),
        );
        flate2::read::GzDecoder::new(&*packed)
            .take(crate::text::MAX_FILE_BYTES)
            .read_to_string(&mut text)?;
        Ok(serde_json::from_str(&text)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deploy::digest::short_hash;

    #[test]
    fn format_1_opens() {
        let text = r#"{"module":"shop","profiles":["dev"],"namespace":"team","holder":"abc","objects":[
            {"group":"apps","version":"v1","kind":"Deployment","namespace":"team","names":{"web":"0123"}}]}"#;
        let entry = Entry {
            version: "v1".into(),
            proof: "0123".into(),
        };
        let expected = Record {
            selection: Selection {
                module: "shop".into(),
                profiles: vec!["dev".into()],
                namespace: "team".into(),
            },
            holder: Some("abc".into()),
            objects: [(ObjectId::new("apps", "Deployment", "team", "web"), entry)].into(),
        };
        assert_eq!(
            Record::decode(&json!({"data": {"format": "1", "inventory.json": text}})).unwrap(),
            expected
        );
    }

    #[test]
    fn a_later_format_is_refused() {
        let error = Record::decode(&json!({"data": {"format": "2"}})).unwrap_err();
        assert_eq!(error.next_step(), Some("upgrade devloop"));
    }

    #[test]
    fn thirty_thousand_objects_fit_a_config_map() {
        let object = |number: usize| {
            let hash = short_hash(&[&number.to_string()]);
            let name = format!(
                "checkout-service-{number}-settings-{}",
                &short_hash(&[&hash])[..10]
            );
            (
                ObjectId::new("", "ConfigMap", "team", &name),
                Entry {
                    version: "v1".into(),
                    proof: hash,
                },
            )
        };
        let record = Record {
            objects: (0..30_000).map(object).collect(),
            ..Record::default()
        };
        let encoded = record.encode().unwrap();
        assert!(
            BASE64
                .decode(encoded["binaryData"][PACKED_KEY].as_str().unwrap())
                .unwrap()
                .len()
                < 1 << 20
        );
        assert_eq!(Record::decode(&encoded).unwrap(), record);
    }
}
