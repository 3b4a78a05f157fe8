//! `devloop status`, and what the page is told of saves, events and the exit.

use serde_json::json;

use super::*;
use crate::support::{Exec, eventually};

/// Checks as much of JSON Schema as the published one uses. A field that it lacks is a fault too.
fn check(value: &Value, schema: &Value, root: &Value) {
    if let Some(path) = schema["$ref"].as_str() {
        return check(value, root.pointer(&path[1..]).unwrap(), root);
    }
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    assert!(
        schema["type"].to_string().contains(kind),
        "{value} is no {schema}"
    );
    assert!(
        schema["enum"]
            .as_array()
            .is_none_or(|all| all.contains(value)),
        "{value}"
    );
    for item in value.as_array().into_iter().flatten() {
        check(item, &schema["items"], root);
    }
    if let Some(fields) = value.as_object() {
        assert_eq!(json!(Vec::from_iter(fields.keys())), schema["required"]);
        for (name, field) in fields {
            check(field, &schema["properties"][name], root);
        }
    }
}

#[test]
fn it_follows_its_schema_with_a_dev_and_reads_the_cluster_without_one() {
    let project = shop();
    let schema = project.devloop("schema status").succeeds().json();
    let status = || {
        let mut command = project.command("status -o json");
        let status = command
            .current_dir(project.path("k8s"))
            .run()
            .succeeds()
            .json();
        check(&status, &schema, &schema);
        let services = status["services"].as_array().unwrap().iter();
        let rows = services.map(|it| json!([it["name"], it["state"], it["objects"]]));
        (status["source"].clone(), rows.collect::<Value>())
    };
    assert_eq!(status(), (json!("cluster"), json!([])));
    let dev = start(&project, "--cleanup=false");
    let mut rows = json!([
        ["api", "ready", ["Deployment/api", "ConfigMap/api"]],
        ["web", "ready", ["Deployment/web", "ConfigMap/web"]],
        ["project", "ready", ["ConfigMap/paint"]],
    ]);
    assert_eq!(status(), (json!("dev"), rows.clone()));
    project.write("k8s/paint.yaml", "a: [\n");
    project.devloop("wait").exits(1);
    rows[2][1] = json!("failed");
    assert_eq!(status().1, rows);
    let table = project.devloop("status").succeeds();
    table.says_in_order(&[
        "SERVICE",
        "project  failed",
        "api ",
        "0/0 ready",
        "k8s/paint.yaml:",
    ]);
    dev.stop();

    project.kubectl("delete configmap/paint").succeeds();
    rows[2][1] = json!("waiting");
    assert_eq!(status(), (json!("cluster"), rows));
    project
        .devloop("status")
        .succeeds()
        .says("deleted ConfigMap/paint");
    project
        .devloop("status -n default")
        .succeeds()
        .says("nothing of this project");
}

#[test]
fn a_save_has_its_timeline_and_its_diff_with_secrets_masked_at_no_cost_in_requests() {
    let project = shop();
    let secret = |word: &str| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: key}}, stringData: {{word: {word}}}}}"
        )
    };
    project.write("k8s/secret.yaml", secret("first-sesame"));
    let proxy = project.proxy();
    let _dev = start(&project, "--status-check=false");
    let before = proxy.request_count();
    set(&project, "web", "blue");
    project.devloop("wait").succeeds();
    let requests = proxy.requests_after(before);
    assert_eq!(
        requests
            .iter()
            .filter(|it| it.path.contains("configmaps/"))
            .count(),
        1
    );
    project.write("k8s/secret.yaml", secret("second-sesame"));
    project.devloop("wait").succeeds();

    let saves = get(&project, "/v1/saves?services=web");
    let save = &saves[0];
    assert_eq!(
        [&save["files"][0], &save["state"]],
        ["k8s/web.yaml", "ready"]
    );
    let steps = save["steps"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(steps.map(|it| &it["type"])),
        ["watch", "render", "deploy"]
    );
    let diff = save["changes"][0]["diff"].as_str().unwrap();
    assert!(diff.contains("-  key: red\n+  key: blue"), "{diff}");
    let all = get(&project, "/v1/saves").to_string();
    assert!(
        all.contains("*** (after)") && !all.contains("sesame"),
        "{all}"
    );
}

#[test]
fn the_preview_of_the_exit_is_what_then_happens_and_events_go_by_service() {
    let project = shop();
    project.kubectl("create configmap paint").succeeds();
    let dev = start(&project, "--status-check=false");
    project.edit("k8s/web-pods.yaml", "replicas: 0", "replicas: 1");
    eventually("an event", || {
        get(&project, "/v1/events?services=web")
            .to_string()
            .contains("SuccessfulCreate")
    });
    assert!(
        !get(&project, "/v1/events?services=api")
            .to_string()
            .contains("web")
    );

    let preview = get(&project, "/v1/exit");
    let outcomes = preview.as_array().unwrap();
    let kept = Vec::from_iter(outcomes.iter().filter(|it| it["reason"].is_string()));
    assert_eq!((outcomes.len(), kept.len()), (5, 1), "{preview}");
    assert!(project.exists("deployment/web"));
    dev.stop().never_says("dry run");
    for outcome in outcomes {
        let is_gone = !project.exists(outcome["object"].as_str().unwrap());
        assert_eq!(outcome["deleted"], is_gone, "{outcome}");
    }
}
