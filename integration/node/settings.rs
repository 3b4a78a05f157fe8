//! From a pod's spec to a Docker container's settings. Nothing that widens its rights is carried over.

use serde_json::{Value, json};

use super::pod::Pod;
use super::{LABEL, Result, docker, items, text};

/// Uses the engine's own copy, and pulls only from a registry on this machine.
pub async fn find_image(image: &str) -> Result<()> {
    let inspect = async || docker::call("GET", &format!("/images/{image}/json"), Value::Null).await;
    let is_local = image.starts_with("localhost:") || image.starts_with("127.0.0.1:");
    if is_local && inspect().await.is_err() {
        docker::call(
            "POST",
            &format!("/images/create?fromImage={image}"),
            Value::Null,
        )
        .await?;
    }
    inspect().await.map(drop)
}

pub fn of_container(pod: &Pod, spec: &Value) -> Value {
    let variables =
        items(&spec["env"]).map(|it| format!("{}={}", text(&it["name"]), text(&it["value"])));
    json!({
        "Image": spec["image"],
        "Entrypoint": spec["command"],
        "Cmd": spec["args"],
        "WorkingDir": spec["workingDir"],
        "Env": Vec::from_iter(variables),
        "Hostname": pod.name().get(..63).unwrap_or(pod.name()),
        "Labels": {LABEL: pod.node.id, "io.kubernetes.pod.namespace": pod.namespace()},
        // The engine can stop following a log that it rotates.
        "HostConfig": {"LogConfig": {"Type": "local", "Config": {"max-size": "1g"}}},
    })
}
