//! Makes the Job of one container from a base manifest, overrides and variables.

use std::path::Path;

use serde_json::{Value, json};

use super::Variables;
use super::group::Member;
use crate::config::model::{Container, Text};
use crate::error::{Error, Result};
use crate::event::{Reporter, Task};
use crate::image::Images;
use crate::location::{Location, absolute};
use crate::yaml::Dialect;

/// How long a finished Job stays if devloop is killed. Any less, and a slow reader could lose its log.
const SECONDS_KEPT: u64 = 600;
/// The cluster ends a Job this long after its `timeout`, in case devloop is no longer there to.
const DEADLINE_MARGIN: u64 = 60;
/// The parts that devloop writes into, and whether each is a list.
const WRITTEN_PARTS: [(&str, bool); 6] = [
    ("/metadata", false),
    ("/metadata/labels", false),
    ("/spec", false),
    ("/spec/template", false),
    ("/spec/template/spec", false),
    ("/spec/template/spec/containers", true),
];

/// The Job, still without its name. The order of the steps is Skaffold's, in which only a check's
/// overrides can replace its container.
pub fn of(
    member: &Member,
    images: &Images,
    variables: &Variables,
    reporter: &Reporter,
) -> Result<Value> {
    let settings = member.job_settings();
    let is_set = |text: &&Text| !text.trim().is_empty();
    let path = settings.and_then(|it| it.job_manifest_path.as_ref().filter(is_set));
    let overrides = settings.and_then(|it| it.overrides.as_ref().filter(is_set));
    let mut job = match path {
        Some(path) => read_base(member, path).map_err(|error| error.at(&path.at))?,
        None => json!({"apiVersion": "batch/v1", "kind": "Job"}),
    };
    let written = &member.container.image;
    let image = (images.get(written)).map_or_else(|| written.to_string(), ToString::to_string);
    let is_check = matches!(member.task, Task::Verify(_));
    if is_check {
        set_container(&mut job, member.container, &image);
    }
    if let Some(overrides) = overrides {
        apply_overrides(&mut job, overrides).map_err(|error| error.at(&overrides.at))?;
    }
    if !is_check {
        set_container(&mut job, member.container, &image);
    }
    let containers = job["spec"]["template"]["spec"]["containers"].as_array_mut();
    for container in containers.into_iter().flatten() {
        for (name, value) in variables {
            set_variable(container, name, value);
        }
    }
    for field in limit_to_one_run(&mut job["spec"], member) {
        let warning = Error::new(format!("`{field}` has no effect: a failure is not retried"));
        let at = settings.map_or(&member.container.name.at, |it| &it.at);
        reporter.warn(warning.about(member.name).at(at));
    }
    Ok(job)
}

fn read_base(member: &Member, written: &str) -> Result<Value> {
    // Skaffold looks in the working directory even for a required module.
    let path = match absolute(Path::new(written)) {
        path if !member.module.native && path.exists() => path,
        _ => member.module.path(written),
    };
    let text = crate::text::read(&path)?;
    let file = Location::of_file(&path).with_text(&text);
    let mut documents = crate::manifest::documents(&text, &file)?;
    documents.retain(|document| !document.is_null());
    let [document] = &documents[..] else {
        let message = format!("expected one Job, found {} documents", documents.len());
        return Err(Error::new(message).at(documents.get(1).map_or(&file, |it| &it.at)));
    };
    let job = document.to_json(Dialect::Kubectl)?;
    check_shape(&job).map_err(|error| error.at(&document.at))?;
    Ok(job)
}

