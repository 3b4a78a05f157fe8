//! Objects and release records as flat maps, so that a difference names one field.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::life::Step;

/// Each value as JSON, under a key such as `configmaps/web .data.colour`.
pub type Facts = BTreeMap<String, String>;
pub type Life = Vec<(Step, Facts)>;

/// Controllers write these whenever they get to it, and the rest is devloop's own.
const IGNORED: [&str; 8] = [
    " .metadata.resourceVersion",
    " .metadata.creationTimestamp",
    " .metadata.generation",
    ".annotations.deployment.kubernetes.io/revision",
    ".annotations.deprecated.daemonset.template.generation",
    " .labels.createdAt",
    " .labels.modifiedAt",
    ".devloop.dev/",
];

/// The ends of the keys whose values the server or the clock chooses.
const GENERATED: [&str; 10] = [
    ".metadata.uid",
    "controller-uid",
    ".clusterIP",
    ".clusterIPs.0",
    ".nodePort",
    ".first_deployed",
    ".last_deployed",
    ".last_run.started_at",
    ".last_run.completed_at",
    ".modtime",
];

pub fn is_generated(key: &str) -> bool {
    GENERATED.iter().any(|end| key.ends_with(end))
}

pub fn of_object(name: &str, mut object: Value) -> Facts {
    object["status"].take();
    let entries = object["metadata"]["managedFields"].take();
    let entries = entries.as_array().into_iter().flatten();
    let managers: BTreeSet<_> = entries
        .filter(|entry| entry["subresource"].is_null())
        .filter_map(|entry| entry["manager"].as_str())
        .filter(|manager| *manager != "kube-controller-manager")
        .collect();
    object["managers"] = json!(managers);
    flatten(name, &object)
}

pub fn of_record(secret: &Value) -> Facts {
    let stored = BASE64.decode(secret["data"]["release"].as_str().unwrap());
    let compressed = BASE64.decode(stored.unwrap()).unwrap();
    let json = flate2::read::GzDecoder::new(&compressed[..]);
    let json = std::io::read_to_string(json).unwrap();
    let mut record: Value = serde_json::from_str(&json).unwrap();
    record["manifest"] = parsed(&record["manifest"]);
    for hook in record["hooks"].as_array_mut().into_iter().flatten() {
        hook["manifest"] = parsed(&hook["manifest"]);
    }
    record["labels"] = secret["metadata"]["labels"].clone();
    record["type"] = secret["type"].clone();
    flatten(secret["metadata"]["name"].as_str().unwrap(), &record)
}

/// A manifest's documents by their position, kind and name.
fn parsed(manifest: &Value) -> Value {
    let text = manifest.as_str().unwrap_or_default();
    let documents = serde_yaml::Deserializer::from_str(text).map(Value::deserialize);
    let documents = documents.map(Result::unwrap).filter(|it| !it.is_null());
    let mut named = Map::new();
    for (index, document) in documents.enumerate() {
        let name = format!(
            "{index}:{}/{}",
            document["kind"], document["metadata"]["name"]
        );
        named.insert(name.replace('"', ""), document);
    }
    named.into()
}

fn flatten(name: &str, value: &Value) -> Facts {
    let mut facts = Facts::new();
    let mut pending = vec![(format!("{name} "), value)];
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Object(fields) => {
                pending.extend(
                    fields
                        .iter()
                        .map(|(name, it)| (format!("{key}.{name}"), it)),
                );
            }
            Value::Array(items) => {
                let items = items.iter().enumerate();
                pending.extend(items.map(|(index, it)| (format!("{key}.{index}"), it)));
            }
            _ if IGNORED.iter().any(|part| key.contains(part)) => {}
            _ => drop(facts.insert(key, value.to_string())),
        }
    }
    facts
}

/// Replaces the chosen values, which cannot be equal in two lives, with the step that first had each.
/// So it still shows when an object was made anew, or a password was not kept.
pub fn mask(life: &mut Life, is_chosen: impl Fn(&str) -> bool) {
    let mut first_seen = BTreeMap::new();
    for (step, facts) in life {
        for (key, value) in facts {
            if is_chosen(key) && value != "\"\"" {
                let first = first_seen.entry((key.clone(), value.clone()));
                *value = format!("[from {:?}]", first.or_insert(*step));
            }
        }
    }
}

/// The keys that have two values at some step.
pub fn differing_values(one: &Life, other: &Life) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for ((_, one), (_, other)) in one.iter().zip(other) {
        for (key, value) in one {
            if key != "order" && other.get(key).is_some_and(|other| other != value) {
                keys.insert(key.clone());
            }
        }
    }
    keys
}

/// A difference that lasts for several steps is listed once.
pub fn describe_differences(by_helm: &Life, by_devloop: &Life) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let mut lines = Vec::new();
    for ((step, helm), (_, devloop)) in by_helm.iter().zip(by_devloop) {
        for key in BTreeSet::from_iter(helm.keys().chain(devloop.keys())) {
            let values = [helm, devloop].map(|facts| facts.get(key).map_or("nothing", |it| it));
            if values[0] != values[1] && seen.insert((key, values)) {
                let [helm, devloop] = values;
                lines.push(format!(
                    "{step:?}: {key}: helm has {helm:.1000}; devloop has {devloop:.1000}"
                ));
            }
        }
    }
    lines
}

#[test]
fn a_masked_value_still_shows_whether_it_was_kept() {
    let life = |values: [&str; 2]| {
        let steps = [Step::Install, Step::Upgrade].into_iter().zip(values);
        let facts = |word| flatten("secrets/a", &json!({"word": word}));
        let mut life = steps.map(|(step, word)| (step, facts(word))).collect();
        mask(&mut life, |_| true);
        life
    };
    assert!(describe_differences(&life(["a", "a"]), &life(["b", "b"])).is_empty());
    assert_eq!(
        describe_differences(&life(["a", "a"]), &life(["b", "c"])),
        ["Upgrade: secrets/a .word: helm has [from Install]; devloop has [from Upgrade]"]
    );
}
