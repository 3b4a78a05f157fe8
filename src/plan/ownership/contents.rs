//! Finds what an object's deletion would take with it, or would leave without something it needs.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Dependent, INVENTORY_LABEL, PROJECT_LABEL, keep_annotation};
use crate::manifest::ObjectId;
use crate::plan::{is_workload, references};

/// An object in the cluster, whoever made it.
#[derive(Debug, Clone)]
pub struct Content {
    pub id: ObjectId,
    pub uid: String,
    /// The object that it is deleted with, and that one's uid.
    pub parent: Option<(ObjectId, String)>,
    pub project: Option<String>,
    /// The Helm release that installed it, or whose record it is.
    pub release: Option<ObjectId>,
    pub is_release_record: bool,
    pub is_inventory: bool,
    pub is_hook: bool,
    pub keep_annotation: Option<&'static str>,
    pub is_terminating: bool,
    /// It is a ClusterRole with an `aggregationRule`.
    pub gathers_roles: bool,
    /// What it names, if it is a workload that runs pods or will.
    uses: Vec<ObjectId>,
}

/// What was read around the candidates.
#[derive(Default)]
pub struct Surroundings {
    pub contents: Vec<Content>,
    /// The group and kind of each list that is in `contents` in full.
    pub listed: HashSet<(String, String)>,
    /// The group and kind that each CRD defines.
    pub definitions: HashMap<ObjectId, (String, String)>,
    /// For a candidate, what could not be read.
    pub unreadable: HashMap<ObjectId, String>,
}

impl Content {
    /// A Helm release, which `project` installed.
    pub fn of_release(id: &ObjectId, project: Option<String>) -> Self {
        Self {
            id: id.clone(),
            project,
            ..Self::of("", "", &Value::Null)
        }
    }

    /// Whether it could hold up its Namespace, whatever else is there.
    pub fn is_marked(&self) -> bool {
        self.project.is_some() || self.release.is_some() || self.keep_annotation.is_some()
    }

    /// The metadata is enough, but for telling what a workload uses.
    pub fn of(group: &str, kind: &str, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let id = ObjectId::new(
            group,
            kind,
            &text(&metadata["namespace"]),
            &text(&metadata["name"]),
        );
        let labels = &metadata["labels"];
        let annotations = &metadata["annotations"];
        let is_release_record = labels["owner"] == "helm" && labels["status"].is_string();
        let release = if is_release_record {
            Some(&*id.namespace).zip(labels["name"].as_str())
        } else {
            let namespace = annotations["meta.helm.sh/release-namespace"].as_str();
            namespace.zip(annotations["meta.helm.sh/release-name"].as_str())
        };
        let parent = metadata["ownerReferences"].get(0).map(|owner| {
            let api_version = text(&owner["apiVersion"]);
            let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
            let id = ObjectId::new(
                group,
                &text(&owner["kind"]),
                &id.namespace,
                &text(&owner["name"]),
            );
            (id, text(&owner["uid"]))
        });
        let mut uses = Vec::new();
        if is_active(&id, object, parent.is_some()) {
            uses.extend(references(&id, object).into_iter().map(|found| found.id));
        }
        Self {
            uid: text(&metadata["uid"]),
            project: labels[PROJECT_LABEL].as_str().map(str::to_owned),
            release: release.map(|(namespace, name)| ObjectId::release(namespace, name)),
            is_release_record,
            is_inventory: labels[INVENTORY_LABEL].is_string(),
            is_hook: annotations["helm.sh/hook"].is_string(),
            keep_annotation: keep_annotation(object),
            gathers_roles: kind == "ClusterRole"
                && (metadata["managedFields"].as_array().into_iter().flatten())
                    .any(|entry| entry["fieldsV1"].get("f:aggregationRule").is_some()),
            is_terminating: metadata["deletionTimestamp"].is_string(),
            id,
            parent,
            uses,
        }
    }
}

