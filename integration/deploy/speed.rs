//! The requests that speed rests on. Times are for the benchmarks.

use super::fixtures::*;
use crate::support::{Project, Request};

fn many(count: usize) -> Project {
    let objects: Vec<_> = (0..count)
        .map(|index| config_map(&format!("settings-{index}")))
        .collect();
    project_of(&objects.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn an_unchanged_run_writes_nothing_yet_repairs_drift() {
    let project = many(20);
    project.devloop(RUN).succeeds();
    let proxy = project.proxy();
    project.devloop(RUN).succeeds().says("20 unchanged");
    assert!(proxy.request_count() <= 3 && !proxy.requests().iter().any(Request::is_write));

    project
        .kubectl(r#"patch configmap/settings-1 -p '{"data": {"colour": "pink"}}'"#)
        .succeeds();
    project
        .kubectl(r#"patch configmap/settings-2 -p '{"data": {"colour": null}}'"#)
        .succeeds();
    project.kubectl("delete configmap/settings-3").succeeds();
    project
        .kubectl("annotate configmap/settings-4 note=harmless")
        .succeeds();
    project
        .devloop(RUN)
        .succeeds()
        .says("1 created, 2 changed, 17 unchanged");
    assert!(
        project
            .list("configmaps")
            .iter()
            .filter(|found| found["data"]["colour"] == "red")
            .count()
            == 20
    );
}

#[test]
fn a_scaled_deployment_is_put_back() {
    let project = project_of(&[&deployment("web", "replicas: 1,", "")]);
    project.devloop(RUN).succeeds();
    project
        .kubectl("scale deployment/web --replicas 3")
        .succeeds();
    project.devloop(RUN).succeeds();
    assert_eq!(project.field("deployment/web", "/spec/replicas"), 1);
}

#[test]
fn an_edit_in_dev_is_one_request() {
    let project = many(20);
    let proxy = project.proxy();
    let mut dev = project.start(&format!("{DEV} --tail=false"));
    dev.wait_for(IDLE);
    let before = proxy.request_count();
    project.write(
        "app.yaml",
        project.read("app.yaml").replacen("red", "blue", 1),
    );
    dev.wait_for("1 changed, 19 unchanged");
    assert_eq!(proxy.request_count() - before, 1);
}
