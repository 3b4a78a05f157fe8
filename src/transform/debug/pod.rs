//! The changes to a workload around its containers: replicas, probes, helpers and the annotation.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{Debugging, Runtime, annotation, container};
use crate::error::Error;
use crate::image::{Images, Reference};
use crate::manifest::Object;

const PROBE_TIMEOUTS: &str = "debug.cloud.google.com/probe-timeouts";
const DEFAULT_PROBE_SECONDS: i64 = 600;
const VOLUME: &str = "debugging-support-files";

/// `None` if the object stays as it is.
pub fn rewrite_workload(
    object: &Object,
    debugging: &Debugging,
    warnings: &mut Vec<Error>,
) -> Option<Object> {
    // Delve outlives its program, so the release would wait for the hook for ever.
    if object.body["metadata"]["annotations"]["helm.sh/hook"].is_string() {
        return None;
    }
    let Some(path) = pod_path(object) else {
        if runs_built_image(&object.body, debugging) {
            let reason = "it is not debugged: only Pods, Jobs and built-in controllers of pods are";
            warnings.push(Error::new(reason));
        }
        return None;
    };
    let mut changed = object.clone();
    let pod = changed.body.pointer_mut(path)?;
    if !is_well_formed(pod) {
        return None;
    }
    match pod["metadata"]["annotations"][annotation::NAME].as_str() {
        None => rewrite_containers(pod, debugging, warnings),
        Some(text) => {
            if let Err(error) = serde_json::from_str::<annotation::Containers>(text) {
                let subject = format!("it is not debugged: cannot read `{}`", annotation::NAME);
                warnings.push(Error::new(error.to_string()).about(subject));
            }
        }
    }
    lengthen_probes(pod, warnings);
    if changed.body == object.body {
        return None;
    }
    // With more, requests would go to pods that no debugger is attached to.
    let replicas = changed.body.pointer_mut("/spec/replicas");
    if let Some(replicas) = replicas.filter(|it| it.is_number()) {
        *replicas = 1.into();
    }
    Some(changed)
}

/// The images of all containers that could be debugged, each as an artifact of its own name.
pub fn images_in(objects: &[Object]) -> Images {
    let pods = objects
        .iter()
        .filter_map(|it| it.body.pointer(pod_path(it)?));
    let containers = pods.filter_map(|pod| pod["spec"]["containers"].as_array());
    let names = containers.flatten().filter_map(|it| it["image"].as_str());
    let parsed = names.filter_map(|name| Some((name.to_owned(), Reference::parse(name).ok()?)));
    parsed.collect()
}

/// Where the pod or its template is, in a kind that is debugged.
fn pod_path(object: &Object) -> Option<&'static str> {
    match (&*object.id.group, &*object.id.kind) {
        ("", "Pod") => Some(""),
        ("", "ReplicationController")
        | ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
        | ("batch", "Job") => Some("/spec/template"),
        _ => None,
    }
}

/// The list under `key`, made if it is missing. `holder` is a map.
pub fn list<'a>(holder: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
    let field = &mut holder[key];
    if !field.is_array() {
        *field = json!([]);
    }
    field.as_array_mut().expect("it has just been made a list")
}

/// Whether every field that is edited has its proper shape. The API server explains any other.
fn is_well_formed(pod: &Value) -> bool {
    let is_map = |value: &Value| value.is_null() || value.is_object();
    let is_list = |value: &Value, is_item: fn(&Value) -> bool| {
        value.is_null() || value.as_array().is_some_and(|it| it.iter().all(is_item))
    };
    let is_container = |container: &Value| {
        let maps = ["env", "ports", "volumeMounts"].map(|key| &container[key]);
        container.is_object()
            && maps.iter().all(|it| is_list(it, Value::is_object))
            && is_list(&container["command"], Value::is_string)
            && is_list(&container["args"], Value::is_string)
    };
    let spec = &pod["spec"];
    is_map(&pod["metadata"])
        && is_map(&pod["metadata"]["annotations"])
        && is_list(&spec["volumes"], Value::is_object)
        && is_list(&spec["initContainers"], Value::is_object)
        && (spec["containers"].as_array()).is_some_and(|all| all.iter().all(is_container))
}

