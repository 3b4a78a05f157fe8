//! The project's PersistentVolumeClaims. Like Compose's volumes, they outlive its services.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value as Json, json};

use super::names::Names;
use super::notes::{Notes, list};
use crate::location::Location;

const CLAIM_SIZE: &str = "1Gi";

#[derive(Default)]
pub struct Claims {
    /// By the volume or path that each stands for.
    all: IndexMap<String, Claim>,
    names: Names,
}

struct Claim {
    name: String,
    users: IndexSet<String>,
    at: Location,
}

impl Claims {
    /// The name of the claim that stands for `id`. `name` is a proposal for a new one.
    pub fn add(&mut self, id: &str, name: &str, user: &str, at: &Location) -> &str {
        let claim = self.all.entry(id.to_owned()).or_insert_with(|| Claim {
            name: self.names.unique(name),
            users: IndexSet::new(),
            at: at.clone(),
        });
        claim.users.insert(user.to_owned());
        &claim.name
    }

    pub fn objects(&self, notes: &mut Notes) -> Vec<Json> {
        if !self.all.is_empty() {
            let names = list(self.all.values().map(|claim| &claim.name));
            notes.notice(format!(
                "claims that start empty, and keep their data until `kubectl delete pvc NAME`: {names}"
            ));
        }
        for claim in self.all.values().filter(|claim| claim.users.len() > 1) {
            let message = format!("{} share the claim {}", list(&claim.users), claim.name);
            let hint = "on a cluster with several nodes, make it ReadWriteMany";
            notes.warn("", &claim.at, &message, hint);
        }
        let object = |claim: &Claim| {
            json!({
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {"name": claim.name, "annotations": {"devloop.dev/keep": "true"}},
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": CLAIM_SIZE}}},
            })
        };
        self.all.values().map(object).collect()
    }
}
