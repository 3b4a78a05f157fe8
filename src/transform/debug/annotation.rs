//! The annotation that tells IDEs which of a pod's containers can be debugged, and how.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const NAME: &str = "debug.cloud.google.com/config";

/// By container name.
pub type Containers = BTreeMap<String, Container>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub artifact: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub runtime: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub working_dir: String,
    /// By protocol.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ports: BTreeMap<String, u16>,
}

/// A missing or broken annotation names no container.
pub fn parse(text: Option<&str>) -> Containers {
    text.and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

/// `pod` is a Pod or a pod template.
pub fn of(pod: &Value) -> Containers {
    parse(pod["metadata"]["annotations"][NAME].as_str())
}

pub fn ports(containers: &Containers) -> impl Iterator<Item = u16> {
    containers
        .values()
        .flat_map(|it| it.ports.values().copied())
}
