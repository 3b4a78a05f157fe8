//! A service's Deployment or Job.

use serde_json::{Value as Json, json};

use super::mounts::Mounts;
use super::network::listed_ports;
use super::service::{Restart, Service};

/// `process` has the fields of [`super::environment::process`].
pub fn workload(service: &Service, image: &str, mut process: Json, mounts: Mounts) -> Json {
    let name = &service.label;
    let ports = listed_ports(service).into_iter().map(|(number, protocol)| {
        json!({"containerPort": number, "protocol": (protocol != "TCP").then_some(protocol)})
    });
    let probe = process["readinessProbe"].take();
    let container = joined([
        json!({"name": name, "image": image}),
        process,
        json!({"ports": Json::from_iter(ports), "volumeMounts": mounts.volume_mounts}),
        json!({"readinessProbe": probe}),
        service.container.clone(),
    ]);
    let pod = joined([
        // Variables such as `DB_PORT=tcp://10.0.0.1:5432` would replace a program's own defaults.
        json!({"enableServiceLinks": false, "restartPolicy": service.is_job.then_some("Never")}),
        service.pod.clone(),
        json!({"containers": [container], "volumes": mounts.volumes}),
    ]);
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    if service.is_job {
        return json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name},
            "spec": {"backoffLimit": (service.restart == Restart::Never).then_some(0), "template": template},
        });
    }
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": service.replicas,
            // Two versions of a database must not have its files open at once.
            "strategy": {"type": mounts.has_claim.then_some("Recreate")},
            "selector": {"matchLabels": {"app": name}},
            "template": template,
        },
    })
}

/// One map with the fields of all, in order.
pub fn joined(maps: impl IntoIterator<Item = Json>) -> Json {
    let maps = maps.into_iter().filter_map(|map| match map {
        Json::Object(fields) => Some(fields),
        _ => None,
    });
    Json::from_iter(maps.flatten().filter(|(_, value)| !value.is_null()))
}