fn runs_built_image(value: &Value, debugging: &Debugging) -> bool {
    let is_built = |image: &str| debugging.images.contains_key(image);
    let within = |inner| runs_built_image(inner, debugging);
    match value {
        Value::Array(items) => items.iter().any(within),
        Value::Object(fields) => {
            value["image"].as_str().is_some_and(is_built) || fields.values().any(within)
        }
        _ => false,
    }
}

fn rewrite_containers(pod: &mut Value, debugging: &Debugging, warnings: &mut Vec<Error>) {
    let (mut debugged, mut helpers) = (annotation::Containers::new(), BTreeSet::new());
    let mount = json!({"name": VOLUME, "mountPath": "/dbg"});
    let containers = list(&mut pod["spec"], "containers");
    for index in 0..containers.len() {
        let text = |field: &str| containers[index][field].as_str().unwrap_or_default();
        let name = text("name").to_owned();
        let Some(image) = debugging.images.get(text("image")) else {
            tracing::info!("container {name} is not debugged: devloop did not build its image");
            continue;
        };
        let taken = declared_ports(containers);
        match container::rewrite(&containers[index], image, &debugging.settings, &taken) {
            Ok(mut done) => {
                if let Some(helper) = done.helper {
                    list(&mut done.container, "volumeMounts").push(mount.clone());
                    helpers.insert(helper);
                }
                let about = |warning: Error| warning.about(format_args!("container {name}"));
                warnings.extend(done.warnings.into_iter().map(about));
                containers[index] = done.container;
                debugged.insert(name, done.annotation);
            }
            Err(reason) => warnings.push(reason.about(format!("container {name} is not debugged"))),
        }
    }
    if !helpers.is_empty() {
        let installer = |runtime: &Runtime| {
            json!({
                "name": format!("install-{runtime}-debug-support"),
                "image": format!("{}/{runtime}", debugging.settings.registry),
                "volumeMounts": [mount],
            })
        };
        list(&mut pod["spec"], "initContainers").extend(helpers.iter().map(installer));
        list(&mut pod["spec"], "volumes").push(json!({"name": VOLUME, "emptyDir": {}}));
    }
    if !debugged.is_empty() {
        pod["metadata"]["annotations"][annotation::NAME] = json!(debugged).to_string().into();
    }
}

fn declared_ports(containers: &[Value]) -> Vec<u16> {
    let ports = containers.iter().filter_map(|it| it["ports"].as_array());
    let number = |port: &Value| u16::try_from(port["containerPort"].as_u64()?).ok();
    ports.flatten().filter_map(number).collect()
}

/// A program that stands at a breakpoint answers no probe, and the kubelet would kill it.
fn lengthen_probes(pod: &mut Value, warnings: &mut Vec<Error>) {
    let debugged = annotation::of(pod);
    let seconds = match pod["metadata"]["annotations"][PROBE_TIMEOUTS].as_str() {
        Some("skip") => return,
        None => DEFAULT_PROBE_SECONDS,
        Some(text) => text.parse::<SignedDuration>().map_or_else(
            |_| {
                let message = format!("`{PROBE_TIMEOUTS}` is ignored: `{text}` is not a time");
                warnings.push(Error::new(message).hint("write it like 5m, or `skip`"));
                DEFAULT_PROBE_SECONDS
            },
            |time| time.as_secs(),
        ),
    };
    for container in list(&mut pod["spec"], "containers") {
        if !debugged.contains_key(container["name"].as_str().unwrap_or_default()) {
            continue;
        }
        for kind in ["livenessProbe", "readinessProbe", "startupProbe"] {
            let probe = container.get_mut(kind);
            if let Some(probe) = probe.filter(|it| it["httpGet"].is_object())
                && probe["timeoutSeconds"].as_i64().unwrap_or(0) < seconds
            {
                probe["timeoutSeconds"] = seconds.into();
            }
        }
    }
}
