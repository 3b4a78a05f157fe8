//! Orders the deletion of aggregated ClusterRoles.
//!
//! When a role goes, Kubernetes applies new rules to each role that gathered it. If that one is
//! being deleted at the same time, the apply creates it again, with no label to show whose it is.

use futures::future::join_all;
use serde_json::Value;

use super::{Judged, Removal};
use crate::cluster::Detail;
use crate::plan::ownership::Subject;

impl Removal<'_> {
    /// Batches in which no role goes before, or with, one that gathers it.
    pub(super) async fn in_turns<'s>(
        &self,
        judged: &Judged,
        subjects: Vec<&'s Subject>,
    ) -> Vec<Vec<&'s Subject>> {
        let (gatherers, rest): (Vec<_>, Vec<_>) =
            subjects.into_iter().partition(|it| it.live.gathers_roles);
        // If a role cannot be read, its deletion will tell what is wrong.
        let whole = async |subject: &&Subject| {
            let id = &subject.live.id;
            let found =
                (self.target().cluster).get(&judged.resources[id], "", &id.name, Detail::Whole);
            found.await.ok().flatten().unwrap_or_default()
        };
        let roles = join_all(gatherers.iter().map(whole)).await;
        let mut left: Vec<_> = gatherers.into_iter().zip(&roles).collect();
        let mut turns = Vec::new();
        while !left.is_empty() {
            let is_free = |(subject, role): &(&Subject, &Value)| {
                let mut others = left
                    .iter()
                    .filter(|(other, _)| other.live.id != subject.live.id);
                !others.any(|(_, other)| may_gather(other, role))
            };
            let (mut free, mut held): (Vec<_>, Vec<_>) = left.iter().copied().partition(is_free);
            // Roles that gather each other have no safe order.
            if free.is_empty() {
                free = std::mem::take(&mut held);
            }
            turns.push(free.into_iter().map(|(subject, _)| subject).collect());
            left = held;
        }
        turns.push(rest);
        turns
    }
}

/// Takes any `matchExpressions` to hold.
fn may_gather(gatherer: &Value, role: &Value) -> bool {
    let selectors = gatherer["aggregationRule"]["clusterRoleSelectors"].as_array();
    selectors.into_iter().flatten().any(|selector| {
        let mut labels = selector["matchLabels"].as_object().into_iter().flatten();
        labels.all(|(key, value)| role["metadata"]["labels"][key] == *value)
    })
}
