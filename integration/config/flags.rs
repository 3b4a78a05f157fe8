//! The command line and its variables.

use super::*;
use crate::support::Exec;

fn shop() -> Project {
    let profile = |name| {
        format!(
            "- {{name: {name}, patches: [{{op: add, path: /manifests/rawYaml/-, value: {name}.yaml}}]}}\n"
        )
    };
    let project = project_with(&module(&format!(
        "manifests: {{rawYaml: [base.yaml]}}\nprofiles:\n{}{}",
        profile("a"),
        profile("b")
    )));
    write_objects(&project, &["base", "a", "b"]);
    project
}

#[test]
fn the_command_line_beats_devloops_variable_which_beats_skaffolds() {
    let mut project = Project::new();
    for name in ["one", "two", "three"] {
        project.write(name, module(&format!("metadata: {{name: {name}}}")));
    }
    assert_eq!(
        effective(project.env("SKAFFOLD_FILENAME", "one"), "")["metadata"]["name"],
        "one"
    );
    assert_eq!(
        effective(project.env("DEVLOOP_FILENAME", "two"), "")["metadata"]["name"],
        "two"
    );
    assert_eq!(
        effective(&project, "-f one -f three")["metadata"]["name"],
        "three"
    );
}

#[test]
fn a_list_adds_to_its_variable() {
    assert_eq!(
        rendered(shop().env("SKAFFOLD_PROFILE", "b"), "-p a"),
        ["base", "b", "a"]
    );
}

#[test]
fn a_bad_value_is_passed_over_in_skaffolds_variable_and_refused_in_devloops() {
    let project = shop();
    let with = |name| {
        project
            .command("render --offline")
            .env(name, "perhaps")
            .run()
    };
    with("SKAFFOLD_PROPAGATE_PROFILES")
        .succeeds()
        .says("SKAFFOLD_PROPAGATE_PROFILES is ignored");
    with("DEVLOOP_PROPAGATE_PROFILES")
        .exits(127)
        .says("DEVLOOP_PROPAGATE_PROFILES")
        .says("expected true or false");
}

#[test]
fn switches_take_gos_spellings_after_an_equals_sign() {
    let project = shop();
    for (flag, on) in [
        ("", true),
        ("=1", true),
        ("=True", true),
        ("=f", false),
        ("=FALSE", false),
    ] {
        let printed = project
            .devloop(&format!("diagnose --yaml-only{flag}"))
            .succeeds()
            .stdout;
        assert_eq!(!printed.starts_with('#'), on, "{flag}");
    }
    project
        .devloop("diagnose --yaml-only false")
        .exits(127)
        .says("after `=`");
}

#[test]
fn flags_may_come_before_the_command_and_be_empty() {
    let run = shop().devloop("-p a -v warn --offline render -p '' --kubeconfig= -n ''");
    assert_eq!(names(run), ["base", "a"]);
}

#[test]
fn a_flag_without_effect_is_named_unless_it_asks_for_what_happens_anyway() {
    let project = shop();
    let run =
        project.devloop("render --offline --user=vsc --update-check=false --interactive=false");
    run.succeeds()
        .says("`--user` has no effect")
        .says("no metrics")
        .never_says("update")
        .never_says("interactive");
}

#[test]
fn a_flag_that_would_change_the_outcome_stops_the_command() {
    shop()
        .devloop("dev --render-only")
        .exits(127)
        .says("use `devloop render`");
}

#[test]
fn usage_errors_exit_127_and_help_exits_0() {
    let project = shop();
    project
        .devloop("render --ofline")
        .exits(127)
        .says("did you mean `--offline`?");
    project.devloop("rendre").exits(127).says("`render`");
    project
        .devloop("lsp -p a")
        .exits(127)
        .says("devloop has no `lsp` command")
        .says("devloop schema");
    for words in ["", "--help", "help run", "config set -h"] {
        assert!(
            project
                .devloop(words)
                .succeeds()
                .stdout
                .contains("Usage: devloop"),
            "{words}"
        );
    }
}
