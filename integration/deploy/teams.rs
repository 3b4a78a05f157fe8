//! Deployments that share a cluster leave each other alone, and data outlives mistakes.

use serde_json::json;

use super::fixtures::*;
use crate::support::{Exec, Project, Run, eventually};

fn in_stage(project: &Project, stage: &str, arguments: &str) -> Run {
    let mut command = project.command(arguments);
    command.env("STAGE", stage).run().succeeds()
}

fn record_name(project: &Project, namespace: &str) -> String {
    let records = project.list(&format!(
        "configmaps -l devloop.dev/inventory -n {namespace}"
    ));
    records[0]["metadata"]["name"].as_str().unwrap().to_owned()
}

#[test]
fn a_variable_in_a_path_tells_deployments_apart_within_one_namespace() {
    let project = Project::with_cluster();
    configure(&project, "'{{.STAGE}}.yaml', common.yaml", "");
    for name in ["live", "trial", "common"] {
        project.write(&format!("{name}.yaml"), config_map(name));
    }
    in_stage(&project, "live", RUN);
    in_stage(&project, "trial", RUN).never_says("pruned");
    let deleted = in_stage(&project, "trial", "delete")
        .says("deleted ConfigMap/trial")
        .says("kept ConfigMap/common: the deployment `STAGE=live");
    assert!(project.exists("configmap/live") && project.exists("configmap/common"));

    let name = record_name(&project, "@ID@");
    let choice = format!("delete --deployment {}", name.rsplit('-').next().unwrap());
    deleted.says(&choice);
    in_stage(&project, "trial", &choice).says("2 deleted");
    assert_eq!(records(&project), 0);
}

#[test]
fn a_namespace_that_the_manifests_have_left_is_not_pruned() {
    let project = project_of(&[
        &config_map("stays"),
        &config_map("old, namespace: @ID@-old"),
    ]);
    project.kubectl("create namespace @ID@-old").succeeds();
    project.devloop(RUN).succeeds();
    declare(&project, &[&config_map("stays"), &claim("data")]);
    project
        .devloop(RUN)
        .succeeds()
        .says("kept ConfigMap/old")
        .says("delete --leftovers");
    declare(&project, &[&config_map("stays")]);
    project
        .devloop("diff")
        .succeeds()
        .says("keep PersistentVolumeClaim/data")
        .says("it may hold data");
    project
        .devloop("delete --leftovers")
        .succeeds()
        .says("2 deleted");
    assert!(project.exists("configmap/stays") && !project.exists("configmap/old -n @ID@-old"));
}

#[test]
fn an_empty_file_prunes_nothing_until_it_is_removed() {
    let project = Project::with_cluster();
    configure(&project, "'k8s/*.yaml'", "");
    project
        .write("k8s/a.yaml", config_map("a"))
        .write("k8s/b.yaml", config_map("b"));
    project.devloop(RUN).succeeds();
    project.write("k8s/b.yaml", "");
    project
        .devloop(RUN)
        .succeeds()
        .says("kept ConfigMap/b: k8s/b.yaml is empty");
    let mut dev = project.start(DEV);
    dev.wait_for("kept ConfigMap/b");
    project.remove("k8s/b.yaml");
    dev.wait_for("pruned ConfigMap/b");
    dev.stop().succeeds();
}

