//! The Kubernetes events about some services, read on request.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::scope::makes_pods;
use crate::cluster::{Cluster, Detail, Resource};
use crate::error::{Error, Result};
use crate::event::{Parts, Selection};
use crate::manifest::ObjectId;

const MOST_EVENTS: usize = 200;

#[derive(Serialize)]
pub struct ClusterEvent {
    pub time: Option<Timestamp>,
    r#type: String,
    reason: String,
    object: String,
    message: String,
    count: u64,
}

/// Newest first.
pub async fn cluster_events(cluster: &Cluster, services: &Selection) -> Result<Vec<ClusterEvent>> {
    let ids: Vec<_> = services.parts().flat_map(Parts::ids).collect();
    let namespaces: BTreeSet<_> = ids.iter().map(|id| &*id.namespace).collect();
    let resource = Resource::new("", "v1", "Event", "events", true);
    let mut events = Vec::new();
    for namespace in namespaces.into_iter().filter(|name| !name.is_empty()) {
        let keep = |event: Value| {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let [kind, name] = ["kind", "name"].map(|it| text(&event["involvedObject"][it]));
            let mut own = ids.iter().filter(|id| id.namespace == namespace);
            let times = [
                &event["series"]["lastObservedTime"],
                &event["lastTimestamp"],
                &event["eventTime"],
            ];
            let count = event["series"]["count"]
                .as_u64()
                .or(event["count"].as_u64());
            own.any(|id| is_or_owns(id, &kind, &name))
                .then(|| ClusterEvent {
                    time: times.iter().find_map(|time| time.as_str()?.parse().ok()),
                    r#type: text(&event["type"]),
                    reason: text(&event["reason"]),
                    object: format!("{kind}/{name}"),
                    message: text(&event["message"]),
                    count: count.unwrap_or(1),
                })
        };
        let listed = cluster
            .list(&resource, namespace, "", Detail::Whole, keep)
            .await;
        let listed = listed.map_err(|error| Error::from(error).about("cannot list events"))?;
        events.extend(listed.into_iter().flatten());
    }
    events.sort_by_key(|event| std::cmp::Reverse(event.time));
    events.truncate(MOST_EVENTS);
    Ok(events)
}

/// Events outlast their pods, so only the names that controllers give can tell whose they were.
fn is_or_owns(id: &ObjectId, kind: &str, name: &str) -> bool {
    let suffix = name
        .strip_prefix(&id.name)
        .and_then(|it| it.strip_prefix('-'));
    let parts: Vec<_> = suffix.into_iter().flat_map(|it| it.split('-')).collect();
    match (&*id.kind, kind, &parts[..]) {
        _ if id.kind == kind => id.name == name,
        ("Deployment", "ReplicaSet", [_]) | ("CronJob", "Job", [_]) => true,
        ("Deployment" | "CronJob", "Pod", [hash, random]) => hash.len() > 5 && random.len() == 5,
        ("Deployment" | "CronJob", _, _) => false,
        (_, "Pod", [_]) => makes_pods(id),
        _ => false,
    }
}
