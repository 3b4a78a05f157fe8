//! `config`, `diagnose`, `schema`, `completion`, `version` and `man`.

use super::*;
use crate::support::Exec;

#[test]
fn config_edits_skaffolds_file_and_keeps_what_it_does_not_know() {
    let project = Project::new();
    let file = project.home.join(".skaffold/config");
    fs_err::create_dir(file.parent().unwrap()).unwrap();
    fs_err::write(&file, "global: {survey: {last-taken: never}}").unwrap();
    for words in [
        "set --global local-cluster true",
        "set -k dev default-repo example.com/dev",
        "set -k dev insecure-registries a",
        "set -k dev insecure-registries b",
        "set -k dev kind-disable-load true",
        "unset -k dev kind-disable-load",
    ] {
        project.devloop(&format!("config {words}")).succeeds();
    }
    let dev = "{kube-context: dev, default-repo: example.com/dev, insecure-registries: [a, b]}";
    let all = format!(
        "{{global: {{local-cluster: true, survey: {{last-taken: never}}}}, kubeContexts: [{dev}]}}"
    );
    assert_eq!(yaml(&fs_err::read_to_string(&file).unwrap()), yaml(&all));
    assert_eq!(
        project.devloop("config list -k dev").succeeds().documents(),
        [yaml(dev)]
    );
    assert_eq!(
        project.devloop("config list --all").succeeds().documents(),
        [yaml(&all)]
    );
    project
        .devloop("config set default-rep x")
        .exits(1)
        .says("did you mean `default-repo`?");
    project
        .devloop("config set local-cluster perhaps")
        .exits(1)
        .says("true or false");

    fs_err::write(&file, "global: [").unwrap();
    project
        .devloop("config set default-repo x")
        .exits(1)
        .says(".skaffold/config:");
    assert_eq!(fs_err::read_to_string(&file).unwrap(), "global: [");
}

#[test]
fn the_default_repo_comes_from_the_flag_the_context_or_the_global_settings() {
    let project = project_with(&module(
        "build: {artifacts: [image: app]}\nmanifests: {rawYaml: [pod.yaml]}",
    ));
    project.write(
        "pod.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [image: app]}}",
    );
    fs_err::write(
        project.kubeconfig(),
        "contexts: [{name: team-a, context: {cluster: c, user: u}}]\ncurrent-context: team-a",
    )
    .unwrap();
    let render = |flags: &str| {
        project
            .devloop(&format!(
                "render --offline --digest-source=none -i app:v1 {flags}"
            ))
            .succeeds()
    };
    project
        .devloop("config set --global default-repo example.com/all")
        .succeeds();
    render("").says("image: example.com/all/app:v1");
    project
        .devloop("config set -k 'team-.*' default-repo example.com/team")
        .succeeds();
    render("").says("image: example.com/team/app:v1");
    render("-d example.com/mine").says("image: example.com/mine/app:v1");
    render("-d ''").says("image: app:v1");
}

#[test]
fn diagnose_prints_a_config_that_stands_alone() {
    let project = Project::new();
    project.copy_example("modules");
    let before = project
        .devloop("render --offline -p production")
        .succeeds()
        .stdout;
    project
        .devloop("diagnose -p production -o flat.yaml")
        .succeeds();
    assert!(
        project
            .read("flat.yaml")
            .contains("# active profiles: guarded")
    );
    assert_eq!(
        project
            .devloop("render --offline -f flat.yaml")
            .succeeds()
            .stdout,
        before
    );
}

#[test]
fn diagnose_fills_in_templates_on_request() {
    let mut project = project_with(&module(
        "deploy: {helm: {releases: [{name: '{{.WHO}}', namespace: '{{.NOBODY}}'}]}}",
    ));
    let release = |project: &Project, flags| {
        effective(project, flags)["deploy"]["helm"]["releases"][0].clone()
    };
    project.env("WHO", "me");
    assert_eq!(release(&project, "")["name"], "{{.WHO}}");
    assert_eq!(
        release(&project, "--enable-templating"),
        yaml("{name: me, namespace: '{{.NOBODY}}'}")
    );
}

#[test]
fn only_yaml_only_shows_skaffolds_own_defaults() {
    let project = project_with(&module("build: {artifacts: [image: app]}"));
    assert_eq!(effective(&project, "")["build"]["local"]["concurrency"], 1);
    project
        .devloop("diagnose")
        .succeeds()
        .never_says("concurrency");
}

#[test]
fn skaffolds_schema_lacks_devloops_settings() {
    let project = Project::new();
    let apply_mode = |words: &str| {
        project.devloop(words).succeeds().json()["definitions"]["Deploy"]["properties"]["applyMode"]
            .clone()
    };
    assert!(apply_mode("schema")["description"].is_string());
    assert!(apply_mode(&format!("schema get {NEWEST}")).is_null());
    project
        .devloop("schema get skaffold/v1")
        .exits(1)
        .says("devloop fix");
}

#[test]
fn bash_completes_commands_and_flags() {
    let project = Project::new();
    project.write_bytes(
        "script",
        project.devloop("completion bash").succeeds().stdout,
    );
    let complete = "source ./script; COMP_WORDS=(devloop diagnose --yaml); COMP_CWORD=2; _devloop devloop --yaml diagnose; echo $COMPREPLY";
    assert_eq!(
        project
            .program("bash", "-c")
            .arg(complete)
            .run()
            .succeeds()
            .stdout,
        "--yaml-only\n"
    );
    for shell in ["zsh", "fish", "powershell"] {
        project
            .devloop(&format!("completion {shell}"))
            .succeeds()
            .says("yaml-only");
    }
}

#[test]
fn version_takes_a_template() {
    let project = Project::new();
    assert_eq!(
        project.devloop("version").succeeds().stdout,
        concat!("v", env!("CARGO_PKG_VERSION"), "\n")
    );
    assert_eq!(
        project
            .devloop("version -o '{{.ConfigVersion}}'")
            .succeeds()
            .stdout,
        NEWEST
    );
}

#[test]
fn each_command_has_a_manual_page() {
    let project = Project::new();
    project.devloop("man").succeeds().says(".TH devloop 1");
    project.devloop("man --out-dir pages").succeeds();
    assert!(project.read("pages/devloop-fix.1").contains("overwrite"));
    project.devloop("man fix").succeeds().says("overwrite");
}