#[test]
fn an_empty_template_prunes_nothing_from_its_release() {
    let project = project_of(&[&config_map("plain")]);
    configure(
        &project,
        "app.yaml",
        "deploy: {kubectl: {}, helm: {releases: [{name: shop, chartPath: chart}]}}",
    );
    project
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 0.1.0}",
        )
        .write("chart/templates/a.yaml", config_map("a"))
        .write("chart/templates/b.yaml", config_map("b"));
    project.devloop(RUN).succeeds();
    let before = uid(&project, "configmap/b");
    for _ in 0..2 {
        project.write("chart/templates/b.yaml", "");
        project
            .devloop(RUN)
            .succeeds()
            .says("kept ConfigMap/b: chart/templates/b.yaml is empty");
        project.write("chart/templates/b.yaml", config_map("b"));
        project.devloop(RUN).succeeds().never_says("pruned");
    }
    assert_eq!(uid(&project, "configmap/b"), before);
    project.remove("chart/templates/b.yaml");
    project.devloop(RUN).succeeds().says("pruned ConfigMap/b");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_its_writer_still_has_open_prunes_nothing() {
    let project = project_of(&[&config_map("a"), &config_map("b")]);
    project.devloop(RUN).succeeds();
    declare(&project, &[&config_map("a")]);
    let writer = std::fs::File::options()
        .append(true)
        .open(project.path("app.yaml"))
        .unwrap();
    for command in [RUN, "delete --leftovers"] {
        project
            .devloop(command)
            .succeeds()
            .says("kept ConfigMap/b: app.yaml is empty or still being written");
    }
    drop(writer);
    project.devloop(RUN).succeeds().says("pruned ConfigMap/b");
}

#[test]
fn what_a_remaining_workload_reads_is_pruned_only_after_it() {
    let reader = deployment(
        "reader",
        "replicas: 0,",
        "envFrom: [{configMapRef: {name: old}}],",
    );
    let project = project_of(&[&config_map("stays"), &config_map("old")]);
    project.devloop(RUN).succeeds();
    create(&project, &reader);
    declare(&project, &[&config_map("stays")]);
    project
        .devloop(RUN)
        .succeeds()
        .says("kept ConfigMap/old: Deployment/reader still uses it");
    project.kubectl("delete deployment/reader").succeeds();
    project.devloop(RUN).succeeds().says("pruned ConfigMap/old");
}

#[test]
fn a_renamed_service_gets_its_predecessors_node_port() {
    let door = |name, port: &str| {
        object(
            "v1",
            "Service",
            name,
            &format!("spec: {{type: NodePort, ports: [{{port: 80, nodePort: {port}}}]}}"),
        )
    };
    let project = project_of(&[&door("first", "0")]);
    project.devloop(RUN).succeeds();
    let port = project
        .field("service/first", "/spec/ports/0/nodePort")
        .to_string();
    declare(&project, &[&door("second", &port)]);
    let mut dev = project.start(DEV);
    dev.wait_for("created Service/second");
    dev.wait_for(IDLE);
    declare(&project, &[&door("third", &port)]);
    dev.wait_for("created Service/third");
    dev.stop().succeeds().never_says("already allocated");
}

#[test]
fn dev_takes_only_its_own_claims_along_and_force_replaces_none() {
    let project = project_of(&[&claim("earlier")]);
    project
        .devloop("plan")
        .succeeds()
        .says("Kept if no longer declared");
    project.devloop(RUN).succeeds();
    let earlier = uid(&project, "pvc/earlier");
    declare(&project, &[&claim("earlier"), &claim("own")]);
    let mut dev = project.start(DEV);
    dev.wait_for(IDLE);
    dev.stop()
        .succeeds()
        .says("deleted PersistentVolumeClaim/own")
        .says("kept PersistentVolumeClaim/earlier");
    declare(
        &project,
        &[&claim("earlier").replace("ReadWriteOnce", "ReadWriteMany")],
    );
    for command in ["diff", "run --force"] {
        project
            .devloop(command)
            .fails()
            .says("never replaces this object, since it may hold data");
    }
    assert_eq!(uid(&project, "pvc/earlier"), earlier);
}

#[test]
fn the_last_project_to_declare_an_object_deletes_it() {
    let project = project_of(&[&config_map("common")]);
    for id in ["one", "two"] {
        project
            .devloop(&format!("{RUN} --project-id @ID@-{id}"))
            .succeeds();
    }
    project
        .devloop("delete --project-id @ID@-one")
        .succeeds()
        .says("declares it too");
    assert!(project.exists("configmap/common"));
    project
        .devloop("delete --project-id @ID@-two")
        .succeeds()
        .says("deleted ConfigMap/common");
}

