//! The parts of live objects that are observed. The rest is dropped on reading, to save memory.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::cluster::{Cluster, Item, Request};

/// Other work waits while events or log lines are fetched, and a node may never answer.
pub const EVIDENCE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    /// In UTC and of fixed length, so times compare as text.
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: Annotations,
    pub owner_references: Vec<Owner>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "debug.cloud.google.com/config")]
    pub debuggers: Option<String>,
    /// This and the next are how controllers mark the current pod template.
    #[serde(rename = "deployment.kubernetes.io/revision")]
    pub of_deployment: Option<String>,
    #[serde(rename = "deprecated.daemonset.template.generation")]
    pub of_daemon_set: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: String,
    /// In an event, the part of the object that it is about, such as `spec.containers{web}`.
    pub field_path: String,
}

impl Meta {
    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }
}

/// An object of any kind, less its pod template.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Live {
    pub metadata: Meta,
    #[serde(deserialize_with = "without_template")]
    pub spec: Value,
    pub status: Value,
}

fn without_template<'de, D: Deserializer<'de>>(source: D) -> Result<Value, D::Error> {
    let mut spec = Value::deserialize(source)?;
    if let Some(fields) = spec.as_object_mut() {
        fields.swap_remove("template");
    }
    Ok(spec)
}

impl Live {
    pub fn count(&self, field: &str) -> i64 {
        self.status[field].as_i64().unwrap_or(0)
    }

    pub fn replicas(&self) -> i64 {
        self.spec["replicas"].as_i64().unwrap_or(1)
    }

    pub fn condition(&self, name: &str) -> Option<Condition> {
        let all = self.status["conditions"].as_array()?;
        let found = all.iter().find(|condition| condition["type"] == name)?;
        Condition::deserialize(found).ok()
    }

    pub fn holds(&self, name: &str) -> Option<Condition> {
        self.condition(name).filter(Condition::is_true)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: Option<i64>,
    pub last_transition_time: Option<String>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// Its message, else its reason, else its status.
    pub fn text(&self) -> String {
        [&self.message, &self.reason]
            .into_iter()
            .find(|text| !text.is_empty())
            .map_or_else(
                || format!("{} is {}", self.name, self.status),
                String::clone,
            )
    }
}

/// A core `Event`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CoreEvent {
    pub metadata: Meta,
    pub involved_object: Owner,
    pub reason: String,
    pub message: String,
    pub first_timestamp: Option<String>,
    pub last_timestamp: Option<String>,
}

impl CoreEvent {
    /// The namespace's events that match a field selector, or none if they cannot be read.
    pub async fn list(cluster: &Cluster, namespace: &str, fields: &str) -> Vec<Self> {
        let request = Request::core(namespace, "events").query("fieldSelector", fields);
        let listed = tokio::time::timeout(EVIDENCE_TIMEOUT, cluster.list_once(&request)).await;
        listed.ok().and_then(Result::ok).unwrap_or_default().0
    }

    pub fn is_about(&self, container: &str) -> bool {
        let path = self.involved_object.field_path.strip_suffix('}');
        path.and_then(|path| path.split_once('{'))
            .is_some_and(|(_, name)| name == container)
    }

    /// When it last happened. Events of the newer API give no such time.
    pub fn time(&self) -> &Option<String> {
        match &self.last_timestamp {
            None => &self.metadata.creation_timestamp,
            known => known,
        }
    }
}

impl Item for Live {
    fn name(&self) -> &str {
        &self.metadata.name
    }

    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

impl Item for CoreEvent {
    fn name(&self) -> &str {
        &self.metadata.name
    }

    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}
