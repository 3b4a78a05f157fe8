//! Host hooks around a render and a deploy.

use super::fixtures::{config_map, configure, names};
use crate::support::Project;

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
