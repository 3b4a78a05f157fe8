//! One revision of a release, in the form in which Helm 3 and Helm 4 store it.
//!
//! The body is the JSON that `helm` printed or stored, so fields that devloop does not know survive.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::capabilities::Apis;
use super::lookups::Lookups;
use crate::manifest::ObjectId;

/// On a release that devloop installed or adopted: the project's id.
pub const OWNER_LABEL: &str = "devloop.dev/project";
/// On each revision that devloop made: a digest of its number and of all that went into it.
pub const INPUTS_LABEL: &str = "devloop.dev/inputs";
/// On each revision that devloop made: whether the config gave it any values.
pub const VALUES_LABEL: &str = "devloop.dev/has-values";
/// Holds the [`Details`]. Helm copies labels to its next revision, but not annotations.
pub const DETAILS_ANNOTATION: &str = "devloop.dev/revision";

pub const DEPLOYED: &str = "deployed";
pub const FAILED: &str = "failed";
pub const SUPERSEDED: &str = "superseded";

const SECRET_TYPE: &str = "helm.sh/release.v1";
const DETAILS_FORMAT: u32 = 1;
/// The labels that Helm sets anew on every write.
const HELM_LABELS: [&str; 6] = [
    "name",
    "owner",
    "status",
    "version",
    "createdAt",
    "modifiedAt",
];
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// A Secret holds 1 MiB, and base64 adds a third.
const MOST_COMPRESSED_BYTES: usize = 750_000;
const MOST_DECOMPRESSED_BYTES: u64 = 128 << 20;

#[derive(Clone, Default)]
pub struct Revision {
    pub body: Value,
    /// Without those that Helm sets itself.
    pub labels: BTreeMap<String, String>,
    pub details: Details,
}

/// What devloop knows of a revision beyond what Helm stores.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    /// The built images that the manifest and hooks name. `None` if devloop did not note them.
    pub images: Option<Vec<String>>,
    pub lookups: Lookups,
    pub apis: Apis,
    /// Objects of earlier revisions that may still exist, each with its API version.
    pub leftovers: Vec<(ObjectId, String)>,
    /// The releases that must outlast this one.
    pub depends_on: Vec<ObjectId>,
    /// Whether a save in `dev` made it.
    pub is_edit: bool,
}

impl Details {
    /// Those of a format that is not known count as absent.
    pub fn of(metadata: &Value) -> Self {
        let text = metadata["annotations"][DETAILS_ANNOTATION].as_str();
        let stored = text.and_then(|text| serde_json::from_str::<Value>(text).ok());
        let known = stored.filter(|stored| stored["format"] == DETAILS_FORMAT);
        known
            .and_then(|known| serde_json::from_value(known).ok())
            .unwrap_or_default()
    }

    pub fn to_annotation(&self) -> String {
        let mut stored = json!(self);
        stored["format"] = DETAILS_FORMAT.into();
        stored.to_string()
    }
}

impl Revision {
    /// `None` if the Secret is damaged, or of a format that devloop does not know.
    pub fn from_secret(secret: &Value) -> Option<Self> {
        if secret["type"] != SECRET_TYPE {
            return None;
        }
        let stored = BASE64.decode(secret["data"]["release"].as_str()?).ok()?;
        let mut json = BASE64.decode(stored).ok()?;
        if json.starts_with(&GZIP_MAGIC) {
            let compressed = std::mem::take(&mut json);
            let mut reader = GzDecoder::new(&compressed[..]).take(MOST_DECOMPRESSED_BYTES);
            reader.read_to_end(&mut json).ok()?;
        }
        let metadata = &secret["metadata"];
        let mut labels: BTreeMap<String, String> =
            serde_json::from_value(metadata["labels"].clone()).ok()?;
        labels.retain(|label, _| !HELM_LABELS.contains(&label.as_str()));
        let revision = Self {
            body: serde_json::from_slice(&json).ok()?,
            labels,
            details: Details::of(metadata),
        };
        revision.has_known_format().then_some(revision)
    }