fn apply_overrides(job: &mut Value, overrides: &str) -> Result<()> {
    let patch = serde_json::from_str(overrides).map_err(|error| {
        Error::new(format!("`overrides` is not JSON: {error}"))
            .hint(r#"write a merge patch such as '{"spec": {"activeDeadlineSeconds": 60}}'"#)
    })?;
    merge(job, patch);
    check_shape(job).map_err(|error| error.about("after `overrides`"))
}

/// A JSON merge patch, as in RFC 7386.
fn merge(target: &mut Value, patch: Value) {
    let Value::Object(changes) = patch else {
        *target = patch;
        return;
    };
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => serde_json::Map::new(),
    };
    for (name, change) in changes {
        match change {
            Value::Null => drop(fields.shift_remove(&name)),
            change => merge(fields.entry(name).or_insert(Value::Null), change),
        }
    }
    *target = fields.into();
}

/// The server checks the rest.
fn check_shape(job: &Value) -> Result<()> {
    if job["apiVersion"] != "batch/v1" || job["kind"] != "Job" {
        return Err(
            Error::new("this is not a Job").hint("it needs `apiVersion: batch/v1` and `kind: Job`")
        );
    }
    let check = |value: &Value, name: &str, is_list: bool| match (value, is_list) {
        (Value::Null, _) | (Value::Object(_), false) => Ok(()),
        (Value::Array(items), true) if items.iter().all(Value::is_object) => Ok(()),
        (_, true) => Err(Error::new(format!("`{name}` must be a list of maps"))),
        (_, false) => Err(Error::new(format!("`{name}` must be a map"))),
    };
    for (pointer, is_list) in WRITTEN_PARTS {
        let value = job.pointer(pointer).unwrap_or(&Value::Null);
        check(value, &pointer[1..].replace('/', "."), is_list)?;
    }
    let containers = job["spec"]["template"]["spec"]["containers"].as_array();
    (containers.into_iter().flatten()).try_for_each(|it| check(&it["env"], "env", true))
}

/// Of the base's containers only the one of the same name stays, so that one file can serve several.
fn set_container(job: &mut Value, container: &Container, image: &str) {
    let containers = &mut job["spec"]["template"]["spec"]["containers"];
    let mut known = containers.as_array().into_iter().flatten();
    let base = known.find(|it| it["name"] == *container.name.as_str());
    let mut own = base.cloned().unwrap_or_default();
    own["name"] = json!(container.name.as_str());
    own["image"] = json!(image);
    own["command"] = json!(container.command);
    own["args"] = json!(container.args);
    for variable in &container.env {
        set_variable(&mut own, &variable.name, &variable.value);
    }
    *containers = json!([own]);
}

fn set_variable(container: &mut Value, name: &str, value: &str) {
    let mut all = container["env"].as_array().cloned().unwrap_or_default();
    let variable = json!({"name": name, "value": value});
    match all.iter_mut().rfind(|it| it["name"] == name) {
        // A value with `$(NAME)` may build on the earlier one.
        Some(earlier) if !value.contains("$(") => *earlier = variable,
        _ => all.push(variable),
    }
    container["env"] = all.into();
}

/// Also lets the cluster end and remove the Job by itself. Gives the fields that asked for retries.
fn limit_to_one_run(spec: &mut Value, member: &Member) -> Vec<&'static str> {
    let set = |field: &mut Value, value: Value| {
        let before = std::mem::replace(field, value);
        !before.is_null() && before != *field
    };
    let mut overruled = Vec::new();
    if set(&mut spec["backoffLimit"], json!(0)) {
        overruled.push("backoffLimit");
    }
    if set(
        &mut spec["template"]["spec"]["restartPolicy"],
        json!("Never"),
    ) {
        overruled.push("restartPolicy");
    }
    let kept = spec["ttlSecondsAfterFinished"].as_u64().unwrap_or_default();
    spec["ttlSecondsAfterFinished"] = json!(kept.max(SECONDS_KEPT));
    if let Some(timeout) = member.timeout
        && spec["activeDeadlineSeconds"].is_null()
    {
        let seconds = timeout.as_secs().saturating_add(DEADLINE_MARGIN);
        spec["activeDeadlineSeconds"] = json!(seconds.min(i32::MAX as u64));
    }
    overruled
}
