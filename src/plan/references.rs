//! The objects that a workload's pods name.

use serde_json::Value;

use super::is_workload;
use crate::manifest::ObjectId;

pub struct Reference {
    pub id: ObjectId,
    /// The pods can start without it.
    pub is_optional: bool,
}

/// Empty for an object that is no workload.
pub fn references(id: &ObjectId, body: &Value) -> Vec<Reference> {
    let places = [
        "/spec/jobTemplate/spec/template/spec",
        "/spec/template/spec",
        "/spec",
    ];
    let pod = places.iter().find_map(|place| body.pointer(place));
    let Some(pod) = pod.filter(|_| is_workload(id)) else {
        return Vec::new();
    };
    let account = match pod["serviceAccountName"].is_string() {
        true => "serviceAccountName",
        false => "serviceAccount",
    };
    let mut named = vec![("ServiceAccount", pod, account)];
    for volume in items(&pod["volumes"]) {
        named.push(("ConfigMap", &volume["configMap"], "name"));
        named.push(("Secret", &volume["secret"], "secretName"));
        named.push((
            "PersistentVolumeClaim",
            &volume["persistentVolumeClaim"],
            "claimName",
        ));
        for source in items(&volume["projected"]["sources"]) {
            named.push(("ConfigMap", &source["configMap"], "name"));
            named.push(("Secret", &source["secret"], "name"));
        }
    }
    for container in items(&pod["initContainers"]).chain(items(&pod["containers"])) {
        for source in items(&container["envFrom"]) {
            named.push(("ConfigMap", &source["configMapRef"], "name"));
            named.push(("Secret", &source["secretRef"], "name"));
        }
        for variable in items(&container["env"]) {
            named.push((
                "ConfigMap",
                &variable["valueFrom"]["configMapKeyRef"],
                "name",
            ));
            named.push(("Secret", &variable["valueFrom"]["secretKeyRef"], "name"));
        }
    }
    let reference = |kind, holder: &Value, field: &str, is_optional| {
        let name = holder[field].as_str().filter(|name| !name.is_empty())?;
        Some(Reference {
            id: ObjectId::new("", kind, &id.namespace, name),
            is_optional,
        })
    };
    let pull_secrets = items(&pod["imagePullSecrets"]);
    (named.into_iter())
        .filter_map(|(kind, holder, field)| {
            reference(kind, holder, field, holder["optional"] == true)
        })
        .chain(pull_secrets.filter_map(|secret| reference("Secret", secret, "name", true)))
        .collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
