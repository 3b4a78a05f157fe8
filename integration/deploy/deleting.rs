//! `delete` removes exactly what was created.

use super::fixtures::*;
use crate::support::{Exec, Project, eventually};

#[test]
fn what_existed_before_is_named_and_left_until_adopted() {
    let project = project_of(&[
        &namespace("@ID@"),
        &config_map("mine"),
        &config_map("theirs"),
    ]);
    create(&project, &config_map("theirs"));
    for _ in 0..2 {
        project.devloop(RUN).succeeds();
    }
    project
        .devloop("delete")
        .succeeds()
        .says(&project.expand("kept Namespace/@ID@: it existed before"))
        .says("kept ConfigMap/theirs")
        .says("--adopt");
    assert!(project.exists("configmap/theirs") && !project.exists("configmap/mine"));
    assert_eq!(records(&project), 0);

    declare(&project, &[&config_map("theirs")]);
    project.devloop("run --adopt").succeeds();
    project
        .devloop("delete")
        .succeeds()
        .says("deleted ConfigMap/theirs");
    create(&project, &config_map("theirs"));
    project
        .devloop("delete --adopt")
        .succeeds()
        .says("deleted ConfigMap/theirs");
}

#[test]
fn the_clusters_own_namespaces_are_never_adopted() {
    let project = project_of(&[&namespace("kube-public")]);
    project
        .devloop("delete --adopt --dry-run")
        .succeeds()
        .says("kept Namespace/kube-public");
}

#[test]
fn a_dry_run_writes_nothing() {
    let project = project_of(&[&config_map("settings"), &namespace("@ID@-app")]);
    project.devloop(RUN).succeeds();
    let proxy = project.proxy();
    project
        .devloop("delete --dry-run")
        .succeeds()
        .says("ConfigMap/settings")
        .says(&project.expand("Namespace/@ID@-app"))
        .says("nothing was deleted");
    assert!(!proxy.requests().iter().any(|request| request.is_write()));
    project.devloop("delete").succeeds();
}

