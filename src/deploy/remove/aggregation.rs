//! Orders the deletion of aggregated ClusterRoles.
//!
//! When a role goes, Kubernetes applies new rules to each role that gathered it. If that one is
//! being deleted at the same time, the apply creates it again, with no label to show whose it is.

use futures::future::join_all;
use serde_json::Value;

use super::{Doomed, Removal};
use crate::cluster::Detail;

impl Removal<'_> {
    /// Batches in which no role goes before, or with, one that gathers it.
    pub(super) async fn in_turns<'d>(
        &self,
        doomed: Vec<&'d Doomed<'d>>,
    ) -> Vec<Vec<&'d Doomed<'d>>> {
        let (gatherers, rest): (Vec<_>, Vec<_>) =
            doomed.into_iter().partition(|doomed| doomed.gathers_roles);
        let roles = join_all(gatherers.iter().map(|doomed| self.whole(doomed))).await;
        let mut left: Vec<_> = gatherers.into_iter().zip(&roles).collect();
        let mut turns = Vec::new();
        while !left.is_empty() {
            let is_free = |(doomed, role): &(&Doomed, &Value)| {
                let mut others = left.iter().filter(|(other, _)| other.id != doomed.id);
                !others.any(|(_, other)| may_gather(other, role))
            };
            let (mut free, mut held): (Vec<_>, Vec<_>) = left.iter().copied().partition(is_free);
            // Roles that gather each other have no safe order.
            if free.is_empty() {
                free = std::mem::take(&mut held);
            }
            turns.push(free.into_iter().map(|(doomed, _)| doomed).collect());
            left = held;
        }
        turns.push(rest);
        turns
    }

    /// Null if it cannot be read: its deletion will tell what is wrong.
    async fn whole(&self, doomed: &Doomed<'_>) -> Value {
        let Some((resource, _)) = &doomed.object else {
            return Value::Null;
        };
        let found = self
            .target
            .cluster
            .get(resource, "", &doomed.id.name, Detail::Whole);
        found.await.ok().flatten().unwrap_or_default()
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
