//! Permissions as values: those that are needed, and those that were denied. No I/O.

use std::collections::{BTreeMap, BTreeSet};

/// What a permission is needed for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Apply,
    Inventory,
    Releases,
    Cleanup,
    Rollouts,
    Logs,
    Exec,
    Forwards,
}

/// The user may use none of these verbs on any of these resources.
pub struct Denial {
    pub purpose: Purpose,
    /// Empty for cluster-wide resources.
    pub namespace: String,
    pub verbs: Vec<&'static str>,
    /// As kubectl spells them, such as `deployments.apps` or `pods/log`.
    pub resources: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
    pub namespace: String,
    pub group: String,
    /// With any subresource after a `/`.
    pub resource: String,
    pub verb: &'static str,
}

#[derive(Default)]
pub struct Needs(pub BTreeSet<(Purpose, Permission)>);

impl Needs {
    pub fn add(
        &mut self,
        purpose: Purpose,
        verbs: &[&'static str],
        resource: (&str, &str),
        namespace: &str,
    ) {
        let (group, resource) = resource;
        self.0.extend(verbs.iter().map(|&verb| {
            let (namespace, group, resource) = (namespace.into(), group.into(), resource.into());
            (
                purpose,
                Permission {
                    namespace,
                    group,
                    resource,
                    verb,
                },
            )
        }));
    }

    pub fn add_for_pods(&mut self, namespace: &str, uses_exec: bool) {
        for resource in [("", "pods"), ("", "events"), ("apps", "replicasets")] {
            self.add(Purpose::Rollouts, &["list", "watch"], resource, namespace);
        }
        self.add(Purpose::Logs, &["get"], ("", "pods/log"), namespace);
        // A WebSocket is a `get`, and newer servers ask for `create` as well.
        let connect = ["get", "create"];
        self.add(
            Purpose::Forwards,
            &connect,
            ("", "pods/portforward"),
            namespace,
        );
        if uses_exec {
            self.add(Purpose::Exec, &connect, ("", "pods/exec"), namespace);
        }
    }
}

/// Joins the resources that lack the same verbs, so that a role for one denial grants no more.
pub fn merged(denied: impl Iterator<Item = (Purpose, Permission)>) -> Vec<Denial> {
    let mut by_resource = BTreeMap::<_, Vec<_>>::new();
    for (purpose, it) in denied {
        let resource = format!("{}.{}", it.resource, it.group);
        let key = (
            purpose,
            it.namespace,
            resource.trim_end_matches('.').to_owned(),
        );
        by_resource.entry(key).or_default().push(it.verb);
    }
    let mut by_verbs = BTreeMap::<_, Vec<_>>::new();
    for ((purpose, namespace, resource), verbs) in by_resource {
        by_verbs
            .entry((purpose, namespace, verbs))
            .or_default()
            .push(resource);
    }
    let denial = |((purpose, namespace, verbs), resources)| Denial {
        purpose,
        namespace,
        verbs,
        resources,
    };
    by_verbs.into_iter().map(denial).collect()
}
