//! Rewrites an object's `managedFields`, so that the next apply removes the right fields.

use serde_json::{Value, json};

use super::remedy::Remedy;
use super::{Attempt, DeployTarget, MOST_ATTEMPTS, Manager, Method};
use crate::cluster::{ApiError, Request};
use crate::deploy::fields::{self, Takeover, managed_fields};
use crate::deploy::place::DesiredObject;

impl Attempt<'_> {
    /// Whether the manifest leaves the number of replicas to something else, such as an autoscaler.
    fn omits_replicas(&self) -> bool {
        let object = &self.desired.object;
        object.id.is_built_in() && object.body["spec"]["replicas"].is_null()
    }
}

impl DeployTarget {
    pub(super) fn is_takeover_due(&self, attempt: &Attempt) -> bool {
        let Some(live) = &attempt.live else {
            return false;
        };
        let has_work = live.has_fields_to_take
            || live.manager != attempt.options.manager
            || (live.owns_replicas && attempt.omits_replicas())
            || (live.owner.is_some() && self.would_adopt(attempt.desired, live));
        has_work
            && attempt.method == Method::Apply
            && !attempt.tried.contains(&Remedy::TakeOver)
            && fields::can_be_taken_over(attempt.desired.id())
    }

    /// Makes the fields that earlier versions of the manifest set the writer's own.
    pub(super) async fn take_over_fields(&self, attempt: &mut Attempt<'_>) -> Result<(), ApiError> {
        if !self.is_takeover_due(attempt) {
            return Ok(());
        }
        attempt.tried.push(Remedy::TakeOver);
        let rewrite = |current: &Value| self.entries_after_takeover(attempt, current);
        self.rewrite_managed_fields(attempt.desired, rewrite).await
    }

    /// The `managedFields` of `current` after a takeover, or None if they stay as they are.
    pub(super) fn entries_after_takeover(
        &self,
        attempt: &Attempt,
        current: &Value,
    ) -> Option<Vec<Value>> {
        let (desired, manager) = (attempt.desired, attempt.options.manager);
        let live = attempt.live.as_ref();
        let live = live.filter(|_| fields::can_be_taken_over(desired.id()))?;
        let adopted_from = match manager {
            Manager::Helm => Some(self.project.field_manager()),
            Manager::Project => (live.owner.as_ref())
                .filter(|_| self.would_adopt(desired, live))
                .map(|owner| format!("devloop-{owner}")),
        };
        let takeover = Takeover {
            manager: &manager.name(&self.project),
            follows_kubectl: manager == Manager::Project,
            adopted_from,
            // The server would reset the count to 1. A count of 0 would keep an autoscaler off.
            releases_replicas: attempt.omits_replicas() && current["spec"]["replicas"] != 0,
        };
        takeover.entries(current, &desired.object.body)
    }

    /// An entry in a version that its CRD has dropped makes every apply fail.
    pub(super) async fn rename_old_versions(
        &self,
        desired: &DesiredObject,
    ) -> Result<(), ApiError> {
        let rewrite = |current: &Value| {
            let mut entries = managed_fields(current).to_vec();
            for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
                entry.insert(
                    "apiVersion".into(),
                    desired.object.body["apiVersion"].clone(),
                );
            }
            Some(entries)
        };
        self.rewrite_managed_fields(desired, rewrite).await
    }

    async fn rewrite_managed_fields(
        &self,
        desired: &DesiredObject,
        rewrite: impl Fn(&Value) -> Option<Vec<Value>>,
    ) -> Result<(), ApiError> {
        let mut conflicts = 0;
        while let Some(current) = self.fetch_whole(desired).await?
            && let Some(entries) = rewrite(&current)
        {
            let version = &current["metadata"]["resourceVersion"];
            let steps = json!([
                {"op": "add", "path": "/metadata/managedFields", "value": entries},
                {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            ]);
            let request = Request::json_patch(desired.path(), &steps).metadata_only();
            match self.cluster.send(&request).await {
                Err(api_error) if api_error.is_conflict() && conflicts < MOST_ATTEMPTS => {
                    conflicts += 1
                }
                other => return other.map(drop),
            }
        }
        Ok(())
    }
}