    /// `time_label` is `createdAt` for a new Secret, and else `modifiedAt`.
    pub fn to_secret(&self, time_label: &str) -> Value {
        let mut labels = json!(self.labels);
        labels["name"] = self.body["name"].clone();
        labels["owner"] = "helm".into();
        labels["status"] = self.status().into();
        labels["version"] = self.number().to_string().into();
        labels[time_label] = Timestamp::now().as_second().to_string().into();
        let json = self.body.to_string();
        let mut compressed = gzip(&json, Compression::fast());
        if compressed.len() > MOST_COMPRESSED_BYTES {
            compressed = gzip(&json, Compression::best());
        }
        let name = self.body["name"].as_str().unwrap_or_default();
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": secret_name(name, self.number()),
                "labels": labels,
                "annotations": {DETAILS_ANNOTATION: self.details.to_annotation()},
            },
            "type": SECRET_TYPE,
            "data": {"release": BASE64.encode(BASE64.encode(compressed))},
        })
    }

    pub fn has_known_format(&self) -> bool {
        let chart_format = self.body["chart"]["metadata"]["apiVersion"].as_str();
        let hooks = &self.body["hooks"];
        self.number() > 0
            && !self.status().is_empty()
            && matches!(chart_format, None | Some("v1" | "v2"))
            && (hooks.is_null() || self.hooks().iter().all(Value::is_object) && hooks.is_array())
    }

    pub fn number(&self) -> u64 {
        self.body["version"].as_u64().unwrap_or_default()
    }

    pub fn status(&self) -> &str {
        self.body["info"]["status"].as_str().unwrap_or_default()
    }

    pub fn set_status(&mut self, status: &str, description: Option<&str>) {
        self.body["info"]["status"] = status.into();
        if let Some(description) = description {
            self.body["info"]["description"] = description.into();
        }
    }

    pub fn is_deployed(&self) -> bool {
        self.status() == DEPLOYED
    }

    /// Whether a writer holds the release, or held it when it died.
    pub fn is_pending(&self) -> bool {
        self.status().starts_with("pending")
    }

    /// Whether only its history is left.
    pub fn is_uninstalled(&self) -> bool {
        self.status() == "uninstalled"
    }

    /// Whether Helm 4 applies its objects on the server.
    pub fn is_server_side(&self) -> bool {
        self.body["apply_method"] == "ssa"
    }

    /// Whether devloop's config gave it any values.
    pub(super) fn has_config_values(&self) -> bool {
        self.label(VALUES_LABEL) == "true"
    }

    pub fn manifest(&self) -> &str {
        self.body["manifest"].as_str().unwrap_or_default()
    }

    pub fn hooks(&self) -> &[Value] {
        self.body["hooks"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The manifest, and then that of each hook.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let hooks = self.hooks().iter();
        std::iter::once(self.manifest()).chain(hooks.filter_map(|hook| hook["manifest"].as_str()))
    }

    /// The indexes of an event's hooks, in the order in which they run.
    pub fn hooks_of(&self, event: &str) -> Vec<usize> {
        let hooks = self.hooks();
        let runs = |index: &usize| lists(&hooks[*index]["events"], event);
        let mut chosen: Vec<_> = (0..hooks.len()).filter(runs).collect();
        // Helm has sorted them by kind, which a stable sort keeps among equals.
        chosen.sort_by_key(|index| {
            let hook = &hooks[*index];
            (hook["weight"].as_i64().unwrap_or(0), hook["name"].as_str())
        });
        chosen
    }

    pub fn hook_has_policy(&self, index: usize, policy: &str) -> bool {
        let policies = &self.hooks()[index]["delete_policies"];
        match policies.as_array().is_none_or(Vec::is_empty) {
            true => policy == "before-hook-creation",
            false => lists(policies, policy),
        }
    }

    /// Helm stores the default policy in a hook that it has run.
    pub fn fill_in_hook_policy(&mut self, index: usize) {
        let policies = &mut self.body["hooks"][index]["delete_policies"];
        if policies.as_array().is_none_or(Vec::is_empty) {
            *policies = json!(["before-hook-creation"]);
        }
    }

    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

pub fn secret_name(release: &str, number: u64) -> String {
    format!("sh.helm.release.v1.{release}.v{number}")
}

fn lists(list: &Value, word: &str) -> bool {
    list.as_array()
        .is_some_and(|list| list.iter().any(|item| item == word))
}

fn gzip(text: &str, level: Compression) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    // Writing to memory cannot fail.
    let _ = encoder.write_all(text.as_bytes());
    encoder.finish().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn revision(more: Value) -> Revision {
        let mut body = json!({"name": "shop", "version": 3, "info": {"status": DEPLOYED}});
        for (field, value) in more.as_object().unwrap() {
            body[field] = value.clone();
        }
        Revision {
            body,
            ..Revision::default()
        }
    }

    #[test]
    fn a_secret_gives_back_unknown_fields_and_only_the_users_labels() {
        let mut written = revision(json!({"later": [1]}));
        written.labels.insert("team".into(), "blue".into());
        written.details.is_edit = true;
        let read = Revision::from_secret(&written.to_secret("createdAt")).unwrap();
        assert_eq!((read.body, read.labels), (written.body, written.labels));
        assert!(read.details.is_edit);
    }

    #[test]
    fn other_formats_are_not_read() {
        let secret = |more| revision(more).to_secret("createdAt");
        let mut other_type = secret(json!({}));
        other_type["type"] = "helm.sh/release.v2".into();
        let mut damaged = secret(json!({}));
        damaged["data"]["release"] = "AAAA".into();
        let other_chart = secret(json!({"chart": {"metadata": {"apiVersion": "v3"}}}));
        for secret in [
            other_type,
            damaged,
            other_chart,
            secret(json!({"hooks": [1]})),
        ] {
            assert!(Revision::from_secret(&secret).is_none(), "{secret}");
        }
    }

    #[test]
    fn hooks_run_by_weight_and_then_by_name() {
        let hook = |name, weight, event| json!({"name": name, "weight": weight, "events": [event]});
        let hooks = [
            hook("b", 0, "pre-install"),
            hook("a", 10, "pre-install"),
            hook("a", 0, "pre-install"),
            hook("z", -1, "pre-install"),
            hook("a", -5, "test"),
        ];
        let order = revision(json!({"hooks": hooks})).hooks_of("pre-install");
        assert_eq!(order, [3, 2, 0, 1]);
    }
}
