//! Namespaces, contexts and kubectl's flags.

use super::fixtures::*;

#[test]
fn the_flag_beats_the_config_which_beats_the_context_and_objects_keep_their_own() {
    let project = project_of(&[
        &config_map("floating"),
        &config_map("pinned, namespace: @ID@"),
    ]);
    for name in ["config", "flag"] {
        project
            .kubectl(&format!("create namespace @ID@-{name}"))
            .succeeds();
    }
    configure(
        &project,
        "app.yaml",
        "deploy: {kubectl: {defaultNamespace: @ID@-config}}",
    );
    project
        .devloop("run")
        .succeeds()
        .says(&project.expand("namespace @ID@-config"));
    project
        .devloop("run -n @ID@-flag")
        .succeeds()
        .says(&project.expand("namespace @ID@-flag"));
    assert!(
        project.exists("configmap/floating -n @ID@-config")
            && project.exists("configmap/floating -n @ID@-flag")
    );
    assert!(
        !project.exists("configmap/floating") && !project.exists("configmap/pinned -n @ID@-flag")
    );
    project
        .devloop("delete -n @ID@-flag")
        .succeeds()
        .says("kept ConfigMap/pinned");
    project.devloop("delete").succeeds().says("2 deleted");
}

#[test]
fn a_namespace_that_does_not_exist_is_named_and_leaves_no_record() {
    let project = project_of(&[&config_map("settings")]);
    project
        .devloop("run -n @ID@-typo --project-id @ID@")
        .fails()
        .says(&project.expand("declare namespace @ID@-typo"));
    assert_eq!(
        project
            .list("configmaps -A -l devloop.dev/project=@ID@")
            .len(),
        0
    );
}

#[test]
fn kubectl_flags_get_their_meaning_a_warning_or_a_refusal() {
    let project = project_of(&[&job("chores", "one")]);
    project.kubectl("create namespace @ID@-flag").succeeds();
    configure(
        &project,
        "app.yaml",
        "deploy: {kubectl: {flags: {global: [-n, @ID@-flag, --token=hunter-two], apply: [--force, --server-side]}}}",
    );
    project
        .devloop(RUN)
        .succeeds()
        .says("`--token` has no effect")
        .never_says("hunter-two")
        .never_says("--server-side");
    project.edit("app.yaml", "[one]", "[two]");
    project.devloop(RUN).succeeds().says("replaced Job/chores");
    assert!(project.exists("job/chores -n @ID@-flag"));
    for flag in [
        "--context=production",
        "--dry-run=client",
        "--selector=tier=web",
    ] {
        configure(
            &project,
            "app.yaml",
            &format!("deploy: {{kubectl: {{flags: {{apply: [{flag}]}}}}}}"),
        );
        project
            .devloop(RUN)
            .fails()
            .says("skaffold.yaml:4:")
            .says("cannot follow");
    }
    assert!(!project.exists("job/chores"));
}

#[test]
fn devloop_yaml_sets_the_mode_and_keeps_the_projects_objects() {
    let project = project_of(&[&config_map("settings")]);
    project.devloop(RUN).succeeds();
    project.remove("skaffold.yaml");
    project.write("devloop.yaml", "apiVersion: devloop/v1\nkind: Config\nmanifests: {rawYaml: [app.yaml]}\ndeploy: {applyMode: sequential, continueOnError: true}");
    declare(
        &project,
        &[
            &config_map("early, namespace: @ID@-app"),
            &namespace("@ID@-app"),
            &config_map("settings"),
        ],
    );
    project
        .devloop(RUN)
        .fails()
        .says("declared later")
        .says("1 created, 1 unchanged, 1 failed");
    project.devloop("delete").succeeds().says("2 deleted");
}
