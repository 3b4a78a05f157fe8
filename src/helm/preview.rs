//! What deploying a release would do to each of its objects. Nothing is written.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;

use super::drift::{Probe, fit_to_kind};
use super::install::{Releases, is_made_from};
use super::release::Release;
use super::state::State;
use crate::cluster::{ApiError, Cluster};
use crate::compare::Comparison;
use crate::error::Result;
use crate::manifest::{Object, ObjectId};

impl Releases {
    /// An object whose manifest changes is compared with its last manifest, since that shows the
    /// fields that Helm would remove. Any other is compared with the cluster.
    pub async fn preview(&self, release: &Release, cluster: &Cluster) -> Vec<Comparison> {
        let id = release.id(&self.policy.namespace);
        let (before, after) = match self.manifests(release, &id).await {
            Ok(manifests) => manifests,
            Err(error) => {
                return vec![Comparison::new(id, &release.at).failed(release.blame(error))];
            }
        };
        let last: HashMap<_, _> = before.iter().map(|object| (&object.id, object)).collect();
        let compared = after.iter().map(|object| async {
            let last = last.get(&object.id).copied();
            compare(object, last, Probe::run(cluster, object).await)
        });
        let mut comparisons = join_all(compared).await;
        let wanted: HashSet<_> = after.iter().map(|object| &object.id).collect();
        let leaving = before.iter().filter(|object| !wanted.contains(&object.id));
        comparisons.extend(removals(leaving, cluster).await);
        for comparison in &mut comparisons {
            comparison.release = Some(release.name.clone());
        }
        comparisons
    }

    /// The release's objects now, and after a deploy.
    async fn manifests(
        &self,
        release: &Release,
        id: &ObjectId,
    ) -> Result<(Vec<Object>, Vec<Object>)> {
        let state = self.state_of(release, id).await?;
        let Some(state) = state.filter(|state| !state.is_uninstalled()) else {
            return Ok((
                Vec::new(),
                release.first_objects(&self.helm, &id.namespace).await?,
            ));
        };
        if state.is_deployed() && !release.upgrades {
            return Ok(Default::default());
        }
        let before = release.objects_in(&state.manifest, &id.namespace)?;
        // Rendering again would show every random password as changed.
        let is_same =
            release.is_repeatable() && is_made_from(&state, release, &release.fingerprint()?);
        let after = if is_same {
            before.clone()
        } else {
            self.upgraded(release, id, &state).await?
        };
        Ok((before, after))
    }

    async fn upgraded(
        &self,
        release: &Release,
        id: &ObjectId,
        state: &State,
    ) -> Result<Vec<Object>> {
        let (mut call, _scratch) = release
            .deploy_call(&self.helm, &id.namespace, Some(state))
            .await?;
        call.switch("--dry-run=server", true);
        release.objects_reported(&self.helm.run(call).await?, &id.namespace)
    }
}

async fn removals<'a>(
    objects: impl Iterator<Item = &'a Object>,
    cluster: &Cluster,
) -> Vec<Comparison> {
    let removal = async |object: &Object| {
        let mut object = object.clone();
        // It goes whether or not its kind can be looked up.
        let _ = fit_to_kind(cluster, &mut object).await;
        Comparison::of(&object).between(Some(object.body), None)
    };
    join_all(objects.filter(|object| !is_kept(object)).map(removal)).await
}

fn compare(
    object: &Object,
    last: Option<&Object>,
    probe: Result<Option<Probe>, ApiError>,
) -> Comparison {
    let mut comparison = Comparison::of(object);
    let declared = Some(object.body.clone());
    let probe = match probe {
        Ok(Some(probe)) => probe,
        // Its CRD is yet to come.
        Ok(None) => return comparison.between(None, declared),
        Err(refusal) => return comparison.refused(object, refusal.into()),
    };
    comparison.id = probe.id.clone();
    let changed = last.filter(|last| last.body != object.body && probe.live.is_some());
    if changed.is_none() && probe.is_intact() {
        return comparison;
    }
    match (probe.restored, changed) {
        // So is its namespace.
        (Err(refusal), _) if refusal.is_not_found() => comparison.between(None, declared),
        (Err(refusal), _)
            if !refusal.message.contains("typed patch object")
                || refusal.message.contains("not declared") =>
        {
            comparison.refused(object, refusal.into())
        }
        (_, Some(last)) => comparison.between(Some(last.body.clone()), declared),
        (Ok(restored), None) => comparison.between(probe.live, Some(restored)),
        (Err(_), None) => comparison.between(None, declared),
    }
}

fn is_kept(object: &Object) -> bool {
    object.body["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}
