//! What leaves the manifests leaves the cluster, and nothing else does.

use super::fixtures::*;
use crate::support::Project;

#[test]
fn only_what_devloop_created_is_pruned() {
    let project = project_of(&[
        &config_map("stays"),
        &service("leaves", 80),
        &config_map("theirs"),
    ]);
    create(&project, &config_map("theirs"));
    create(&project, &config_map("bystander"));
    project.devloop(RUN).succeeds();
    let stays = uid(&project, "configmap/stays");
    declare(&project, &[&config_map("stays")]);
    project
        .devloop(RUN)
        .succeeds()
        .says("pruned Service/leaves")
        .says("kept ConfigMap/theirs: it existed before");
    assert!(
        !project.exists("service/leaves")
            && project.exists("configmap/theirs")
            && project.exists("configmap/bystander")
    );
    assert_eq!(uid(&project, "configmap/stays"), stays);
    project.devloop(RUN).succeeds().never_says("theirs");
}

#[test]
fn what_may_hold_data_is_named_and_left_for_delete() {
    let project = project_of(&[
        &config_map("stays"),
        &claim("data"),
        &kettle_definition(),
        &namespace("@ID@-app"),
    ]);
    project.devloop(RUN).succeeds();
    declare(&project, &[&config_map("stays")]);
    project
        .devloop(RUN)
        .succeeds()
        .says("kept PersistentVolumeClaim/data")
        .says("3 kept");
    assert!(
        project.exists("pvc/data")
            && project.exists(KETTLE_CRD)
            && project.exists("namespace/@ID@-app")
    );
    project.devloop("delete").succeeds().says("4 deleted");
}

#[test]
fn nothing_is_pruned_after_a_failure() {
    let project = project_of(&[&config_map("old")]);
    project.devloop(RUN).succeeds();
    declare(&project, &[&service("high", 70_000)]);
    project.devloop("run --continue-on-error").fails();
    assert!(project.exists("configmap/old"));
}

#[test]
fn an_object_made_anew_by_someone_else_is_theirs() {
    let project = project_of(&[&config_map("stays"), &config_map("swapped")]);
    project.devloop(RUN).succeeds();
    project.kubectl("delete configmap/swapped").succeeds();
    create(&project, &config_map("swapped"));
    project.devloop(RUN).succeeds();
    project
        .devloop("delete")
        .succeeds()
        .says("kept ConfigMap/swapped");
    assert!(project.exists("configmap/swapped"));
}

fn modules(project: &Project, names: &[&str]) {
    let module = |name| {
        format!(
            "apiVersion: skaffold/v4beta11\nkind: Config\nmetadata: {{name: {name}}}\nmanifests: {{rawYaml: [{name}.yaml]}}\ndeploy: {{kubectl: {{}}}}\n"
        )
    };
    project.write(
        "skaffold.yaml",
        names.iter().map(module).collect::<Vec<_>>().join("---\n"),
    );
}

#[test]
fn modules_keep_to_their_own_objects() {
    let project = Project::with_cluster();
    modules(&project, &["web", "db"]);
    let both = |one: &str, other: &str| [config_map(one), config_map(other)].join("\n---\n");
    project
        .write("web.yaml", both("web", "moves"))
        .write("db.yaml", config_map("db"));
    project.devloop(RUN).succeeds();
    let moves = uid(&project, "configmap/moves");
    project
        .devloop("run -m web")
        .succeeds()
        .never_says("pruned");

    project
        .write("web.yaml", config_map("web"))
        .write("db.yaml", both("db", "moves"));
    project.devloop(RUN).succeeds().never_says("pruned");
    project
        .devloop("delete -m web")
        .succeeds()
        .says("1 deleted");
    assert_eq!(uid(&project, "configmap/moves"), moves);

    modules(&project, &["web"]);
    project.devloop(RUN).succeeds().says("1 created, 2 pruned");
    assert_eq!(records(&project), 1);
}

#[test]
fn profiles_and_namespaces_are_separate_deployments() {
    let project = project_of(&[&config_map("base")]);
    configure(
        &project,
        "app.yaml",
        "profiles: [{name: tools, manifests: {rawYaml: [tools.yaml]}}]",
    );
    project.write("tools.yaml", config_map("tools"));
    project.kubectl("create namespace @ID@-other").succeeds();
    for flags in ["", "-p tools", "-n @ID@-other"] {
        project
            .devloop(&format!("run {flags}"))
            .succeeds()
            .says("1 created")
            .never_says("pruned");
    }
    project
        .devloop("delete")
        .succeeds()
        .says("1 deleted")
        .says("-p tools")
        .says(&project.expand("-n @ID@-other"));
    assert!(project.exists("configmap/tools") && project.exists("configmap/base -n @ID@-other"));
    project.devloop("delete --all").succeeds().says("2 deleted");
    assert_eq!(records(&project), 0);
}
