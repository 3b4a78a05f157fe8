//! Replaces a workload's pods.

use jiff::Timestamp;
use serde_json::json;

use super::DeployTarget;
use crate::cluster::{Request, Resource};
use crate::error::{Error, Result};
use crate::manifest::ObjectId;

const ANNOTATION: &str = "devloop.dev/restarted-at";
/// No manifest has the annotation and no deploy owns it, so it is no drift and no deploy undoes it.
const MANAGER: &str = "devloop.restart";

impl DeployTarget {
    /// `id` must be one that [`ObjectId::can_restart`].
    pub async fn restart(&self, id: &ObjectId) -> Result<()> {
        let plural = format!("{}s", id.kind.to_lowercase());
        let resource = Resource::new(&id.group, "v1", &id.kind, &plural, true);
        let metadata = json!({"annotations": {ANNOTATION: Timestamp::now()}});
        let patch = json!({"spec": {"template": {"metadata": metadata}}});
        let request = Request::merge_patch(resource.object_path(&id.namespace, &id.name), &patch);
        let reply = self.send_to_the_end(request.query("fieldManager", MANAGER));
        let error = match reply.await.map(|mut reply| reply.body["spec"].take()) {
            Ok(spec) if spec["paused"] == true => {
                Error::new("its pods stay until its `spec.paused` is taken away")
            }
            Ok(spec) if spec["updateStrategy"]["type"] == "OnDelete" => {
                Error::new("its update strategy is OnDelete").hint("delete its pods")
            }
            Ok(_) => return Ok(()),
            Err(error) if error.is_not_found() => Error::new("it is not deployed"),
            Err(error) => error.into(),
        };
        Err(error.about(format!("cannot restart {id}")))
    }
}
