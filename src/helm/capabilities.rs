//! The APIs that a chart asks about with `.Capabilities`, which are inputs of its release.
//!
//! Helm does not say what a template asked. So every API version that is quoted on a line which
//! mentions capabilities is taken as a question. A revision does not hold its subcharts' templates.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use futures::future::join_all;
use serde_json::Value;

use crate::cluster::Cluster;

/// For each `group/version` or `group/version/Kind`, whether the cluster served it.
pub type Apis = BTreeMap<String, bool>;

pub async fn asked_by(chart: &Value, cluster: &Cluster) -> Apis {
    let templates = chart["templates"].as_array().into_iter().flatten();
    let texts = templates.filter_map(|file| BASE64.decode(file["data"].as_str()?).ok());
    let names = texts.flat_map(|text| quoted_apis(&String::from_utf8_lossy(&text)));
    served(&names.collect(), cluster).await
}

pub async fn still_hold(apis: &Apis, cluster: &Cluster) -> bool {
    served(&apis.keys().cloned().collect(), cluster).await == *apis
}

async fn served(names: &BTreeSet<String>, cluster: &Cluster) -> Apis {
    let ask = async |name: &String| {
        let mut parts = name.split('/');
        let (group, version) = (
            parts.next().unwrap_or_default(),
            parts.next().unwrap_or_default(),
        );
        let (kinds, kind) = (
            cluster.served(group, version).await.unwrap_or_default(),
            parts.next(),
        );
        let is_served = kinds
            .iter()
            .any(|it| kind.is_none_or(|kind| it.kind == kind));
        (name.clone(), is_served)
    };
    join_all(names.iter().map(ask)).await.into_iter().collect()
}

fn quoted_apis(template: &str) -> Vec<String> {
    let is_api = |text: &&str| {
        let parts: Vec<_> = text.split('/').collect();
        let is_version = |part: &str| {
            part.strip_prefix('v')
                .is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        matches!(parts[..], [group, version] | [group, version, _] if !group.is_empty() && is_version(version))
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "./-".contains(c))
    };
    let lines = template.lines().filter(|line| line.contains("apabilities"));
    let quoted = lines.flat_map(|line| line.split('"').skip(1).step_by(2));
    quoted.filter(is_api).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn questions_are_found_also_where_a_helper_asks_them() {
        let template = r#"
            {{ if .Capabilities.APIVersions.Has "a.test/v1/Probe" }}
            apiVersion: "b.test/v1"
            {{ include "common.capabilities.has" (dict "version" "policy/v1beta1" "in" "x/y") }}"#;
        assert_eq!(
            super::quoted_apis(template),
            ["a.test/v1/Probe", "policy/v1beta1"]
        );
    }
}