#[test]
fn a_damaged_record_stops_its_own_deployment_and_keeps_what_that_may_share() {
    let project = project_of(&[&config_map("own"), &config_map("common, namespace: @ID@")]);
    for person in ["north", "south"] {
        project
            .kubectl(&format!("create namespace @ID@-{person}"))
            .succeeds();
        project
            .devloop(&format!("{RUN} -n @ID@-{person}"))
            .succeeds();
    }
    let (name, patch) = (
        record_name(&project, "@ID@-north"),
        json!({"data": {"inventory.json": "oops"}}),
    );
    project
        .kubectl(&format!(
            "patch configmap {name} -n @ID@-north -p '{patch}'"
        ))
        .succeeds();
    project
        .devloop("run -n @ID@-north")
        .fails()
        .says("it is damaged");
    for _ in 0..2 {
        project
            .devloop("delete -n @ID@-south")
            .succeeds()
            .says("a teammate may use it too");
    }
    assert!(project.exists("configmap/common") && !project.exists("configmap/own -n @ID@-south"));
}

#[test]
fn delete_names_what_a_lost_record_listed() {
    let project = project_of(&[&config_map("declared"), &service("forgotten", 80)]);
    project.devloop(RUN).succeeds();
    project
        .kubectl("delete configmaps -l devloop.dev/inventory")
        .succeeds();
    declare(&project, &[&config_map("declared")]);
    project
        .devloop("delete")
        .succeeds()
        .says("deleted ConfigMap/declared")
        .says("kept Service/forgotten: it has the project's label");
}

#[test]
fn a_record_of_format_1_is_taken_over_only_if_it_shares_an_object() {
    let project = project_of(&[&config_map("stays"), &config_map("leaves"), &claim("data")]);
    let run = format!("{RUN} --project-id @ID@");
    project.devloop(&run).succeeds();
    project
        .kubectl("delete configmaps -l devloop.dev/inventory")
        .succeeds();
    let kind = |kind, names| json!({"group": "", "version": "v1", "kind": kind, "namespace": "@ID@", "names": names});
    let objects = [
        kind("ConfigMap", json!({"stays": "", "leaves": ""})),
        kind("PersistentVolumeClaim", json!({"data": ""})),
    ];
    let text = json!({"module": "", "profiles": [], "namespace": "@ID@", "objects": objects});
    let labels = json!({"devloop.dev/inventory": "true", "devloop.dev/project": "@ID@"});
    let old = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "old", "labels": labels},
        "data": {"format": "1", "inventory.json": text.to_string()},
    });
    create(&project, &old.to_string());

    declare(&project, &[&config_map("unrelated")]);
    project.devloop(&run).succeeds().never_says("pruned");
    assert!(project.exists("configmap/old"));

    declare(&project, &[&config_map("unrelated"), &config_map("stays")]);
    project
        .devloop(&run)
        .succeeds()
        .says("pruned ConfigMap/leaves")
        .says("kept PersistentVolumeClaim/data");
    let records = project.list("configmaps -l devloop.dev/inventory");
    assert!(
        records.len() == 1 && records[0]["data"]["format"] == "2",
        "{records:?}"
    );
    project
        .devloop("delete --project-id @ID@")
        .succeeds()
        .says("3 deleted");
}

#[test]
fn a_broken_webhook_on_config_maps_does_not_block_its_repair() {
    let webhook = |policy| {
        let rules =
            "[{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [configmaps]}]";
        let fields = format!(
            "webhooks: [{{name: check.example.com, failurePolicy: {policy}, sideEffects: None, admissionReviewVersions: [v1], \
             clientConfig: {{service: {{name: absent, namespace: @ID@}}}}, rules: {rules}, \
             namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: @ID@}}}}}}]"
        );
        object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "@ID@",
            &fields,
        )
    };
    let project = project_of(&[&webhook("Fail")]);
    let is_blocked = || {
        project
            .kubectl("create configmap probe --dry-run=server")
            .code
            != Some(0)
    };
    project.devloop(RUN).succeeds();
    eventually("the webhook to block", is_blocked);
    declare(&project, &[&service("new", 80), &webhook("Ignore")]);
    project
        .devloop(RUN)
        .succeeds()
        .says("webhook on ConfigMaps is down");
    eventually("the repair", || !is_blocked());
    project.devloop("delete").succeeds().says("2 deleted");
}
