//! Keeps pods on the nodes that can run their built images.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::image::{Images, NodePlatforms};

const OS: &str = "kubernetes.io/os";
const ARCHITECTURE: &str = "kubernetes.io/arch";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    adds_affinity: bool,
    tolerates_arm: bool,
    /// By artifact. One that is absent could run anywhere.
    platforms: BTreeMap<String, NodePlatforms>,
}

impl Placement {
    /// `None` if neither is wanted.
    pub fn new(adds_affinity: bool, tolerates_arm: bool) -> Option<Self> {
        (adds_affinity || tolerates_arm).then(|| Self {
            adds_affinity,
            tolerates_arm,
            platforms: BTreeMap::new(),
        })
    }

    #[must_use]
    pub fn of_images(&self, images: &Images) -> Self {
        let known = images.iter().filter_map(|(artifact, _)| {
            Some((artifact.to_owned(), images.platforms(artifact)?.clone()))
        });
        Self {
            platforms: known.collect(),
            ..self.clone()
        }
    }

    /// Edits `spec` if it is a pod's, with built images that share a platform.
    pub(super) fn apply(&self, spec: &mut Value, images: &Images) {
        let lists = ["initContainers", "containers"].map(|key| spec[key].as_array());
        let containers = lists.into_iter().flatten().flatten();
        let each = containers.filter_map(|container| {
            let written = container["image"].as_str()?;
            let (artifact, _) = images.iter().find(|(_, it)| it.to_string() == written)?;
            self.platforms.get(artifact)
        });
        let shared = each.cloned().reduce(|all, own| &all & &own);
        let Some(platforms) = shared.filter(|it| !it.is_empty()) else {
            return;
        };
        if self.adds_affinity && !chooses_a_platform(spec) {
            require(spec, &platforms);
        }
        if self.tolerates_arm && platforms.contains(&("linux".into(), "arm64".into())) {
            tolerate_arm(spec);
        }
    }
}

fn terms(spec: &Value) -> &[Value] {
    let terms = &spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"];
    terms.as_array().map_or(&[], |terms| terms)
}

fn chooses_a_platform(spec: &Value) -> bool {
    let lists = terms(spec).iter();
    let mut expressions =
        lists.flat_map(|term| term["matchExpressions"].as_array().into_iter().flatten());
    expressions.any(|it| it["key"] == OS || it["key"] == ARCHITECTURE)
}

/// A node must meet one term, and all of that term. So each term is repeated for each platform.
fn require(spec: &mut Value, platforms: &NodePlatforms) {
    let written = match terms(spec) {
        [] => vec![json!({})],
        written => written.to_vec(),
    };
    let mut narrowed = Vec::new();
    for (os, architecture) in platforms {
        for mut term in written.clone() {
            for (key, value) in [(OS, os), (ARCHITECTURE, architecture)] {
                let expression = json!({"key": key, "operator": "In", "values": [value]});
                append(field(&mut term, &["matchExpressions"]), expression);
            }
            narrowed.push(term);
        }
    }
    let path = ["affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"];
    if let Some(terms) = field(spec, &path) {
        *terms = narrowed.into();
    }
}

/// GKE taints its Arm nodes.
fn tolerate_arm(spec: &mut Value) {
    let mut written = spec["tolerations"].as_array().into_iter().flatten();
    if !written.any(|it| it["key"] == ARCHITECTURE) {
        let toleration = json!({
            "key": ARCHITECTURE, "operator": "Equal", "value": "arm64", "effect": "NoSchedule",
        });
        append(field(spec, &["tolerations"]), toleration);
    }
}

/// Makes what is missing. `None` below a value of another type, which the server will refuse.
fn field<'a>(value: &'a mut Value, path: &[&str]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, key| {
        (value.is_null() || value.is_object()).then(|| &mut value[*key])
    })
}

fn append(list: Option<&mut Value>, item: Value) {
    match list {
        Some(Value::Array(items)) => items.push(item),
        Some(empty @ Value::Null) => *empty = json!([item]),
        _ => {}
    }
}