#[test]
fn broken_manifests_do_not_stop_it_and_a_broken_config_needs_the_id() {
    let project = project_of(&[&config_map("settings")]);
    project.devloop(RUN).succeeds();
    project.write("app.yaml", "oops: [never closed");
    project
        .devloop("delete")
        .succeeds()
        .says("deleted ConfigMap/settings");

    declare(&project, &[&config_map("settings")]);
    let run = project.devloop("run --events json").succeeds();
    let target = run
        .stdout
        .lines()
        .find(|line| line.contains(r#""project""#));
    let target: serde_json::Value = serde_json::from_str(target.unwrap()).unwrap();
    project.write("skaffold.yaml", "oops: [never closed");
    project.devloop("delete").fails().says("--project-id");
    project
        .devloop(&format!("delete --project-id {}", target["project"]))
        .succeeds()
        .says("deleted ConfigMap/settings");
}

#[test]
fn another_checkout_deletes_it() {
    let project = project_of(&[&config_map("settings")]);
    for step in [
        "init -q",
        "add .",
        "commit -qm Start",
        "clone -q . ../second",
    ] {
        project.git(step);
    }
    project.write("app.yaml", config_map("uncommitted"));
    project.devloop(RUN).succeeds();
    project
        .command("delete")
        .current_dir(project.path("../second"))
        .run()
        .succeeds()
        .says("deleted ConfigMap/uncommitted");
}

#[test]
fn two_unnamed_projects_in_folders_of_one_name_stay_apart() {
    let project = Project::with_cluster();
    let within = |folder: &str, arguments| {
        project
            .command(arguments)
            .current_dir(project.path(&format!("{folder}/app")))
            .run()
            .succeeds()
    };
    for folder in ["shop", "blog"] {
        project.write(
            &format!("{folder}/app/skaffold.yaml"),
            "apiVersion: skaffold/v4beta11\nkind: Config\nmanifests: {rawYaml: [app.yaml]}",
        );
        let objects = [
            namespace("@ID@-shared"),
            config_map(&format!("{folder}, namespace: @ID@-shared")),
        ];
        project.write(&format!("{folder}/app/app.yaml"), objects.join("\n---\n"));
        within(folder, RUN).never_says("pruned");
    }
    within("shop", "delete").says(&project.expand("kept Namespace/@ID@-shared: project"));
    assert!(
        project.exists("configmap/blog -n @ID@-shared")
            && !project.exists("configmap/shop -n @ID@-shared")
    );
    within("blog", "delete").says(&project.expand("deleted Namespace/@ID@-shared"));
}

#[test]
fn a_definition_stays_while_others_use_it() {
    let project = project_of(&[&kettle("mine"), &kettle_definition()]);
    project.devloop(RUN).succeeds();
    create(&project, &kettle("theirs"));
    project
        .devloop("delete")
        .succeeds()
        .says("deleted Kettle")
        .says(&project.expand("theirs in @ID@ would go with it"));
    project.kubectl("delete -f theirs.yaml").succeeds();
    project
        .devloop("delete")
        .succeeds()
        .says("deleted CustomResourceDefinition");
    assert_eq!(records(&project), 0);
}

#[test]
fn an_annotation_keeps_an_object_and_its_namespace() {
    let project = project_of(&[
        &namespace("@ID@-app"),
        &config_map("precious, annotations: {devloop.dev/keep: 'true'}"),
        &config_map("other"),
    ]);
    project.devloop("run -n @ID@-app").succeeds();
    for _ in 0..2 {
        project
            .devloop("delete -n @ID@-app")
            .succeeds()
            .says("kept ConfigMap/precious")
            .says(&project.expand("kept Namespace/@ID@-app"));
    }
    assert!(
        project.exists("configmap/precious -n @ID@-app")
            && !project.exists("configmap/other -n @ID@-app")
    );
}

#[test]
fn a_controller_outlives_the_finalizers_of_its_resources() {
    let project = project_of(&[
        &kettle_definition(),
        &deployment("controller", "", ""),
        &kettle("blue, finalizers: [example.com/descale]"),
    ]);
    project.devloop(RUN).succeeds();
    let mut delete = project.start("delete");
    delete.wait_for("waiting for their finalizers");
    assert!(project.exists("deployment/controller"));
    project.kubectl(r#"patch kettles.@ID@.example.com/blue --type merge -p '{"metadata": {"finalizers": null}}'"#).succeeds();
    delete.finish().succeeds().says("3 deleted");
}

#[test]
fn a_jobs_pods_go_with_it() {
    let project = project_of(&[&job("chores", "one")]);
    project.devloop(RUN).succeeds();
    eventually("its pod", || project.list("pods").len() == 1);
    project.devloop("delete").succeeds();
    eventually("no pod", || project.list("pods").is_empty());
}

#[test]
fn a_user_limited_to_one_namespace_can_do_everything_in_it() {
    let project = project_of(&[
        &namespace("@ID@"),
        &config_map("settings"),
        &service("web", 80),
        &deployment("web", "replicas: 0,", ""),
    ]);
    project.limit_to_namespace();
    project
        .devloop("run")
        .succeeds()
        .says("3 created, 1 unchanged");
    project.edit("app.yaml", "name: settings", "name: renamed");
    project
        .devloop("run")
        .succeeds()
        .says("pruned ConfigMap/settings");
    project.devloop("delete").succeeds().says("3 deleted");
    assert_eq!(records(&project), 0);
}

#[test]
fn an_inventory_in_a_newer_format_is_left_alone() {
    let project = project_of(&[&config_map("settings")]);
    project.devloop(RUN).succeeds();
    let record = project.list("configmaps -l devloop.dev/inventory")[0]["metadata"]["name"].clone();
    project
        .kubectl(&format!(
            r#"patch configmap {record} -p '{{"data": {{"format": "3"}}}}'"#
        ))
        .succeeds();
    for command in [RUN, "delete"] {
        project.devloop(command).fails().says("upgrade devloop");
    }
    assert!(project.exists("configmap/settings"));
}

#[test]
fn an_aggregated_role_goes_before_those_that_it_gathers() {
    let role = |name: &str, rest: &str| {
        let name = format!("@ID@-{name}, labels: {{@ID@: {name}}}");
        object("rbac.authorization.k8s.io/v1", "ClusterRole", &name, rest)
    };
    let gathering = |name: &str| {
        format!("aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {{@ID@: {name}}}}}]}}")
    };
    let project = project_of(&[
        &role(
            "a",
            "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]",
        ),
        &role("b", &gathering("a")),
        &role("c", &gathering("b")),
    ]);
    let proxy = project.proxy();
    project.devloop(RUN).succeeds();
    let top = project.expand("clusterrole/@ID@-c");
    eventually("its rules", || project.field(&top, "/rules/0").is_object());
    project.devloop("delete").succeeds().says("3 deleted");
    let deleted: String = (proxy.requests().iter())
        .filter(|request| request.method == "DELETE" && request.path.contains("/clusterroles/"))
        .filter_map(|request| request.path.chars().last())
        .collect();
    assert_eq!(deleted, "cba");
    assert!(!project.exists(&top));
}
