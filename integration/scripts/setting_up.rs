//! `init` and `config`.

use super::*;

fn sources() -> Project {
    let project = Project::new();
    project
        .write("web/Dockerfile", "FROM scratch")
        .write("web.yaml", WEB);
    project
}

#[test]
fn analyze_lists_builders_and_gives_images_as_its_caller_expects() {
    let project = sources();
    let own = project.devloop("init --analyze").succeeds().json();
    let builders = yaml("[{name: Docker, payload: {path: web/Dockerfile}}]");
    assert_eq!(own["builders"], builders);
    assert_eq!(own["dockerfiles"], yaml("[web/Dockerfile]"));
    assert_eq!(own["images"], yaml("[web]"));
    for run in [
        skaffold(&project, "init --analyze"),
        project.devloop("init --analyze --XXenableNewInitFormat"),
    ] {
        let printed = run.succeeds().json();
        assert_eq!(printed["builders"], builders);
        assert_eq!(printed["images"], yaml("[{name: web, foundMatch: false}]"));
    }
}

#[test]
fn init_never_hides_a_config_without_saying_so() {
    let project = sources();
    project.write("skaffold.yaml", "# mine");
    project.devloop("init --force").succeeds();
    assert!(!project.path("devloop.yaml").exists());
    assert_eq!(project.read("skaffold.yaml.bak"), "# mine");
    let written = yaml(&project.read("skaffold.yaml"));
    assert_eq!(written["apiVersion"], "skaffold/v4beta14");
    project
        .devloop("init --force -f devloop.yaml")
        .succeeds()
        .says("devloop reads devloop.yaml, and not skaffold.yaml");
}

#[test]
fn called_as_skaffold_init_writes_skaffolds_file() {
    let project = sources();
    skaffold(&project, "init").succeeds();
    assert_eq!(yaml(&project.read("skaffold.yaml"))["kind"], "Config");
}

#[test]
fn run_writes_a_missing_config_only_when_asked() {
    let line = "run --render-only --digest-source=none";
    for flags in ["", "--assume-yes --auto-create-config=false"] {
        let run = sources().devloop(&format!("{line} {flags}"));
        run.exits(1).says("devloop init");
    }
    for flag in ["--auto", "--auto-create-config", "--assume-yes"] {
        let project = sources();
        let run = project.devloop(&format!("{line} {flag}")).succeeds();
        assert_eq!(run.documents(), [yaml(WEB)], "{flag}");
        let edited = project.read("devloop.yaml") + "# mine\n";
        project.write("devloop.yaml", &edited);
        project.devloop(&format!("{line} {flag}")).succeeds();
        assert_eq!(project.read("devloop.yaml"), edited);
    }
}

#[test]
fn survey_settings_are_stored_where_skaffold_reads_them() {
    let project = Project::new();
    let config = |words: &str| project.devloop(&format!("config {words} --global -c settings"));
    config("set --survey disable-prompt true")
        .succeeds()
        .never_says("warning");
    config("set -s --id hats taken false").succeeds();
    config("set -s -i hats taken true").succeeds();
    let stored = || yaml(&project.read("settings"))["global"]["survey"].clone();
    let taken = "user-surveys: [{id: hats, taken: true}]";
    assert_eq!(
        stored(),
        yaml(&format!("{{disable-prompt: true, {taken}}}"))
    );
    config("set --survey disable-prompt perhaps").exits(1);
    config("set --survey default-repo a").exits(1);
    config("unset --survey disable-prompt").succeeds();
    assert_eq!(stored(), yaml(taken));
}
