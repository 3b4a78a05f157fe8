//! What a chart read with `lookup`, which is an input of its release like any file.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::capabilities;
use super::marks::{is_hook, release_of};
use super::revision::Revision;
use crate::cluster::{Cluster, Request};
use crate::manifest::ObjectId;

/// A digest of each object or list, by its path in the API.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lookups(BTreeMap<String, String>);

impl Lookups {
    pub(super) fn new(read: Vec<(String, Value)>, id: &ObjectId, revision: &Revision) -> Self {
        let digested = |(path, found)| (path, digest(found, id, revision));
        Self(read.into_iter().map(digested).collect())
    }

    pub(super) fn paths(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }
}

impl Revision {
    /// Whether its render would find the same in the cluster now, by `lookup` and `.Capabilities`.
    pub async fn lookups_hold(&self, cluster: &Cluster, id: &ObjectId) -> bool {
        let holds = async |(path, expected): (&String, &String)| {
            let found = match cluster.send(&Request::get(path.clone())).await {
                Ok(reply) => reply.body,
                Err(error) if error.is_not_found() => Value::Null,
                Err(_) => return false,
            };
            digest(found, id, self) == *expected
        };
        let checks = join_all(self.details.lookups.0.iter().map(holds));
        let apis = capabilities::still_hold(&self.details.apis, cluster);
        let (checks, apis_hold) = tokio::join!(checks, apis);
        apis_hold && checks.into_iter().all(|holds| holds)
    }
}

/// What deploying itself writes counts as absent. Otherwise a chart that looks for its own Secret,
/// to keep a password, would be due again after its install.
fn digest(mut found: Value, id: &ObjectId, revision: &Revision) -> String {
    let is_list = found["kind"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("List"));
    let objects = match found.get_mut("items").filter(|_| is_list) {
        Some(Value::Array(items)) => std::mem::take(items),
        _ => vec![found],
    };
    let mut digest = Sha256::new();
    for mut object in objects {
        let metadata = &object["metadata"];
        let is_own_hook = is_hook(&object)
            && (revision.hooks().iter()).any(|hook| hook["name"] == metadata["name"]);
        let is_record = metadata["labels"]["owner"] == "helm"
            || metadata["name"]
                .as_str()
                .is_some_and(|name| name.starts_with("devloop-"));
        if is_own_hook || (is_list && is_record) || release_of(&object).as_ref() == Some(id) {
            continue;
        }
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.retain(|field, _| field != "resourceVersion" && field != "managedFields");
            digest.update(object.to_string());
        }
    }
    hex::encode(&digest.finalize()[..12])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_content_of_others_objects_counts() {
        let id = ObjectId::release("team", "shop");
        let digest = |found| digest(found, &id, &Revision::default());
        let of_release = |name| {
            let marks = json!({"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "team"});
            json!({"metadata": {"name": "login", "annotations": marks}})
        };
        let plain = |version, word| json!({"metadata": {"resourceVersion": version}, "data": word});
        assert_eq!(digest(of_release("shop")), digest(Value::Null));
        assert_ne!(digest(of_release("other")), digest(Value::Null));
        assert_eq!(digest(plain("1", "a")), digest(plain("2", "a")));
        assert_ne!(digest(plain("1", "a")), digest(plain("1", "b")));
        let list = |items| json!({"kind": "SecretList", "items": items});
        assert_eq!(
            digest(list(json!([of_release("shop")]))),
            digest(list(json!([])))
        );
    }
}