/// A ReplicaSet of an old revision, a finished Job and a pod that never started need nothing.
fn is_active(id: &ObjectId, object: &Value, has_parent: bool) -> bool {
    let status = &object["status"];
    match &*id.kind {
        "ReplicaSet" => !has_parent,
        "Pod" if status["phase"] == "Pending" => {
            !has_parent || object["spec"]["nodeName"].is_string()
        }
        "Pod" => status["phase"] != "Succeeded" && status["phase"] != "Failed",
        "Job" => {
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            !conditions.any(|it| {
                it["status"] == "True" && (it["type"] == "Complete" || it["type"] == "Failed")
            })
        }
        _ => true,
    }
}

/// The surroundings, beside the names of the objects that the command deletes.
pub(super) struct Contents<'a> {
    seen: &'a Surroundings,
    by_uid: HashMap<&'a str, &'a Content>,
    going: &'a HashSet<ObjectId>,
}

impl<'a> Contents<'a> {
    pub fn new(seen: &'a Surroundings, going: &'a HashSet<ObjectId>) -> Self {
        Self {
            seen,
            by_uid: seen
                .contents
                .iter()
                .map(|content| (&*content.uid, content))
                .collect(),
            going,
        }
    }

    /// What holds up a Namespace.
    pub fn of_namespace(&self, namespace: &str, project: &str) -> Option<Dependent> {
        // These copy the labels and annotations of their Service.
        let is_copy = |id: &ObjectId| matches!(&*id.kind, "Endpoints" | "EndpointSlice");
        let mut staying =
            (self.staying()).filter(|it| it.id.namespace == namespace && !is_copy(&it.id));
        staying.find_map(|content| {
            let id = content.id.clone();
            // A ReplicaSet has the annotations of its Deployment.
            if content.keep_annotation.is_some() && (is_claim(&id) || content.parent.is_none()) {
                return Some(Dependent::Kept(id));
            }
            let release = self.root(content).release.as_ref();
            if self.goes_with_owner(content) || release.is_some_and(|it| self.going.contains(it)) {
                return None;
            }
            match (&content.release, &content.project) {
                (Some(release), _) if content.is_release_record => {
                    Some(Dependent::Foreign(release.clone()))
                }
                (_, Some(other)) if other != project => {
                    Some(Dependent::OfProject(id, other.clone()))
                }
                (None, None) if is_claim(&id) && self.is_of_going_set(&id) => None,
                (None, None) if !is_claim(&id) && !is_workload(&id) => None,
                // A controller copied the project's label to something of its own.
                (None, Some(_))
                    if content.parent.is_some() && !is_claim(&id) && !is_workload(&id) =>
                {
                    None
                }
                _ => Some(Dependent::Foreign(id)),
            }
        })
    }

    /// What holds up a CRD; a resource with no owner, if there is one.
    pub fn of_crd(&self, crd: &ObjectId) -> Option<Dependent> {
        let (group, kind) = self.seen.definitions.get(crd)?;
        let goes_anyway = |content: &Content| {
            let namespace = ObjectId::new("", "Namespace", "", &content.id.namespace);
            self.going.contains(&namespace)
                || (content.keep_annotation.is_none() && self.goes_with_owner(content))
        };
        let resources = self
            .staying()
            .filter(|it| it.id.is(group, kind) && !goes_anyway(it));
        let resource = resources.min_by_key(|content| content.parent.is_some())?;
        Some(Dependent::Foreign(resource.id.clone()))
    }

    /// By an object's uid, the claims that Kubernetes would delete with it.
    pub fn claims_by_owner(&self) -> HashMap<&'a str, Vec<&'a Content>> {
        let mut claims = HashMap::<_, Vec<_>>::new();
        for claim in self.staying().filter(|content| is_claim(&content.id)) {
            for (_, uid) in self
                .lineage(claim)
                .filter_map(|content| content.parent.as_ref())
            {
                claims.entry(&**uid).or_default().push(claim);
            }
        }
        claims
    }

    /// For each object that is named, a workload that names it and stays.
    pub fn users(&self) -> HashMap<&'a ObjectId, &'a ObjectId> {
        let mut users = HashMap::new();
        for content in self.staying().filter(|content| !content.uses.is_empty()) {
            if !self.goes_with_owner(content) {
                for used in &content.uses {
                    users.entry(used).or_insert(&content.id);
                }
            }
        }
        users
    }

