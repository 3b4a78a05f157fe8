//! What one call of [`super::Deployer::deploy`] is given, and what it leaves to its caller.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::config::Project;
use crate::event::Hold;
use crate::image::Reference;
use crate::manifest::{Object, ObjectId};
use crate::observe::status;
use crate::render::Rendered;

pub struct DeployRequest<'a> {
    pub project: &'a Project,
    pub rendered: &'a Rendered,
    /// How each module's rollouts are checked; None if they are not.
    pub rollouts: Vec<Option<Arc<status::Options>>>,
    /// Whether a module waits until those before it have rolled out.
    pub waits_between_modules: bool,
    /// False if `rendered` may be only some of the project's objects.
    pub prunes: bool,
    /// True while files are still changing, so that a missing object may yet come back.
    pub defers_pruning: bool,
    pub held_images: &'a [HeldImage],
    /// Objects and releases that are held until the user resumes them.
    pub paused: &'a HashSet<ObjectId>,
    /// The rollouts from earlier calls that have not ended.
    pub rolling_out: &'a HashSet<ObjectId>,
    pub failed_rollouts: &'a HashSet<ObjectId>,
    /// Ends the call early. Writes that are in flight still finish.
    pub interrupt: CancellationToken,
}

/// An image that no object may be sent with, because it is being built or has never been.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HeldImage {
    pub artifact: String,
    /// What the manifests were rendered with.
    pub image: Reference,
    /// False after its build has failed.
    pub is_building: bool,
}

#[derive(Default)]
pub struct Deployed {
    /// The rollouts that the caller should start to watch.
    pub rollouts: Vec<(Arc<Object>, Arc<status::Options>)>,
    /// Objects that are no longer declared, whose rollouts need no watching.
    pub removed: Vec<ObjectId>,
    /// Objects and releases that are due and were not sent.
    pub held: Vec<(ObjectId, Hold)>,
    /// Something follows a rollout, so the caller should call again when one ends or recovers.
    pub awaits: bool,
    /// Other work is under way, and the caller should call again when this completes.
    pub resume: Option<BoxFuture<'static, ()>>,
    /// Only `defers_pruning` keeps something from being pruned.
    pub has_deferred_prunes: bool,
    /// Every object that has failed and not changed since.
    pub failed: Vec<ObjectId>,
}

impl HeldImage {
    /// The texts by which a manifest names the image.
    ///
    /// Helm values split an image into repository, tag and digest, so its hash counts by itself.
    /// A tag such as `latest` could be any image's, and counts only with the name.
    pub fn needles(&self) -> Vec<String> {
        let is_hash = |tag: &&str| tag.len() >= 32 && tag.bytes().all(|c| c.is_ascii_hexdigit());
        let digest = self.image.digest.as_deref();
        let hash = digest.and_then(|digest| digest.rsplit(':').next());
        let hashes = (hash.into_iter()).chain(self.image.tag.as_deref().filter(is_hash));
        let mut needles: Vec<_> = hashes.map(str::to_owned).collect();
        if needles.is_empty() {
            needles.push(self.image.to_string());
        }
        needles
    }

    pub fn is_named_in(&self, body: &Value) -> bool {
        has_text(body, &self.needles())
    }
}

fn has_text(value: &Value, needles: &[String]) -> bool {
    match value {
        Value::String(text) => needles.iter().any(|needle| text.contains(needle)),
        Value::Array(items) => items.iter().any(|item| has_text(item, needles)),
        Value::Object(fields) => fields.values().any(|field| has_text(field, needles)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_held_image_is_found_whole_or_by_its_hash() {
        let hash = "ab".repeat(32);
        let cases = [
            (
                format!("web:v1@sha256:{hash}"),
                json!({"digest": hash}),
                true,
            ),
            (format!("web:{hash}"), json!([{"tag": hash}]), true),
            (
                format!("web:v1@sha256:{hash}"),
                json!({"image": "db:v1"}),
                false,
            ),
            ("web:latest".into(), json!({"image": "web:latest"}), true),
            ("web:latest".into(), json!({"image": "db:latest"}), false),
        ];
        for (image, body, expected) in cases {
            let held = HeldImage {
                artifact: "web".into(),
                image: Reference::parse(&image).unwrap(),
                is_building: true,
            };
            assert_eq!(held.is_named_in(&body), expected, "{image} in {body}");
        }
    }
}
