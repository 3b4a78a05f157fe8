//! From a pod's spec to a Docker container's settings. Nothing that widens its rights is carried over.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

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

pub async fn of_container(pod: &Pod, spec: &Value) -> Result<Value> {
    let user = [spec, pod.spec()]
        .into_iter()
        .find_map(|it| it["securityContext"]["runAsUser"].as_u64());
    Ok(json!({
        "Image": spec["image"],
        "Entrypoint": spec["command"],
        "Cmd": spec["args"],
        "WorkingDir": spec["workingDir"],
        "Env": variables(pod, spec).await?,
        "User": user.map(|id| id.to_string()),
        "Hostname": pod.name().get(..63).unwrap_or(pod.name()),
        "Labels": {LABEL: pod.node.id, "io.kubernetes.pod.namespace": pod.namespace()},
        "HostConfig": {
            "ReadonlyRootfs": spec["securityContext"]["readOnlyRootFilesystem"] == true,
            "LogConfig": {"Type": "json-file"},
        },
    }))
}

async fn variables(pod: &Pod, spec: &Value) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for source in items(&spec["envFrom"]) {
        for (kind, field) in [("configmap", "configMapRef"), ("secret", "secretRef")] {
            let entries = data(pod, kind, &source[field]).await?.into_iter();
            all.extend(
                entries.map(|(key, value)| {
                    format!("{}{key}={}", text(&source["prefix"]), text(&value))
                }),
            );
        }
    }
    for variable in items(&spec["env"]) {
        let mut value = variable["value"].clone();
        for (kind, field) in [("ConfigMap", "configMapKeyRef"), ("Secret", "secretKeyRef")] {
            let reference = &variable["valueFrom"][field];
            let (key, name) = (text(&reference["key"]), text(&reference["name"]));
            match data(pod, &kind.to_lowercase(), reference)
                .await?
                .remove(key)
            {
                Some(found) => value = found,
                None if reference.is_null() || reference["optional"] == true => {}
                None => {
                    return Err(format!(
                        "couldn't find key {key} in {kind} {}/{name}",
                        pod.namespace()
                    )
                    .into());
                }
            }
        }
        all.push(format!("{}={}", text(&variable["name"]), text(&value)));
    }
    Ok(all)
}

/// The entries of the ConfigMap or Secret that `reference` names, if it names one.
pub async fn data(pod: &Pod, kind: &str, reference: &Value) -> Result<Map<String, Value>> {
    let Some(name) = reference["name"]
        .as_str()
        .or(reference["secretName"].as_str())
    else {
        return Ok(Map::new());
    };
    let found = pod
        .node
        .api
        .get(&format!(
            "/api/v1/namespaces/{}/{kind}s/{name}",
            pod.namespace()
        ))
        .await;
    if found.is_err() && reference["optional"] != true {
        return Err(format!("{kind} \"{name}\" not found").into());
    }
    let mut entries = found.unwrap_or_default()["data"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for value in entries.values_mut().filter(|_| kind == "secret") {
        *value = String::from_utf8_lossy(&BASE64_STANDARD.decode(text(value))?).into();
    }
    Ok(entries)
}
