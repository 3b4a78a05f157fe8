//! What a deploy prints.

use serde_json::{Value, json};

use super::fixtures::*;
use crate::support::Exec;

#[test]
fn a_pipe_gets_the_target_a_line_for_each_object_and_a_summary() {
    let project = project_of(&[&deployment("web", "", ""), &config_map("settings")]);
    let run = project.devloop(RUN).succeeds();
    let lines: Vec<_> = run.stdout.lines().collect();
    assert!(
        lines[0].starts_with("Context ") && lines[0].contains(&project.id),
        "{lines:?}"
    );
    assert_eq!(
        lines[1..3],
        ["  created Deployment/web", "  created ConfigMap/settings"]
    );
    assert!(
        lines[3].starts_with("2 created in ") && lines.len() == 4 && run.stderr.is_empty(),
        "{}",
        run.output
    );
}

#[test]
fn no_color_wins_over_forced_colour() {
    let project = project_of(&[&config_map("settings")]);
    project
        .command(RUN)
        .env_remove("NO_COLOR")
        .env("CLICOLOR_FORCE", "1")
        .run()
        .succeeds()
        .says("\u{1b}[");
    project
        .command(RUN)
        .env("CLICOLOR_FORCE", "1")
        .env("NO_COLOR", "1")
        .run()
        .succeeds()
        .never_says("\u{1b}[");
}

#[test]
fn json_events_carry_outcomes_and_errors() {
    let project = project_of(&[&config_map("settings"), &service("high", 70_000)]);
    let run = project.devloop("run --events json").exits(1);
    let events: Vec<Value> = run
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|event| event["event"] != "task")
        .collect();
    assert_eq!(
        events
            .iter()
            .map(|event| &event["event"])
            .collect::<Vec<_>>(),
        ["target", "object", "object", "summary", "error"]
    );
    let created = json!({"event": "object", "group": "", "kind": "ConfigMap", "namespace": project.id, "name": "settings", "outcome": "created", "reason": null});
    for (name, value) in created.as_object().unwrap() {
        assert_eq!(events[1].get(name), Some(value), "{name}");
    }
    assert_eq!(events[3]["counts"], json!({"created": 1, "failed": 1}));
    assert_eq!(events[4]["line"], 6);
}

#[test]
fn the_servers_warnings_are_shown_and_verbose_shows_requests() {
    let project = project_of(&[&deployment(
        "web",
        "",
        "resources: {requests: {memory: 100m}},",
    )]);
    project
        .devloop("run --status-check=false -v")
        .succeeds()
        .says("warning: app.yaml:1:1: Deployment/web")
        .says("fractional byte")
        .says("PATCH /apis/apps/v1");
}

#[test]
fn text_from_a_manifest_cannot_drive_the_terminal_or_change_the_path() {
    let project = project_of(&[&config_map(r#""a\e[2Jb""#)]);
    project.devloop(RUN).fails().never_says("\u{1b}");
    declare(&project, &[&config_map("../secrets/x")]);
    project.devloop(RUN).fails().says("cannot be a name");
}
