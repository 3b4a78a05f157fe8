//! The few settings of an image that bear on a build from it, or on a sync into it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ImageConfig {
    #[serde(deserialize_with = "or_default")]
    pub working_dir: String,
    #[serde(deserialize_with = "or_default")]
    pub env: Vec<String>,
    #[serde(deserialize_with = "or_default", skip_serializing)]
    pub user: String,
    #[serde(deserialize_with = "or_default", skip_serializing)]
    pub stop_signal: String,
    #[serde(deserialize_with = "or_default", skip_serializing)]
    pub volumes: serde_json::Map<String, serde_json::Value>,
    #[serde(deserialize_with = "or_default")]
    pub on_build: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub entrypoint: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub cmd: Vec<String>,
    /// Left out of the build cache, which keeps only the configs of bases.
    #[serde(deserialize_with = "or_default", skip_serializing)]
    pub labels: BTreeMap<String, String>,
}

/// Go writes `null` for an empty list.
pub fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
