//! The order of the output: `sortOptions`.

use super::field::Field;
use super::resource::{Resource, Type};
use crate::error::Result;

const FIRST: [&str; 22] = [
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
const LAST: [&str; 2] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// The group (listed first, unlisted or listed last), and the position within it.
type Rank = (u8, usize);

fn rank<S: AsRef<str>>(kind: &str, first: &[S], last: &[S]) -> Rank {
    let find = |list: &[S]| list.iter().rposition(|listed| listed.as_ref() == kind);
    find(last)
        .map(|at| (2, at))
        .or(find(first).map(|at| (0, at)))
        .unwrap_or((1, 0))
}

/// A tilde sorts what is missing after everything else.
fn or<'a>(text: &'a str, missing: &'a str) -> &'a str {
    if text.is_empty() { missing } else { text }
}

fn type_text(of: &Type) -> String {
    [
        or(&of.group, "~G"),
        or(&of.version, "~V"),
        or(&of.kind, "~K"),
    ]
    .join("_")
}

pub fn type_key(of: &Type) -> (Rank, String) {
    (rank(&of.kind, &FIRST, &LAST), type_text(of))
}

pub fn sort(resources: &mut [Resource], options: Field, keep_order: bool) -> Result<()> {
    let lists = options
        .get("legacySortOptions")
        .of(&["orderFirst", "orderLast"])?;
    match &*options.get("order").text()? {
        _ if !options.is_set() && keep_order => return Ok(()),
        _ if !options.is_set() => {}
        "legacy" => {}
        "fifo" if !lists.is_set() => return Ok(()),
        "fifo" => return Err(lists.error("`legacySortOptions` needs `order: legacy`")),
        _ => {
            return Err(options
                .get("order")
                .error("`sortOptions.order` must be `fifo` or `legacy`"));
        }
    }
    let (first, last) = (
        lists.get("orderFirst").texts()?,
        lists.get("orderLast").texts()?,
    );
    resources.sort_by_cached_key(|Resource { id, .. }| {
        let rank = if lists.is_set() {
            rank(&id.of.kind, &first, &last)
        } else {
            rank(&id.of.kind, &FIRST, &LAST)
        };
        // Real namespaces go before custom kinds that share the name.
        let is_namespace = id.of.kind == "Namespace" && id.of.group.is_empty() && rank.0 != 1;
        (
            rank,
            !is_namespace,
            type_text(&id.of),
            format!("{}|{}", or(&id.namespace, "~X"), or(&id.name, "~N")),
        )
    });
    Ok(())
}