    fn staying(&self) -> impl Iterator<Item = &'a Content> {
        self.seen
            .contents
            .iter()
            .filter(|content| !self.is_going(content))
    }

    fn is_going(&self, content: &Content) -> bool {
        content.is_terminating || self.going.contains(&content.id)
    }

    /// Whether one of its owners is going, or is gone and will take it along in a moment.
    fn goes_with_owner(&self, content: &'a Content) -> bool {
        self.lineage(content).any(|content| {
            let Some((parent, uid)) = &content.parent else {
                return false;
            };
            if let Some(parent) = self.by_uid.get(&**uid) {
                return self.is_going(parent);
            }
            let cluster_wide = ObjectId::new(&parent.group, &parent.kind, "", &parent.name);
            self.going.contains(parent)
                || self.going.contains(&cluster_wide)
                || self
                    .seen
                    .listed
                    .contains(&(cluster_wide.group, cluster_wide.kind))
        })
    }

    /// The object, and then each of its owners that was listed.
    fn lineage(&self, content: &'a Content) -> impl Iterator<Item = &'a Content> {
        let parent = |content: &&'a Content| {
            let (_, uid) = content.parent.as_ref()?;
            self.by_uid.get(&**uid).copied()
        };
        // Owner references can form a ring.
        std::iter::successors(Some(content), parent).take(16)
    }

    fn root(&self, content: &'a Content) -> &'a Content {
        self.lineage(content).last().unwrap_or(content)
    }

    /// A StatefulSet names its claims `TEMPLATE-SET-NUMBER`, and does not own them.
    fn is_of_going_set(&self, claim: &ObjectId) -> bool {
        let Some((stem, number)) = claim.name.rsplit_once('-') else {
            return false;
        };
        let mut sets = stem.match_indices('-').map(|(index, _)| &stem[index + 1..]);
        number.parse::<u32>().is_ok()
            && sets.any(|set| {
                self.going
                    .contains(&ObjectId::new("apps", "StatefulSet", &claim.namespace, set))
            })
    }
}

fn is_claim(id: &ObjectId) -> bool {
    id.is("", "PersistentVolumeClaim")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn content(group: &str, kind: &str, name: &str, mut metadata: Value) -> Content {
        metadata["name"] = json!(name);
        metadata["uid"] = json!(name);
        metadata["namespace"] = json!("team");
        Content::of(group, kind, &json!({"metadata": metadata}))
    }

    fn owned_by(api_version: &str, kind: &str, name: &str) -> Value {
        json!({"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": name}]})
    }

    #[test]
    fn a_namespace_is_held_by_what_does_not_come_from_the_project() {
        let claim = |name, metadata| content("", "PersistentVolumeClaim", name, metadata);
        let record = |name| {
            let labels = json!({"labels": {"owner": "helm", "name": name, "status": "deployed"}});
            content("", "Secret", "record", labels)
        };
        let keep = json!({"annotations": {"helm.sh/resource-policy": "keep"}});
        let database = content("example.com", "Database", "theirs", json!({}));
        #[rustfmt::skip]
        let cases = [
            ("a lease", vec![content("coordination.k8s.io", "Lease", "leader", json!({}))], false),
            ("the set's claim", vec![claim("data-db-0", json!({}))], false),
            ("the set's pod", vec![content("", "Pod", "db-0", owned_by("apps/v1", "StatefulSet", "db"))], false),
            ("its own release", vec![record("shop")], false),
            ("the set's kept claim", vec![claim("data-db-0", keep)], true),
            ("another claim", vec![claim("data-other-0", json!({}))], true),
            ("an operator's claim", vec![claim("wal", owned_by("example.com/v1", "Database", "theirs")), database], true),
            ("a cluster-wide owner's pod", vec![content("", "Pod", "agent", owned_by("example.com/v1", "Fleet", "all"))], true),
            ("another release", vec![record("blog")], true),
        ];
        let going = HashSet::from([
            ObjectId::new("apps", "StatefulSet", "team", "db"),
            ObjectId::release("team", "shop"),
        ]);
        for (what, all, holds) in cases {
            let seen = Surroundings {
                contents: all,
                ..Surroundings::default()
            };
            let found = Contents::new(&seen, &going).of_namespace("team", "shop");
            assert_eq!(found.is_some(), holds, "{what}: {found:?}");
        }
    }
}
