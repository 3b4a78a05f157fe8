//! The preview, and what `init` does to files.

use std::os::unix::fs::PermissionsExt;

use super::*;

const COMPOSE: &str =
    "services: {db: {image: 'postgres:17', environment: {POSTGRES_PASSWORD: hunter2}}}";
const SERVER: &str = "FROM scratch\nEXPOSE 8080";

/// Every file and folder, with each file's text.
fn contents(project: &Project) -> Vec<(String, String)> {
    let entries = walkdir::WalkDir::new(&project.dir)
        .min_depth(1)
        .sort_by_file_name();
    let entry = |it: walkdir::Result<walkdir::DirEntry>| {
        let path = it.unwrap().into_path();
        let name = path
            .strip_prefix(&project.dir)
            .unwrap()
            .display()
            .to_string();
        (name, std::fs::read_to_string(path).unwrap_or_default())
    };
    entries.into_iter().map(entry).collect()
}

#[test]
fn a_dry_run_prints_what_is_then_written_but_for_secrets() {
    let project = project_of(&[("compose.yaml", COMPOSE)]);
    let before = contents(&project);
    let preview = project
        .devloop("init --dry-run")
        .succeeds()
        .never_says("hunter2");
    assert_eq!(contents(&project), before);

    (project.devloop("init").succeeds().never_says("hunter2")).says("devloop dev");
    let mut secrets = 0;
    for (name, text) in contents(&project)
        .into_iter()
        .filter(|it| !before.contains(it))
    {
        if text.contains("hunter2") {
            let mode = project.path(&name).metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o077, 0, "{name}");
            let heading = format!("==> {name} <==");
            assert!(preview.stdout.contains(&heading), "{preview}");
            secrets += 1;
        } else if !text.is_empty() {
            let file = format!("==> {name} <==\n{text}");
            assert!(preview.stdout.contains(&file), "{preview}");
        }
    }
    assert_eq!(secrets, 1);
}

#[test]
fn on_a_terminal_nothing_is_written_without_a_yes() {
    let project = project_of(&[("Dockerfile", SERVER)]);
    let before = contents(&project);
    // Ctrl-D ends the input.
    for (keys, code) in [("n\n", 0), ("\x04", 130)] {
        let (exit, shown) = on_a_terminal(&project, keys);
        assert_eq!(exit, Some(code));
        assert!(shown.contains("containerPort: 8080"), "{shown}");
        assert_eq!(contents(&project), before);
    }
}

#[test]
fn ctrl_c_during_a_render_leaves_nothing() {
    let mut project = project_of(&[(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: a, version: 1.0.0}",
    )]);
    project.write_script(
        "bin/helm",
        "#!/bin/sh\n: >\"$HOME/started\"\nexec sleep 60\n",
    );
    let (programs, before) = (project.path("bin"), contents(&project));
    let init = project.put_first_on_path(&programs).start("init");
    crate::support::eventually("helm to start", || project.home.join("started").exists());
    init.ctrl_c();
    init.finish().exits(130);
    assert_eq!(contents(&project), before);
}

#[test]
fn one_file_in_the_way_stops_all_until_force_keeps_a_backup() {
    let services = "services: {a: {image: nginx}, b: {image: redis}}";
    let project = project_of(&[("compose.yaml", services), ("k8s/b.yaml", "# mine")]);
    let before = contents(&project);
    let line = "init --compose-file compose.yaml --assume-yes";
    project
        .devloop(line)
        .exits(103)
        .says("k8s/b.yaml exists already");
    (project.devloop(&format!("{line} --dry-run")).succeeds()).says("k8s/b.yaml exists already");
    assert_eq!(contents(&project), before);

    project.devloop(&format!("{line} --force")).succeeds();
    assert_eq!(project.read("k8s/b.yaml.bak"), "# mine");
    assert_eq!(rendered(&project, "").first().unwrap(), "a");
}

#[test]
fn a_write_that_fails_takes_back_those_before_it() {
    let services = "services: {a: {image: nginx}, b: {image: redis}}";
    let project = project_of(&[("compose.yaml", services), ("k8s/b.yaml", "# mine")]);
    let before = contents(&project);
    let too_long = "x".repeat(300);
    let line = format!("init --compose-file compose.yaml --force -f new/{too_long}.yaml");
    project.devloop(&line).exits(1).says("no file was changed");
    assert_eq!(contents(&project), before);
}

#[test]
fn manifests_are_generated_only_for_dockerfiles_that_have_none() {
    let project = project_of(&[
        ("web/Dockerfile", SERVER),
        ("api/Dockerfile", SERVER),
        ("api/Dockerfile.dev", SERVER),
        ("k8s/api.yaml", &deployment("web", "web")),
    ]);
    let run = project.devloop("init --generate-manifests -f 'my config.yaml'");
    run.succeeds().says("devloop dev -f 'my config.yaml'");
    assert_eq!(project.read("k8s/api.yaml"), deployment("web", "web"));
    let mut names = rendered(&project, "-f 'my config.yaml' --digest-source=none");
    names.sort();
    assert_eq!(names, ["api", "api", "web"]);
}

#[test]
fn a_flag_that_another_overrules_is_named() {
    let project = project_of(&[("web/Dockerfile", SERVER)]);
    let (config, run) = proposed(&project, "--skip-deploy --generate-manifests");
    run.says("`--generate-manifests` has no effect with --skip-deploy");
    assert_eq!(config["build"]["artifacts"][0]["image"], "web");
    assert_eq!(config["manifests"], Value::Null);

    let (config, run) = proposed(
        &project,
        "-k 'later/*.yaml' --skip-build -a web/Dockerfile=web",
    );
    run.says("`--artifact` has no effect with --skip-build");
    assert_eq!(config["manifests"], yaml("rawYaml: [later/*.yaml]"));
    assert_eq!(config["build"], Value::Null);
}
