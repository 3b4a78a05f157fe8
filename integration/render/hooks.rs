//! Host hooks around a render and a deploy.

use super::fixtures::{chart, config_map, configure, names};
use crate::support::{Project, eventually};

#[test]
fn render_hooks_write_read_and_change_manifests() {
    let project = Project::new();
    project.write("source.txt", config_map("first", "x"));
    configure(
        &project,
        r#"
        manifests:
          rawYaml: [made.yaml]
          hooks:
            before:
            - host: {command: [sh, -c, 'cp source.txt made.yaml; echo "for $SKAFFOLD_NAMESPACES"']}
            - host: {command: ['false'], os: [plan9]}
            after:
            - host: {command: [sed, s/first/second/], withChange: true}
            - host: {command: [sh, -c, 'cat > seen.yaml']}
        "#,
    );
    let rendered = project.devloop("render -n shop").succeeds();
    assert_eq!(names(&rendered), ["second"]);
    assert!(rendered.stderr.contains("for shop"), "{rendered}");
    assert!(project.read("seen.yaml").contains("name: second"));
}

#[test]
fn a_render_hook_that_fails_or_prints_nothing_stops_the_render() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("a", "x"));
    let cases = [
        (
            "before: [{host: {command: [sh, -c, 'echo why; exit 3']}}]",
            "why",
        ),
        (
            "before: [{host: {command: [no-such-program]}}]",
            "`no-such-program` was not found",
        ),
        (
            "after: [{host: {command: ['true'], withChange: true}}]",
            "printed no objects",
        ),
    ];
    for (hooks, message) in cases {
        configure(
            &project,
            &format!("manifests: {{rawYaml: [k8s], hooks: {{{hooks}}}}}"),
        );
        let failed = project
            .devloop("render")
            .exits(1)
            .says(message)
            .says("skaffold.yaml:3:");
        assert_eq!(failed.stdout, "");
    }
}

#[test]
fn deploy_hooks_run_around_each_deployer_with_skaffolds_variables() {
    let project = Project::with_cluster();
    chart(&project, "app");
    project.write("k8s/a.yaml", config_map("plain", "x"));
    project.write_script("note", r#"
        #!/bin/sh
        echo "$1:" $(kubectl get configmap app plain --ignore-not-found -o name) >> notes
        echo "$SKAFFOLD_NAMESPACES|$SKAFFOLD_KUBE_CONTEXT|$SKAFFOLD_WORK_DIR|${SKAFFOLD_RUN_ID:+set}|$SKAFFOLD_DEFAULT_REPO" > variables
        "#);
    let hooks = |name| {
        format!(
            "{{before: [{{host: {{command: [./note, before-{name}]}}}}], after: [{{host: {{command: [./note, after-{name}]}}}}]}}"
        )
    };
    configure(
        &project,
        &format!(
            "
        manifests: {{rawYaml: [k8s]}}
        deploy:
          kubectl: {{hooks: {}}}
          helm: {{hooks: {}, releases: [{{name: app, chartPath: app}}]}}
        ",
            hooks("kubectl"),
            hooks("helm")
        ),
    );
    project.devloop("diff").exits(1);
    project.devloop("run -d r.test").succeeds();
    let expected = "before-helm:\nafter-helm: configmap/app\nbefore-kubectl: configmap/app\n\
        after-kubectl: configmap/app configmap/plain\n";
    assert_eq!(project.read("notes"), expected);
    let context = project.kubectl("config current-context").stdout;
    let expected = format!(
        "{}|{}|{}|set|r.test\n",
        project.id,
        context.trim(),
        project.dir.display()
    );
    assert_eq!(project.read("variables"), expected);
}

#[test]
fn a_failed_hook_stops_the_deploy() {
    let project = Project::with_cluster();
    project.write("k8s/a.yaml", config_map("a", "x"));
    configure(
        &project,
        "manifests: {rawYaml: [k8s]}\ndeploy: {kubectl: {hooks: {before: [{host: {command: ['false']}}]}}}",
    );
    project
        .devloop("run")
        .exits(1)
        .says("skaffold.yaml:4:")
        .says("`false` failed");
    assert!(!project.exists("configmap/a"));
}

#[test]
fn a_hook_that_writes_a_manifest_does_not_keep_dev_busy() {
    let project = Project::with_cluster();
    project
        .write("source.txt", config_map("made", "x"))
        .write("k8s/a.yaml", config_map("a", "1st"));
    let hook = "{host: {command: [sh, -c, 'cp source.txt k8s/made.yaml; echo ran >> runs']}}";
    configure(
        &project,
        &format!("manifests: {{rawYaml: [k8s], hooks: {{before: [{hook}]}}}}"),
    );
    let mut dev = project.start("dev");
    dev.wait_for("Watching");
    assert!(project.exists("configmap/made"));
    project.edit("k8s/a.yaml", "1st", "2nd");
    eventually("the edit", || {
        project.field("configmap/a", "/data/key") == "2nd"
    });
    dev.stop().succeeds();
    assert_eq!(project.read("runs"), "ran\nran\n");
}
