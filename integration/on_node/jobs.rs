//! `verify` as Jobs whose pods really run.

use crate::observe::world::{with_real_node, write_services};

#[test]
#[ignore = "needs the real node"]
fn checks_show_their_whole_logs_and_why_they_failed() {
    let project = with_real_node();
    let check = |name: &str, fields: &str| {
        format!(
            "{{name: {name}, executionMode: {{kubernetesCluster: {{}}}}, container: {{name: main, {fields}}}}}"
        )
    };
    let checks = [
        check(
            "good",
            "image: '@ID@-app', command: [sh, -c, 'echo $WORD; sleep 3; seq 200']",
        ),
        check(
            "bad",
            "image: '@ID@-app', command: [sh, -c, 'echo no database >&2; exit 3']",
        ),
        check("typo", "image: '@ID@-app', command: [/no-such-program]"),
        check("absent", "image: '127.0.0.1:1/Absent'"),
    ];
    write_services(
        &project,
        &["app"],
        "",
        &format!("verify: [{}]", checks.join(", ")),
    );
    project.write("vars", "WORD=hello\n");
    project.devloop("build --file-output built.json").succeeds();
    let run = (project
        .devloop("verify -a built.json --env-file vars")
        .exits(1))
    .says_in_order(&["[good] hello", "[good] 200", "verify good: passed"])
    .says_in_order(&[
        "[bad] no database",
        "bad: container main exited with code 3",
    ])
    .says_in_order(&["typo: container main could not start", "/no-such-program"])
    .says("absent: cannot pull image")
    .never_says("warning");
    assert_eq!(run.output.matches("[good] ").count(), 201);
    assert!(project.list("jobs").is_empty());
}
